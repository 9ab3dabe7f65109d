package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the array part of a table, whose layout is in object/table_items.go. An index
// counts from 0.

var (
	itemPayload  = member{size: object.PayloadSize}
	itemTag      = member{offset: object.FirstTagOffset, size: 1}
	itemCapacity = member{offset: object.CapacityOffset, size: 4}
)

func (b *builder) payloadPlace(array, i word) place { return place{array, b.shl(i, 3), 0} }
func (b *builder) tagPlace(array, i word) place     { return at(b.sub(array, i)) }

func (b *builder) tagOfItem(t, i word) word {
	return b.loadAt(b.tagPlace(b.load(t, tableArray), i), itemTag)
}

// item returns the value of the key i+1.
func (b *builder) item(t, i word) value {
	array := b.load(t, tableArray)
	tag := b.loadAt(b.tagPlace(array, i), itemTag)
	return value{b.loadAt(b.payloadPlace(array, i), itemPayload), tag}
}

// writeItem leaves the table's ItemTag to the caller.
func (b *builder) writeItem(t, i word, v value) {
	array := b.load(t, tableArray)
	b.storeAt(b.payloadPlace(array, i), itemPayload, v.bits)
	b.storeAt(b.tagPlace(array, i), itemTag, v.tag)
}

// setItem is object.Table.SetItem.
func (b *builder) setItem(t, i word, v value) {
	summary := b.load(t, tableItemTag)
	b.store(t, tableItemTag, b.choose(ir.Eq, summary, v.tag, summary, num(b, object.Mixed)))
	b.writeItem(t, i, v)
}

// pushItem is object.Table.Push, for a table that has length items.
func (b *builder) pushItem(t, length word, v value) {
	b.when(ir.Eq, length, b.int(0), func() {
		b.store(t, tableItemTag, b.choose(ir.BelowEq, b.numberKind(v.tag), b.int(1), v.tag, num(b, object.Mixed)))
	})
	b.setItem(t, length, v)
	b.store(t, tableLen, b.plus(length, 1))
}

// pushAll appends the given bytes of values to t, which has room.
func (b *builder) pushAll(t word, values place, bytes word) {
	values = b.flat(values)
	b.upTo(b.int(0), bytes, object.ValueSize, func(i word) { b.pushItem(t, b.load(t, tableLen), b.read(b.indexed(values, i))) })
}

// sawItems needs the feedback for an access to the array part of t, which is not empty.
func (b *builder) sawItems(t word) {
	b.rarely(ir.NoBits, b.instr(instrSeen), num(b, feedback.MixedItems), func() {
		b.need(ir.Ne, b.load(t, tableItemTag), num(b, object.Mixed))
	})
}

// tagBytes is object.TagBytes.
func (b *builder) tagBytes(n word) word { return b.mask(b.plus(n, object.TagPadding), ^7) }

// maxNewItems bounds the array parts that handlers allocate, which must be small objects.
const maxNewItems = 256

// resizeItems moves the length items of t to a buffer with room for n.
func (b *builder) resizeItems(t, length, n word) {
	const header = 8
	below := b.plus(b.tagBytes(n), header)
	size := b.add(below, b.shl(n, 3))
	buffer := b.allocate(size)
	b.store(buffer, objectHeader, b.or(b.shl(size, 32-3), num(b, object.TagBuffer))) // with its words
	array, old := b.add(buffer, below), b.load(t, tableArray)
	b.store(t, tableArray, array)
	b.store(t, tableLimit, n)
	b.when(ir.Ne, length, b.int(0), func() {
		end := b.shl(length, 3)
		again, offset := b.loop(b.op(ir.Neg, b.tagBytes(length)))
		b.storeAt(place{array, offset[0], 0}, itemPayload, b.loadAt(place{old, offset[0], 0}, itemPayload))
		next := b.plus(offset[0], 8)
		b.when(ir.Lt, next, end, func() { b.jump(again, next) })
	})
	b.store(array, itemCapacity, b.load(t, tableLimit))
}

// append stores v, which is not nil, after the length items of t.
func (b *builder) append(t, length word, v func() value) {
	b.rarely(ir.AboveEq, length, b.load(t, tableLimit), func() {
		// Without these two, the limit is the capacity.
		b.needNoFlags(t, object.LengthGuarded)
		part := b.load(t, tableHash)
		b.when(ir.Ne, part, b.int(0), func() { b.need(ir.Eq, b.load(part, hashIntKeys), b.int(0)) })
		b.need(ir.Eq, length, b.load(t, tableLimit))
		b.need(ir.Below, length, b.int(maxNewItems))
		again, n := b.loop(b.int(4))
		b.when(ir.BelowEq, n[0], length, func() { b.jump(again, b.add(n[0], n[0])) })
		b.resizeItems(t, length, n[0])
	})
	b.pushItem(t, length, v())
}

// pop removes the last of the length items of t, unless that would leave a hole at the end.
func (b *builder) pop(t, length word) {
	b.needNoFlags(t, object.LengthGuarded)
	rest := b.plus(length, -1)
	b.when(ir.Ne, rest, b.int(0), func() { b.need(ir.Ne, b.tagOfItem(t, b.plus(rest, -1)), num(b, object.TagNil)) })
	b.store(t, tableLen, rest)
}
