package difftest

import (
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// Each script does 300 divisions, which take at least 1 µs, in each of 2,000 steps. That is
// less than a slice of fuel, so only the count of cycles can let Go in.
func TestLongCodeYieldsToGo(t *testing.T) {
	needJIT(t)
	long := strings.Repeat("x = (x + 2.5) / 1.01 ", 300)
	for name, src := range map[string]string{
		"loop":          "for i = 1, 2000 do LONG end",
		"branch":        "for i = 1, 4000 do if i % 2 == 0 then LONG end end",
		"call":          "local function f(x) LONG return x end for i = 1, 2000 do x = f(x) end",
		"tail call":     "local function f(n, x) if n == 0 then return x end LONG return f(n - 1, x) end x = f(2000, x)",
		"going down":    "local function f(n, x) if n == 0 then return x end LONG return (f(n - 1, x)) end x = f(2000, x)",
		"coming back":   "local function f(n) if n == 0 then return 1.5 end local x = f(n - 1) LONG return x end for i = 1, 9 do f(9) end x = f(2000)",
		"coroutine":     "local f = coroutine.wrap(function(x) while true do LONG coroutine.yield(x) end end) for i = 1, 2000 do x = f(x) end",
		"between loops": "for i = 1, 2000 do " + strings.Repeat("for j = 1, 1 do x = (x + 2.5) / 1.01 x = (x + 2.5) / 1.01 x = (x + 2.5) / 1.01 end ", 100) + " end",
	} {
		t.Run(name, func(t *testing.T) {
			src := "local x = 1.5 " + strings.ReplaceAll(src, "LONG", long)
			agrees(t, Warm, src+" print(x)").RequireNative(t)
			if n := yields(t, src); n < 2000/50 {
				t.Errorf("%d yields in 2,000 long steps", n)
			}
		})
	}
}

func TestShortStepsCountNoCycles(t *testing.T) {
	needJIT(t)
	for _, src := range []string{
		"local x = 0.5 for i = 1, 1e5 do x = x * 0.5 + i end",
		"local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end fib(24)",
	} {
		if n := yields(t, src); n != 0 {
			t.Errorf("%s: %d yields", src, n)
		}
	}
}

func yields(t *testing.T, src string) int64 {
	eng := Warm.Engine()
	st := newState(t, eng, nil)
	if _, err := st.Run(t.Context(), compile(t, eng, src)); err != nil {
		t.Fatal(err)
	}
	Result{State: st.Stats(), JIT: eng.Stats()}.RequireNative(t)
	return testhooks.Isolate(st).State.Stats().Yields
}
