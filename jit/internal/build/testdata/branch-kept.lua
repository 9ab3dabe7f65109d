-- Once both ways have been taken, neither may be pruned.
-- expect: 0 guard unreached
-- expect: 1 branch
-- expect: 1 mul
local function f(x)
  if x < 0 then return x * 7 end
  return x
end
assert(f(1) == 1)
assert(f(-1) == -7)
assert(f(-1) == -7)
assert(f(-1) == -7)
assert(f(-1) == -7)
assert(f(-1) == -7)
assert(f(-1) == -7)
