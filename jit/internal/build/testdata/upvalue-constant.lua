-- A captured variable that is never assigned is the literal it was declared with.
-- expect: 1 mul 42
local scale = 42
local function f(x) return x * scale end
assert(f(2) == 84)
assert(f(2) == 84)
assert(f(2) == 84)
