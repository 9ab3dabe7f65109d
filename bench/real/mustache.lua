-- lustache renders a page of orders.
-- Usage: mustache.lua ROOT [SCALE]. ROOT holds the libraries of SOURCES.tsv; SCALE 0.05 is the short run.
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
package.path = root .. "/lustache/src/?.lua"
local lustache = require("lustache")
local page = [[
<h1>{{title}}</h1>
{{#orders}}
<section id="o{{id}}"><h2>{{customer.name}} <{{customer.mail}}></h2>
  {{#rush}}<b>Rush</b>{{/rush}}{{^rush}}Standard{{/rush}}
  <table>{{#lines}}{{>line}}{{/lines}}</table>
  <p>{{{note}}} for {{title}}</p>
</section>
{{/orders}}]]
local partials = { line = "<tr><td>{{name}}</td><td>{{count}}</td><td>{{price}}</td></tr>\n" }
for round = 1, scaled(300) do
  local orders = {}
  for i = 1, 20 do
    local lines = {}
    for j = 1, random(8) do lines[j] = { name = "Nuts & bolts <" .. random(50) .. ">", count = random(9), price = random(9999) } end
    orders[i] = { id = random(100000), rush = i % 4 == 0, lines = lines, note = "<i>note " .. random(99) .. "</i>",
      customer = { name = "Customer " .. random(999), mail = "c" .. random(999) .. "@example.com" } }
  end
  mixText(lustache:render(page, { title = "Orders " .. round, orders = orders }, partials))
end
print(string.format("%d", sum))
