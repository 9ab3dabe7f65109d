//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/jit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newEngine(t testing.TB, opt jit.Options) *tycho.Engine {
	eng := tycho.New(tycho.Options{JIT: opt})
	if err := eng.Stats().Unavailable; err != nil {
		t.Skip(err)
	}
	return eng
}

func program(eng *tycho.Engine, src string) *tycho.Program {
	return must(eng.Compile("test.lua", []byte(src)))
}

// BenchmarkStopTheWorld measures how long Go waits for a script that runs for ever.
func BenchmarkStopTheWorld(b *testing.B) {
	long := strings.Repeat("x = (x + 2.5) / 1.01 ", 300)
	for _, c := range [][2]string{
		{"short loop", "while true do x = (x + 2.5) / 1.01 end"},
		{"longest uncounted loop", "while true do " + strings.Repeat("x = (x + 2.5) / 1.01 ", 5) + "end"},
		{"long loop", "while true do LONG end"},
		{"long function", "local function f(x) LONG return x end while true do x = f(x) end"},
		{"recursion", "local function f(n) if n == 0 then return 1.5 end local x = f(n - 1) LONG return x end while true do f(5000) end"},
	} {
		b.Run(c[0], func(b *testing.B) {
			eng := newEngine(b, jit.Options{})
			ctx, cancel := context.WithCancel(b.Context())
			var script sync.WaitGroup
			defer script.Wait()
			defer cancel()
			script.Go(func() {
				must(eng.NewState(tycho.Config{})).Run(ctx, program(eng, "local x = 1.5 "+strings.ReplaceAll(c[1], "LONG", long)))
			})
			time.Sleep(200 * time.Millisecond)
			var waits []time.Duration
			for b.Loop() {
				time.Sleep(3 * time.Millisecond)
				start := time.Now()
				runtime.ReadMemStats(new(runtime.MemStats))
				waits = append(waits, time.Since(start))
			}
			slices.Sort(waits)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(waits[len(waits)/2].Microseconds()), "µs-median")
			b.ReportMetric(float64(waits[len(waits)-1].Microseconds()), "µs-longest")
		})
	}
}

// BenchmarkHotRules measures the time until 300 rules have machine code, while some
// goroutines call them all the time.
func BenchmarkHotRules(b *testing.B) {
	const rules = 300
	for _, callers := range []int{1, 200} {
		b.Run(fmt.Sprint(callers, " callers"), func(b *testing.B) {
			var untilMost time.Duration
			for b.Loop() {
				b.StopTimer()
				eng := newEngine(b, jit.Options{Threshold: 100}) // which leaves out most of the warming up
				var calls []func(context.Context, int) (int, error)
				for i := range rules {
					src := fmt.Sprintf("return function(n) last = n if n %% 7 == 3 then return n * %d end return n // 3 + 1 end", i) // the store makes it need a State
					calls = append(calls, must(tycho.Prepare[int, int](b.Context(), program(eng, src), tycho.Config{})))
				}
				b.StartTimer()
				start := time.Now()
				var most sync.Once
				var done atomic.Bool
				var group sync.WaitGroup
				for range callers {
					group.Go(func() {
						for n := 0; !done.Load(); n++ {
							for _, call := range calls {
								must(call(b.Context(), n))
							}
							compiled := eng.Stats().Compiled
							if compiled >= rules*9/10 {
								most.Do(func() { untilMost += time.Since(start) })
							}
							if compiled >= rules {
								done.Store(true)
							}
						}
					})
				}
				group.Wait()
			}
			b.ReportMetric(float64(untilMost.Milliseconds())/float64(b.N), "ms-for-90%")
		})
	}
}

// BenchmarkStackMaps measures their readers.
func BenchmarkStackMaps(b *testing.B) {
	const deep = `local function f(n, t, bottom) if n == 0 then return bottom() end return #t + f(n - 1, t, bottom) end
		for i = 1, 100 do f(10, {}, function() return 1 end) end `
	for _, c := range [][2]string{
		{"collection", deep + "f(5000, {}, function() for i = 1, 100 do collectgarbage() end return 1 end)"},
		{"traceback", deep + "f(20, {}, function() for i = 1, 1000 do debug.traceback() end return 1 end)"},
		{"deoptimization", `local function check(i) if i % 300 == 0 then error(i) end end
			local function try(i) return (pcall(check, i)) end for i = 1, 3e5 do try(i) end`},
	} {
		b.Run(c[0], func(b *testing.B) {
			eng := newEngine(b, jit.Options{Mode: jit.Eager, Threshold: 50})
			st, prog := must(eng.NewState(tycho.Config{Grants: tycho.GrantDebug})), program(eng, c[1])
			for b.Loop() {
				must(st.Run(b.Context(), prog))
			}
		})
	}
}
