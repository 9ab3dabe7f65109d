package build

import (
	"math"
	"math/bits"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// switchOperands builds numbers for each pair of number types that the instruction
// has seen, and the call of the metamethod e for the tables that it has seen.
func (b *builder) switchOperands(e object.Event, x, y val, numbers func(x, y val)) {
	// For an operator, a path says which operand had the metamethod, and the shape of that
	// operand's metatable.
	var shapes [2][]object.ShapeID // of the metatable, by operand
	paths := &b.lua().cache().Paths
	for _, c := range paths.Cases() {
		shapes[c.Value.Shapes[0]] = append(shapes[c.Value.Shapes[0]], c.Value.Shapes[1])
	}
	if b.saw(feedback.Unusual) {
		b.stopSpeculating(feedback.OperandType, feedback.Metatable)
	}
	b.viewOperator(e, x, y)
	for i, v := range [2]val{x, y} {
		if len(shapes[i]) == 0 {
			continue
		}
		b.when(ir.Eq, v.tag, b.tagConst(object.TagTable), hot, func() {
			if i == 1 {
				b.checkTags(x, numberTags, feedback.OperandType)
				b.check(ir.Eq, b.load(b.f.Context(), ctxNumberMeta), b.int(0), feedback.Metatable)
			}
			b.checkSharedMeta(e, b.refine(v), y)
			b.withMetamethod(b.refine(v), shapes[i], e, func(handler val) { b.callMetamethod(handler, x, y) })
		})
	}
	tags := func(ints, floats feedback.Seen) (set object.TagSet) {
		if b.saw(ints) {
			set |= object.TagInt.Set()
		}
		if b.saw(floats) {
			set |= object.TagFloat.Set()
		}
		return set
	}
	b.switchTag(x, tags(feedback.IntInt|feedback.IntFloat, feedback.FloatInt|feedback.FloatFloat), numberTags, func(x val, tag object.Tag) {
		seen := tags(feedback.FloatInt, feedback.FloatFloat)
		if tag == object.TagInt {
			seen = tags(feedback.IntInt, feedback.IntFloat)
		}
		if seen == 0 {
			seen = tags(feedback.IntInt|feedback.FloatInt, feedback.IntFloat|feedback.FloatFloat)
		}
		b.switchTag(y, seen, numberTags, func(y val, _ object.Tag) { numbers(x, y) })
	})
}

// stopSpeculating makes the checks of the instruction for these reasons take its generic
// path, because feedback shows that they would fail.
func (b *builder) stopSpeculating(reasons ...feedback.Reason) {
	for _, r := range reasons {
		b.lua().failed |= 1 << r
	}
	b.lua().genericIsHot = true
}

func (b *builder) arith(op bytecode.Op, x, y val) {
	e := vm.EventOf(op)
	b.switchOperands(e, x, y, func(x, y val) {
		switch {
		case vm.IsBitwise(e):
			b.produce(b.intVal(b.intArith(e, b.exactInt(x), b.exactInt(y))))
		case b.is(x, object.TagInt) && b.is(y, object.TagInt) && e != object.EventDiv && e != object.EventPow:
			// Without the corrections for a negative dividend, a division takes up to half as many instructions.
			if n, ok := b.constant(y.bits); (!ok || n&(n-1) != 0) && (e == object.EventMod || e == object.EventIDiv) &&
				!b.saw(feedback.Wide) && !b.hasFailed(feedback.Domain) && b.current != nil {
				b.guard(ir.Ge, x.bits, b.int(0), feedback.Domain)
			}
			b.produce(b.intVal(b.intArith(e, x.bits, y.bits)))
		case op == bytecode.SubK && b.is(y, object.TagInt) && y.bits == b.int(0): // see vm.AddsZero
			b.produce(b.floatVal(b.floatArith(object.EventAdd, b.toFloat(x), b.float(0))))
		default:
			b.produce(b.floatVal(b.floatArith(e, b.toFloat(x), b.toFloat(y))))
		}
	})
}

// exactInt checks that a number of known tag has an integer value, and returns that.
func (b *builder) exactInt(v val) *ir.Value {
	if b.is(v, object.TagInt) {
		return v.bits
	}
	x := b.floatOf(v)
	n := b.truncate(x)
	b.check(ir.FEq, b.op(ir.IntToFloat, n), x, feedback.Domain)
	return n
}

// truncate checks that x is in the range of integers, and converts it.
func (b *builder) truncate(x *ir.Value) *ir.Value {
	b.check(ir.FLt, b.op(ir.FAbs, x), b.float(1<<63), feedback.Domain)
	return b.op(ir.FloatToInt, x)
}

func (b *builder) intArith(e object.Event, x, y *ir.Value) *ir.Value {
	switch e {
	case object.EventMod, object.EventIDiv:
		return b.divide(x, y, e == object.EventMod)
	case object.EventShl:
		return b.shift(x, y, ir.Shl, ir.Shr)
	case object.EventShr:
		return b.shift(x, y, ir.Shr, ir.Shl)
	case object.EventUnm:
		return b.op(ir.Neg, x)
	case object.EventBNot:
		return b.op(ir.Not, x)
	}
	if n, ok := b.constant(y); ok && e == object.EventSub {
		return b.add(x, -n)
	} else if ok && e == object.EventAdd {
		return b.add(x, n)
	}
	return b.op([...]ir.Op{object.EventAdd: ir.Add, object.EventSub: ir.Sub, object.EventMul: ir.Mul,
		object.EventBAnd: ir.And, object.EventBOr: ir.Or, object.EventBXor: ir.Xor}[e], x, y)
}

// divide returns the floored quotient or its remainder, for a positive divisor.
func (b *builder) divide(x, y *ir.Value, remainder bool) *ir.Value {
	zero := b.int(0)
	b.check(ir.Gt, y, zero, feedback.Domain)
	if n, ok := b.constant(y); b.dead() {
		return zero
	} else if ok && n&(n-1) == 0 && remainder {
		return b.opConst(ir.And, x, n-1)
	} else if ok && n&(n-1) == 0 {
		return b.opConst(ir.Sar, x, int64(bits.TrailingZeros64(uint64(n))))
	}
	if remainder {
		// Rem truncates, and Lua's remainder has the sign of the divisor.
		r := b.op(ir.Rem, x, y)
		return b.choose(ir.Lt, r, zero, b.op(ir.Add, r, y), r)
	}
	// The quotient of a negative x is the complement of that of its complement.
	sign := b.opConst(ir.Sar, x, 63)
	return b.op(ir.Xor, b.op(ir.Div, b.op(ir.Xor, x, sign), y), sign)
}

func (b *builder) shift(x, n *ir.Value, op, opposite ir.Op) *ir.Value {
	if _, known := b.constant(n); !known && !b.hasFailed(feedback.Domain) {
		b.guard(ir.Below, n, b.int(64), feedback.Domain)
		return b.op(op, x, n)
	}
	// In Lua a negative count shifts the other way, and a count of 64 or more gives 0.
	back := b.op(ir.Neg, n)
	other := b.choose(ir.Below, back, b.int(64), b.op(opposite, x, back), b.int(0))
	return b.choose(ir.Below, n, b.int(64), b.op(op, x, n), other)
}

func (b *builder) floatArith(e object.Event, x, y *ir.Value) *ir.Value {
	switch e {
	case object.EventMod:
		return b.floatMod(x, y)
	case object.EventPow:
		if y == b.float(2) {
			return b.op(ir.FMul, x, x)
		}
		if x == b.float(2) {
			return b.powerOfTwo(y)
		}
		return b.power(x, y)
	case object.EventIDiv:
		return b.op(ir.FFloor, b.op(ir.FDiv, x, y))
	case object.EventUnm:
		return b.op(ir.FNeg, x)
	}
	return b.op([...]ir.Op{object.EventAdd: ir.FAdd, object.EventSub: ir.FSub, object.EventMul: ir.FMul, object.EventDiv: ir.FDiv}[e], x, y)
}

func (b *builder) floatMod(x, y *ir.Value) *ir.Value {
	j := b.newJoin()
	const exact = 1 << 53
	if d := math.Float64frombits(uint64(y.Aux)); y.Op == ir.ConstFloat && d >= 1 && d < exact && d == math.Floor(d) {
		// As bits, the floats from +0 up to a bound are those below it.
		small := b.int(int64(math.Float64bits(exact)))
		other := b.newJoin()
		b.when(ir.AboveEq, b.op(ir.FloatBits, x), small, cold, func() { other.arrive() })
		j.arrive(b.wholeRemainder(x, d))
		other.meet(0)
		size := b.op(ir.FAbs, x)
		b.when(ir.Below, b.op(ir.FloatBits, size), small, hot, func() {
			r := b.wholeRemainder(size, d)
			b.when(ir.FEq, r, b.float(0), hot, func() { j.arrive(b.float(math.Copysign(0, -1))) })
			j.arrive(b.op(ir.FSub, y, r))
		})
	} else {
		b.whenExactRemainder(x, y, j)
	}
	j.arrive(b.math(vm.MathMod, x, y))
	return j.meetFloat()
}

// wholeRemainder returns x % d, for an x from +0 to below 2^53 and a whole d.
func (b *builder) wholeRemainder(x *ir.Value, d float64) *ir.Value {
	if bits.OnesCount64(uint64(d)) == 1 { // to scale by a power of 2 is exact, and needs no conversions
		return b.op(ir.FSub, x, b.op(ir.FMul, b.op(ir.FFloor, b.op(ir.FMul, x, b.float(1/d))), b.float(d)))
	}
	// The whole part divides as an integer. The mask shows the passes that it is not negative.
	n := b.opConst(ir.And, b.op(ir.FloatToInt, x), 1<<53-1)
	return b.op(ir.FSub, x, b.op(ir.IntToFloat, b.op(ir.Sub, n, b.divide(n, b.int(int64(d)), true))))
}

// meetFloat is meet for paths that each bring a float.
func (j *join) meetFloat() *ir.Value {
	if result := j.meet(1)[0]; !j.b.dead() {
		return result
	}
	return j.b.float(0)
}

// whenExactRemainder arrives at j with x % y, if neither is negative and the quotient and y have
// so few bits between them that their product is exact. Rounding can make the quotient one too
// large, and the remainder is exact then too.
func (b *builder) whenExactRemainder(x, y *ir.Value, j *join) {
	const fraction, spare, infinity = 52, 27, 0x7ff << 52
	other, divisor := b.newJoin(), b.op(ir.FloatBits, y)
	leave := func() { other.arrive() }
	b.when(ir.AnyBits, divisor, b.int(1<<spare-1), cold, leave)
	b.when(ir.AboveEq, divisor, b.int(infinity/4*3), cold, leave)
	// As bits, NaN and all that is negative are above any positive limit.
	q := b.op(ir.FDiv, x, y)
	limit := b.choose(ir.NoBits, divisor, b.int(1<<fraction-1), b.int(int64(math.Float64bits(1<<53))), b.int(int64(math.Float64bits(1<<(spare-1)))))
	b.when(ir.AboveEq, b.op(ir.FloatBits, q), limit, cold, leave)
	r := b.op(ir.FSub, x, b.op(ir.FMul, b.op(ir.IntToFloat, b.op(ir.FloatToInt, q)), y))
	b.when(ir.FLt, r, b.float(0), cold, leave)
	j.arrive(r)
	other.meet(0)
}

// powerOfTwo returns 2 ^ y, which for a whole y is only an exponent.
func (b *builder) powerOfTwo(y *ir.Value) *ir.Value {
	const bias = 1023
	j, other, n := b.newJoin(), b.newJoin(), b.op(ir.FloatToInt, y)
	b.when(ir.FNe, b.op(ir.IntToFloat, n), y, cold, func() { other.arrive() })
	b.when(ir.AboveEq, b.add(n, bias-1), b.int(2*bias), cold, func() { other.arrive() })
	j.arrive(b.op(ir.BitsToFloat, b.opConst(ir.Shl, b.add(n, bias), 52)))
	other.meet(0)
	j.arrive(b.math(vm.MathPow, b.float(2), y))
	return j.meetFloat()
}

func (b *builder) length(v val) {
	b.whenView(v, func(p view) {
		if _, n := b.goItems(p); p.class.Sequence != object.NoSequence {
			b.produce(b.intVal(n))
		}
		b.takeGeneric()
	})
	b.switchTag(v, b.seenTags(), object.TagString.Set()|object.TagTable.Set(), func(v val, tag object.Tag) {
		if tag == object.TagString {
			b.produce(b.intVal(b.stringLen(v)))
			return
		}
		if shapes := b.metaShapes(); len(shapes) > 0 {
			b.withMetamethod(v, shapes, object.EventLen, func(handler val) { b.callMetamethod(handler, v, v) })
			return
		}
		if b.lua51() && b.saw(feedback.Absent) {
			b.checkFlags(v, object.Forwards)
		} else {
			b.checkNoMetamethod(v, object.EventLen, b.saw(feedback.Absent))
		}
		b.produce(b.intVal(b.arrayLen(v)))
	})
}
