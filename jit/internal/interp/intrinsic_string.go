package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// bytesIn returns the place of the first byte of the string s, which must not be empty.
func (b *builder) bytesIn(s word) place {
	done := b.newLabel()
	b.rarely(ir.Ne, b.load(s, objectSmall), b.int(0), func() { b.jump(done, b.load(s, appendBuffer)) })
	return place{base: b.bind(done, s)[0], offset: stringByte.offset}
}

// fromEnd returns the position that i stands for in a string of the given length.
func (b *builder) fromEnd(i, length word) word {
	return b.choose(ir.Lt, i, b.int(0), b.plus(b.add(length, i), 1), i)
}

// span returns the offsets at which the bytes from first to last begin and end, in a string of the
// given length. There are none unless the second is greater.
func (b *builder) span(first, last, length word) (start, end word) {
	return b.plus(b.max(b.fromEnd(first, length), b.int(1)), -1), b.min(b.fromEnd(last, length), length)
}

func (b *builder) stringByte(args arguments) {
	s, i := b.typedArg(args, 0, object.TagString), b.optionalInt(args, 1, b.int(1))
	last, length := b.optionalInt(args, 2, i), b.load(s, stringLen)
	b.rarely(ir.Ne, last, i, func() {
		skipped, end := b.span(i, last, length)
		b.need(ir.Lt, skipped, end)
		n := b.sub(end, skipped)
		b.need(ir.Below, n, b.int(maxValues))
		b.step()
		from, to := b.flat(b.indexed(b.bytesIn(s), skipped)), b.transfer()
		b.upTo(b.int(0), n, 1, func(i word) {
			b.write(b.indexed(to, b.bytesOf(i)), b.typed(object.TagInt, b.loadAt(b.indexed(from, i), oneByte)))
		})
		b.returnsPrepared(n)
	})
	position := b.plus(b.fromEnd(i, length), -1)
	b.rarely(ir.AboveEq, position, length, func() { b.returns() })
	b.returns(b.typed(object.TagInt, b.loadAt(b.indexed(b.bytesIn(s), position), oneByte)))
}

func (b *builder) stringSub(args arguments) {
	s, first, last := b.typedArg(args, 0, object.TagString), b.intArg(args, 1), b.optionalInt(args, 2, b.int(-1))
	length, done := b.load(s, stringLen), b.newLabel()
	b.when(ir.Eq, first, last, func() { // a scanner's next character
		i := b.plus(first, -1)
		b.when(ir.Below, i, length, func() { b.jump(done, b.char(b.loadAt(b.indexed(b.bytesIn(s), i), oneByte)).bits) })
	})
	skipped, end := b.span(first, last, length)
	b.rarely(ir.Ge, skipped, end, func() { b.jump(done, b.global(globalEmpty)) })
	n, from := b.sub(end, skipped), b.flat(b.indexed(b.bytesIn(s), skipped))
	b.when(ir.Eq, n, b.int(1), func() { b.jump(done, b.char(b.loadAt(from, oneByte)).bits) })
	b.jumpIf(ir.Eq, n, length, done, s)
	b.needShort(n)
	part := b.newString(n, func(data word) { b.copyBytes(data, from, n) })
	b.returns(b.typed(object.TagString, b.bind(done, part.bits)[0]))
}

func (b *builder) toString(args arguments) {
	v, done := b.arg(args, 0), b.newLabel()
	b.when(ir.Eq, v.tag, num(b, object.TagString), func() {
		b.needNoMetamethod(b.get(ctxStringMeta), object.EventToString)
		b.jump(done, v.bits)
	})
	b.need(ir.Eq, v.tag, num(b, object.TagInt))
	b.need(ir.Eq, b.get(ctxNumberMeta), b.int(0))
	n := b.digitsOf(v.bits)
	text := b.newString(n, func(data word) { b.writeDigits(b.add(data, n), v.bits) })
	b.returns(b.typed(object.TagString, b.bind(done, text.bits)[0]))
}
