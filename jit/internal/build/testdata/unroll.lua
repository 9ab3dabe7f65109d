-- A short loop is unrolled, so its keys are constants and the table need not be allocated.
-- expect: 0 alloc
-- expect: 0 poll
-- expect: 3 fmul
local function f(x)
  local v = {}
  for i = 1, 3 do v[i] = x * i end
  return v[1] + v[2] + v[3]
end
for _ = 1, 3 do assert(f(0.5) == 3) end
