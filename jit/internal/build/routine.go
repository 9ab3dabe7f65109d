package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A Routine is machine code that all optimized code shares. Written in SSA, it
// serves every back end. Each mirrors a function of package object or number.
type Routine uint8

const (
	// findRoutine: table, string -> the address of the value or absent, the Field or 0. It fills
	// the megamorphic cache.
	findRoutine Routine = iota
	// findLiteralRoutine is findRoutine for a key that is a constant.
	findLiteralRoutine
	// insertRoutine: table, payload, hash, what find gave -> the address for the value
	// of a key that is being added to the hash part, or 0 if that takes Go. It may change the shape.
	insertRoutine
	// nextRoutine: table, cursor -> the address of the value or 0, the key's
	// payload and tag, the next cursor. An item is copied to the last two of Context.Args.
	nextRoutine
	// compareRoutine: string, string -> a number whose sign is their order.
	compareRoutine
	// growRoutine: table -> 1 if it has made room to append, or 0 if that takes Go.
	growRoutine
	// filterRoutine: subject, offset, pattern -> 1 if an object.PatternFilter says that no match starts
	// from the offset on, which is within the subject, and otherwise 0.
	filterRoutine
	// lookAheadRoutine: table, position, step -> nothing. It prefetches for a loop over coroutines.
	lookAheadRoutine
	// These take the bits of a float, or of two for powRoutine, and give those of the result, or of NaN if that takes Go.
	sinRoutine
	cosRoutine
	expRoutine
	logRoutine
	powRoutine
	NumRoutines
)

// Build returns the SSA of r.
func (r Routine) Build() *ir.Func {
	b := newBuilder(new(compilation))
	b.f.Kind = ir.SharedRoutine
	switch r {
	case findRoutine:
		b.f.Name = "find"
		b.buildFind(object.Computed)
	case findLiteralRoutine:
		b.f.Name = "find literal"
		b.buildFind(object.Literal)
	case insertRoutine:
		b.f.Name = "insert"
		b.buildInsert()
	case nextRoutine:
		b.f.Name = "next"
		b.buildNext()
	case growRoutine:
		b.f.Name = "grow"
		b.buildGrow()
	case compareRoutine:
		b.f.Name = "compare"
		b.buildCompare()
	case filterRoutine:
		b.f.Name = "filter"
		b.buildFilter()
	case lookAheadRoutine:
		b.f.Name = "look ahead"
		b.buildLookAhead()
	default:
		b.f.Name = "math"
		b.buildMath(r)
	}
	return b.f
}

// routineReturn returns from a routine.
func (b *builder) routineReturn(results ...*ir.Value) {
	b.passArgs(results)
	b.effect(ir.Return, ir.Void, 0)
	b.detach()
}

// shapeAt returns the address of the object.Shape of table.
func (b *builder) shapeAt(table *ir.Value) *ir.Value {
	shapes := b.add(b.load(b.f.Context(), stateShapes), int64(unsafe.Offsetof(object.Shapes{}.All)))
	return b.loadAt(shapes, b.opConst(ir.Shl, b.opConst(ir.Shr, b.load(table, tableShape), 1), 3), constantWord)
}

func (b *builder) taggedHash(h, tag *ir.Value) *ir.Value {
	return b.op(ir.Or, b.opConst(ir.Shr, b.opConst(ir.Shl, h, 32+object.HashTagBits), 32), tag)
}

// wordHash returns the hash of a key that is not a string.
func (b *builder) wordHash(key val) *ir.Value {
	factor := uint64(object.WordHashFactor)
	high := b.opConst(ir.Shr, b.opConst(ir.Mul, b.opConst(ir.Shr, key.bits, 32), int64(object.HashFactor)), 32)
	x := b.opConst(ir.Mul, b.op(ir.Xor, b.opConst(ir.Xor, b.opConst(ir.Shr, key.bits, object.HashRunBits), int64(object.HashSeed)), high), int64(factor))
	return b.taggedHash(b.op(ir.Add, b.opConst(ir.Shr, x, 32), key.bits), key.tag)
}

