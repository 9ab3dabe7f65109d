//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/jit"
)

var eager = jit.Options{Mode: jit.Eager}

// functions returns a script that makes n small functions hot.
func functions(n int) string {
	var src strings.Builder
	src.WriteString("local sum = 0 local function try(f) for i = 1, 3 do sum = sum + f(i) end end\n")
	for i := range n {
		fmt.Fprintf(&src, "try(function(x) return x + %d end)\n", i)
	}
	return src.String() + "return sum"
}

func run(t *testing.T, eng *tycho.Engine, prog *tycho.Program) int64 {
	st := must(eng.NewState(tycho.Config{}))
	results := must(st.Run(t.Context(), prog))
	if st.Stats().NativeSteps == 0 {
		t.Error("no machine code ran")
	}
	n, _ := results[0].Int()
	return n
}

// collect has Go collect until done, and reports whether that came about. Cleanups run in
// their own time.
func collect(done func() bool) bool {
	for i := 0; i < 1000 && !done(); i++ {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	return done()
}

func TestQuotaCountsBytes(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("no pages are shared")
	}
	jit.LimitProgramCode(t, 200<<10)
	eng := newEngine(t, eager)
	if got := run(t, eng, program(eng, functions(600))); got != 600*6+3*599*600/2 {
		t.Errorf("got %d", got)
	}
	if s := eng.Stats(); s.Compiled < 600 || s.OverCodeQuota != 0 || s.CodeBytes > 256<<10 {
		t.Errorf("600 small functions: %+v", s)
	}
	if !collect(func() bool { s := eng.Stats(); return s.CodeBytes == 0 && s.MetadataBytes == 0 }) {
		t.Errorf("after the Program is dropped: %+v", eng.Stats())
	}
}

func TestStatsShowTheQuota(t *testing.T) {
	jit.LimitProgramCode(t, 4<<10)
	eng := newEngine(t, eager)
	run(t, eng, program(eng, functions(100)))
	full := eng.Stats()
	if full.OverCodeQuota == 0 || full.Compiled >= 100 || full.Declined != 0 {
		t.Errorf("over the quota: %+v", full)
	}
	if run(t, eng, program(eng, functions(1))); eng.Stats().Compiled == full.Compiled {
		t.Error("another Program got no code")
	}
}

func TestStackMapsAreSmall(t *testing.T) {
	var src strings.Builder
	src.WriteString("local function f(t, g) local a, b, c, d = t.a, t.b, t.c, t.d\n")
	for i := range 60 {
		fmt.Fprintf(&src, "local v%d = g(t.list[a + %d %% 3], b) + c * d\n", i, i)
	}
	src.WriteString(`return v59 end
		for i = 1, 3 do last = f({a = 1, b = 2, c = 3, d = 4, list = {1, 2, 3}}, function(x, y) return x + y end) end
		return last`)
	eng := newEngine(t, eager)
	prog := program(eng, src.String())
	run(t, eng, prog)
	if s := eng.Stats(); s.MetadataBytes == 0 || s.MetadataBytes > s.CodeBytes/2 {
		t.Errorf("%d bytes of metadata for %d of code", s.MetadataBytes, s.CodeBytes)
	}
	runtime.KeepAlive(prog)
}

// replaceable has a function that is compiled anew for each branch that it first takes, and
// that calls pause in the middle.
var replaceable = func() string {
	var src strings.Builder
	src.WriteString("function f(k, pause) local t, r = {k}, 0 pause()\n")
	for i := range 8 {
		fmt.Fprintf(&src, "if k == %d then r = %d end\n", i+1, i+1)
	}
	return src.String() + `return r + t[1] end
		function replace() for k = 1, 8 do for _ = 1, 3 do pcall(f, k, os.clock) end end end
		for _ = 1, 3 do pcall(f, 0, os.clock) end`
}()

