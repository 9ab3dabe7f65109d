package opt

import (
	"math"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An outcomes value is a set of the ways in which two values may compare. A Cond is
// such a set, and so is all that is known of a pair, which makes implication a subset test.
type outcomes uint16

const (
	equal outcomes = 1 << iota
	// Unequal words have a signed and an unsigned order.
	lessBelow
	lessAbove
	greaterBelow
	greaterAbove
	// The outcomes of floats, and of a&b, say nothing about those above.
	floatEqual
	floatLess
	floatGreater
	unordered
	disjoint
	overlapping

	less    = lessBelow | lessAbove
	greater = greaterBelow | greaterAbove
	below   = lessBelow | greaterBelow
	above   = lessAbove | greaterAbove
)

var outcomesOf = [...]outcomes{
	ir.Eq: equal, ir.Ne: less | greater,
	ir.Lt: less, ir.Ge: greater | equal, ir.Le: less | equal, ir.Gt: greater,
	ir.Below: below, ir.AboveEq: above | equal, ir.BelowEq: below | equal, ir.Above: above,
	ir.NoBits: disjoint, ir.AnyBits: overlapping,
	ir.FEq: floatEqual, ir.FNe: floatLess | floatGreater | unordered,
	ir.FLt: floatLess, ir.FNotLt: floatEqual | floatGreater | unordered,
	ir.FLe: floatLess | floatEqual, ir.FNotLe: floatGreater | unordered,
}

// family returns all the outcomes among which cond chooses.
func family(cond ir.Cond) outcomes { return outcomesOf[cond] | outcomesOf[cond.Negate()] }

// decide says whether cond holds, given that the outcome is in o.
func (o outcomes) decide(cond ir.Cond) (result, known bool) {
	result = o&outcomesOf[cond] != 0
	return result, result != (o&outcomesOf[cond.Negate()] != 0)
}

// swapped returns the outcomes of (b, a), given those of (a, b).
func (o outcomes) swapped() outcomes {
	return o&(equal|floatEqual|unordered|disjoint|overlapping) |
		o&lessBelow<<3 | o&greaterAbove>>3 | o&(lessAbove|floatLess)<<1 | o&(greaterBelow|floatGreater)>>1
}

// swap returns the condition on (b, a) that is cond on (a, b). Cond compares words.
func swap(cond ir.Cond) ir.Cond {
	return [...]ir.Cond{
		ir.Eq: ir.Eq, ir.Ne: ir.Ne, ir.Lt: ir.Gt, ir.Ge: ir.Le, ir.Le: ir.Ge, ir.Gt: ir.Lt,
		ir.Below: ir.Above, ir.AboveEq: ir.BelowEq, ir.BelowEq: ir.AboveEq, ir.Above: ir.Below,
		ir.NoBits: ir.NoBits, ir.AnyBits: ir.AnyBits,
	}[cond]
}

// Holds reports whether cond holds of a and b, if the two values alone settle it.
func Holds(cond ir.Cond, a, b *ir.Value) (result, known bool) {
	switch {
	case cond.IsFloat():
		return compareFloats(a, b).decide(cond)
	case a == b && !a.IsConst():
		return (equal | disjoint | overlapping).decide(cond)
	case a.IsConst() && !b.IsConst():
		cond, a, b = swap(cond), b, a
	case !b.IsConst():
		return false, false
	}
	if then, otherwise, ok := constantArms(a); ok {
		return (compareWords(then, b.Aux) | compareWords(otherwise, b.Aux)).decide(cond)
	}
	if a.IsConst() {
		return compareWords(a.Aux, b.Aux).decide(cond)
	}
	return compareIntervals(anyWord, exactly(b.Aux)).decide(cond)
}

// constantArms returns the two results of a Test, or of a Select between constants.
func constantArms(v *ir.Value) (then, otherwise int64, ok bool) {
	if v.Op == ir.Select && v.Args[2].IsConst() && v.Args[3].IsConst() {
		return v.Args[2].Aux, v.Args[3].Aux, true
	}
	return 1, 0, v.Op == ir.Test
}

func compareWords(a, b int64) outcomes { return compareIntervals(exactly(a), exactly(b)) }

func compareFloats(a, b *ir.Value) outcomes {
	x, y := floatOf(a), floatOf(b)
	switch {
	case a.IsConst() && math.IsNaN(x), b.IsConst() && math.IsNaN(y):
		return unordered
	case a == b && (a.IsConst() || a.Op == ir.IntToFloat):
		return floatEqual
	case a == b:
		return floatEqual | unordered
	case !a.IsConst() || !b.IsConst():
		return family(ir.FEq)
	case x < y:
		return floatLess
	case x > y:
		return floatGreater
	}
	return floatEqual
}
