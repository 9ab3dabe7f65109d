package runaway_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/jit"
)

// A job is work whose cost should be in proportion to n.
type job struct {
	name string
	// usual is the size that the benchmark starts from. The test takes a tenth.
	usual  int
	source func(n int) string
}

// lines returns the source that has line n times, with each # as its number.
func lines(before, line, after string) func(int) string {
	return func(n int) string {
		var b strings.Builder
		b.WriteString(before)
		for i := range n {
			b.WriteString(strings.ReplaceAll(line, "#", fmt.Sprint(i)))
		}
		return b.String() + after
	}
}

// script returns the source that starts with n.
func script(body string) func(int) string {
	return func(n int) string { return fmt.Sprintf("local n = %d %s", n, body) }
}

const records = `local json, t = require("json"), {} for i = 1, n do t[i] = {id = i, name = "item " .. i, tags = {1, 2}} end `

var jobs = []job{
	{"compile/statements", 10_000, lines("local x = 0 ", "x = x + # ", "collectgarbage()")},
	{"compile/globals", 10_000, lines("", "g# = 's#' ", "")},
	{"compile/functions", 3000, lines("local t = {} ", "function t.f#(a) return a + #, t end ", "")},
	{"compile/constructor", 10_000, lines("return {", "{#, name = 'n#'}, ", "}")},
	{"compile/fields", 10_000, lines("return {", "k# = #, ", "}")},
	{"compile/branches", 10_000, lines("local x = -1 if x == nil then ", "elseif x == # then x = 1 ", "end collectgarbage()")},
	{"compile/conditions", 10_000, lines("local x = -1 return ", "x == # or ", "collectgarbage()")},
	{"compile/blocks", 3000, lines("", "do local v <close> = nil goto l# ::l#:: end ", "collectgarbage()")},
	{"compile/labels", 3000, lines("local x = 0 ", "::l#:: x = x + 1 if x < 0 then goto l# end ", "collectgarbage()")},
	{"compile/breaks", 3000, lines("local x = -1 while true do ", "if x == # then break end ", "break end")},
	{"optimize/statements", 100, lines("local t = {0} for i = 1, 1000 do ", "t[1] = t[1] + i % (# + 1) ", "end")},
	{"optimize/branches", 100, lines("local x = 0 for i = 1, 1000 do ", "if (i + #) % 2 == 0 then x = x + # end ", "end return x")},
	{"optimize/loops", 30, lines("local function f(x) ", "for i = 1, 2 do x = x + i * # end ", "return x end for i = 1, 1000 do f(i) end")},
	{"optimize/calls", 100, lines("local function g(x) return {x} end for i = 1, 1000 do ", "last = g(i + #) ", "end")},
	{"table/append", 300_000, script(`local t = {} for i = 1, n do t[#t + 1] = i end`)},
	{"table/backward", 100_000, script(`local t = {} for i = n, 1, -1 do t[i] = i end`)},
	{"table/strings", 100_000, script(`local t = {} for i = 1, n do t["key" .. i] = i end`)},
	{"table/high-bits", 20_000, script(`local t = {} for i = 1, n do t[i << 46 | i << 14] = i end`)},
	{"table/queue", 300_000, script(`local t = {} for i = 1, n do t[i] = i t[i - n // 10] = nil end`)},
	{"concat/buffer", 100_000, script(`local t = {} for i = 1, n do t[i] = "item " .. i end local _ = table.concat(t)`)},
	{"concat/repeated", 100_000, script(`local s = "" for i = 1, n do s = s .. "item " .. i end`)},
	{"json/encode", 10_000, script(records + `json.encode(t)`)},
	{"json/decode", 10_000, script(records + `json.decode(json.encode(t))`)},
	{"collect/list", 300_000, script(`local list for i = 1, n do list, last = {list}, {i} end collectgarbage()`)},
	{"collect/array", 100_000, script(`local t = {} for i = 1, 4 * n do t[i % n + 1] = {i} end collectgarbage()`)},
	{"collect/ephemerons", 20_000, script(`local t, key = setmetatable({}, {__mode = "k"}), {} first = key
		for i = 1, n do local value = {} t[key], key = value, value end collectgarbage()`)},
	{"collect/finalizers", 20_000, script(`local meta = {__gc = type} for i = 1, n do setmetatable({}, meta) end collectgarbage()`)},
}

