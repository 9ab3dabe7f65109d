package opt

import "github.com/tycho-lua/tycho/jit/internal/ir"

// fold applies Fold and Holds everywhere, and puts each value in one form: constants
// on the right, no subtraction of a constant, and comparisons made directly.
//
//	v2 = test lt v0, v1
//	guard eq v2, 0          becomes    guard ge v0, v1
func fold(u *unit) { u.rewrite(u.simplify) }

func (u *unit) simplify(v *ir.Value) *ir.Value {
	switch {
	case v.Op == ir.Phi:
		return soleArgument(v)
	case v.Op.Has(ir.Compares):
		return u.simplifyComparison(v)
	case !v.Op.Has(ir.Pure | ir.ControlDependent):
		return v
	}
	if w := Fold(u.f, v.Op, v.Cond, v.Args...); w != nil {
		return w
	}
	switch {
	case v.Op.Has(ir.Commutative) && v.Args[0].IsConst() && v.Type == ir.Word:
		v.Args[0], v.Args[1] = v.Args[1], v.Args[0]
	case v.Op == ir.Sub && v.Args[1].IsConst():
		v.Op, v.Args[1] = ir.Add, u.f.Const(-v.Args[1].Aux)
	case v.Op == ir.Sub && isInt(v.Args[0], 0):
		v.Op, v.Args = ir.Neg, v.Args[1:]
	}
	return v
}

func (u *unit) simplifyComparison(v *ir.Value) *ir.Value {
	if v.Op == ir.Select && v.Args[2] == v.Args[3] {
		return v.Args[2]
	}
	for {
		a, b := v.Args[0], v.Args[1]
		if holds, known := Holds(v.Cond, a, b); known {
			return u.decide(v, holds)
		}
		if v.Cond.IsFloat() || !a.IsConst() && !b.IsConst() {
			return v
		}
		cond := v.Cond
		switch then, _, isChoice := constantArms(a); {
		case a.IsConst():
			v.Cond, v.Args[0], v.Args[1] = swap(cond), b, a
		case isChoice:
			// The arms give different answers, or Holds would have known.
			v.Cond, v.Args[0], v.Args[1] = a.Cond, a.Args[0], a.Args[1]
			if holds, _ := compareWords(then, b.Aux).decide(cond); !holds {
				v.Cond = v.Cond.Negate()
			}
		case a.Op == ir.And && b.Aux == 0 && (cond == ir.Eq || cond == ir.Ne):
			v.Cond, v.Args[0], v.Args[1] = ir.NoBits+cond-ir.Eq, a.Args[0], a.Args[1]
		default:
			return v
		}
	}
}
