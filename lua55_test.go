package tycho_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/lang"
)

func engine55(t *testing.T) engines.Engine {
	return engines.Engine{Engine: tycho.New(tycho.Options{Language: lang.Lua55}), T: t}
}

func TestSourceOfLua55IsRecognised(t *testing.T) {
	e := engines.Default(t)
	const hint = " (this is valid Lua 5.5; set Options.Language to lang.Lua55)"
	for src, want := range map[string]string{
		"global x":             "s:1: syntax error near 'x'" + hint,
		"function f(...t) end": "s:1: ')' expected near 't'" + hint,
		"global x; y = 1":      "s:1: syntax error near 'x'",
	} {
		if _, err := e.Compile("s", []byte(src)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", src, err, want)
		}
	}
	if got := e.Run(e.State(tycho.Config{}), `return select(2, load("global x", "=s"))`).String(); got != "s:1: syntax error near 'x'" {
		t.Errorf("load gives %s", got)
	}
	rules := must(tycho.NewRules[int, bool](e.Engine, "n", tycho.Config{}))
	if _, err := rules.Compile("r", "local <const> a, b = 1, 2 return n > a + b"); err == nil || !strings.Contains(err.Error(), hint) {
		t.Errorf("a rule gives %v", err)
	}
}

func TestRulesAndChecksOfLua55(t *testing.T) {
	type order struct{ Price float64 }
	e := engine55(t)
	rules := must(tycho.NewRules[*order, string](e.Engine, "o", tycho.Config{}))
	for text, want := range map[string]string{
		`"" .. o.Price / 3`: "0.33333333333333331",
		`global <const> tostring; local function last(...t) return t[t.n] end return tostring(last(1, o.Price / 3))`: "0.33333333333333331",
	} {
		rule := must(rules.Compile("r", text))
		for range 3 {
			if got, err := rule.Eval(t.Context(), &order{1}); got != want {
				t.Errorf("%s: got %q and %v", text, got, err)
			}
		}
	}
	cfg := tycho.Config{Globals: map[string]any{"o": &order{}}}
	if err := tycho.Check(e.Program("global *; global a = o.Price; global function f(...t) return t[1], a end return f(table.create(1))"), cfg); err != nil {
		t.Error(err)
	}
	if err := tycho.Check(e.Program("global o; global a = o.Prize"), cfg); err == nil || !strings.Contains(err.Error(), `no field "Prize"`) {
		t.Errorf("got %v", err)
	}
}

func TestStrictAllowsDefinitions(t *testing.T) {
	e := engine55(t)
	st := e.State(tycho.Config{Strict: true})
	if got := e.Run(st, "global x = 1; global function f() return x end return f()").String(); got != "1" {
		t.Errorf("got %s", got)
	}
	if err := e.Fail(st, "global y; return y"); !strings.Contains(err.Error(), "undefined global 'y'") {
		t.Errorf("got %v", err)
	}
}

func TestLimitsOfLua55(t *testing.T) {
	e := engine55(t)
	for src, want := range map[string]error{
		"return table.create(1 << 22)":                                         api.ErrMemory,
		"return table.create(0, 1 << 20)":                                      api.ErrMemory,
		"while true do coroutine.wrap(function() coroutine.close() end)() end": api.ErrSteps,
		`pcall(coroutine.wrap(function()
			local x <close> = setmetatable({}, {__close = function() while true do end end})
			coroutine.close()
		end))`: api.ErrSteps,
	} {
		if err := e.Fail(e.State(tycho.Config{Limits: api.Limits{Memory: 4 << 20, Steps: 2e6}}), src); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", src, err, want)
		}
	}
}

// The Go function cannot keep the coroutine alive by ignoring the error.
func TestCoroutineClosesItselfUnderGo(t *testing.T) {
	e := engine55(t)
	st := e.State(tycho.Config{Globals: map[string]any{"try": func(f func() error) { _ = f() }}})
	got := e.Run(st, `local log = ""
		local co = coroutine.create(function()
			local x <close> = setmetatable({}, {__close = function() log = log .. "closed " end})
			try(function() coroutine.close() end)
			log = log .. "went on "
		end)
		local ok = coroutine.resume(co)
		return log .. tostring(ok) .. " " .. coroutine.status(co)`)
	if got.String() != "closed true dead" {
		t.Errorf("got %s", got)
	}
}

func TestSavesOfLua55(t *testing.T) {
	e := engine55(t)
	st := e.State(tycho.Config{})
	e.Run(st, `collectgarbage("param", "pause", 400)
		local function changed(...t) t[1] = coroutine.yield() return ... end
		co = coroutine.wrap(function(...t) for i = 1, 1 do for _ in pairs{1} do return table.concat{t.n, t[2], changed(1, 2)} end end end)
		co("a", "b")`)
	var save bytes.Buffer
	if err := st.Save(&save); err != nil {
		t.Fatal(err)
	}
	other := engine55(t)
	restored, _, err := other.Restore(&save, tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	if got := other.Run(restored, `return co("c") .. " " .. collectgarbage("param", "pause")`).String(); got != "2bc2 400" {
		t.Errorf("got %s", got)
	}
}

func TestDebuggerShowsNamedVarArgs(t *testing.T) {
	for _, use := range []string{"t[1]", "#t"} { // without a table, and with one
		e, seen := engine55(t), ""
		st := e.State(tycho.Config{})
		st.Debug(func(stop *api.Stop) api.Action {
			frame := stop.Frames()[0]
			for _, v := range must(frame.Locals()) {
				seen += v.Name + " "
			}
			seen += must(frame.Evaluate(t.Context(), "t.n .. t[2]"))[0].String()
			return api.Continue
		}).Break("test.lua", 2)
		e.Run(st, "local function f(a, ...t)\nreturn "+use+"\nend f(1, 2, 3)")
		if seen != "a t 23" {
			t.Errorf("%s: saw %q", use, seen)
		}
	}
}

func TestFloatsOfLua55KeepTheirText(t *testing.T) {
	e := engine55(t)
	st := e.State(tycho.Config{})
	for _, x := range []string{"0.1 + 0.2", "1 / 3", "1e14", "123456789012345.0", "2^53", "1e100", "5e-324", "1.5"} {
		if got, want := e.Run(st, "return "+x).String(), e.Run(st, "return tostring("+x+")").String(); got != want {
			t.Errorf("%s: got %s, want %s", x, got, want)
		}
	}
	if e.Run(st, "return 1.5") != api.Float(1.5) {
		t.Error("1.5 is not the host's 1.5")
	}
	rule := must(must(tycho.NewRules[float64, bool](e.Engine, "x", tycho.Config{})).Compile("r", "x == 0.3"))
	if why := must(rule.Explain(t.Context(), 0.30000000000000004)).String(); !strings.Contains(why, "0.30000000000000004") {
		t.Errorf("the explanation is %s", why)
	}
}

func TestExtraArgsOutlastPausesAndForks(t *testing.T) {
	e := engine55(t)
	st := e.State(tycho.Config{Grants: tycho.GrantDebug})
	co := must(e.Run(st, `local t = setmetatable({}, {__call = function() return debug.getinfo(1, "t").extraargs end})
		return function() return t() + t() end`).Function().NewCoroutine())
	for {
		results, status, err := co.ResumeFor(t.Context(), 1)
		if status != api.Paused {
			if err != nil || results[0] != api.Int(2) {
				t.Errorf("got %v, %v", results, err)
			}
			return
		}
		twin, kept, err := st.Fork(co.Value())
		if err != nil {
			t.Fatal(err)
		}
		st, co = twin, kept[0].Coroutine()
	}
}
