-- A builtin with an intrinsic is not called.
-- expect: 1 fsqrt
-- expect: 0 call
local sqrt = math.sqrt
local function f(x) return (sqrt(x)) end
assert(f(4.0) == 2.0)
assert(f(4.0) == 2.0)
assert(f(4.0) == 2.0)
