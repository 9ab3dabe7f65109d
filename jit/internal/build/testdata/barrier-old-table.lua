-- A function that has written to a large old table logs the places of its references, and not those of its numbers.
-- expect: 1 helper
-- expect in loop: 0 helper
local row, objects = {[0] = 0}, {}
for i = 1, 10000 do row[i], objects[i] = i, {} end
local function f(object)
  objects[1] = object
  for i = 2, #row do row[i] = row[i - 1] + 1 end
end
for _ = 1, 3 do
  collectgarbage()
  f({"young"})
end
collectgarbage("step")
assert(row[10000] == 10000 and objects[1][1] == "young")
