package build

import (
	"encoding/binary"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// maxUnrolledString bounds the constants that are compared and copied word by word.
const maxUnrolledString = 32

func (b *builder) stringLen(s val) *ir.Value {
	if k := b.constantString(s); k != nil {
		return b.int(int64(k.Len))
	} else if o := b.asVirtual(s); o != nil {
		return o.vals[stackmap.TextLen].bits
	}
	return b.load(s.bits, stringLen)
}

// stringStorage returns the object that has the bytes of s, which must not be empty.
func (b *builder) stringStorage(s val) *ir.Value {
	if b.constantString(s) != nil {
		return s.bits
	}
	return b.choose(ir.Eq, b.load(s.bits, stringIsAppended), b.int(0), s.bits, b.load(s.bits, appendBuffer))
}

// anyStringStorage is stringStorage for a string that may be empty, and so end before the field that that loads.
func (b *builder) anyStringStorage(s val) *ir.Value {
	if k := b.constantString(s); k != nil {
		return s.bits
	}
	j := b.newJoin()
	b.when(ir.Ne, b.load(s.bits, stringIsAppended), b.int(0), cold, func() { j.arrive(b.load(s.bits, appendBuffer)) })
	j.arrive(s.bits)
	return j.meet(1)[0]
}

// stringWord returns the word of s at a constant offset, up to its length.
func (b *builder) stringWord(s val, offset int64) *ir.Value {
	if k := b.constantString(s); k != nil {
		var padded [8]byte
		copy(padded[:], k.Text()[offset:])
		return b.int(int64(binary.LittleEndian.Uint64(padded[:])))
	}
	return b.load(s.bits, stringWord.plus(offset))
}

// equalStrings compares x, which may be a constant, with y. It calls differIf with
// each test that shows them to differ, and same on the paths that are left.
func (b *builder) equalStrings(x, y val, differIf func(ir.Cond, *ir.Value, *ir.Value), same func()) {
	if x.object != 0 || y.object != 0 {
		b.equalTexts(x, y, differIf, same)
		return
	}
	if k := b.constantString(x); k != nil && k.Len <= maxUnrolledString {
		for offset := int64(0); offset < int64(k.Len); offset += 8 {
			// The first word usually decides, and then no length needs to be loaded.
			if differIf(ir.Ne, b.stringWord(y, offset), b.stringWord(x, offset)); offset == 0 {
				differIf(ir.Ne, b.stringLen(y), b.stringLen(x))
			}
			if b.dead() {
				return
			}
		}
		differIf(ir.Ne, b.stringLen(y), b.stringLen(x))
		same()
		return
	}
	equal := b.newJoin()
	b.when(ir.Eq, x.bits, y.bits, hot, func() { equal.arrive() })
	differIf(ir.Ne, b.stringWord(y, 0), b.stringWord(x, 0))
	differIf(ir.Ne, b.stringLen(y), b.stringLen(x))
	b.when(ir.BelowEq, b.stringLen(x), b.int(8), hot, func() { equal.arrive() })
	differIf(ir.Ne, b.compareStrings(x, y), b.int(0))
	equal.arrive()
	equal.meet(0)
	same()
}

// compareStrings returns a number whose sign is the order of x and y.
func (b *builder) compareStrings(x, y val) *ir.Value {
	if b.dead() {
		return b.int(0)
	}
	j := b.newJoin()
	b.when(ir.Above, b.op(ir.Or, b.stringLen(x), b.stringLen(y)), b.int(object.LongString), cold, func() {
		b.checkBudget(b.choose(ir.Below, b.stringLen(x), b.stringLen(y), b.stringLen(x), b.stringLen(y)), b.int(0))
		j.arrive(b.helper(vm.HelperCompare, x.bits, y.bits))
	})
	j.arrive(b.routine(compareRoutine, x.bits, y.bits))
	return j.meet(1)[0]
}

// newString allocates a string of n bytes, at most LongString, for fill to write.
// fill may write up to 8 bytes too many.
func (b *builder) newString(n *ir.Value, fill func(data *ir.Value)) val {
	size := b.opConst(ir.And, b.add(n, int64(object.StringData)+15), ^7)
	s := b.effect(ir.Alloc, ir.Word, 0, size)
	b.init(s, objectHeader, b.int(int64(object.TagString)))
	b.init(s, word.plus(stringLen.offset), n)
	b.assume(s, nil, stringLen, n)
	fill(b.add(s, int64(object.StringData)))
	b.initAt(s, n, word.plus(int64(object.StringData)), b.int(0))
	return b.typed(object.TagString, s)
}

// copyBytes copies n bytes, rounded up to a positive number of words.
func (b *builder) copyBytes(to, from, n *ir.Value) {
	b.init(to, word, b.load(from, word))
	done := b.newJoin()
	b.when(ir.Above, n, b.int(8), hot, func() {
		c := b.beginBriefLoop(b.int(8))
		b.initAt(to, c.vars[0], word, b.loadAt(from, c.vars[0], word))
		next := b.add(c.vars[0], 8)
		b.when(ir.Below, next, n, hot, func() { c.repeat(next) })
		done.arrive()
	})
	done.arrive()
	done.meet(0)
}

// maxConcatOperands bounds the concatenations that are built in place.
const maxConcatOperands = 12

func (b *builder) concat(operands []val) {
	const textTags = numberTags | 1<<object.TagString
	if b.seenTags()&^textTags != 0 || len(operands) > maxConcatOperands {
		b.takeGeneric()
		return
	}
	if b.saw(feedback.Unusual) {
		b.stopSpeculating(feedback.Domain)
	}
	for i, v := range operands {
		j := b.newJoin()
		b.switchTag(v, b.seenTags(), textTags, func(v val, tag object.Tag) {
			if tag != object.TagString {
				v = b.numberToString(v)
			}
			j.arrive(v.bits)
		})
		if operands[i] = b.typed(object.TagString, j.meet(1)[0]); b.dead() {
			return
		}
	}
	b.produce(b.joinStrings(operands))
}

// joinStrings checks that the allocated strings in operands come to a short one, and returns that.
func (b *builder) joinStrings(operands []val) val {
	total := b.int(0)
	for _, s := range operands {
		total = b.op(ir.Add, total, b.stringLen(s))
	}
	b.check(ir.BelowEq, total, b.int(object.LongString), feedback.Domain)
	return b.newString(total, func(to *ir.Value) {
		for _, s := range operands {
			if k := b.constantString(s); k != nil && k.Len <= maxUnrolledString {
				for offset := int64(0); offset < int64(k.Len); offset += 8 {
					b.init(to, word.plus(offset), b.stringWord(s, offset))
				}
			} else {
				b.copyBytes(to, b.add(s.bits, int64(object.StringData)), b.stringLen(s))
			}
			to = b.op(ir.Add, to, b.stringLen(s))
		}
	})
}

func (b *builder) numberToString(v val) val {
	j := b.newJoin()
	if b.is(v, object.TagInt) && !b.st.cold {
		// Up to 8 digits fit one word. The last is made first, and each one pushes those after it along.
		b.when(ir.Below, v.bits, b.int(1e8), hot, func() {
			c := b.beginBriefLoop(v.bits, b.int(0), b.int(1))
			n, length := c.vars[0], c.vars[2]
			rest := b.opConst(ir.Shr, b.opConst(ir.Mul, n, 1<<32/10+1), 32) // n / 10, for any n below 2^30
			text := b.op(ir.Or, b.opConst(ir.Shl, c.vars[1], 8), b.add(b.op(ir.Sub, n, b.opConst(ir.Mul, rest, 10)), '0'))
			b.when(ir.Ne, rest, b.int(0), hot, func() { c.repeat(rest, text, b.add(length, 1)) })
			j.arrive(b.newString(length, func(data *ir.Value) { b.init(data, word, text) }).bits)
		})
	}
	j.arrive(b.helper(vm.HelperToString, b.word(v), v.tag))
	return b.typed(object.TagString, j.meet(1)[0])
}

// char returns the string of the byte c.
func (b *builder) char(c *ir.Value) val {
	s := b.op(ir.Add, b.opConst(ir.Mul, c, object.CharSize), address(b, &object.CharTable))
	b.assume(s, nil, stringLen, b.int(1))
	b.assume(s, nil, stringWord, c)
	return b.typed(object.TagString, s)
}

// typeName returns what the type function does.
func (b *builder) typeName(v val) val {
	if v = (val{tag: b.typeTag(v)}); b.dead() {
		return b.nilVal()
	}
	if tag, known := only(b.tags(v)); known {
		return b.literal(object.TypeNames[tag].Value())
	}
	names := b.int(int64(heap.AddressOf(&object.TypeNames)))
	name := b.typed(object.TagString, b.loadAt(names, b.opConst(ir.Mul, v.tag, int64(unsafe.Sizeof(object.Empty))), constantWord))
	name.nameOf = v.tag
	return name
}
