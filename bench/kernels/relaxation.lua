-- Stresses a recurrence through an array: each cell of a grid is relaxed from the one just written.
local SIZE = 200
local SWEEPS = 600

local grid = {}
for y = 1, SIZE do
  grid[y] = {}
  for x = 1, SIZE do
    grid[y][x] = x * y % 101 / 101
  end
end

for _ = 1, SWEEPS do
  for y = 2, SIZE - 1 do
    for x = 2, SIZE - 1 do
      grid[y][x] = 0.3125 * (grid[y - 1][x] + grid[y + 1][x] + grid[y][x - 1] + grid[y][x + 1]) - 0.25 * grid[y][x]
    end
  end
end
print(string.format("centre %.8f", grid[100][100]))
