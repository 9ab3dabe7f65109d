package tycho_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/jit"
)

// task returns a coroutine whose body is src. It is also the global "task".
func task(e engines.Engine, st *tycho.State, src string) api.Coroutine {
	e.T.Helper()
	return e.Run(st, "task = coroutine.create(function(...) "+src+" end) return task").Coroutine()
}

func wantSlice(t *testing.T, co api.Coroutine, steps int64, want string, args ...any) {
	t.Helper()
	results, status, err := co.ResumeFor(t.Context(), steps, args...)
	if got := fmt.Sprint(status, results, err); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

const paused = "paused [] <nil>"

// finish runs co to its end in slices, and returns its results and the number of pauses.
func finish(t testing.TB, co api.Coroutine, steps int64) (string, int) {
	t.Helper()
	for pauses := 0; ; pauses++ {
		results, status, err := co.ResumeFor(context.Background(), steps)
		if err != nil {
			t.Fatal(err)
		}
		if status != api.Paused {
			return fmt.Sprint(results), pauses
		}
	}
}

func TestResumeForSpendsItsBudget(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, spin := range []string{
			"while true do end",
			"local function f() return f() end f()",
			"pcall(function() while true do end end) error 'caught'",
			"return setmetatable({}, {__index = function() for i = 1, math.huge do local _ = {} end end}).x",
			"for _ in coroutine.wrap(function() coroutine.wrap(function() repeat until false end)() end) do end",
			"local _ <close> = setmetatable({}, {__close = function() ::again:: goto again end}) pcall(error)",
		} {
			st := e.State(tycho.Config{})
			co := task(e, st, spin)
			for _, steps := range []int64{1, 1, 2, 19, 20, 21, 1000, 20_000, 1} {
				before := st.Stats().Steps
				wantSlice(t, co, steps, paused)
				// A loop pauses after its step, which is one too many if a call took the last.
				if took := st.Stats().Steps - before; took != steps && took != steps+1 {
					t.Errorf("%s: took %d steps of %d", spin, took, steps)
				}
				e.Run(st, "collectgarbage()")
			}
		}
	})
}

func TestResumeForPassesValues(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{})
		co := task(e, st, `
			local function spin() for i = 1, 500 do end end
			spin()
			local got = coroutine.yield(...)
			spin()
			got = got .. coroutine.yield()
			spin()
			return got`)
		wantSlice(t, co, 1, paused, "a", "b")
		wantSlice(t, co, 1000, "yielded [a b] <nil>", "unused")
		wantSlice(t, co, 100, paused, "c")
		if _, done, err := co.Resume(t.Context(), "unused"); done || err != nil {
			t.Fatal(done, err)
		}
		wantSlice(t, co, 1000, "done [cd] <nil>", "d")
		if _, _, err := co.ResumeFor(t.Context(), 10); err == nil || !strings.Contains(err.Error(), "cannot resume dead coroutine") {
			t.Errorf("got %v from a dead coroutine", err)
		}
		if _, _, err := task(e, st, "").ResumeFor(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "want 1 or more") {
			t.Errorf("got %v for no steps", err)
		}

		co = task(e, st, "for i = 1, 500 do end\nerror('late')")
		wantSlice(t, co, 100, paused)
		var failure *api.Error
		if _, _, err := co.ResumeFor(t.Context(), 1000); !errors.As(err, &failure) || failure.Line != 2 {
			t.Errorf("got %v, want an error at line 2", err)
		}
	})
}

func TestOtherCallsCannotDisturbAPausedCoroutine(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{})
		co := task(e, st, `
			wrapped = coroutine.wrap(function() inner = coroutine.running() while not go do end return "through" end)
			return wrapped(), coroutine.status(task), coroutine.isyieldable()`)
		wantSlice(t, co, 1000, paused)
		e.Run(st, `
			assert(coroutine.status(task) == "normal" and coroutine.status(inner) == "normal")
			for _, co in ipairs {task, inner} do assert(select(2, coroutine.resume(co)) == "cannot resume non-suspended coroutine") end
			assert(select(2, pcall(wrapped)):find "cannot resume non%-suspended")
			assert(select(2, pcall(coroutine.close, inner)):find "cannot close a normal")
			go = true`)
		if _, _, err := e.Run(st, "return inner").Coroutine().ResumeFor(t.Context(), 10); err == nil {
			t.Error("the host resumed the inner coroutine")
		}
		wantSlice(t, co, 1000, "done [through running true] <nil>")
	})
}

