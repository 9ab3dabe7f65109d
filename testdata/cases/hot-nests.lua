-- Short loops that are unrolled, left early, or cut short by an error.
local function around(grid, x, y)
  local sum = 0
  for dy = -1, 1 do
    for dx = 1, -1, -1 do
      if dx == 0 and dy == 0 then goto next end
      if grid[y + dy][x + dx] == "wall" then break end
      sum = sum + grid[y + dy][x + dx] * (dx + 2 * dy)
      ::next::
    end
  end
  return sum
end
local grid = {}
for y = 1, 12 do
  grid[y] = {}
  for x = 1, 12 do grid[y][x] = x * y % 7 end
end
for round = 1, 8 do
  grid[5][5] = ({3, 3, 3, 0.5, "wall", true, math.huge, 1})[round]
  local total = 0
  local ok = pcall(function()
    for y = 2, 11 do for x = 2, 11 do total = total + around(grid, x, y) end end
  end)
  print(round, ok, total ~= total and "nan" or total)
end

local closures = {}
for round = 1, 60 do
  for i = 1, 7, 3 do closures[i] = function() i = i + round return i end end
end
print(closures[1](), closures[4](), closures[7](), closures[7]())

-- Numbers that go round in a field or a captured variable, and are changed behind the loop's back.
local sum, point = 0, {x = 0}
local function accumulate(n, other, turn)
  for i = 1, n do
    sum = sum + i
    point.x = point.x + 0.5
    other.x = other.x + 1
    if i == turn then sum = sum / 2 end
  end
end
for round = 1, 12 do
  accumulate(40, round < 8 and {x = 0} or point, round > 9 and 20)
  print(sum, point.x)
end

-- A loop that is compiled alone, and finds other values than were declared.
local MOD, scale, seen = 1000003, 0.5, {}
local hash = 1
for i = 1, 600 do
  hash = (hash * 31 + i) % MOD
  seen[i % 5] = hash * scale
  if i % 200 == 0 then
    for slot = 1, 20 do
      local name = debug.getlocal(1, slot)
      if name == "MOD" then debug.setlocal(1, slot, i + 7) elseif name == "scale" then debug.setlocal(1, slot, 2) end
    end
    print(hash, seen[0])
  end
end

-- Dividends and floors that turn negative late.
local edges = {-1, -7, math.mininteger, math.maxinteger, 1 << 32, (1 << 32) - 1}
for _, last in ipairs(edges) do
  local a, b, c = 0, 0, 0
  for i = 1, 60 do
    local n = i < 60 and i * 1000 or last
    a, b, c = a + n % 7, b + n // 10, c + n % i + n // i
  end
  print(a, b, c)
end
for _, last in ipairs {-0.0, -0.5, 2^53, 2^63, -2^63, 1 / 0, 0.0} do
  local floor, rest
  for i = 1, 60 do
    local x = i < 60 and i / 3 or last
    floor, rest = select(2, pcall(math.floor, x)), x % 4
  end
  print(floor, rest ~= rest and "nan" or rest)
end

-- Infinities that give way to integers.
local distance = {}
for i = 1, 12 do
  distance[i] = {}
  for j = 1, 12 do distance[i][j] = i == j and 0 or j == i % 12 + 1 and (i == 7 and 0.5 or i) or math.huge end
end
for k = 1, #distance do
  for i = 1, #distance do
    for j = 1, #distance do
      if distance[i][k] + distance[k][j] < distance[i][j] then distance[i][j] = distance[i][k] + distance[k][j] end
    end
  end
end
print(table.concat(distance[3], " "))

local odd = {}
for i = 1, 999, 2 do odd[i] = true end
print(#odd)

-- The first iteration stores to an object that the rest reach only by another name, and it is read after the loop.
local function overwrite(first, rest)
  local object, i = first, 1
  while i <= 20 do
    object.x = i
    object, i = rest, i + 1
  end
  return first.x
end
local same, total = {x = 0}, 0
for _ = 1, 300 do total = total + overwrite(same, same) end
print(total)
