-- Named varargs and definitions of globals in compiled code, whose keys and counts then change.
global <const> *
local function sum(...t)
  local total = 0
  for i = 1, t.n do total = total + (t[i] or 0) end
  return total
end
local function pick(key, ...t) return t[key] end
local function swapped(...t)
  t[1], t[2] = t[2], t[1]
  return ...
end
local function kept(...t) return function() return t[t.n] end end
local function define(_ENV, value)
  global x = value
  return x
end
local closed = 0
local function closing(n)
  local x <close> = setmetatable({}, {__close = function(...t) closed = closed + t.n end})
  if n % 50 == 0 then coroutine.close() end
  return n
end

local keys, digest, text = {1.0, "n", 0, 9, 1.5, "x", -1}, 0, ""
for i = 1, 400 do
  local late = i > 300
  digest = digest + sum(i, 2) + sum(table.unpack(keys, 3, late and i % 3 + 2 or 4))
  digest = digest + (pick(late and keys[i % #keys + 1] or i % 3, i, late and 0.5 or 2) or 7)
  digest = digest + (pick(i % 40, string.byte(("abc"):rep(i % 12), 1, -1)) or 0)
  digest = digest + swapped(i, 3, 4) + select("#", swapped()) + kept(1, i)()
  local ok, result = pcall(define, {x = late and i % 2 == 0 or nil}, i)
  digest = digest + (ok and result or #result:match("global.*"))
  digest = digest + select("#", coroutine.wrap(closing)(i)) + select("#", pairs(keys))
  digest = digest + #select(2, pcall(error, not late and "fault" or nil))
  text = i / 7 .. " " .. tostring(i / 3) .. string.format(" %s", i / 9)
  if i % 100 == 0 then print(digest, closed, text) end
end
