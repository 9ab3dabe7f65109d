package difftest

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// lentGlobals has functions that fail or call back only late, by when machine code calls them as leaves.
func lentGlobals() map[string]any {
	var hook func(context.Context) (string, error)
	back := func(ctx context.Context, i int) (string, error) {
		if i > 60 && i%4 == 0 {
			return hook(ctx)
		}
		return "", nil
	}
	return map[string]any{
		"hook": func(f func(context.Context) (string, error)) { hook = f },
		"back": back,
		"afar": func(ctx context.Context, i int) (text string, err error) {
			onAnotherGoroutine(func() { text, err = back(ctx, i) })
			return text, err
		},
		"fail": func(i int) (int, error) { return i, map[int]error{71: errors.New("late")}[i] },
	}
}

func onAnotherGoroutine(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func TestLeavesThatEnterOrFailAgreeInEveryMode(t *testing.T) {
	for name, c := range map[string]struct{ hook, body string }{
		"tail call":   {`return debug.traceback()`, `return back(i)`},
		"goroutine":   {`n = n + 1 return ""`, `local before = n afar(i) return n - before`},
		"landing pad": {`error("inner")`, `return pcall(function() if i % 3 == 0 then error("own") end return back(i) .. fail(i) end)`},
		"coroutine":   {``, `local co = coroutine.create(function() return fail(i) + 1 end) coroutine.resume(co) return debug.traceback(co)`},
		"iterator":    {`return "x"`, `for text in back, i do return text end`},
		"stack moves": {`local function deep(k) return k > 0 and deep(k - 1) .. "" or "x" end return deep(2000)`, `local t = {i} return back(i), t[1]`},
	} {
		t.Run(name, func(t *testing.T) {
			src := "n = 0 hook(function() " + c.hook + " end)\nlocal function f(i) " + c.body + " end\nfor i = 1, 80 do print(pcall(f, i)) end"
			want := Off.Run("lent.lua", src, lentGlobals())
			if want.Err != nil || !strings.HasPrefix(want.Output, "true") {
				t.Fatalf("interpreted: error %v, printed %.300s", want.Err, want.Output)
			}
			for _, m := range []Mode{Eager, Warm, StressDeopt} {
				got := m.Run("lent.lua", src, lentGlobals())
				if got.Err != nil || got.Output != want.Output || got.State.Steps != want.State.Steps {
					t.Fatalf("%s: error %v, %d steps for %d, %s", m.Name, got.Err, got.State.Steps, want.State.Steps, firstDifference(got.Output, want.Output))
				}
				if got.RequireNative(t); got.JIT.Unavailable == nil && registersAreKnown() && m.Name == Warm.Name && got.JIT.DeoptsByReason["general"] == 0 {
					t.Error("no leaf deoptimized its caller")
				}
			}
		})
	}
}

func TestGoexitInALeafClosesTheState(t *testing.T) {
	const last = 90
	for _, call := range []string{"plain(i)", "lent(i)", "back(i)", "afar(i)"} {
		t.Run(call, func(t *testing.T) {
			exit := func(i int) {
				if i == last {
					runtime.Goexit()
				}
			}
			eng, globals := Warm.Engine(), lentGlobals()
			globals["plain"], globals["lent"] = exit, func(_ context.Context, i int) { exit(i) }
			st := must(eng.NewState(tycho.Config{Globals: globals}))
			prog := compile(t, eng, "local last = ... hook(function() plain(last) end) return function(i) "+call+" end")
			f := must(ffi.As[func(context.Context, int) error](must(st.Run(t.Context(), prog, last))[0]))
			for i := range 60 {
				if err := f(t.Context(), i); err != nil {
					t.Fatal(err)
				}
			}
			Result{State: st.Stats(), JIT: eng.Stats()}.RequireNative(t)
			onAnotherGoroutine(func() {
				for i := 60; i <= last && f(t.Context(), i) == nil; i++ {
				}
			})
			if err := f(t.Context(), 1); !errors.Is(err, api.ErrClosed) {
				t.Errorf("the next call gives %v, want ErrClosed", err)
			}
		})
	}
}

func TestLeafThatKeepsEnteringStopsDeoptimizing(t *testing.T) {
	const src = `hook(function() return "" end) for i = 1, 20000 do back(i) end`
	for _, m := range []Mode{Eager, Warm} {
		got := m.Run("lent.lua", src, lentGlobals())
		if got.RequireNative(t); got.Err != nil || got.JIT.LazyDeopts > 10 {
			t.Errorf("%s: error %v, %d lazy deoptimizations", m.Name, got.Err, got.JIT.LazyDeopts)
		}
	}
}
