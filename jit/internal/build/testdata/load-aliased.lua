-- q may be p, so a store to the same field of q stops the forwarding.
-- expect: 1 add 2
local function f(p, q)
  p.width = 7
  q.width = 8
  return p.width + 2
end
local p = {width = 1, height = 1}
assert(f(p, p) == 10)
assert(f(p, p) == 10)
assert(f(p, p) == 10)
