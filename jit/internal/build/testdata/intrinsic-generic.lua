-- An argument that the intrinsic does not handle goes to the builtin.
-- expect: 0 fsqrt
-- expect: 1 call
local sqrt = math.sqrt
local function f(x) return (sqrt(x)) end
assert(f("4") == 2.0)
assert(f("4") == 2.0)
assert(f("4") == 2.0)
