package interp

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An operator computes on two integers, and on two floats. Either may be nil. Without ints,
// integers become floats. Without floats, Go does all other operands.
type operator struct {
	op, withConstant bytecode.Op
	ints, floats     func(b *builder, x, y word) word
}

func plain(op ir.Op) func(b *builder, x, y word) word {
	return func(b *builder, x, y word) word { return b.op(op, x, y) }
}

func arithmeticHandlers() (list []handler) {
	for _, o := range []operator{
		{bytecode.Add, bytecode.AddK, plain(ir.Add), plain(ir.FAdd)},
		{bytecode.Sub, bytecode.SubK, plain(ir.Sub), plain(ir.FSub)},
		{bytecode.Mul, bytecode.MulK, plain(ir.Mul), plain(ir.FMul)},
		{bytecode.Div, bytecode.DivK, nil, plain(ir.FDiv)},
		{bytecode.Mod, bytecode.ModK, (*builder).intMod, (*builder).floatMod},
		{bytecode.IDiv, bytecode.IDivK, (*builder).intFloorDiv, (*builder).floatFloorDiv},
		{bytecode.Pow, bytecode.PowK, nil, (*builder).pow},
		{bytecode.BAnd, bytecode.BAndK, plain(ir.And), nil},
		{bytecode.BOr, bytecode.BOrK, plain(ir.Or), nil},
		{bytecode.BXor, bytecode.BXorK, plain(ir.Xor), nil},
		{bytecode.Shl, bytecode.ShlK, shift(ir.Shl), nil},
		{bytecode.Shr, bytecode.ShrK, shift(ir.Shr), nil},
	} {
		list = append(list,
			forOp(o.op, func(b *builder) { b.arithmetic(o, false) }),
			forOp(o.withConstant, func(b *builder) { b.arithmetic(o, true) }))
	}
	return append(list, handler{callOperator, "call operator", (*builder).callOperator}, forOp(bytecode.Unm, (*builder).negate), forOp(bytecode.BNot, func(b *builder) {
		x := b.expect(b.reg(instrB), object.TagInt)
		b.saw(feedback.IntInt)
		b.result(b.typed(object.TagInt, b.op(ir.Not, x)))
	}))
}

func (b *builder) floatValue(f word) value { return b.typed(object.TagFloat, f) }

func (b *builder) arithmetic(o operator, withConstant bool) {
	// The operands are read where they are used, so that the loads become parts of other instructions.
	left, right := b.reg(instrB), (*builder).constant
	if !withConstant {
		p := b.reg(instrC)
		right = func(b *builder) value { return b.read(p) }
	}
	both := func(tag object.Tag, seen feedback.Seen, body func(x, y word)) {
		rest := b.newLabel()
		b.jumpIf(ir.Ne, b.read(left).tag, num(b, tag), rest)
		b.jumpIf(ir.Ne, right(b).tag, num(b, tag), rest)
		b.saw(seen)
		body(b.read(left).bits, right(b).bits)
		b.bind(rest)
	}
	if o.ints != nil {
		both(object.TagInt, feedback.IntInt, func(x, y word) { b.result(b.typed(object.TagInt, o.ints(b, x, y))) })
	}
	other := func() {
		if withConstant {
			b.need(ir.Eq, b.instr(instrC), b.int(0)) // or the constant is the left operand
		}
		b.byMetamethod(vm.EventOf(o.op), b.read(left), right(b))
	}
	if o.floats == nil {
		other()
		return
	}
	both(object.TagFloat, feedback.FloatFloat, func(x, y word) { b.result(b.floatValue(o.floats(b, b.float(x), b.float(y)))) })

	x, y := b.read(left), right(b)
	b.rarely(ir.Above, b.or(b.numberKind(x.tag), b.numberKind(y.tag)), b.int(1), other)
	first, second := x.tag, y.tag
	if withConstant { // the feedback has the order of the source
		flipped := b.instr(instrC)
		first, second = b.choose(ir.Eq, flipped, b.int(0), x.tag, y.tag), b.choose(ir.Eq, flipped, b.int(0), y.tag, x.tag)
	}
	b.sawNumbers(first, second)
	f, g := b.asFloat(x), b.asFloat(y)
	if withConstant && o.op == bytecode.Sub { // f + (0 - g) differs from f - g only for vm.AddsZero
		b.result(b.floatValue(b.op(ir.FAdd, f, b.op(ir.FSub, b.float(b.int(0)), g))))
		return
	}
	b.result(b.floatValue(o.floats(b, f, g)))
}

