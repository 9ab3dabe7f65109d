-- What Lua 5.5 changes, by the results of small chunks.
local function try(source)
  local f, fault = load(source, "=s")
  if f then print(pcall(f)) else print(fault) end
end
for source in ([[
global a, b = 1, 2; return a + b
global a = 3
global\nprint\n=\n1\n
global function f() return f end return f() == f
global none; return x
global none\nx\n\n= 1
global x <const>; global *; x = 1
global <const> *; global y; y = 1; return y
global <const> *; do global y; z = 1 end
local x = 1 do global x; x = 2 end return x, _ENV.x
global x; local x = 5; return x
global x <close>
global _ENV, a; a = 1
global f <const>\nfunction f()\nend
goto l; global *; ::l:: f()
do goto l\nlocal x\n::l::\nx = 1\n\nend
do goto l; global x; ::l:: end
local global = 2; global = global + 1; return global
local <const> a, b = 1, 2; b = 3
local <close> a, b
break\n\nx = 1
for i = 1, 2 do i = 3 end
for k, v in pairs{} do v = 1 end
for k, v in pairs{} do k = 1 end
return (function(...t) return t.n, t[2], t[1.0], t.x, t[0], t["n"] end)(7, 8)
return (function(...t) t[1], t.n = 5, 3; return ... end)(7, 8)
return (function(...t) return (function() return #t end)(), (...) end)(7, 8)
return (function(...t) t.n = -1; return ... end)()
return (function(...t) return t[1].x end)()
return function(...t) t = 1 end
return (function(a, ...) return debug.getlocal(1, 2) end)()
return (function(...t) return debug.getlocal(1, -1) end)(7)
return (function(...t) local u = t; return debug.getlocal(1, -1) end)(7)
return 0.1 + 0.2, 1 / 3, 0.1, 1e15, 2^53, 2^63, -0.0, 5e-324, 1 / 3 .. ""
error()
return xpcall(error, type)
return coroutine.resume(coroutine.create(error))
local m = {__lt = function() end} return setmetatable({}, m) <= setmetatable({}, m)
local t = {} setmetatable(t, {__call = t})()
setmetatable({}, {__call = string.rep})()
return (setmetatable({}, {__call = function(...) return debug.getinfo(1, "t").extraargs end})(1, 2))
return select("#", pairs{}), #table.create(8, 300), math.pow, debug.setcstacklimit
return table.create(-1)
return utf8.offset("a\u{20ac}b", 2)
return utf8.offset("abc", 4)
return collectgarbage("param", "pause", 777), collectgarbage("param", "pause")
return collectgarbage("setpause", 1)
return load("", "", "B")
return string.packsize("c" .. (1 << 40))
return load(string.dump(function() return {} + 1 end, true))()
local s = ("x"):rep(50) return load(string.dump(load(("return %q, function() return %q end"):format(s, s))))() == s
return coroutine.close()
]]):gmatch("[^\n]+") do
  try((source:gsub("\\n", "\n")))
end

local function closer(name, action)
  return setmetatable({}, {__close = function(_, ...)
    print("closing", name, ...)
    if action then action() end
  end})
end
do local x <close> = closer("without an error") end
print(pcall(function() local x <close> = closer("with nil") error() end))
for _ in pairs(setmetatable({}, {__pairs = function() return next, {}, nil, closer("a loop") end})) do end
for _, action in ipairs{os.time, function() error("fault", 0) end, coroutine.close} do
  local co = coroutine.create(function()
    local outer <close> = closer("outer")
    pcall(table.sort, {1, 2}, function()
      local inner <close> = closer("inner", action)
      xpcall(coroutine.close, print)
    end)
    print("not reached")
  end)
  print(coroutine.resume(co))
  print(coroutine.status(co), coroutine.close(co))
end
