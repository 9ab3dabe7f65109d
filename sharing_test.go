package tycho_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type values = map[string]any

// together calls f on n goroutines, and waits for them.
func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

// meeting returns a function that returns once n goroutines have called it.
func meeting(n int) func() {
	var wg sync.WaitGroup
	wg.Add(n)
	return func() { wg.Done(); wg.Wait() }
}

func TestCallsThatShareARefTakeTurns(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		hits := map[string]int{}
		ref := ffi.Ref(hits)
		const bump = "local n = h.n or 0 pause() h.n = n + 1"
		rule := func(cfg tycho.Config, find string) func() error {
			cfg.Globals["pause"] = runtime.Gosched
			f := prepare[any, struct{}](e, cfg, "local h = "+find+" "+bump)
			return func() error { _, err := f(t.Context(), values{"hits": ref}); return err }
		}
		keep, again := e.Program("h = get()"), e.Program(bump)
		pooled := func(setup func(*tycho.State) error, progs ...*tycho.Program) func() error {
			pool := must(e.NewPool(tycho.Config{Globals: values{"pause": runtime.Gosched, "get": func() any { return ref }}}, setup))
			return func() error {
				return pool.Do(func(st *tycho.State) error {
					for _, prog := range progs {
						must(st.Run(t.Context(), prog))
					}
					return nil
				})
			}
		}
		calls := []func() error{
			rule(tycho.Config{Globals: values{"hits": ref}}, "hits"),
			rule(tycho.Config{Globals: values{"env": values{"hits": ffi.Ref(hits)}}}, "env.hits"),
			rule(tycho.Config{Globals: values{}, Preload: values{"m": ffi.Module{"hits": ref}}}, "require('m').hits"),
			rule(tycho.Config{Globals: values{"get": func() any { return ref }}}, "get()"),
			rule(tycho.Config{Globals: values{}}, "req.hits"),
			pooled(func(st *tycho.State) error { return st.SetGlobal("h", ref) }, again),
			pooled(nil, keep, again),
		}
		together(2*len(calls), func(i int) {
			for range 30 {
				wantIs(t, calls[i%len(calls)](), nil)
			}
		})
		wantText(t, hits["n"], fmt.Sprint(2*len(calls)*30))
	})
}

func TestCallsThatShareNothingRunAtOnce(t *testing.T) {
	type own struct{ N int }
	e := engines.Default(t)
	globals := values{"meet": meeting(3), "fresh": func() any { return ffi.Ref(new(own)) }, "none": ffi.Ref([]int{})}
	pool := must(e.NewPool(tycho.Config{Globals: globals}, func(st *tycho.State) error { return st.SetGlobal("mine", ffi.Ref(new(own))) }))
	together(3, func(int) {
		wantIs(t, pool.Do(func(st *tycho.State) error {
			wantText(t, e.Run(st, "mine.N = mine.N + 1 fresh().N = 1; (...).N = 1 meet() return mine.N", ffi.Ref(new(own))), "1")
			return nil
		}), nil)
	})
}

func TestWaitForSharedDataHeedsTheContext(t *testing.T) {
	e, ref := engines.Default(t), ffi.Ref(map[string]int{})
	inside, leave := make(chan bool), make(chan bool)
	out := writerFunc(func(p []byte) (int, error) { inside <- true; <-leave; return len(p), nil })
	holder := prepare[int, struct{}](e, tycho.Config{Stdout: out, Globals: values{"hits": ref}}, "print(1)")
	waiters := []func(context.Context, int) (struct{}, error){
		prepare[int, struct{}](e, tycho.Config{Globals: values{"hits": ref}}, ""),
		prepare[int, struct{}](e, tycho.Config{Preload: values{"hits": ref}}, "pcall(require, 'hits')"),
		prepare[int, struct{}](e, tycho.Config{Stdout: out}, "print(2)"),
		holder, // in a new State
	}
	var wg sync.WaitGroup
	wg.Go(func() { must(holder(t.Context(), 0)) })
	<-inside
	for _, waiter := range waiters {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := waiter(cancelOnWait{ctx, cancel}, 0)
		wantIs(t, err, context.Canceled)
	}
	close(leave)
	wg.Wait()
	must(waiters[0](t.Context(), 0))
}

// A cancelOnWait ends as soon as somebody waits for that.
type cancelOnWait struct {
	context.Context
	cancel func()
}

