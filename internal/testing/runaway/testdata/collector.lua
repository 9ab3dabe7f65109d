-- Finalizers allocate, weak tables are cleared, and optimized code loses its guesses.
weak, revived = setmetatable({}, {__mode = "k"}), {}
for i = 1, 5 do
  local key = setmetatable({i}, {__gc = function(dead) revived[#revived + 1] = {dead, ("x"):rep(3000)} end})
  weak[key] = {key}
end
collectgarbage()
local function length(x, y)
  local v = {x = x, y = y}
  local get = function() return v end
  return v.x * v.x + v.y * v.y, x == 9 and get
end
lengths = {}
for i = 1, 12 do lengths[i] = {length(i < 11 and i or i + 0.5, i)} end
assert(#revived >= 5 and lengths[9][2]().y == 9)
