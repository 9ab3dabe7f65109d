package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file looks keys up in tables of any shape, by the State's megamorphic cache. Package
// object explains that. Nothing here reads feedback or needs a frame state, so routines use it too.

// A probe is a look at the one entry that the cache has for a key and a shape.
type probe struct {
	kind       object.KeyKind
	key, shape *ir.Value // as the entry must have them
	entry      *ir.Value // its address
}

func (b *builder) probe(t, key *ir.Value, kind object.KeyKind) probe {
	shape, literal := b.load(t, tableShape), uint64(object.LiteralKey)
	if kind == object.Literal {
		return b.probeFor(shape, b.opConst(ir.Add, b.opConst(ir.Shl, key, object.LiteralShift), int64(literal)), kind)
	}
	length := b.load(key, stringLen)
	short := b.shortKey(b.load(key, stringWord), length)
	return b.probeFor(shape, b.choose(ir.Below, length, b.int(8), short, b.opConst(ir.Or, key, int64(object.LongKey))), kind)
}

// shortKey returns what the cache has for a computed key of fewer than 8 bytes.
func (b *builder) shortKey(bytes, length *ir.Value) *ir.Value {
	return b.op(ir.Or, bytes, b.opConst(ir.Shl, length, 56))
}

func (b *builder) probeFor(shape, key *ir.Value, kind object.KeyKind) probe {
	p, factor := probe{kind: kind, shape: shape, key: key}, uint64(object.WordHashFactor)
	hash := b.opConst(ir.Shr, b.opConst(ir.Mul, p.key, int64(factor)), object.CacheHashShift)
	offset := b.op(ir.Add, b.opConst(ir.Shl, p.shape, object.CacheShapeShift), hash)
	ctx := b.f.Context()
	p.entry = b.op(ir.Add, b.op(ir.And, offset, b.load(ctx, cacheMask)), b.load(ctx, cacheBase))
	if kind == object.Literal {
		p.key = b.op(ir.Add, p.shape, p.key)
	}
	return p
}

// whenCached builds hit, with the address of the object.CacheEntry, for the case that the cache
// has one for key in the shape of t. hit may fall through, as a miss does.
func (b *builder) whenCached(t, key *ir.Value, kind object.KeyKind, hit func(entry *ir.Value)) {
	p, miss := b.probe(t, key, kind), b.newJoin()
	b.when(ir.Ne, b.load(p.entry, cachedKey), p.key, cold, func() { miss.arrive() })
	if kind == object.Computed {
		b.when(ir.Ne, b.load(p.entry, cachedShape), p.shape, cold, func() { miss.arrive() })
	}
	hit(p.entry)
	miss.arrive()
	miss.meet(0)
}

// fillCache records where t has key. It is object.MegamorphicCache.fill.
func (b *builder) fillCache(t, key *ir.Value, kind object.KeyKind, next object.ShapeID, unguarded, offset *ir.Value) {
	p, ctx := b.probe(t, key, kind), b.f.Context()
	b.store(p.entry, cachedKey, p.key)
	b.store(p.entry, cachedShape, p.shape)
	b.store(p.entry, cachedNext, b.int(int64(next)))
	b.store(p.entry, cachedUnguarded, unguarded)
	b.store(p.entry, cachedOffset, offset)
	b.store(ctx, cacheFills, b.add(b.load(ctx, cacheFills), 1))
	b.store(ctx, cacheKinds, b.op(ir.Or, b.load(ctx, cacheKinds), b.opConst(ir.Or, p.key, 1)))
}

// findUncached returns the address of t[key], or absent, and fills the cache. The Field is the
// routine's second result, or 0 for a key that is not in a slot.
func (b *builder) findUncached(t, key *ir.Value, kind object.KeyKind) *ir.Value {
	if kind == object.Literal {
		return b.routine(findLiteralRoutine, t, key)
	}
	return b.routine(findRoutine, t, key)
}