func (c cancelOnWait) Done() <-chan struct{} {
	go c.cancel()
	return c.Context.Done()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestNestedCallsShareARef(t *testing.T) {
	e := engines.Default(t)
	var rule func(context.Context, int) (struct{}, error)
	for name, c := range map[string]struct {
		nest  any
		calls int
	}{
		"context":    {func(ctx context.Context, n int) { must(rule(ctx, n)) }, 3},
		"no context": {func(n int) { must(rule(t.Context(), n)) }, 3},
		"fan out":    {func(ctx context.Context, n int) { together(2, func(int) { must(rule(ctx, n)) }) }, 7},
		"iterator": {func(n int) iter.Seq[int] {
			return func(yield func(int) bool) { must(rule(t.Context(), n)); yield(1) }
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			hits := map[string]int{"n": 0}
			rule = prepare[int, struct{}](e, tycho.Config{Globals: values{"hits": ffi.Ref(hits), "nest": c.nest}},
				"hits.n = hits.n + 1 local more = req > 0 and nest(req - 1) if more then for _ in more do end end hits.n = hits.n + 1")
			together(3, func(int) {
				for range 20 {
					must(rule(t.Context(), 2))
				}
			})
			wantText(t, hits["n"], fmt.Sprint(3*20*2*c.calls))
		})
	}

	hits := map[string]int{"n": 0}
	var pool *tycho.Pool
	var do func(depth int) error
	do = func(depth int) error {
		return pool.Do(func(st *tycho.State) error {
			if e.Run(st, "hits.n = hits.n + 1 if ... > 0 then nest(... - 1) end", depth); depth > 0 {
				return do(depth - 1)
			}
			return nil
		})
	}
	pool = must(e.NewPool(tycho.Config{Globals: values{"hits": ffi.Ref(hits), "nest": do}}, nil))
	together(3, func(int) { wantIs(t, do(2), nil) })
	wantText(t, hits["n"], "21")
}

func TestCallThatOutlivesItsGoFunctionTakesItsTurn(t *testing.T) {
	hits := map[string]int{"n": 0}
	var wg sync.WaitGroup
	var rule func(context.Context, bool) (struct{}, error)
	spawn := func(ctx context.Context) {
		wg.Go(func() { must(rule(ctx, false)) })
		runtime.Gosched()
	}
	rule = prepare[bool, struct{}](engines.Default(t), tycho.Config{Globals: values{"hits": ffi.Ref(hits), "spawn": spawn, "pause": runtime.Gosched}},
		"for i = 1, req and 50 or 1 do if req then spawn() end local n = hits.n pause() hits.n = n + 1 end")
	must(rule(t.Context(), true))
	wg.Wait()
	wantText(t, hits["n"], "100")
}

func TestRefsInAnyOrderDoNotDeadlock(t *testing.T) {
	e := engines.Default(t)
	accounts := make([]struct{ N int }, 4)
	account := func(i int) any { runtime.Gosched(); return ffi.Ref(&accounts[i%len(accounts)]) }
	var rule func(context.Context, int) (struct{}, error)
	rule = prepare[int, struct{}](e, tycho.Config{Globals: values{
		"account": account, "nest": func(ctx context.Context) { together(2, func(i int) { must(rule(ctx, i)) }) },
	}}, "for i = 1, 3 do local a = account(math.random(99)) a.N = a.N + 1 if i == 2 and req == 2 then nest() end end")
	together(6, func(i int) {
		for range 100 {
			must(rule(t.Context(), i))
		}
	})
	sum := 0
	for _, a := range accounts {
		sum += a.N
	}
	wantText(t, sum, fmt.Sprint((6+2)*100*3))
}

func TestEveryEndOfACallReleasesItsRefs(t *testing.T) {
	rule := prepare[string, struct{}](engines.Default(t), tycho.Config{Globals: values{
		"hits": ffi.Ref(map[int]int{}), "crash": func() { panic("boom") }, "exit": runtime.Goexit,
	}}, "_G[req]()")
	for _, name := range []string{"error", "crash", "exit"} {
		together(1, func(int) {
			if _, err := rule(t.Context(), name); err == nil {
				t.Errorf("%s did not fail", name)
			}
		})
		must(rule(t.Context(), "print"))
	}
}

func TestSharedWriterGetsWholeLines(t *testing.T) {
	e := engines.Default(t)
	var buffer bytes.Buffer
	var out io.Writer = struct{ io.Writer }{writerFunc(func(p []byte) (int, error) { runtime.Gosched(); return buffer.Write(p) })}
	const body = `warn "@on"
		local word = setmetatable({}, {__tostring = function() return "b" end})
		for i = 1, 10 do print("a", word) warn("c", "d") end
		print(("e"):rep(20000))`
	rules := []func(context.Context, int) (struct{}, error){
		prepare[int, struct{}](e, tycho.Config{Stdout: out, Stderr: out}, body),
		prepare[int, struct{}](e, tycho.Config{Stdout: out, Stderr: out, Grants: tycho.GrantFiles},
			body+` for i = 1, 100 do io.write(("f"):rep(99), "g", "\n") end`),
	}
	together(4, func(i int) {
		for range 10 {
			must(rules[i%2](t.Context(), 0))
		}
	})
	lines := map[string]int{}
	shorten := strings.NewReplacer(strings.Repeat("e", 20000), "E", strings.Repeat("f", 99), "F", "\n", "")
	for line := range strings.Lines(buffer.String()) {
		lines[shorten.Replace(line)]++
	}
	wantText(t, lines, "map[E:40 Fg:2000 Lua warning: cd:400 a\tb:400]")
}

// Machine code finds what another goroutine has linked by a load that the race detector cannot see.
func TestFirstCallsFromManyGoroutines(t *testing.T) {
	const functions, goroutines = 60, 4
	src := "local all = {}\n" + strings.Repeat(`all[#all + 1] = function(n)
		local t = {text = "a1", n = n}
		local function outer() return function() return t.text:match("%d+") + t.n end end
		return outer()()
	end
`, functions) + "local sum = 0 for _, f in ipairs(all) do sum = sum + f(1) end return sum"
	eng := tycho.New(tycho.Options{})
	for range 20 {
		prog, meet := must(eng.Compile("first.lua", []byte(src))), meeting(goroutines)
		together(goroutines, func(int) {
			st := must(eng.NewState(tycho.Config{}))
			meet()
			if results, err := st.Run(t.Context(), prog); err != nil || results[0].String() != fmt.Sprint(2*functions) {
				t.Errorf("got %v, %v", results, err)
			}
		})
	}
}
