-- Rows of mixed numbers that were found before the loop are not found again in it.
-- expect in loop: 0 load32
local function f(m, r, n)
  local factor = m[r][1]
  for k = 1, n do m[r][k] = m[r][k] - factor * m[1][k] end
end
for _ = 1, 3 do
  local m = {{1, 2.0, 3}, {2.0, 5, 7.0}}
  f(m, 2, 3)
  assert(m[2][3] == 1)
end
