-- A queue reuses the entries of the keys that it has consumed. Its contents, its border and the
-- order of its keys must not depend on which tier does that.
local function exercise(start, others)
  local q, first, last, seed, order = {}, start, start - 1, 7, {}
  for i = 1, others do q[-i] = i end
  for round = 1, 600 do
    seed = seed * 16807 % 2147483647
    if seed % 9 < 3 then
      last = last + 1
      q[last] = {last}
    elseif seed % 31 == 0 then
      q[round + 0.5] = round
      q[round + 0.5] = nil
    elseif seed % 9 == 3 and first > start then
      first = first - 1
      q[first] = {first}
    elseif first <= last then
      assert(q[first][1] == first)
      q[first] = nil
      first = first + 1
    end
    assert(q[first - 1] == nil or first - 1 < 0)
    assert(q[last + 1] == nil and q[#q + 1] == nil)
    if round % 20 == 0 then
      local n = 0
      for k, v in pairs(q) do
        if type(v) == "table" then
          assert(v[1] == k and first <= k and k <= last)
          n, order[#order + 1] = n + 1, k
        end
      end
      assert(n == last - first + 1)
    end
  end
  return table.concat(order, " "), first, last
end

for _, case in ipairs{{0, 0}, {1, 0}, {5, 2}, {1000, 0}, {1 << 40, 3}, {1000, 1500}} do
  local order, first, last = exercise(case[1], case[2])
  for _ = 1, case[2] > 100 and 2 or 8 do
    assert(exercise(case[1], case[2]) == order)
  end
  print(first, last)
end

-- Bursts about as long as machine code drops by itself, with an item that stays before them.
do
  local queue, tail = {[1000000] = 0}, 1000000
  for burst = 4094, 4098 do
    for i = 1, burst do queue[tail + i] = i end
    for i = 1, burst do queue[tail + i] = nil end
    tail = tail + burst + 1
    queue[tail] = burst
    queue[tail - burst] = 1
    local count, sum = 0, 0
    for _, v in pairs(queue) do count, sum = count + 1, sum + v end
    print(count, sum, queue[tail - 1])
  end
end
