package object

import (
	"math/bits"
	"runtime"
	"slices"
	"weak"
)

// A MegamorphicCache finds one key in any shape. The Engine keeps it up to date for as long
// as anything refers to it.
type MegamorphicCache struct {
	// Entries has MegamorphicAbsent, MegamorphicHashed, or the key's slot plus
	// MegamorphicSlots, for each ShapeID below its length.
	Entries []uint8
}

const (
	MegamorphicHashed = iota // the key may be in the hash part
	MegamorphicAbsent
	MegamorphicSlots
)

// megamorphicCaches is the caches of an Engine. It is guarded by Shapes.mu.
type megamorphicCaches struct {
	caches []*cacheContents
	newest map[string]*cacheContents // by key
}

// cacheContents is a MegamorphicCache as the Engine sees it, which does not keep it alive.
type cacheContents struct {
	key     *String
	entries []uint8
	cache   weak.Pointer[MegamorphicCache]
}

func (c *cacheContents) enter(s *Shape) {
	if int(s.ID) >= len(c.entries) {
		return
	}
	plain, hashed := uint8(MegamorphicAbsent), uint8(MegamorphicHashed)
	if f := s.Find(c.key); f != nil {
		plain, hashed = f.Slot+MegamorphicSlots, f.Slot+MegamorphicSlots
	}
	c.entries[s.ID], c.entries[s.ID|Hashed] = plain, hashed
}

// enterInMegamorphicCaches must be called before any table has the shape s.
func (t *Shapes) enterInMegamorphicCaches(s *Shape) {
	for _, c := range t.caches {
		c.enter(s)
	}
}

// MegamorphicCache returns a megamorphic cache for key that has all the shapes there are.
func (t *Shapes) MegamorphicCache(key *String) *MegamorphicCache {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.newest[key.Text()]; c != nil && len(c.entries) >= int(t.unused) {
		if cache := c.cache.Value(); cache != nil {
			return cache
		}
	}
	cache := &MegamorphicCache{make([]uint8, max(1024, 1<<bits.Len(uint(t.unused))))}
	c := &cacheContents{Static(key.Text()), cache.Entries, weak.Make(cache)}
	c.enter(t.empty)
	// All may have the address of a shape that is freed and not yet released.
	for _, edge := range t.edges {
		if s := edge.Value(); s != nil {
			c.enter(s)
		}
	}
	if t.newest == nil {
		t.newest = map[string]*cacheContents{}
	}
	t.caches, t.newest[string(key.Bytes())] = append(t.caches, c), c
	runtime.AddCleanup(cache, t.dropMegamorphicCache, c)
	return cache
}

func (t *Shapes) dropMegamorphicCache(c *cacheContents) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.newest[c.key.Text()] == c {
		delete(t.newest, c.key.Text())
	}
	t.caches = slices.DeleteFunc(t.caches, func(other *cacheContents) bool { return other == c })
}
