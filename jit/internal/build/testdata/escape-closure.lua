-- A closure that is only called is inlined, and neither it nor its box is allocated.
-- expect: 0 alloc
-- expect: 0 call
local function f(n)
  local function twice() return n + n end
  local result = twice()
  return result
end
assert(f(2) == 4)
assert(f(2) == 4)
assert(f(2) == 4)
