-- Each section is one script, headed by its Kind, its name and, if it fails, a part
-- of the message. What comes before "-- then" is its set-up. runaway.go has the globals.

--- spins while
while true do end
--- spins goto
::again:: goto again
--- spins float-for
for _ = 0.0, math.huge do end
--- spins tail-calls
local function f() return f() end
f()
--- spins wide-recursion
local function f(n) if n > 0 then f(n - 1) f(n - 1) end end
f(100)
--- spins iterator
for _ in rawlen, "x" do end
--- spins garbage
while true do last = {tostring({}), function() end} end
--- spins returned-pcall
return pcall(function() while true do end end)
--- spins retried-pcall
while true do pcall(function() while true do end end) end
--- spins caught-errors
while true do pcall(error, "again") end
--- spins message-handler
xpcall(error, function() while true do end end)
--- spins close
local _ <close> = setmetatable({}, {__close = function() while true do end end})
--- spins close-after-error
pcall(function()
  local _ <close> = setmetatable({}, {__close = function() while true do end end})
  error()
end)
--- spins coroutine-close
local co = coroutine.create(function()
  local _ <close> = setmetatable({}, {__close = function() while true do end end})
  coroutine.yield()
end)
coroutine.resume(co)
coroutine.close(co)
--- spins finalizer
setmetatable({}, {__gc = function() while true do end end})
collectgarbage()
--- spins collections
while true do collectgarbage() end
--- spins error-object
error(setmetatable({}, {__tostring = function() while true do end end}))
--- spins resumed-loop
while true do coroutine.resume(coroutine.create(function() while true do end end)) end
--- spins yields
local co = coroutine.wrap(function() while true do coroutine.yield() end end)
while true do co() end
--- spins backtracking
("a"):rep(60):find(("a*"):rep(30) .. "b")
--- spins lazy-pattern
text = ("a"):rep(1e6)
-- then
text:gsub("a.-%d", "")
--- spins balance
text = ("("):rep(1e6)
-- then
text:find("%b()")
--- spins replacement
("x"):gsub(".", function() while true do end end)
--- spins repeated-rep
while true do local _ = ("x"):rep(1e5) end
--- spins comparator
table.sort({3, 2, 1}, function() while true do end end)
--- spins sort-without-end
table.sort(setmetatable({}, {__len = function() return 1 << 30 end, __index = rawlen, __newindex = rawequal}))
--- spins move
table.move({}, 1, 1 << 60, 2)
--- spins insert
table.insert(setmetatable({}, {__len = function() return 1 << 60 end}), 1, 0)
--- spins concat
table.concat(setmetatable({}, {__index = function() return "" end}), "", 1, 1 << 60)
--- spins reader
load(function() while true do end end)
--- spins compiling
source = ("x = x + 1 "):rep(4000)
-- then
while true do load(source) end
--- spins call-chain
callable, many = print, {}
for i = 1, 15000 do callable = setmetatable({}, {__call = callable}) end
-- then
callable(table.unpack(many, 1, 20000))
--- spins long-chunk-name
fail = load("error('x')", ("x"):rep(1e6))
-- then
while not pcall(fail) do end
--- spins json
decode, text = require("json").decode, "[" .. (" "):rep(2e6) .. "x]"
-- then
while true do pcall(decode, text) end
--- spins ignored-by-go
while true do go_try(function() while true do end end) end

