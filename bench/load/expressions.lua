-- Loads one short expression after another.
for i = 1, 200000 do
  assert(load("return " .. i .. " + x * 2"))
end
print("loaded")
