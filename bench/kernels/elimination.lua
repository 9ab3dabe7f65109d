-- Stresses rows that start as integers and turn into floats: Gaussian elimination with pivots.
local SIZE = 200
local SYSTEMS = 30

local seed, total = 42, 0
for _ = 1, SYSTEMS do
  local rows = {}
  for i = 1, SIZE do
    rows[i] = {}
    for j = 1, SIZE + 1 do
      seed = seed * 16807 % 2147483647
      rows[i][j] = seed % 100 + 1
    end
  end
  for column = 1, SIZE do
    local pivot = column
    for i = column + 1, SIZE do
      if math.abs(rows[i][column]) > math.abs(rows[pivot][column]) then
        pivot = i
      end
    end
    rows[column], rows[pivot] = rows[pivot], rows[column]
    for i = column + 1, SIZE do
      local factor = rows[i][column] / rows[column][column]
      for j = column, SIZE + 1 do
        rows[i][j] = rows[i][j] - factor * rows[column][j]
      end
    end
  end
  total = total + rows[SIZE][SIZE + 1] / rows[SIZE][SIZE]
end
print(string.format("total %.6f", total))