// A cost is what compiling and running a source took.
type cost struct {
	bytes, steps int64 // allocated by Go, or by the State if that is more
	time         time.Duration
}

func (j job) cost(tb testing.TB, n int) cost {
	source, options := []byte(j.source(n)), jit.Options{}
	if strings.HasPrefix(j.name, "optimize/") {
		options = jit.Options{Mode: jit.Eager, Threshold: 4}
	}
	eng := tycho.New(tycho.Options{JIT: options})
	st, err := eng.NewState(tycho.Config{Limits: api.Limits{Memory: api.Unlimited}})
	if err != nil {
		tb.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the compiler's pools
	runtime.ReadMemStats(&before)
	start := time.Now()
	prog, err := eng.Compile(j.name, source)
	if err == nil {
		_, err = st.Run(tb.Context(), prog)
	}
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	if err != nil {
		tb.Fatal(err)
	}
	if did := eng.Stats(); options.Mode == jit.Eager && did.Unavailable == nil && did.Compiled+did.Declined == 0 {
		tb.Fatalf("%s did not get hot", j.name)
	}
	stats := st.Stats()
	return cost{max(int64(after.TotalAlloc-before.TotalAlloc), stats.AllocatedBytes), stats.Steps, took}
}

func TestTenTimesTheSizeCostsAboutTenTimesAsMuch(t *testing.T) {
	// Storage that doubles can make it twenty.
	const most = 25
	for _, j := range jobs {
		small, large := j.cost(t, j.usual/10), j.cost(t, j.usual)
		if large.bytes > most*small.bytes || large.steps > most*small.steps {
			t.Errorf("%s costs %+v, and ten times as much %+v", j.name, small, large)
		}
	}
}

// BenchmarkScaling reports by what factors ten times the usual size costs more.
func BenchmarkScaling(b *testing.B) {
	for _, j := range jobs {
		b.Run(j.name, func(b *testing.B) {
			var small, large cost
			fastest := func(best *cost, c cost) {
				if best.time == 0 || c.time < best.time {
					*best = c
				}
			}
			for b.Loop() {
				fastest(&small, j.cost(b, j.usual))
				fastest(&large, j.cost(b, 10*j.usual))
			}
			b.ReportMetric(float64(large.time), "ns/op")
			b.ReportMetric(float64(large.time)/float64(small.time), "x-time")
			b.ReportMetric(float64(large.bytes)/float64(small.bytes), "x-bytes")
		})
	}
}

func TestAScriptThatOnlyJustFitsDoesNotCollectAllTheTime(t *testing.T) {
	const limit, most = 16 << 20, 100
	for _, c := range []struct {
		name, source string
		want         error
	}{
		{"scattered", `local list while true do
			local kept = list list, last = function() return kept end, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10} end`, api.ErrMemory},
		{"littering", `collectgarbage() kept = ("x"):rep((16 << 20) - (48 << 10) - collectgarbage("count") * 1024 // 1)
			for i = 1, 2e5 do last = {i} end`, nil},
	} {
		for _, mode := range []jit.Mode{jit.Off, jit.Eager} {
			eng := tycho.New(tycho.Options{JIT: jit.Options{Mode: mode}})
			st, err := eng.NewState(tycho.Config{Limits: api.Limits{Memory: limit}})
			if err != nil {
				t.Fatal(err)
			}
			prog, err := eng.Compile(c.name, []byte(c.source))
			if err != nil {
				t.Fatal(err)
			}
			_, err = st.Run(t.Context(), prog)
			if n := st.Stats().Collections; !errors.Is(err, c.want) || n > most {
				t.Errorf("%s, JIT %v: %v after %d collections, want %v after at most %d", c.name, mode, err, n, c.want, most)
			}
		}
	}
}
