-- A value is guarded once, however often it is used.
-- expect: 1 guard
-- expect: 2 fmul
local function f(x) return x * x * x end
assert(f(2.0) == 8.0)
assert(f(2.0) == 8.0)
assert(f(2.0) == 8.0)
