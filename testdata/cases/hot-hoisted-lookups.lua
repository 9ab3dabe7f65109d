-- Lookups that a loop seems not to change, and the stores that change them after all.
local function grid(first, cell)
  local m = {}
  for y = first, 4 do
    m[y] = {}
    for x = first, 40 do m[y][x] = cell(x + y) end
  end
  return m
end
local function mixed(n) return n % 2 == 0 and n or n + 0.5 end

-- The row is the matrix itself, so that a store to it replaces a row.
local function overwrite(m, y)
  local sum = 0
  for x = 40, 1, -1 do
    m[y][x] = x + 0.5
    sum = sum + m[3][7]
  end
  return sum
end
for _ = 1, 300 do overwrite(grid(1, mixed), 2) end
local m = grid(1, mixed)
m[2] = m
for x = 5, 40 do m[x] = x end
print(pcall(overwrite, m, 2) or type(m[3]))

-- The row is replaced in the middle of the loop, in the array part and at the key 0.
local function replace(m, y, other)
  local sum = 0
  for x = 0, 40 do
    if x % 2 == 0 then sum = sum + m[y][x] end
    if x == 20 then m[other] = m[4] end
  end
  return sum
end
for y = 0, 2 do
  local total = 0
  for round = 1, 300 do total = total + replace(grid(0, mixed), y, round % 3) end
  print(y, total)
end

-- The last row is popped, and another pushed.
local function popAndPush(m, n)
  local sum = 0
  for x = 1, 40 do
    sum = sum + m[n][x]
    table.remove(m)
    table.insert(m, m[x % 3 + 1])
  end
  return sum
end
local total = 0
for _ = 1, 300 do total = total + popAndPush(grid(1, mixed), 4) end
print(total)

-- A branch that is not taken may have operands of any type.
local function guarded(unit, list)
  local sum = 0
  for x = 1, 40 do
    if unit and x % 2 == 0 then sum = sum + unit.speed + list[x] else sum = sum + 1 end
  end
  return sum
end
local list = grid(1, math.abs)[1]
for _ = 1, 300 do guarded({speed = 2}, list) end
for _ = 1, 100 do total = guarded(nil, nil) + guarded(false, {}) + guarded({speed = 0.5, other = 1}, list) end
print(total)

-- The floor of a quotient is that of the rounded float.
local function quotients(n) return math.floor(n / 3), math.floor(n / 10000000), math.floor(n / 4503599627370495) end
for n = 1, 5000 do quotients(n * 7919 - 20000000) end
for _, n in ipairs {-1, 0, 29999999, -30000001, (1 << 52) - 2, -(1 << 52), (1 << 53) + 1, 9007199254740989, math.maxinteger} do
  print(quotients(n))
end
