package tycho_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

var (
	generatedRules = flag.Int("rules", 200, "how many rules of each kind to generate")
	rulesSeed      = flag.Uint64("rules-seed", 1, "the seed of the first")
)

// hostOfRules returns a Config whose functions append each call to effects. One changes *input, if that is not nil.
func hostOfRules(effects *[]string, input **subject, steps int64) tycho.Config {
	note := func(what string) { *effects = append(*effects, what) }
	return tycho.Config{Limits: api.Limits{Steps: steps}, Globals: map[string]any{
		"names": []string{"a", "b"}, "limits": map[string]int{"a": 2}, "many": ffi.Copy(strings.Split("a,b,c,d,e,f,g,h,i,admin", ",")),
		"half": func(x float64) float64 { note("half"); return x / 2 },
		"pair": func(a, b string) string { note(a); return b },
		"nth":  func(i int) int { note("nth"); return []int{4, 5}[i] }, // it may panic
		"bump": func() int { // it changes the input
			if note("bump"); (*input) != nil {
				(*input).Age, (*input).Active, (*input).Name, (*input).Tags, (*input).User = (*input).Age^1, !(*input).Active, (*input).Name+"b", append((*input).Tags[:0:0], "b"), &shopper{Age: 7}
			}
			return len(*effects)
		},
		"origin": struct{ X, Y float64 }{1, 2}, "epoch": time.Unix(1772366400, 0).UTC(),
		"log":  func(text string) { note(text) },
		"echo": func(_ context.Context, text string) any { note(text); return text },
		"now":  func() time.Time { note("now"); return time.Unix(1772366400+int64(len(*effects)), 0).UTC() },
		"vip":  func(u *shopper) bool { note("vip"); return u.Age > 1 }, // it may panic
		"lookup": func(sku string) *lineItem {
			note(sku)
			return map[string]*lineItem{"a": {Count: 3}}[sku]
		},
		"risk": func(text string) (int, error) {
			if note(text); text == "b" {
				return 0, errors.New("no risk")
			}
			return len(*effects), nil
		},
	}}
}

// A differ holds calls that may use a plan to the same calls in a State, where a Trace makes them run.
type differ[In, Out any] struct {
	*testing.T
	eng           *tycho.Engine
	effects       []string
	input         *subject
	calls, inPlan int
}

type evaluator[In, Out any] = func(context.Context, In) (Out, error)

func (d *differ[In, Out]) outcome(ctx context.Context, eval evaluator[In, Out], in In) (string, error) {
	d.effects = nil
	if d.input, _ = any(in).(*subject); d.input != nil {
		defer func(was subject) { *d.input, d.input = was, nil }(*d.input)
	}
	out, err := eval(ctx, in)
	shown := fmt.Sprintf("%T %+v", out, out)
	if data, err := json.Marshal(out); err == nil && strings.Contains(shown, "0x") {
		shown = string(data)
	} else if _, isHandle := any(out).(api.Value); isHandle || err != nil && strings.Contains(shown, "0x") {
		shown = "something with an address"
	}
	return fmt.Sprintf("%.2000s, error %v, effects %.40q", shown, err, d.effects), err
}

// compare takes a function that loads src with a step limit.
func (d *differ[In, Out]) compare(src string, in In, eval evaluator[In, Out], load func(steps int64) evaluator[In, Out]) (want string, steps int64) {
	want, failure := d.outcome(tycho.WithTrace(d.Context(), tycho.Trace{Done: func(n int64) { steps = n }}), eval, in)
	if got, _ := d.outcome(d.Context(), eval, in); got != want {
		d.Fatalf("%s\ninput %.1500s\ngot  %s\nwant %s", src, fmt.Sprintf("%+v", in), got, want)
	}
	if failure != nil || steps < 2 || load == nil || slices.Contains(d.effects, "bump") {
		return want, steps
	}
	if eval := load(steps - 1); eval != nil {
		if _, err := d.outcome(d.Context(), eval, in); !errors.Is(err, api.ErrSteps) {
			d.Fatalf("%s\ntakes %d steps, but with one less gives %v", src, steps, err)
		}
	}
	return want, steps
}

