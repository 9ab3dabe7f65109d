package check_test

import (
	"fmt"
	"iter"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

var operands = strings.Fields(`nil true 0 7 1.5 300 "" "7" "1s" "2026-01-01T00:00:00Z" "::1" {} {1} {"a"} {X=1} {a="b"} print
	r r.user r.user.email r.user.age r.user.admin r.user.roles r.user.nick r.user.IsStaff r.items r.items[1] r.items[1].price
	r.labels r.by_id r.header r.at r.timeout r.from r.cost r.bag r.pos r.extra (r.at-r.at) (r.count..r.count) (r.count>1)
	w.entities w.entities[1] w.entities[1].pos w.entities[1].tags users()
	w.entities[1].counts none().labels none().items nils() select(2,nils()) r.body`)

// Whatever the check reports of an operator or a call, running it bears out.
func TestFaultsAreCertain(t *testing.T) {
	user := &User{Email: "7", Age: 7, Admin: true, Roles: []string{"a"}, Nick: new("7")}
	cfg := tycho.Config{Globals: map[string]any{
		"r": &Request{
			User: user, Count: 7, Items: []Item{{Price: 7}}, Labels: map[string]string{"a": "b"}, ByID: map[int]*User{1: user, 7: user},
			Header: http.Header{}, At: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Timeout: time.Second, From: netip.IPv6Loopback(),
			Extra: 7, Cost: 7, Pos: Vec{X: 1},
		},
		"w":    ffi.Ref(&World{Entities: []*Entity{{Tags: []string{"a"}}}}),
		"none": func() Request { return Request{} }, "nils": func() ([]int, map[int]int) { return nil, nil },
		"users": func() []User { return []User{*user} },
	}}
	forms := []string{"A == B", "A < B", "A >= B", "A + B", "A .. B", "A[B]", "#A", "-A", "A()", "not A"}
	for i, x := range []any{
		false, uint8(0), 1.5, "", []byte{}, time.Second, time.Time{}, netip.Addr{}, new(int), Money(0), Vec{}, &Vec{}, &User{}, []string{},
		[1]int{}, []User{}, map[string]any{}, map[int]*User{}, http.Header{}, func() {}, iter.Seq[string](nil), api.Table{}, ffi.JSON{},
		[]fmt.Stringer{}, []error{},
	} {
		name := fmt.Sprint("f", i)
		takes := reflect.FuncOf([]reflect.Type{reflect.TypeOf(x)}, nil, false)
		cfg.Globals[name] = reflect.MakeFunc(takes, func([]reflect.Value) []reflect.Value { return nil }).Interface()
		forms = append(forms, name+"A", name+"({A})")
	}
	var lines []string
	for _, form := range forms {
		for _, a := range operands {
			for j, b := range operands {
				if j == 0 || strings.Contains(form, "B") {
					lines = append(lines, strings.NewReplacer("A", "("+a+")", "B", "("+b+")").Replace(form))
				}
			}
		}
	}
	eng, reported := newEngine(), 0
	st := must(eng.NewState(cfg))
	// A script has fewer lines than a check has room for faults.
	for ; len(lines) > 0; lines = lines[min(len(lines), 400):] {
		part := lines[:min(len(lines), 400)]
		src := "return {function() return " + strings.Join(part, " end,\nfunction() return ") + " end}"
		prog := must(eng.Compile("forms.lua", []byte(src)))
		functions := must(st.Run(t.Context(), prog))[0].Table()
		for _, f := range faultsOf(t, tycho.Check(prog, cfg)) {
			reported++
			results, err := functions.Get(f.Line).Function().Call(t.Context())
			// Some faults are no error, but a result that says nothing.
			vacuous := ""
			for text, result := range map[string]string{
				"never true": "false", "condition is always true": "false", "always 0": "0", "has no": "nil",
			} {
				if strings.Contains(f.Message, text) {
					vacuous = result
				}
			}
			if err == nil && (len(results) == 0 || results[0].String() != vacuous) {
				t.Errorf("%s gives %v, but the check says: %s", part[f.Line-1], results, f.Message)
			}
		}
	}
	if reported < 5000 {
		t.Errorf("only %d faults", reported)
	}
}

// What the check lets a rule compare with text, the rule compares, however it is run.
func TestRulesCompareTimesWithText(t *testing.T) {
	rules := must(tycho.NewRules[*Request, bool](newEngine(), "req", tycho.Config{}))
	req := &Request{At: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Path: "2026-01-01T01:00:00+01:00", Extra: "soon"}
	for _, src := range []string{
		`req.at == "2026-01-01T00:00:00Z"`, `"2026-01-01T00:00:01Z" ~= req.at`, `req.path == req.at`, `not (req.at ~= req.path)`,
		`req.at ~= req.extra`, `contains({"2026-01-01T00:00:00Z"}, req.at)`, `timestamp("2026-01-01") == req.path`,
	} {
		rule := must(rules.Compile("r", src))
		for i := range 300 {
			if ok, err := rule.Eval(t.Context(), req); !ok || err != nil {
				t.Fatalf("%s gave %v, %v in call %d", src, ok, err, i)
			}
		}
	}
}
