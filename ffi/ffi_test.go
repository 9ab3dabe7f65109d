package ffi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func as[T any](v api.Value) string {
	x, err := ffi.As[T](v)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(x)
}

type tree struct{ Kids []*tree }

func TestAs(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Limits: api.Limits{Memory: 4 << 20}})
	for _, c := range []struct {
		src     string
		convert func(api.Value) string
		want    string
	}{
		{"return 3.0", as[int], "3"},
		{"return 1.5", as[int], "want int, got number 1.5"},
		{"return 2^63", as[int64], "want int64, got number 9.2233720368548e+18"},
		{"return math.maxinteger", as[uint64], "9223372036854775807"},
		{"return math.maxinteger", as[float64], "want float64, got number 9223372036854775807"},
		{"return 1", as[string], "want string, got number 1"},
		{"return nil", as[bool], "want bool, got nil"},
		{"return nil", as[*bool], "<nil>"},
		{"return 'hi'", as[[]byte], "[104 105]"},
		{"return 'hi'", as[any], "hi"},
		{"return 'hi'", as[error], "hi"},
		{"return 'hi'", as[func()], `want func(), got string "hi"`},
		{"return nil", as[func()], "want func(), got nil"},
		{"return nil", as[*func()], "<nil>"},
		{"return {print, nil, print}", as[[]func()], "[2]: want func(), got nil"},
		{"return {k = {}}", as[map[string]json.RawMessage], fmt.Sprint(map[string]json.RawMessage{"k": []byte("{}")})},
		{"return 'hi'", as[fmt.Stringer], `want fmt.Stringer, got string "hi"`},
		{"return 'hi'", as[ffi.JSON], "[34 104 105 34]"},
		{"return 0.001", as[time.Duration], "1ms"},
		{"return {}", as[time.Time], "want time.Time, got table"},
		{"return {1, 2}", as[[3]int], "want [3]int, got 2 items"},
		{"return {[2.5] = {true}}", as[any], "map[2.5:[true]]"},
		{"return {[{}] = 1}", as[any], "bad key: a table cannot be a key of map[any]any"},
		{"return {[60] = 1, ['1m'] = 2}", as[map[time.Duration]int], `bad key: "1m" is the same time.Duration as another key`},
		{"return {print}", as[[]api.Value], "[function]"},
		{"local t = {} t.Kids = {t} return t", as[tree], "Kids[1]: table contains itself"},
		{"local t = {} for i = 1, 1e4 do t = {t} end return t", as[any],
			strings.Repeat("[1]", 16) + "...: value is nested more than 1000 deep"},
		{"local t = {} for i = 1, 60 do t = {t, t} end return t", as[any], "memory limit exceeded"},
		{"local t = {} for i = 1, 60 do t = {t, t} end return t", as[ffi.JSON], "memory limit exceeded"},
	} {
		if got := c.convert(e.Run(st, c.src)); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", c.src, got, c.want)
		}
	}
}

func TestLuaFunctionsInGo(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{})
		v := e.Run(st, "return function(a, ...) return a .. select('#', ...), assert(...) end")
		f, _ := ffi.As[func(context.Context, string, ...int) (string, *int, error)](v)
		two, _ := ffi.AsFunc2[string, Vec, string](v)
		plain, _ := ffi.As[func(string) string](v)
		v.Release() // each has a handle of its own

		if text, n, err := f(t.Context(), "n", 5, 6); text != "n2" || *n != 5 || err != nil {
			t.Errorf("got %v, %v, %v", text, n, err)
		}
		if text, n, err := f(t.Context(), "n"); text != "" || n != nil || err == nil {
			t.Errorf("got %v, %v, %v", text, n, err)
		}
		if text, err := two(t.Context(), "n", Vec{}); text != "n1" || err != nil {
			t.Errorf("got %v, %v", text, err)
		}
		defer func() {
			if err, ok := recover().(*api.Error); !ok || err.Line != 1 {
				t.Errorf("panic is %v", err)
			}
		}()
		plain("n")
	})
}

