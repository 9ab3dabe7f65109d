-- Stresses loops of three iterations inside longer ones: Conway's Life on a torus.
local SIZE = 96
local GENERATIONS = 1000

local seed, grid = 42, {}
for y = 1, SIZE do
  grid[y] = {}
  for x = 1, SIZE do
    seed = seed * 16807 % 2147483647
    grid[y][x] = seed % 2
  end
end

local births = 0
for _ = 1, GENERATIONS do
  local following = {}
  for y = 1, SIZE do
    following[y] = {}
    for x = 1, SIZE do
      local count = -grid[y][x]
      for dy = -1, 1 do
        for dx = -1, 1 do
          count = count + grid[(y + dy - 1) % SIZE + 1][(x + dx - 1) % SIZE + 1]
        end
      end
      following[y][x] = (count == 3 or count == 2 and grid[y][x] == 1) and 1 or 0
      births = births + math.max(following[y][x] - grid[y][x], 0)
    end
  end
  grid = following
end
print("births " .. births)
