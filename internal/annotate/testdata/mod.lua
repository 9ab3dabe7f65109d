local bank = require "bank"
print((bank.dollars(1) + bank.dollars(2)):cents(), bank["a\nb"].rate, game.self.level, root.a.b, later.x)
print(player.pos:length(), (player.pos * 2).X, player.tags:Has("a"), player.stock.a[1] + 1, player.private.A)
print(player['a "b"]\nos.exit() --\\'], player["end"], _G["two words"], request.Header:Get("a"), raw(1, 2))
player:Heal(1, "a", "b")
spawn({name = "a", pos = {X = 1}, tags = {"a"}, wait = "1s"}, 1.5)
spawn(player, "1s")
game.quit()

print(player.helth) --! undefined-field
print(player.Hidden) --! undefined-field
print(bank.dolars) --! undefined-field
print((player.pos * 2).Z) --! undefined-field
local target = player.target
print(target.name) --! need-check-nil
print(playr) --! undefined-global
player:Heal("a") --! param-type-mismatch
for _, e in ipairs(all) do print(e.nam) end --! undefined-field
for _, e in player:Near() do print(e.nam) end --! undefined-field
on("hit", function(e) print(e.nam) end) --! undefined-field

local clock = require "my-clock" ---@type my_clock
local greet = require "greet" ---@type greet
print(clock.now(), greet("a"))
print(clock.later) --! undefined-field
