-- Subtracting a literal integer zero adds it, which shows on -0.0. Other zeros, and metamethods, subtract.
local none <const> = 0
local zero = 0
local ops = {
  { "x-0", function(x) return x - 0 end },
  { "x-(1-1)", function(x) return x - (1 - 1) end },
  { "x-const", function(x) return x - none end },
  { "x-upvalue", function(x) return x - zero end },
  { "x-local", function(x) local z = 0; return x - z end },
  { "x-0.0", function(x) return x - 0.0 end },
  { "x-1", function(x) return x - 1 end },
  { "x-mininteger", function(x) return x - 0x8000000000000000 end },
}
local object = setmetatable({}, { __add = function() return "add" end, __sub = function(_, y) return "sub" .. y end })
local values = { 0.0, -0.0, 1.0, 0, -1 / 0, "-0.0", object }
for _, op in ipairs(ops) do
  -- First floats alone, and then every kind, so that the instruction takes its generic path.
  for _, kinds in ipairs { 3, #values } do
    local row = {}
    for i = 0, 3999 do row[i % kinds + 1] = op[2](values[i % kinds + 1]) end
    print(op[1], table.concat(row, " "))
  end
end
local from, to = {}, {}
for i = 1, 203 do from[i] = -0.0 end
for _ = 1, 100 do
  for i = 1, #from do to[i] = from[i] - 0 end
end
print(to[1], to[100], to[203], -0.0 - 0, -0.0 - 0.0)
