-- After a float fails the guard, the new code branches on the type.
-- expect: 1 branch
-- expect: 1 mul
-- expect: 1 fmul
local function f(x) return x * 3 end
assert(f(2) == 6)
assert(f(2) == 6)
assert(f(2) == 6)
assert(f(0.5) == 1.5)
assert(f(0.5) == 1.5)
assert(f(0.5) == 1.5)
assert(f(0.5) == 1.5)
