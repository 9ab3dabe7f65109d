package tycho_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/lang"
)

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("error is %v, want %v", err, target)
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestCompileTakesFilesAsSaved(t *testing.T) {
	e := engines.Default(t)
	err := e.Fail(e.State(tycho.Config{}), "\xef\xbb\xbf#!/usr/bin/env tycho\r\nlocal x = 1\r\nerror('here')")
	wantText(t, err, "test.lua:3: here")

	_, err = e.Compile("bad.lua", []byte("x = 1\nx = = 2"))
	wantText(t, err, "bad.lua:2: unexpected symbol near '='")
	if syntax, ok := errors.AsType[*lang.Error](err); !ok || syntax.Column != 5 || err.(*api.Error).Line != 2 {
		t.Errorf("syntax error is %#v", err)
	}
}

func TestProgramsThatAStateRefuses(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	_, err := st.Run(t.Context(), engines.Default(t).Program("return 1"))
	wantText(t, err, "program was compiled by another Engine")

	trusting := e.State(tycho.Config{Grants: tycho.GrantBinaryChunks})
	dump := e.Run(trusting, "return string.dump(function() return 7 end)").String()
	wantText(t, e.Run(trusting, dump), "7")
	wantText(t, e.Fail(st, dump), "attempt to run a binary chunk without GrantBinaryChunks")
}

func TestGrants(t *testing.T) {
	e := engines.Default(t)
	const probe = `return table.concat({type(io and io.open), type(os.execute), type(os.getenv), type(debug and debug.getlocal)}, " ")`
	for grant, want := range map[tycho.Grant]string{
		0:                      "nil nil nil nil",
		tycho.GrantFiles:       "function nil nil nil",
		tycho.GrantProcesses:   "nil function nil nil",
		tycho.GrantEnvironment: "nil nil function nil",
		tycho.GrantDebug:       "nil nil nil function",
	} {
		wantText(t, e.Run(e.State(tycho.Config{Grants: grant}), probe), want)
	}
	_, err := e.NewState(tycho.Config{Limits: api.Limits{Memory: -2}})
	wantText(t, err, "memory limit is -2, want 0 or more, or api.Unlimited")
	wantIs(t, e.Fail(e.State(tycho.Config{}), `return ("x"):rep(300 << 20)`), api.ErrMemory)
}

func TestModules(t *testing.T) {
	e := engines.Default(t)
	var out strings.Builder
	st := e.State(tycho.Config{
		Stdout:  &out,
		Modules: fstest.MapFS{"a/b.lua": {Data: []byte("return 1")}, "json.lua": {Data: []byte("return 'mine'")}},
		Preload: map[string]any{"text": ffi.Module{"upper": strings.ToUpper, "version": 2}},
	})
	e.Run(st, `local text = require "text"; print(require "a.b", text.upper("x"), text.version, type(text), (require "json"))`)
	wantText(t, &out, "1\tX\t2\ttable\tmine\n")
}

func TestErrors(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: map[string]any{
			"fail":  func() error { return fs.ErrNotExist },
			"crash": func() { panic("boom") },
		}})
		err := e.Fail(st, "local function f()\n  error({code = 7, tags = {'a'}, f = f})\nend\nf()").(*api.Error)
		if want := map[string]any{"code": int64(7), "tags": []any{"a"}, "f": nil}; !reflect.DeepEqual(err.Value, want) ||
			err.Source != "test.lua" || err.Line != 2 || !strings.Contains(err.Traceback, "test.lua:4: in main chunk") {
			t.Errorf("error is %#v", err)
		}
		wantText(t, e.Fail(st, `error(setmetatable({}, {__tostring = function() return "mine" end}))`), "mine")
		wantText(t, e.Fail(st, `local t = {}; t.t = t; error(t)`), "(error object is a table value)")

		wantText(t, e.Run(st, "return select(2, pcall(function() fail() end))"), "test.lua:1: file does not exist")
		wantIs(t, e.Fail(st, "local ok, err = pcall(fail); error(err, 0)"), fs.ErrNotExist)

		for _, src := range []string{"pcall(crash)", "error(setmetatable({}, {__tostring = crash}))"} {
			crash, ok := errors.AsType[*api.Panic](e.Fail(st, src))
			if !ok || crash.Value != "boom" || !strings.Contains(string(crash.Stack), "state_test.go") {
				t.Errorf("%s: panic is %v", src, crash)
			}
		}
		wantText(t, e.Run(st, "return 1 + 1"), "2")
	})
}

