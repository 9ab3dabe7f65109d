package tycho_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/lang"
)

type shopper struct {
	Email string   `json:"email"`
	Age   int      `json:"age"`
	Roles []string `json:"roles"`
}

type lineItem struct {
	SKU   string  `json:"sku"`
	Price float64 `json:"price"`
	Count int32   `json:"count"`
}

type purchase struct {
	User    *shopper          `json:"user"`
	Guest   *shopper          `json:"guest"`
	Path    string            `json:"path"`
	Client  string            `json:"client"`
	Addr    netip.Addr        `json:"addr"`
	IP      net.IP            `json:"ip"`
	Labels  map[string]string `json:"labels"`
	Header  http.Header       `json:"header"`
	Items   []lineItem        `json:"items"`
	At      time.Time         `json:"at"`
	Timeout time.Duration     `json:"timeout"`
	Extra   map[string]any    `json:"extra"`
}

func newPurchase() *purchase {
	return &purchase{
		User: &shopper{"ann@example.com", 34, []string{"buyer", "admin"}}, Path: "/api/orders/17", Client: "[::ffff:10.1.2.3]:443",
		Addr: netip.MustParseAddr("fe80::1%eth0"), IP: net.ParseIP("192.168.0.9"),
		Labels: map[string]string{"tier": "gold"}, Header: http.Header{"X-Tenant": {"acme"}},
		Items: []lineItem{{"A-1", 20, 2}, {"B-2", 350.5, 1}},
		At:    time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), Timeout: 90 * time.Second,
		Extra: map[string]any{"score": 7.0, "tags": []any{"new", 3.0}},
	}
}

