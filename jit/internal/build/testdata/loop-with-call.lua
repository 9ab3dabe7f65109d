-- A call in the loop may change p, so its shape guard must stay inside.
-- expect in loop: 1 call
-- expect in loop: 1 guard shape
local function f(p, g, n)
  local sum = 0
  for _ = 1, n do g(); sum = sum + p.step end
  return sum
end
local p = {step = 2}
assert(f(p, coroutine.running, 4) == 8)
assert(f(p, coroutine.running, 4) == 8)
assert(f(p, coroutine.running, 4) == 8)
assert(f(p, coroutine.running, 4) == 8)