// stringHash returns the hash of s, which it computes if that is still to do.
func (b *builder) stringHash(s *ir.Value) *ir.Value {
	cached, j := b.load(s, stringHash), b.newJoin()
	b.when(ir.Ne, cached, b.int(0), hot, func() { j.arrive(cached) })
	length, factor := b.load(s, stringLen), b.int(int64(object.HashFactor))
	c := b.beginLocalLoop(b.int(0), b.opConst(ir.Add, length, int64(object.HashSeed)))
	x := b.op(ir.Xor, c.vars[1], b.loadAt(s, c.vars[0], stringWord))
	h, next := b.op(ir.Xor, b.op(ir.Mul, x, factor), b.op(ir.MulHigh, x, factor)), b.add(c.vars[0], 8)
	b.when(ir.BelowEq, next, length, hot, func() { c.repeat(next, h) })
	hash := b.taggedHash(h, b.tagConst(object.TagString))
	b.store(s, stringHash, hash)
	j.arrive(hash)
	return j.meet(1)[0]
}

func (b *builder) bucket(part, hash *ir.Value) *ir.Value {
	return b.opConst(ir.Shl, b.op(ir.And, b.opConst(ir.Shr, hash, object.HashTagBits), b.load(part, hashMask)), 2)
}

// searchHash calls candidate for each entry of t with the given hash. That either
// ends its path or falls through to reject the entry. The search goes on at the end.
func (b *builder) searchHash(t, hash *ir.Value, candidate func(entry *ir.Value)) {
	part, zero, end := b.load(t, tableHash), b.int(0), b.newJoin()
	b.when(ir.Eq, part, zero, hot, func() { end.arrive() })
	c := b.beginBriefLoop(b.loadAt(part, b.bucket(part, hash), hashBucket))
	b.when(ir.Eq, c.vars[0], zero, hot, func() { end.arrive() })
	entry, other := b.op(ir.Add, part, c.vars[0]), b.newJoin()
	b.when(ir.Eq, b.load(entry, entryHash), hash, hot, func() {
		candidate(entry)
		other.arrive()
	})
	other.arrive()
	other.meet(0)
	c.repeat(b.load(entry, entryNext))
	end.meet(0)
}

// findWord returns the address of t[key] in the hash part, or absent, for a key
// that is not a string.
func (b *builder) findWord(t *ir.Value, key val) *ir.Value {
	j := b.newJoin()
	b.searchHash(t, b.wordHash(key), func(entry *ir.Value) {
		b.when(ir.Eq, b.load(entry, entryKey), key.bits, hot, func() { j.arrive(b.add(entry, entryValue)) })
	})
	j.arrive(b.absent())
	return j.meet(1)[0]
}

// whenSameString calls same, which must end its path, if x and y are equal.
func (b *builder) whenSameString(x, y *ir.Value, same func()) {
	equal, differ := b.newJoin(), b.newJoin()
	b.when(ir.Eq, x, y, hot, func() { equal.arrive() })
	length := b.load(x, stringLen)
	b.when(ir.Ne, length, b.load(y, stringLen), cold, func() { differ.arrive() })
	c := b.beginLocalLoop(b.opConst(ir.And, length, ^7))
	b.when(ir.Ne, b.loadAt(x, c.vars[0], stringWord), b.loadAt(y, c.vars[0], stringWord), cold, func() { differ.arrive() })
	b.when(ir.Eq, c.vars[0], b.int(0), hot, func() { equal.arrive() })
	c.repeat(b.add(c.vars[0], -8))
	equal.meet(0)
	same()
	differ.meet(0)
}

