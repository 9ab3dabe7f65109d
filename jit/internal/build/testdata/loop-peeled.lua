-- The peeled iteration has the invariant guards and loads, and the loop has none.
-- expect: 1 guard shape
-- expect in loop: 0 guard
-- expect in loop: 0 load64
-- expect in loop: 1 poll
local function f(p, n)
  local sum = 0
  for _ = 1, n do sum = sum + p.step end
  return sum
end
local p = {step = 2}
assert(f(p, 4) == 8)
assert(f(p, 4) == 8)
assert(f(p, 4) == 8)
assert(f(p, 4) == 8)
