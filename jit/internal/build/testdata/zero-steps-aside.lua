-- The path for the key 0 does not rejoin the usual one, which so tests its bounds once.
-- expect in loop: 1 branch below
local function f(t, keys, n)
  for i = 1, n do
    local k = keys[i]
    t[k] = t[k] + 1
  end
end
local t = {[0] = 0, 0, 0}
for _ = 1, 4 do f(t, {1, 2, 0, 1}, 4) end
assert(t[0] == 4 and t[1] == 8)