func (b *builder) buildFind(kind object.KeyKind) {
	key := b.arg(1)
	hash, zero := b.stringHash(key), b.int(0)
	shape := b.shapeAt(b.arg(0))

	elsewhere := b.newJoin()
	c := b.beginLocalLoop(b.opConst(ir.Shr, hash, object.HashTagBits))
	slot := b.loadAt(b.load(shape, shapeIndex), b.op(ir.And, c.vars[0], b.add(b.load(shape, shapeIndexLen), -1)), constantByte)
	b.when(ir.Eq, slot, zero, hot, func() { elsewhere.arrive() })
	field, other := b.loadAt(b.load(shape, shapeFields), b.opConst(ir.Shl, slot, 3), constantWord.plus(-8)), b.newJoin()
	b.when(ir.Eq, b.load(field, fieldHash), hash, hot, func() {
		b.whenSameString(b.load(field, fieldKey), key, func() {
			offset := b.add(b.opConst(ir.Shl, slot, 4), -abi.ValueSize)
			b.fillCache(b.arg(0), key, kind, object.KeyPresent, b.load(field, fieldUnguarded), offset)
			b.routineReturn(b.op(ir.Add, b.load(b.arg(0), tableSlots), offset), field)
		})
		other.arrive()
	})
	other.arrive()
	other.meet(0)
	c.repeat(b.add(c.vars[0], 1))

	elsewhere.meet(0)
	b.when(ir.Eq, b.load(b.arg(0), tableHash), zero, hot, func() {
		b.fillCache(b.arg(0), key, kind, object.KeyAbsent, zero, zero)
		b.routineReturn(b.absent(), zero)
	})
	b.searchHash(b.arg(0), hash, func(entry *ir.Value) {
		b.whenSameString(b.load(entry, entryKey), key, func() { b.routineReturn(b.add(entry, entryValue), zero) })
	})
	b.routineReturn(b.absent(), zero)
}

func (b *builder) buildInsert() {
	t, bits, hash, addr := b.arg(0), b.arg(1), b.arg(2), b.arg(3)
	zero, hashed := b.int(0), b.newJoin()
	refuse := func() { b.routineReturn(zero) }
	b.when(ir.Eq, b.load(t, tableHash), zero, cold, func() {
		b.when(ir.Eq, b.opConst(ir.And, hash, 1<<object.HashTagBits-1), b.tagConst(object.TagString), cold, refuse) // it may get a slot
		b.startHashPart(t, refuse)
		hashed.arrive()
	})
	hashed.arrive()
	hashed.meet(0)
	part := b.load(t, tableHash)
	roomy := b.newJoin()
	b.when(ir.Eq, addr, b.absent(), hot, func() {
		b.dropConsumed(t, part, bits, hash, refuse)
		b.when(ir.Eq, b.load(part, hashFree), b.load(part, hashEnd), cold, refuse)
		b.searchHash(t, b.opConst(ir.Or, hash, int64(object.TagDead)), func(*ir.Value) { refuse() }) // the key left a tombstone
		roomy.arrive()
	})
	roomy.arrive()
	roomy.meet(0)

	counted := b.newJoin()
	b.when(ir.Ne, b.opConst(ir.And, hash, 1<<object.HashTagBits-1), b.tagConst(object.TagInt), hot, func() { counted.arrive() })
	b.when(ir.Le, bits, zero, hot, func() { counted.arrive() })
	count := b.add(b.load(part, hashIntKeys), 1)
	b.when(ir.AboveEq, count, b.load(part, hashIntLimit), cold, refuse)
	b.store(part, hashIntKeys, count)
	b.store(t, tableLimit, zero)
	counted.arrive()
	counted.meet(0)

	b.when(ir.Ne, addr, b.absent(), hot, func() { b.routineReturn(addr) })
	free := b.load(part, hashFree)
	entry, bucket := b.op(ir.Add, part, free), b.bucket(part, hash)
	b.store(entry, entryKey, bits)
	b.store(entry, entryHash, hash)
	b.store(entry, entryNext, b.loadAt(part, bucket, hashBucket))
	b.storeAt(part, bucket, hashBucket, free)
	b.store(part, hashFree, b.add(free, int64(object.EntrySize)))
	b.routineReturn(b.add(entry, entryValue))
}

