package tycho_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

const poolSetup = `
	local count = 0
	function bump() count = count + 1 return count end
	list, record, map = {1, 2, 3}, {a = 1}, {[1.5] = "x", [true] = "y"}
	big = {} for i = 1, 500 do big[i] = i end
	weak = setmetatable({}, {__mode = "v"}) weak[1] = list
	final = setmetatable({}, {__gc = function() end})
	counter = coroutine.wrap(function() for i = 1, math.huge do coroutine.yield(i) end end)
	counter()
	math.randomseed(42)

	local function show(t)
		local parts = {}
		for k, v in pairs(t) do parts[#parts + 1] = tostring(k) .. "=" .. tostring(v) end
		return table.concat(parts, ",")
	end
	function snapshot()
		return table.concat({
			bump(), counter(), math.random(1e9), ("x"):upper(), show(list), show(record), show(map), show(big), show(weak),
			show(_G), show(string), show(package.loaded), tostring(getmetatable(record)), tostring(getmetatable(1)),
			tostring(debug.gethook()), tostring(collectgarbage("isrunning")), collectgarbage("incremental"),
		}, "\n")
	end`

var mischief = map[string]string{
	"globals":     "leak = {} bump = nil",
	"upvalues":    "bump() debug.setupvalue(bump, 1, 99)",
	"library":     "string.upper = string.lower; require 'json'; package.loaded.x = 1",
	"tables":      "list[4] = 4 list[1] = nil record.b = {} map[1.5] = nil for i = 1, 900 do big[i] = {} map[-i] = i end",
	"metatables":  "setmetatable(record, {}) debug.setmetatable(1, {}) getmetatable('').__index = {} debug.setmetatable('', nil)",
	"coroutines":  "counter() counter() co = coroutine.wrap(function() coroutine.yield() end) co()",
	"hooks":       "debug.sethook(function() end, 'l')",
	"collector":   "collectgarbage('stop') collectgarbage('incremental')",
	"random":      "math.random() math.randomseed(7)",
	"collections": "list, final = nil collectgarbage() weak[2] = {} for i = 1, 2e3 do record.a = {i} end collectgarbage('step')",
	"finalizers":  "setmetatable(list, {__gc = error}) x = setmetatable({}, {__gc = function() leak = 1 end})",
	"stack":       "local function f(n) return n > 0 and 1 + f(n - 1) or 0 end record.a = f(3000)",
	"error":       "record.a = 2 error({})",
	"steps":       "record.a = 2 coroutine.wrap(function() counter() while true do end end)()",
	"memory":      "for i = 1, 1e9 do big[i] = ('x'):rep(1e5) end",
	"panic":       "record.a = 2 coroutine.wrap(crash)()",
}

func TestPoolUndoesEverything(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		setups := 0
		pool := must(e.NewPool(tycho.Config{
			Deterministic: true, Grants: tycho.GrantDebug, Limits: api.Limits{Steps: 50_000, Memory: 4 << 20},
			Globals: map[string]any{"crash": func() { panic("boom") }},
		}, func(st *tycho.State) error {
			setups++
			e.Run(st, poolSetup)
			return nil
		}))
		snapshot := func() (text string) {
			wantIs(t, pool.Do(func(st *tycho.State) error {
				text = e.Run(st, "return snapshot()").String()
				return nil
			}), nil)
			return text
		}
		want := snapshot()
		for name, src := range mischief {
			prog := e.Program(src)
			for range 3 {
				err := pool.Do(func(st *tycho.State) error {
					_, err := st.Run(t.Context(), prog)
					return err
				})
				if fails := strings.Contains("error steps memory panic", name); fails != (err != nil) {
					t.Errorf("%s: error is %v", name, err)
				}
				if got := snapshot(); got != want {
					t.Fatalf("after %s:\n%s\nwant:\n%s", name, got, want)
				}
			}
		}
		wantText(t, setups, "1")
	})
}

func TestPoolHandles(t *testing.T) {
	e := engines.Default(t)
	var shared, made api.Table
	var lent *tycho.State
	pool := must(e.NewPool(tycho.Config{}, func(st *tycho.State) error {
		shared = st.NewTable()
		return shared.Set("x", 1)
	}))
	wantIs(t, pool.Do(func(st *tycho.State) error {
		lent, made = st, st.NewTable()
		return shared.Set("x", 2)
	}), nil)
	wantIs(t, shared.Set("x", 3), api.ErrHandle)
	wantIs(t, pool.Do(func(st *tycho.State) error {
		st.NewTable() // it takes the place of made
		wantText(t, shared.Get("x"), "1")
		wantIs(t, made.Set(1, 1), api.ErrHandle)
		wantIs(t, lent.SetGlobal("x", 1), api.ErrHandle)
		return st.Close(t.Context())
	}), nil)

	func() {
		defer func() { wantText(t, recover(), "boom") }()
		_ = pool.Do(func(st *tycho.State) error {
			e.Run(st, "leak = 1")
			panic("boom")
		})
	}()
	wantIs(t, pool.Do(func(st *tycho.State) error {
		wantText(t, st.Global("leak"), "nil")
		return nil
	}), nil)
}

func TestStaleHandlesLeaveTheNextBorrowerAlone(t *testing.T) {
	e := engines.Default(t)
	var uses []func() error
	pool := must(e.NewPool(tycho.Config{Globals: map[string]any{"use": func() {
		for _, use := range uses {
			wantIs(t, use(), api.ErrHandle) // ErrBusy would mean that it had tried to enter
		}
	}}}, nil))
	wantIs(t, pool.Do(func(st *tycho.State) error {
		table, f := st.NewTable(), st.Global("print")
		plain, timed := must(ffi.As[func() error](f)), must(ffi.As[func(context.Context, float64) error](f))
		bare := must(ffi.As[func(context.Context) error](f))
		uses = append(uses, plain, func() error { return table.Set(1, 1) },
			func() error { return timed(t.Context(), 1) }, func() error { return bare(t.Context()) })
		return nil
	}), nil)
	wantIs(t, pool.Do(func(st *tycho.State) error {
		_, err := st.Run(t.Context(), e.Program("use()"))
		return err
	}), nil)
}

