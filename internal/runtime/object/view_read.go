package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// This file has the reads of Go data that need no metamethod. Machine code does the same, in
// jit/internal/build/view_read.go. They take no step, so the two must agree on which those are.

// locate returns the field or the item of u at key, and its address, or nil.
func (c *Class) locate(u *Userdata, key Value) (*Place, unsafe.Pointer) {
	if key.Tag == TagString && !c.ColonOnly {
		if n := c.Find(key.Str()); n >= 0 {
			return &c.Members[n].Place, unsafe.Add(u.Pointer(), c.Members[n].Offset)
		}
	} else if data, n := c.Items(u); key.Tag == TagInt && key.Bits-1 < uint64(n) {
		return &c.Item, unsafe.Add(data, uintptr(key.Bits-1)*c.ItemSize)
	}
	return nil, nil
}

// wholeIndex returns a float that is a whole number as an integer, and any other key as it is.
func wholeIndex(key Value) Value {
	if key.Tag == TagFloat {
		return Normalize(key)
	}
	return key
}

// ReadBound returns u[key] for a view, unless that is left to the metamethods.
func (sp *Space) ReadBound(u *Userdata, key Value) (Value, bool) {
	c := heap.At[Class](u.Class)
	if c.Map != nil {
		v, ok := sp.ReadEntry(u, key)
		return v, ok && (!v.IsNil() || !c.Map.Answers && !u.inherits())
	}
	key = wholeIndex(key)
	place, p := c.locate(u, key)
	switch {
	case place == nil:
		return Nil, key.Tag == TagInt && c.Sequence != NoSequence && !sp.SliceHoles
	case place.Form != Constant && u.OwnerOf().Stale():
		return Nil, false
	case place != &c.Item:
	case place.Form == Pointer:
		return sp.pointedItem(u, place.Class, key.Int(), *(*unsafe.Pointer)(p)), true
	case place.Form == Inline && c.Sequence == GoSlice:
		if u.Outgrown() {
			return Nil, false
		}
		return sp.read(place, p, sp.ArrayOf(u).Address())
	}
	return sp.read(place, p, u.Owner)
}

// ReadMember is ReadBound for the member at the position n, if the memory of u is not Stale.
func (sp *Space) ReadMember(u *Userdata, n int) (Value, bool) {
	m := &heap.At[Class](u.Class).Members[n]
	return sp.read(&m.Place, unsafe.Add(u.Pointer(), m.Offset), u.Owner)
}

// ReadEntry returns what the map u has at key, if its Class has a Map and that can tell.
func (sp *Space) ReadEntry(u *Userdata, key Value) (Value, bool) {
	c := heap.At[Class](u.Class)
	k, ok := c.Map.KeyOf(key)
	if !ok {
		return Nil, false
	}
	words, found := c.Map.Load(u.Pointer(), k)
	if !found {
		return Nil, true
	}
	return sp.readHeld(&c.Item, unsafe.Pointer(&words))
}

// inherits reports whether a table forwards to u that has a metatable of the script's.
func (u *Userdata) inherits() bool {
	t := heap.At[Table](uintptr(u.ID))
	return u.ID.isTable() && t.Flags&Forwards != 0 && !t.Metatable().GetInt(2).IsNil()
}

// HeldAt returns the type that the view u has in an interface at key, or nil.
func (u *Userdata) HeldAt(key Value) *Held {
	c := heap.At[Class](u.Class)
	if c.Map == nil {
		if place, p := c.locate(u, wholeIndex(key)); place != nil && place.Form == Interface {
			return place.Held.of(*(*Words)(p))
		}
	} else if k, ok := c.Map.KeyOf(key); ok && c.Item.Form == Interface {
		words, _ := c.Map.Load(u.Pointer(), k)
		return c.Item.Held.of(words)
	}
	return nil
}

// read returns the value of place, which is at p in the memory of owner.
func (sp *Space) read(place *Place, p unsafe.Pointer, owner uintptr) (Value, bool) {
	switch place.Form {
	case Plain:
		return sp.LoadScalar(place.Scalar, p)
	case Inline:
		return sp.View(place.Class, p, owner).Value(), true
	case Atomic:
		return sp.CopyOf(place.Class.Copy, p).Value(), true
	case Constant:
		return place.Value, true
	}
	return sp.readHeld(place, p)
}

// readHeld is read for the Forms that make no view of p itself, so p may be a copy.
func (sp *Space) readHeld(place *Place, p unsafe.Pointer) (Value, bool) {
	switch place.Form {
	case Plain:
		return sp.LoadScalar(place.Scalar, p)
	case Text:
		header := (*Words)(p)
		return sp.NewStringBytes(heap.Slice[byte](uintptr(header.Low), int(header.High))), true
	case Pointer, Map:
		target := unsafe.Pointer(heap.At[byte](*(*uintptr)(p)))
		if target == nil || place.NonEmpty && len(mapAt[string, any](target)) == 0 {
			return Nil, place.Form == Pointer
		}
		return sp.View(place.Class, target, 0).Value(), true
	case BoxedFloat:
		return sp.Admit(unboxFloat(heap.At[float64](*(*uintptr)(p))))
	case Interface:
		words := (*Words)(p)
		held := place.Held.of(*words)
		if held == nil {
			return Nil, true
		} else if held.IsBoxed() {
			return sp.readHeld(&held.Place, unsafe.Pointer(heap.At[byte](uintptr(words.High))))
		}
		return sp.readHeld(&held.Place, unsafe.Pointer(&words.High))
	}
	return Nil, false
}

// maxKeptItems bounds the views that one slice of pointers caches.
const maxKeptItems = 1 << 16

func (sp *Space) pointedItem(u *Userdata, c *Class, i int64, target unsafe.Pointer) Value {
	if target == nil {
		return Nil
	}
	if u.Companion != 0 {
		if v := heap.At[Table](u.Companion).GetInt(i); !v.IsNil() && v.Userdata().Addr == uintptr(target) && !v.Userdata().OwnerOf().Stale() {
			return v
		}
	}
	v := sp.View(c, target, 0).Value()
	// A target that can change its class would be taken for one that has not.
	if i <= maxKeptItems && !c.Unstable {
		if u.Companion == 0 {
			sp.Barrier(&u.Header)
			u.Companion = heap.AddressOf(sp.NewTable(4, 0))
		}
		sp.SetInt(heap.At[Table](u.Companion), i, v)
	}
	return v
}

// OnlyOwnerStopsRead reports whether ReadBound, which has failed, would not have with another Owner.
func (sp *Space) OnlyOwnerStopsRead(u *Userdata, key Value) bool {
	c := heap.At[Class](u.Class)
	if c.Map != nil || !u.OwnerOf().Stale() && !u.Outgrown() {
		return false
	}
	place, p := c.locate(u, wholeIndex(key))
	if place == nil || place.Form == Inline || place.Form == Atomic {
		return place != nil
	}
	_, ok := sp.readHeld(place, p)
	return ok
}
