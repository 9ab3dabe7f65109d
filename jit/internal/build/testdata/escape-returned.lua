-- A table that is returned must be allocated.
-- expect: 1 alloc
local function f() return {size = 2} end
assert(f().size == 2)
assert(f().size == 2)
assert(f().size == 2)