func TestLimitsAndCancellation(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const spin = "return pcall(function() while true do end end)"
		st := e.State(tycho.Config{Limits: api.Limits{Steps: 20_000, Memory: 1 << 20}})
		wantIs(t, e.Fail(st, spin), api.ErrSteps)
		wantIs(t, e.Fail(st, `pcall(function() local t = {} for i = 1, 1e4 do t[i] = ("x"):rep(999) end end)`), api.ErrMemory)
		wantIs(t, e.Fail(st, "error(setmetatable({}, {__tostring = function() while true do end end}))"), api.ErrSteps)
		e.Run(st, "for i = 1, 15000 do end")

		ctx, cancel := context.WithCancel(t.Context())
		st = e.State(tycho.Config{Globals: map[string]any{
			"cancel": cancel,
			"wait":   func(ctx context.Context) error { cancel(); return ctx.Err() },
		}})
		_, err := st.Run(ctx, e.Program("cancel() "+spin))
		wantIs(t, err, context.Canceled)
		ctx, cancel = context.WithCancel(t.Context())
		defer cancel()
		_, err = st.Run(ctx, e.Program("return pcall(wait)"))
		wantIs(t, err, context.Canceled)
		wantText(t, e.Run(st, "return 'usable'"), "usable")
	})
}

func TestCallingBack(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		var st *tycho.State
		var earlier context.Context
		one := e.Program("return 1")
		busy := func(ctx context.Context) bool {
			_, err := st.Run(ctx, one)
			return errors.Is(err, api.ErrBusy)
		}
		st = e.State(tycho.Config{Limits: api.Limits{Steps: 50_000}, Globals: map[string]any{
			"plain": func() bool { return busy(t.Context()) && errors.Is(st.Global("x").Err(), api.ErrBusy) },
			"own":   func(ctx context.Context) bool { earlier = ctx; return !busy(context.WithoutCancel(ctx)) },
			"others": func(context.Context) bool {
				return busy(t.Context()) && busy(earlier) && st.Close(t.Context()) == api.ErrBusy
			},
			"call":   func(ctx context.Context, f func(context.Context) error) error { return f(ctx) },
			"ignore": func(ctx context.Context, f func(context.Context) error) { _ = f(ctx) },
			"apply":  func(f func(int) int, x int) int { return f(x) },
			"elsewhere": func(ctx context.Context, f func(context.Context) error) (err error) {
				var wg sync.WaitGroup
				wg.Go(func() { err = f(ctx) })
				wg.Wait()
				return err
			},
		}})
		e.Run(st, `
			assert(plain()) assert(own()) assert(others())
			local thrown = {}
			assert(select(2, pcall(call, function() error(thrown) end)) == thrown)
			assert(select(2, pcall(elsewhere, function() error(thrown) end)) == thrown)
			assert(select(2, pcall(apply, function() error(thrown) end, 1)) == thrown)
			assert(apply(function(x) return apply(function(y) return x * y end, 3) end, 2) == 6)
			local function again() call(again) end
			assert(select(2, pcall(again)):find "stack overflow")`)
		wantIs(t, e.Fail(st, "pcall(ignore, function() while true do end end)"), api.ErrSteps)
	})
}

func TestGoroutinesNeverShareAState(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Globals: map[string]any{"n": 0, "pause": func(context.Context) { runtime.Gosched() }}})
	prog := e.Program("local before = n; pause(); n = before + 1")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for done := 0; done < 200; runtime.Gosched() {
				st.Global("pause").Release()
				if _, err := st.Run(t.Context(), prog); err == nil {
					done++
				} else {
					wantIs(t, err, api.ErrBusy)
				}
			}
		})
	}
	wg.Wait()
	wantText(t, st.Global("n"), "800")
}

func TestGoexitClosesTheState(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, src := range []string{"pcall(exit)", "call(function() call(exit) end)", "pcall(elsewhere, exit)", "call(function() elsewhere(exit) end)"} {
			var wg sync.WaitGroup
			st := e.State(tycho.Config{Globals: map[string]any{
				"exit": runtime.Goexit,
				"call": func(ctx context.Context, f func(context.Context) error) error { return f(ctx) },
				"elsewhere": func(ctx context.Context, f func(context.Context) error) {
					var wg sync.WaitGroup
					wg.Go(func() { _ = f(ctx) })
					wg.Wait()
				},
			}})
			prog := e.Program(src)
			wg.Go(func() {
				_, err := st.Run(t.Context(), prog)
				wantIs(t, err, api.ErrClosed)
			})
			wg.Wait()
			wantIs(t, e.Fail(st, "return 1"), api.ErrClosed)
		}
	})
}

