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

local fractions = 0
for i = 1, 100 do
  local x = (60 - i) / 8
  fractions = fractions + (x - math.floor(x)) + math.floor(x) / 2
end
print(fractions)

-- An item that a loop adds to, while other stores may reach it too.
local function total(c, j, a, n)
  for k = 1, n do
    if k % 3 ~= 0 then c[j] = c[j] + a[k] end
    if k == 30 then a[j] = 0.25 end
    c[j + 1] = k
  end
end
for round = 1, 10 do
  local a, c = {}, {0, 0, 0}
  for k = 1, 40 do a[k] = round < 5 and k or k / 2 end
  total(round > 7 and a or c, 2, a, round < 7 and 29 or 40)
  print(c[2], a[2], a[3])
end

local texts = {}
for _, n in ipairs {0, 9, 10, 99, 100, 1234567, 9999999, 10000000, 99999999, 100000000, -1, -10, math.mininteger} do
  for _ = 1, 10 do texts[1] = n .. "," .. tostring(n) .. ("%d"):format(n) .. #tostring(n) end
  print(texts[1], texts[1] == n .. "," .. n .. n .. #(n .. ""), ({[tostring(n)] = true})[n .. ""])
end

-- Remainders of floats of either sign.
local function rests(x) return x % 8, x % 10, x % 1, x % 4294967296 end
for _, x in ipairs {-0.0, -8.0, -40.0, -0.25, -7.5, -1e-320, -2^53, 1 - 2^53, -1e300, -1 / 3, 2^53 - 1, 12.5} do
  for i = 1, 20 do rests(i / 2) end
  print(("%a %a %a %a"):format(rests(x)))
end

-- A number that changes its type from one iteration to the next.
for _, start in ipairs {27, 97.0, 871} do
  local n, best, steps = start, 0, 0
  while n ~= 1 do
    if n % 2 == 0 then n = n / 2 elseif n > 500 then n = math.floor(3 * n + 1) else n = 3 * n + 1 end
    if n > best then best = n end
    steps = steps + 1
  end
  print(n, best, steps)
end
