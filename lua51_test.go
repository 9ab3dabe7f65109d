package tycho_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

func newState51(t *testing.T, options jit.Options, cfg tycho.Config) (*tycho.Engine, *tycho.State) {
	t.Helper()
	eng := tycho.New(tycho.Options{Language: lang.Lua51, JIT: options})
	st, err := eng.NewState(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return eng, st
}

type ledger struct {
	ID       int64
	Unsigned uint64
	Pointer  *int64
	Any      any
	List     []int64
	Array    [1]int64
	Values   map[string]int64
	Keys     map[int64]bool
	Doc      ffi.JSON
	Text     string
}

func (l *ledger) GetID() int64 { return l.ID }

func (l *ledger) set(n int64) {
	text := fmt.Sprintf(`{"n":%d}`, n)
	*l = ledger{n, uint64(n), &n, n, []int64{n}, [1]int64{n}, map[string]int64{"n": n}, map[int64]bool{n: true}, ffi.JSON(text), text}
}

var ledgerReads = []string{"l.ID", "l.Unsigned", "l.Pointer", "l.Any", "l.List[1]", "l.Array[1]", "l.Values.n", "(next(l.Keys))", "l.Doc.n", "l:GetID()"}

const unsafeInteger, largeExactInteger = 1<<53 + 1, 1 << 60

func TestLua51RoundsNoGoInteger(t *testing.T) {
	reads := append(slices.Clone(ledgerReads), "n", "get()", "copy()[1]", "json.decode(l.Text).n", "unpack(l.List)", "each()()",
		"(function() for _, v in ipairs(l.List) do return v end end)()", "(function() for _, v in pairs(l.Values) do return v end end)()")
	for _, options := range []jit.Options{{Mode: jit.Off}, {}, {Mode: jit.Eager, Threshold: 5}} {
		for _, read := range reads {
			l := new(ledger)
			eng, st := newState51(t, options, tycho.Config{Globals: map[string]any{
				"l": l, "get": func() int64 { return l.ID }, "copy": func() any { return ffi.Copy(l.List) },
				"each": func() any { return slices.Values(l.List) },
			}})
			f, err := ffi.AsFunc1[int64, string](runIn(t, eng, st, `local json = require "json"
				return function(n) local v = `+read+`; return ("%.0f %.0f"):format(v, v + 1) end`)[0])
			if err != nil {
				t.Fatal(err)
			}
			call := func(n int64) (string, error) {
				if l.set(n); read != "n" {
					n = 0
				}
				return f(t.Context(), n)
			}
			for i := range int64(20) {
				if got, err := call(i); err != nil || got != fmt.Sprint(i, i+1) {
					t.Fatalf("%s: got %q, %v for %d", read, got, err, i)
				}
			}
			if options.Mode == jit.Eager && eng.Stats().Unavailable == nil && st.Stats().NativeSteps == 0 {
				t.Errorf("%s: no machine code ran", read)
			}
			if got, err := call(unsafeInteger); err == nil || !strings.Contains(err.Error(), fmt.Sprint(unsafeInteger)) {
				t.Errorf("%s, %v: got %q, %v, want an error", read, options.Mode, got, err)
			}
			if got, err := call(largeExactInteger); err != nil || got != fmt.Sprint(largeExactInteger, largeExactInteger) {
				t.Errorf("%s, %v: got %q, %v, want a float", read, options.Mode, got, err)
			}
		}
	}
}

func TestLua51Rules(t *testing.T) {
	rules, err := tycho.NewRules[*ledger, string](tycho.New(tycho.Options{Language: lang.Lua51}), "l", tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	eval := func(source string, n int64) (string, error) {
		rule, err := rules.Compile("rule", source)
		if err != nil {
			return "", err
		}
		l := new(ledger)
		l.set(n)
		return rule.Eval(t.Context(), l)
	}
	for _, read := range ledgerReads {
		if got, err := eval(read+` > 0 and "yes" or "no"`, unsafeInteger); err == nil || !strings.Contains(err.Error(), fmt.Sprint(unsafeInteger)) {
			t.Errorf("%s: got %q, %v, want an error", read, got, err)
		}
	}
	for source, want := range map[string]string{
		`l.ID / 2 .. ""`: "20", `tostring(l.ID * 1e3)`: "40000", `tostring(l.ID * 3037000500 * 3037000500)`: "3.6893488148001e+20",
		`l.ID % 0 ~= l.ID % 0 and "nan"`: "nan", `1 / -(l.ID - 40) < 0 and "-0"`: "-0", `("%d"):format(l.ID / 3)`: "13", `("abc"):sub(l.ID / 16)`: "bc",
		`tostring(bit.band(l.ID, 8))`: "8",
	} {
		if got, err := eval(source, 40); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", source, got, err, want)
		}
	}
	if _, err := eval(`l.IDD .. ""`, 0); err == nil || !strings.Contains(err.Error(), `"ID"`) {
		t.Errorf("a misspelt field gave %v", err)
	}
}

func TestLua51NumbersReachGoByValue(t *testing.T) {
	eng, st := newState51(t, jit.Options{}, tycho.Config{})
	results := runIn(t, eng, st, `return 10 / 2, 0.5, 2^60, require("json").encode({ 10 / 2 })`)
	for i, want := range []any{int64(5), 0.5, 0x1p60, "[5]"} {
		if got, err := ffi.As[any](results[i]); got != want || err != nil {
			t.Errorf("got %#v, %v, want %#v", got, err, want)
		}
	}
}

func TestLua51Limits(t *testing.T) {
	for source, want := range map[string]error{
		`for i = 1, 1 / 0 do end`: api.ErrSteps, `for i = 1, 1, 0 do end`: api.ErrSteps, `local function f() return f() end f()`: api.ErrSteps,
		`table.insert({}, -2^31, 1) while true do end`: api.ErrSteps, `local s = "x" while true do s = s .. s end`: api.ErrMemory,
	} {
		eng, st := newState51(t, jit.Options{}, tycho.Config{Limits: api.Limits{Steps: 1e6, Memory: 4 << 20}})
		prog, err := eng.Compile("main.lua", []byte(source))
		if err == nil {
			_, err = st.Run(t.Context(), prog)
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", source, err, want)
		}
	}
}

func TestLua51Check(t *testing.T) {
	eng := tycho.New(tycho.Options{Language: lang.Lua51})
	for source, want := range map[string]string{
		`local function f(...) return arg.n end return unpack({ f() }), bit.band(1, 2), getfenv(1)`: "",
		`return table.unpack({})`: "unpack", `return undefined`: "undefined",
	} {
		prog, err := eng.Compile("main.lua", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		if err := tycho.Check(prog, tycho.Config{}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestLua51Debugger(t *testing.T) {
	eng, st := newState51(t, jit.Options{}, tycho.Config{})
	var seen []string
	debugger := st.Debug(func(stop *api.Stop) api.Action {
		results, err := stop.Frames()[0].Evaluate(t.Context(), `n / 2 .. x .. arg.n`)
		seen = append(seen, fmt.Sprint(results, err))
		return api.Continue
	})
	if err := debugger.BreakIf("main.lua", 2, `n / 2 .. "" == "2"`); err != nil {
		t.Fatal(err)
	}
	runIn(t, eng, st, `local f = setfenv(function(n, ...)
		return x
	end, { x = "own" })
	for i = 1, 5 do f(i, 1) end`)
	if want := []string{"[2own1] <nil>"}; !slices.Equal(seen, want) {
		t.Errorf("saw %q, want %q", seen, want)
	}
}

func TestTableMetatableAndAppend(t *testing.T) {
	eng, st := newState51(t, jit.Options{}, tycho.Config{Globals: map[string]any{"view": []int{1}}})
	list := st.NewTable()
	meta := ffi.Copy(map[string]any{"__metatable": "locked", "__index": func(_ api.Table, key string) string { return key + "!" }})
	if err := errors.Join(list.Append("a"), list.Append("b"), list.SetMetatable(meta)); err != nil {
		t.Fatal(err)
	}
	const source = `local t = ...; return table.concat(t), t.key, getmetatable(t)`
	if got := fmt.Sprint(runIn(t, eng, st, source, list), list.Metatable().Table().Get("__metatable")); got != "[ab key! locked] locked" {
		t.Errorf("got %s", got)
	}
	if err := list.SetMetatable(nil); err != nil || list.Metatable().Kind() != api.KindNil {
		t.Errorf("removing the metatable gave %v, and left %v", err, list.Metatable())
	}
	view := st.Global("view").Table()
	for _, err := range []error{view.SetMetatable(list), list.SetMetatable(view), list.SetMetatable(1)} {
		if err == nil {
			t.Error("a view or a number was accepted")
		}
	}
}

func TestLua51EncodesLargeIntegersExactly(t *testing.T) {
	eng, st := newState51(t, jit.Options{}, tycho.Config{Globals: map[string]any{"id": int64(largeExactInteger)}})
	if got := runIn(t, eng, st, `return require "json".encode{id, -id}`)[0].String(); got != fmt.Sprintf("[%d,%d]", largeExactInteger, -largeExactInteger) {
		t.Errorf("got %s", got)
	}
}
