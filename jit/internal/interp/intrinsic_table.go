package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) nextPair(args arguments) {
	t, start := b.plainTable(args), b.newLabel()
	b.jumpIf(ir.Eq, args.n, b.int(1), start, b.int(0))
	key := b.arg(args, 1)
	b.jumpIf(ir.Eq, key.tag, num(b, object.TagNil), start, b.int(0))
	b.needPlainKey(key.tag)
	// The part that the key is in follows from the address of its value.
	p := b.find(t, key, func(i word) { b.jump(start, b.plus(i, 1)) })
	b.need(ir.Ne, p, b.absent())
	after := func(part object.Cursor, values, bytes word, shift int64) {
		offset := b.sub(p, values)
		b.when(ir.Below, offset, bytes, func() { b.jump(start, b.plus(b.shr(offset, shift), int64(part)+1)) })
	}
	after(object.SlotCursor, b.load(t, tableSlots), b.bytesOf(b.load(t, tableSlotCap)), valueShift)
	part := b.load(t, tableHash)
	entry := b.shr(b.sub(p, b.add(part, b.load(part, hashFirst))), entryShift)

	found := b.newLabel()
	b.traverse(t, b.bind(start, b.plus(entry, int64(object.HashCursor)+1))[0], func(_ object.Cursor, key, v value, _ word) {
		b.jump(found, key.bits, key.tag, v.bits, v.tag)
	})
	b.returns(b.nilValue())
	pair := b.bind(found)
	b.returns(value{pair[0], pair[1]}, value{pair[2], pair[3]})
}

// itemAfter leaves the end of the list to the builtin.
func (b *builder) itemAfter(args arguments) {
	t, i := b.plainTable(args), b.typedArg(args, 1, object.TagInt)
	b.need(ir.Below, i, b.load(t, tableLen))
	v := b.item(t, i)
	b.need(ir.Ne, v.tag, num(b, object.TagNil))
	b.returns(b.typed(object.TagInt, b.plus(i, 1)), v)
}

func (b *builder) setMetatable(args arguments) {
	b.need(ir.Eq, args.n, b.int(2))
	t, meta := b.plainTable(args, object.EventMetatable), b.typedArg(args, 1, object.TagTable)
	b.barrier(t)
	b.needNoFlags(meta, object.Forwards)
	b.needNoMetamethod(meta, object.EventGC, object.EventMode) // the collector must hear of those
	// The optimizer only asks whether there has been one shape of metatable, or more.
	first := b.load(b.site(), sitePaths)
	b.rarely(ir.Eq, first, b.int(0), func() { b.goTo(slowPath) })
	b.rarely(ir.Ne, b.load(first, pathShapes), b.load(meta, tableShape), func() {
		b.when(ir.Eq, b.load(first, pathNext), b.int(0), func() { b.goTo(slowPath) })
	})
	b.store(t, tableMeta, meta)
	b.returns(b.typed(object.TagTable, t))
}

func (b *builder) getMetatable(args arguments) {
	meta := b.load(b.plainTable(args, object.EventMetatable), tableMeta)
	b.returns(value{meta, b.choose(ir.Eq, meta, b.int(0), num(b, object.TagNil), num(b, object.TagTable))})
}

func (b *builder) tableInsert(args arguments) {
	b.need(ir.Eq, args.n, b.int(2))
	t := b.plainTable(args, object.EventLen, object.EventNewIndex)
	b.barrier(t)
	b.need(ir.Ne, b.arg(args, 1).tag, num(b, object.TagNil))
	b.append(t, b.load(t, tableLen), func() value { return b.read(nth(args.first, 1)) })
	b.returns()
}

func (b *builder) tableRemove(args arguments) {
	b.need(ir.Eq, args.n, b.int(1))
	t := b.plainTable(args, object.EventLen)
	b.barrier(t)
	length := b.load(t, tableLen)
	b.need(ir.Ne, length, b.int(0))
	b.pop(t, length)
	b.returns(b.item(t, b.plus(length, -1)))
}

func (b *builder) tableUnpack(args arguments) {
	t := b.plainTable(args, object.EventLen, object.EventIndex)
	length := b.load(t, tableLen)
	skipped, last := b.plus(b.optionalInt(args, 1, b.int(1)), -1), b.optionalInt(args, 2, length)
	b.need(ir.BelowEq, last, length)
	b.need(ir.BelowEq, skipped, last)
	n := b.sub(last, skipped)
	b.need(ir.Below, n, b.int(maxValues))
	b.step()
	results := b.transfer()
	b.upTo(b.int(0), n, 1, func(i word) { b.write(b.indexed(results, b.bytesOf(i)), b.item(t, b.add(skipped, i))) })
	b.returnsPrepared(n)
}
