package debugger_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/lang"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("error is %v, want %v", err, target)
	}
}

func needJIT(t *testing.T) {
	if err := difftest.Eager.Engine().Stats().Unavailable; err != nil {
		t.Skip(err)
	}
}

func show(list []api.Variable, err error) string {
	var words []string
	for _, v := range must(list, err) {
		words = append(words, v.Name+"="+v.Value.String())
	}
	return strings.Join(words, " ")
}

// evaluate returns the results of code, or its error.
func evaluate(f api.Frame, code string) string {
	results, err := f.Evaluate(context.Background(), code)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(results)
}

// stopAt runs src with a breakpoint, and returns its first result.
func stopAt(e engines.Engine, cfg tycho.Config, src string, line int, look func(*api.Stop)) api.Value {
	e.T.Helper()
	st, stops := e.State(cfg), 0
	st.Debug(func(stop *api.Stop) api.Action {
		stops++
		look(stop)
		return api.Continue
	}).Break("test.lua", line)
	result := e.Run(st, src)
	if stops == 0 {
		e.T.Error("it did not stop")
	}
	return result
}

const stepped = `local function leaf(x)
  local y = x + 1
  return y
end
local function tail(x) -- 5
  return leaf(x)
end
local function failing()
  error("no")
end -- 10
local co = coroutine.wrap(function()
  coroutine.yield(1)
  return 2
end)
local a = leaf(leaf(1)) + 1 -- 15
local b = tail(a)
pcall(failing)
co()
co()
table.sort({2, 1}, function(x, y) -- 20
  return x < y
end)
for i = 1, 2 do
  a = a + i
end -- 25
return a`

func TestStepping(t *testing.T) {
	actions := map[rune]api.Action{'i': api.StepIn, 'o': api.StepOver, 'u': api.StepOut}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		prog := e.Program(stepped)
		for _, c := range []struct {
			from         int
			steps, lines string
		}{
			{15, "oooooo", "[15 16 17 18 19 20 22]"},
			{15, "iiiiiiiii", "[15 2 3 2 3 16 6 2 3 17]"},
			{2, "uo", "[2 15 16]"},
			{3, "oo", "[3 16 17]"},
			{6, "o", "[6 17]"},
			{6, "iu", "[6 2 17]"},
			{9, "o", "[9 18]"},
			{9, "u", "[9 18]"},
			{18, "iiii", "[18 12 19 13 20]"},
			{12, "oo", "[12 13 20]"},
			{12, "u", "[12 20]"},
			{21, "o", "[21 23]"},
			{23, "ooooo", "[23 24 23 24 23 26]"},
			{26, "o", "[26 4]"}, // into the host's next call
		} {
			st, lines := e.State(tycho.Config{}), []int{}
			var dbg *api.Debugger
			dbg = st.Debug(func(stop *api.Stop) api.Action {
				dbg.Clear("test.lua", c.from)
				if lines = append(lines, stop.Frames()[0].Line); len(lines) > len(c.steps) {
					return api.Continue
				}
				return actions[rune(c.steps[len(lines)-1])]
			})
			for i := range 5 {
				if i == 3 {
					dbg.Break("./test.lua", c.from)
				}
				want(t, must(st.Run(t.Context(), prog))[0].String(), "7")
			}
			if got := fmt.Sprint(lines); got != c.lines {
				t.Errorf("steps %q went through %s, want %s", c.steps, got, c.lines)
			}
		}
	})
}

func TestScriptHooksSeeNothing(t *testing.T) {
	const src = `local log = {}
debug.sethook(function(event, line) log[#log + 1] = line or event end, "crl", 3)
for i = 1, 3 do
  local x = math.max(i, 2) + #tostring(i)
end
debug.sethook()
return table.concat(log, " ")`
	e := engines.Default(t)
	st, stops := e.State(tycho.Config{Grants: tycho.GrantDebug}), 0
	plain := e.Run(st, src).String()
	st.Debug(func(stop *api.Stop) api.Action {
		stops++
		evaluate(stop.Frames()[0], "tostring(1)")
		return api.StepIn
	}).Pause()
	want(t, e.Run(st, src).String(), plain)
	want(t, stops, 11)
}

