package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// The megamorphic cache says where a shape has a string key, for any access that has no cache
// of its own for that shape. Every tier probes it and fills it on a miss.
//
// An entry speaks of one table, so an inherited key takes a probe for each table of its chain:
//
//	obj:draw()    (shape of obj, "draw")     absent
//	              the shape of obj's metatable has the slot of __index, in Shape.Events
//	              (shape of Class, "draw")   slot 3
//
// What a shape says never changes, so no store, setmetatable or Reset has to invalidate an
// entry. An entry goes only when its shape's ID or its key's address could be used again.
//
// The cache belongs to one State and is direct-mapped. It starts as a single entry, and grows
// with its misses.

// A MegamorphicCache maps a shape and a string key to a slot.
type MegamorphicCache struct {
	// Base is the address of the entries, and Mask the offset of the last.
	Base, Mask uintptr
	// Fills counts the entries written since the cache was last emptied or enlarged.
	Fills uint64
	// Kinds is the union of the Keys of the entries. It is 0 if there are none.
	Kinds CacheKey

	only    [1]CacheEntry
	entries []CacheEntry // nil while only does; those beyond Mask are empty
}

// A CacheEntry says where a shape has a key. There is none for a key that may be in the hash part.
type CacheEntry struct {
	Key   CacheKey
	Shape ShapeID
	// Next is KeyPresent, KeyAbsent, or for an absent key the shape that adds it.
	Next      ShapeID
	Unguarded TagSet // of the key's Field
	Offset    uint16 // of its slot
}

const (
	KeyPresent ShapeID = iota
	KeyAbsent
)

// A CacheKey stands for a string in a CacheEntry. Strings are not interned, so it has three forms:
//
//	a literal            LiteralKey, its address and the shape, which one comparison tests
//	computed and short   its bytes and its length
//	computed and long    LongKey and its address
type CacheKey uint64

const (
	LiteralKey CacheKey = 1 << 63
	LongKey    CacheKey = 1 << 62
	// LiteralShift moves an address, which has 48 bits and is a multiple of 8, clear of a ShapeID.
	LiteralShift = 13
	// The offset of an entry is (key*WordHashFactor>>CacheHashShift + shape<<CacheShapeShift) & Mask,
	// where a literal's key lacks the shape. Half of that is then known when code is compiled.
	CacheHashShift, CacheShapeShift = 40, 3
)

const (
	cacheEntrySize                   = unsafe.Sizeof(CacheEntry{})
	minCacheEntries, maxCacheEntries = 256, 4096
	// firstFills is how many misses make a State worth a cache.
	firstFills = 24
)

// literalKey returns the CacheKey of a constant of a Unit, without the shape.
func literalKey(s *String) CacheKey { return LiteralKey + CacheKey(heap.AddressOf(s))<<LiteralShift }

func computedKey(s *String) CacheKey {
	if s.Len < 8 {
		return CacheKey(s.word(0) | uint64(s.Len)<<56)
	}
	return CacheKey(heap.AddressOf(s)) | LongKey
}

func (c *MegamorphicCache) init() { c.Base = heap.AddressOf(&c.only) }

func (c *MegamorphicCache) place(k CacheKey, shape ShapeID) *CacheEntry {
	return heap.At[CacheEntry](c.Base + (uintptr(k*WordHashFactor>>CacheHashShift)+uintptr(shape)<<CacheShapeShift)&c.Mask)
}

// Probe returns the entry for a literal key in a shape, and whether there is one.
func (c *MegamorphicCache) Probe(shape ShapeID, key *String) (*CacheEntry, bool) {
	k := literalKey(key)
	e := c.place(k, shape)
	return e, e.Key == k+CacheKey(shape)
}

// fill writes an entry. f is the key's field, in shape or in next, or nil.
func (c *MegamorphicCache) fill(shape ShapeID, key *String, kind KeyKind, next ShapeID, f *Field) {
	k, extra := computedKey(key), CacheKey(0)
	if kind == Literal {
		k, extra = literalKey(key), CacheKey(shape)
	}
	e := c.place(k, shape)
	if *e = (CacheEntry{Key: k + extra, Shape: shape, Next: next}); f != nil {
		e.Unguarded, e.Offset = TagSet(f.Unguarded.Load()), uint16(f.Slot)*ValueSize
	}
	c.Fills++
	c.Kinds |= e.Key | 1
}

// CacheLiteral enters where t has key, which must be a constant of a pinned Unit.
func (sp *Space) CacheLiteral(t *Table, key *String) {
	c := &sp.Megamorphic
	e, found := c.Probe(t.Shape, key)
	if found && e.Next != KeyPresent {
		return // it may have a transition, which is more than is known here
	}
	switch f := sp.Shapes.At(t.Shape).Find(key); {
	case f == nil && t.Hash == 0:
		c.fill(t.Shape, key, Literal, KeyAbsent, nil)
	case f != nil && found:
		e.Unguarded = TagSet(f.Unguarded.Load())
	case f != nil:
		c.fill(t.Shape, key, Literal, KeyPresent, f)
	}
}

func (c *MegamorphicCache) inUse() []CacheEntry {
	return heap.Slice[CacheEntry](c.Base, int(c.Mask/cacheEntrySize)+1)
}

// Adapt enlarges c if it has missed often. Machine code must not be in the middle of a probe,
// so a Helper may not call it.
func (c *MegamorphicCache) Adapt() {
	if c.Fills > firstFills+uint64(c.Mask/cacheEntrySize) && c.Mask < (maxCacheEntries-1)*cacheEntrySize {
		c.enlarge()
	}
}

func (c *MegamorphicCache) enlarge() {
	n := max(minCacheEntries, 4*len(c.inUse()))
	if n = min(n, maxCacheEntries); n > len(c.entries) {
		c.entries, c.only, c.Kinds = make([]CacheEntry, n), [1]CacheEntry{}, 0
	}
	c.Base, c.Mask, c.Fills = heap.AddressOf(&c.entries[0]), uintptr(n-1)*cacheEntrySize, 0
}

// forget empties c. It must be called before a shape or a Unit is let go of.
func (c *MegamorphicCache) forget() {
	if c.Kinds == 0 {
		return
	}
	clear(c.inUse())
	// One long call must not make every later Reset pay for a large cache.
	if n := len(c.inUse()); n > minCacheEntries && c.Fills < uint64(n/64) {
		c.Mask = uintptr(n/2-1) * cacheEntrySize
	}
	c.Fills, c.Kinds = 0, 0
}

// forgetLongKeys must be called when strings of the heap may have been freed.
func (c *MegamorphicCache) forgetLongKeys() {
	if c.Kinds&LongKey == 0 {
		return
	}
	entries := c.inUse()
	for i := range entries {
		if entries[i].Key&LongKey != 0 {
			entries[i] = CacheEntry{}
		}
	}
	c.Kinds &^= LongKey
}
