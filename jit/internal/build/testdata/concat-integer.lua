-- Only an integer that is negative or has more than 8 digits needs Go to print it.
-- expect: 2 alloc
local function f(n) return "#" .. n end
for _ = 1, 3 do assert(f(1234) == "#1234") end