func TestConditions(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		modules := fstest.MapFS{"lib/m.lua": {Data: []byte("local limit = 7\nreturn function(n)\nreturn n < limit\nend")}}
		st, seen := e.State(tycho.Config{Modules: modules}), ""
		dbg := st.Debug(func(stop *api.Stop) api.Action {
			seen += fmt.Sprint(show(stop.Frames()[0].Locals()), " ", stop.Err(), ";")
			return api.Continue
		})
		if _, ok := errors.AsType[*lang.Error](dbg.BreakIf("lib/m.lua", 3, "n = 1")); !ok {
			t.Error("a statement was taken as a condition")
		}
		wantIs(t, dbg.BreakIf("lib/m.lua", 3, "n % 100 == limit or n == 150 and n.x"), nil)
		e.Run(st, "local f = require 'lib.m' for i = 1, 200 do f(i) end")
		want(t, seen, "n=7 <nil>;n=107 <nil>;n=150 (debugger):1: attempt to index a number value (upvalue 'n');")
	})
}

func TestReadSetAndEvaluate(t *testing.T) {
	const src = `local fixed, moving = 10, 0
local function inner(a, ...)
  local a, b = a + 1, {}
  moving = moving + 1
  return a + fixed + select("#", ...) + (...)
end
local function outer(i)
  local extra, point = 0, {x = 0}
  return inner(i, 0, nil) + extra + point.x
end
local last
for i = 1, 50 do last = outer(i) end
return last + moving`
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		result := stopAt(e, tycho.Config{}, src, 5, func(stop *api.Stop) {
			frames := stop.Frames()
			top, caller := frames[0], frames[1]
			if evaluate(caller, "i") != "[50]" {
				return
			}
			want(t, fmt.Sprintf("%s %s:%d %s", top.Function, top.Source, top.Line, frames[2].Function), "inner test.lua:5 main chunk")
			want(t, show(top.Locals()), "a=50 a=51 b=table")
			want(t, show(top.Upvalues()), "moving=50 fixed=10 _ENV=table")
			want(t, show(top.VarArgs()), "[1]=0 [2]=nil")
			want(t, evaluate(top, "a, moving, type(b), ..."), "[51 50 table 0 nil]")
			want(t, evaluate(caller, "type(point), a, math.pi // 1"), "[table nil 3.0]")
			want(t, evaluate(top, "a +"), "(debugger):1: unexpected symbol near <eof>")
			want(t, evaluate(top, "local x = = 1"), "(debugger):1: unexpected symbol near '='")
			want(t, evaluate(top, "coroutine.yield()"), "attempt to yield from outside a coroutine")

			wantIs(t, must(top.Locals())[1].Set(1), nil)
			wantIs(t, must(top.Upvalues())[1].Set(api.Int(20)), nil)
			wantIs(t, must(top.VarArgs())[0].Set(300), nil)
			want(t, evaluate(caller, "extra, point.x = 4000, 50000 error('late', 0)"), "late")
			want(t, evaluate(frames[2], "moving = 600000 collectgarbage()"), "[]")
		})
		want(t, result.String(), "654323")
	})
}

func TestEvaluateUsesTheFramesEnvironment(t *testing.T) {
	const src = "x = 'global'\nlocal _ENV = {x = 'own'}\nreturn x"
	result := stopAt(engines.Default(t), tycho.Config{}, src, 3, func(stop *api.Stop) {
		want(t, evaluate(stop.Frames()[0], "x = x .. '!'"), "[]")
	})
	want(t, result.String(), "own!")
}

func TestAStopCostsTheScriptNothing(t *testing.T) {
	const src = "local n = 0\nfor i = 1, 500 do\nn = n + math.abs(i)\nend\nreturn n"
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		cfg := tycho.Config{Limits: api.Limits{Steps: 1005, Memory: 4 << 20}, Globals: map[string]any{"crash": func() { panic("crash") }}}
		plain, st, stops := e.State(cfg), e.State(cfg), 0
		dbg := st.Debug(func(stop *api.Stop) api.Action {
			stops++
			top := stop.Frames()[0]
			want(t, evaluate(top, "local sum = 0 for k = 1, 5000 do sum = sum + i end return sum // i"), "[5000]")
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			_, err := top.Evaluate(ctx, "while true do end")
			wantIs(t, err, context.DeadlineExceeded)
			_, err = top.Evaluate(t.Context(), "('x'):rep(1e8)")
			wantIs(t, err, api.ErrMemory)
			want(t, evaluate(top, "crash()"), "(debugger):1: panic: crash")
			return api.Continue
		})
		dbg.BreakIf("test.lua", 3, "math.abs(i) % 250 == 0")
		want(t, e.Run(st, src), e.Run(plain, src))
		want(t, st.Stats().Steps, plain.Stats().Steps)
		want(t, stops, 2)
		wantIs(t, e.Fail(st, strings.Replace(src, "500", "510", 1)), api.ErrSteps)
	})
}

