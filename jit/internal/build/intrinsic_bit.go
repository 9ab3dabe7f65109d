package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The functions of the bit library work on the low 32 bits of a word, and extend the sign last.

// bitArg returns a word whose low half is argument i, as vm.ToBit has it.
func (b *builder) bitArg(args []val, i int) *ir.Value {
	j := b.newJoin()
	b.switchArg(args, i, numberTags, func(v val, tag object.Tag) {
		if tag == object.TagInt {
			j.arrive(lowHalf(v.bits))
		} else {
			j.arrive(b.floatToBit(b.floatOf(v)))
		}
	})
	return j.meet(1)[0]
}

// lowHalf looks through the extension of a sign, which only the last of a chain of operations needs.
func lowHalf(x *ir.Value) *ir.Value {
	shifts := func(v *ir.Value, op ir.Op) bool { return v.Op == op && v.Args[1].Op == ir.Const && v.Args[1].Aux == 32 }
	if shifts(x, ir.Sar) && shifts(x.Args[0], ir.Shl) {
		return x.Args[0].Args[0]
	}
	return x
}

func (b *builder) floatToBit(x *ir.Value) *ir.Value {
	b.check(ir.FLt, b.op(ir.FAbs, x), b.float(vm.BitBias/3), feedback.Domain)
	return b.op(ir.FloatBits, b.op(ir.FAdd, x, b.float(vm.BitBias)))
}

// isInt32 reports whether x is known to have its sign extended from 32 bits.
func isInt32(x *ir.Value, depth int) bool {
	switch x.Op {
	case ir.Const:
		return x.Aux == int64(int32(x.Aux))
	case ir.Load8, ir.Load16:
		return true
	case ir.Sar:
		return x.Args[1].Op == ir.Const && x.Args[1].Aux&63 >= 32 || depth > 0 && isInt32(x.Args[0], depth-1)
	case ir.Shr:
		return x.Args[1].Op == ir.Const && x.Args[1].Aux&63 > 32
	case ir.Not:
		return depth > 0 && isInt32(x.Args[0], depth-1)
	case ir.And, ir.Or, ir.Xor:
		if mask := x.Args[1]; x.Op == ir.And && mask.Op == ir.Const && uint64(mask.Aux) < 1<<31 {
			return true
		}
		return depth > 0 && isInt32(x.Args[0], depth-1) && isInt32(x.Args[1], depth-1)
	}
	return false
}

func (b *builder) toInt32(x *ir.Value) *ir.Value {
	if isInt32(x, 4) {
		return x
	}
	return b.signExtend(x, 4)
}

// bitwise builds a function that combines all its arguments by op.
func bitwise(op ir.Op) intrinsic {
	return fixed(1, 8, func(b *builder, args []val) {
		x := b.bitArg(args, 0)
		for i := 1; i < len(args); i++ {
			x = b.op(op, x, b.bitArg(args, i))
		}
		b.result(b.intVal(b.toInt32(x)))
	})
}

// bitShift builds a function of a value and a count, which is taken modulo 32.
func bitShift(f func(b *builder, x, n *ir.Value) *ir.Value) intrinsic {
	return fixed(2, 2, func(b *builder, args []val) {
		x := b.bitArg(args, 0)
		b.result(b.intVal(b.toInt32(f(b, x, b.opConst(ir.And, b.bitArg(args, 1), 31)))))
	})
}

func (b *builder) shiftRight32(x, n *ir.Value) *ir.Value {
	return b.op(ir.Shr, b.opConst(ir.Shl, x, 32), b.add(n, 32))
}

func (b *builder) rotateLeft32(x, n *ir.Value) *ir.Value {
	return b.op(ir.Or, b.op(ir.Shl, x, n), b.shiftRight32(x, b.opConst(ir.And, b.op(ir.Neg, n), 31)))
}

func (b *builder) swapBytes32(x *ir.Value) *ir.Value {
	odd, even := b.opConst(ir.And, b.opConst(ir.Shr, x, 8), 0xff00ff), b.opConst(ir.And, x, 0xff00ff)
	return b.rotateLeft32(b.op(ir.Or, odd, b.opConst(ir.Shl, even, 8)), b.int(16))
}

func bitIntrinsic(id vm.Intrinsic) intrinsic {
	unary := func(f func(b *builder, x *ir.Value) *ir.Value) intrinsic {
		return fixed(1, 1, func(b *builder, args []val) { b.result(b.intVal(b.toInt32(f(b, b.bitArg(args, 0))))) })
	}
	switch id {
	case vm.IntrinsicBitAnd:
		return bitwise(ir.And)
	case vm.IntrinsicBitOr:
		return bitwise(ir.Or)
	case vm.IntrinsicBitXor:
		return bitwise(ir.Xor)
	case vm.IntrinsicBitToBit:
		return unary(func(_ *builder, x *ir.Value) *ir.Value { return x })
	case vm.IntrinsicBitNot:
		return unary(func(b *builder, x *ir.Value) *ir.Value { return b.op(ir.Not, x) })
	case vm.IntrinsicBitSwap:
		return unary((*builder).swapBytes32)
	case vm.IntrinsicBitLShift:
		return bitShift(func(b *builder, x, n *ir.Value) *ir.Value { return b.op(ir.Shl, x, n) })
	case vm.IntrinsicBitRShift:
		return bitShift((*builder).shiftRight32)
	case vm.IntrinsicBitARShift:
		return bitShift(func(b *builder, x, n *ir.Value) *ir.Value { return b.op(ir.Sar, b.toInt32(x), n) })
	case vm.IntrinsicBitRol:
		return bitShift((*builder).rotateLeft32)
	case vm.IntrinsicBitRor:
		return bitShift(func(b *builder, x, n *ir.Value) *ir.Value {
			return b.rotateLeft32(x, b.opConst(ir.And, b.op(ir.Neg, n), 31))
		})
	}
	return intrinsic{}
}
