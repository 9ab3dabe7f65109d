package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the raw operations on tables. Each mirrors a function of package object.
// A search calls found, which must end its path, and falls through if the key is not there.

// shapeOf returns the object.Shape that has the ID.
func (b *builder) shapeOf(id word) word {
	return b.loadAt(place{b.get(stateShapes), b.shl(b.mask(id, ^int64(object.Hashed)), 2), 0}, shapesAll)
}

// fieldAt returns the object.Field for the slot at a byte offset in a shape.
func (b *builder) fieldAt(id, offset word) word {
	return b.loadAt(place{b.load(b.shapeOf(id), shapeFields), b.shr(offset, 1), 0}, pointer)
}

func (b *builder) slot(t, offset word) place { return place{b.load(t, tableSlots), offset, 0} }

func (b *builder) isNil(tag word) (ir.Cond, word, word) { return ir.Eq, tag, num(b, object.TagNil) }

// whenSame builds same for the case that the strings x and y, whose hashes are equal, are too.
func (b *builder) whenSame(x, y word, same func()) {
	yes, no := b.newLabel(), b.coldLabel()
	b.compareStrings(x, y, yes, no)
	b.bind(yes)
	same()
	b.bind(no)
}

// searchShape looks for a string in the slots of t. found gets its object.Field, and its slot's offset.
func (b *builder) searchShape(t, key, hash word, found func(field, offset word)) {
	shape, missing := b.shapeOf(b.load(t, tableShape)), b.newLabel()
	again, i := b.loop(b.shr(hash, object.HashTagBits))
	within := b.op(ir.And, i[0], b.plus(b.load(shape, shapeIndex.length()), -1))
	slot := b.loadAt(place{b.load(shape, shapeIndex), within, 0}, oneByte) // plus 1
	b.jumpIf(ir.Eq, slot, b.int(0), missing)
	field := b.loadAt(place{b.load(shape, shapeFields), b.shl(slot, 3), -8}, pointer)
	b.when(ir.Eq, b.load(field, fieldHash), hash, func() {
		b.whenSame(b.load(field, fieldKey), key, func() { found(field, b.plus(b.bytesOf(slot), -abi.ValueSize)) })
	})
	b.jump(again, b.plus(i[0], 1))
	b.bind(missing)
}

func (b *builder) bucket(part, hash word) place {
	return place{part, b.shl(b.op(ir.And, b.shr(hash, object.HashTagBits), b.load(part, hashMask)), 2), 0}
}

// searchBucket builds candidate for each entry of a hash part that has the hash. That may fall through.
func (b *builder) searchBucket(part, hash word, candidate func(entry word)) {
	missing := b.newLabel()
	again, offset := b.loop(b.loadAt(b.bucket(part, hash), hashBucket))
	b.jumpIf(ir.Eq, offset[0], b.int(0), missing)
	entry := b.add(part, offset[0])
	b.when(ir.Eq, b.load(entry, entryHash), hash, func() { candidate(entry) })
	b.jump(again, b.load(entry, entryNext))
	b.bind(missing)
}

func inEntry(entry word) place { return place{base: entry, offset: entryValue} }

func (b *builder) searchHashedString(part, key, hash word, found func(p place)) {
	b.searchBucket(part, hash, func(entry word) {
		b.whenSame(b.load(entry, entryKey), key, func() { found(inEntry(entry)) })
	})
}

// searchHashedWord is for a key that equals another only if their bits do.
func (b *builder) searchHashedWord(part, key, hash word, found func(p place)) {
	b.searchBucket(part, hash, func(entry word) {
		b.when(ir.Eq, b.load(entry, entryKey), key, func() { found(inEntry(entry)) })
	})
}

// wordHash returns the hash of a key that is no string and no userdata.
func (b *builder) wordHash(key value) word {
	high := b.shr(b.op(ir.Mul, b.shr(key.bits, 32), b.global(globalHashFactor)), 32)
	x := b.op(ir.Xor, b.op(ir.Xor, b.shr(key.bits, object.HashRunBits), b.global(globalHashSeed)), high)
	return b.taggedHash(b.add(b.shr(b.spread(x), 32), key.bits), key.tag)
}

func (b *builder) spread(x word) word { return b.op(ir.Mul, x, num(b, uint64(object.WordHashFactor))) }

// rawGet returns t[key], for a key that has passed needPlainKey.
func (b *builder) rawGet(t word, key value) value {
	done := b.newLabel()
	v := b.read(at(b.find(t, key, func(i word) {
		v := b.item(t, i)
		b.jump(done, v.bits, v.tag)
	})))
	words := b.bind(done, v.bits, v.tag)
	return value{words[0], words[1]}
}

// absent returns the address of a nil that stands for any key that a table lacks.
func (b *builder) absent() word { return b.plus(b.f.Pin(ir.PinTable), globalNil) }

