-- This is far more than fits in a frame, and has no wait. The host pauses it, and it cannot tell.
spawn(function()
  local found = 0
  for _, elf in ipairs(entities) do
    if elf:Is("elf") then
      for _, other in ipairs(entities) do
        if other:Is("orc") and elf.pos:Distance(other.pos) < 2.5 then found = found + 1 end
      end
    end
  end
  log(("orcs are near elves in %d places"):format(found))
end)
