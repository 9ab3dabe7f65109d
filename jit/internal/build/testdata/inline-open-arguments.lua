-- A call whose number of arguments varies must not be inlined.
-- expect: 1 call
local function first(x) return x end
local function f(...) return (first(...)) end
assert(f(1) == 1 and f(1, 2) == 1)
assert(f(1) == 1 and f(1, 2) == 1)
assert(f(1) == 1 and f(1, 2) == 1)
