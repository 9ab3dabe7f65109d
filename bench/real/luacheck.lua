-- luacheck checks its own modules.
-- Usage: luacheck.lua ROOT [SCALE]. ROOT holds the libraries of SOURCES.tsv; SCALE 0.05 is the short run.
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
package.path = root .. "/luacheck/src/?.lua;" .. root .. "/luacheck/src/?/init.lua"
local luacheck = require("luacheck")
local files = { "lexer", "parser", "filter", "config", "options", "format", "runner", "standards", "utils", "main",
  "stages/linearize", "stages/resolve_locals", "stages/detect_unused_locals", "stages/detect_globals" }
if scale < 1 then files = { "parser" } end
for _ = 1, scaled(3) do
  for _, name in ipairs(files) do
    local source = read("luacheck/src/luacheck/" .. name .. ".lua")
    local report = luacheck.check_strings({ source }, { std = "none", max_line_length = 80, max_cyclomatic_complexity = 5 })
    mix(report.warnings)
    for _, warning in ipairs(report[1]) do mix(warning.line) mixText(luacheck.get_message(warning)) end
  end
end
print(string.format("%d", sum))
