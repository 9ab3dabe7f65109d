-- A call may change any table, so the shape is guarded again after it.
-- expect: 1 call
-- expect: 2 guard shape
-- expect: 1 guard invalidated
local function f(p, g)
  local before = p.width
  g()
  return before + p.width
end
local p = {width = 1}
assert(f(p, coroutine.running) == 2)
assert(f(p, coroutine.running) == 2)
assert(f(p, coroutine.running) == 2)
