package stdlib_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// longCalls are single calls that each take far more than 1,000 steps, given the
// globals of longCallSetUp.
var longCalls = []string{
	`("a"):rep(40):find(("a*"):rep(20) .. "b")`, `text:find(".-b")`, `text:match("(.-)%1b")`, `text:gmatch(".-b")()`,
	`text:gsub(".", "%0")`, `text:gsub("", "")`, `text:gsub(".", {})`, `("a"):gsub("()", empties)`, `("a"):find(text .. ".")`,
	`text:rep(30)`, `text:upper()`, `text:reverse()`, `text:byte(1, -1)`, `("%q"):format(text)`, `text:format()`,
	`string.pack(spaces)`, `string.packsize(spaces)`, `spaces:unpack("")`, `tonumber(spaces)`, `tonumber(text, 16)`, `spaces + 1`,
	`utf8.len(text)`, `utf8.offset(text, #text)`, `utf8.codepoint(text, 1, -1)`,
	`table.concat(numbers)`, `table.concat(strings)`, `table.unpack(numbers)`, `table.insert(numbers, 1, 0)`, `table.remove(numbers, 1)`,
	`table.move({}, 1, 1 << 60, 2)`, `table.insert(endless, 1, 0)`, `table.remove(endless, 1)`, `table.concat(endless)`,
	`table.sort(numbers)`, `table.sort(strings)`, `table.sort(numbers, math.ult)`, `table.maxn(numbers)`,
	`load(spaces)`, `load(function() return " " end)`, `collectgarbage()`,
}

const longCallSetUp = `
text, spaces, empties, numbers, strings = ("a"):rep(2e5), (" "):rep(2e5), ("%1"):rep(1e5), {}, {}
for i = 1, 1e5 do numbers[i], strings[i] = i * 7919 % 100003, i % 2 == 0 and "a" or "b" end
local digits = setmetatable({}, {__index = rawlen})
endless = setmetatable({}, {__len = function() return 1 << 60 end, __index = digits, __newindex = {}})`

func TestStepLimitReachesIntoEveryLongCall(t *testing.T) {
	m := newMachine(t, vm.NewEngine(), stdlib.Config{Compat51: true}, vm.Limits{})
	m.prints(t, "set-up", longCallSetUp, "")
	m.Limits.Steps = 1000
	for _, call := range longCalls {
		if f := m.run(t.Context(), "call", "pcall(function() return "+call+" end)"); f == nil || f.Cause != vm.ErrSteps {
			t.Errorf("%s gave %+v, want the step limit", call, f)
		}
	}
	m.prints(t, "after", `print(("a b"):gsub("%a", "<%0>"))`, "<a> <b>\t2\n")
}

func TestCancellationEndsEndlessCalls(t *testing.T) {
	for _, call := range []string{`("a"):rep(60):find(("a*"):rep(30) .. "b")`, `table.move({}, 1, 1 << 60, 2)`} {
		m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{})
		ctx, cancel := context.WithCancel(t.Context())
		m.Warn = func(string, bool) { cancel() }
		if f := m.run(ctx, "call", "warn'' return "+call); f == nil || !errors.Is(f.Cause, context.Canceled) {
			t.Errorf("%s gave %+v, want cancellation", call, f)
		}
	}
}

func TestMemoryLimitComesBeforeTheAllocation(t *testing.T) {
	const limit = 4 << 20
	for _, call := range []string{
		`mega:rep(1000)`, `mega:gsub(".", mega)`, `mega:gsub(".+", ("%0"):rep(1000))`, `mega:gsub(".", function() return mega end)`,
		`table.concat(many)`, `table.concat({1, table.unpack(many)})`, `("%s"):rep(1000):format(table.unpack(many))`,
		`string.pack("c1000000000", "")`, `print(table.unpack(many))`, `("%q"):format(("\0"):rep(1e6))`,
		`mega:byte(1, 9e5)`, `table.unpack({}, 1, 9e5)`, `mega:match("." .. ("("):rep(30) .. ".*" .. (")"):rep(30))`,
		`load(function() return mega end)`, `load(mega)`, `("a"):match(mega)`, `mega:format()`,
		`table.move(setmetatable({}, {__index = rawlen}), 1, 1e9, 1, {})`,
		`nest(function(again) ("ab"):gsub(".", function(c) return c == "a" and mega or again() end) end)`,
		`nest(function(again, p) ("a"):gsub(p, again) end, "a" .. ("b?"):rep(1e4))`,
	} {
		m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{Memory: limit})
		m.prints(t, "set-up", `mega, many = ("a"):rep(1e6), {}
			for i = 1, 1000 do many[i] = mega end
			function nest(f, x) f(function() nest(f, x) end, x) end`, "")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f := m.run(t.Context(), "call", "pcall(function() return "+call+" end)")
		runtime.ReadMemStats(&after)
		if f == nil || f.Cause != vm.ErrMemory {
			t.Errorf("%s gave %+v, want the memory limit", call, f)
		}
		if took := after.TotalAlloc - before.TotalAlloc; took > 3*limit {
			t.Errorf("%s allocated %d bytes under a limit of %d", call, took, limit)
		}
		m.prints(t, "after", `print(#mega:upper())`, "1000000\n")
	}
}

