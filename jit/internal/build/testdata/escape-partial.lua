-- A table is allocated on the path where it escapes, and stays virtual on the other.
-- expect: 1 alloc
-- expect: 1 guard operand-type object table
local function f(keep, n)
  local box = {size = 2}
  if keep then return box end
  return box.size * n
end
assert(f(false, 3) == 6)
assert(f(true).size == 2 and f(false, 3) == 6)
assert(f(true).size == 2 and f(false, 3) == 6)
assert(f(true).size == 2 and f(false, 3) == 6)
