package interp

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An access with a constant key tries the instruction's object.FieldCache, and then the State's
// megamorphic cache for each table of the chain. The second way hashes the shapes that it passes,
// and needs the instruction to have recorded that path. The instruction's cache is read in one
// piece, as another goroutine may replace it.

func fieldHandlers() []handler {
	global := func(b *builder) place { return inBox(b.upvalue(b.instr(instrB))) }
	return []handler{
		forOp(bytecode.GetField, func(b *builder) { b.getField(b.reg(instrB)) }),
		forOp(bytecode.GetGlobal, func(b *builder) { b.getField(global(b)) }),
		forOp(bytecode.Self, (*builder).self),
		forOp(bytecode.SetField, func(b *builder) { b.setField(b.reg(instrB)) }),
		forOp(bytecode.SetGlobal, func(b *builder) { b.setField(global(b)) }),
	}
}

// literal returns the key of the instruction.
func (b *builder) literal() word {
	return b.loadAt(place{b.load(b.proto(), protoConstants), b.bytesOf(b.instr(instrD)), 0}, valueBits)
}

// A cacheKey is a string as the megamorphic cache has it.
type cacheKey struct {
	key, hash word
	kind      object.KeyKind
}

func (b *builder) cacheKey(s word, kind object.KeyKind) cacheKey {
	var key word
	if kind == object.Literal {
		key = b.or(b.shl(s, object.LiteralShift), num(b, object.LiteralKey))
	} else {
		length := b.load(s, stringLen)
		key = b.choose(ir.Below, length, b.int(8), b.or(b.load(s, stringWord), b.shl(length, 56)), b.or(s, num(b, object.LongKey)))
	}
	return cacheKey{key, b.shr(b.spread(key), object.CacheHashShift), kind}
}

// probe returns the address of the one entry that k can have in a shape. It goes to miss unless k has it.
func (b *builder) probe(k cacheKey, shape word, miss *label) word {
	entry := b.add(b.op(ir.And, b.add(b.shl(shape, object.CacheShapeShift), k.hash), b.get(cacheMask)), b.get(cacheBase))
	if k.kind == object.Literal {
		b.jumpIf(ir.Ne, b.add(k.key, shape), b.load(entry, cachedKey), miss, entry)
	} else {
		b.jumpIf(ir.Ne, k.key, b.load(entry, cachedKey), miss, entry)
		b.jumpIf(ir.Ne, shape, b.load(entry, cachedShape), miss, entry)
	}
	return entry
}

// fillsPerExit is how many misses handlers fill for each that they leave to Go, which may then
// enlarge the cache.
const fillsPerExit = 32

// fill writes the entry for a key. It is object.MegamorphicCache.fill.
func (b *builder) fill(entry word, k cacheKey, shape word, next object.ShapeID, unguarded, offset word) {
	fills, key := b.plus(b.get(cacheFills), 1), k.key
	b.set(cacheFills, fills)
	b.need(ir.AnyBits, fills, b.int(fillsPerExit-1))
	if k.kind == object.Literal {
		key = b.add(key, shape)
	}
	b.store(entry, cachedKey, key)
	b.store(entry, cachedShape, shape)
	b.store(entry, cachedNext, num(b, next))
	b.store(entry, cachedUnguarded, unguarded)
	b.store(entry, cachedOffset, offset)
	b.set(cacheKinds, b.or(b.get(cacheKinds), b.or(key, b.int(1))))
}

// ownField looks for the string that text yields, which is k, in t alone. It ends at found, with the
// address of a value that may be nil, or at missing.
func (b *builder) ownField(t, shape word, k cacheKey, text func() word, found, missing *label) {
	miss := b.coldLabel()
	entry := b.probe(k, shape, miss)
	b.jumpIf(ir.Ne, b.load(entry, cachedNext), num(b, object.KeyPresent), missing)
	b.jump(found, b.address(b.slot(t, b.load(entry, cachedOffset))))

	entry = b.bind(miss)[0]
	key := text()
	hash, part := b.hashOf(key), b.load(t, tableHash)
	b.when(ir.Ne, part, b.int(0), func() {
		b.searchHashedString(part, key, hash, func(p place) { b.jump(found, b.address(p)) })
	})
	b.searchShape(t, key, hash, func(field, offset word) {
		b.fill(entry, k, shape, object.KeyPresent, b.acquire(field, fieldUnguarded), offset)
		b.jump(found, b.address(b.slot(t, offset)))
	})
	b.when(ir.NoBits, shape, num(b, object.Hashed), func() { b.fill(entry, k, shape, object.KeyAbsent, b.int(0), b.int(0)) })
	b.jump(missing)
}

// then is object.PathHash.Then.
func (b *builder) then(path, shape word) word {
	return b.add(b.op(ir.Mul, path, b.int(object.PathHashFactor)), shape)
}

