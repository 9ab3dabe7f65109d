-- One that is assigned anywhere must be loaded.
-- expect: 0 mul 42
-- expect: 1 mul
local scale = 42
local function f(x) return x * scale end
assert(f(2) == 84)
assert(f(2) == 84)
assert(f(2) == 84)
scale = 1
assert(f(2) == 2)