func TestEndlessConditionIsCutShort(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	var err error
	st.Debug(func(stop *api.Stop) api.Action { err = stop.Err(); return api.Continue }).
		BreakIf("test.lua", 1, "(function() while true do end end)()")
	want(t, e.Run(st, "return 1").String(), "1")
	wantIs(t, err, api.ErrSteps)
}

func TestStopOnErrors(t *testing.T) {
	const prelude = "local function fail(tag)\nlocal t\nreturn t.x\nend\n"
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, c := range []struct{ script, uncaught, all string }{
			{"pcall(fail, 'a') xpcall(fail, type, 'b') fail('c')", "c", "abc"},
			{"coroutine.wrap(function() coroutine.wrap(fail)('a') end)()", "a", "a"},
			{"pcall(coroutine.wrap(fail), 'a')", "", "a"},
			{"pcall(coroutine.resume, coroutine.create(fail), 'a')", "a", "a"},
			{"through(function() fail('a') end)", "a", "a"},
			{"for i = 1, 3 do pcall(fail, i) end", "", "123"},
			{"local function deep(tag) return 1 + deep(tag) end deep('a')", "a", "a"},
			{"while true do end", "", ""},
		} {
			for which, tags := range []string{api.NoErrors: "", api.UncaughtErrors: c.uncaught, api.AllErrors: c.all} {
				cfg := tycho.Config{Limits: api.Limits{Steps: 1000}, Globals: map[string]any{
					"through": func(ctx context.Context, f func(context.Context) error) error { return f(ctx) },
				}}
				if strings.Contains(c.script, "deep") {
					if cfg.Limits.Steps = 0; which != int(api.AllErrors) || !strings.HasSuffix(t.Name(), "off") || testing.Short() {
						continue
					}
				}
				plain, st, seen := e.State(cfg), e.State(cfg), ""
				st.Debug(func(stop *api.Stop) api.Action {
					want(t, stop.Reason(), api.StoppedOnError)
					err, _ := errors.AsType[*api.Error](stop.Err())
					top := stop.Frames()[0]
					want(t, err.Line, top.Line)
					evaluate(top, "error('another')")
					seen += strings.Trim(evaluate(top, "tag"), "[]")
					return api.Continue
				}).StopOnErrors(api.ErrorStops(which))
				_, got := st.Run(t.Context(), e.Program(prelude+c.script))
				_, wanted := plain.Run(t.Context(), e.Program(prelude+c.script))
				want(t, fmt.Sprint(got), fmt.Sprint(wanted))
				st.NewTable().Set(nil, 1) // an error of the host's own
				if seen != tags {
					t.Errorf("%s: ErrorStops %d stopped at %q, want %q", c.script, which, seen, tags)
				}
			}
		}
	})
}

func TestCoroutines(t *testing.T) {
	const src = `local function worker(name) coroutine.yield() return name end
local waiting, dead = coroutine.create(worker), coroutine.create(worker)
coroutine.resume(waiting, "w") coroutine.resume(dead) coroutine.resume(dead)
coroutine.wrap(function(inside)
  return inside
end)(1)
return select(2, coroutine.resume(waiting))`
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		result := stopAt(e, tycho.Config{}, src, 5, func(stop *api.Stop) {
			frames, others := stop.Frames(), stop.Coroutines()
			want(t, fmt.Sprint(len(frames), frames[0].Line, frames[2].Line, len(others)), "3 5 6 1")
			waiting := must(stop.FramesOf(others[0]))
			want(t, waiting[0].Function, "coroutine.yield")
			want(t, evaluate(waiting[1], "name = name .. '!'"), "[]")
		})
		want(t, result.String(), "w!")
		stopAt(e, tycho.Config{}, src, 7, func(stop *api.Stop) {
			waiting := must(stop.FramesOf(stop.Coroutines()[0]))[1]
			name := must(waiting.Locals())[0]
			evaluate(stop.Frames()[0], "coroutine.resume(waiting)")
			wantIs(t, name.Set(1), api.ErrHandle)
		})
	})
}

