package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// These handlers do the searches that an object.PatternFilter rules out, and those for short plain text.

// A subject is the bytes of a string that a search looks at, from the offset from on.
type subject struct{ str, from, length word }

// searchedArg returns the subject of find or match, if its search starts within it.
func (b *builder) searchedArg(args arguments) subject {
	s := b.typedArg(args, 0, object.TagString)
	from, length := b.plus(b.optionalInt(args, 2, b.int(1)), -1), b.load(s, stringLen)
	b.need(ir.BelowEq, from, length)
	return subject{s, from, length}
}

// needNoStart needs the filter of the pattern src to say that no match starts in s.
func (b *builder) needNoStart(s subject, src word) {
	hash, bound, filters := b.load(src, stringHash), b.acquire(b.site(), sitePattern), b.get(stateFilters)
	b.need(ir.Ne, bound, b.int(0))
	b.when(ir.Eq, b.load(bound, boundVaries), b.int(0), func() { b.need(ir.Eq, b.load(b.load(bound, boundSource), stringHash), hash) })
	b.need(ir.Ne, filters, b.int(0))
	filter := b.add(filters, b.op(ir.Mul, b.mask(b.shr(hash, object.HashTagBits), object.NumFilters-1), b.int(filterSize)))
	same, done := b.newLabel(), b.newLabel()
	// The bytes come first, as they are the likelier to fail.
	needSkipped := func(bytes place, i word) {
		c := b.loadAt(b.indexed(bytes, i), oneByte)
		b.need(ir.BitSet, b.loadAt(place{filter, b.shl(b.shr(c, 6), 3), 0}, filterSkipped), b.mask(c, 63))
	}
	b.when(ir.Ne, b.load(filter, filterAnchored), b.int(0), func() {
		b.when(ir.Below, s.from, s.length, func() {
			needSkipped(b.bytesIn(s.str), s.from)
			b.jump(done)
		})
	})
	b.need(ir.Ne, b.load(filter, filterNeedsByte), b.int(0))
	b.need(ir.BelowEq, b.sub(s.length, s.from), b.int(object.MaxFiltered))
	bytes := b.bytesIn(s.str)
	b.upTo(s.from, s.length, 1, func(i word) { needSkipped(bytes, i) })
	b.bind(done)
	b.compareStrings(src, filter, same, b.fail)
	b.bind(same)
}

func (b *builder) stringMatch(args arguments) {
	b.needNoStart(b.searchedArg(args), b.typedArg(args, 1, object.TagString))
	b.returns(b.nilValue())
}

func (b *builder) stringGsub(args arguments) {
	b.need(ir.Eq, args.n, b.int(3))
	s, src := b.typedArg(args, 0, object.TagString), b.typedArg(args, 1, object.TagString)
	b.need(ir.BitSet, num(b, int64(object.TagString.Set()|object.TagTable.Set()|object.TagFunction.Set())), b.arg(args, 2).tag)
	b.needNoStart(subject{s, b.int(0), b.load(s, stringLen)}, src)
	b.returns(b.typed(object.TagString, s), b.typed(object.TagInt, b.int(0)))
}

// stringFind also finds up to a word of plain text.
func (b *builder) stringFind(args arguments) {
	s, src := b.searchedArg(args), b.typedArg(args, 1, object.TagString)
	n, head := b.load(src, stringLen), b.load(src, stringWord)
	plain, missing := b.newLabel(), b.newLabel()
	b.when(ir.Above, args.n, b.int(3), func() {
		b.need(ir.Above, b.read(nth(args.first, 3)).tag, num(b, object.TagFalse))
		b.need(ir.Below, b.plus(n, -1), b.int(8))
		b.jump(plain)
	})
	b.when(ir.Eq, n, b.int(1), func() {
		specials := pattern.Specials() // which are ASCII
		b.jumpIf(ir.AboveEq, head, b.int(128), plain)
		word := b.choose(ir.Below, head, b.int(64), num(b, specials[0]), num(b, specials[1]))
		b.jumpIf(ir.BitClear, word, b.mask(head, 63), plain)
	})
	b.needNoStart(s, src)
	b.jump(missing)

	b.bind(plain)
	b.need(ir.BelowEq, b.sub(s.length, s.from), b.int(object.MaxFiltered))
	b.jumpIf(ir.Above, b.add(s.from, n), s.length, missing)
	// A string has a word to spare after its bytes.
	bytes, mask := b.bytesIn(s.str), b.op(ir.Shr, b.int(-1), b.op(ir.Mul, n, b.int(-8)))
	found := b.newLabel()
	b.upTo(s.from, b.plus(b.sub(s.length, n), 1), 1, func(i word) {
		b.jumpIf(ir.Eq, b.op(ir.And, b.loadAt(b.indexed(bytes, i), pointer), mask), head, found, i)
	})
	b.bind(missing)
	b.returns(b.nilValue())
	start := b.bind(found)[0]
	b.returns(b.typed(object.TagInt, b.plus(start, 1)), b.typed(object.TagInt, b.add(start, n)))
}
