-- Floors of floats that turn negative.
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

-- Integers as text, on both sides of eight digits.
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
