for _, e in ipairs(world.entities) do
  e.health = e.helth - 1 --! check_test.Entity has no field "helth" (did you mean "health"?)
  e.health, e.nme = "full", "x" --! no field "nme" --! cannot assign: want int, got string "full"
  e.pos = {X = 1, Z = 2} --! unknown key "Z"
  e.target, e.on_hit, e.tags[1], e.counts.a = nil, nil, nil, nil
  e.tags[#e.tags + 1] = 5 --! want string, got number 5
  e.name = nil --! want string, got nil
  e.pos.X = e.pos:length()
  e.on_hit = function(by) print(by.nam) end --! no field "nam"
  if e.health then print(e.name) end --! condition is always true
  if e.target and rawget(e, "mana") then e.on_hit(e.mana) end
end
request.count = 1 --! cannot assign to a read-only check_test.Request
world.Nearest = nil --! cannot assign to the method Nearest
local nearest, distance = world:Nearest{X = 1}
nearest.health = distance == "far" --! want int, got boolean --! comparison of float64 with string "far"
for i, e in world:All() do print(i + e.healht) end --! no field "healht"
table.sort(world.entities, function(a, b) return a.health < b.name end) --! cannot compare int with string
for i = 1, world.entities do end --! 'for' wants a number
----
on("hit", function(e, damage)
  local function later() return e.postion end --! no field "postion"
  if damage == "1" then return end --! never true
end)
score(function(user) return user.email end) --! bad result: want int, got string
on("hit") --! bad argument #2 to 'on'
on("hit", print)
on("hit", "f") --! got string "f"
spawn{name = "a", health = 1, tags = {"x"}, pos = world.entities[1].pos, target = {name = "b"}}
spawn{nmae = "a", tags = {"x", 2}} --! unknown key "nmae" (did you mean "name"?) --! want string, got number 2
spawn(request.user) --! (want check_test.Entity, got check_test.User)
spawn(world.entities[1], ...)
hypot(3, "4") --! bad argument #2 to 'hypot' (want float64, got string "4")
hypot(table.unpack{3, 4})
log("a", 1, 2, 2.5) --! bad argument #4 to 'log' (want int, got number 2.5)
sleep("1s") sleep(1.5, 2) sleep(stage)
sleep("soon") --! want time.Duration
values(1, "two", {})
request.user:Promote(300) --! could change a read-only --! want uint8, got number 300
if stage == 1 then end --! never true
if stage and spawn then end
----
local bank = require "bank"
print(bank.dollars(1):cents(), bank.rates.euro + 1)
print(bank.dolars(1)) --! bank has no field "dolars" (did you mean "dollars"?)
print(bank.rates.eur) --! bank.rates has no field "eur"
bank:dollars(1) --! (call it with '.')
if bank.pounds then bank.pounds(1) end
----
require "bnk" --! module "bnk" not found (did you mean "bank"?)
----
-- A list that a function returns has its type until the script writes to it.
for _, u in ipairs(users()) do print(u.emial) end --! no field "emial"
local mine, other = users(), users()
local function show() print(mine[1].x, mine.n, other[1].x) end
mine.n = 1
table.insert(other, {x = 1})
----
-- A table that is stored keeps its metatable.
local e = world.entities[1]
e.target = setmetatable({}, {__index = {greet = print}})
e.target:greet()
print(e.pos.Z) --! no field "Z"
----
-- The host's global is no longer the host's.
local function show() print(request.anything) end
function reset() request = {} end
