-- Whole numbers are integers inside. Each function turns hot on small ones, and then meets the edges.
local zero = tonumber("0")
local edges = { 0, -zero, 1, -1, 3, -7, 0.5, 2 ^ 31, 94906267, -94906267, 2 ^ 53 - 1, 1 - 2 ^ 53, 2 ^ 53, 1e14, 1e100, 1 / 0 }
local operations = {
  "a + b", "a - b", "a * b", "a / b", "a % b", "-a", "a + 1", "a * -1", "a % 3", "a < b", "a == b", "a .. ''", "({ [a] = 1 })[b]",
  "math.floor(a / 2)", "math.ceil(a / 2)", "math.abs(a)", "math.max(a, b)", "math.fmod(a, b)", "math.modf(a / 2)", "tonumber(tostring(a))",
  "(function() local n = 0; for i = a, a + 2, b do n = n + 1; if n == 4 then return i end end return n end)()",
}
for _, text in ipairs(operations) do
  local f, h = loadstring("local a, b = ...; return " .. text), 0
  for i = 1, 40 do f(i, i % 5 + 1) end
  for _, a in ipairs(edges) do
    for _, b in ipairs(edges) do
      local v = f(a, b)
      v = v ~= v and "nan" or type(v) == "number" and ("%.17g"):format(v) or tostring(v)
      for i = 1, #v do h = (h * 257 + v:byte(i)) % 1000003 end
    end
  end
  print(text, h)
end

local sum, product = 2 ^ 53 - 100, 1
for i = 1, 150 do sum, product = sum + 1, product * 3 end
print(("%.17g"):format(sum), product)

-- A loop that waits for the heap to grow ends, though nothing uses its tables.
collectgarbage("stop")
local size = gcinfo()
repeat local garbage = {} until gcinfo() > size + 4

-- The keys at both ends of the exact integers are found as those between them are.
local function stored(key)
  local t = {}
  t[key] = true
  return t[key]
end
for i = 1, 200 do stored(i / 2) end
for _, key in ipairs{-2^53, 2^53, 1 - 2^53, 2^53 - 1} do print(stored(key)) end
