spawn(function()
  local victim = entities[1]
  local _, why = pcall(function()
    while true do
      wait(0.5)
      if victim.hp <= 40 then error("cured", 0) end
      victim:Hurt(30)
    end
  end)
  log(("%s at %d hp"):format(why, victim.hp))
end)
