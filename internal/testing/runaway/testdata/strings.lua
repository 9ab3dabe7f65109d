-- Buffers move to the heap, with callbacks in between.
big = ("ab"):rep(3000)
joined = table.concat({big, 1, big, 2.5}, big) .. big .. 3
swapped = ("a b c"):gsub("%a", function(c) return big:rep(3) .. c end)
words = {}
for word, at in ("one two three"):gmatch("(%a+)()") do words[word:upper()] = ("%s:%5d:%q"):format(word, at, big) end
packed = {string.unpack("s4z", string.pack("s4z", big, "tail"))}
local pieces = {"return '", big, "'"}
loaded = assert(load(function() return table.remove(pieces, 1) end))
assert(#joined == 36005 and #swapped == 54005 and words.TWO and packed[2] == "tail" and loaded() == big)
