package difftest

import (
	"fmt"
	"testing"

	"github.com/tycho-lua/tycho/jit"
)

// Each body is the common case of some handlers, and must hardly ever leave machine code.
func TestBaselineStaysInMachineCode(t *testing.T) {
	needJIT(t)
	const rounds = 4000
	const prelude = `
		local Base = {} Base.__index = Base function Base:get() return self.v end
		local Class = setmetatable({}, Base) Class.__index = Class
		local o, list, set, s = setmetatable({v = 1}, Class), {1, 2, 3}, {[true] = 1, a = 2, [9] = 3}, "hello, world"
		local proxy = setmetatable({}, {__index = function(_, k) return 1 end})
		local shapes = {} for i = 1, 12 do shapes[i] = {["k" .. i] = 0, v = i} end
		local function two(a, b) return b, a end
		local function count(...) return select("#", ...) end
		local function tail(a) return two(a, a) end
		local function upTo(n, i) if i < n then return i + 1 end end
		local callable = setmetatable({}, {__call = two})
		local ops = {__add = two, __lt = two, __eq = two, __newindex = two, __close = two}
		local left, right = setmetatable({}, ops), setmetatable({}, ops)
		local echo = coroutine.create(function(v) while true do v = coroutine.yield(v) end end)
		local x = 0`
	for name, body := range map[string]string{
		"arithmetic":   "x = (x + i * 3 - i // 2) % 1000 + (i & 7 | 1 << 2) + i / 2 + 2^(i % 4) - -i x = x // 1",
		"comparison":   "if i < 5.5 or s == 'hello, there' or o == list or s < 'a' or not (o ~= nil) then x = x + 1 end",
		"fields":       "o.v = o:get() + 1 x = x + shapes[i % 12 + 1].v + (o.none or 0) + proxy.any + proxy[i]",
		"globals":      "g = i x = x + g",
		"keys":         "set[true], set.a, list[2] = i, i, i x = set[true] + set[9] + (set[s] or 0) + list[2.0] + #list + #s",
		"calls":        "x = two(i) or count(tail(i)) + count(two(1, 2), nil) x = callable(i) + callable(two(1, 2))",
		"pcall":        "x = select(2, pcall(two, 1, i))",
		"errors":       "x = select(2, pcall(function() two(error(list)) end))[1] + select(2, pcall(function() error(i, 0) end))",
		"closing":      "local c <close> = left",
		"coroutines":   "x = select(2, coroutine.resume(echo, i))",
		"loops":        "for j = 5, 1, -2 do for _, v in ipairs(list) do x = x + v end end for k, v in pairs(set) do x = x + v end",
		"iterators":    "for j = 0.5, 1 do for k = 1, j * 4 do x = x + k end end for j in upTo, 2, 0 do x = x + j end x = x + select(2, next(list, 1))",
		"closures":     "x = (function() x = x + i return x end)()",
		"constructors": "local t = {i, v = i} t.w = 1 t[2] = 2 x = x + t.w + #t + #{two(1, 2)}",
		"sets":         "local t = {} t[o], t[-i], t[true] = 1, 2, 3 x = x + t[o] + #{s:find('z', 1, true)} + ipairs(list)(list, 1)",
		"strings":      "x = #(s:sub(2, 4) .. i .. tostring(s) .. tostring(i)) + s:byte(2, 5) + s:byte(-1) + #type(i)",
		"searches":     "x = s:find('o', 6) + s:find(', ', 1, true) + (s:find('%d') or 0) + (s:match('^%s+') and 1 or 2) + select(2, s:gsub('[<>]', ''))",
		"tables":       "table.insert(list, i) x = table.remove(list) + table.unpack(list) + rawget(o, 'v')",
		"metatables":   "assert(getmetatable(setmetatable({}, Base)) == Base)",
		"operators":    "left.any = i if left < right and left == right then x = (left + i) + (right + 1) end",
		"math":         "x = math.floor(i / 3) + math.max(i, 7) + math.abs(-i)",
	} {
		t.Run(name, func(t *testing.T) {
			r := agrees(t, Baseline, fmt.Sprintf("%s for i = 1, %d do %s end print(x)", prelude, rounds, body))
			if r.SlowPaths == 0 || r.SlowPaths > rounds/4 || r.JIT.Compiled != 0 {
				t.Errorf("%d instructions took the slow path in %d rounds, and %d functions were compiled", r.SlowPaths, rounds, r.JIT.Compiled)
			}
		})
	}
}

// Frames of every size must fit a stack up to its last byte, and go on in machine code there.
func TestBaselineAtEveryDepth(t *testing.T) {
	needJIT(t)
	r := agrees(t, Baseline, `
		local function leaf(a, ...) return a end
		local function plain(a) return a end
		local function down(n)
			if n > 0 then return (down(n - 1)) end
			local sum = 0
			for i = 1, 200 do sum = sum + plain(i) + leaf(i, i) end
			return sum
		end
		local sum = 0
		for depth = 1, 100 do sum = sum + down(depth) end
		print(sum)`)
	if r.SlowPaths > r.State.Steps/100 {
		t.Errorf("%d instructions took the slow path in %d steps", r.SlowPaths, r.State.Steps)
	}
}

// A hot function and many cold ones call each other in every way, with no slow path between the tiers.
func TestTiersCallEachOther(t *testing.T) {
	needJIT(t)
	r := agrees(t, Mode{Name: "mixed", JIT: jit.Options{Mode: jit.Eager, Threshold: 4096}}, `
		local function hot(f, how, ...)
			if how == 0 then return f(...) elseif how == 1 then return select("#", f(...)), 1 end
			return pcall(f, ...)
		end
		local cold = {}
		for i = 1, 40 do
			cold[i] = load([[
				local hot, k = ...
				return function(n, next, ...)
					if not next then return n + k, ... end
					if n % 2 == 0 then return hot(next, n % 3, n, nil, ...) end
					local a, b = hot(next, n % 3, n)
					return a == true and b or a
				end]])(hot, i)
		end
		local sum = 0
		for n = 1, 30000 do
			local a, b = hot(cold[n % 40 + 1], 0, n // 40, cold[n % 7 + 1], n)
			sum = sum + (a == true and b or a)
		end
		print(sum)`)
	if native := r.State.NativeSteps; native < r.State.Steps/8 || native > r.State.Steps*9/10 || r.SlowPaths > r.State.Steps/20 {
		t.Errorf("%d of %d steps were optimized, and %d instructions took the slow path", native, r.State.Steps, r.SlowPaths)
	}
}
