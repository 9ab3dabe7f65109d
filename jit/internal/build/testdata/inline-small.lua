-- A small callee is inlined, and its guard has the frames of both functions.
-- expect: 0 call
-- expect: 1 guard operand-type t:4 t:5
local function square(x) return x * x end
local function f(x) return square(x) + 1 end
assert(f(3) == 10)
assert(f(3) == 10)
assert(f(3) == 10)
