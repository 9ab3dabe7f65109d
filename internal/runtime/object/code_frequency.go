package object

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
)

// The interpreter records which ways each branch has gone, but not how often. So frequencies are
// estimated, by sending one run forward through the bytecode and halving it at each branch that has
// gone both ways:
//
//	if a then        1      both ways were taken
//	  if b then      1/2    never true
//	    f()          0
//	  end
//	  g()            1/2
//	end
//	h()              1

// Frequencies estimates how often each instruction from first to last runs, for one run of the
// first. An inner loop counts as one iteration. The result is 0 for code that has never run.
func (p *Proto) Frequencies(first, last bytecode.PC) []float32 {
	runs := make([]float32, last-first+2)
	runs[0] = 1
	for pc := first; pc <= last; pc++ {
		in, here := p.Source.Code[pc], runs[pc-first]
		target, jumps := in.Target()
		var onward, taken float32
		switch seen := feedback.Seen(p.Instrs[pc].Seen.Load()) & (feedback.Taken | feedback.NotTaken); {
		case jumps && target <= pc, !jumps && in.FallsThrough(), jumps && seen == feedback.NotTaken:
			onward = here // what goes round a loop comes out after it in the end
		case in.Op == bytecode.ForIn || in.Op == bytecode.ForPrep:
			if onward = here; seen == feedback.Taken {
				onward, taken = 0, here
			}
		case in.Op == bytecode.Jump, jumps && seen == feedback.Taken:
			taken = here
		case jumps && seen != 0:
			onward, taken = here/2, here/2
		}
		if runs[pc-first+1] += onward; taken > 0 && target <= last {
			runs[target-first] += taken
		}
	}
	return runs[:len(runs)-1]
}
