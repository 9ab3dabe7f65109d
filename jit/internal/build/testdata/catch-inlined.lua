-- An error that is thrown and caught within one compilation is a jump.
-- expect: 0 call
local pcall, error = pcall, error
local function check(x) if x < 0 then error({ code = x }) end return x end
local function f(x)
  local ok, v = pcall(check, x)
  if ok then return v end
  return 0
end
for i = 1, 6 do assert(f(-1) == 0 and f(i) == i) end
