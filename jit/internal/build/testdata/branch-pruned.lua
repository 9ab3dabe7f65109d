-- A branch that has never been taken is a guard, and its code is not built.
-- expect: 1 guard unreached
-- expect: 0 branch
-- expect: 0 mul
local function f(x)
  if x < 0 then return x * 7 end
  return x
end
assert(f(1) == 1)
assert(f(1) == 1)
assert(f(1) == 1)
