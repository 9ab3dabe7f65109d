-- One site reads, calls and stores through many shapes and chains of many depths, while the
-- chains change under it.
local function chain(depth, tag)
  local base = {get = function(self) return self.x end, depth = depth, ["k" .. tag] = tag}
  base.__index = base
  local classes = {base}
  for i = 2, depth do
    classes[i] = setmetatable({["c" .. i % 5] = i}, classes[i - 1])
    classes[i].__index = classes[i]
  end
  return classes
end

local objects, chains = {}, {}
for i, depth in ipairs{1, 2, 3, 4, 5, 6, 7, 9, 12, 31, 32, 33, 64, 65, 70, 200} do
  chains[i] = chain(depth, i)
  local o = {["own" .. i] = true}
  o.x = i
  objects[i] = setmetatable(o, chains[i][depth])
end

local function visit(o, key)
  o.visits = (o.visits or 0) + 1
  return o:get() + o.depth + (o.missing or 0) + (o[key] or 0)
end

local function round(name)
  local sum = 0
  for _ = 1, 300 do
    for i = 1, #objects do sum = sum + visit(objects[i], "dep" .. "th") end
  end
  print(name, sum, rawget(objects[9], "visits"))
end

round("plain")
chains[9][6].get = function() return 1000 end
round("shadowed")
chains[9][6].get = nil
round("removed")
chains[12][20].__index = chains[2][1]
round("new __index")
setmetatable(chains[8][3], chains[16][200])
round("new metatable")
setmetatable(chains[14][1], {__index = function(t, key) return key == "missing" and t.depth or nil end})
round("function at the end")
for _, classes in ipairs(chains) do classes[#classes // 2 + 1][true] = 0; classes[#classes // 2 + 1].missing = 3 end
round("hashed")
collectgarbage()
objects[9].visits = nil
chains[9][12].__newindex = function() end
round("__newindex")
local hashedMeta = {[true] = 1}
hashedMeta.__index = chains[3][3]
setmetatable(objects[1], hashedMeta)
round("hashed metatable")
chains[5][3].missing = nil
setmetatable(chains[5][1], chains[5][5])
print((select(2, pcall(round, "cycle")):gsub("^.-:%d+: ", "")))