func TestClosingAPausedCoroutine(t *testing.T) {
	const nested = `
		log = ""
		local function guard(name) return setmetatable({}, {__close = function() log = log .. name; (onclose or type)(name) end}) end
		local a <close> = guard "a"
		inner = coroutine.create(function()
			local b <close> = guard "b"
			pcall(function() local c <close> = guard "c" while true do end end)
		end)
		coroutine.resume(inner)`
	const outcome = "collectgarbage() return table.concat({log, coroutine.status(task), coroutine.status(inner)}, ' ')"
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, c := range []struct{ onclose, err, want string }{
			{"", "<nil>", "cba dead dead"},
			{"if name == 'b' then error('bad', 0) end", "bad", "cba dead dead"},
			{"assert(not pcall(coroutine.close, task))", "<nil>", "cba dead dead"},
			{"while true do end", "step limit", "c dead dead"},
		} {
			st := e.State(tycho.Config{Limits: api.Limits{Steps: 10_000}})
			e.Run(st, "function onclose(name) "+c.onclose+" end")
			co := task(e, st, nested)
			wantSlice(t, co, 1000, paused)
			if err, got := co.Close(t.Context()), e.Run(st, outcome).String(); !strings.Contains(fmt.Sprint(err), c.err) || got != c.want {
				t.Errorf("%s: got %q and the error %v, want %q and %s", c.onclose, got, err, c.want, c.err)
			}
		}
		st := e.State(tycho.Config{})
		wantSlice(t, task(e, st, nested), 1000, paused)
		if got := e.Run(st, "assert(coroutine.close(task)) "+outcome).String(); got != "cba dead dead" {
			t.Errorf("coroutine.close left %q", got)
		}
	})
}

func TestOverdrafts(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		list := []int{1, 2, 3}
		st := e.State(tycho.Config{Limits: api.Limits{Steps: 20_000}, Globals: map[string]any{"list": ffi.Ref(&list)}})
		for _, src := range []string{
			`("x"):gsub(".", function() for i = 1, 5000 do end end)`,
			`list[1] = nil for i = 1, 5000 do end list[1] = 7`,
		} {
			co := task(e, st, "stage = 0; "+src+" stage = 1 type(0) stage = 2")
			if wantSlice(t, co, 100, paused); e.Run(st, "return stage").String() != "1" {
				t.Errorf("%s: did not pause at the first step afterwards", src)
			}
			wantSlice(t, co, 100, "done [] <nil>")
		}
		_, _, err := task(e, st, `("x"):gsub(".", function() while true do end end)`).ResumeFor(t.Context(), 100)
		wantIs(t, err, api.ErrSteps)
		// The limit is for each slice.
		if got, pauses := finish(t, task(e, st, "for i = 1, 50000 do end return 'end'"), 20_000); got != "[end]" || pauses != 2 {
			t.Errorf("got %s after %d pauses", got, pauses)
		}
	})
}

func TestBudgetsNest(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: map[string]any{"slice": func(ctx context.Context, co api.Coroutine) (string, error) {
			_, status, err := co.ResumeFor(ctx, 300)
			return status.String(), err
		}}})
		child := e.Run(st, "child = coroutine.create(function() coroutine.wrap(function() for i = 1, 3000 do end end)() end) return child").Coroutine()
		wantSlice(t, child, 300, paused)
		got, pauses := finish(t, task(e, st, "local n = 0 while slice(child) == 'paused' do n = n + 1 end return n"), 500)
		if got != "[9]" || pauses != 4 {
			t.Errorf("got %s after %d pauses", got, pauses)
		}
	})
}

func TestStatsHasTheTimeOfCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Off}}), T: t}
		st := e.State(tycho.Config{Globals: map[string]any{"wait": func(_ context.Context, d time.Duration) { time.Sleep(d) }}})
		f := must(ffi.As[func(context.Context, float64) error](e.Run(st, "wait(2) return function(d) if d > 0 then wait(d) end end")))
		for i := range 1000 {
			// The few long calls come among those that are too brief to be timed.
			wantIs(t, f(t.Context(), float64(i%200/199)), nil)
			time.Sleep(time.Minute)
		}
		if got := st.Stats().Time; got != 7*time.Second {
			t.Errorf("got %v, want 7s", got)
		}
	})
}

