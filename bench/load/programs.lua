-- Loads the files that the arguments name, as one large chunk.
local parts = {}
for _, path in ipairs(arg) do
  local file = assert(io.open(path))
  parts[#parts + 1] = "function f(...)\n" .. file:read("*a") .. "\nend\n"
  file:close()
end
local source = table.concat(parts):rep(4)
for _ = 1, 50 do
  assert(load(source, "=programs"))
end
print("loaded")
