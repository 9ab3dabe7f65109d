-- The order of keys depends on those that were removed, and on when their places are dropped.
local function show(t)
  local keys = {}
  for k in pairs(t) do keys[#keys + 1] = type(k) == "table" and k[1] or tostring(k) end
  print(table.concat(keys, " "))
end

local t = {10, 20, nil, 40, x = 1, y = 2}
t[true], t[2.5], t[{"object"}], t[-1], t[100] = 1, 1, 1, 1, 1
t.x, t[true], t[100] = nil, nil, nil
show(t)
t.z, t.x, t[100], t[true] = 1, 1, 1, 1
show(t)

-- The collector leaves only tombstones of these keys.
local churn = {[0] = 0}
for i = 1, 40 do churn["key" .. i] = i end
for i = 1, 40, 3 do churn["key" .. i] = nil end
churn[("long"):rep(200)] = 1
churn.last, churn[("long"):rep(200)] = 1, nil
collectgarbage()
for i = 40, 1, -6 do churn["key" .. i] = i end
churn[("long"):rep(200)] = 1
show(churn)
for i = 41, 80 do churn["key" .. i], churn["key" .. i - 35] = i, nil end
for i = 1, 30, 2 do churn["key" .. i] = i end
show(churn)

-- Traversals that clear what they have passed.
local mixed = {1, 2, 3, a = 1, b = 2, [9] = 1, ["c" .. #t] = 3}
for k in pairs(mixed) do mixed[k] = nil collectgarbage() print(k) end
local k = next(churn)
for _ = 1, 12 do churn[k] = nil collectgarbage() k = next(churn, k) print(k) end
local list = {1, 2, 3, x = 1}
list[3], list[2] = nil, nil
print(#list, next(list, 3))
