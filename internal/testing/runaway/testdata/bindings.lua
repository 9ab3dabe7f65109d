-- Values cross to Go and back.
local json, long = require("json"), ("n"):rep(3000)
records[2] = {Name = long, Tags = {"a", "b"}}
kept = {records[2], records[2].Name, echo({Name = long}), document.list[2], call(function(text) return text .. long end)}
for key, value in pairs(document) do kept[key] = value end
decoded = json.decode(json.encode({text = long, list = {1, {2}, records[1]}}))
records[2] = nil
assert(kept[2] == long and kept[4].deep == "text" and #kept[5] == 3007 and decoded.list[3].Name == "a")
