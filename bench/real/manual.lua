-- markdown.lua turns Teal's manual into HTML.
-- Usage: manual.lua ROOT [SCALE]. ROOT holds the libraries of SOURCES.tsv; SCALE 0.05 is the short run.
local root, scale = assert(arg[1], "ROOT is missing"), tonumber(arg[2] or "1")
local function scaled(n) return math.max(1, math.floor(n * scale + 0.5)) end
local sum = 0
local function mix(n) sum = (sum * 31 + n) % 1000000007 end
local function mixText(s)
  mix(#s)
  for i = 1, #s, 61 do mix(s:byte(i)) end
end
local function read(path)
  local f = assert(io.open(root .. "/" .. path, "rb"))
  local text = f:read("*a")
  f:close()
  return text
end
package.path = root .. "/markdown/?.lua"
local markdown = require("markdown")
local pages = { "arrays", "functions", "generics", "interfaces", "maps", "metamethods", "records", "tuples", "union_types",
  "compiler_options", "declaration_files", "variable_attributes" }
for _ = 1, scaled(20) do
  for _, name in ipairs(pages) do mixText(markdown(read("teal/docs/src/" .. name .. ".md"))) end
end
print(string.format("%d", sum))
