package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the lookups and stores of a string key in a table of any shape.

// whenHashed builds found with the address of t[key], if that is in the hash part
// under this very string, as the keys of a traversal or of a cache often are.
func (b *builder) whenHashed(t, key *ir.Value, found func(addr *ir.Value)) {
	b.searchHash(t, b.load(key, stringHash), func(entry *ir.Value) {
		b.when(ir.Eq, b.load(entry, entryKey), key, hot, func() { found(b.add(entry, entryValue)) })
	})
}

// rawString returns t[key] for a string key.
func (b *builder) rawString(t, key val) val {
	if k := b.constantString(key); k != nil {
		return b.rawAnyShape(t, k)
	}
	table, j := b.word(t), b.newJoin()
	if b.saw(feedback.HashedKey) {
		b.whenHashed(table, key.bits, func(addr *ir.Value) { j.arrive(addr) })
	}
	if b.saw(feedback.SlotKey) || !b.saw(feedback.HashedKey) {
		b.whenSlotKnown(table, key.bits, object.Computed, func(addr *ir.Value) { j.arrive(addr) }, func() { j.arrive(b.absent()) })
	}
	j.arrive(b.findString(table, key.bits))
	return b.valueAt(j.meet(1)[0])
}

// setString stores at a string key, wherever that is.
func (b *builder) setString(t, key, v val, helper abi.Helper) {
	t, v = b.materialize(t), b.materialize(v)
	kind, written := object.Computed, allFields
	if helper == vm.HelperSetLiteral {
		kind, written = object.Literal, fieldClass(b.constantString(key)).set()
	}
	// inSlot stores at addr, if the tags free allow that. It does not end the path otherwise.
	inSlot := func(addr, free *ir.Value, stored object.TagSet, old func() *ir.Value, then func()) {
		b.when(ir.AnyBits, b.op(ir.Shr, free, v.tag), b.int(1), hot, func() {
			// free may be newer than the code, if another State has widened the guard.
			b.guard(ir.Eq, b.load(address(b, &b.graph.code.Code), codeInvalid), b.int(0), feedback.Invalidated)
			b.checkRawStore(t, old)
			b.tableBarrier(t.bits, stored, vm.HelperLogTable)
			b.initValue(addr, nil, 0, untracked, v)
			b.clobber(written)
			then()
		})
	}
	if kind == object.Computed && b.saw(feedback.HashedKey) {
		rest := b.newJoin()
		b.whenHashed(t.bits, key.bits, func(addr *ir.Value) {
			b.when(ir.Eq, b.valueAt(addr).tag, b.tagConst(object.TagNil), cold, func() { rest.arrive() })
			b.tableBarrier(t.bits, b.tags(v), vm.HelperLogKey, addr, b.load(key.bits, stringHash))
			b.initValue(addr, nil, 0, untracked, v)
			b.next()
		})
		rest.arrive()
		rest.meet(0)
	}
	if b.saw(feedback.SlotKey) || !b.saw(feedback.HashedKey) {
		b.whenCached(t.bits, key.bits, kind, func(entry *ir.Value) {
			read := func(m member) *ir.Value { return b.load(entry, m) }
			next, offset, nilTag := read(cachedNext), read(cachedOffset), b.tagConst(object.TagNil)
			addr, rest := b.op(ir.Add, b.load(t.bits, tableSlots), offset), b.newJoin()
			other := func() { rest.arrive() }
			b.when(ir.Eq, next, b.int(int64(object.KeyPresent)), hot, func() {
				inSlot(addr, read(cachedUnguarded), b.tags(v), func() *ir.Value { return b.valueAt(addr).tag }, b.next)
				other()
			})
			if b.saw(feedback.Absent) {
				b.when(ir.Eq, next, b.int(int64(object.KeyAbsent)), cold, other)
				b.when(ir.Eq, v.tag, nilTag, cold, other)
				b.when(ir.AboveEq, b.opConst(ir.Shr, offset, 4), b.load(t.bits, tableSlotCap), cold, other)
				// The collector must hear of the new shape, whatever v is.
				inSlot(addr, read(cachedUnguarded), object.AnyTag, func() *ir.Value { return nilTag }, func() {
					b.store(t.bits, tableShape, next)
					b.next()
				})
			}
			other()
			rest.meet(0)
		})
	}
	b.chargeKeySearch(key.bits)
	addr := b.findUncached(t.bits, key.bits, kind)
	field := b.arg(1)
	b.when(ir.Ne, field, b.int(0), hot, func() {
		old := func() *ir.Value { return b.valueAt(addr).tag }
		inSlot(addr, b.load(field, fieldUnguarded), b.tags(v), old, b.next)
		b.markCold()
		b.checkRawStore(t, old)
		b.setByHelper(helper, t, key, v)
	})
	b.setHashed(t, key, v, addr, b.load(key.bits, stringHash), helper)
}

// whenPastLiteralEnd builds byGo for the case that a literal key, which was searched for with
// the result addr, needs a new entry that only Go may add. byGo must end its path.
func (b *builder) whenPastLiteralEnd(t, addr *ir.Value, byGo func()) {
	if b.dead() {
		return
	}
	part, inline := b.load(t, tableHash), b.newJoin()
	b.when(ir.Eq, part, b.int(0), cold, func() { inline.arrive() })
	b.when(ir.Below, b.load(part, hashFree), b.load(part, hashLiteralEnd), hot, func() { inline.arrive() })
	b.when(ir.Ne, addr, b.absent(), hot, func() { inline.arrive() })
	byGo()
	inline.meet(0)
}
