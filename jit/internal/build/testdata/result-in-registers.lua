-- One result is taken and returned without the transfer area, and without a test of the count.
-- expect: 2 result
-- expect: 0 guard value-count
-- expect: 0 load64 context.Transfer
-- expect: 0 store64
local function f(g, x)
  return g(x) + 1
end
local g = load("return function(x) " .. ("if x == 'never' then print(x) end "):rep(40) .. "return x end")()
assert(f(g, 1) == 2)
assert(f(g, 2) == 3)
assert(f(g, 3) == 4)
