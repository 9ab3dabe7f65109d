-- A table with __call takes the same steps in every tier, however many arguments it gets.
local list = {}
for i = 1, 300 do list[i] = i end
local object = setmetatable({}, {__call = function(_, ...) return select("#", ...) end})
local chained = setmetatable({}, {__call = object})

local function count(n)
  local _, protected = pcall(object, table.unpack(list, 1, n))
  return object(table.unpack(list, 1, n)) + chained(table.unpack(list, 1, n)) + protected
end

for _, n in ipairs{62, 63, 64, 300} do
  local sum = 0
  for _ = 1, 100 do sum = sum + count(n) end
  print(n, sum)
end
