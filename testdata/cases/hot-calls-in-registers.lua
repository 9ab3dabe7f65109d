-- Calls between functions that are too many to inline, with every number of arguments and parameters.
local pad = ("if a == 'never' then print(a) end "):rep(30)
local function define(params, body) return assert(load(("return function(%s) %s return %s end"):format(params, pad, body)))() end
local callees = {
  define("", "0"), define("a", "a"), define("a, b", "b, a"), define("a, b, c", "c, a, b"), define("a, b, c, d, e", "e, d, c, b, a"),
  define("...", "..."), define("a, ...", "select('#', ...), a"), define("a, b, c, d, ...", "d, c, b, a, ..."),
  function(...) return select("#", ...) end, table.pack, coroutine.wrap(function(...) local function go(...) return go(coroutine.yield(...)) end go(...) end),
}
local function swap(f, a, b) return f(b, a) end
local function rotate(f, a, b, c, d) local x, y = f(c, d, a, b) return x, y, a end
local function show(...)
  local text = ""
  for i = 1, select("#", ...) do
    local v = select(i, ...)
    text = text .. " " .. tostring(type(v) == "table" and (v[1] or "{}") or v)
  end
  return text
end
for n, f in ipairs(callees) do
  local line
  for i = 1, 300 do
    line = show(f()) .. " |" .. show(f(i)) .. " |" .. show(f(i + 0.5, "x")) .. " |" .. show(f(nil, { i }, true)) ..
      " |" .. show(f(1, 2, 3, { 4 }, 5.5, 6)) .. " |" .. show(swap(f, i, -i)) .. " |" .. show(rotate(f, i, false, 2.5, "d"))
  end
  print(n, line)
end

-- Classes that have one shape, of which only some are their own __index.
local function class(name) local c = { name = function() return name end, __index = false } c.__index = c return c end
local A, B, C = class("a"), class("b"), class("c")
local objects, names = { setmetatable({}, A), setmetatable({}, B) }, {}
for i = 1, 600 do
  if i == 300 then B.__index = C end
  local name = objects[i % 2 + 1]:name()
  names[name] = (names[name] or 0) + 1
end
print(names.a, names.b, names.c)

-- Groups of shapes that have a field in one slot, and later a shape that is in none.
local records, sum = {}, 0
for i = 1, 8 do records[i] = load(i <= 5 and ("return { x = %d, y = 1, k%d = 0 }"):format(i, i) or ("return { k%d = 0, y = 2, x = %d }"):format(i, i))() end
for i = 1, 900 do
  if i == 700 then records[3] = { z = 1, w = 2, y = 100, x = 1000 } end
  local r = records[i % (i < 350 and 5 or 8) + 1]
  sum = sum + r.x * r.y + r.x
end
print(sum)
