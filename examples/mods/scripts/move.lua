local last = now()

spawn(function(time)
  while true do
    local dt = time - last
    for _, e in ipairs(entities) do
      e.pos = e.pos + e.vel * dt
    end
    last, time = time, wait()
  end
end)
