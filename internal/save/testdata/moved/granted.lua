-- debug, files and the functions of Lua 5.1
local LIMIT, other = 1, 2
local function limit() return LIMIT end
local function second() return other end
debug.setupvalue(limit, 1, {"changed"})
debug.upvaluejoin(second, 1, limit, 1)
debug.setmetatable(0, {__index = {twice = function(n) return 2 * n end}})
debug.getregistry().mine = "in the registry"
local registry = debug.getregistry()

local function sandboxed() return name end
setfenv(sandboxed, {name = "own"})
local proxy = newproxy(true)
getmetatable(proxy).__len = function() return 5 end
local dumped = load(string.dump(function(n) local t = {} for i = 1, n do t[i] = coroutine.yield() or i end return #t end, true))

local lines = 0
local hooked = coroutine.create(function() for _ = 1, 3 do coroutine.yield() end end)
debug.sethook(hooked, function() lines = lines + 1 end, "c")
while coroutine.resume(hooked) do end

local failed = coroutine.create(function() local answer = 42 string.rep() end)
coroutine.resume(failed)
local out = io.stdout
out:write(limit()[1], second()[1], (4):twice(), registry.mine, sandboxed(), #proxy, dumped(2), lines, "\n")
print(registry == debug.getregistry(), io.output() == out, debug.getlocal(failed, 1, 1), debug.traceback(failed))
