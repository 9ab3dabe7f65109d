-- Sets of integers that are filled with gaps, and then used as a queue or given distant keys.
local function digest(t)
  local count, sum = 0, 0
  for k, v in pairs(t) do
    assert(t[k] == v)
    count, sum = count + 1, sum + k * v
  end
  local n = #t
  assert((n == 0 or t[n] ~= nil) and t[n + 1] == nil)
  return count, sum
end
for stride = 2, 5 do
  local t = {}
  for i = stride, 20000, stride do t[i] = i % 7 end
  print(stride, #t, t[19999], digest(t)) -- libraries take a length of 0 to mean a map
  for i = 20000 + stride, 90000, stride do t[i], t[i - 20000] = 1.5, nil end
  t[1000000], t[90003] = 1, 2
  print(stride, t[89999], digest(t))
end

local composite, primes = {}, 0
for i = 2, 30000 do
  if not composite[i] then
    primes = primes + 1
    for j = i * i, 30000, i do composite[j] = true end
  end
end
print(primes)