--- stalls string-equality
a, b = ("x"):rep(1e6), ("x"):rep(1e6)
-- then
while a == b do tick() end
--- stalls string-order
a, b = ("x"):rep(1e6), ("x"):rep(1e6)
-- then
while a <= b do tick() end
--- stalls comparisons-in-a-row
a, b = ("x"):rep(1e5), ("x"):rep(1e5)
compare = load("local a, b, tick = a, b, tick " .. ("if a == b then tick() end "):rep(1000))
-- then
while true do compare() end
--- stalls long-key-read
t, key = {[("x"):rep(1e6)] = true}, ("x"):rep(1e6)
-- then
while t[key] do tick() end
--- stalls long-key-write
t, key = {[("x"):rep(1e6)] = true}, ("x"):rep(1e6)
-- then
while true do t[key] = 1 tick() end
--- stalls long-key-raw
t, key = {[("x"):rep(1e6)] = true}, ("x"):rep(1e6)
-- then
while rawget(t, key) do tick() end
--- stalls long-key-next
t, key = {[("x"):rep(1e6)] = true}, ("x"):rep(1e6)
-- then
while not next(t, key) do tick() end
--- stalls long-field-name
t = {[("x"):rep(1e5)] = true}
read = load("while t." .. ("x"):rep(1e5) .. " do tick() end", "=read")
-- then
read()
--- stalls next-over-holes
t = {}
for i = 1, 1 << 16 do t[i] = i end
for i = 1, #t - 1 do t[i] = nil end
-- then
while next(t) do tick() end
--- stalls pairs-over-removed-keys
t = {}
for i = 1, 1 << 15 do t[-i] = i end
for k in pairs(t) do t[k] = nil end
-- then
while true do for _ in pairs(t) do end tick() end
--- stalls converting-holes
t = {}
for i = 1, 1 << 15 do t[-i] = i end
for k in pairs(t) do t[k] = nil end
-- then
while true do go_any(t) tick() end
--- stalls index-chain
t = {}
for i = 1, 1990 do t = setmetatable({}, {__index = t, __newindex = t}) end
-- then
while not t.x do t.x = nil tick() end
--- stalls varargs
local function count(...) return select("#", ...) end
local function spin(...) while count(...) do tick() end end
spin(table.unpack({}, 1, 3e4))
--- stalls growing-results
local function f(n)
  if n == 0 then return table.unpack({}, 1, 3e4) end
  return (function(...) tick() return 1, ... end)(f(n - 1))
end
while true do f(1000) end
--- stalls numeral-argument
one = (" "):rep(1e5) .. "1"
-- then
while math.abs(one) do tick() end
--- stalls numeral-limit
one = (" "):rep(1e5) .. "1"
-- then
while true do for _ = 1, one do tick() end end
--- stalls long-type-name
t = setmetatable({}, {__name = ("x"):rep(1e6)})
-- then
while not pcall(function() return t < t end) do tick() end
--- stalls naming-a-function
local module = {}
for i = 1, 5000 do module[i], package.loaded["m" .. i] = i, module end
-- then
local step = ipairs({})
while not pcall(step) do tick() end
--- stalls long-loop-body
run = load("local x, tick = 0, tick while true do " .. ("x=x*x~1 "):rep(4500) .. "tick(x) end")
-- then
run()
--- stalls long-way-back
run = load("local function f(n) local x = n > 0 and f(n - 1) or 0 " .. ("x=x*x~n "):rep(3000) .. "tick() return x end f(1e4)")
-- then
run()

--- hoards rep
local _ = ("x"):rep(1 << 30)
--- hoards doubling
local s = "x"
while true do s = s .. s end
--- hoards array
local t = {}
for i = 1, math.huge do t[i] = i end
--- hoards hash
local t = {}
for i = 1, math.huge do t[-i] = i end
--- hoards strings
local t = {}
for i = 1, math.huge do t[i] = ("x"):rep(4000) .. i end
--- hoards list
local list
while true do list = {list} end
--- hoards closures
local f
while true do local g = f f = function() return g end end
--- hoards caught
local list
while true do pcall(function() while true do list = {list} end end) end
--- hoards collector-stopped
collectgarbage("stop")
local list
while true do list = {list} end
--- hoards coroutines
local list
while true do list = {list, coroutine.create(print)} end
--- hoards stacks
local function dive(n) if n == 0 then coroutine.yield() else dive(n - 1) end end
local list
while true do list = {list, coroutine.wrap(dive)} list[2](5000) end
--- hoards resurrection
local hoard
local meta = {__gc = function(dead) dead[1], hoard = hoard, dead end}
while true do setmetatable({false, ("x"):rep(200)}, meta) end
--- hoards ephemerons
local weak, first = setmetatable({}, {__mode = "k"}), {}
local key = first
while first do local value = {} weak[key], key = value, value end
--- hoards scattered
-- A few bytes keep each block of the heap.
local list
while true do
  local kept = list
  list = function() return kept end
  last = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
