package check_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
)

// In a form, E stands for an expression, N for the name of a member and S for a statement.
var grammar = map[rune][]string{
	'N': strings.Fields("user items labels at cost bag pos entities tags target health on_hit All Nearest HasRole Get length lower dollars insert sort x"),
	'S': {
		"local a, b = E", "local a <const> = E S", "(E).N = E", "(E)[E], a = E, E", "x = E", "if E then S elseif E then S else S end", "while E do S end",
		"for a, b in E do S end", "for a = E, E do S end", "repeat S until E", "(E)(E)", "do return E end", "function x.N:N() S end", "S; S",
	},
	'E': {
		"(E).N", "(E).N", "(E)[E]", "(E):N(E)", "(E):N()", "(E)(E)", "(E)(E, E)", "(E)()", "E and E", "E or E", "not E", "#(E)", "-(E)", "E == E", "E <= E",
		"E - E", "E .. E", "{E, N = E, [E] = E}", "function(a, b) S; return E end",
	},
	'L': strings.Fields(`a b x nil true 0 1.5 "a" "bank" request request request.user request.items request.at request.cost request.bag world
		world.entities world:All() users() users find spawn on score log values later ipairs pairs any contains timestamp require"bank" require
		pcall assert rawget table.insert table.sort string setmetatable getmetatable _G _ENV`),
}

func expand(out *strings.Builder, r *rand.Rand, symbol rune, depth int) {
	if symbol == 'E' && (depth == 0 || r.IntN(3) == 0) {
		symbol = 'L'
	} else if symbol == 'S' && depth == 0 {
		out.WriteString("x = 1")
		return
	}
	for _, c := range grammar[symbol][r.IntN(len(grammar[symbol]))] {
		if symbol != 'N' && symbol != 'L' && grammar[c] != nil {
			expand(out, r, c, depth-1)
		} else {
			out.WriteRune(c)
		}
	}
}

// Tenants write anything, so the check must get through any mix of what it knows.
func TestRandomRules(t *testing.T) {
	rules, r := must(tycho.NewRules[*Request, bool](newEngine(), "req", newConfig())), rand.New(rand.NewPCG(1, 2))
	passed := 0
	for range 4000 {
		var src strings.Builder
		expand(&src, r, 'S', 4)
		src.WriteString(" return true")
		_, err := rules.Compile("r", src.String())
		if err == nil {
			passed++
		}
		for _, f := range faultsOf(t, err) {
			if f.Line != 1 || f.Column < 1 || f.Column > src.Len() || strings.Contains(f.Message, "%!") {
				t.Fatalf("%s gave %v", &src, err)
			}
		}
	}
	if passed < 40 {
		t.Errorf("only %d rules passed", passed)
	}
}
