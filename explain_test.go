package tycho_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
)

func TestExplain(t *testing.T) {
	rules := newRules[*purchase, bool](t, tycho.Config{})
	for src, want := range map[string]string{
		`req.user and contains(req.user.roles, "root") or not req.guest and (req.user.age >= 18)`: `
			1:1: req.user is true (<tycho_test.shopper>)
			1:14: contains(req.user.roles, "root") is false (req.user.roles = {"buyer", "admin"})
			1:54: req.guest is false (nil)
			1:68: (req.user.age >= 18) is true (req.user.age = 34)`,
		"any(req.items, function(i)\r\n\treturn i.price*i.count>300\r\nend) and req.at < timestamp'2026-01-01' and req.labels.tier": `
			1:1: any(req.items, function(i) return i.price*i.count>300 end) is true (req.items = {<tycho_test.lineItem>, <tycho_test.lineItem>})
			  2:9: i.price*i.count>300 is false (i.price*i.count = 40.0)
			  2:9: i.price*i.count>300 is true (i.price*i.count = 350.5)
			3:10: req.at < timestamp'2026-01-01' is false (req.at = 2026-03-01T12:00:00Z, timestamp'2026-01-01' = 2026-01-01T00:00:00Z)`,
		"local why_ = req.labels.tier ~= 'gold'\nif why_ then return false end\nreturn req.path:find('%d') -- a digit": `
			1:14: req.labels.tier ~= 'gold' is false (req.labels.tier = "gold")
			2:4: why_ is false
			3:8: req.path:find('%d') is true (13)`,
		`incidr(req.ip, "192.168.0.0/16") and req.guest.age > 1`: `
			1:1: incidr(req.ip, "192.168.0.0/16") is true (req.ip = 192.168.0.9)
			1:38: req.guest.age > 1 failed
			r:1: attempt to index a nil value (field 'guest')`,
	} {
		why, err := compileRule(t, rules, src).Explain(t.Context(), newPurchase())
		got := why.String()
		if err != nil {
			got += "\n" + err.Error()
		}
		if want = strings.ReplaceAll(want, "\n\t\t\t", "\n")[1:]; got != want {
			t.Errorf("%s\ngot\n%s\nwant\n%s", src, got, want)
		}
	}
}

func TestExplanationAsData(t *testing.T) {
	rule := compileRule(t, newRules[map[string]any, string](t, tycho.Config{}), `req.name == "x" and "known" or "new"`)
	why, err := rule.Explain(t.Context(), map[string]any{"name": "a\n\"b"})
	want := []tycho.Condition{{Text: `req.name == "x"`, Line: 1, Column: 1, Operands: []tycho.Operand{{Text: "req.name", Value: "a\n\"b", Shown: `"a\n\"b"`}}}}
	if err != nil || why.Result != "new" || why.Steps == 0 || !reflect.DeepEqual(why.Conditions, want) {
		t.Errorf("got %#v, %v", why, err)
	}
	if _, err := json.Marshal(why); err != nil {
		t.Error(err)
	}
}

func TestALongExplanationKeepsItsLastCondition(t *testing.T) {
	rule := compileRule(t, newRules[[]int, bool](t, tycho.Config{}), `all(req, function(x) return x == 0 end) and #req == 1`)
	why, err := rule.Explain(t.Context(), make([]int, 5000))
	if n := len(why.Conditions); err != nil || n != 1001 || why.Omitted != 4001 || why.Conditions[n-1].Text != "#req == 1" {
		t.Errorf("got %d conditions and %d more, %v", n, why.Omitted, err)
	}
}
