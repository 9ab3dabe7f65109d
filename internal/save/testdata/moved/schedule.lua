-- A deterministic State collects on the same steps, however often it is moved.
local cache, misses, finalized = setmetatable({}, {__mode = "v"}), 0, 0
local meta = {__gc = function() finalized = finalized + 1 end}
print(("%p"):format(meta))
for i = 1, 12 do
  if not cache[i % 3] then misses, cache[i % 3] = misses + 1, setmetatable({}, meta) end
  string.gsub(("x"):rep(400), ".", function() end) -- which takes steps, and is not paused
  print(misses, finalized, collectgarbage("count"))
end
