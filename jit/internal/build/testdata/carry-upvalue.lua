-- A captured number goes round the loop in a register, and is still stored in each iteration.
-- expect in loop: 0 load64
-- expect in loop: 1 store64
local sum = 0
local function f(n)
  for i = 1, n do sum = sum + i / 2 end
end
for _ = 1, 3 do f(4) end
assert(sum == 15)
