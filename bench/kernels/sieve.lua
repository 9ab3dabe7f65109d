-- Stresses large arrays of booleans, filled by appending and then written with a stride.
local LIMIT = 1000000
local ROUNDS = 22

local function countPrimes(limit)
  local isPrime = {false}
  for i = 2, limit do
    isPrime[i] = true
  end
  for i = 2, math.floor(math.sqrt(limit)) do
    if isPrime[i] then
      for multiple = i * i, limit, i do
        isPrime[multiple] = false
      end
    end
  end
  local count = 0
  for i = 1, limit do
    if isPrime[i] then
      count = count + 1
    end
  end
  return count
end

local total = 0
for round = 1, ROUNDS do
  total = total + countPrimes(LIMIT - round * 1000)
end
print("primes " .. total)
