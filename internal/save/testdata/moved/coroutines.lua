local yield = coroutine.yield
local function closer(name, waits)
  return setmetatable({}, {__close = function(_, err)
    if waits then yield() end
    print("close", name, err)
  end})
end

print(pcall(function(...)
  local a <close> = closer("a", true)
  local b <close> = closer("b", true)
  print(select("#", ...), ...)
  error({} and "boom", 0)
end, 1, nil, 3))
print(xpcall(function() yield() error("again", 0) end, function(e) return e .. "!" end))
print((function() local c <close> = closer("c", true) return table.unpack{1, 2, 3} end)())

local meta = {}
for _, event in ipairs{"index", "newindex", "add", "unm", "len", "concat", "eq", "lt", "call"} do
  meta["__" .. event] = function() yield() return event end
end
meta.__pairs = function() yield() return function(_, i) yield() if not i then return 1 end end end
local o, other = setmetatable({}, meta), setmetatable({}, meta)
o.x = 1
print(o.x, o[1], o + 1, -o, #o, "a" .. o .. "b" .. o, o == other, o < other, o <= other, o())
for i in pairs(o) do print(i) end

local outer = coroutine.wrap(function()
  local inner = coroutine.create(function(n)
    for i = 1, 2 do for x = 0.5, -0.5, -1 do n = n + yield(i, x) end end
    return n
  end)
  repeat yield(coroutine.resume(inner, 1)) until coroutine.status(inner) == "dead"
end)
for _ = 1, 5 do print(outer()) end

local fresh = coroutine.create(print)
local failed = coroutine.create(function() local d <close> = closer("d") return o.x.y.z + {} end)
coroutine.resume(failed)
print(coroutine.resume(failed))
local waiting = coroutine.create(function() local e <close> = closer("e") yield() end)
coroutine.resume(waiting)
print(coroutine.resume(fresh, "started"), coroutine.status(fresh), coroutine.close(waiting), coroutine.close(failed))

-- Go code cannot be paused, but the coroutines that its callbacks leave behind can be saved.
local left = {}
local function leave(x) left[#left + 1] = coroutine.wrap(function() yield() return x end) left[#left]() end
table.sort({2, 1}, function(x, y) leave(x) return x < y end)
string.gsub("ab", ".", leave)
for _, f in ipairs(left) do print(f()) end
print(#{1, 2, x = yield(), yield(), table.unpack{4, 5}})
