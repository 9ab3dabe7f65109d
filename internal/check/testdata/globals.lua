local total = 0
function update() return totl + helper() + wrold.entities end --! (did you mean "total"?) --! (did you mean "world"?)
function helper() return helpr() end --! (did you mean "helper"?)
_G.counter = counter or 0
print(string.splt("a")) --! string has no field "splt"
io.write("x") --! undefined global "io" (this Config does not provide it)
----
-- What scripts for many hosts do.
local unpack, bit, lfs, split = unpack or table.unpack, bit, lfs, string.split
if love then graphics.draw() end
local version = jit and jit.version
if type(ngx) == "table" or vim ~= nil then ngx.log(vim.v) end
if _VERSION == "Lua 5.1" then print(math.pow(2, 3), table.getn({})) end
local function save(name) return io.open(name), null end
print(pcall(function() return missing.x end), 1 == "1", #"a" == "1")
while 1 do break end
----
if rawget(_G, "plugin") then plugin.start(other) end --! undefined global "other"
----
local split = string.split
local function words(s) return split(s) end
split("a") --! string has no field "split"
----
local _ENV = {x = 1}
return x, y
----
setmetatable(_G, {__index = print})
print(anything, world.entites) --! no field "entites"
----
load("x = 1")()
print(x)
----
require "lib.outer"
from_module(request.path:trim())
from_modul() --! (did you mean "from_module"?)
----
require "unknown"
print(anything, request.path:anything())
----
local json, s = require "json", string
function s.shout() end
print(request.path:shout(), jsn) --! undefined global "jsn"
