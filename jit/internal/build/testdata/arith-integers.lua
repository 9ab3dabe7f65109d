-- Operands that have only been integers get a guard each and an integer add.
-- expect: 2 guard operand-type
-- expect: 1 add
-- expect: 0 call
local function f(a, b) return a + b end
assert(f(1, 2) == 3)
assert(f(1, 2) == 3)
assert(f(1, 2) == 3)