func TestValuesThatCannotConvert(t *testing.T) {
	e := engines.Default(t)
	var self any
	self = &self
	module := ffi.Module{}
	module["again"] = module
	for want, values := range map[string][]any{
		"contains itself":                    {self, module},
		"cannot convert":                     {make(chan int), 1i, ffi.Yield{}},
		"ffi.Ref wants a map, a slice, or a": {ffi.Ref(Vec{}), ffi.Ref(new(int)), ffi.Ref(nil)},
	} {
		for _, x := range values {
			if err := e.State(tycho.Config{}).SetGlobal("x", x); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%T: error is %v, want %s", x, err, want)
			}
		}
	}
}

func TestNewStateNamesTheGlobalAtFault(t *testing.T) {
	_, err := engines.Default(t).NewState(tycho.Config{Globals: map[string]any{"a": 1, "done": make(chan int), "z": 2}})
	if want := `global "done": cannot convert chan int to a Lua value`; fmt.Sprint(err) != want {
		t.Errorf("error is %v, want %s", err, want)
	}
}

func TestScalarValues(t *testing.T) {
	e := engines.Default(t)
	v := e.Run(e.State(tycho.Config{}), "return ('%s %s %s %q'):format(...)", api.Bool(false), api.Int(1), api.Float(1), api.String("a"))
	if want := `false 1 1.0 "a"`; v != api.String(want) {
		t.Errorf("got %v, want %s", v, want)
	}
}

func TestGoMemoryIsCharged(t *testing.T) {
	e := engines.Default(t)
	type blob struct{ Data []byte }
	run := func(src string) error {
		_, err := e.State(tycho.Config{Limits: api.Limits{Memory: 2 << 20}, Globals: map[string]any{
			"rw":     ffi.Ref(newWorld()),
			"many":   ffi.Ref(pointersTo(make([]Vec, 50_000))),
			"log":    ffi.Ref(new(make([]int, 1<<19))),
			"ints":   func() []int { return make([]int, 10_000) },
			"blob":   func() *blob { return &blob{make([]byte, 100_000)} },
			"same":   func(x any) any { return x },
			"take":   func(...string) {},
			"parse":  func(text string) ffi.JSON { return ffi.JSON(text) },
			"ticker": func() iter.Seq[int] { return func(yield func(int) bool) { yield(1) } },
		}}).Run(t.Context(), e.Program("local t, big = {}, ('x'):rep(1e5) "+src))
		return err
	}
	for _, src := range []string{
		"for i = 1, 1e3 do t[i] = ints() end",
		"for i = 1, 1e3 do t[i] = blob() end",
		"for i = 1, 1e3 do t[i] = big end take(table.unpack(t))",
		"for i = 1, 1e3 do t[i] = big end return table.unpack(t)",
		"for i = 1, 1e3 do t[i] = big end require('json').encode(t)",
		"for i = 1, 1e3 do t[i] = ticker() end",
		"for i = 1, 1e6 do rw.Counts[i] = i end",
		"local tags = rw.Entities[1].Tags for i = 1, 1e3 do tags[#tags + 1] = big end",
		"for i = 1, 1e3 do rw.Extra = {big, rw.Extra} end",
		"for i = 1, 1e3 do rw.Extra = {big} t[i] = rw.Extra end",
		"for i = 1, 1e3 do rw.Entities[1].name = big rw.Entities[i + 2] = rw.Entities[1] end",
		"for i = 1, 1e3 do rw.ByName.x = {name = big} t[i] = rw.ByName.x rw.ByName.x = nil end",
		"local e = rw.Entities[1] for i = 1, 1e5 do e.Target = {Target = e.Target} end",
		"for i = 1, 12 do rw.Extra = {big, rw.Extra} end for i = 1, 12 do t[i] = big .. i end",
		"local e = rw.Entities for i = 1, 1e4 do t[i] = '' end e[1].Tags = t for i = 3, 99 do e[i] = {Tags = {table.unpack(t)}} end",
		"for i = 1, 99 do rw.Counts = {} t[i] = same(rw.Counts) for k = 1, 1e4 do rw.Counts[k] = 1 end for k = 1, 1e4 do rw.Counts[k] = nil end end",
		"return #parse('[' .. ('0,'):rep(2e5) .. '0]')",
		"require('json').decode('[' .. ('[],'):rep(2e5) .. '0]')",
	} {
		if err := run(src); !errors.Is(err, api.ErrMemory) {
			t.Errorf("%s: error is %v", src, err)
		}
	}
	for _, garbage := range []string{
		"for i = 1, 300 do t[1], t[2] = ints(), blob() take(big) end",
		"for i = 1, 100 do rw.Entities[1].name, rw.Extra = big, {big} end",
		"for i = 1, 100 do rw.Entities[1].name = big rw.Entities[1].name = '' end",
		"for i = 1, 100 do rw.Extra = {big} t[1] = rw.Extra end",
		"for i = 1, 1e4 do rw.Entities[1].Tags = {big:sub(1, 300)} rw.Entities[1].Tags = nil end",
		"for i = 1, 12 do rw.Extra = {big, rw.Extra} end rw.Extra = nil collectgarbage() for i = 1, 12 do t[i] = big .. i end",
		"for i = 1, 1e5 do rw.Counts[i] = i rw.Counts[i] = nil end",
		"for i = 1, 1e5 do local tags = rw.Entities[1].Tags tags[3] = 'c' tags[3] = nil end",
		"for i = 1, 1e3 do rw.Entities[1].Tags = nil for k = 1, 100 do rw.Entities[1].Tags[k] = '' end end",
		"for i = 1, 100 do log[#log + 1] = i end",
		"for i = 1, #many do many[i].X = i end",
	} {
		if err := run(garbage); err != nil {
			t.Errorf("%s: %v", garbage, err)
		}
	}
}

