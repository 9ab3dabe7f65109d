collectgarbage("stop")
local held = {}
local values, keys = setmetatable({}, {__mode = "v"}), setmetatable({}, {__mode = "k"})
values[1], values[2], values.text, values.gone = held, {}, "text", {}
keys[held] = {held}
do local key = {} keys[key] = {key} end
local function count(t) local n = 0 for _ in pairs(t) do n = n + 1 end return n end
print(count(values), count(keys))
collectgarbage()
print(count(values), count(keys), values[1] == held, keys[held][1] == held)

local meta = {__gc = function(o) print("finalized", o.name) end}
local list = {}
for i = 1, 4 do list[i] = {name = i} end
for _, i in ipairs{3, 1, 4, 2} do setmetatable(list[i], meta) end
local late = setmetatable({name = "never"}, {})
getmetatable(late).__gc = meta.__gc
list[1], list[4] = nil, nil
collectgarbage()
survivors = list
