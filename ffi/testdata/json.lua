local json = require "json"
local text = [[{"id": 9007199254740993, "a.b": 1, "a": {"b": 2}, "*": 3, "": 4, "#": 5, "@this": 6, "0": 7, "caf\u00e9": "x\ny",
  "none": null, "list": [1.0, -2e3, [], {}, null, false], "last": 1}]]
local doc = parse(text)
for _ = 1, 5 do -- by scanning at first, and then by an index
  assert(doc.id == 9007199254740993 and doc.a.b == 2 and doc["0"] == 7 and doc.last == 1 and doc[1] == nil)
  assert(doc.none == nil and json.isnull(doc, "none") and not json.isnull(doc, "absent") and doc.absent == nil and doc.a == doc.a and doc.a ~= doc)
end
for _, d in ipairs{doc, parse(text), json.decode(text), json.decode(doc)} do
  assert(d["a.b"] == 1 and d["*"] == 3 and d[""] == 4 and d["#"] == 5 and d["@this"] == 6 and d["a*"] == nil and d["café"] == "x\ny")
  assert(keys(d) == "id a.b a *  # @this 0 café list last" and json.isnull(d, "none"))
  local list, n = d.list, 0
  assert(#list == 6 and math.type(list[1]) == "integer" and list[2] == -2000 and list[0] == nil and list[7] == nil and list["1"] == nil)
  for _ in ipairs(list) do n = n + 1 end
  assert(n == 6 and keys(list) == "1 2 3 4 6" and json.isnull(list, 5) and not json.isnull(list, 7))
end
assert(parse(" 12 ") == 12 and parse('"s"') == "s" and parse("null") == nil and tostring(doc.a) == '{"b": 2}')
assert(vec(parse('{"X": 2}')).X == 2)
fails("read-only JSON", function() doc.id = 1 end)

for _, bad in ipairs{"", "{", '{"a": 1} x', "[1,]", "{'a': 1}", "01", '"\1"', "\xff"} do
  fails("invalid JSON", parse, bad)
  fails("invalid JSON", json.decode, bad)
end
fails("JSON number 18446744073709551616 is out of range", json.decode, "[18446744073709551616]")
fails("out of range", json.decode, "1e999")
fails("nested more than 1000 deep", json.decode, ("["):rep(1e6))
assert(#json.decode('["' .. ("["):rep(2000) .. '"]')[1] == 2000)

local round = '{"a":[],"b":{},"c":null,"d":[null,1,1e+300,0.1,-9223372036854775808],"e":"\\"é\\n"}'
assert(json.encode(json.decode(round)) == round)
assert(json.encode{} == "{}" and json.encode(json.array()) == "[]" and json.encode{1, nil, 3} == "[1,null,3]")
assert(json.encode{doc.a, ro.Entities[1].Pos, ro.Grid[1], ro.Extra, ro.Entities[1].Born} ==
  '[{"b": 2},{"X":3,"Y":4},[0,0],{"list":[1,"two"],"map":{"n":1}},"2001-09-09T01:46:40Z"]')
local long = ("é\n"):rep(20000)
assert(json.decode(json.encode(long)) == long)
local loop = {}
loop[1] = {loop}
fails("cannot encode as JSON: [1][1]: table contains itself", json.encode, loop)
fails("f: JSON has no function", json.encode, {f = print})
fails("JSON has no number", json.encode, 0 / 0)
fails("has the key 1, which is not a string", json.encode, {1, x = 2})
fails("string is not UTF-8", json.encode, "\xff")
rw.Entities[1].Target = rw.Entities[1]
fails("nested more than 1000 deep", json.encode, ro.Entities[1])
rw.Doc = {n = 1}
assert(ro.Doc.n == 1)
assert(raw.n == 1 and json.encode{raw} == '[{"n": 1}]')
assert(json.encode(texts) == '["::1","1.2.3.4",5]')
