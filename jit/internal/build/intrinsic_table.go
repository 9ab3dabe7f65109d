package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) ipairs(args []val) {
	b.result(b.literal(vm.NextItem.Value()), args[0], b.intVal(b.int(0)))
}

// plainTable returns argument 0 as a table that has none of the given metamethods.
func (b *builder) plainTable(args []val, events ...object.Event) val {
	if object.TagSet(b.lua().cache().ArgTags[0].Load())&^object.TagTable.Set() != 0 {
		b.stopSpeculating(feedback.OperandType)
	}
	t := b.expect(args[0], object.TagTable)
	for _, e := range events {
		b.checkNoMetamethod(t, e, b.saw(feedback.WithMeta))
	}
	return t
}

func (b *builder) pairs(args []val) {
	b.result(b.literal(vm.NextPair.Value()), b.plainTable(args, object.EventPairs), b.nilVal())
}

func (b *builder) setmetatable(args []val) {
	t, meta := b.plainTable(args, object.EventMetatable), b.expect(args[1], object.TagTable)
	b.checkFlags(meta, object.Forwards)
	set := func(get func(e object.Event) val) {
		// The collector must be told of these two.
		for _, e := range [...]object.Event{object.EventGC, object.EventMode} {
			b.check(ir.Eq, get(e).tag, b.tagConst(object.TagNil), feedback.Domain)
		}
		if b.dead() {
			return
		}
		if o := b.asVirtual(t); o != nil {
			b.setVirtual(o, 0, meta)
		} else {
			addr := b.word(meta)
			b.tableBarrier(b.word(t), object.AnyTag, vm.HelperLogTable)
			b.store(b.word(t), tableMeta, addr)
		}
		b.result(t)
	}
	if ps, complete := b.recordedPaths(); complete && len(ps) == 1 {
		b.switchShape(meta, ps.firsts(), feedback.Shape, func(id object.ShapeID) {
			set(func(e object.Event) val { return b.rawField(meta, id, e.Key()) })
		})
	} else {
		set(func(e object.Event) val { return b.metamethod(meta, e) })
	}
}

func (b *builder) getmetatable(args []val) {
	t := b.plainTable(args)
	if b.dead() {
		return
	}
	meta := b.metaOf(t)
	b.when(ir.Eq, b.metaAddress(meta), b.int(0), hot, func() { b.result(b.nilVal()) })
	meta = b.asTable(meta)
	b.check(ir.Eq, b.metamethod(meta, object.EventMetatable).tag, b.tagConst(object.TagNil), feedback.Metatable)
	b.result(meta)
}

func (b *builder) rawget(args []val) {
	t := b.plainTable(args)
	b.checkFlags(t, object.Forwards)
	b.stopSpeculating(feedback.Bounds)
	b.switchArg(args, 1, wordKeyTags|object.TagInt.Set()|object.TagString.Set(), func(key val, tag object.Tag) {
		switch tag {
		case object.TagInt:
			b.rawInt(t, key.bits, func(v val) { b.result(v) })
		case object.TagString:
			b.result(b.rawString(t, key))
		default:
			b.result(b.valueAt(b.findWord(b.word(t), b.materialize(key))))
		}
	})
}

func (b *builder) rawlen(args []val) {
	t := b.plainTable(args)
	b.checkFlags(t, object.Forwards)
	b.result(b.intVal(b.arrayLen(t)))
}

func (b *builder) tableInsert(args []val) {
	t, v := b.plainTable(args, object.EventLen, object.EventNewIndex), args[1]
	if b.check(ir.Ne, v.tag, b.tagConst(object.TagNil), feedback.Domain); b.dead() {
		return
	}
	i := b.add(b.arrayLen(t), 1)
	if b.setVirtualItem(t, i, v) {
		b.result()
		return
	}
	t, v = b.materialize(t), b.materialize(v)
	b.push(t, i, v, func() { b.result() }, func() {
		b.storeByHelper(vm.HelperSet, t, b.intVal(i), v)
		b.st.steps++
		b.afterHelper(list{})
	})
}

func (b *builder) tableRemove(args []val) {
	t := b.materialize(b.plainTable(args, object.EventLen))
	b.check(ir.Ne, b.arrayLen(t), b.int(0), feedback.Bounds)
	last := b.item(t, b.arrayLen(t))
	b.pop(t, func() { b.result(last) }, b.takeGeneric)
}

func (b *builder) tableUnpack(args []val) {
	t := b.plainTable(args, object.EventLen, object.EventIndex)
	first, last := b.int(1), b.arrayLen(t)
	if len(args) > 1 {
		first = b.expect(args[1], object.TagInt).bits
	}
	if len(args) > 2 {
		last = b.expect(args[2], object.TagInt).bits
	}
	count := b.add(b.op(ir.Sub, last, first), 1)
	n, ok := b.constant(count)
	if usual, stable := b.usualCount(); !ok {
		n, ok = int64(usual), stable
	}
	if !ok || n < 0 || n > maxSpeculatedCount {
		b.unpackAny(b.materialize(t), first, last)
		return
	}
	b.check(ir.Eq, count, b.int(n), feedback.ValueCount)
	b.check(ir.BelowEq, b.add(first, -1), b.arrayLen(t), feedback.Bounds)
	// This is last, but a constant if first is.
	b.check(ir.BelowEq, b.add(first, n-1), b.arrayLen(t), feedback.Bounds)
	vals := make([]val, n)
	for i := 0; i < len(vals) && !b.dead(); i++ {
		vals[i] = b.item(t, b.add(first, int64(i)))
	}
	b.result(vals...)
}

