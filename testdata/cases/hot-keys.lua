-- Float keys that are in the array part at first, and then anywhere.
for _, last in ipairs {0.0, -0.0, 9.0, 20.0, -1.0, 2.5, 2^53, 2^63, -2^63, 1 / 0, 0 / 0} do
  local bump = load [[
    local t, last = ...
    for i = 1, 60 do
      local key = i < 55 and (i % 8 + 1) / 1 or last
      t[key] = (t[key] or 0.5) + i
    end]]
  local t = {1, 2, 3, 4, 5, 6, 7, 8}
  local ok = pcall(bump, t, last)
  local types = {}
  for key in pairs(t) do types[math.type(key)] = (types[math.type(key)] or 0) + 1 end
  print(ok, t[1], t[8], t[last], types.integer, types.float)
end

-- The key 0 among others, in arrays of either type of number.
local counts, weights = {[0] = 0}, {[0] = 0.5}
for i = 1, 9 do counts[i], weights[i] = 0, i % 3 == 0 and i or i / 4 end
for i = 1, 400 do
  local k = i * 7 % 10
  counts[k] = counts[k] + weights[k] * weights[9 - k]
  weights[k] = i == 300 and 1 or weights[k]
end
print(table.concat(counts, " ", 0, 9))

-- Stores under string keys of the hash part: present, removed, and equal but not the same string.
local words, seen = {}, {}
for i = 1, 300 do words[i] = ("w"):rep(i % 50) .. i end
for round = 1, 6 do
  if round == 5 then setmetatable(seen, {__newindex = function(t, k, v) rawset(t, k, -v) end}) end
  for i, word in ipairs(words) do
    local key = round == 4 and word:sub(1, 1) .. word:sub(2) or word
    seen[key] = (i + round) % 7 ~= 0 and (seen[key] or 0) + i or nil
  end
  collectgarbage()
  local n, sum = 0, 0
  for _, v in pairs(seen) do n, sum = n + 1, sum + v end
  print(n, sum)
end