// sawPath needs object.Instr.HasPath.
func (b *builder) sawPath(path word) {
	h, filter := b.spread(path), b.instr(instrAux)
	b.need(ir.BitSet, filter, b.shr(h, object.FirstPathBit))
	b.need(ir.BitSet, filter, b.mask(b.shr(h, object.SecondPathBit), 31))
}

// getField builds the load of the instruction's key from the value at p.
func (b *builder) getField(p place) { b.lookUp(p, b.cachedField, func() {}) }

// cachedField ends the instruction if cache, which is an object.FieldCache, finds a value in t.
func (b *builder) cachedField(t, cache word) {
	b.when(ir.Eq, b.load(t, tableShape), b.shapeIn(cache, 0), func() { b.loadedUnlessNil(b.slot(t, b.shr(cache, 32))) })
}

func (b *builder) shapeIn(cache word, shift int64) word {
	if shift > 0 {
		cache = b.shr(cache, shift)
	}
	return b.mask(cache, math.MaxUint16)
}

func (b *builder) loadedUnlessNil(p place) {
	v := b.read(p)
	b.when(ir.Ne, v.tag, num(b, object.TagNil), func() { b.loaded(v) })
}

// self has an object.MethodCache, or else an object.FieldCache.
func (b *builder) self() {
	// The copy does no harm if the instruction is done again, even where B is A+1.
	from := b.reg(instrB)
	b.write(nth(b.reg(instrA), 1), b.read(from))
	b.lookUp(from, func(t, cache word) {
		b.when(ir.Eq, b.load(t, tableShape), b.shapeIn(cache, 0), func() {
			done := b.newLabel()
			b.when(ir.Ne, b.shr(cache, object.MethodHolder), b.int(0), func() {
				b.cachedMethod(b.load(t, tableMeta), cache)
				b.jump(done)
			})
			b.loadedUnlessNil(b.slot(t, b.shr(cache, 32)))
			b.bind(done)
		})
	}, func() {
		// An empty cache has NoShape for the metatable too, which no table has.
		cache := b.instr(instrWord)
		b.when(ir.NoBits, cache, b.int(math.MaxUint16), func() { b.cachedMethod(b.get(ctxStringMeta), cache) })
	})
}

// cachedMethod ends the instruction if cache finds a value by way of the metatable meta, which may be 0.
func (b *builder) cachedMethod(meta, cache word) {
	miss := b.newLabel()
	slot := func(t word, shift int64) place {
		return b.slot(t, b.mask(b.shr(cache, shift-valueShift), math.MaxUint8<<valueShift))
	}
	b.jumpIf(ir.Eq, meta, b.int(0), miss)
	b.jumpIf(ir.Ne, b.load(meta, tableShape), b.shapeIn(cache, object.MethodMeta), miss)
	index := slot(meta, object.MethodIndexSlot)
	b.jumpIf(ir.Ne, b.read(index).tag, num(b, object.TagTable), miss)
	holder := b.read(index).bits
	b.jumpIf(ir.Ne, b.load(holder, tableShape), b.shr(cache, object.MethodHolder), miss)
	b.loadedUnlessNil(slot(holder, object.MethodSlot))
	b.bind(miss)
}

// lookUp builds a load from the value at p. inTable and inString try the instruction's own cache,
// and fall through if that misses.
func (b *builder) lookUp(p place, inTable func(t, cache word), inString func()) {
	chain, other := b.newLabel(), b.newLabel()
	b.jumpIf(ir.Ne, b.read(p).tag, num(b, object.TagTable), other)
	t := b.read(p).bits
	inTable(t, b.instr(instrWord))
	b.jump(chain, t, b.int(0))

	b.bind(other)
	b.need(ir.Eq, b.read(p).tag, num(b, object.TagString))
	inString()
	meta := b.get(ctxStringMeta)
	b.need(ir.Ne, meta, b.int(0))
	methods := b.expect(b.metamethod(meta, object.EventIndex), object.TagTable)
	start := b.bind(chain, methods, b.then(num(b, object.StringPathHash), b.load(meta, tableShape)))
	b.followChain(start[0], start[1])
}

// maxLinks is how many tables of a chain a handler looks at, as it charges no work.
const maxLinks = 64

