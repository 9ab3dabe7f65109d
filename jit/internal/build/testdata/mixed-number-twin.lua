-- A number of either type has a phi for when it is a float, so the loop converts no bits to one.
-- expect in loop: 0 bitstofloat
local function f(n)
  local steps = 0
  while n > 1 do
    if steps & 1 == 0 then n = n - 1 else n = steps > 4 and n / 2 or n end
    steps = steps + 1
  end
  return steps
end
for _ = 1, 4 do assert(f(40) == 13) end