// findString returns the address of t[key], or absent.
func (b *builder) findString(t, key word) word {
	hash, part, done := b.hashOf(key), b.load(t, tableHash), b.newLabel()
	b.when(ir.Ne, part, b.int(0), func() {
		b.searchHashedString(part, key, hash, func(p place) { b.jump(done, b.address(p)) })
	})
	b.searchShape(t, key, hash, func(_, offset word) { b.jump(done, b.address(b.slot(t, offset))) })
	return b.bind(done, b.absent())[0]
}

// findWord returns the address of t[key] in the hash part, or absent.
func (b *builder) findWord(t word, key value) word {
	part, done := b.load(t, tableHash), b.newLabel()
	b.when(ir.Ne, part, b.int(0), func() {
		b.searchHashedWord(part, key.bits, b.wordHash(key), func(p place) { b.jump(done, b.address(p)) })
	})
	return b.bind(done, b.absent())[0]
}

// needPlainKey refuses the keys that object.Normalize may change.
func (b *builder) needPlainKey(tag word) {
	b.need(ir.BitClear, num(b, object.TagFloat.Set()|object.TagUserdata.Set()), tag)
}

// find returns the address of t[key], or absent, for a key that has passed needPlainKey. An item has no
// address, so inArray is built with its index instead, and must end its path.
func (b *builder) find(t word, key value, inArray func(i word)) word {
	done := b.newLabel()
	b.when(ir.Eq, key.tag, num(b, object.TagString), func() { b.jump(done, b.findString(t, key.bits)) })
	b.when(ir.Eq, key.tag, num(b, object.TagInt), func() {
		i := b.plus(key.bits, -1)
		b.when(ir.Below, i, b.load(t, tableLen), func() { inArray(i) })
	})
	return b.bind(done, b.findWord(t, key))[0]
}

// metamethod returns the place of the field e in the metatable meta.
func (b *builder) metamethod(meta word, e object.Event) place {
	id, done := b.load(meta, tableShape), b.newLabel()
	slot := b.load(b.shapeOf(id), shapeEvents.nth(int(e))) // plus 1
	b.when(ir.Ne, slot, b.int(0), func() { b.jump(done, b.address(nth(b.slot(meta, b.bytesOf(slot)), -1))) })
	b.rarely(ir.AnyBits, id, num(b, object.Hashed), func() {
		key := b.global(globalEventKeys.nth(int(e)))
		b.searchHashedString(b.load(meta, tableHash), key, b.load(key, stringHash), func(p place) { b.jump(done, b.address(p)) })
	})
	return at(b.bind(done, b.absent())[0])
}

// needNoMetamethod takes a metatable, or 0.
func (b *builder) needNoMetamethod(meta word, events ...object.Event) {
	b.when(ir.Ne, meta, b.int(0), func() {
		for _, e := range events {
			b.need(b.isNil(b.read(b.metamethod(meta, e)).tag))
		}
	})
}

// admit needs v to fit the guard of a field, whose Unguarded set is at least unguarded. It is
// UpdateGuard for the stores that widen nothing. Its flag on a table may outlast a later failure.
func (b *builder) admit(v value, unguarded word, field func() word) {
	b.rarely(ir.BitClear, unguarded, v.tag, func() {
		f, fits := field(), b.newLabel()
		b.jumpIf(ir.BitSet, b.acquire(f, fieldUnguarded), v.tag, fits)
		b.need(ir.BitSet, b.acquire(f, fieldTags), v.tag)
		b.when(ir.Eq, v.tag, num(b, object.TagFunction), func() {
			b.need(ir.Eq, b.load(f, fieldProto), b.load(v.bits, closureProto))
			b.jump(fits)
		})
		b.need(ir.Eq, v.tag, num(b, object.TagTable))
		b.need(ir.Eq, b.load(f, fieldLength), b.load(v.bits, tableLen))
		b.store(v.bits, objectFlags, b.or(b.load(v.bits, objectFlags), b.int(object.LengthGuarded)))
		b.store(v.bits, tableLimit, b.int(0))
		b.bind(fits)
	})
}

// maxNewValues bounds the buffers that handlers allocate, which must be small objects.
const maxNewValues = 128

// newValues returns a buffer for n values, of which the first keep are copied from old.
func (b *builder) newValues(n, old, keep word) word {
	const header = 8
	size := b.plus(b.bytesOf(n), header)
	buffer := b.allocate(size)
	b.store(buffer, objectHeader, b.or(b.shl(size, 32-3), num(b, object.TagBuffer))) // with its words
	values := b.plus(buffer, header)
	b.copyValues(at(values), at(old), b.bytesOf(keep))
	return values
}

// needSlot makes room in t for a new slot at offset.
func (b *builder) needSlot(t, offset word) {
	have := b.load(t, tableSlotCap)
	b.rarely(ir.AboveEq, offset, b.bytesOf(have), func() {
		b.need(ir.BelowEq, have, b.int(maxNewValues/2))
		n := b.max(b.add(have, have), b.int(4))
		b.store(t, tableSlots, b.newValues(n, b.load(t, tableSlots), have))
		b.store(t, tableSlotCap, n)
	})
}