func pointersTo[T any](items []T) (pointers []*T) {
	for i := range items {
		pointers = append(pointers, &items[i])
	}
	return pointers
}

func TestJSONArraysIterateInLinearSteps(t *testing.T) {
	e := engines.Default(t)
	steps := func(n int) int64 {
		st := e.State(tycho.Config{})
		doc := ffi.JSON(`{"items": [` + strings.Repeat(`{"n": 1}, `, n-1) + `{"n": 1}]}`)
		sum, _ := e.Run(st, "local doc, sum = ..., 0 for i = 1, #doc.items do sum = sum + doc.items[i].n end return sum", doc).Int()
		if sum != int64(n) {
			t.Errorf("sum is %d, want %d", sum, n)
		}
		return st.Stats().Steps
	}
	if small, large := steps(1000), steps(10_000); large > 11*small {
		t.Errorf("ten times the items took %d steps, against %d", large, small)
	}
}

func TestIteratorsEndWithTheirState(t *testing.T) {
	e := engines.Default(t)
	running := 0
	cfg := tycho.Config{Limits: api.Limits{Steps: 1000}, Globals: map[string]any{
		"endless": iter.Seq[int](func(yield func(int) bool) {
			for running++; yield(1); {
			}
			running--
		}),
		"broken": iter.Seq[int](func(func(int) bool) { panic("boom") }),
	}}
	rule, _ := tycho.Prepare[int, int](t.Context(), e.Program("return function() for _ in endless() do end end"), cfg)
	if _, err := rule(t.Context(), 0); !errors.Is(err, api.ErrSteps) || running != 0 {
		t.Errorf("error is %v, with %d running", err, running)
	}
	st := e.State(cfg)
	if p, ok := errors.AsType[*api.Panic](e.Fail(st, "for _ in broken() do end")); !ok || p.Value != "boom" {
		t.Errorf("panic is %v", p)
	}
	e.Run(st, "kept = endless() kept()")
	if err := st.Close(t.Context()); err != nil || running != 0 {
		t.Errorf("error is %v, with %d running", err, running)
	}
}

func TestAdaptersCanCallWhatATableHolds(t *testing.T) {
	type job struct{ Steps []func() int }
	eachHot(t, func() map[string]any {
		return map[string]any{"run": ffi.Func1(func(j *job) int { return j.Steps[0]() })}
	}, "assert(run{Steps = {function() return 7 end}} == 7)")
}
