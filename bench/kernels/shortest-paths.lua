-- Stresses a matrix of integers and infinities: the distances between all pairs of a graph's nodes.
local NODES = 260
local GRAPHS = 3

local seed, total = 3, 0
for _ = 1, GRAPHS do
  local distance = {}
  for i = 1, NODES do
    distance[i] = {}
    for j = 1, NODES do
      seed = seed * 16807 % 2147483647
      distance[i][j] = i == j and 0 or seed % 10 == 0 and seed % 100 + 1 or math.huge
    end
  end
  for k = 1, NODES do
    for i = 1, NODES do
      for j = 1, NODES do
        if distance[i][k] + distance[k][j] < distance[i][j] then
          distance[i][j] = distance[i][k] + distance[k][j]
        end
      end
    end
  end
  for j = 1, NODES do
    total = total + distance[1][j]
  end
end
print("total " .. total)
