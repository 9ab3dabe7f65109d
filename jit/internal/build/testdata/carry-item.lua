-- An item that only some iterations add to goes round the loop in a register.
-- expect in loop: 0 load64
local function f(sums, j, n)
  for k = 1, n do
    if sums[j] < k then sums[j] = sums[j] + 2 end
  end
end
for _ = 1, 3 do
  local sums = {0, 0}
  f(sums, 2, 9)
  assert(sums[2] == 10)
end