// startHashPart gives t, which has passed the barrier, its first hash part.
func (b *builder) startHashPart(t word) {
	head, size := object.FirstHashPart()
	b.need(ir.Eq, b.load(t, tableShape), num(b, object.EmptyShape))
	part := b.allocate(num(b, size))
	for i, w := range head {
		b.store(part, pointer.nth(i), num(b, w))
	}
	b.store(t, tableHash, part)
	b.store(t, tableShape, num(b, object.EmptyShape|object.Hashed))
}

// insert returns the place for the value of a key that the hash part of t has no entry for.
// count does what else has to be done for the key, and may fail.
func (b *builder) insert(part, key, hash word, count func()) place {
	free := b.load(part, hashFree)
	b.need(ir.Ne, free, b.load(part, hashEnd))
	b.searchBucket(part, b.or(hash, num(b, object.TagDead)), func(word) { b.giveUp() }) // the key may have left a tombstone
	count()
	entry, bucket := b.add(part, free), b.bucket(part, hash)
	b.store(entry, entryKey, key)
	b.store(entry, entryHash, hash)
	b.store(entry, entryNext, b.loadAt(bucket, hashBucket))
	b.storeAt(bucket, hashBucket, free)
	b.store(part, hashFree, b.plus(free, entrySize))
	return inEntry(entry)
}

// dropConsumed is for the hash part of a table that has passed the barrier. The slow path may follow it.
func (b *builder) dropConsumed(part, key word) {
	done, end := b.newLabel(), b.load(part, hashFree)
	again, after := b.loop(key)
	free, before := b.load(part, hashFree), b.plus(after[0], -1)
	b.jumpIf(ir.Eq, free, b.load(part, hashFirst), done)
	last := b.plus(free, -entrySize)
	entry := b.add(part, last)
	b.jumpIf(ir.Ne, b.read(inEntry(entry)).tag, num(b, object.TagNil), done)
	b.jumpIf(ir.Ne, b.load(entry, entryKey), before, done)
	b.jumpIf(ir.Le, after[0], b.int(1), done)
	hash := b.load(entry, entryHash)
	b.jumpIf(ir.Ne, b.mask(hash, 1<<object.HashTagBits-1), num(b, object.TagInt), done)
	b.needNoFlags(part, object.HasForeignTombstones)
	far := b.max(b.plus(end, -object.LongDrop*entrySize), b.load(part, hashFirst))
	b.need(ir.Ne, b.load(b.add(part, far), entryKey), b.plus(key, -object.LongDrop))
	b.storeAt(b.bucket(part, hash), hashBucket, b.load(entry, entryNext))
	b.store(part, hashFree, last)
	b.store(part, hashIntKeys, b.plus(b.load(part, hashIntKeys), -1))
	b.jump(again, before)
	b.bind(done)
}

// holeCycles is the estimated time to pass a position that has no value.
const holeCycles = 4

// traverse finds the first pair of t at or after a cursor. It is object.Space.Next. found must
// end its path, and is built for each part of the table, whose first cursor it is told.
func (b *builder) traverse(t, cursor word, found func(part object.Cursor, key, v value, after word)) {
	b.needNoFlags(t, object.Forwards|object.HasSleepers)
	walk := func(part object.Cursor, start, count word, pair func(i word) (v value, key func() value)) {
		end := b.newLabel()
		again, i := b.loop(start)
		b.jumpIf(ir.AboveEq, i[0], count, end)
		v, key := pair(i[0])
		b.rarely(ir.Eq, v.tag, num(b, object.TagNil), func() {
			b.spendCycles(b.int(holeCycles))
			b.jump(again, b.plus(i[0], 1))
		})
		found(part, key(), v, b.plus(i[0], int64(part)+1))
		b.bind(end)
	}
	within := func(part object.Cursor) word { return b.max(b.plus(cursor, -int64(part)), b.int(0)) }

	walk(0, cursor, b.load(t, tableLen), func(i word) (value, func() value) {
		return b.item(t, i), func() value { return b.typed(object.TagInt, b.plus(i, 1)) }
	})
	shape := b.shapeOf(b.load(t, tableShape))
	walk(object.SlotCursor, within(object.SlotCursor), b.load(shape, shapeFields.length()), func(i word) (value, func() value) {
		return b.read(b.slot(t, b.bytesOf(i))), func() value {
			return b.typed(object.TagString, b.load(b.loadAt(place{b.load(shape, shapeFields), b.shl(i, 3), 0}, pointer), fieldKey))
		}
	})
	part := b.load(t, tableHash)
	b.when(ir.Ne, part, b.int(0), func() {
		first := b.load(part, hashFirst)
		entries := b.add(part, first)
		walk(object.HashCursor, within(object.HashCursor), b.shr(b.sub(b.load(part, hashFree), first), entryShift), func(i word) (value, func() value) {
			entry := b.add(entries, b.shl(i, entryShift))
			return b.read(inEntry(entry)), func() value {
				return value{b.load(entry, entryKey), b.mask(b.load(entry, entryHash), 1<<object.HashTagBits-1)}
			}
		})
	})
}

// entryShift multiplies by object.EntrySize.
const entryShift = 5