func (d *differ[In, Out]) rule(src string, inputs []In) {
	load := func(steps int64) *tycho.Rule[In, Out] {
		rules, err := tycho.NewRules[In, Out](d.eng, "req", hostOfRules(&d.effects, &d.input, steps))
		if err != nil {
			d.Fatal(err)
		}
		rule, err := rules.CompileUnchecked(src)
		if err != nil {
			d.Fatalf("%s\n%v", src, err)
		}
		return rule
	}
	rule := load(20_000)
	for i, in := range inputs {
		limited := func(steps int64) evaluator[In, Out] { return load(steps).Eval }
		if i > 0 {
			limited = nil
		}
		want, steps := d.compare(src, in, rule.Eval, limited)
		if !strings.Contains(want, "error <nil>") && i > 0 {
			continue
		}
		got, err := d.outcome(d.Context(), func(ctx context.Context, in In) (Out, error) {
			why, err := rule.Explain(ctx, in)
			if why.Steps != steps && err == nil {
				d.Fatalf("%s\ntakes %d steps, but %d to explain", src, steps, why.Steps)
			}
			return why.Result, err
		}, in)
		if got != want && !errors.Is(err, api.ErrSteps) {
			d.Fatalf("%s\nexplains %s\nbut gives %s", src, got, want)
		}
		if d.calls += btoi(err == nil); rule.HasPlanFor(in) {
			d.inPlan++
		}
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func (d *differ[In, Out]) prepared(body string, inputs []In) {
	src := locals + "return function(req) " + body + " end"
	prog, err := d.eng.Compile("p", []byte(src))
	if err != nil {
		d.Fatalf("%s\n%v", src, err)
	}
	load := func(steps int64) evaluator[In, Out] {
		f, _ := tycho.Prepare[In, Out](d.Context(), prog, hostOfRules(&d.effects, &d.input, steps)) // set-up may not fit
		return f
	}
	eval := load(20_000)
	for _, in := range inputs {
		d.compare(src, in, eval, load)
		load = nil
	}
}

func differOn[In, Out any](t *testing.T, result string, convert func(*subject) In) {
	d := &differ[In, Out]{T: t, eng: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Off}})}
	count := *generatedRules
	if testing.Short() {
		count /= 8
	}
	for seed := range uint64(count) {
		g := generator{rand.New(rand.NewPCG(*rulesSeed+seed, uint64(len(t.Name()))))}
		inputs := []In{convert(g.subject()), convert(g.subject()), convert(g.subject())}
		if body := g.body(result); seed%4 == 0 {
			d.prepared(body, inputs)
		} else {
			d.rule(locals+body, inputs)
		}
	}
	if t.Logf("%d of %d calls that succeed ran in a plan", d.inPlan, d.calls); d.inPlan < d.calls/3 {
		t.Error("that is too few")
	}
}

