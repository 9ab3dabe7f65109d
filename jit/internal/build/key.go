package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the lookups and stores whose string key is computed.

// keyEntry returns the object.CacheKey of key, and the offset of the entry that the
// State's key cache has for it in the shape of t.
func (b *builder) keyEntry(t, key *ir.Value) (cacheKey, entry *ir.Value) {
	length, factor := b.load(key, stringLen), uint64(object.WordHashFactor)
	short := b.op(ir.Or, b.load(key, stringWord), b.opConst(ir.Shl, length, 56))
	cacheKey = b.choose(ir.Below, length, b.int(8), short, b.opConst(ir.Or, key, object.LongKey))
	spread := b.opConst(ir.Mul, b.op(ir.Add, cacheKey, b.load(t, tableShape)), int64(factor))
	return cacheKey, b.opConst(ir.Shl, b.opConst(ir.Shr, spread, 64-object.KeyCacheBits), 4)
}

// whenCached builds hit, with a reader of the entry, for a key that is in the key
// cache. hit may fall through, as a miss does.
func (b *builder) whenCached(t, key *ir.Value, hit func(read func(member) *ir.Value)) {
	cacheKey, entry := b.keyEntry(t, key)
	read := func(m member) *ir.Value { return b.loadAt(b.f.Context(), entry, m) }
	miss := b.newJoin()
	b.when(ir.Ne, read(keyEntryKey), cacheKey, cold, func() { miss.arrive() })
	b.when(ir.Ne, read(keyEntryShape), b.load(t, tableShape), cold, func() { miss.arrive() })
	hit(read)
	miss.arrive()
	miss.meet(0)
}

// cacheKey is for the find routine. It records where t has key.
func (b *builder) cacheKey(t, key *ir.Value, next object.ShapeID, free, offset *ir.Value) {
	cacheKey, entry := b.keyEntry(t, key)
	ctx := b.f.Context()
	b.storeAt(ctx, entry, keyEntryKey, cacheKey)
	b.storeAt(ctx, entry, keyEntryShape, b.load(t, tableShape))
	b.storeAt(ctx, entry, keyEntryNext, b.int(int64(next)))
	b.storeAt(ctx, entry, keyEntryUnguarded, free)
	b.storeAt(ctx, entry, keyEntrySlot, offset)
	b.store(ctx, keyCacheUsed, b.int(1))
}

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
		b.whenCached(table, key.bits, func(read func(member) *ir.Value) {
			b.when(ir.Eq, read(keyEntryNext), b.int(int64(object.KeyPresent)), hot, func() {
				j.arrive(b.op(ir.Add, b.load(table, tableSlots), read(keyEntrySlot)))
			})
			j.arrive(b.absent())
		})
	}
	j.arrive(b.findString(table, key.bits))
	return b.valueAt(j.meet(1)[0])
}

// setString stores at a string key, wherever that is.
func (b *builder) setString(t, key, v val, helper abi.Helper) {
	t, v = b.materialize(t), b.materialize(v)
	// inSlot stores at addr, if the tags free allow that. It does not end the path otherwise.
	inSlot := func(addr, free *ir.Value, stored object.TagSet, old func() *ir.Value, then func()) {
		b.when(ir.AnyBits, b.op(ir.Shr, free, v.tag), b.int(1), hot, func() {
			// free may be newer than the code, if another State has widened the guard.
			b.guard(ir.Eq, b.load(address(b, &b.graph.code.Code), codeInvalid), b.int(0), feedback.Invalidated)
			b.checkRawStore(t, old)
			b.tableBarrier(t.bits, stored, vm.HelperLogTable)
			b.initValue(addr, nil, 0, untracked, v)
			b.clobber(allFields)
			then()
		})
	}
	if b.saw(feedback.SlotKey) || !b.saw(feedback.HashedKey) {
		b.whenCached(t.bits, key.bits, func(read func(member) *ir.Value) {
			next, offset, nilTag := read(keyEntryNext), read(keyEntrySlot), b.tagConst(object.TagNil)
			addr, rest := b.op(ir.Add, b.load(t.bits, tableSlots), offset), b.newJoin()
			other := func() { rest.arrive() }
			b.when(ir.Eq, next, b.int(int64(object.KeyPresent)), hot, func() {
				inSlot(addr, read(keyEntryUnguarded), b.tags(v), func() *ir.Value { return b.valueAt(addr).tag }, b.next)
				other()
			})
			if b.saw(feedback.Absent) {
				b.when(ir.Eq, next, b.int(int64(object.KeyAbsent)), cold, other)
				b.when(ir.Eq, v.tag, nilTag, cold, other)
				b.when(ir.AboveEq, b.opConst(ir.Shr, offset, 4), b.load(t.bits, tableSlotCap), cold, other)
				// The collector must hear of the new shape, whatever v is.
				inSlot(addr, read(keyEntryUnguarded), object.AnyTag, func() *ir.Value { return nilTag }, func() {
					b.store(t.bits, tableShape, next)
					b.next()
				})
			}
			other()
			rest.meet(0)
		})
	}
	addr := b.findString(t.bits, key.bits)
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
