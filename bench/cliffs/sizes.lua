-- Each case does the same number of operations at several sizes, which lie on both sides of a
-- limit in the optimizer or the inline caches. The times go to standard error.
-- Usage: sizes.lua [CASE]
local N = 400000
local cases = {}
local function case(name, sizes, source) cases[#cases + 1] = { name, sizes, source } end

-- classes(n, fill) returns 240 objects of n classes, whose metatables all have different shapes.
local prelude = [[
local size, N = ...
local sum = 0
local function list(n, format, separator)
  local parts = {}
  for i = 1, n do parts[i] = format:gsub("@", i) end
  return table.concat(parts, separator or ", ")
end
local function classes(n, fill)
  local all, objects = {}, {}
  for i = 1, n do
    all[i] = load("return { c" .. i .. " = 1 }")()
    all[i].__index = all[i]
    fill(all[i], i)
  end
  for i = 1, 240 do objects[i] = setmetatable({ x = i }, all[i % n + 1]) end
  return objects
end
]]

case("shapes", { 4, 8, 9, 100, 3000 }, [[
local o = load("return {" .. list(size, "{ k@ = 1, x = @ }") .. "}")()
for i = 1, N do local t = o[i % size + 1] t.x = t.x + 1 sum = sum + t.x end]])
case("methods", { 4, 8, 9, 100 }, [[
local o = classes(size, function(C) C.get = load("return function(self) return self.x end")() end)
for i = 1, N do sum = sum + o[i % 240 + 1]:get() end]])
case("operators", { 4, 8, 9, 100 }, [[
local function less(a, b) return a.x < b.x end
local o = classes(size, function(C) C.__add = function(a, b) return a.x + b end C.__lt = less end)
for i = 1, N do local a = o[i % 240 + 1] sum = sum + (a + 1) + (a < o[7] and 1 or 0) end]])
case("len-eq", { 1, 8, 9, 100 }, [[
local o = classes(size, function(C) C.__len = function(a) return a.x end C.__eq = function() return false end end)
for i = 1, N do local a = o[i % 240 + 1] sum = sum + (#a and 1) + (a == o[7] and 1 or 0) end]])
case("callables", { 4, 8, 9, 100 }, [[
local o = classes(size, function(C) C.__call = function(a) return a.x end end)
local function tail(a) return a() end
for i = 1, N do sum = sum + o[i % 240 + 1]() + tail(o[i % 239 + 1]) end]])
case("handlers", { 4, 8, 9, 100 }, [[
local o = classes(size, function(C) C.__index = function(a) return a.x end C.__newindex = function(a, _, v) a.x = v end end)
for i = 1, N do local a = o[i % 240 + 1] a.y = i sum = sum + a.y end]])
case("constructors", { 4, 8, 9, 100 }, [[
local o = classes(size, function() end)
for i = 1, N do local t = setmetatable({}, getmetatable(o[i % 240 + 1])) t.a, t.b = i, 1 o[i % 240 + 1] = t sum = sum + t.b end]])
case("class-size", { 30, 40, 240, 300 }, [[
local C, mixin = {}, load("return {" .. list(size, "m@ = function(self) return self.x end") .. "}")()
for i = 1, size do C["m" .. i] = mixin["m" .. i] end
C.get, C.__index = C.m1, C
local o = {}
for i = 1, 240 do o[i] = setmetatable({ x = i }, C) end
for i = 1, N do sum = sum + o[i % 240 + 1]:get() end]])
case("computed-depth", { 2, 3, 4, 8 }, [[
local t, keys = { a = 1, b = 2 }, { "a", "b" }
for _ = 2, size do t = setmetatable({}, { __index = t }) end
for i = 1, N do sum = sum + t[ keys[i % 2 + 1] ] end]])
case("globals", { 100, 200, 300, 1000 }, [[
local env = setmetatable({}, { __index = _G })
sum = load(list(size, "g@ = @", " ") .. " total = 0 for i = 1, ... do total = total + g" .. size .. " + math.abs(i) end return total", "", "t", env)(N)]])
case("builtins", { 4, 8, 9, 12 }, [[
local f = { math.abs, math.floor, math.ceil, math.max, math.min, tonumber, assert, math.sqrt, math.modf, math.deg, math.rad, type }
for i = 1, N do sum = sum + (f[i % size + 1](i) and 1) end]])
case("call-depth", { 7, 8, 9, 16 }, [[
local f = load("local f = function(x) return x end " .. list(size, "local g = f local function f(x) return g(x) + 1 end", " ") .. " return f")()
for i = 1, N do sum = sum + f(i) end]])
case("arguments", { 30, 34, 62, 66 }, [[
sum = load("local function f(...) return (select('#', ...)) end local s = 0 for i = 1, ... do s = s + f(" .. list(size, "@") .. ") end return s")(N)]])
case("hot-functions", { 100, 200, 1000 }, [[
local f = load("return {" .. list(size, "function(x) return x % @ end") .. "}")()
for i = 1, N do sum = sum + f[i % size + 1](i) end]])
case("body-size", { 100, 1000, 4000, 6000 }, [[
sum = load("local t = { 0 } for i = 1, ... do " .. list(size, "t[1] = (t[1] + i) % 1@", " ") .. " end return t[1]")(10 * N / size)]])
case("errors-in", { 1000, 300, 100, 10 }, [[
local function f(i) if i % size == 0 then error("no") end return i end
for i = 1, N do if pcall(f, i) then sum = sum + 1 end end]])
case("bad-loops-in", { 1000, 100, 10 }, [[
local function f(n) local s = 0 for i = 1, n do s = s + i end return s end
for i = 1, N do if pcall(f, i % size ~= 0 and 2) then sum = sum + 1 end end]])

for _, c in ipairs(cases) do
  if not arg[1] or arg[1] == c[1] then
    io.stderr:write(("%-15s"):format(c[1]))
    for _, size in ipairs(c[2]) do
      local run, start = assert(load(prelude .. c[3] .. " return sum")), os.clock()
      print(c[1], size, ("%.0f"):format(run(size, N)))
      io.stderr:write(("%7d:%5.0f ns"):format(size, (os.clock() - start) / N * 1e9))
    end
    io.stderr:write("\n")
  end
end
