-- Stresses integer keys that are too sparse for an array at first: a sieve that stores only composites.
local LIMIT = 1000000
local ROUNDS = 4

local primes = 0
for _ = 1, ROUNDS do
  local composite = {}
  for n = 2, LIMIT do
    if not composite[n] then
      primes = primes + 1
      for multiple = n * n, LIMIT, n do
        composite[multiple] = true
      end
    end
  end
end
print("primes " .. primes)