// dropConsumed mirrors that of package object, for a key of any type.
func (b *builder) dropConsumed(t, part, bits, hash *ir.Value, refuse func()) {
	done := b.newJoin()
	stopIf := func(cond ir.Cond, x, y *ir.Value) { b.when(cond, x, y, hot, func() { done.arrive() }) }
	stopUnlessInt := func(hash *ir.Value) {
		stopIf(ir.Ne, b.opConst(ir.And, hash, 1<<object.HashTagBits-1), b.tagConst(object.TagInt))
	}
	stopUnlessInt(hash)
	far, short := b.add(b.load(part, hashFree), -object.LongDrop*int64(object.EntrySize)), b.newJoin()
	b.when(ir.Ge, far, b.load(part, hashFirst), cold, func() {
		entry := b.op(ir.Add, part, far)
		b.when(ir.Ne, b.load(entry, entryKey), b.add(bits, -object.LongDrop), hot, func() { short.arrive() })
		lastValue := b.valueAt(b.add(entry, (object.LongDrop-1)*int64(object.EntrySize)+entryValue))
		b.when(ir.Eq, lastValue.tag, b.tagConst(object.TagNil), cold, refuse)
		done.arrive()
	})
	short.arrive()
	short.meet(0)
	c := b.beginLocalLoop(bits, b.load(part, hashFree))
	key, free := c.vars[0], c.vars[1]
	stopIf(ir.Eq, free, b.load(part, hashFirst))
	last, before := b.add(free, -int64(object.EntrySize)), b.add(key, -1)
	entry := b.op(ir.Add, part, last)
	stopIf(ir.Ne, b.valueAt(b.add(entry, entryValue)).tag, b.tagConst(object.TagNil))
	stopIf(ir.Ne, b.load(entry, entryKey), before)
	stopIf(ir.Le, key, b.int(1))
	lastHash := b.load(entry, entryHash)
	stopUnlessInt(lastHash)
	b.when(ir.AnyBits, b.load(t, objectFlags), b.int(object.Scanned|object.InSnapshot), cold, refuse)
	b.when(ir.AnyBits, b.load(part, objectFlags), b.int(object.HasForeignTombstones), cold, refuse)
	b.storeAt(part, b.bucket(part, lastHash), hashBucket, b.load(entry, entryNext))
	b.store(part, hashFree, last)
	b.store(part, hashIntKeys, b.add(b.load(part, hashIntKeys), -1))
	c.repeat(before, last)
	done.meet(0)
}

// startHashPart gives t its first hash part, if it has no slots and needs no barrier.
func (b *builder) startHashPart(t *ir.Value, refuse func()) {
	head, size := object.FirstHashPart()
	b.when(ir.Ne, b.load(t, tableShape), b.int(int64(object.EmptyShape)), cold, refuse)
	b.when(ir.AnyBits, b.load(t, objectFlags), b.int(object.Scanned|object.InSnapshot), cold, refuse)
	part := b.load(b.f.Context(), ctxFreeNext)
	end := b.add(part, int64(size))
	b.when(ir.Above, end, b.load(b.f.Context(), ctxFreeEnd), cold, refuse)
	b.store(b.f.Context(), ctxFreeNext, end)
	for i, w := range head {
		b.store(part, word.plus(8*int64(i)), b.int(int64(w)))
	}
	b.store(t, tableHash, part)
	b.store(t, tableShape, b.int(int64(object.EmptyShape|object.Hashed)))
}

