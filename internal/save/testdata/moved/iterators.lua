for key, value in ("a=1, b=2, c=3"):gmatch("(%w)=(%w)") do print(key, value) end
local word = ("one two three"):gmatch("%a*")
for _ = 1, 4 do print(word()) end
for at, code in utf8.codes("añ€") do print(at, code) end
for at, code in utf8.codes("añ", true) do print(at, code) end
for i, v in ipairs{"x", "y"} do print(i, v) end

local json = require "json"
local doc = json.decode('{"a": null, "list": [1, null, 3, null], "empty": [], "b": {"c": null}}')
local own = setmetatable(json.decode("[null, 2]"), {__index = function() return "inherited" end})
for i, v in pairs(doc.list) do print(i, v) end
doc.b.c = 1
print(json.encode(doc), json.isnull(doc, "a"), #doc.list, own[1], own[2], json.encode{json.null, json.array()})
