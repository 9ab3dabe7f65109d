package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// This file has the stores to Go data that replace a value and change nothing else: they
// move no view, link nothing and have no memory to account for. Machine code stores scalars
// itself. It comes here for the rest, as a store of a Go pointer needs Go's write barrier.

// WriteBound does u[key] = v for a scalar or an Atomic, unless that is left to the metamethods.
func (sp *Space) WriteBound(u *Userdata, key, v Value) bool { return sp.write(u, key, v, true) }

// Assign does u[key] = v for a string, a pointer or an interface, if that is simple. It is a
// short cut of __newindex and takes the same step, so whether it succeeds may depend on caches.
func (sp *Space) Assign(u *Userdata, key, v Value) bool { return sp.write(u, key, v, false) }

func (sp *Space) write(u *Userdata, key, v Value, scalar bool) bool {
	c := heap.At[Class](u.Class)
	if c.Map != nil {
		return (c.Item.Form == Plain) == scalar && sp.ReplaceEntry(c, u.Pointer(), key, v)
	}
	place, p := c.locate(u, wholeIndex(key))
	return place != nil && (place.Form == Plain || place.Form == Atomic) == scalar &&
		(c.Sequence == GoSlice || u.OwnerOf().isCurrent()) &&
		(place != &c.Item || !v.IsNil()) && // that would make a hole
		sp.StorePlace(place, p, v)
}

// ReplaceEntry is StorePlace for an entry that the map m, of the class c, has already.
func (sp *Space) ReplaceEntry(c *Class, m unsafe.Pointer, key, v Value) bool {
	k, ok := c.Map.KeyOf(key)
	return ok && c.Item.Writable && !v.IsNil() && c.Map.entries.replace(sp, &c.Item, m, k, key, v)
}

// AddEntry gives the map m, of the class c, an entry for v, which its Item Accepts. If k is a
// string, it must be one that Go's collector knows of.
func (sp *Space) AddEntry(c *Class, m unsafe.Pointer, k MapKey, v Value) {
	c.Map.entries.add(sp, &c.Item, m, k, v)
}

// Accepts reports whether StorePlace would write v over the zero value.
func (sp *Space) Accepts(place *Place, v Value) bool {
	var scalar uint64
	var pointer unsafe.Pointer
	switch {
	case place.Form == Plain:
		return sp.StorePlace(place, unsafe.Pointer(&scalar), v)
	case place.Form == Pointer:
		return sp.StorePlace(place, unsafe.Pointer(&pointer), v)
	case place.Form == Interface && v.Tag <= TagFloat:
		return place.Writable
	}
	return place.Writable && (place.Form == Text || place.Form == Interface) && sp.KnowsText(v)
}

// KnowsText reports whether v is a string of which there is a copy to store.
func (sp *Space) KnowsText(v Value) bool {
	_, ok := sp.storedTexts.find(v)
	return ok
}

// StorePlace writes v at p, which is the memory of place, or reports false and does nothing.
func (sp *Space) StorePlace(place *Place, p unsafe.Pointer, v Value) bool {
	switch {
	case !place.Writable:
	case place.Form == Plain:
		return place.Scalar.Store(p, v)
	case place.Form == Atomic && ClassOf(v) == place.Class && v.Userdata().Embeds():
		place.Class.Copy.store(p, v.Userdata().Pointer())
		return true
	case place.Form == Text:
		text, ok := sp.storedTexts.find(v)
		return put(p, text, ok)
	case place.Form == Pointer && v.IsNil():
		return put(p, unsafe.Pointer(nil), true)
	case place.Form == Pointer && v.Tag == TagUserdata:
		// A pointer to a value that is inside another would have to follow that.
		u := v.Userdata()
		return put(p, u.Pointer(), u.Class == heap.AddressOf(place.Class) && u.Owner == u.Address() && u.Small == 0)
	case place.Form == Interface:
		return sp.storeAny((*any)(p), v)
	}
	return false
}

func (sp *Space) storeAny(p *any, v Value) bool {
	switch (*p).(type) {
	case nil, bool, int, int64, float64, string:
	default:
		return false // views of it may be out
	}
	switch v.Tag {
	case TagNil:
		*p = nil
	case TagFalse, TagTrue:
		*p = v.Truthy()
	case TagInt:
		*p = v.Int()
	case TagFloat:
		*p = BoxFloat(v.Float())
	default:
		text, ok := sp.storedTexts.find(v)
		if ok {
			*p = text
		}
		return ok
	}
	return true
}

// NoteStoredText lets later stores of the string v share text, which is its copy in Go's
// heap and has been accounted for.
func (sp *Space) NoteStoredText(v Value, text string) { sp.storedTexts.add(v.Str(), text) }

// A textCache has Go strings by their contents, since Go data cannot point into a State's heap.
// Each set has two ways, so that two strings which a loop stores in turn never evict each other.
type textCache struct{ sets *[textCacheSets][2]string }

const textCacheSets = 64

// MaxStoredText is the length of the longest string that NoteStoredText keeps.
const MaxStoredText = 64

func (c textCache) set(s *String) *[2]string { return &c.sets[s.Hash()>>HashTagBits%textCacheSets] }

func (c textCache) find(v Value) (string, bool) {
	if v.Tag != TagString || c.sets == nil || v.Str().Len > MaxStoredText {
		return "", v.Tag == TagString && v.Str().Len == 0
	}
	set, text := c.set(v.Str()), v.Str().Text()
	if set[0] == text {
		return set[0], true
	}
	return set[1], set[1] == text
}

func (c *textCache) add(s *String, text string) {
	if s.Len > MaxStoredText {
		return
	}
	if c.sets == nil {
		c.sets = new([textCacheSets][2]string)
	}
	set := c.set(s)
	set[0], set[1] = text, set[0]
}
