-- A callee that is passed in is inlined behind a guard on its prototype.
-- expect: 0 call
-- expect: 1 guard call-target
local function f(g) return g() + 1 end
local function two() return 2 end
assert(f(two) == 3)
assert(f(two) == 3)
assert(f(two) == 3)
