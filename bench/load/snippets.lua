-- Loads small chunks, and runs each once.
local length = 0
for i = 1, 50000 do
  local chunk = assert(load(([[
    local a, b = ...
    local t = {name = "n%d", id = a}
    if a and a > %d then return t.name .. tostring(b) end
    return t.name, function(x) return x + b end]]):format(i, i % 7)))
  length = length + #chunk(3, i)
end
print(length)
