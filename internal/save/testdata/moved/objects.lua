local a = {}
a.self, a[a] = a, {a}
local Point = {__add = function(p, q) return p.x + q.x end}
Point.__index = Point
function Point:double() return 2 * self.x end
local p = setmetatable({x = 4}, Point)

local function counter()
  local n = 0
  return function() n = n + 1 end, function() return n end
end
local up, get = counter()
local other = counter()

local numbers = {math.mininteger, math.maxinteger, -0.0, 1 / 0, 2^53, 0.1, "", "\0", ("\xff"):rep(3000)}
local log = ("x"):rep(2000)
local shorter = log .. "a"
log = shorter .. "b"

string.shout = function(s) return s:upper() .. "!" end
math.floor, table.insert = nil, nil
local loaded = load("local n = ... return function() n = n * 2 return n end")(3)
local module = require "counter"
local address = ("%p"):format(a)

for _ = 1, 3 do
  up() other() module.up()
  print(a.self == a, a[a][1] == a, p + p, p:double(), get(), loaded(), require("counter").up(), math.random(1000))
end
for _, v in ipairs(numbers) do print(math.type(v), type(v) == "string" and #v or v) end
print(("hi"):shout(), math.floor, table.insert, package.loaded.string == string, _G._G == _G)
print(#shorter, #log, (log .. "c"):sub(-3), (shorter .. "d"):sub(-2), address == ("%p"):format(a), ("%p"):format(p))
print(collectgarbage("incremental"), collectgarbage("stop"), collectgarbage("isrunning"), collectgarbage("generational"))
