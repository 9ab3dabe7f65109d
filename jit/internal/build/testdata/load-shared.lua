-- Two reads of a field share one shape guard and one load.
-- expect: 1 guard shape
-- expect: 1 bitstofloat
local function f(p) return p.width * p.width end
local p = {width = 3.0}
assert(f(p) == 9.0)
assert(f(p) == 9.0)
assert(f(p) == 9.0)