func newRules[In, Out any](t testing.TB, cfg tycho.Config) *tycho.Rules[In, Out] {
	t.Helper()
	rules, err := tycho.NewRules[In, Out](tycho.New(tycho.Options{}), "req", cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func compileRule[In, Out any](t testing.TB, rules *tycho.Rules[In, Out], src string) *tycho.Rule[In, Out] {
	t.Helper()
	rule, err := rules.Compile("r", src)
	if err != nil {
		t.Fatalf("%s: %v", src, err)
	}
	return rule
}

func TestRulesAndTheirHelpers(t *testing.T) {
	rules := newRules[*purchase, bool](t, tycho.Config{})
	for src, want := range map[string]bool{
		`req.user and contains(req.user.roles, "admin")`:   true,
		`req.guest and contains(req.guest.roles, "admin")`: false,
		`req.labels.tier`:                      true,
		`req.labels.none -- absent`:            false,
		"\xef\xbb\xbfreq.user.age >= 18\r\n":   true,
		`contains({"NL", 34.0}, req.user.age)`: true,
		`contains(req.extra.tags, 3)`:          true,
		`contains(req.path, "orders")`:         true,
		`contains(req.path, ".")`:              false,
		`startswith(req.path, "/api/") and endswith(req.user.email, "@example.com")`:                             true,
		`matches(req.path, [[^/api/\w+/\d+$]])`:                                                                  true,
		`matches(req.path, "^" .. req.labels.tier)`:                                                              false,
		`any(req.items, function(i) return i.price > 300 end)`:                                                   true,
		`all(req.items, function(i) return i.count > 1 end)`:                                                     false,
		`all({}, function(i) return i end)`:                                                                      true,
		`req.at > timestamp("2026-03-01") and req.at - timestamp("2026-03-01T11:00:00Z") == duration("1h")`:      true,
		`req.timeout == duration("1m30s")`:                                                                       true,
		`incidr(req.client, "10.0.0.0/8")`:                                                                       true,
		`incidr(req.addr, "fe80::/10")`:                                                                          true,
		`incidr(req.ip, "192.168.1.0/24")`:                                                                       false,
		"local sum = 0\nfor _, i in ipairs(req.items) do sum = sum + i.price * i.count end\nreturn sum == 390.5": true,
		`if req.user.age < 18 then return true end`:                                                              false,
	} {
		if got, err := compileRule(t, rules, src).Eval(t.Context(), newPurchase()); got != want || err != nil {
			t.Errorf("%s: got %v, %v", src, got, err)
		}
	}
}

func TestRulesThatDoNotLoad(t *testing.T) {
	rules := newRules[*purchase, bool](t, tycho.Config{})
	for src, want := range map[string]string{
		``:                                     "r:1:1: rule has no result",
		`req.path = "/"`:                       "rule has no result",
		`req.user.age >= 18 and`:               "r:1:23: unexpected symbol near <eof>",
		`req.path != "/"`:                      "r:1:10: ",
		"local x = 1\nreturn x +":              "r:2:11: unexpected symbol near <eof>",
		`matches(req.path, "(")`:               "r:1:19: bad argument #2 to 'matches' (invalid pattern: missing closing ): \"(\")\n  matches(req.path, \"(\")\n                    ^",
		`local p = "*" return matches("", p)`:  "invalid pattern",
		`req.at > timestamp("2026-02-30")`:     `"2026-02-30" is not a time such as`,
		`req.timeout > duration("2 days")`:     `"2 days" is not a duration such as`,
		`incidr(req.client, "10.0.0.0/33")`:    `"10.0.0.0/33" is not a prefix`,
		`duration("x") > duration("y")`:        `"y" is not a duration`,
		`matches("", "(abcdefghijkl){1000}")`:  "pattern is too large",
		`any({1}, function() duration"x" end)`: `"x" is not a duration`,
	} {
		_, err := rules.Compile("r", src)
		if _, ok := errors.AsType[*lang.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", src, err, want)
		}
	}
	for _, name := range []string{"", "end", "a b", "1x", "a,b", "_ENV"} {
		if _, err := tycho.NewRules[int, bool](tycho.New(tycho.Options{}), name, tycho.Config{}); err == nil {
			t.Errorf("the input can be called %q", name)
		}
	}
}

func TestRulesThatFail(t *testing.T) {
	rules := newRules[ffi.JSON, bool](t, tycho.Config{Limits: api.Limits{Steps: 1000}})
	doc := ffi.JSON(fmt.Sprintf(`{"n": 1, "map": {"a": 1}, "bad": "(", "long": %q}`, strings.Repeat("x", 20_000)))
	for src, want := range map[string]string{
		`req.user.age > 1`:                     "r:1: attempt to index a nil value (field 'user')",
		`not contains(req.flags, "banned")`:    "r:1: bad argument #1 to 'contains' (list or string expected, got nil)",
		`contains(req.map, "a")`:               "got a table with keys",
		`startswith(req.n, "1")`:               "string expected, got number",
		`matches("a", req.bad)`:                "invalid pattern",
		`incidr(req.bad, "10.0.0.0/8")`:        `"(" is not an IP address`,
		`matches(req.long, "(a|b)+x*y{20}")`:   api.ErrSteps.Error(),
		`while req.n do end return req.n == 1`: api.ErrSteps.Error(),
	} {
		got, err := compileRule(t, rules, src).Eval(t.Context(), doc)
		if _, ok := err.(*api.Error); got || !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v, want %s", src, got, err, want)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := compileRule(t, newRules[int, bool](t, tycho.Config{}), `req > 0`).Eval(cancelled, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}
}

func TestRulesAreIsolated(t *testing.T) {
	rules := newRules[map[string]any, int](t, tycho.Config{Globals: map[string]any{"duration": strings.ToUpper}})
	vandal := compileRule(t, rules, `_G.seen = (_G.seen or 0) + 1; _G.contains = nil; string.len = nil; return _G.seen`)
	victim := compileRule(t, rules, `contains(req.list, 2) and duration("x"):len() + req.list[1]`)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 200 {
				a, errA := vandal.Eval(t.Context(), nil)
				b, errB := victim.Eval(t.Context(), map[string]any{"list": []any{1, 2}})
				if a != 1 || b != 2 || errA != nil || errB != nil {
					t.Errorf("got %v, %v and %v, %v", a, errA, b, errB)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestDroppedRulesAreFreed(t *testing.T) {
	rules, in := newRules[*purchase, bool](t, tycho.Config{}), newPurchase()
	heapAfter := func(n int) int64 {
		for i := range n {
			src := fmt.Sprintf(`matches(req.path, "x%d") or ("%%s"):format(req.path) == "%s"`, i, strings.Repeat("y", 4000))
			if got, err := compileRule(t, rules, src).Eval(t.Context(), in); got || err != nil {
				t.Fatal(got, err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(10)
	if kept := heapAfter(1000) - before; kept > 2<<20 {
		t.Errorf("1,000 dropped rules of 4 KB left %d bytes", kept)
	}
	runtime.KeepAlive(rules)
}

func TestPatternsCostWhatTheyTake(t *testing.T) {
	rules := newRules[string, bool](t, tycho.Config{Limits: api.Limits{Steps: 10_000}})
	var many strings.Builder
	for i := range 5 {
		fmt.Fprintf(&many, `matches(req, [[\pL{900}%d]]) or `, i)
	}
	for src, want := range map[string]string{
		`matches(req, [[(?i)[` + strings.Repeat(`B-\x{1e942}`, 300) + `]x]])`:   "too much to build",
		`matches(req, [[(?si:[` + strings.Repeat("B-\U0001e942", 600) + `])]])`: "too much to build",
		`matches(req, [[` + strings.Repeat(`\pL{1000}`, 4) + `]])`:              "too much to build",
		many.String() + "false": "too large together",
	} {
		if _, err := rules.Compile("r", src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %.200v", src, err)
		}
	}
	for _, src := range []string{
		`for i = 1, 500 do matches("", "(?:a?){1000}") end return true`,
		`matches("a", [[\pL{900}]] .. req)`,
		`pcall(matches, "a", [[(?i)[B-\x{1e942}](]] .. req)`,
	} {
		if _, err := compileRule(t, rules, src).Eval(t.Context(), ""); !errors.Is(err, api.ErrSteps) {
			t.Errorf("%s: got %v", src, err)
		}
	}
	for _, src := range []string{`matches(req, [[(?i)^[\pL\pNа-я一-龥 -]{1,255}$]])`, `local p = [[^\pL{1,30}]] .. req:sub(9) return matches(req, p) and matches(req, p)`} {
		if ok, err := compileRule(t, rules, src).Eval(t.Context(), "Zoë"); !ok {
			t.Errorf("%s: got %v, %v", src, ok, err)
		}
	}
}

func TestParseJSONSkipsAByteOrderMark(t *testing.T) {
	if doc, err := ffi.ParseJSON([]byte("\ufeff{}\r\n")); err != nil || doc.String() != "{}" {
		t.Errorf("got %v, %v", doc, err)
	}
}

func TestRulesAsPeopleWriteThem(t *testing.T) {
	rules, in := newRules[*subject, bool](t, tycho.Config{}), &subject{Name: "2026-03-01", At: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
	for _, src := range []string{
		"req.age == 0;", "req.age == 0 ; -- new\r\n", `startswith(req.name, "2");`,
		`req.at >= "2026-01-01" and req.at < "2026-03-02" and req.at == "2026-03-01" and "2026-02-28" ~= req.at`,
		`req.at <= req.name and req.at:After("2026-02-28") and req.at - timestamp("2026-02-28") == 86400`,
	} {
		rule := compileRule(t, rules, src)
		why, err := rule.Explain(t.Context(), in)
		if ok, _ := rule.Eval(t.Context(), in); !ok || !why.Result || err != nil || !rule.HasPlanFor(in) {
			t.Errorf("%s: got %v, and %v, %v in a State", src, ok, why.Result, err)
		}
	}
	for src, advice := range map[string]string{
		`req.age != 1`: "'~='", "req.active\r\n&& req.user": "'and'", `req.active || req.user`: "'or'", `!req.active`: "'not'",
		`req.age === 1`: "'=='", `req.name in {"a"}`: "contains(list, x)", `req.name == “a”`: "straight quotes",
	} {
		if _, err := rules.Compile("r", src); err == nil || !strings.Contains(err.Error(), "(write "+advice+")") {
			t.Errorf("%s: got %v", src, err)
		}
	}
	const want = `want time.Time, got string "2026-02-30" (write a time as "2026-01-31T09:00:00Z", or a date as "2026-01-31")`
	if _, err := rules.Compile("r", `req.at >= "2026-02-30"`); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
