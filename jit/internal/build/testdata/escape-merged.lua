-- Tables of one shape on both sides of a merge stay virtual, with a phi for the field.
-- expect: 0 alloc
-- expect: 1 phi
local function f(big)
  local box
  if big then box = {size = 9} else box = {size = 2} end
  local size = box.size
  return size
end
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
