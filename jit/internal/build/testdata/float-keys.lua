-- A float key that has always been in the array part gets no search of the hash part.
-- expect: 0 mul
-- expect: 0 helper
-- expect: 1 floattoint
local function f(t, n)
  t[n / 2] = t[n / 2] + 1
end
local t = {1, 2, 3}
for _ = 1, 3 do f(t, 4) end
assert(t[2] == 5)
