local entities = rw.Entities
local ann, bob = entities[1], entities[2]
for _ = 1, 10 do
  for i = 1, #entities do entities[i].Pos.X = entities[i].Pos.X + 0.5 end
  for _, e in ipairs(rw.Pointers) do e.Pos.Y = e.Pos.Y + 1 end
end
assert(ro.Entities[1].Pos.X == 8 and ro.Entities[2].Pos.X == 5 and ro.Entities[1].Pos.Y == 14)

ann.name, ann.id, ann.Small, bob.HP, rw.Grid[2][1] = "anna", 7.0, 0.5, 3, -128
assert(ann.name == "anna" and ann.id == 7 and ann.Small == 0.5 and bob.Stats.HP == 3 and ro.Grid[2][1] == -128)
ann.Pos, ann.Target, bob.Target, rw.Timeout = {X = 1}, nil, ann, "2s"
assert(ann.Pos.Y == 0 and ann.Target == nil and bob.Target == ann and rw.Timeout == 2)
ann.Pos:Scale(3)
rw:First().Pos.Y = 4
assert(ann.Pos:Len() == 5 and ann:Heal() == 10)
local born = ann.Born
ann.Born = "2020-01-02T03:04:05Z"
assert(born:Year() == 2001 and ann.Born:Year() == 2020)

fails("cannot assign to ffi_test.Entity: id: want int64, got number 1.5", function() ann.id = 1.5 end)
fails("HP: want uint8, got number 300", function() ann.HP = 300 end)
fails("want uint64, got number -1", function() ann.Huge = -1 end)
fails("want float32, got number 1e+39", function() ann.Small = 1e39 end)
fails("want float64, got number 9007199254740993", function() ann.Pos.X = (1 << 53) + 1 end)
fails('want int64, got string "1"', function() ann.id = "1" end)
fails('Pos: unknown key "Z"', function() ann.Pos = {X = 9, Z = 1} end)
fails('has no field "nam" (did you mean "name"?)', function() ann.nam = "x" end)
assert(ann.id == 7 and ann.Pos.X == 3)

-- Slices grow and shrink at their end.
local tags = ann.Tags
table.insert(tags, "d")
table.insert(tags, 3, "c")
assert(table.remove(tags, 1) == "a")
table.sort(tags, function(a, b) return a > b end)
assert(table.concat(ro.Entities[1].Tags) == "dcb")
fails("index 9 is out of range (length is 3)", function() tags[9] = "x" end)
fails("index 3 is out of range (length is 2)", function() rw.Grid[1][3] = 1 end)
rw.Extra.list[3] = 1
assert(#ro.Extra.list == 3)

rw.Counts[2], rw.Counts[1], rw.Extra.map.m, rw.ByName.bob = 20, 10, 2, nil
rw.Query:Set("q", "go")
assert(keys(ro.Counts) == "1 2" and ro.Extra.map.m == 2 and keys(ro.ByName) == "ann" and ro.Query.q[1] == "go")
fails('bad key: want int, got string "x"', function() rw.Counts.x = 1 end)
for k in pairs(rw.Counts) do rw.Counts[k] = nil end
assert(next(rw.Counts) == nil)

-- What a script holds outlives the host's use of it, and the slices show the new data.
local pointers = rw.Pointers
local third, pos = pointers[3], entities[1].Pos
ann, bob, tags = nil
collectgarbage()
replace()
assert(third.id == 3 and pointers[3].id == 4 and pos.X == 3 and pos.Y == 4)
assert(entities[1].name == "ann" and entities[1].Pos ~= pos)

assert(keys(mixed) == "1 2 a" and mixed[1] == "int" and mixed[2] == "int64")
mixed[1], mixed[3] = "changed", "added"
assert(#mixed == 3 and mixed[1] == "changed")
mixed[1] = nil
assert(keys(mixed) == "2 3 a")
