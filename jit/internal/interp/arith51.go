package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The arithmetic of Lua 5.1. Its feedback is that of vm.rangeSeen.

func arithmeticHandlers51() (list []handler) {
	for _, o := range []operator{
		{bytecode.Add51, bytecode.AddK51, sum51(ir.Add, ir.FAdd), plain(ir.FAdd)},
		{bytecode.Sub51, bytecode.SubK51, sum51(ir.Sub, ir.FSub), plain(ir.FSub)},
		{bytecode.Mul51, bytecode.MulK51, (*builder).product51, plain(ir.FMul)},
		{bytecode.Mod51, bytecode.ModK51, (*builder).intMod51, (*builder).floatMod51},
	} {
		list = append(list,
			forOp(o.op, func(b *builder) { b.arithmetic(o, false) }),
			forOp(o.withConstant, func(b *builder) { b.arithmetic(o, true) }))
	}
	return append(list, forOp(bytecode.ArgCount, func(b *builder) {
		b.result(b.typed(object.TagInt, b.load(b.frame(), frameCount)))
	}), forOp(bytecode.Unm51, func(b *builder) {
		x := b.operand(instrB)
		b.rarely(ir.Eq, x.bits, b.int(0), func() {
			b.when(ir.Eq, x.tag, num(b, object.TagInt), func() {
				b.saw(feedback.IntInt)
				b.inexact(b.op(ir.FNeg, b.f.ConstFloat(0)))
			})
		})
		b.negate()
	}))
}

// inexact ends an instruction on integers whose result has to be the float f.
func (b *builder) inexact(f word) {
	b.saw(feedback.Inexact)
	b.result(b.floatValue(f))
}

func (b *builder) onFloats(op ir.Op, x, y word) word {
	return b.op(op, b.op(ir.IntToFloat, x), b.op(ir.IntToFloat, y))
}

func sum51(ints, floats ir.Op) func(b *builder, x, y word) word {
	return func(b *builder, x, y word) word {
		sum := b.op(ints, x, y)
		b.rarely(ir.Above, sum, b.int(vm.MaxNarrowSum), func() {
			b.saw(feedback.Wide)
			b.rarely(ir.Above, b.plus(sum, number.SafeBound-1), b.int(2*(number.SafeBound-1)), func() { b.inexact(b.onFloats(floats, x, y)) })
		})
		return sum
	}
}

func (b *builder) product51(x, y word) word {
	b.rarely(ir.Above, b.or(x, y), b.int(vm.MaxNarrowFactor), func() {
		b.saw(feedback.Wide)
		f := b.onFloats(ir.FMul, x, y)
		b.rarely(ir.FNotLt, b.op(ir.FAbs, f), b.f.ConstFloat(safeBoundBits), func() { b.inexact(f) })
		b.rarely(ir.Eq, b.op(ir.FloatBits, f), b.int(negativeZeroBits), func() { b.inexact(f) })
	})
	return b.op(ir.Mul, x, y)
}

const safeBoundBits, negativeZeroBits = (1023 + 53) << 52, -1 << 63

// intMod51 leaves to Go a dividend so far below zero that the definition of % would round.
func (b *builder) intMod51(x, y word) word {
	b.rarely(ir.Lt, x, b.int(0), func() { b.need(ir.Ge, b.sub(x, y), b.int(-number.SafeBound)) })
	return b.intMod(x, y)
}

func (b *builder) floatMod51(x, y word) word {
	return b.op(ir.FSub, x, b.op(ir.FMul, b.floatFloorDiv(x, y), y))
}