func TestGarbageOfOneCallIsCollected(t *testing.T) {
	const limit = 4 << 20
	m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{Memory: limit})
	m.prints(t, "script", `collectgarbage("stop") print((select(2, ("a"):rep(1e6):gsub("..", {}))))`, "500000\n")
	if peak := m.Stats().PeakMemory; peak > limit*3/2 {
		t.Errorf("took %d bytes under a limit of %d", peak, limit)
	}
}

func TestSortSurvivesAnyComparator(t *testing.T) {
	m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{Steps: 50e6})
	// The first is McIlroy's adversary, which makes any plain quicksort quadratic.
	m.prints(t, "adversary", `
		local n, t, value, solid, candidate, calls = 4096, {}, {}, 0, nil, 0
		for i = 1, n do t[i] = i end
		table.sort(t, function(a, b)
			calls = calls + 1
			if not value[a] and not value[b] then
				solid = solid + 1
				value[a == candidate and a or b] = solid
			end
			candidate = not value[a] and a or not value[b] and b or candidate
			return (value[a] or n + 1) < (value[b] or n + 1)
		end)
		for i = 2, n do assert((value[t[i - 1]] or n + 1) <= (value[t[i]] or n + 1)) end
		print(calls < 6 * n * 12)`, "true\n")
	m.prints(t, "random", `
		for round = 1, 500 do
			local n, t, seen = round % 50 + 2, {}, {}
			for i = 1, n do t[i] = i end
			local ok, err = pcall(table.sort, t, function(a, b) return a + b > 0 and math.random(3) > 1 end)
			assert(ok or err == "invalid order function for sorting", err)
			for _, v in pairs(t) do assert(not seen[v]); seen[v] = true end
			assert(#t == n and #seen == n)
		end
		local t = {3, 0/0, 1, 0/0, 2}
		pcall(table.sort, t)
		print(#t)`, "5\n")
}

func TestSandboxRepeatsItself(t *testing.T) {
	const script = `math.randomseed()
		print({}, print, coroutine.running(), math.random(0), ("%p %p"):format("ab", ("x"):rep(99)))
		print(("ab"):rep(300):gsub("(a)(b)", ("%2"):rep(99)):len())`
	e := vm.NewEngine()
	cfg := stdlib.Config{Deterministic: true}
	first, second := newMachine(t, e, cfg, vm.Limits{}), newMachine(t, e, cfg, vm.Limits{})
	if f := first.run(t.Context(), "script", script); f != nil {
		t.Fatal(first.describe(f))
	}
	second.prints(t, "script", script, first.output.String())
	if first.Steps() != second.Steps() {
		t.Errorf("took %d steps with cold caches, and %d with warm", first.Steps(), second.Steps())
	}
}

func TestSeedsAtRandom(t *testing.T) {
	var outputs [2]string
	for i := range outputs {
		m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{})
		m.run(t.Context(), "script", "print(math.random(0))")
		outputs[i] = m.output.String()
	}
	if outputs[0] == outputs[1] {
		t.Errorf("both States printed %q", outputs[0])
	}
}

