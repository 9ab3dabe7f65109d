package ffi_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type calleePoint struct{ X, Y float64 }

type calleeUnit struct {
	Name string
	HP   int
}

func luaFunc[F any](e engines.Engine, st *tycho.State, src string) F {
	e.T.Helper()
	f, err := ffi.As[F](e.Run(st, "return "+src))
	if err != nil {
		e.T.Fatal(err)
	}
	return f
}

func TestLuaFunctionAsAnyGoType(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const echo = "function(...) return ... end"
		st, ctx := e.State(tycho.Config{}), t.Context()
		unit, long, when := &calleeUnit{"orc", 3}, strings.Repeat("x", 5000), time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("X", 3600))
		for range 3 {
			for _, c := range []struct{ got, want string }{
				{fmt.Sprint(luaFunc[func(int8, uint16, float32, bool) (int8, uint16, float32, bool)](e, st, echo)(-3, 65535, 1.5, true)), "-3 65535 1.5 true"},
				{fmt.Sprint(luaFunc[func(context.Context, *calleeUnit, string) (string, int, error)](e, st, "function(u, s) return u.Name .. s, u.HP end")(ctx, unit, "!")), "orc!3 <nil>"},
				{fmt.Sprint(luaFunc[func(*calleeUnit) *calleeUnit](e, st, echo)(nil)), "<nil>"},
				{fmt.Sprint(luaFunc[func(calleeUnit) calleeUnit](e, st, echo)(*unit)), "{orc 3}"},
				{fmt.Sprint(luaFunc[func(calleePoint) (calleePoint, calleePoint)](e, st, "function(p) return p, {X = p.Y} end")(calleePoint{1, 2})), "{1 2} {2 0}"},
				{fmt.Sprint(luaFunc[func(time.Time, time.Duration) (time.Time, time.Duration)](e, st, echo)(when, time.Second)), "2026-03-01 12:00:00 +0100 X 1s"},
				{fmt.Sprint(luaFunc[func(string) string](e, st, echo)(long) == long), "true"},
				{fmt.Sprint(luaFunc[func([]int, map[string]int, any) ([]int, map[string]int, any)](e, st, echo)([]int{1}, map[string]int{"a": 2}, "z")), "[1] map[a:2]z"},
				{fmt.Sprint(luaFunc[func(string, ...int) int](e, st, "function(...) return select('#', ...) end")("a", 1, 2)), "3"},
				{fmt.Sprint(luaFunc[func([3]int) [3]int](e, st, echo)([3]int{1, 2, 3})), "[1 2 3]"},
				{fmt.Sprint(luaFunc[func() (int, *int, any)](e, st, "function() return 1 end")()), "1 <nil> <nil>"},
				{fmt.Sprint(luaFunc[func() (int, string, error)](e, st, "function() return 1, 2 end")()), "0want string, got number 2"},
				{fmt.Sprint(luaFunc[func(uint64) (bool, error)](e, st, "function() error('no', 0) end")(1)), "false no"},
			} {
				if runtime.GC(); c.got != c.want {
					t.Errorf("got %s, want %s", c.got, c.want)
				}
			}
		}
	})
}

func TestLuaFunctionWithoutAnErrorResultPanics(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	f := luaFunc[func(int) int](e, st, "function(n) return 10 // n end")
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "divide by zero") || f(5) != 2 {
			t.Errorf("the panic is %s; want the script's error, and a State that still works", got)
		}
	}()
	f(0)
}

func TestCallsOfLuaFunctionsAllocateNothing(t *testing.T) {
	e := engines.Default(t)
	st, unit, ctx := e.State(tycho.Config{}), &calleeUnit{"orc", 3}, t.Context()
	f := luaFunc[func(context.Context, *calleeUnit, string, calleePoint) (string, float64, error)](e, st, "function(u, s, p) return s, u.HP * p.X end")
	if allocs := testing.AllocsPerRun(5000, func() {
		if s, x, err := f(ctx, unit, "hit", calleePoint{2, 0}); s != "hit" || x != 6 || err != nil {
			t.Fatal(s, x, err)
		}
	}); allocs > 0 && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		t.Errorf("%v allocations for each call, want none", allocs)
	}
}

// Each call here but the first follows another, and so may take the State to be as that left it.
func TestCallsInARowGiveWhatSingleCallsDo(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st, ctx := e.State(tycho.Config{Limits: api.Limits{Steps: 5000}}), t.Context()
		type step = func(context.Context, any) (int, error)
		usual := luaFunc[step](e, st, "function(n) return n + 1 end")
		cases := []struct {
			source string
			arg    any
			want   string
		}{
			{"function(n) return n * 2 end", 4, "8 <nil>"},
			{"math.abs", -4, "4 <nil>"},
			{"function(n) return select(2, pcall(string.gsub, 'x', '.', function() error(n) end)) end", 7, "7 <nil>"},
			{"function() pcall(string.rep) return 'seven' end", 0, "0 want int, got string"},
			{"function() return 0 end", make(chan int), "0 cannot convert chan int"},
			{"function() local function f(n) return n > 0 and f(n - 1) + 1 or 0 end collectgarbage() return f(2000) end", 0, "2000 <nil>"},
			{"function() while true do end end", 0, "step limit exceeded"},
			{"function() for _ = 1, 4900 do end return 1 end", 0, "1 <nil>"},
		}
		var functions []step
		for _, c := range cases {
			functions = append(functions, luaFunc[step](e, st, c.source))
		}
		for range 3 {
			for i, c := range cases {
				for k := range 20 {
					if n, err := usual(ctx, k); n != k+1 || err != nil {
						t.Fatalf("before %s: got %d, %v; want %d", c.source, n, err, k+1)
					}
				}
				if got := fmt.Sprintln(functions[i](ctx, c.arg)); !strings.Contains(got, c.want) {
					t.Errorf("%s: got %s, want %s", c.source, got, c.want)
				}
			}
		}
	})
}
