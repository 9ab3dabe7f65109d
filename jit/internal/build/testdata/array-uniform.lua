-- A loop over an array that is all floats tests that once, and touches no tags.
-- expect: 1 guard item-type
-- expect in loop: 0 guard item-type
-- expect: 0 store8
local function f(a, n)
  for i = 1, n do a[i] = a[i] * 2.0 end
end
f({1.5, 2.5, 3.5}, 3)
f({1.5, 2.5, 3.5}, 3)
