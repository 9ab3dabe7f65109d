-- A loop that makes a call for each object asks for the next one first.
-- expect in loop: 1 prefetch
local function f(list, visit)
  for i = 1, #list do visit(list[i]) end
end
f({{}, {}, {}}, tostring)
f({{}, {}, {}}, tostring)
