-- Growing an array changes no shape, so a loop that appends objects checks its other tables once.
-- expect in loop: 0 load16
local function f(list, unit, n)
  for i = 1, n do list[i] = unit.name end
end
f({}, {name = "a"}, 3)
f({}, {name = "b"}, 3)