// whenSlotKnown builds present with the address of t[key], or else missing, if the cache knows
// which. Both must end their paths.
func (b *builder) whenSlotKnown(t, key *ir.Value, kind object.KeyKind, present func(addr *ir.Value), missing func()) {
	b.whenCached(t, key, kind, func(entry *ir.Value) {
		b.when(ir.Eq, b.load(entry, cachedNext), b.int(int64(object.KeyPresent)), hot, func() {
			present(b.op(ir.Add, b.load(t, tableSlots), b.load(entry, cachedOffset)))
		})
		missing()
	})
}

// whenHasLiteral builds found, which must end its path, with the value that t itself has for
// the literal key, unless that is nil.
func (b *builder) whenHasLiteral(t, key *ir.Value, found func(v val)) {
	at, missing := b.newJoin(), b.newJoin()
	b.whenSlotKnown(t, key, object.Literal, func(addr *ir.Value) { at.arrive(addr) }, func() { missing.arrive() })
	at.arrive(b.findUncached(t, key, object.Literal))
	v := b.valueAt(at.meet(1)[0])
	b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), hot, func() { found(v) })
	missing.arrive()
	missing.meet(0)
}

// handlerIn returns the field e of the metatable meta. It is object.Space.Handler.
func (b *builder) handlerIn(meta *ir.Value, e object.Event) val {
	slot, j := b.load(b.shapeAt(meta), shapeEvent(e)), b.newJoin()
	b.when(ir.Ne, slot, b.int(0), hot, func() {
		j.arrive(b.add(b.op(ir.Add, b.load(meta, tableSlots), b.opConst(ir.Shl, slot, 4)), -abi.ValueSize))
	})
	b.when(ir.AnyBits, b.load(meta, tableShape), b.int(int64(object.Hashed)), cold, func() {
		j.arrive(b.findUncached(meta, address(b, e.Key()), object.Literal))
	})
	j.arrive(b.absent())
	return b.valueAt(j.meet(1)[0])
}

// A chain says how to follow __index from table to table, and what to build where that ends.
// All its functions must end their paths.
type chain struct {
	// has builds found with what t itself has for the key, unless that is nil, and then goes on.
	has func(t *ir.Value, found func(v val))
	// result takes the value, which may be nil.
	result func(v val)
	// other takes the last table and its __index, which is no table unless the chain is too long.
	other func(t *ir.Value, handler val)
}

// A long chain is unmetered work, which Go hears of once in this many tables.
const linksPerCharge = 32

// followChain builds the lookup of a key from the table t on. It agrees with follow, in package vm.
func (b *builder) followChain(t *ir.Value, c chain) {
	if b.dead() {
		return
	}
	zero, done := b.int(0), b.newJoin()
	loop := b.beginLocalLoop(t, b.int(1))
	t = loop.vars[0]
	c.has(t, func(v val) { done.arrive(v.bits, v.tag) })
	meta := b.load(t, tableMeta)
	b.when(ir.Eq, meta, zero, hot, func() { done.arrive(zero, zero) })
	handler, more, stopped := b.handlerIn(meta, object.EventIndex), b.newJoin(), b.newJoin()
	b.when(ir.Eq, handler.tag, b.tagConst(object.TagTable), hot, func() {
		passed := loop.vars[1]
		b.when(ir.Eq, b.opConst(ir.And, passed, linksPerCharge-1), zero, cold, func() {
			b.when(ir.AboveEq, passed, b.int(vm.MaxChain-linksPerCharge), cold, func() { stopped.arrive() })
			b.helper(vm.HelperChargeWork, b.int(linksPerCharge*vm.WorkPerLookup), zero)
			more.arrive()
		})
		more.arrive()
		more.meet(0)
		loop.repeat(handler.bits, b.add(passed, 1))
	})
	b.when(ir.Eq, handler.tag, zero, hot, func() { done.arrive(zero, zero) })
	stopped.arrive()
	if stopped.meet(0); !b.dead() {
		c.other(t, handler)
	}
	if end := done.meet(2); !b.dead() {
		c.result(b.dynamic(end[1], end[0], object.AnyTag))
	}
}
