-- Loads and runs a data file of 3 MB.
local rows = {}
for i = 1, 50000 do
  rows[i] = ("{id = %d, name = 'user%d', score = %d.5, tags = {'a', 'b'}},"):format(i, i, i)
end
local source = "return {" .. table.concat(rows, "\n") .. "}"
for _ = 1, 5 do
  rows = assert(load(source, "=data"))()
end
print(#rows, rows[#rows].name)
