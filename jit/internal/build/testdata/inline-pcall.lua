-- pcall and its callee are inlined. The frame of pcall is only in the frame states.
-- expect: 0 call
-- expect: 1 guard operand-type [Go]
local pcall = pcall
local function negate(x) return -x end
local function f(x)
  local _, result = pcall(negate, x)
  return result
end
assert(f(3) == -3)
assert(f(3) == -3)
assert(f(3) == -3)
