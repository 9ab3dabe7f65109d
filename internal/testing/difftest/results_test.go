package difftest

import (
	"fmt"
	"strings"
	"testing"
)

// resultsProgram has a callee, which is too large to inline, give its results to a caller. What the
// callee returns changes at 55, and it breaks a field guard of the caller's at 41.
const resultsProgram = `
local config, yield = {size = 1}, coroutine.yield
local function id(...) return ... end
local function show(...)
  local list = table.pack(...)
  for i = 1, list.n do list[i] = type(list[i]) == "table" and "{" .. list[i][1] .. "}" or tostring(list[i]) end
  return list.n .. ":" .. table.concat(list, ",")
end
local function callee(i)
  %s
  if i == 41 then config.size = "big" end
  %s
end
local object = setmetatable({}, {__index = function(_, i) return callee(i) end, __lt = function(_, i) return callee(i) end})
local function step(i, done) if not done then return callee(i) end end
local next = coroutine.wrap(function(i) while true do i = yield(callee(i)) end end)
local function caller(i)
  local size = config.size
  %s
end
for i = 1, 80 do print(show(caller(i))) end`

// The first result comes back in registers, and the others by the transfer area. Each way to take them
// must find them, in whichever tier the two sides are, and when the caller deoptimizes as it gets them.
func TestResultsReachEveryCaller(t *testing.T) {
	callees := map[string]string{
		"one":      "if i < 55 then return i end return i + 0.5",
		"none":     "if i >= 55 then return i end",
		"fewer":    "if i < 55 then return {i}, 'b', i end",
		"varying":  "return table.unpack({i + 0.5, {i}, false}, 1, i % 4)",
		"builtin":  "return select(i % 3 + 1, 'a' .. i, i)",
		"prefixed": "return {i}, id(table.unpack({i, i}, 1, i % 3))",
	}
	callers := map[string]string{
		"none":       "callee(i) return size, config.size",
		"one":        "local a = callee(i) return a, config.size",
		"three":      "local a, b, c = callee(i) return c, b, a, config.size",
		"returned":   "return config.size, callee(i)",
		"tail":       "return callee(i)",
		"passed":     "local text = show(callee(i)) return text, config.size",
		"selected":   "return (select(i % 2 + 1, callee(i))), select('#', callee(i))",
		"merged":     "local function either() if i % 5 == 0 then return i, {i} end return callee(i) end return show(either()), config.size",
		"listed":     "local t = {callee(i)} return t[1], t[2], config.size",
		"protected":  "local ok, a, b = pcall(callee, i) return ok, a, b, config.size",
		"metamethod": "return object[i], object < i, config.size",
		"iterator":   "for a, b in step, i do return a, b, config.size end",
		"coroutine":  "local a, b = next(i) return a, b, config.size",
	}
	padding := strings.Repeat("if i == 'never' then print(i) end ", 40)
	for calleeName, callee := range callees {
		for callerName, caller := range callers {
			t.Run(calleeName+"/"+callerName, func(t *testing.T) {
				src := fmt.Sprintf(resultsProgram, padding, callee, caller)
				got := agrees(t, Warm, src)
				got.RequireNative(t)
				if callerName != "tail" {
					got.RequireDeopt(t, "invalidated")
				}
				if calleeName == "one" && callerName == "one" {
					got.RequireDeopt(t, "result-type")
				}
				if !testing.Short() {
					agrees(t, StressDeopt, src).RequireDeopt(t, "stress")
				}
			})
		}
	}
}

// A call that gives nothing must not yield what an earlier one left in the registers or the transfer area.
func TestNoResultIsNil(t *testing.T) {
	const src = `
local padding = ("if a == 'never' then print(a) end "):rep(40)
local function fresh() return load("local a = ... " .. padding) end
local compiled, count = fresh(), 0
local resume = coroutine.wrap(function() while true do coroutine.yield() end end)
local function first(f, i) local x = f(i) return x end
for i = 1, 200 do
  for _, f in ipairs{compiled, fresh(), resume, table.sort} do
    if first(f, {i}) == nil then count = count + 1 end
  end
end
print(count)`
	for _, m := range []Mode{Eager, Warm, StressGC} {
		got := agrees(t, m, src)
		if got.RequireNative(t); got.Output != "800\n" {
			t.Errorf("%s: printed %q, want 800", m.Name, got.Output)
		}
	}
}