func TestConfig(t *testing.T) {
	for _, c := range []struct {
		cfg          stdlib.Config
		source, want string
	}{
		{stdlib.Config{}, `print(loadfile, dofile, unpack, setfenv, table.getn)`, "nil\tnil\tnil\tnil\tnil\n"},
		{stdlib.Config{}, `print(load(string.dump(function() end)))`, "nil\tattempt to load a binary chunk (the host does not allow them)\n"},
		{stdlib.Config{Strict: true}, `x = 1 print(x, rawget(_G, "y"), pcall(function() return y end))`, "1\tnil\tfalse\tscript:1: undefined global 'y'\n"},
		{stdlib.Config{}, `warn("a") warn("@on") warn("@b", "c") warn("@other") warn("@off") warn("d")`, "Lua warning: @bc\n"},
	} {
		newMachine(t, vm.NewEngine(), c.cfg, vm.Limits{}).prints(t, "script", c.source, c.want)
	}
}

// commonCalls are what the optimizer may inline, and so must cost one step and no
// Go memory. s and t are a short string and a short list.
var commonCalls = []string{
	`type(s)`, `select(2, 1, 2)`, `assert(s)`, `rawget(t, 1)`, `setmetatable(t, nil)`, `pairs(t)`, `ipairs(t)`, `tostring(12.5)`, `tonumber("12")`,
	`s:sub(2, 4)`, `s:byte(1, 2)`, `string.char(65, 66)`, `s:len()`, `s:upper()`, `s:rep(3)`, `s:find("=")`, `s:match("^%a")`, `("%d:%s"):format(1, s)`,
	`math.floor(1.5)`, `math.max(1, 2, 3)`, `math.sin(1)`, `math.random(9)`, `utf8.len(s)`,
	`table.unpack(t)`, `table.insert(t, 1, "a") table.remove(t)`, `table.concat(t, ",")`, `table.pack(1, 2)`,
}

func TestCommonCallsAreCheap(t *testing.T) {
	m := newMachine(t, vm.NewEngine(), stdlib.Config{}, vm.Limits{})
	// cost returns the steps and Go allocations of a loop of 100 rounds of body.
	cost := func(body string) (steps int64, allocations float64) {
		m.prints(t, "loop", `local s, t = "key=val", {"a", "b"} function loop() for _ = 1, 100 do `+body+` end end`, "")
		m.Enter(t.Context(), func() {
			allocations = testing.AllocsPerRun(5, func() {
				before := m.Steps()
				m.Call(m.GetName(m.Globals, "loop"))
				steps = m.Steps() - before
			})
		})
		return steps, allocations
	}
	empty, _ := cost("")
	for _, call := range commonCalls {
		want := int64(100)
		if strings.Contains(call, ") table.") {
			want *= 2
		}
		if steps, allocations := cost(call); steps-empty != want || allocations > 5 {
			t.Errorf("100 of %s took %d steps and %v allocations, want %d and none", call, steps-empty, allocations, want)
		}
	}
	for _, call := range []string{`s:gsub("%a+", "<%0>")`, `s:gsub("%a", string.upper)`, `for _ in s:gmatch("%a+") do end`, `table.sort(t, rawequal)`} {
		if _, allocations := cost(call); allocations > 5 {
			t.Errorf("100 of %s took %v allocations, want none", call, allocations)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for _, call := range append([]string{"", `s:gsub("%a+", "<%0>")`, `s:match("(%a+)=(%a+)")`}, commonCalls...) {
		b.Run(call, func(b *testing.B) {
			m := newMachine(b, vm.NewEngine(), stdlib.Config{}, vm.Limits{})
			m.run(b.Context(), "loop", fmt.Sprintf(`local s, t = "key=val", {"a", "b"} for _ = 1, %d do %s end`, b.N, call))
		})
	}
}

func openSandbox(e *vm.Engine) {
	s := e.NewState(vm.Limits{})
	s.Enter(context.Background(), func() { stdlib.Open(s, &stdlib.Config{}) })
}

func TestFreshStateIsSmall(t *testing.T) {
	e := vm.NewEngine()
	openSandbox(e)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 100 {
		openSandbox(e)
	}
	runtime.ReadMemStats(&after)
	if size := (after.TotalAlloc - before.TotalAlloc) / 100; size >= 32<<10 {
		t.Errorf("a State takes %d bytes, want under 32 KiB", size)
	}
}

func BenchmarkOpen(b *testing.B) {
	e := vm.NewEngine()
	b.ReportAllocs()
	for b.Loop() {
		openSandbox(e)
	}
}
