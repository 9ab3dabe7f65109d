package irtest

import (
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// TestEveryOpHasACase finds an op that the conformance tests would never meet. They
// evaluate each case and compile it with each back end, so an op that occurs in one
// cannot lack a meaning in the evaluator, or instructions.
func TestEveryOpHasACase(t *testing.T) {
	// Only random programs have these, as they end a function or leave its stack.
	onlyRandom := map[ir.Op]bool{ir.Switch: true, ir.Deopt: true}

	var random []testCase
	for seed := range uint64(20) {
		random = append(random, randomCase(seed))
	}
	inForms, inRandom := opsIn(formCases()), opsIn(random)
	for op := range ir.Ops {
		switch {
		case op == ir.SetPin || op == ir.Dispatch: // every script that the generated interpreter runs tests these
		case op == ir.Vector: // difftest has a loop for each VectorOp
		case !onlyRandom[op] && !inForms[op]:
			t.Errorf("no case in forms.go has the op %v", op)
		case onlyRandom[op] && inForms[op]:
			t.Errorf("%v has a case in forms.go, and is still listed as an exception", op)
		case onlyRandom[op] && !inRandom[op]:
			t.Errorf("no program from random.go has the op %v", op)
		}
	}
}

// opsIn builds cases, and returns the ops that occur in them.
func opsIn(cases []testCase) map[ir.Op]bool {
	seen := map[ir.Op]bool{}
	w := &world{memory: new(memory)}
	for _, c := range cases {
		w.reset(func(f *ir.Func) uintptr {
			for _, b := range f.Blocks {
				for _, v := range b.Values {
					seen[v.Op] = true
					for _, arg := range v.Args { // constants are in no block
						seen[arg.Op] = true
					}
				}
			}
			return 1 << 40
		})
		c.build(w)
	}
	return seen
}
