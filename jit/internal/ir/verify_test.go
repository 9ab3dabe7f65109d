package ir

import (
	"math"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

func text(f *Func) string {
	var out strings.Builder
	Print(&out, f)
	return out.String()
}

// identity returns a function whose one instruction needs register 0.
func identity() *object.Proto {
	return object.Link(&bytecode.Proto{Source: "=m", Params: 1, Registers: 1, Code: []bytecode.Instr{{Op: bytecode.Return, B: 1}}}, object.EntryStubs{}, nil).Main.Link()
}

// A sample is a valid function, with names for the parts that tests break.
type sample struct {
	f                        *Func
	entry, left, right, join *Block
	load, sum, guard, phi    *Value
}

func newSample() sample {
	f := &Func{Name: "sample", Params: 1}
	s := sample{f: f, entry: f.NewBlock(), left: f.NewBlock(), right: f.NewBlock(), join: f.NewBlock()}
	callee := s.entry.Append(f.NewValue(Callee, Word, 0))
	s.load = s.entry.Append(f.NewValue(Load64, Float, 8, callee))
	s.load.Memory = Immutable
	s.entry.Append(f.NewValue(Branch, Void, 0, s.load, f.ConstFloat(math.Float64bits(2)))).Cond = FLt
	s.entry.Link(s.left)
	s.entry.Link(s.right)
	s.sum = s.left.Append(f.NewValue(Add, Word, 0, callee, f.Const(1)))
	s.left.Append(f.NewValue(Jump, Void, 0))
	s.left.Link(s.join)
	s.right.Cold = true
	s.guard = s.right.Append(f.NewValue(Guard, Void, 0, callee, f.Context()))
	frame := &stackmap.VirtualFrame{Position: stackmap.Position{Proto: identity()}}
	s.guard.State = &FrameState{Map: &stackmap.FrameState{Frame: frame}, Frame: &Env{FrameMap: frame, Values: []*Value{callee, s.load}}}
	s.right.Append(f.NewValue(Jump, Void, 0))
	s.right.Link(s.join)
	s.phi = s.join.Append(f.NewValue(Phi, Word, 0, s.sum, callee))
	s.join.Append(f.NewValue(Return, Void, 0, s.phi))
	return s
}

func TestPrint(t *testing.T) {
	const want = `function sample(1)
b0:
  v0 = callee
  f1 = load64 v0 [8] @1
  branch flt f1, 2.0 -> b1 b2
b1: <- b0
  v5 = add v0, 1
  jump -> b3
b2: cold <- b0
  guard eq v0, context {before, unreached, 0 steps | m:0 pc 0 registers [0]: v0, f1}
  jump -> b3
b3: <- b1 b2
  v10 = phi v5, v0
  return v10
`
	if got := text(newSample().f); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestVerify(t *testing.T) {
	if err := Verify(newSample().f); err != nil {
		t.Fatal(err)
	}
	for want, damage := range map[string]func(s sample){
		"v5 used in b2 but defined in b1":         func(s sample) { s.phi.Args[1] = s.sum },
		"v10 used in b2 but defined in b3":        func(s sample) { s.guard.State.Frame.Values[0] = s.phi },
		"v5 used in b1 before it is defined":      func(s sample) { s.sum.Args[0] = s.sum },
		"defined in no reachable block":           func(s sample) { s.left.Values = s.left.Values[1:] },
		"is not the function's own":               func(s sample) { s.sum.Args[1] = s.f.NewValue(Const, Word, 1) },
		"add in b1 has 1 arguments, want 2":       func(s sample) { s.sum.Args = s.sum.Args[:1] },
		"add in b1 cannot have type float":        func(s sample) { s.sum.Type = Float },
		"argument 0 of guard in b2 cannot":        func(s sample) { s.guard.Cond = FEq },
		"b3 has 2 predecessors":                   func(s sample) { s.phi.Args = s.phi.Args[:1] },
		"b1 has no terminator":                    func(s sample) { s.left.Values = s.left.Values[:1] },
		"known only to b1":                        func(s sample) { s.join.Preds = s.join.Preds[1:] },
		"has 1 successors, want 0":                func(s sample) { s.left.Terminator().Op = Deopt },
		"no frame state to deoptimize to":         func(s sample) { s.guard.State = nil },
		"has a frame state but cannot deoptimize": func(s sample) { s.sum.State = s.guard.State },
		"cannot hold context":                     func(s sample) { s.guard.State.Frame.Values[0] = s.f.Context() },
		"lacks live registers":                    func(s sample) { s.guard.State.Map.Frame.After = true },
		"refers to object 5, which is not described": func(s sample) {
			s.guard.State.Frame.Values = []*Value{s.f.Const(int64(stackmap.TagVirtual)), s.f.Const(5)}
		},
		"not allowed in a routine":                  func(s sample) { s.f.Kind = SharedRoutine },
		"has no variable arguments":                 func(s sample) { s.sum.Op, s.sum.Args = VarArgCount, nil },
		"is not at the start of the entry":          func(s sample) { s.sum.Op, s.sum.Args = CountWord, nil },
		"makes the graph irreducible":               func(s sample) { s.left.Link(s.right); s.right.Link(s.left) },
		"has no lazy frame state and is not a leaf": func(s sample) { s.sum.Op, s.sum.Args = Call, append(s.sum.Args, s.f.Const(0)) },
	} {
		s := newSample()
		damage(s)
		if err := Verify(s.f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
