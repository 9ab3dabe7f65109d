-- A long loop makes the lookups of its branches once, before it starts.
-- expect in loop: 0 guard shape
-- expect in loop: 0 guard item-type
-- expect in loop: 0 load16
local function f(a, n)
  local most = 0
  for i = 1, n do
    if i % 3 == 0 then most = math.max(most, a[i]) end
  end
  return most
end
local a = {}
for i = 1, 40 do a[i] = i end
assert(f(a, 40) == 39)
assert(f(a, 40) == 39)
assert(f(a, 40) == 39)
