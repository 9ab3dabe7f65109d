-- A string operand has no fast path, so the interpreter's operator is called.
-- expect: 1 call
-- expect: 0 guard operand-type
local function f(x) return x + 1 end
assert(f("2") == 3)
assert(f("2") == 3)
assert(f("2") == 3)
