package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The most values that the two arms of a branch may compute between them, and the most phis that they may differ in.
const maxArmValues, maxSelects = 2, 2

// formSelects does if-conversion. A branch that only chooses between words is mostly on data, which the CPU predicts
// badly, so both arms are computed:
//
//	b1: branch lt x, y -> b2 b3
//	b2: v1 = add n, 1; jump b4       v1 = add n, 1
//	b3: jump b4                      v2 = select lt x, y, v1, n
//	b4: v2 = phi v1, n
func formSelects(u *unit) {
	var gone []*ir.Block
	for _, b := range u.f.Blocks {
		if len(b.Succs) != 2 || b.Cold || u.flow.LoopOf(b) == nil || !isCheapDiamond(b) {
			continue
		}
		branch, yes, no := b.Terminator(), b.Succs[0], b.Succs[1]
		join := yes.Succs[0]
		i, j := slices.Index(join.Preds, yes), slices.Index(join.Preds, no)
		for _, v := range no.Values[:len(no.Values)-1] {
			appendBeforeTerminator(yes, v)
		}
		for _, phi := range join.Phis() {
			if phi.Args[i] != phi.Args[j] {
				v := u.f.NewValue(ir.Select, ir.Word, 0, branch.Args[0], branch.Args[1], phi.Args[i], phi.Args[j])
				v.Cond, phi.Args[i] = branch.Cond, v
				appendBeforeTerminator(yes, v)
			}
		}
		makeJump(b, 0)
		cutSuccs(no)
		gone = append(gone, no)
	}
	if len(gone) > 0 {
		u.f.Blocks = slices.DeleteFunc(u.f.Blocks, func(b *ir.Block) bool { return slices.Contains(gone, b) })
		u.flow = nil
		u.analyze()
		simplifyBlocks(u)
	}
}

func isCheapDiamond(b *ir.Block) bool {
	values := 0
	for _, arm := range b.Succs {
		if arm.Cold || len(arm.Preds) != 1 || len(arm.Succs) != 1 || arm.Succs[0] != b.Succs[0].Succs[0] {
			return false
		}
		for _, v := range arm.Values[:len(arm.Values)-1] {
			if values++; values > maxArmValues || !v.Op.Has(ir.Pure) || v.Type != ir.Word || v.Op == ir.MulHigh || v.Op == ir.FloatToInt {
				return false
			}
		}
	}
	join, selects := b.Succs[0].Succs[0], 0
	i, j := slices.Index(join.Preds, b.Succs[0]), slices.Index(join.Preds, b.Succs[1])
	for _, phi := range join.Phis() {
		if phi.Args[i] == phi.Args[j] {
			continue
		}
		if selects++; selects > maxSelects || phi.Type != ir.Word {
			return false
		}
	}
	return true
}
