-- Optimized code takes remainders and powers of two by itself where that is exact.
local function remainder(x, y) return x % y end
local function power(n) return 2 ^ n end
local values = { 0.0, -0.0, 0.1, 0.3, 1.0, 1.5, 3.0, 7.25, 256.0, 65521.0, 2 ^ 26 - 1, 2 ^ 26 + 1, 2 ^ 32 + 5, 2 ^ 52 + 1, 2 ^ 53 - 1, 1e15 + 0.5, 1e300,
  2 ^ 1000, 5e-324, 3 * 2 ^ -1060, -2.5, 1 / 0, 21.75 - 2 ^ -48, 7.25 * (2 ^ 26 - 1) - 2 ^ -24 }
local sum = 0
local function mix(x)
  for _, byte in ipairs({ (x ~= x and "nan" or ("%a"):format(x)):byte(1, -1) }) do sum = (sum * 31 + byte) % 1000000007 end
end
for _, x in ipairs(values) do
  for _, y in ipairs(values) do mix(remainder(x, y)) end
end
print(sum)
for n = -1080, 1030 do mix(power(n)) end
for _, n in ipairs({ 0.5, -0.0, 3.0, 1 / 0, -1 / 0, 0 / 0, 2 ^ 63, math.mininteger }) do mix(power(n)) end
print(sum)
