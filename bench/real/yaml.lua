-- tinyyaml parses descriptions of services.
-- Usage: yaml.lua ROOT [SCALE]. ROOT holds the libraries of SOURCES.tsv; SCALE 0.05 is the short run.
local root, scale = assert(arg[1], "ROOT is missing"), tonumber(arg[2] or "1")
local function scaled(n) return math.max(1, math.floor(n * scale + 0.5)) end
local sum = 0
local function mix(n) sum = (sum * 31 + n) % 1000000007 end
local function mixText(s)
  mix(#s)
  for i = 1, #s, 61 do mix(s:byte(i)) end
end
local seed = 42
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
package.path = root .. "/tinyyaml/?.lua"
local yaml = require("tinyyaml")
local service = [[
  - name: service-%d  # a comment
    image: "registry.example.com/app:%d"
    replicas: %d
    public: true
    ports: [80, 443, %d]
    limits: {cpu: 0.5, memory: 512}
    env:
      MODE: 'production'
      REGION: west
    script: |
      start --now
      wait %d
]]
for _ = 1, scaled(100) do
  local parts = { "version: 3\nservices:\n" }
  for i = 1, 30 do parts[i + 1] = service:format(random(999), random(99), random(9), random(9000), random(60)) end
  for _, s in ipairs(yaml.parse(table.concat(parts)).services) do
    mix(s.replicas) mix(s.ports[3]) mixText(s.name .. s.image .. s.env.MODE .. s.script)
  end
end
print(string.format("%d", sum))
