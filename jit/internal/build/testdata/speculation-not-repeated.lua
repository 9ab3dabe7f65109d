-- The guard for a positive divisor has failed, and the feedback is the same. It
-- must not be emitted again: it becomes a branch to the generic path.
-- expect: 0 guard domain
-- expect: 1 div
-- expect: 1 call
local function f(a, b) return a // b end
assert(f(7, 2) == 3)
assert(f(7, 2) == 3)
assert(f(7, 2) == 3)
assert(f(7, -2) == -4)
assert(f(7, -2) == -4)
assert(f(7, -2) == -4)
assert(f(7, -2) == -4)
