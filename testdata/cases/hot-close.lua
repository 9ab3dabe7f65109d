-- Optimized code calls the __close of a table.
local log = 0
local function note(n) log = (log * 31 + n) % 1000000007 end
local counted = { __close = function(self, err) note(self.id + (err and 1000 or 0)) end }
local failing = { __close = function(self) note(-self.id) error("in close", 0) end }
local yielding = { __close = function(self) note(coroutine.yield(self.id)) end }
local callable = { __close = setmetatable({}, { __call = function(_, self) note(2 * self.id) end }) }

local function use(i, meta, change)
  local outer <close> = setmetatable({ id = 7 }, counted)
  do
    local inner <close> = setmetatable({ id = i }, meta)
    if change then setmetatable(inner, change.meta) end
    if i % 97 == 0 then error("in body", 0) end
  end
  note(1)
end

local changes = { [310] = {}, [320] = { meta = {} }, [330] = { meta = failing } }
for i = 1, 400 do
  local meta = i == 250 and failing or i == 260 and callable or i == 270 and {} or i == 280 and { __close = type } or counted
  local ok, err = pcall(use, i, meta, changes[i])
  if not ok then print(i, (err:gsub("^.-:%d+: ", ""))) end
end
print(log)

local resume = coroutine.wrap(function()
  for i = 1, 300 do use(i % 90 + 1, yielding) end
  return 0
end)
local id = resume()
while id ~= 0 do id = resume(id + 1) end
print(log)

-- Traversals and unpacking have short cuts too, which must mind holes and every part of a table.
local function sum(t)
  local total = 0
  for _, v in pairs(t) do total = total + v end
  return total
end
local function count(...) return select("#", ...) + (select(-1, 0, ...) or 100) end
local function spread(t, first, last) return count(table.unpack(t, first, last)) end
local list = {}
for i = 1, 300 do
  local t = { 1, 2, a = 3, b = 4, c = 5, [10.5] = 6, [20.5] = 7, [true] = i }
  t[({ "a", "c", 10.5, true, 2, "none" })[i % 6 + 1]] = nil
  list[i % 70 + 1] = i % 11 ~= 0 and i or nil
  note(sum(t) + sum({ x = i }) + spread(list, i % 3, i % 75 - 1))
end
print(log)