func (b *builder) buildNext() {
	t := b.arg(0)
	// part walks one part of the table, whose cursors start at base.
	part := func(cursor *ir.Value, base object.Cursor, count *ir.Value, locate func(i *ir.Value) *ir.Value, key func(i, addr *ir.Value) (bits, tag *ir.Value)) {
		start, end := b.int(int64(base)), b.newJoin()
		c := b.beginLocalLoop(b.op(ir.Sub, b.choose(ir.Lt, cursor, start, start, cursor), start))
		i := c.vars[0]
		b.when(ir.AboveEq, i, count, hot, func() { end.arrive() })
		addr := locate(i)
		b.when(ir.Ne, b.valueAt(addr).tag, b.tagConst(object.TagNil), hot, func() {
			bits, tag := key(i, addr)
			b.routineReturn(addr, bits, tag, b.add(i, int64(base)+1))
		})
		b.addWork(abi.ValueSize)
		c.repeat(b.add(i, 1))
		end.meet(0)
	}
	cursor := b.arg(1)
	among := func(values *ir.Value, shift int64) func(i *ir.Value) *ir.Value {
		return func(i *ir.Value) *ir.Value { return b.op(ir.Add, values, b.opConst(ir.Shl, i, shift)) }
	}
	copied := func(i *ir.Value) *ir.Value {
		b.initValue(b.f.Context(), nil, ctxArg(4).offset, untracked, b.freshItem(t, b.add(i, 1)))
		return b.add(b.f.Context(), ctxArg(4).offset)
	}
	part(cursor, 0, b.load(t, tableLen), copied, func(i, _ *ir.Value) (bits, tag *ir.Value) {
		return b.add(i, 1), b.tagConst(object.TagInt)
	})
	shape := b.shapeAt(t)
	part(cursor, object.SlotCursor, b.load(shape, shapeFieldsLen), among(b.load(t, tableSlots), 4), func(i, _ *ir.Value) (bits, tag *ir.Value) {
		return b.load(b.loadAt(b.load(shape, shapeFields), b.opConst(ir.Shl, i, 3), constantWord), fieldKey), b.tagConst(object.TagString)
	})
	hash := b.load(t, tableHash)
	b.when(ir.Eq, hash, b.int(0), hot, func() { b.routineReturn(b.int(0)) })
	first := b.load(hash, hashFirst)
	count := b.opConst(ir.Shr, b.op(ir.Sub, b.load(hash, hashFree), first), 5)
	part(cursor, object.HashCursor, count, among(b.add(b.op(ir.Add, hash, first), entryValue), 5), func(_, addr *ir.Value) (bits, tag *ir.Value) {
		return b.load(addr, entryKey.plus(-entryValue)), b.opConst(ir.And, b.load(addr, entryHash.plus(-entryValue)), 1<<object.HashTagBits-1)
	})
	b.routineReturn(b.int(0))
}

func (b *builder) buildCompare() {
	x, y := b.arg(0), b.arg(1)
	xLen, yLen := b.load(x, stringLen), b.load(y, stringLen)
	shorter, differ := b.choose(ir.Below, xLen, yLen, xLen, yLen), b.newJoin()
	byLength := func() { b.routineReturn(b.op(ir.Sub, xLen, yLen)) }
	words := b.beginLocalLoop(b.int(0))
	b.when(ir.Ne, b.loadAt(x, words.vars[0], stringWord), b.loadAt(y, words.vars[0], stringWord), hot, func() { differ.arrive(words.vars[0]) })
	next := b.add(words.vars[0], 8)
	b.when(ir.AboveEq, next, shorter, hot, byLength)
	words.repeat(next)

	// Padding is zeros, so a byte that differs past the shorter string orders as the lengths do.
	bytes := b.beginLocalLoop(differ.meet(1)[0])
	order := b.op(ir.Sub, b.loadAt(x, bytes.vars[0], stringByte), b.loadAt(y, bytes.vars[0], stringByte))
	b.when(ir.Ne, order, b.int(0), hot, func() { b.routineReturn(order) })
	bytes.repeat(b.add(bytes.vars[0], 1))
}
