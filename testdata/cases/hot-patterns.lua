-- Machine code has its own matchers for a site that has one pattern. Each pattern here gets such sites,
-- and they must agree with sites that all patterns share.
-- Set PATTERNS to try that many random ones, in every way.
local seed = 7
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n + 1
end
local function randomText(parts, most)
  local text = ""
  for _ = 1, random(most + 1) - 1 do text = text .. parts[random(#parts)] end
  return text
end

local patterns = { "", "^", "$", "^%s*(.-)%s*$", "^%s+", "%s*$", "[^.]+", "(%w+)=(%w+)", "%bab", "%b11", "%f[%a]%a+%f[%A]", "%f[%z]", "()a*()",
  "^(a?)(a?)a?b", "abaabaaab1", "aab", ".-b", "(.*)b", "a.-.-1", "[\128-\255]", "[^%z]*", "[b-a]", "a)", "(a", "(a)%1", "a[", "^[+-]?%d+%.?%d*$" }
local items = { "a", "b", "a", "1", "ab", ".", "%a", "%d", "%s", "[ab]", "[^a]", "[a1 ]", "*", "+", "-", "?", "*", "+", "-", "?",
  "()", "(a*)", "(.)", "(.-)", "%bab", "%f[a]", "%f[^a]" }
for _ = 1, PATTERNS or 14 do
  patterns[#patterns + 1] = (random(3) == 1 and "^" or "") .. randomText(items, 6) .. (random(4) == 1 and "$" or "")
end

local subjects = {}
for i = 1, 40 do subjects[i] = randomText({ "a", "a", "a", "b", "b", "1", " ", "=", ".", "\0", "\200" }, 12) end
-- These lie on both sides of what machine code does by itself. The last is an append string.
for _, n in ipairs({ 40, 85, 120, 230, 250, 480, 505, 515, 1100 }) do subjects[#subjects + 1] = (n % 2 == 0 and "a" or " "):rep(n) .. "b1 " end
subjects[#subjects + 1] = subjects[#subjects] .. "a"

local uses = {
  "return s:find(P)", "return s:find(P, init)", "return s:find(P, init, true)", "return s:match(P)", "local a = s:match(P, init) return a",
  "return s:gsub(P, '')", "return s:gsub(P, '<%0>')",
  "local n = 0 for a, b in s:gmatch(P) do n = (n * 31 + #tostring(a) + #tostring(b)) % 1000003 end return n",
}
local library = {}
for u, use in ipairs(uses) do library[u] = assert(load("local s, init, P = ... " .. use)) end
local function show(...)
  local values = table.pack(...)
  if not values[1] then return "error" end
  for i = 1, values.n do values[i] = tostring(values[i]) end
  return table.concat(values, "|")
end

local sum = 0
for i, p in ipairs(patterns) do
  for u, use in ipairs(uses) do
    if (i + u) % 3 == 0 or PATTERNS then
      -- A pattern that is always the same is as good as a constant.
      local literal = i % 2 == 0 and ("%q"):format(p) or "P"
      local compiled = assert(load("local s, init, P = ... " .. use:gsub("P", function() return literal end)))
      for k, s in ipairs(subjects) do
        if #s < 100 or #p < 6 or not p:find("[*+-].*[*+-]") then
          local init, P = k % 7 - 2, literal == "P" and k == #subjects - 3 and "b+" or p
          local got, want = show(pcall(compiled, s, init, P)), show(pcall(library[u], s, init, P))
          assert(got == want, ("%s with %q, %q, %d: %s, want %s"):format(use, P, s, init, got, want))
          sum = (sum * 31 + #got) % 1000000007
        end
      end
    end
  end
end
print(sum)

-- Text that is not constant.
local function position(s, text, init) return (s:find(text, init, true)) or 0 end
local function either(s, text) return (s:find(text)) or 0 end
sum = 0
for _, s in ipairs(subjects) do
  for k, text in ipairs({ "a", "b1", ".", "\0", "", "aaaaaaab", "aaaaaaaab", "b1 ", "a\0", ")" }) do
    sum = (sum * 31 + position(s, text, k % 3) + either(s, text)) % 1000000007
  end
end
print(sum)

-- A site with many patterns can still tell that most of them do not match.
local function tryAll(s, init)
  local n = 0
  for i = 1, #s < 100 and 22 or 3 do
    local p = patterns[i]
    n = n * 3 + (s:find(p, init) and 1 or 0) + (s:match(p, init) and 1 or 0) + select(2, s:gsub(p, "")) % 2
  end
  return n
end
sum = 0
for k, s in ipairs(subjects) do sum = (sum * 31 + tryAll(s, k % 3 + 1)) % 1000000007 end
print(sum)

-- A constant format is a concatenation, for as long as its arguments are plain.
local function label(a, b) return ("%s, the text of which takes more than a few words: %d%%%s"):format(a, b, a) end
sum = 0
for i = 1, 300 do
  local a = i < 250 and "x" .. i or ({ 1.5, -7, true, ("y"):rep(600), setmetatable({}, { __tostring = function() return "t" end }) })[i % 5 + 1]
  if i == 290 then getmetatable("").__tostring = function() return "s" end end
  local ok, text = pcall(label, a, i % 60 == 0 and 3.0 or i == 270 and 0.5 or i - 100)
  sum = (sum * 31 + (ok and #text + text:byte(-1) or 0)) % 1000000007
end
getmetatable("").__tostring = nil
print(sum)

-- An iterator need not be the one that the loop's head suggests.
local function count(gmatch, s)
  local n = 0
  for _ in gmatch(s, "%a") do n = n + 1 end
  return n
end
local function digits(s) return s:gmatch("%d") end
sum = 0
for i = 1, 300 do sum = sum + count(i <= 250 and string.gmatch or digits, "ab1") end
print(sum)

sum = 0
for i = 1, 60 do
  for at, code in utf8.codes(i < 50 and "plain text" or "a\u{e4}b\u{20ac}") do sum = sum + at * code end
end
print(sum, pcall(function() for _ in utf8.codes("ab\x80") do end end) == false)
