-- A sum that starts as the integer 0 is a float after the peeled iteration.
-- expect in loop: 1 fadd
-- expect in loop: 0 inttofloat
-- expect in loop: 0 guard
local function f(x, n)
  local sum = 0
  for _ = 1, n do sum = sum + x end
  return sum
end
assert(f(0.5, 4) == 2.0)
assert(f(0.5, 4) == 2.0)
assert(f(0.5, 4) == 2.0)
assert(f(0.5, 4) == 2.0)
