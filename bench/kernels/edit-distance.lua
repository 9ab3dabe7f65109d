-- Stresses rows that start at index 0: Levenshtein distances between all pairs of some strings.
local COUNT = 44

local seed = 7
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n
end

local texts = {}
for i = 1, COUNT do
  local letters = {}
  for j = 1, 120 + random(60) do
    letters[j] = string.char(97 + random(5))
  end
  texts[i] = table.concat(letters)
end

local function distance(a, b)
  local previous, current = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    current[0] = i
    local letter = a:byte(i)
    for j = 1, #b do
      local cost = letter == b:byte(j) and 0 or 1
      current[j] = math.min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + cost)
    end
    previous, current = current, previous
  end
  return previous[#b]
end

local total = 0
for i = 1, COUNT do
  for j = 1, COUNT do
    total = total + distance(texts[i], texts[j])
  end
end
print("total " .. total)