func TestAPoolKeepsItsDebugger(t *testing.T) {
	e, stops := engines.Default(t), 0
	pool := must(e.NewPool(tycho.Config{}, func(st *tycho.State) error {
		e.Run(st, "co = coroutine.wrap(function(n) coroutine.yield() end) co(1) count = 0\nfunction f()\nreturn count\nend")
		st.Debug(func(stop *api.Stop) api.Action {
			stops++
			want(t, evaluate(must(stop.FramesOf(stop.Coroutines()[0]))[1], "n, count = n + 1, count + n"), "[]")
			return api.Continue
		}).Break("test.lua", 3)
		return nil
	}))
	for range 3 {
		pool.Do(func(st *tycho.State) error {
			want(t, must(st.Global("f").Function().Call(t.Context()))[0].String(), "1")
			return nil
		})
	}
	want(t, stops, 3)
}

func TestBrowsingGoValuesAndJSON(t *testing.T) {
	type item struct {
		Name string `json:"name"`
		Tags []string
	}
	owned := &item{"a", []string{"x", "y", "z"}}
	cfg := tycho.Config{Globals: map[string]any{
		"owned": ffi.Ref(owned), "lent": map[string]int{"a b": 1}, "doc": ffi.JSON(`{"id": 7, "list": [true]}`),
	}}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		owned.Name = "a"
		stopAt(e, cfg, "local a, b, c, d = owned, lent, doc, setmetatable({5, k = 6}, {__pairs = error})\nreturn", 2, func(stop *api.Stop) {
			locals := must(stop.Frames()[0].Locals())
			fields := func(v api.Variable) []api.Variable { return must(stop.Fields(v.Value, 0, 10)) }
			want(t, show(fields(locals[0]), nil), "name=a Tags=userdata")
			want(t, show(stop.Fields(fields(locals[0])[1].Value, 1, 1)), "[2]=y")
			want(t, show(fields(locals[1]), nil), `["a b"]=1`)
			want(t, show(fields(fields(locals[2])[1]), nil), "[1]=true")
			wantIs(t, fields(locals[3])[1].Set("new"), nil)
			want(t, show(fields(locals[3]), nil), "[1]=5 k=new")
			want(t, locals[3].Value.Table().Get("k").String(), "new")
			wantIs(t, fields(locals[0])[0].Set("b"), nil)
			if err := fields(locals[1])[0].Set(2); err == nil || !strings.Contains(err.Error(), "read-only") {
				t.Errorf("setting a read-only map gave %v", err)
			}
		})
		want(t, owned.Name, "b")
	})
}

func TestMisuse(t *testing.T) {
	e := engines.Default(t)
	var kept *api.Stop
	var frame api.Frame
	var local api.Variable
	cfg := tycho.Config{Globals: map[string]any{"nested": func() error { _, err := frame.Locals(); return err }}}
	stopAt(e, cfg, "local t = {}\nreturn", 2, func(stop *api.Stop) {
		kept, frame = stop, stop.Frames()[0]
		local = must(frame.Locals())[0]
		_, err := frame.Evaluate(t.Context(), "nested()")
		wantIs(t, err, api.ErrBusy)
		_, err = stop.FramesOf(local.Value.Coroutine())
		want(t, fmt.Sprint(err), "want thread, got table")
	})
	_, err := frame.Evaluate(t.Context(), "1")
	_, zeroErr := api.Frame{}.Locals()
	for _, err := range []error{err, zeroErr, local.Set(1), local.Value.Table().Get(1).Err(), api.Variable{}.Set(1)} {
		wantIs(t, err, api.ErrHandle)
	}
	want(t, len(kept.Frames()), 0)

	st := e.State(tycho.Config{})
	replaced := st.Debug(func(*api.Stop) api.Action { t.Error("a debugger that was replaced stopped"); return api.Continue })
	dbg := st.Debug(func(*api.Stop) api.Action { panic("in the handler") })
	replaced.Pause()
	e.Run(st, "return")
	replaced.Detach()
	dbg.Pause()
	if _, ok := errors.AsType[*api.Panic](e.Fail(st, "return")); !ok {
		t.Error("the handler's panic was lost")
	}
	want(t, e.Run(st, "return 1").String(), "1")
	wantIs(t, st.Close(t.Context()), nil)
	dbg.Pause()
	st.Debug(nil).Detach()
}
