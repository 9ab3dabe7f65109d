package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The optimizer pays for every instruction that has ever run, and gains only on those that run
// each time. So straight-line arithmetic repays it many times sooner than a function of the same
// size that is all branches and calls of the library. This file estimates both sides, in units of one
// arithmetic instruction.

// An estimate is the cost of optimizing some code, and the gain on each run of it.
type estimate struct{ cost, gain float32 }

const (
	// Any compilation costs this much, and the first of an Engine, which finds all caches cold, far more.
	fixedCost, firstCost = 12, 100
	// stepGain is for a call or a back edge.
	stepGain = 4
	// goDataGain is for an access to a view or a call of a leaf, which the interpreter leaves to Go.
	goDataGain = 30
	// maxPayback bounds the harm that a wrong estimate can do.
	maxPayback = 16
)

// payback returns how many times longer than the best code something takes to repay the optimizer.
func (e estimate) payback() float32 { return min(max(e.cost/e.gain, 1), maxPayback) }

// estimateRange estimates the instructions of p from first to last.
func estimateRange(p *object.Proto, first, last bytecode.PC) estimate {
	sum := estimate{fixedCost, stepGain}
	for i, runs := range p.Frequencies(first, last) {
		if runs > 0 {
			e := estimateInstr(&p.Instrs[int(first)+i])
			sum.cost, sum.gain = sum.cost+e.cost, sum.gain+e.gain*runs
		}
	}
	return sum
}

func estimateInstr(in *object.Instr) estimate {
	switch op := in.Op; {
	case op != bytecode.Call && op != bytecode.TailCall && in.CacheIfAny() != nil && in.CacheIfAny().Classes.Size() > 0:
		return estimate{4, goDataGain}
	case op == bytecode.Call || op == bytecode.TailCall:
		return estimateCall(in)
	case op == bytecode.Move || op == bytecode.LoadK || op == bytecode.LoadNil || op == bytecode.Jump:
		return estimate{0.25, 0.5}
	case op == bytecode.NewTable || op == bytecode.Closure:
		return estimate{6, 6}
	case op == bytecode.Concat || op == bytecode.ForIn:
		return estimate{8, 3}
	case op.Kind() == bytecode.TableGet || op.Kind() == bytecode.TableSet:
		return estimate{3, 2}
	case op.Kind() == bytecode.Arithmetic && feedback.Seen(in.Seen.Load())&feedback.WithMeta != 0:
		return estimate{12, 12}
	}
	return estimate{1, 1}
}

func estimateCall(in *object.Instr) estimate {
	if site := in.CacheIfAny(); site != nil {
		if t, ok := site.Targets.First(); ok && t.Proto.IsBuiltin && builtinOf(t.Proto).Intrinsic == 0 {
			if builtinOf(t.Proto).Leaf.Load() != nil {
				return estimate{6, goDataGain}
			}
			return estimate{4, 1}
		}
	}
	return estimate{10, 8} // it may well be inlined
}
