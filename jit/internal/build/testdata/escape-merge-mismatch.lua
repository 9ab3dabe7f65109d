-- Tables of different shapes cannot become one virtual object, so each side allocates.
-- expect: 2 alloc
local function f(big)
  local box
  if big then box = {size = 9, extra = 1} else box = {size = 2} end
  local size = box.size
  return size
end
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
assert(f(true) == 9 and f(false) == 2)
