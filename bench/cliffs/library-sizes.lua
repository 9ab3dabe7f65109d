-- Each case does the same number of calls of the library at several sizes, which lie on both sides of
-- a limit in it, in its intrinsics or in strings. The times go to standard error.
-- Usage: library-sizes.lua [CASE]
local cases = {}
local function case(name, calls, sizes, source) cases[#cases + 1] = { name, calls, sizes, source } end

local prelude = [[
local size, N = ...
local sum, unpack = 0, table.unpack or unpack
local function list(n, make)
  local items = {}
  for i = 1, n do items[i] = make(i) end
  return items
end
]]

case("patterns", 1e5, { 50, 2000, 5000, 50000 }, [[
local p = list(size, function(i) return "^/api/item" .. i .. "/(%d+)$" end)
for i = 1, N do if ("/api/item7/42"):match(p[i % size + 1]) then sum = sum + 1 end end]])
case("formats", 1e5, { 50, 2000, 5000, 50000 }, [[
local f = list(size, function(i) return "item " .. i .. ": %d of %s" end)
for i = 1, N do sum = sum + #f[i % size + 1]:format(i, "x") end]])
case("pattern-length", 5e4, { 30, 250, 260, 1000, 1100, 5000 }, [[
local p = "^" .. ("%a"):rep(size / 2)
for i = 1, N do if not ("ab1"):find(p) then sum = sum + 1 end end]])
case("literal-length", 5e4, { 8, 9, 32, 33, 260, 1100 }, [[
local word = ("abcdefg"):rep(size):sub(1, size)
local text = ("."):rep(20) .. word
for i = 1, N do sum = sum + text:find(word, 1, true) + select(2, text:gsub(word, "")) end]])
case("search-length", 1e5, { 40, 50, 90, 100, 500, 520 }, [[
local text = ("a"):rep(size) .. "1"
for i = 1, N do sum = sum + text:find("%d") + #text:match("^(.-)%s*$") end]])
case("rare-long-line", 2e5, { 100000, 1000, 10 }, [[
local short, long = "key = value", ("k"):rep(600) .. " = value"
for i = 1, N do sum = sum + #(i % size == 0 and long or short):match("^(%w+)%s*=") end]])
case("string-length", 1e5, { 30, 40, 1000, 1100, 2500, 2600 }, [[
local text, t = ("ab"):rep(size), {}
for i = 1, N do local s = text:sub(i % 2 + 1, size) .. "c" t[s] = i sum = sum + (s < text and 1 or 2) end]])
case("gsub-length", 300, { 8000, 16000, 17000, 34000 }, [[
local text = ("some words "):rep(size / 10)
for i = 1, N * 8000 / size do sum = sum + #text:gsub("o", "000000") end]])
case("values", 1e5, { 8, 9, 63, 64, 300 }, [[
local text = ("a"):rep(size)
for i = 1, N * 8 / size do sum = sum + #string.char(unpack({ text:byte(1, -1) })) end]])
case("concat-operands", 2e5, { 11, 12, 13, 40 }, [[
local f = load("local a = ... return a" .. (" .. a"):rep(size - 1))
for i = 1, N do sum = sum + #f("ab") end]])
case("comparators", 4e3, { 1, 8, 100, 1000 }, [[
local less = list(size, function() return load("local a, b = ... return a > b") end)
for i = 1, N do local t = list(20, function(j) return j * 7 % 23 end) table.sort(t, less[i % size + 1]) sum = sum + t[1] end]])
case("sort-size", 3e5, { 3, 32, 33, 300 }, [[
for i = 1, N / size do local t = list(size, function(j) return j * 7919 % 1009 end) table.sort(t) sum = sum + t[1] end]])
case("queue-length", 1e5, { 4, 63, 65, 1000 }, [[
local q = list(size, function(i) return i end)
for i = 1, N do table.insert(q, i) sum = sum + table.remove(q, 1) end]])

for _, c in ipairs(cases) do
  if not arg[1] or arg[1] == c[1] then
    io.stderr:write(("%-16s"):format(c[1]))
    for _, size in ipairs(c[3]) do
      local run, start = assert(load(prelude .. c[4] .. " return sum")), os.clock()
      print(c[1], size, ("%.0f"):format(run(size, math.floor(c[2]))))
      io.stderr:write(("%7d:%6.0f ns"):format(size, (os.clock() - start) / c[2] * 1e9))
    end
    io.stderr:write("\n")
  end
end
