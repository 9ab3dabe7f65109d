package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The functions of the bit library work on the low 32 bits of a word, and extend the sign last.

func bitHandlers() []handler {
	of := func(id vm.Intrinsic, name string, count int, f func(b *builder, x, y word) word) handler {
		return forIntrinsic(id, "bit."+name, func(b *builder, args arguments) {
			b.need(ir.Eq, args.n, num(b, count))
			x := b.intArg(args, 0)
			y := x
			if count == 2 {
				y = b.intArg(args, 1)
			}
			b.returns(b.typed(object.TagInt, b.op(ir.Sar, b.shl(f(b, x, y), 32), b.int(32))))
		})
	}
	return []handler{
		of(vm.IntrinsicBitAnd, "band", 2, plain(ir.And)),
		of(vm.IntrinsicBitOr, "bor", 2, plain(ir.Or)),
		of(vm.IntrinsicBitXor, "bxor", 2, plain(ir.Xor)),
		of(vm.IntrinsicBitToBit, "tobit", 1, func(_ *builder, x, _ word) word { return x }),
		of(vm.IntrinsicBitNot, "bnot", 1, func(b *builder, x, _ word) word { return b.op(ir.Not, x) }),
		of(vm.IntrinsicBitLShift, "lshift", 2, func(b *builder, x, n word) word { return b.op(ir.Shl, x, b.mask(n, 31)) }),
		of(vm.IntrinsicBitRShift, "rshift", 2, shiftRight32(ir.Shr)),
		of(vm.IntrinsicBitARShift, "arshift", 2, shiftRight32(ir.Sar)),
		of(vm.IntrinsicBitRol, "rol", 2, (*builder).rotateLeft32),
		of(vm.IntrinsicBitRor, "ror", 2, func(b *builder, x, n word) word { return b.rotateLeft32(x, b.op(ir.Neg, n)) }),
	}
}

func shiftRight32(op ir.Op) func(b *builder, x, n word) word {
	return func(b *builder, x, n word) word { return b.op(op, b.shl(x, 32), b.plus(b.mask(n, 31), 32)) }
}

func (b *builder) rotateLeft32(x, n word) word {
	return b.or(b.op(ir.Shl, x, b.mask(n, 31)), shiftRight32(ir.Shr)(b, x, b.op(ir.Neg, n)))
}
