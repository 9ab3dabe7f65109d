package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) round(args arguments, op ir.Op) {
	x, done := b.numberArg(args, 0), b.newLabel()
	b.jumpIf(ir.Eq, x.tag, num(b, object.TagInt), done, x.bits)
	b.sawWideIfNegative(x.bits)
	b.returns(b.typed(object.TagInt, b.bind(done, b.wholeNumber(b.op(op, b.float(x.bits))))[0]))
}

// extreme is min or max of two numbers of one kind. It yields the first unless the second beats it.
func (b *builder) extreme(args arguments, greatest bool) {
	b.need(ir.Eq, args.n, b.int(2))
	first, second := b.numberArg(args, 0), b.arg(args, 1)
	b.need(ir.Eq, first.tag, second.tag)
	x, y, done := second.bits, first.bits, b.newLabel()
	if greatest {
		x, y = y, x
	}
	b.when(ir.Eq, first.tag, num(b, object.TagInt), func() { b.jump(done, b.choose(ir.Lt, x, y, second.bits, first.bits)) })
	b.returns(value{b.bind(done, b.choose(ir.FLt, b.float(x), b.float(y), second.bits, first.bits))[0], first.tag})
}

func (b *builder) abs(args arguments) {
	x := b.numberArg(args, 0)
	magnitude := b.choose(ir.Lt, x.bits, b.int(0), b.op(ir.Neg, x.bits), x.bits)
	b.returns(value{b.choose(ir.Eq, x.tag, num(b, object.TagInt), magnitude, b.shr(b.shl(x.bits, 1), 1)), x.tag})
}
