-- Loops that load what the iteration before has stored, also through another name for the array.
local function smooth(to, from, first, last)
  for i = first, last do to[i] = to[i - 1] * 0.5 + from[i] + from[i - 1] end
end
local function suffixSums(a, first)
  for i = first, 1, -1 do a[i] = a[i] + a[i + 1] end
end
local function twoStores(a, b)
  for i = 2, 60 do
    a[i] = a[i - 1] + 1
    b[i] = 7
  end
end
local function list(f)
  local t = {}
  for i = 1, 60 do t[i] = f(i) end
  return t
end
local function quarter(i) return i / 4 end

local floats, ints = 0, 0
for round = 1, 400 do
  local a, b = list(quarter), list(quarter)
  smooth(a, round % 3 == 0 and a or b, 2 + round % 5, 60)
  floats = floats + a[30] + a[9]
  a, b = list(math.abs), list(math.abs)
  suffixSums(a, 59 - round % 4)
  twoStores(b, round % 2 == 0 and b or a)
  ints = ints + a[1] + b[60]
end
print(string.format("%.6f", floats), ints)
print((pcall(smooth, list(quarter), list(quarter), 1, 60)), (pcall(smooth, list(quarter), list(quarter), 2, 61)), (pcall(suffixSums, list(math.abs), 60)))
