-- A table gets its first hash part in machine code, whatever its age and its other keys.
local keys = { {}, print, true, 2.5, -1, 0, 7, 2, "name" }
local kept, sum = {}, 0
for i = 1, 64 do kept[i] = {} end
collectgarbage()
for i = 1, 20000 do
  local t = i % 3 == 0 and { x = 1 } or i % 3 == 1 and { 1 } or {}
  if i % 50 == 0 then t, kept[i % 64 + 1] = kept[i % 64 + 1], {} end
  local before = t.name
  for j = 0, i % 6 do t[keys[(i + j) % #keys + 1]] = { i } end
  if t.name ~= before then sum = sum + t.name[1] end
  for _, v in pairs(t) do sum = sum + (type(v) == "table" and v[1] or v) end
  if i % 4000 == 0 then collectgarbage() end
end
print(sum)

-- The iterator of ipairs, called by hand.
local step = ipairs({})
local lists = {
  { 1, 2, 3 }, { 1.5, nil, 3 }, {}, { [0] = 4, [-1] = 5 }, { "a", false },
  setmetatable({ 1 }, { __index = function(_, i) return i < 4 and i or nil end }),
}
local seen = 0
for i = 1, 6000 do
  local list = lists[i < 3000 and 1 or i % #lists + 1]
  local from = i < 2000 and i % 3 or i < 4000 and i % 4 or i % 7 - 2
  local k, v = step(list, from)
  seen = seen + (k or 100) + (tonumber(v) or 0) + select("#", step(list, from))
end
print(seen, pcall(step, {}, "x") == false, step({ 1, 2 }, 1.0))
