-- A constant pattern is matched in place, and a capture that is not taken is not made.
-- expect: 0 call
-- expect: 0 alloc
local find = string.find
local function f(s)
  local _, last = find(s, "^(%d+)=")
  return last
end
assert(f("12=") == 3)
assert(f("12=") == 3)
assert(f("x") == nil)