// followChain ends a getField that has come to the table t by a path.
func (b *builder) followChain(t, path word) {
	k := b.cacheKey(b.literal(), object.Literal)
	found, missing, absent := b.newLabel(), b.newLabel(), b.newLabel()
	again, v := b.loop(t, path, b.int(maxLinks))
	t = v[0]
	shape := b.load(t, tableShape)
	path = b.then(v[1], shape)
	b.ownField(t, shape, k, b.literal, found, missing)

	own := b.read(at(b.bind(found)[0]))
	b.when(ir.Ne, own.tag, num(b, object.TagNil), func() {
		b.sawPath(path)
		b.loaded(own)
	})

	b.bind(missing)
	meta := b.load(t, tableMeta)
	b.when(ir.Eq, meta, b.int(0), func() { b.jump(absent, b.op(ir.Mul, path, b.int(object.PathHashFactor))) })
	path = b.then(path, b.load(meta, tableShape))
	handler := b.read(b.metamethod(meta, object.EventIndex))
	b.when(ir.Eq, handler.tag, num(b, object.TagTable), func() {
		left := b.plus(v[2], -1)
		b.need(ir.Ne, left, b.int(0))
		b.jump(again, handler.bits, path, left)
	})
	b.rarely(ir.Ne, handler.tag, num(b, object.TagNil), func() {
		b.sawPath(path)
		b.callMetamethod(handler, b.typed(object.TagTable, t), b.typed(object.TagString, b.literal()))
	})
	b.sawPath(b.bind(absent, path)[0])
	b.loaded(b.nilValue())
}

// setField builds the store of R[A] under the instruction's key in the value at p.
func (b *builder) setField(p place) {
	t := b.expect(p, object.TagTable)
	b.barrier(t)
	v, shape := b.operand(instrA), b.load(t, tableShape)
	b.sawTag(v.tag)
	store := func(to place) {
		b.write(to, v)
		b.next()
	}
	cache := b.instr(instrWord)
	b.when(ir.Eq, shape, b.shapeIn(cache, 0), func() {
		offset := b.shr(cache, 32)
		to := b.slot(t, offset)
		b.when(ir.Ne, b.read(to).tag, num(b, object.TagNil), func() {
			b.admit(v, b.shr(cache, 16), func() word { return b.fieldAt(shape, offset) })
			store(to)
		})
	})

	// sawNewKey is for a key that has no value yet, and so may be up to __newindex.
	sawNewKey := func() {
		meta, path, done := b.load(t, tableMeta), b.op(ir.Mul, shape, b.int(object.PathHashFactor)), b.newLabel()
		b.jumpIf(ir.Eq, meta, b.int(0), done, path)
		path = b.add(path, b.load(meta, tableShape))
		handler := b.read(b.metamethod(meta, object.EventNewIndex))
		b.rarely(ir.Ne, handler.tag, num(b, object.TagNil), func() {
			b.sawPath(path)
			b.callMetamethod(handler, b.typed(object.TagTable, t), b.typed(object.TagString, b.literal()), b.operand(instrA))
		})
		b.sawPath(b.bind(done, path)[0])
	}
	sawKeyAt := func(to place) {
		done := b.newLabel()
		b.when(ir.Ne, b.read(to).tag, num(b, object.TagNil), func() {
			b.sawPath(shape)
			b.jump(done)
		})
		sawNewKey()
		b.bind(done)
	}
	miss := b.coldLabel()
	entry := b.probe(b.cacheKey(b.literal(), object.Literal), shape, miss)
	b.when(ir.Eq, b.load(entry, cachedNext), num(b, object.KeyPresent), func() {
		offset := b.load(entry, cachedOffset)
		to := b.flat(b.slot(t, offset))
		sawKeyAt(to)
		b.admit(v, b.load(entry, cachedUnguarded), func() word { return b.fieldAt(shape, offset) })
		store(to)
	})
	sawNewKey()
	b.addSlot(t, entry, v)

	b.bind(miss)
	part, key := b.load(t, tableHash), b.literal()
	b.need(ir.Ne, part, b.int(0))
	hash := b.load(key, stringHash)
	b.searchHashedString(part, key, hash, func(to place) {
		sawKeyAt(to)
		store(to)
	})
	b.searchShape(t, key, hash, func(_, _ word) { b.giveUp() }) // for Go to cache
	sawNewKey()
	b.when(ir.Eq, v.tag, num(b, object.TagNil), b.next)
	b.need(ir.Below, b.load(part, hashFree), b.load(part, hashLiteral))
	store(b.insert(part, key, hash, func() {}))
}

// addSlot ends a store of v under a key that t lacks, as its entry in the megamorphic cache says.
func (b *builder) addSlot(t, entry word, v value) {
	b.rarely(ir.Eq, v.tag, num(b, object.TagNil), b.next)
	next, offset := b.load(entry, cachedNext), b.load(entry, cachedOffset)
	b.need(ir.Ne, next, num(b, object.KeyAbsent))
	b.admit(v, b.load(entry, cachedUnguarded), func() word { return b.fieldAt(next, offset) })
	b.needSlot(t, offset)
	b.write(b.slot(t, offset), v)
	b.store(t, tableShape, next)
	b.next()
}
