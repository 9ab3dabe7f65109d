package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// simplifyBlocks joins each block to the one that alone jumps to it, and removes
// branches whose two ways do nothing and meet again.
func simplifyBlocks(u *unit) {
	gone, lostBranch := arena.Table[bool](&u.scratch, u.f.NumBlocks()), false
	// Going backward, an inner diamond has collapsed by the time that the outer one is met.
	for _, b := range slices.Backward(u.f.Blocks) {
		if isEmptyDiamond(b) {
			unused := b.Succs[1]
			makeJump(b, 0)
			cutSuccs(unused)
			gone[unused.ID], lostBranch = true, true
		}
		for len(b.Succs) == 1 && len(b.Succs[0].Preds) == 1 {
			gone[b.Succs[0].ID] = true
			u.absorb(b, b.Succs[0])
		}
	}
	if slices.Contains(gone, true) {
		u.f.Blocks = slices.DeleteFunc(u.f.Blocks, func(b *ir.Block) bool { return gone[b.ID] })
		u.flow = nil
	}
	u.applyReplacements()
	if lostBranch {
		removeDeadCode(u)
	}
}

func isEmptyDiamond(b *ir.Block) bool {
	isEmpty := func(b *ir.Block) bool { return len(b.Values) == 1 && len(b.Succs) == 1 }
	if len(b.Succs) != 2 || !isEmpty(b.Succs[0]) || !isEmpty(b.Succs[1]) {
		return false
	}
	join := b.Succs[0].Succs[0]
	i, j := slices.Index(join.Preds, b.Succs[0]), slices.Index(join.Preds, b.Succs[1])
	return j >= 0 && !slices.ContainsFunc(join.Phis(), func(phi *ir.Value) bool { return phi.Args[i] != phi.Args[j] })
}

// absorb puts the values and successors of next in place of the Jump of b.
func (u *unit) absorb(b, next *ir.Block) {
	b.Values = b.Values[:len(b.Values)-1]
	if branch, _ := entryTest(b); branch != nil && next.Cold {
		b.Cold = true // the branch would otherwise lose its hint
	}
	u.f.Reserve(b, len(next.Values))
	for _, v := range next.Values {
		if v.Op == ir.Phi {
			u.replace(v, v.Args[0])
		} else {
			b.Append(v)
		}
	}
	b.Succs = next.Succs
	for _, s := range b.Succs {
		s.Preds[slices.Index(s.Preds, next)] = b
	}
}
