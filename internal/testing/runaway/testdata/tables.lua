-- Each part of a table grows past the size of a small object, and keys move between parts.
list, map, record, queue = {}, {}, {}, {}
for i = 1, 300 do list[i] = i end
for i = 200, 1, -1 do map[i] = i end
for i = 1, 100 do map[i + 0.5] = i end
for i = 1, 20 do record["key" .. i] = {i} end
for i = 1, 1100 do queue[i] = i; queue[i - 4] = nil end
copies = {table.pack(table.unpack(list)), {table.unpack(list)}, table.move(list, 1, 300, 1, {})}
table.sort(list, function(a, b) return a > b end)
table.insert(copies[2], 1, "first")
assert(list[1] == 300 and #map == 200 and record.key20[1] == 20 and queue[1100] and #copies[2] == 301)