// loaded returns a State that has run prog.
func loaded(t *testing.T, eng *tycho.Engine, prog *tycho.Program, globals map[string]any) *tycho.State {
	st := must(eng.NewState(tycho.Config{Globals: globals}))
	must(st.Run(t.Context(), prog))
	return st
}

func TestReplacedCodeIsFreed(t *testing.T) {
	for name, src := range map[string]string{
		"between calls": "replace() before = metadata()",
		"during a call": "replace() before = metadata() repeat for i = 1, 1e6 do end until shrunk(before) return true",
	} {
		t.Run(name, func(t *testing.T) {
			eng, tries := newEngine(t, eager), 0
			shrunk := func(before int64) bool { return eng.Stats().MetadataBytes < before*2/3 }
			st := loaded(t, eng, program(eng, replaceable), map[string]any{
				"metadata": func() int64 { return eng.Stats().MetadataBytes },
				"shrunk": func(before int64) bool {
					if runtime.GC(); tries == 200 {
						t.Error("nothing was freed during the call")
					}
					tries++
					return shrunk(before) || tries > 200
				},
			})
			defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that "before" counts all
			must(st.Run(t.Context(), program(eng, src)))
			if before, _ := st.Global("before").Int(); !collect(func() bool { return shrunk(before) }) {
				t.Errorf("%d of %d bytes of metadata are left", eng.Stats().MetadataBytes, before)
			}
			runtime.KeepAlive(st)
		})
	}
}

// Each script has a frame of f's first code while f is replaced and Go collects. Its own
// collection then needs that code's stack map, and its return the code itself.
func TestCodeOnAStackIsKept(t *testing.T) {
	for name, scripts := range map[string][]string{
		"main stack":      {"return f(0, function() elsewhere() collectgarbage() end)"},
		"renewed epoch":   {"return f(0, function() replace() for i = 1, 4 do for i = 1, 1e6 do end elsewhere() end collectgarbage() end)"},
		"called by code":  {"local function g(pause) return (select(2, pcall(f, 0, pause))) end g(os.clock) g(os.clock) g(os.clock) return g(function() elsewhere() collectgarbage() end)"},
		"coroutine":       {"local co = coroutine.wrap(f) co(0, coroutine.yield) for i = 1, 4 do for i = 1, 1e6 do end elsewhere() end collectgarbage() return co()"},
		"idle, suspended": {"co = coroutine.wrap(f) co(0, coroutine.yield)", "collectgarbage() return co()"},
	} {
		t.Run(name, func(t *testing.T) {
			eng := newEngine(t, eager)
			prog := program(eng, replaceable)
			other := loaded(t, eng, prog, nil)
			elsewhere := func() {
				must(other.Global("replace").Function().Call(t.Context()))
				must(other.Run(t.Context(), program(eng, "collectgarbage()")))
				cycles := 0
				collect(func() bool { cycles++; return cycles > 5 })
			}
			st := loaded(t, eng, prog, map[string]any{"elsewhere": elsewhere})
			for i, src := range scripts {
				if i > 0 {
					elsewhere()
				}
				if results := must(st.Run(t.Context(), program(eng, src))); i == len(scripts)-1 && results[0].String() != "0" {
					t.Errorf("got %v", results)
				}
			}
			if s := eng.Stats(); s.Compiled < 8 || st.Stats().NativeSteps == 0 {
				t.Errorf("f was not replaced: %+v", s)
			}
		})
	}
}

// Threads run in pages that others add code to, and free code from.
func TestRunningWhileCodeComesAndGoes(t *testing.T) {
	eng := newEngine(t, eager)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 10 {
				prog := program(eng, functions(5)+" + (function() local n = 0 for i = 1, 3e5 do n = n + i % 3 end return n end)()")
				if got := run(t, eng, prog); got != 300060 {
					t.Errorf("got %d", got)
				}
				runtime.GC()
			}
		})
	}
	group.Wait()
}
