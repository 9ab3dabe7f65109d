package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Go cannot preempt machine code, which calls into it only when its slice of fuel is spent.
// That is soon enough while steps are short, but one step can be a loop body or a function
// of any length, and a return takes no step at all. So code that runs long between two steps
// also counts its cycles:
//
//	loop: 300 divisions          loop: 300 divisions
//	      poll 1                       cycles 4200
//	      jump loop                    poll 1
//	                                   jump loop
//
// One sweep carries forward the cycles that may have passed uncounted, and counts them
// where a step ends if they are more than it may take. A long arm of a branch pays for itself before
// it rejoins the others, and a short loop gets nothing.

// stepCycles is what a step may take uncounted. A slice of such steps is about 0.5 ms.
const stepCycles = 96

// CountCycles adds the ir.Cycles that the function f needs. It comes after Run, which
// changes the amount of code.
func CountCycles(f *ir.Func) {
	flow := ir.Analyze(f)
	atEnd := arena.Table[int64](&f.Scratch, f.NumBlocks())
	for _, b := range f.Blocks {
		uncounted := cyclesBefore(b, flow, atEnd)
		for i := 0; i < len(b.Values); i++ {
			v := b.Values[i]
			allowed, endsStep := allowance(v)
			if shared := sharedCycles(v, uncounted, flow, atEnd); (endsStep || v.Op.Has(ir.Terminates)) && uncounted-shared > allowed && v.Op != ir.Deopt {
				count := f.NewValue(ir.Cycles, ir.Void, uncounted-shared)
				count.Block, b.Values = b, slices.Insert(b.Values, i, count)
				uncounted = shared
				i++
			}
			switch {
			case endsStep:
				uncounted = 0
			case v.Op == ir.Charge:
				uncounted = max(uncounted-v.Aux*stepCycles, 0)
			case b.Cold && !v.Op.Has(ir.Terminates):
				// Or rare paths would make the hot ones that they rejoin count. One that is
				// long counts all the same.
				uncounted += (latency(v.Op) + int64(i&3)) / 4
			default:
				uncounted += latency(v.Op)
			}
		}
		atEnd[b.ID] = uncounted
	}
}

// sharedCycles returns how many of the uncounted cycles at v are left for later code to count. Those are
// the ones that all the ways on from a branch, or into a merge, have in common.
func sharedCycles(v *ir.Value, uncounted int64, flow *ir.Flow, atEnd []int64) int64 {
	const most = 16 * stepCycles
	switch b := v.Block; {
	case uncounted > most:
	case v.Op == ir.Branch:
		return uncounted
	case v.Op == ir.Jump && flow.LoopOf(b.Succs[0]) == flow.LoopOf(b) && !flow.Dominates(b.Succs[0], b):
		if fork := flow.Idom(b.Succs[0]); fork != b {
			return min(uncounted, atEnd[fork.ID])
		}
		return uncounted
	}
	return 0
}

// cyclesBefore returns the most cycles that are uncounted on entry to b.
//
// Those before a loop are no part of its iterations, so they are put by until its exits,
// which may come before any back edge.
func cyclesBefore(b *ir.Block, flow *ir.Flow, atEnd []int64) (most int64) {
	loop := flow.LoopOf(b)
	if loop != nil && loop.Header == b {
		return 0
	}
	for _, pred := range b.Preds {
		cycles := atEnd[pred.ID]
		for left := flow.LoopOf(pred); left != nil && !left.Contains(loop); left = left.Parent {
			cycles += atEnd[left.Header.Preds[0].ID]
		}
		most = max(most, cycles)
	}
	return most
}

// allowance returns the cycles that may be uncounted at v, and whether a step or a call
// into Go then accounts for them.
func allowance(v *ir.Value) (cycles int64, endsStep bool) {
	switch v.Op {
	case ir.Poll:
		return max(v.Aux, 1) * stepCycles, true
	case ir.Call, ir.TailCall, ir.Switch, ir.Helper:
		return stepCycles, true
	}
	return stepCycles, false
}

// latency estimates the cycles of op when it depends on the one before, and hits the cache.
func latency(op ir.Op) int64 {
	switch op {
	case ir.Phi, ir.Jump, ir.Callee, ir.CountWord, ir.Param, ir.Result:
		return 0
	case ir.Mul, ir.MulHigh, ir.FAdd, ir.FSub, ir.FMul, ir.Alloc:
		return 3
	case ir.FMulError, ir.FFloor, ir.FCeil, ir.IntToFloat, ir.FloatToInt:
		return 6
	case ir.FDiv:
		return 14
	case ir.FSqrt, ir.Div, ir.Rem:
		return 20
	case ir.Routine:
		return 40
	}
	return 1
}
