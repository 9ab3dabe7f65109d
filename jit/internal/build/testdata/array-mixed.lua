-- An array that has had other types is not speculated on: the loop reads each tag.
-- expect: 0 guard item-type
-- expect in loop: 1 load8
local function f(a, n)
  local sum = 0
  for i = 1, n do sum = sum + a[i] end
  return sum
end
f({1, 2, 3, "end"}, 3)
f({1, 2, 3, "end"}, 3)