// maxFreeValues is the number of values from which a builtin charges for them.
const maxFreeValues = 64

// unpackAny is table.unpack for any few items of the array part.
func (b *builder) unpackAny(t val, first, last *ir.Value) {
	skipped := b.add(first, -1)
	count := b.op(ir.Sub, last, skipped)
	b.when(ir.Above, last, b.arrayLen(t), cold, b.takeGeneric)
	b.when(ir.Above, skipped, last, cold, b.takeGeneric)
	b.when(ir.AboveEq, count, b.int(maxFreeValues), cold, b.takeGeneric)
	if b.dead() {
		return
	}
	transfer := b.transfer()
	b.initValue(transfer, nil, 0, untracked, b.nilVal()) // the first of no results
	done, c := b.newJoin(), b.beginLocalLoop(b.int(0))
	i := c.vars[0]
	b.when(ir.AboveEq, i, count, hot, func() { done.arrive() })
	b.initValue(transfer, b.opConst(ir.Shl, i, 4), 0, untracked, b.item(t, b.op(ir.Add, first, i)))
	c.repeat(b.add(i, 1))
	done.meet(0)
	b.results(list{tail: stackmap.TransferTail, count: count, first: b.loadValue(transfer, nil, 0, untracked)})
}

// itemAfter builds a call of the iterator of ipairs.
func (b *builder) itemAfter(args []val) {
	t, i := b.materialize(b.plainTable(args)), b.expect(args[1], object.TagInt).bits
	if b.dead() {
		return
	}
	b.when(ir.Eq, i, b.arrayLen(t), hot, func() {
		b.checkNoMetamethod(t, object.EventIndex, b.saw(feedback.WithMeta))
		b.result(b.nilVal())
	})
	if b.check(ir.Below, i, b.arrayLen(t), feedback.Bounds); b.dead() {
		return
	}
	next := b.add(i, 1)
	v := b.item(t, next)
	b.check(ir.Ne, v.tag, b.tagConst(object.TagNil), feedback.Domain)
	b.result(b.intVal(next), v)
}

// nextAfter builds a call of next.
func (b *builder) nextAfter(args []val) {
	t, j := b.materialize(b.plainTable(args)), b.newJoin()
	b.checkFlags(t, object.Forwards|object.HasSleepers)
	if len(args) == 1 {
		j.arrive(b.int(0))
	} else {
		key := b.materialize(args[1])
		b.when(ir.Eq, key.tag, b.tagConst(object.TagNil), hot, func() { j.arrive(b.int(0)) })
		j.arrive(b.cursorAfter(t, key))
	}
	cursor := j.meet(1)[0]
	b.flushWork() // that of the last time
	addr := b.routine(nextRoutine, t.bits, cursor)
	bits, tag := b.arg(1), b.arg(2)
	b.when(ir.Eq, addr, b.int(0), hot, func() { b.result(b.nilVal()) })
	b.result(b.dynamic(tag, bits, object.AnyTag&^object.TagNil.Set()), b.valueAt(addr))
}

// cursorAfter checks that t has a place for key, and returns the position after that.
func (b *builder) cursorAfter(t, key val) *ir.Value {
	cursor, hashed := b.newJoin(), b.newJoin()
	b.when(ir.Eq, key.tag, b.tagConst(object.TagString), hot, func() {
		addr := b.findString(t.bits, key.bits)
		b.when(ir.Eq, b.arg(1), b.int(0), hot, func() { hashed.arrive(addr) })
		slot := b.opConst(ir.Shr, b.op(ir.Sub, addr, b.load(t.bits, tableSlots)), 4)
		cursor.arrive(b.add(slot, int64(object.SlotCursor)+1))
	})
	b.when(ir.Eq, key.tag, b.tagConst(object.TagInt), hot, func() {
		b.when(ir.Below, b.add(key.bits, -1), b.arrayLen(t), hot, func() { cursor.arrive(key.bits) })
		hashed.arrive(b.findWord(t.bits, b.refine(key)))
	})
	if b.checkTags(key, wordKeyTags, feedback.OperandType); !b.dead() {
		hashed.arrive(b.findWord(t.bits, key))
	}
	addr := hashed.meet(1)[0]
	b.check(ir.Ne, addr, b.absent(), feedback.Bounds)
	part := b.load(t.bits, tableHash)
	entry := b.opConst(ir.Shr, b.op(ir.Sub, addr, b.op(ir.Add, part, b.load(part, hashFirst))), 5)
	cursor.arrive(b.add(entry, int64(object.HashCursor)+1))
	return cursor.meet(1)[0]
}
