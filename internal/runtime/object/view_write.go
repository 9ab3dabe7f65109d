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

// OnlyOwnerStopsWrite reports whether WriteBound, which has failed, would not have with another Owner,
// or if no type were Twinned.
func (sp *Space) OnlyOwnerStopsWrite(u *Userdata, key, v Value) bool {
	c := heap.At[Class](u.Class)
	if !sp.Twinned.Has(c) && (c.Map != nil || u.OwnerOf().isCurrent()) {
		return false
	} else if c.Map != nil {
		k, ok := c.Map.KeyOf(key)
		if ok {
			_, ok = c.Map.Load(u.Pointer(), k)
		}
		return ok && c.Item.Form == Plain && sp.Accepts(&c.Item, v)
	}
	place, _ := c.locate(u, wholeIndex(key))
	return place != nil && (place.Form == Plain && sp.Accepts(place, v) ||
		place.Form == Atomic && place.Writable && ClassOf(v) == place.Class && v.Userdata().Embeds())
}

// Assign does u[key] = v for a string, a pointer or an interface, if that is simple. It is a
// short cut of __newindex and takes the same step, so whether it succeeds may depend on caches.
func (sp *Space) Assign(u *Userdata, key, v Value) bool { return sp.write(u, key, v, false) }

func (sp *Space) write(u *Userdata, key, v Value, scalar bool) bool {
	c := heap.At[Class](u.Class)
	if sp.Twinned.Has(c) {
		return false
	} else if c.Map != nil {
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
	switch v = sp.Canonical(v); v.Tag {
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
