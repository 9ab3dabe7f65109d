package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Handlers leave all work on a string that is longer than object.LongString to Go, which
// charges for it. Only such a string can be an append string, which has no padding.

func stringHandlers() []handler { return []handler{forOp(bytecode.Concat, (*builder).concat)} }

func (b *builder) needShort(length word) { b.need(ir.BelowEq, length, b.int(object.LongString)) }

// compareStrings ends its paths at same or at differ.
func (b *builder) compareStrings(x, y word, same, differ *label) {
	b.jumpIf(ir.Eq, x, y, same)
	b.jumpIf(ir.Ne, b.load(x, stringWord), b.load(y, stringWord), differ)
	length := b.load(x, stringLen)
	b.jumpIf(ir.Ne, length, b.load(y, stringLen), differ)
	b.jumpIf(ir.BelowEq, length, b.int(8), same)
	b.needShort(length)
	again, offset := b.loop(b.mask(b.plus(length, -1), ^7))
	b.jumpIf(ir.Ne, b.loadAt(place{x, offset[0], 0}, stringWord), b.loadAt(place{y, offset[0], 0}, stringWord), differ)
	before := b.plus(offset[0], -8)
	b.jumpIf(ir.Ne, before, b.int(0), again, before)
	b.jump(same)
}

// stringOrder returns a number whose sign is the order of x and y.
func (b *builder) stringOrder(x, y word) word {
	xLen, yLen, done := b.load(x, stringLen), b.load(y, stringLen), b.newLabel()
	b.needShort(b.max(xLen, yLen))
	b.upTo(b.int(0), b.min(xLen, yLen), 1, func(i word) {
		order := b.sub(b.loadAt(place{x, i, 0}, stringByte), b.loadAt(place{y, i, 0}, stringByte))
		b.jumpIf(ir.Ne, order, b.int(0), done, order)
	})
	return b.bind(done, b.sub(xLen, yLen))[0]
}

func (b *builder) taggedHash(h, tag word) word {
	return b.or(b.shr(b.shl(h, 32+object.HashTagBits), 32), tag)
}

// hashOf returns the hash of the string s, which it computes if that is still to do.
func (b *builder) hashOf(s word) word {
	length := b.load(s, stringLen)
	b.needShort(length)
	cached, done := b.load(s, stringHash), b.newLabel()
	b.rarely(ir.Eq, cached, b.int(0), func() {
		factor := b.global(globalHashFactor)
		again, v := b.loop(b.int(0), b.add(length, b.global(globalHashSeed)))
		x := b.op(ir.Xor, v[1], b.loadAt(place{s, v[0], 0}, stringWord))
		h, next := b.op(ir.Xor, b.op(ir.Mul, x, factor), b.op(ir.MulHigh, x, factor)), b.plus(v[0], 8)
		b.jumpIf(ir.BelowEq, next, length, again, next, h)
		hash := b.taggedHash(h, num(b, object.TagString))
		b.store(s, stringHash, hash)
		b.jump(done, hash)
	})
	return b.bind(done, cached)[0]
}

// newString allocates a string of n bytes for fill to write. fill may write 8 bytes too many.
func (b *builder) newString(n word, fill func(data word)) value {
	s := b.allocate(b.mask(b.plus(n, int64(object.StringData)+15), ^7))
	b.store(s, objectHeader, num(b, object.TagString))
	b.store(s, stringLen.part(0, 8), n) // with the Owner
	fill(b.plus(s, int64(object.StringData)))
	b.storeAt(place{s, b.load(s, stringLen), 0}, stringWord, b.int(0))
	return b.typed(object.TagString, s)
}

// copyBytes copies n bytes, rounded up to a positive number of words.
func (b *builder) copyBytes(to word, from place, n word) {
	b.store(to, pointer, b.loadAt(from, pointer))
	b.upTo(b.int(8), n, 8, func(i word) { b.storeAt(place{to, i, 0}, pointer, b.loadAt(b.indexed(from, i), pointer)) })
}

// char returns the string of the byte c.
func (b *builder) char(c word) value {
	return b.typed(object.TagString, b.add(b.op(ir.Mul, c, b.int(object.CharSize)), b.global(globalChars)))
}

// tenth returns n/10, for an n that is not negative.
func (b *builder) tenth(n word) word { return b.shr(b.op(ir.MulHigh, n, b.int(0x6666666666666667)), 2) }

// digitsOf returns the length of the text of n, which must not be negative, nor so large that
// Lua 5.1 would give it an exponent.
func (b *builder) digitsOf(n word) word {
	b.need(ir.Below, n, b.int(number.PlainBound))
	again, v := b.loop(n, b.int(1))
	b.when(ir.AboveEq, v[0], b.int(10), func() { b.jump(again, b.tenth(v[0]), b.plus(v[1], 1)) })
	return v[1]
}

// writeDigits writes the text of n so that it ends before the address end, and returns its start.
func (b *builder) writeDigits(end, n word) word {
	again, v := b.loop(end, n)
	rest, to := b.tenth(v[1]), b.plus(v[0], -1)
	b.store(to, oneByte, b.plus(b.sub(v[1], b.op(ir.Mul, rest, b.int(10))), '0'))
	b.jumpIf(ir.Ne, rest, b.int(0), again, to, rest)
	return to
}

// concat joins strings and integers that are not negative.
func (b *builder) concat() {
	first := b.address(b.reg(instrB))
	end := b.add(first, b.bytesOf(b.instr(instrC)))
	// each builds a loop over the operands, which passes a word along.
	each := func(start word, text, number func(sofar, bits word) word) word {
		again, v := b.loop(first, start)
		operand, done := b.read(at(v[0])), b.newLabel()
		b.rarely(ir.Ne, operand.tag, num(b, object.TagString), func() {
			b.need(ir.Eq, operand.tag, num(b, object.TagInt))
			b.jump(done, number(v[1], operand.bits))
		})
		sofar, next := b.bind(done, text(v[1], operand.bits))[0], b.plus(v[0], abi.ValueSize)
		b.jumpIf(ir.Below, next, end, again, next, sofar)
		return sofar
	}
	total := each(b.int(0), func(total, s word) word {
		b.sawTag(num(b, object.TagString))
		return b.add(total, b.load(s, stringLen))
	}, func(total, n word) word {
		b.sawTag(num(b, object.TagInt))
		return b.add(total, b.digitsOf(n))
	})
	b.needShort(total)
	b.result(b.newString(total, func(data word) {
		each(data, func(to, s word) word {
			length := b.load(s, stringLen)
			b.copyBytes(to, place{base: s, offset: stringWord.offset}, length)
			return b.add(to, length)
		}, func(to, n word) word {
			to = b.add(to, b.digitsOf(n))
			b.writeDigits(to, n)
			return to
		})
	}))
}
