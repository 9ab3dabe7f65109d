-- Stresses element-wise loops over rows that start as integer zeros: heat spreads over a plate.
local SIZE = 160
local STEPS = 3000

local function newPlate()
  local plate = {}
  for y = 1, SIZE do
    plate[y] = {}
    for x = 1, SIZE do
      plate[y][x] = (y == 1 or x == SIZE) and 100 or 0
    end
  end
  return plate
end

local function spread(from, to)
  for y = 2, SIZE - 1 do
    local above, here, below, out = from[y - 1], from[y], from[y + 1], to[y]
    for x = 2, SIZE - 1 do
      out[x] = here[x] + 0.2 * (above[x] + below[x] + here[x - 1] + here[x + 1] - 4 * here[x])
    end
  end
end

local now, later = newPlate(), newPlate()
for _ = 1, STEPS do
  spread(now, later)
  now, later = later, now
end

local heat = 0
for _, row in ipairs(now) do
  for _, value in ipairs(row) do
    heat = heat + value
  end
end
print(string.format("heat %.4f", heat))
