-- Each operation meets every pair of awkward operands several times over, as a tier does a case
-- itself only once it has feedback for it. A line is a digest of one operation's results.
local long = ("x"):rep(1100)
local function second(_, b) return b end
local eq = {__eq = second, __lt = second, __le = function() end, __sub = second, __shl = second, __newindex = second}
local plain, other = {}, setmetatable({}, {})
local values = {
  0, 1, -1, 2, 3, -7, 63, 64, 255, math.maxinteger, math.mininteger, (1 << 53) + 1,
  0.0, -0.0, 1.0, 2.0, -2.0, 2.5, 1023.0, 1024.0, -1074.0, 2.0^53, 2.0^63, -2.0^63, 1/0, 0/0,
  "", "a", "a\0", "#", "2", "abcdefgh", "abcdefgh" .. "i", "abcdefghi", "abcdefghj", long, long .. "y",
  true, false, plain, other, setmetatable({}, eq), setmetatable({}, eq), print,
}
local n = #values + 1 -- and nil

local names = {}
for i, v in ipairs(values) do
  if type(v) == "table" or type(v) == "function" then names[v] = "object" .. i end
end

local sum
local function mix(ok, ...)
  local text = ok and tostring(select("#", ...)) or "error"
  for i = 1, ok and select("#", ...) or 0 do
    local v = select(i, ...)
    text = text .. " " .. (v ~= v and "nan" or names[v] or type(v) == "string" and v:sub(-20) .. #v or tostring(v))
  end
  for i = 1, #text, 4 do
    local a, b, c, d = text:byte(i, i + 3)
    sum = (sum * 1000003 + (a << 24 | (b or 0) << 16 | (c or 0) << 8 | (d or 0))) % 1000000007
  end
end

local function check(name, f, unary)
  sum = 0
  for i = 1, n do
    for j = 1, unary and 1 or n do
      pcall(f, values[i], values[j])
      mix(pcall(f, values[i], values[j]))
    end
  end
  print(name, sum)
end

local function numeric(f) -- strings convert by metamethods, which other scripts test
  return function(a, b) if type(a) ~= "string" and type(b) ~= "string" then return f(a, b) end end
end

for op in ("+ - * / % // & | ~ << >>"):gmatch("%S+") do
  check(op, numeric(load("local a, b = ... return a " .. op .. " b")))
  check(op .. " constant", numeric(load(("local a = ... return a ? 3, 3 ? a, a ? 2.0"):gsub("?", {["?"] = op}), nil)), true)
end
check("^", function(a) return a ^ 2, a == 2.5 or 2 ^ a end, true)
for op in ("== < <="):gmatch("%S+") do
  check(op, load("local a, b = ... if a " .. op .. " b then return 1 end return not (a " .. op .. " b)"))
  check(op .. " constant", load(("local a = ... return a ? 2, 2 ? a, a ? 2.0, 9007199254740992.0 ? a"):gsub("?", op), nil), true)
end
check("== others", function(a) return a == "abcdefghi", a == "a", a == nil, a == true, not a, type(a) end, true)
check("unary", function(a) return -a, ~a end, true)
check("..", function(a, b) return a == a and b == b and a .. b .. a end) -- the sign of NaN is the CPU's choice
check("for", numeric(function(a, b)
  local last, count = nil, 0
  for i = a, math.maxinteger - 2, b do last, count = i, count + 1 if count == 4 then break end end
  for i = 3, a, b do last, count = i, count + 1 if count >= 8 then break end end
  for i = a, b do last, count = i, count + 1 if count >= 12 then break end end
  return last, count
end))
check("keys", function(a, b)
  local t = {10, 20, a = 1}
  t[a] = b
  local before = t[b]
  t[b] = 5
  t[a] = nil
  local count = 0
  for _ in pairs(t) do count = count + 1 end
  return before, t[a], t[b], rawget(t, b), t.a, count, (pcall(next, t, b))
end)
check("inherited", function(a, b) return setmetatable({}, {__index = setmetatable({}, {__index = {[a] = 1}})})[b] end)
check("sub", function(a, b) return ("hello, world"):sub(a, b), ("hi"):sub(a) end)
check("byte", function(a, b) return ("hello"):byte(a), ("hello"):byte(a, b) end)
check("select", function(a) return select(a, 1, 2, 3) end, true)
check("unpack", function(a, b) if type(a) == "number" and a > -9 and type(b) == "number" and b < 99 then return table.unpack({1, 2, 3}, a, b) end end)
check("math", numeric(function(a, b) return math.min(a, b), math.max(a, b), math.abs(a), math.sqrt(a) end))
check("round", function(a) return math.floor(a), math.ceil(a) end, true)
check("tostring", function(a) return a == a and not names[a] and tostring(a) end, true)
check("char", function(a) return string.char(a) end, true)
