-- What Lua 5.1 does otherwise than 5.4.
local function try(f, ...) print(pcall(f, ...)) end
local function run(text) local f, err = loadstring(text, "=text"); if f then try(f) else print(err) end end

print(10 / 2, "n" .. 2 ^ 3, 1e15, 123456789012345678, 2 ^ 53 + 1, 0x7fffffffffffffff, "10" + 1, "0x10" * 1)
print(("%d"):format(1.5), ("hello"):sub(1, 5 / 2), ("x"):rep(2.9), select(1.5, "a", "b"))
math.randomseed(0.5); print(math.random(3 / 2))
print(3037000500 * 3037000500, 1 % 0 ~= 1 % 0, 5 % -3, -5 % math.huge, math.fmod(1, 0) ~= 0)
run[[return "\q", "\x41", "\z", "\65"]]
run[[goto = 1; return goto]]
for _, text in ipairs{ "return 1 // 2", "return 1 & 2", "return ~1", "return 1 << 2", "local x <const> = 1", ";", "f()\n(g)()", "break", "x = 1e",
  "x = '\\300'", "x = [[ [[ ]] ]]", "for i = 1 do end", "x = }", "function f() return ... end", "x = 'a\nb'" } do run(text) end
print((function(...) return arg.n, arg[2] end)(1, "two", nil))
print((function(...) local _ = ...; return arg end)(1))

local t = { 1, 2 }
table.insert(t, #t + 5, "v"); print(t[7], table.remove({ 1 }, 6))
print(tonumber(10, 16), tonumber("1e1"), tonumber("0x"), tonumber(" 7 "), tonumber("z", 36))
print(("a"):gsub("a", "%."), ("a b"):gsub("%a*", "x"))
print(("a\0b"):find("%z"), ("abc"):find("", 10), ("%q"):format("a\r\0\n"), ("%5s|%x"):format(1.5, 255.5))

local loud = { __len = function() return 9 end, __pairs = error, __index = function() return 1 end, __gc = error }
t = setmetatable({ 5 }, loud)
for k, v in pairs(t) do print(k, v) end
for k, v in ipairs(t) do print(k, v) end
print(#t, unpack(t, 1, 2))
try(table.concat, t, "", 1, 2)
local function yes() return true end
local a, b, c = setmetatable({}, { __eq = yes, __lt = yes }), setmetatable({}, { __eq = yes, __lt = yes }), {}
print(a == b, a == c, a < b, a <= b)
try(function() return a < c end)
try(function() return a < 1 end)
print(coroutine.running(), table.pack, utf8, math.type, rawlen, _VERSION)

try(error, 42)
try(function() error(42) end)
try(function() error() end)
try(function() local x; return x.y end)
try(function() return t.absent .. {} end)
try(function() return "a" + 1 end)
try(function() for _ = "1", {} do end end)
try(function() undefined() end)
try(function() ("x"):rep({}) end)
print(xpcall(function(...) return select("#", ...) end, print, 1, 2))
local function inner() error("lost", 2) end
try(function() return inner() end)

-- Environments
x = "global"
local function read() return x end
setfenv(read, { x = "own" }); print(read(), getfenv(read).x, getfenv(print) == _G)
local function maker() return function() return x end end
local before = maker(); setfenv(maker, { x = "made" }); print(before(), maker()())
local function none() end
setfenv(none, t); print(getfenv(none) == t)
print(coroutine.wrap(function() setfenv(0, { x = "thread" }); return loadstring("return x")(), x end)())
print(loadstring("return x")(), _ENV)
try(setfenv, print, {})
run[[module("m.n", package.seeall); y = 1; return _NAME, _PACKAGE, m.n.y, x]]
local proxy = newproxy(true); getmetatable(proxy).__len = function() return 3 end; print(#proxy)
