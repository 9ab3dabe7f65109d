package tycho_test

import (
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// spoilRegistry sets every entry of the registry, and of the tables in it, to junk. It spares the globals.
const spoilRegistry = `
	local seen = {[_G] = true}
	for _, module in pairs(package.loaded) do seen[module] = true end
	local function spoil(t, junk)
		seen[t] = true
		for k, v in next, t do
			if type(v) == "table" then
				if not seen[v] then spoil(v, junk) end
			else
				rawset(t, k, junk)
			end
		end
	end
	spoil(debug.getregistry(), junk)
	collectgarbage()
`

func TestAScriptCannotSpoilLinksThroughTheRegistry(t *testing.T) {
	type unit struct {
		Items  []int
		Wide   []int64
		Target *unit
	}
	type world struct {
		Units []unit
		Names map[string]int
	}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, junk := range []string{"64", "nil", "{}", "'text'", "w"} {
			w := &world{Units: []unit{{Items: []int{1}}, {}}, Names: map[string]int{"a": 1, "b": 2}}
			st := e.State(tycho.Config{Grants: tycho.GrantDebug, Globals: map[string]any{"w": ffi.Ref(w)}})
			e.Run(st, `
				local a, b = w.Units[1], w.Units[2]
				b.Items, b.Wide, a.Target = a.Items, a.Items, b
				next(w.Names)
				local junk = `+junk+spoilRegistry+`
				table.insert(w.Units, 1, {})
				table.insert(a.Items, 2)
				a.Items = {}`)
			if a, b := &w.Units[1], &w.Units[2]; a.Target != b || len(b.Items) != 2 || len(b.Wide) != 2 {
				t.Errorf("after %s: %+v", junk, w.Units)
			}
		}
	})
}

func TestARuleCannotSpoilItsPatternsThroughTheRegistry(t *testing.T) {
	rules := newRules[*purchase, bool](t, tycho.Config{Grants: tycho.GrantDebug})
	rule := compileRule(t, rules, "local junk = 'text'"+spoilRegistry+`return matches(req.path, "^/api/")`)
	if got, err := rule.Eval(t.Context(), newPurchase()); !got || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
