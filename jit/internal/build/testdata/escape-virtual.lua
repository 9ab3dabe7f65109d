-- A table that does not escape is never allocated. A guard's frame state describes it.
-- expect: 0 alloc
-- expect: 1 guard operand-type object table
local function f(n)
  local box = {size = 2}
  return box.size * n
end
assert(f(3) == 6)
assert(f(3) == 6)
assert(f(3) == 6)