func TestPlansAgreeWithStates(t *testing.T) {
	asJSON := func(s *subject) []byte {
		s.Score, s.Any, s.Extra["b"], s.Doc = 2.5, nil, nil, ffi.Document{}
		data, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	t.Run("pointer", func(t *testing.T) { differOn[*subject, bool](t, "$B", func(s *subject) *subject { return s }) })
	t.Run("any result", func(t *testing.T) { differOn[*subject, any](t, "$R", func(s *subject) *subject { return s }) })
	t.Run("struct result", func(t *testing.T) {
		differOn[subject, lineItem](t, "{sku = $S, price = $N}", func(s *subject) subject { return *s })
	})
	t.Run("document", func(t *testing.T) {
		differOn[ffi.Document, any](t, "$R", func(s *subject) ffi.Document {
			doc, err := ffi.ParseJSON(asJSON(s))
			if err != nil {
				t.Fatal(err)
			}
			return doc
		})
	})
	t.Run("map", func(t *testing.T) {
		differOn[map[string]any, bool](t, "$B", func(s *subject) (m map[string]any) {
			if err := json.Unmarshal(asJSON(s), &m); err != nil {
				t.Fatal(err)
			}
			return m
		})
	})
}

func TestNaturalRulesNeedNoStateAndNoAllocation(t *testing.T) {
	rules, in := newRules[*purchase, bool](t, tycho.Config{Limits: api.Limits{Steps: 1000}, Globals: map[string]any{"blocked": map[string]bool{"x": true}, "now": time.Now}}), newPurchase()
	for _, src := range []string{
		`req.user and contains(req.user.roles, "admin") and not req.guest`,
		`req.labels.tier == "gold" and req.header:Get("x-tenant") ~= "" and req.header["X-Tenant"][1] == "acme"`,
		`contains({"a", "b", "c", "d", "e", "f", "g", "h", "gold"}, req.labels.tier) and not blocked[req.path]`,
		`startswith(req.path, "/api") and endswith(req.user.email:lower(), ".com") and req.path:find("^/api/%a+")`,
		`req.at >= "2026-01-01T00:00:00Z" and req.at + duration("24h") > timestamp("2026-03-02") and req.at:Hour() == 12`,
		`any(req.items, function(i) return i.price * i.count > 300 end) and all(req.user.roles, function(r) return #r > 0 end)`,
		`now() - req.at ~= 0`,
		`incidr(req.addr, "fe80::/10") and req.extra.score == 7 and contains(req.extra.tags, "new")`,
		`local limits = {gold = 500, ["no tier"] = 50}
		 local function total(items)
		   local sum = 0
		   for _, i in ipairs(items) do sum = sum + i.price * i.count end
		   return sum
		 end
		 if total(req.items) > limits[req.labels.tier or "no tier"] then return false end
		 return math.max(req.user.age, 18) < 65`,
	} {
		rule := compileRule(t, rules, src)
		allocations := testing.AllocsPerRun(10, func() {
			if ok, err := rule.Eval(t.Context(), in); !ok || err != nil {
				t.Fatalf("%s: got %v, %v", src, ok, err)
			}
		})
		if !rule.HasPlanFor(in) || allocations > 0 && !strings.HasPrefix(src, "now") { // that takes from a sync.Pool, which the race detector empties
			t.Errorf("%s: has a plan: %v; %v allocations", src, rule.HasPlanFor(in), allocations)
		}
	}
}

func TestPlansSeeWhatTheHostChanges(t *testing.T) {
	owner, tags := &shopper{Age: 1}, []string{"a"}
	rule := compileRule(t, newRules[int, int](t, tycho.Config{Globals: map[string]any{"owner": owner, "tags": &tags}}), `req > 0 and owner.age or #tags`)
	owner.Age, tags = 2, append(tags, "b", "c")
	age, _ := rule.Eval(t.Context(), 1)
	count, _ := rule.Eval(t.Context(), 0)
	if age != 2 || count != 3 || !rule.HasPlanFor(1) {
		t.Errorf("got %d and %d", age, count)
	}
}

func TestAPanicInAPlanKeepsItsStack(t *testing.T) {
	calls := 0
	rule := compileRule(t, newRules[int, bool](t, tycho.Config{Globals: map[string]any{"f": func(int) bool { calls++; return panicInHost() }}}), `f(req)`)
	_, err := rule.Eval(t.Context(), 1)
	if p, ok := errors.AsType[*api.Panic](err); !ok || calls != 1 || !strings.Contains(string(p.Stack), "panicInHost") {
		t.Errorf("after %d calls: %v", calls, err)
	}
}

func panicInHost() bool { panic("boom") }

func TestAStateTakesOverAfterTheHostHasChangedData(t *testing.T) {
	for _, src := range []string{
		`quota.left > 0 and take()`, `req.age == 0 and grow(req)`, `usage().left > 0 and take()`, `({quota})[req.age + 1].left > 0 and take()`,
		`all({1, 2}, function(i) return (i == 1 or take()) and quota.left == 2 - i end)`,
	} {
		quota := map[string]int{"left": 1}
		rules := newRules[*shopper, bool](t, tycho.Config{Globals: map[string]any{
			"quota": quota, "usage": func() map[string]int { return quota },
			"take": func() bool { quota["left"]--; return true }, "grow": func(u *shopper) bool { u.Age++; return true },
		}})
		if ok, err := compileRule(t, rules, src+` and ("x"):rep(2) == "xx"`).Eval(t.Context(), &shopper{}); !ok || err != nil {
			t.Errorf("%s: got %v, %v", src, ok, err)
		}
	}
}

func TestAGoFunctionMayChangeTheInput(t *testing.T) {
	const exit = `("x"):rep(1)` // which no plan can do
	const helpers = `local function contains(l, x) return l[1] == x or l[2] == x end local function any(l, f) return f(l[1]) end `
	for _, c := range []struct {
		src, want string
		planned   bool
	}{
		{`req.age == 1 and change() and req.age .. EXIT`, "2x", true},
		{`req.age .. tostring(change()) .. req.age .. EXIT`, "1true2x", false}, // a plan has no tostring of a boolean
		{`req.age .. count() .. req.age .. count() .. req.age .. EXIT`, "12233x", true},
		{`math.max(req.age * 10, count()) .. EXIT`, "10x", true},
		{`req.age == 1 and contains({7, 2}, count()) and EXIT`, "x", true},
		{`local was, u = req.name, req.user change() return was .. u.email .. req.name .. req.user.email .. EXIT`, "aoldbnewx", true},
		{`local n = req.age change() return any({1}, function(i) return i == n and req.age == 2 end) and EXIT`, "x", true},
		{`local at = req.at change() return math.floor(req.at - at) .. EXIT`, "3600x", true},
		{`if req.age == 1 then change() end local n = 0 for i = 1, 1e5 // 1 do n = n + req.age end return n .. EXIT`, "200000x", true},
		{`local tags = req.tags change() return #tags .. EXIT`, "2x", false},
		{`local n = 0 for _ in ipairs(req.tags) do n = n + 1 if n == 1 then change() end end return n .. EXIT`, "2x", false},
		{`req.age == 1 and change() and req.user.roles[1] .. EXIT`, "error: attempt to concatenate a nil value (field 'integer index')", false},
		{`req.age == 1 and fail() .. EXIT`, "error: changed", false},
	} {
		var in *subject
		change := func() bool {
			in.Age, in.Name, in.User, in.Tags, in.At = in.Age+1, "b", &shopper{Email: "new"}, append(in.Tags, "b"), in.At.Add(time.Hour)
			return true
		}
		cfg := tycho.Config{Globals: map[string]any{
			"change": change, "count": func() int { change(); return in.Age },
			"fail": func() (string, error) { change(); return "", errors.New("changed") },
		}}
		reset := func() *subject {
			in = &subject{Age: 1, Name: "a", User: &shopper{Email: "old"}, Tags: []string{"a"}}
			return in
		}
		rules, src := newRules[*subject, string](t, cfg), strings.Replace(c.src, "EXIT", exit, 1)
		if got := compileRule(t, rules, strings.Replace(c.src, "EXIT", `"x"`, 1)).HasPlanFor(reset()); got != c.planned && !strings.Contains(src, "1e5") {
			t.Errorf("%s: has a plan: %v", c.src, got)
		}
		body := src
		if !strings.Contains(src, "return") {
			body = "return " + src
		}
		prog, err := tycho.New(tycho.Options{}).Compile("p", []byte(helpers+"return function(req) "+body+" end"))
		if err != nil {
			t.Fatal(err)
		}
		prepared, err := tycho.Prepare[*subject, string](t.Context(), prog, cfg)
		if err != nil {
			t.Fatal(err)
		}
		for _, eval := range []evaluator[*subject, string]{compileRule(t, rules, src).Eval, prepared} {
			for _, ctx := range []context.Context{t.Context(), tycho.WithTrace(t.Context(), tycho.Trace{})} {
				got, err := eval(ctx, reset())
				if message, fails := strings.CutPrefix(c.want, "error: "); fails != (err != nil) || fails && !strings.HasSuffix(err.Error(), message) || !fails && got != c.want {
					t.Errorf("%s: got %q, %v; want %s", src, got, err, c.want)
				}
			}
		}
	}
}

func TestAChangedInputIsToldByTheVersionOfLua(t *testing.T) {
	type reading struct{ Level float64 }
	in := &reading{0.3}
	cfg := tycho.Config{Globals: map[string]any{"nudge": func() { in.Level = math.Nextafter(in.Level, 1) }}} // which Lua 5.4 prints as before
	rules, err := tycho.NewRules[*reading, string](tycho.New(tycho.Options{Language: lang.Lua55}), "req", cfg)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := compileRule(t, rules, `local was = req.Level .. "" nudge() return was .. ("x"):rep(1)`).Eval(t.Context(), in); got != "0.3x" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFloatStaysOneFromRuleToRule(t *testing.T) {
	give := compileRule(t, newRules[int, any](t, tycho.Config{}), `req / 1`)
	show := compileRule(t, newRules[[]any, string](t, tycho.Config{}), `tostring(req[1])`)
	x, _ := give.Eval(t.Context(), 2)
	if got, err := show.Eval(t.Context(), []any{x}); got != "2.0" || !give.HasPlanFor(2) || !show.HasPlanFor([]any{x}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPlansHeedTheMetatablesOfSetUp(t *testing.T) {
	for src, want := range map[string]string{
		`getmetatable("").__tostring = function() return "T" end return function(s) return tostring(s) end`: "T",
		`local t = setmetatable({{}}, {__mode = "v"}) return function() return type(t[1]) end`:              "nil",
	} {
		prog, err := tycho.New(tycho.Options{}).Compile("p", []byte(src))
		if err != nil {
			t.Fatal(err)
		}
		f, err := tycho.Prepare[string, string](t.Context(), prog, tycho.Config{})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := f(t.Context(), "a"); got != want {
			t.Errorf("%s: got %q, %v", src, got, err)
		}
	}
}

func TestPlansSubtractZeroAsReferenceLuaDoes(t *testing.T) {
	rules, negative := newRules[float64, float64](t, tycho.Config{}), math.Copysign(0, -1)
	for src, signed := range map[string]bool{`req - 0`: false, `req - 0.0`: true, `local z = 0; return req - z`: true} {
		rule := compileRule(t, rules, src)
		if got, err := rule.Eval(t.Context(), negative); err != nil || got != 0 || math.Signbit(got) != signed || !rule.HasPlanFor(negative) {
			t.Errorf("%s: got %v, %v; has a plan: %v", src, got, err, rule.HasPlanFor(negative))
		}
	}
}
