-- The game of the stored saves. It must not change, unless a save is added for the new one.
local json, counter = require "json", require "counter"
local LIMIT, ticks = 3, 0
local units = {"a", "b", nil, "d", x = 1.5, [true] = false, ["removed" .. LIMIT] = 1, last = -7}
units.removed3, units.self = nil, units
local weak = setmetatable({units}, {__mode = "v"})
local mortal = setmetatable({}, {__gc = function() print("finalized") end})
local doc = json.decode('{"a": null, "list": [1, null]}')
local orc, seen, spot, move, start = world.units[1], shown.units[2], vec(1, 2), world.units[1].Move, world.start
local labels = {k = "v"}
orc.labels = labels
string.shout = string.upper
collectgarbage()

local function tick() ticks = ticks + 1 return ticks <= LIMIT and tick end
local slow = setmetatable({}, {
  __concat = function() return (coroutine.yield()) end, __lt = function() return coroutine.yield() end,
  __close = function() coroutine.yield() end,
})
local function started(f, ...)
  local co = coroutine.create(f)
  coroutine.resume(co, ...)
  return co
end

local waiting = {
  started(function(...) for k in pairs(units) do if k == "x" or k == "last" then wait() print(k, ...) end end end, "vararg"),
  started(function() for word in ("one two"):gmatch("%a+") do for i = 10, 1, -9 do orc:Wait(i) print(word, i) end end end),
  started(function() print(pcall(function() local c <close> = slow error("late", 0) end)) end),
  started(function() print(xpcall(function() return "a" .. slow .. "b", slow <= slow end, print)) end),
  started(function() print((function() local c <close> = slow return table.unpack{1, 2} end)()) end),
  started(function() for name in pairs(world.camps) do wait() print(name) end end),
  started(function() return units.x.y end),
  coroutine.create(print),
}

local function report()
  units.removed3 = 2
  for k in pairs(units) do print(k) end
  move(orc, 1)
  labels.k = "w"
  print(weak[1] == units, json.encode(doc), orc.pos.x, seen.name, spot.y, start, orc.labels.k, ("hi"):shout(), mortal ~= nil)
  print(counter.up(), require("tools").twice(4), math.random(1000), ticks)
  for _, co in ipairs(waiting) do
    repeat local resumed, why = coroutine.resume(co, "given") until not resumed and (print(why) or true)
  end
end

-- The host pauses this one.
local busy = coroutine.create(function()
  print(coroutine.wrap(function()
    local sum = 0
    for i = 1, 300 do sum = sum + i tick() end
    return sum
  end)())
end)
return busy, report
