-- A world of records, and of coroutines that each look after one.
local json = require "json"
local records, tasks = ...

local kinds = {"orc", "elf", "dwarf", "troll"}
local world = {}
for i = 1, records do
  world[i] = {
    id = i, name = "unit " .. i, kind = kinds[i % #kinds + 1], hp = 100, alive = true,
    pos = {x = i * 0.5, y = -i * 0.25}, items = {i % 7, i % 11, i % 13},
  }
end

local function wait(frames)
  for _ = 1, frames do coroutine.yield() end
end

local running = {}
for i = 1, tasks do
  running[i] = coroutine.create(function()
    local unit = world[i * 10]
    while unit.alive do
      wait(i % 5 + 1)
      unit.hp = unit.hp % 100 + 1
    end
  end)
end

local function frame()
  for _ = 1, 10 do
    for i = 1, #running do assert(coroutine.resume(running[i])) end
  end
end
frame()

local function copy(value, copies)
  if type(value) ~= "table" then return value end
  if copies[value] then return copies[value] end
  local new = {}
  copies[value] = new
  for k, v in pairs(value) do new[k] = copy(v, copies) end
  return setmetatable(new, getmetatable(value))
end

return frame,
  function() return #json.decode(json.encode(world)) end,
  function() return #copy(world, {}) end
