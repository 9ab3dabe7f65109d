-- Stresses dynamic programming that makes a new row for each step: knapsacks, and common subsequences.
local ITEMS, CAPACITY = 120, 400
local ROUNDS = 300

local seed = 99
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end

local function knapsack(weights, values)
  local best = {[0] = {}}
  for room = 0, CAPACITY do
    best[0][room] = 0
  end
  for i = 1, #weights do
    local above, row, weight, value = best[i - 1], {}, weights[i], values[i]
    for room = 0, CAPACITY do
      if room < weight then
        row[room] = above[room]
      else
        row[room] = math.max(above[room], above[room - weight] + value)
      end
    end
    best[i] = row
  end
  return best[#weights][CAPACITY]
end

local function commonLength(a, b)
  local lengths = {}
  for i = 0, #a do
    lengths[i] = {}
    for j = 0, #b do
      lengths[i][j] = 0
    end
  end
  for i = 1, #a do
    for j = 1, #b do
      if a[i] == b[j] then
        lengths[i][j] = lengths[i - 1][j - 1] + 1
      else
        lengths[i][j] = math.max(lengths[i - 1][j], lengths[i][j - 1])
      end
    end
  end
  return lengths[#a][#b]
end

local packed, common = 0, 0
for _ = 1, ROUNDS do
  local weights, values = {}, {}
  for i = 1, ITEMS do
    weights[i], values[i] = random(40), random(40)
  end
  packed, common = packed + knapsack(weights, values), common + commonLength(weights, values)
end
print("packed " .. packed .. " common " .. common)
