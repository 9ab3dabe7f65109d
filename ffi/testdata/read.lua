local ann, bob = ro.Entities[1], ro.Entities[2]
assert(ann.name == "ann" and ann.id == (1 << 62) + 1 and ann.HP == 9 and ann.Stats.HP == 9)
assert(bob.HP == nil and bob.Target == nil and #bob.Tags == 0)
assert(ann.Pos.X == 3 and math.type(ann.Pos.X) == "float" and ann.Pos:Len() == 5)
assert(#ro.Entities == 2 and ro.Entities[0] == nil and ro.Entities[3] == nil and ro.Entities[2.0] == bob)
assert(#ro.Grid == 2 and ro.Grid[2][2] == 0 and ro.Timeout == 1.5 and ro.Data == "raw" and ro.Doc == nil)
assert(ro.Extra.list[2] == "two" and ro.Extra.map.n == 1 and ro.Extra.map.m == nil and ro.Counts.x == nil)
assert(ro.Query:Get("q") == "lua" and #ro.ByName == 0)
assert(table.concat(ann.Tags, "+") == "a+b" and select("#", table.unpack(ann.Tags)) == 2)

fails('ffi_test.Entity has no field "nmae" (did you mean "name"?)', function() return ann.nmae end)
fails('has no field "ID" (did you mean "id"?)', function() return ann.ID end)
fails('has no field "private"', function() return ann.private end)
fails("uint64 9223372036854775808 is too large for a Lua integer", function() return bob.Huge end)
fails("cannot convert chan int", function() return ann.Done end)
assert(#ann == 0 and ann[1] == nil and type(ann) == "table" and type(ann.Born) == "userdata")

-- Iteration
assert(keys(ann) == "name HP id Pos Target Tags Born Huge Small")
assert(keys(ro.ByName) == "ann bob" and keys(ro.Pointers) == "1 3" and keys(ro.Counts) == "")
local names = ""
for i, e in ipairs(ro.Entities) do names = names .. i .. e.name end
assert(names == "1ann2bob")

-- Identity
assert(ann == ro.Pointers[1] and ann == rw.ByName.ann and rawequal(ann.Target, bob) and ann ~= bob)
assert(ro.Grid ~= ro.Grid[1] and ro.Extra == ro.Extra and ro.Extra.list == ro.Extra.list)
local seen = {[ann] = 1, [bob] = 2, [ro.Extra.map] = 3}
collectgarbage()
for _ = 1, 5 do
  assert(seen[rw.Entities[1]] == 1 and seen[ann.Target] == 2 and seen[ro.Extra.map] == 3 and seen[ro.Pointers[3]] == nil)
  seen[ro.ByName.bob] = 2
end
assert(next(seen, ro.Extra.map) == nil)

-- Time
local born = ann.Born
assert(tostring(born) == "2001-09-09T01:46:40Z" and born:Unix() == 1e9 and born:Format("2006") == "2001")
assert(born + 60 > born and born + "1h" - born == 3600 and born + 0 == born and born <= born and born ~= ann)
assert(born < "2002-01-01T00:00:00Z")

-- Nothing here can be changed.
fails('cannot assign to "id" of a read-only ffi_test.Entity', function() ann.id = 1 end)
fails("read-only ffi_test.Vec", function() ann.Target.Pos.X = 1 end)
fails("read-only []string", table.insert, ann.Tags, "c")
fails("read-only map[string]int", function() ro.Extra.map.n = 2 end)
fails("method Scale could change a read-only ffi_test.Vec", function() ann.Pos:Scale(2) end)
fails("method Scale could change a read-only ffi_test.Vec", rw.Entities[1].Pos.Scale, ann.Pos, 2)
fails("method Heal could change", function() ann:Heal() end)
assert(ro.Query.Set == nil)
fails("cannot store a read-only ffi_test.Entity", function() rw.Pointers[2] = ann end)
fails("cannot store a read-only ffi_test.Entity", function() rw.Entities[2] = {Target = ann} end)
fails("cannot store a read-only []string", function() rw.Extra = ann.Tags end)
assert(getmetatable(ann) == nil)

assert(born - 60 < born and born - (born - 1.5) == 1.5)

for _, map in ipairs{cells, hosts} do
  local rank = 0
  for _, n in pairs(map) do
    rank = rank + 1
    assert(n == rank)
  end
  assert(rank > 2)
end
