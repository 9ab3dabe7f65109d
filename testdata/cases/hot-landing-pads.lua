-- Errors that optimized code catches in place: thrown by inlined functions, by real calls and by operators.
local log = {}
local function note(...)
  local parts = table.pack(...)
  for i = 1, parts.n do
    local v = parts[i]
    parts[i] = type(v) == "table" and "code " .. tostring(v.code) or tostring(v):gsub("^.-:(%d+):", "line %1:"):sub(1, 70)
  end
  local line = table.concat(parts, " ")
  log[line] = (log[line] or 0) + 1
end

local long = ("x"):rep(3000)
local function raise(v, level) error(v, level) end
local function check(i)
  if i % 2 == 0 then error("level 1") end
  if i % 3 == 0 then error("level 2", 2) end
  if i % 5 == 0 then error("level 0", 0) end
  if i % 7 == 0 then error({ code = i % 2 }) end
  if i % 11 == 0 then error("level 3", 3) end
  if i % 13 == 0 then return error("") end
  if i > 900 then error(({ long, true, 17 })[i % 9 // 3 + 1]) end
  return "fine", i > 0
end
local function outer(i) local a, b = check(i) return a, b end
local function tail(i) return check(i) end
local function deep(n, i) if n == 0 then return check(i) end return (deep(n - 1, i)) end

for i = 1, 1000 do note("direct", pcall(check, i)) end
for i = 1, 1000 do note("outer", pcall(outer, i)) end
for i = 1, 1000 do note("tail", pcall(tail, i)) end
for i = 1, 1000 do note("deep", pcall(deep, 20, i)) end
for i = 1, 1000 do note("level", pcall(raise, "v", i % 3)) end
for i = 1, 1000 do note("nothing", pcall(function() if i % 2 == 0 then error() end error(nil) end)) end

-- What the protected code did before the error stays done, in objects that were never allocated too.
for i = 1, 1000 do
  local seen, box = 0, { n = 0 }
  local ok, err = pcall(function()
    for k, v in ipairs({ 1, 2, 3 }) do
      seen, box.n = seen + v, k
      if k == i % 5 then error(box) end
      if k == i % 7 then deep(9, 2) end
    end
  end)
  note("effects", ok, err == box, seen, box.n)
end

local values = { {}, { a = 1 }, { a = { b = 2 } }, { a = { b = "x" } } }
for i = 1, 1000 do note("operator", pcall(function(t) return t.a.b + 1 end, values[i % 4 + 1])) end
for i = 1, 1000 do note("missing", pcall(function() return values.missing(i) end)) end
for i = 1, 1000 do note("builtin", pcall(string.rep, "a", i % 2 == 0 and 2 or nil)) end

local function try(f, ...) return pcall(f, ...) end
for i = 1, 1000 do
  note("nested", try(function()
    local ok, err = pcall(check, i)
    if not ok and i % 4 == 0 then error(err, 0) end
    return ok
  end))
end

local calls = 0
local function handler(err)
  calls = calls + 1
  return debug.getinfo(3, "l").currentline
end
for i = 1, 1000 do
  local before = calls
  local ok, line = xpcall(outer, handler, i)
  note("handler", ok, line, calls - before)
end

local closed = 0
local resource = setmetatable({}, { __close = function(_, err) closed = closed + (err and 1000 or 1) end })
for i = 1, 1000 do
  local before = closed
  local ok = pcall(function()
    local r <close> = i % 3 > 0 and resource
    if i % 2 == 0 then error("closing") end
  end)
  note("close", ok, closed - before)
end

local co = coroutine.wrap(function()
  for i = 1, 1000 do
    note("yield", pcall(function() return check(coroutine.yield()) end))
  end
end)
for i = 0, 1000 do co(i) end

local lines = {}
for line, n in pairs(log) do lines[#lines + 1] = line .. " * " .. n end
table.sort(lines)
print(table.concat(lines, "\n"))