func TestHandles(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st, other := e.State(tycho.Config{}), e.State(tycho.Config{})
		v := e.Run(st, "return {10, 20, name = 'x'}")
		e.Run(st, "collectgarbage()")
		table := v.Table()
		wantIs(t, table.Set(3, 1.5), nil)
		var pairs []string
		wantIs(t, table.Each(func(key, value api.Value) error {
			pairs = append(pairs, fmt.Sprint(key, "=", value))
			return nil
		}), nil)
		wantText(t, fmt.Sprint(pairs, must(table.Len()), table.Get("name")), "[1=10 2=20 3=1.5 name=x] 3 x")
		wantText(t, table.Set(nil, 1), "table index is nil")
		wantText(t, table.Get("name").Table().Get(1).Err(), "want table, got string")

		wantIs(t, other.SetGlobal("t", table), api.ErrHandle)
		wantIs(t, api.Table{}.Set(1, 1), api.ErrHandle)
		v.Release()
		reused := st.NewTable()
		wantIs(t, table.Set(1, 1), api.ErrHandle)

		wantIs(t, st.Close(t.Context()), nil)
		wantIs(t, st.Close(t.Context()), nil)
		wantIs(t, reused.Set(1, 1), api.ErrClosed)
		_, err := ffi.As[int](st.Global("x"))
		wantIs(t, err, api.ErrClosed)
		if st.Stats().AllocatedBytes == 0 {
			t.Error("Close lost the statistics")
		}
	})
}

func TestDroppedHandlesAreReleased(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	e.Run(st, "return setmetatable({}, {__gc = function() freed = true end})")
	for deadline := time.Now().Add(time.Minute); !e.Run(st, "collectgarbage() return freed").Truthy(); runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the object is still alive")
		}
	}
}

func TestDroppedHandlesDoNotFillAState(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // as in a host with a large heap
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		var kept []func() (int, error)
		st := e.State(tycho.Config{Limits: api.Limits{Memory: 1 << 20}, Globals: map[string]any{
			"call": func(f func()) { f() },
			"keep": func(f func() (int, error)) { kept = append(kept, f) },
		}})
		e.Run(st, "keep(function() return 7 end)")
		e.Run(st, "for i = 1, 2000 do local s = ('x'):rep(2000) call(function() return s end) end")
		for range 20 {
			e.Run(st, "return {('x'):rep(200000)}")
		}
		wantText(t, must(kept[0]()), "7")
		wantIs(t, e.Fail(st, "for i = 1, 2000 do local s = ('x'):rep(2000) keep(function() return #s end) end"), api.ErrMemory)
	})
}

func TestCloseRunsFinalizersWithinLimits(t *testing.T) {
	e := engines.Default(t)
	closed := false
	st := e.State(tycho.Config{Limits: api.Limits{Steps: 1000}, Globals: map[string]any{"note": func() { closed = true }}})
	e.Run(st, "keep = setmetatable({}, {__gc = function() note() while true do end end})")
	wantIs(t, st.Close(t.Context()), api.ErrSteps)
	wantText(t, closed, "true")
	wantIs(t, e.Fail(st, "return"), api.ErrClosed)
}

func TestCoroutinesFromGo(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: map[string]any{"wait": func(s float64) ffi.Yield { return ffi.Yield{Value: s} }}})
		body := e.Run(st, `return function(a)
			local guard <close> = setmetatable({}, {__close = function() closed = true end})
			local _, b = pcall(wait, a)
			if not b then error("no b") end
			return a + b
		end`).Function()
		resume := func(co api.Coroutine, args ...any) string { return fmt.Sprint(co.Resume(t.Context(), args...)) }

		co := must(body.NewCoroutine())
		wantText(t, resume(co, 2), "[2.0] false <nil>")
		wantIs(t, co.Close(t.Context()), nil)
		wantText(t, st.Global("closed"), "true")
		wantText(t, resume(co), "[] false cannot resume dead coroutine")

		co = must(body.NewCoroutine())
		wantText(t, resume(co, 2)+resume(co, 3), "[2.0] false <nil>[5] true <nil>")

		co = must(body.NewCoroutine())
		resume(co, 2)
		if _, _, err := co.Resume(t.Context()); err.(*api.Error).Line != 4 {
			t.Errorf("error is %#v", err)
		}
		wantText(t, e.Fail(st, "wait(1)"), "attempt to yield from outside a coroutine")
	})
}

func TestErrorValueOfAGoFunctionIsRaised(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Globals: map[string]any{"raise": func(v any) error { return &api.Error{Value: v} }}})
	wantText(t, e.Run(st, `return select(2, pcall(raise, "text"))`), "text")
	wantText(t, e.Run(st, `return select(2, pcall(raise, {code = 4})).code`), "4")
}
