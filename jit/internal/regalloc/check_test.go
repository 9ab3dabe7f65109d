package regalloc

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

var testMachine = Machine{
	Words: 0xf, Floats: 0xf << abi.FloatRegisters, Context: 5, SwapWord: 6, SwapFloat: abi.FloatRegisters + 6,
	Accepts: func(*ir.Value) [MaxArgs]Accept { return [MaxArgs]Accept{1: AcceptSlot} },
}

// shuffler returns a loop that permutes its phis, some of which live in slots, and
// has them all in the frame state of a guard and of a cold call.
func shuffler(t ir.Type, permutation []int) *ir.Func {
	f := &ir.Func{Name: "shuffler"}
	entry, header, cold, latch, exit := f.NewBlock(), f.NewBlock(), f.NewBlock(), f.NewBlock(), f.NewBlock()
	add := func(b *ir.Block, op ir.Op, t ir.Type, args ...*ir.Value) *ir.Value {
		return b.Append(f.NewValue(op, t, 0, args...))
	}
	var phis []*ir.Value
	for range permutation {
		phis = append(phis, add(header, ir.Phi, t, add(entry, ir.Load64, t, f.Context()), nil))
	}
	for i, from := range permutation {
		phis[i].Args[1] = phis[from]
	}
	state := &ir.FrameState{Frame: &ir.Env{Values: phis}}
	add(entry, ir.Jump, ir.Void)
	n := add(header, ir.Load64, ir.Word, f.Context())
	add(header, ir.Guard, ir.Void, n, n).State = state
	add(header, ir.Branch, ir.Void, n, n)
	add(cold, ir.Call, ir.Word, n, n, n).State = state
	add(cold, ir.Jump, ir.Void)
	add(latch, ir.Branch, ir.Void, n, n)
	add(exit, ir.Return, ir.Void, n)
	cold.Cold = true
	for _, edge := range [][2]*ir.Block{{entry, header}, {header, cold}, {header, latch}, {cold, latch}, {latch, header}, {latch, exit}} {
		edge[0].Link(edge[1])
	}
	return f
}

func allocate(t *testing.T, f *ir.Func) *Allocation {
	t.Helper()
	r, err := Allocate(f, ir.Analyze(f), &testMachine)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestPhisMoveInParallel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 400 {
		sources := random.Perm(1 + i%12)
		if i%3 == 0 {
			sources[0] = random.IntN(len(sources)) // one value goes to two places
		}
		r := allocate(t, shuffler([]ir.Type{ir.Word, ir.Float}[random.IntN(2)], sources))
		if err := r.Check(); err != nil {
			t.Errorf("phis from %v: %v", sources, err)
		}
		r.Release()
	}
}

func TestCheckNoticesEachWrongMove(t *testing.T) {
	r := allocate(t, shuffler(ir.Word, []int{1, 2, 3, 4, 5, 0}))
	if !slices.ContainsFunc(r.a.instrs, func(in Instr) bool { return in.IsMove && in.Dst.Is(testMachine.SwapWord) }) {
		t.Fatal("no move breaks a cycle")
	}
	for i := range r.a.instrs {
		in := &r.a.instrs[i]
		if !in.IsMove {
			continue
		}
		right := in.Dst
		if in.Dst = in.Args[0]; r.Check() == nil {
			t.Errorf("the move of v%d from %v to %v was not missed", in.Value.ID, in.Args[0], right)
		}
		in.Dst = right
	}
}
