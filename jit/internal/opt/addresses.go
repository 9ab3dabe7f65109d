package opt

import "github.com/tycho-lua/tycho/jit/internal/ir"

// scaleAddresses has loads and stores do the arithmetic of an element's address themselves.
//
//	v2 = shl v1, 3
//	v3 = add v0, v2
//	v4 = load64 v3      becomes     v4 = load64 v0, v1<<3
func scaleAddresses(u *unit) {
	changed := false
	for _, b := range u.f.Blocks {
		for _, v := range b.Values {
			changed = v.Region == ir.Elements && u.scaleAddress(v) || changed
		}
	}
	if changed {
		removeDeadCode(u)
	}
}

func (u *unit) scaleAddress(v *ir.Value) bool {
	base, index := addressOf(v)
	if index == nil && base.Op == ir.Add && u.flow.LoopOf(base.Block) == u.flow.LoopOf(v.Block) {
		if base, index = base.Args[0], base.Args[1]; base.Op == ir.Shl {
			base, index = index, base
		}
	}
	if index == nil {
		return false
	}
	offset, scale := v.Aux, int64(0)
	if index.Op == ir.Shl && index.Args[1].IsConst() && uint64(index.Args[1].Aux) <= ir.MaxScale {
		index, scale = index.Args[0], index.Args[1].Aux
	}
	// A counter stays in its register anyway.
	if index.Op == ir.Add && index.Args[0].Op == ir.Phi && index.Args[1].IsConst() {
		index, offset = index.Args[0], offset+index.Args[1].Aux<<scale
	}
	if offset < -ir.MaxScaledOffset || offset > ir.MaxScaledOffset || base.IsConst() || index.IsConst() {
		return false
	}
	args := u.f.NewList(3)[:0]
	if v.Op.Has(ir.Writes) {
		args = append(args, v.Args[0])
	}
	v.Args, v.Aux, v.Scale = append(args, base, index), offset, uint8(scale)
	return true
}

// addressOf returns the operands that make the address of a load or a store. index may be nil.
func addressOf(v *ir.Value) (base, index *ir.Value) {
	args := v.Args
	if v.Op.Has(ir.Writes) {
		args = args[1:]
	}
	if len(args) == 2 {
		return args[0], args[1]
	}
	return args[0], nil
}