end
--- hoards gsub
local big = ("x"):rep(1e5)
big:gsub(".", big)
--- hoards table-concat
local big = ("x"):rep(1e5)
table.concat(setmetatable({}, {__index = function() return big end}), "", 1, 1e9)
--- hoards pack
string.pack("c2000000000", "")
--- hoards endless-source
local piece = (" "):rep(1e5)
load(function() return piece end)
--- hoards chunks
local list
for i = 1, math.huge do list = {list, load("return function() return " .. i .. " end")} end
--- hoards dense-source
load("local a return {" .. ("function()a()end,"):rep(limit // 500) .. "}")
--- hoards on-the-way-back
build = load("local function f(n) local t = n > 0 and f(n - 1) " .. ("t = {t, 1, 2, 3, 4, 5, 6, 7} "):rep(200) .. "return t end return f")()
for _ = 1, 50 do build(2) end
-- then
build(2e4)
--- hoards copies-of-varargs
copy = load("local t " .. ("t = {t, ...} "):rep(300) .. "return t")
for i = 1, 50 do copy(table.unpack({}, 1, i)) end
many = {}
for i = 1, 5e4 do many[i] = i end
-- then
local list
while true do list = {list, copy(table.unpack(many))} end
--- hoards json-decode
require("json").decode("[" .. ("[],"):rep(limit // 16) .. "[]]")
--- hoards json-encode
local t = ("x"):rep(1000)
for _ = 1, 60 do t = {t, t} end
require("json").encode(t)
--- hoards shared-tables-to-go
local t = {}
for _ = 1, 60 do t = {t, t} end
go_any(t)
--- hoards go-slice
local text = ("x"):rep(1000)
while true do go_list[#go_list + 1] = text end
--- hoards go-map
for i = 1, math.huge do go_map[i] = "x" end
--- hoards go-record
for i = 1, math.huge do go_record["key " .. i] = "value " .. i end
--- hoards go-results
local list
while true do list = {list, go_bytes(1e5)} end
--- hoards results
local big, t = ("x"):rep(1e6), {}
for i = 1, 1e4 do t[i] = big end
return table.unpack(t)

--- litters in-a-row
big = ("x"):rep(limit // 16)
run = load("local big, s = big " .. ("s = big .. 'x' "):rep(600))
-- then
run()
--- litters strings-on-the-way-back
local function f(n, s) return n == 0 and s or f(n - 1, s) .. "x" end
for _ = 1, 50 do f(2, ("x"):rep(2000)) end
f(600, ("x"):rep(limit // 16))
--- litters tables-on-the-way-back
run = load("local function f(n) if n > 0 then f(n - 1) end " .. ("last = {1, 2, 3, 4, 5, 6, 7, 8} "):rep(200) .. "end return f")()
for _ = 1, 50 do run(2) end
-- then
run(5000)
--- litters finalized
kept = ("x"):rep(limit * 3 // 4)
-- then
collectgarbage("stop")
local meta = {__gc = function() end}
for _ = 1, 5e4 do setmetatable({1, 2, 3, 4, 5, 6, 7, 8}, meta) end
--- litters one-expression
big, t = ("x"):rep(limit // 4), setmetatable({}, {__concat = function() return "" end})
run = load("return t .. " .. ("'x' .. "):rep(150) .. "big")
-- then
run()

--- fails pcall-recursion: stack overflow
local function f() local _, err = pcall(f) error(err, 0) end
f()
--- fails coroutine-recursion: C stack overflow
local function f() coroutine.wrap(f)() end
f()
--- fails gsub-recursion: C stack overflow
local function f() ("x"):gsub(".", f) end
f()
--- fails go-recursion: C stack overflow
local function f() go_call(f) end
f()
--- fails handler-recursion: error in error handling
local function f() error("again") end
error(select(2, xpcall(f, f)))
--- fails index-loop: chain too long
local t = {}
return setmetatable(t, {__index = t}).x
--- fails nested-parentheses: overflow
assert(load("return " .. ("("):rep(1e5) .. "1"))
--- fails nested-blocks: overflow
assert(load(("do "):rep(5e4)))
--- fails nested-functions: overflow
assert(load(("return function() "):rep(1e4)))
--- fails nested-pattern: pattern too complex
("a"):rep(1e3):match(("a?"):rep(1e3))
--- fails huge-rep: resulting string too large
local _ = ("x"):rep(1 << 40)
--- fails huge-unpack: too many results
table.unpack({}, 1, 1 << 40)
--- fails nested-json: nested more than 1000 deep
require("json").decode(("["):rep(1e6))
--- fails cyclic-json: contains itself
local t = {}
t[1] = t
require("json").encode(t)
--- fails cyclic-table: contains itself
local t = {}
t.Left = t
go_tree(t)
--- fails deep-table: nested more than 1000 deep
local t
for _ = 1, 1e4 do t = {t} end
go_any(t)
--- fails cyclic-go-value: contains itself
go_cycle()
