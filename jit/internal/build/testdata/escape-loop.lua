-- A table that is replaced on each iteration stays virtual around the back edge.
-- expect: 0 alloc
-- expect in loop: 1 poll object table
local function f(n)
  local sum = {total = 0}
  for i = 1, n do sum = {total = sum.total + i} end
  return sum.total
end
assert(f(4) == 10)
assert(f(4) == 10)
assert(f(4) == 10)
assert(f(4) == 10)
