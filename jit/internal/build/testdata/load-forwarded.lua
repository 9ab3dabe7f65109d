-- A read takes the value just stored, across a store to another field.
-- expect: 0 add
-- expect: 1 pass 9
local function f(p, q)
  p.width = 7
  q.height = 8
  return p.width + 2
end
local p = {width = 1, height = 1}
assert(f(p, p) == 9)
assert(f(p, p) == 9)
assert(f(p, p) == 9)