// needDivisor takes only a positive y, and has the feedback say whether x is negative.
func (b *builder) needDivisor(x, y word) {
	b.need(ir.Gt, y, b.int(0))
	b.sawWideIfNegative(x)
}

// sawWideIfNegative takes the payload of an integer or of a float.
func (b *builder) sawWideIfNegative(x word) {
	b.sawAll(b.op(ir.And, b.op(ir.Sar, x, b.int(63)), num(b, feedback.Wide)))
}

func (b *builder) intMod(x, y word) word {
	b.needDivisor(x, y)
	r := b.op(ir.Rem, x, y)
	return b.add(r, b.op(ir.And, b.op(ir.Sar, r, b.int(63)), y))
}

func (b *builder) intFloorDiv(x, y word) word {
	b.needDivisor(x, y)
	// For a negative x, x // y is ^(^x / y).
	sign := b.op(ir.Sar, x, b.int(63))
	return b.op(ir.Xor, b.op(ir.Div, b.op(ir.Xor, x, sign), y), sign)
}

// wholeNumber returns the float f as an integer, which it must be. It takes only what is an integer
// in every version of Lua.
func (b *builder) wholeNumber(f word) word { return b.wholeWithin(f, number.SafeBound-1) }

// wholeWithin refuses -0, and any magnitude above most. At the ends of the range the CPUs convert differently.
func (b *builder) wholeWithin(f word, most int64) word {
	i := b.op(ir.FloatToInt, f)
	b.need(ir.Eq, b.op(ir.FloatBits, b.op(ir.IntToFloat, i)), b.op(ir.FloatBits, f))
	b.need(ir.BelowEq, b.plus(i, most), b.int(2*most))
	return i
}

// floatMod takes whole numbers, as code that was written for Lua 5.1 has them.
func (b *builder) floatMod(x, y word) word {
	i, j := b.wholeWithin(x, math.MaxInt64/2), b.wholeWithin(y, math.MaxInt64/2)
	b.need(ir.Ge, i, b.int(0))
	b.need(ir.Gt, j, b.int(0))
	return b.op(ir.IntToFloat, b.op(ir.Rem, i, j))
}

func (b *builder) floatFloorDiv(x, y word) word { return b.op(ir.FFloor, b.op(ir.FDiv, x, y)) }

// pow takes powers of two, which are exact, and squares, which are rounded once.
func (b *builder) pow(x, y word) word {
	const bias, fractionBits = 1023, 52
	two, done := num(b, math.Float64bits(2)), b.newLabel()
	b.when(ir.Eq, b.op(ir.FloatBits, y), two, func() { b.jump(done, b.op(ir.FMul, x, x)) })
	b.need(ir.Eq, b.op(ir.FloatBits, x), two)
	exponent := b.plus(b.wholeNumber(y), bias)
	b.need(ir.Below, b.plus(exponent, -1), b.int(2*bias))
	return b.bind(done, b.float(b.shl(exponent, fractionBits)))[0]
}

func shift(op ir.Op) func(b *builder, x, y word) word {
	return func(b *builder, x, y word) word {
		b.need(ir.Below, y, b.int(64))
		return b.op(op, x, y)
	}
}

func (b *builder) negate() {
	x := b.operand(instrB)
	b.when(ir.Eq, x.tag, num(b, object.TagInt), func() {
		b.saw(feedback.IntInt)
		b.result(b.typed(object.TagInt, b.op(ir.Neg, x.bits)))
	})
	b.need(ir.Eq, x.tag, num(b, object.TagFloat))
	b.saw(feedback.FloatFloat)
	b.result(b.floatValue(b.op(ir.FNeg, b.float(x.bits))))
}