func TestStepsDoNotDependOnEarlierCalls(t *testing.T) {
	e := engines.Default(t)
	doc := ffi.JSON(`{"list": [` + strings.Repeat("1, ", 1000) + `1], "n": 2}`)
	pool := must(e.NewPool(tycho.Config{Globals: map[string]any{"doc": doc}}, nil))
	var steps []int64
	for range 20 {
		wantIs(t, pool.Do(func(st *tycho.State) error {
			before := st.Stats().Steps
			wantText(t, e.Run(st, "return doc.n + #doc.list"), "1003")
			steps = append(steps, st.Stats().Steps-before)
			return nil
		}), nil)
	}
	if slices.Min(steps) != slices.Max(steps) {
		t.Errorf("steps are %v", steps)
	}
}

type request struct {
	User   string `json:"user"`
	Amount int64  `json:"amount"`
	Owner  *request
	Labels map[string]string
}

func TestPrepareIsolatesGoroutines(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		rule := must(tycho.Prepare[*request, int64](t.Context(), e.Program(`
			local seen = {}
			return function(r)
				seen[#seen + 1] = r.user
				while r.amount % 50 == 0 do cancel() end
				return r.amount + #seen
			end`), tycho.Config{Globals: map[string]any{
			"cancel": func(ctx context.Context) { ctx.Value(t).(context.CancelFunc)() },
		}}))
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for i := range int64(300) {
					ctx, cancel := context.WithCancel(t.Context())
					got, err := rule(context.WithValue(ctx, t, cancel), &request{User: "ann", Amount: i})
					cancel() // too late to matter to anyone
					if i%50 == 0 {
						wantIs(t, err, context.Canceled)
					} else if got != i+1 || err != nil {
						t.Errorf("rule(%d) = %d, %v", i, got, err)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestPrepareErrors(t *testing.T) {
	e := engines.Default(t)
	_, err := tycho.Prepare[int, bool](t.Context(), e.Program("return {}"), tycho.Config{})
	wantText(t, err, "test.lua returned table, want a function")

	_, err = must(tycho.Prepare[int, bool](t.Context(), e.Program("return function() end"), tycho.Config{}))(t.Context(), 1)
	wantText(t, err, "test.lua: want bool, got nil")

	echo := must(tycho.Prepare[ffi.JSON, ffi.JSON](t.Context(), e.Program("return function(e) return {e.a} end"), tycho.Config{}))
	wantText(t, string(must(echo(t.Context(), ffi.JSON(`{"a": {"b": null}}`)))), `[{"b": null}]`)
	_, err = echo(t.Context(), nil)
	wantText(t, err, "invalid JSON at byte 0: unexpected end of JSON input")

	exit := must(tycho.Prepare[bool, int](t.Context(), e.Program("return function(x) if x then exit() end return 1 end"),
		tycho.Config{Globals: map[string]any{"exit": runtime.Goexit}}))
	var wg sync.WaitGroup
	wg.Go(func() { _, _ = exit(t.Context(), true) })
	wg.Wait()
	wantText(t, must(exit(t.Context(), false)), "1")

	refused := errors.New("refused")
	_, err = e.NewPool(tycho.Config{}, func(*tycho.State) error { return refused })
	wantIs(t, err, refused)
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	e := engines.Default(t)
	r := &request{User: "ann", Amount: 5, Owner: &request{User: "bob"}, Labels: map[string]string{"tier": "gold"}}
	rule := must(tycho.Prepare[*request, bool](t.Context(), e.Program(
		`return function(r) return r.user == "ann" and r.amount < 9 and r.Owner.user == "bob" and r.Labels.tier == "gold" end`),
		tycho.Config{Limits: api.Limits{Steps: 100}}))
	st := e.State(tycho.Config{Globals: map[string]any{
		"add":   ffi.Func2(func(a, b int) int { return a + b }),
		"first": func(args []api.Value) (api.Value, error) { return args[0], nil },
	}})
	call := must(ffi.AsFunc1[int, int](e.Run(st, "return function(x) return add(first(x, 2), 1) end")))
	stored := must(ffi.As[func(context.Context, float64) error](e.Run(st, "return function(dt) end")))
	ctx := t.Context()
	for name, f := range map[string]func() bool{
		"rule":   func() bool { return must(rule(ctx, r)) },
		"call":   func() bool { return must(call(ctx, 1000)) == 1001 },
		"stored": func() bool { return stored(ctx, 0.5) == nil },
	} {
		if n := testing.AllocsPerRun(1000, func() {
			if !f() {
				t.Fatal(name, "gave the wrong result")
			}
		}); n != 0 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

// Each call's key lands at the address that the last one's had.
func TestPrepareForgetsKeysByAddress(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		rule := must(tycho.Prepare[string, int](t.Context(), e.Program(`
			local prices = {first_product = 1, other_product = 2}
			return function(name) return prices[name] or 0 end`), tycho.Config{}))
		for i := range 300 {
			name := []string{"never_stocked", "first_product", "other_product"}[i%3]
			if got := must(rule(t.Context(), name)); got != i%3 {
				t.Fatalf("call %d: price of %s is %d", i, name, got)
			}
		}
	})
}