func TestDeterministicRulesShowOneNaN(t *testing.T) {
	rules := must(tycho.NewRules[float64, string](engines.Default(t).Engine, "x", tycho.Config{Deterministic: true}))
	rule := must(rules.Compile("nan", `x / x .. " " .. -(x / x)`))
	for range 200 {
		if got := must(rule.Eval(t.Context(), 0)); got != "nan nan" {
			t.Fatalf("got %q", got)
		}
	}
}

func TestTheSandboxHasOnlyTraceback(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		got := e.Run(e.State(tycho.Config{Compat51: true}), `assert(next(debug) == "traceback" and not next(debug, "traceback"))
			local function fail() error "no" end
			return select(2, xpcall(function() fail() end, debug.traceback))`).String()
		if !strings.Contains(got, "test.lua:2: no\nstack traceback:") || !strings.Contains(got, "test.lua:2: in upvalue 'fail'") {
			t.Errorf("got %s", got)
		}
	})
}

// BenchmarkResumeFor reports the time of a run in slices of 50,000 steps over that of an unbroken one.
func BenchmarkResumeFor(b *testing.B) {
	for _, c := range []struct{ name, src string }{
		{"loop", "local x = 0.0 for i = 1, 1e6 do x = x * 0.5 + i end"},
		{"calls", "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end fib(28)"},
		{"entities", `
			local list = {}
			for i = 1, 1000 do list[i] = {x = 0.0, y = 0.0, vx = i / 7, vy = 1.5} end
			local function move(e, dt) e.x, e.y = e.x + e.vx * dt, e.y + e.vy * dt return math.sqrt(e.x * e.x + e.y * e.y) end
			for frame = 1, 300 do for _, e in ipairs(list) do e.far = move(e, 0.016) > 100 end end`},
		{"strings", "local t = {} for i = 1, 2e5 do t[i % 100] = ('%d:%d'):format(i, #t) end"},
	} {
		b.Run(c.name, func(b *testing.B) {
			e := engines.Default(b)
			body := e.Run(e.State(tycho.Config{}), "return function() "+c.src+" end").Function()
			// The best of many runs leaves out compilation, and other work on the machine.
			best := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, steps := range [...]int64{1 << 40, 50_000} {
					co, start := must(body.NewCoroutine()), time.Now()
					finish(b, co, steps)
					best[i] = min(best[i], time.Since(start))
				}
			}
			b.ReportMetric(float64(best[1])/float64(best[0]), "sliced/unbroken")
		})
	}
}

func TestAPauseKeepsTheCauseOfACaughtError(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		causes := map[string]error{"a": errors.New("a"), "b": errors.New("b")}
		st := e.State(tycho.Config{Deterministic: true, Globals: map[string]any{"fail": func(name string) error { return causes[name] }}})
		const src = "local _, err = pcall(fail, ...) for i = 1, 500 do end error(err, 0)"
		a, b := task(e, st, src), task(e, st, src)
		wantSlice(t, a, 100, paused, "a")
		wantSlice(t, b, 100, paused, "b")
		e.Run(st, "collectgarbage()")
		wantSlice(t, a, 100, paused)
		var file bytes.Buffer
		wantIs(t, st.Save(&file, a.Value()), nil)
		_, _, err := e.Restore(&file, tycho.Config{Globals: map[string]any{"fail": func(string) error { return nil }}})
		wantIs(t, err, nil)
		_, kept, err := st.Fork(a.Value(), b.Value())
		wantIs(t, err, nil)
		wantIs(t, kept[1].Coroutine().Close(t.Context()), nil)
		for i, co := range []api.Coroutine{a, b, kept[0].Coroutine()} {
			_, _, err := co.Resume(t.Context())
			wantIs(t, err, causes["aba"[i:i+1]])
		}
	})
}

func TestCopyingAHeadTakesStepsInADeterministicState(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Deterministic: true, Limits: api.Limits{Steps: 20_000}})
	wantIs(t, e.Fail(st, `local s = ("x"):rep(100000) for i = 1, 1000 do local _ = s .. "y" end`), api.ErrSteps)
	e.Run(st, `local s = ("x"):rep(100000) for i = 1, 1000 do s = s .. "y" end`)
}

func TestAFunctionMayFirstBeCalledJustBeforeAPause(t *testing.T) {
	for steps := int64(1); steps < 30; steps++ {
		e := engines.Default(t)
		co := task(e, e.State(tycho.Config{}), "local n = 0 "+strings.Repeat("n = n + (function() return 1 end)() for i = 1, 2 do end ", 20)+"assert(n == 20)")
		finish(t, co, steps)
	}
}
