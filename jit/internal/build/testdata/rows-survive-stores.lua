-- A store of a number cannot replace a row, so the loop reads no tags to find its rows again.
-- expect in loop: 0 load8
local function f(m, y, n)
  for x = 1, n do m[y][x] = m[y - 1][x] + 1 end
end
local m = {{1, 2, 3}, {0, 0, 0}}
f(m, 2, 3)
f(m, 2, 3)
assert(m[2][3] == 4)
