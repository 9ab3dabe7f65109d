package object

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A viewRegistry finds views, cells and markers by their Key, which is mostly an
// address in Go's memory. One key can have many: a struct and its first field, or
// two modes of one value. It is an open-addressed table with linear probing, and is
// weak: a collection removes the dead at the moment that it ends its marking, so
// whatever is found here can still be brought back to life.
type viewRegistry struct {
	Slots []ViewSlot // a power of two, at most half full; machine code probes them too
	used  int
	young []*Userdata // registered since the last collection
	made  uint64

	// permanent is the slots of a Pool's snapshot. While only young views have been added,
	// removing those is the cheaper way back.
	permanent    []ViewSlot
	changed      bool
	snapshotting bool
}

// A ViewSlot is empty if its View is 0.
type ViewSlot struct{ Key, View uintptr }

// ViewSlotsOffset is where a Space has the slots of its registry.
const ViewSlotsOffset = unsafe.Offsetof(Space{}.views) + unsafe.Offsetof(viewRegistry{}.Slots)

// ViewsMadeOffset is where it has the count from which NewViewID makes an ID.
const ViewsMadeOffset = unsafe.Offsetof(Space{}.views) + unsafe.Offsetof(viewRegistry{}.made)

func (r *viewRegistry) start(key uintptr) int {
	return int(uint64(key)*WordHashFactor>>32) & (len(r.Slots) - 1)
}

func (r *viewRegistry) after(i int) int { return (i + 1) & (len(r.Slots) - 1) }

func (r *viewRegistry) insert(slot ViewSlot) {
	i := r.start(slot.Key)
	for r.Slots[i].View != 0 {
		i = r.after(i)
	}
	r.Slots[i] = slot
	r.used++
}

// rebuild keeps the views for which keep holds, with room for as many again.
func (r *viewRegistry) rebuild(keep func(view uintptr) bool) {
	kept := slices.DeleteFunc(r.Slots, func(slot ViewSlot) bool { return slot.View == 0 || !keep(slot.View) })
	r.Slots, r.used, r.changed = make([]ViewSlot, max(16, 2<<bits.Len(uint(len(kept))))), 0, true
	for _, slot := range kept {
		r.insert(slot)
	}
}

func (r *viewRegistry) position(u *Userdata) int {
	i := r.start(u.Key)
	for r.Slots[i].View != u.Address() && r.Slots[i].View != 0 {
		i = r.after(i)
	}
	return i
}

func (r *viewRegistry) has(u *Userdata) bool { return r.Slots[r.position(u)].View != 0 }

// sharesID reports whether anything else is registered with the ID of u.
func (r *viewRegistry) sharesID(u *Userdata) bool {
	if u.Key == 0 {
		return true // it cannot be told
	}
	for i := r.start(u.Key); r.Slots[i].View != 0; i = r.after(i) {
		if other := heap.At[Userdata](r.Slots[i].View); other != u && other.ID == u.ID {
			return true
		}
	}
	return false
}

// remove closes the gap that u leaves, by moving back each later slot of the run
// whose probe would otherwise end there.
func (r *viewRegistry) remove(u *Userdata) {
	gap, mask := r.position(u), len(r.Slots)-1
	if r.Slots[gap].View == 0 {
		return
	}
	for i := r.after(gap); r.Slots[i].View != 0; i = r.after(i) {
		if (i-r.start(r.Slots[i].Key))&mask >= (i-gap)&mask {
			r.Slots[gap], gap = r.Slots[i], i
		}
	}
	r.Slots[gap] = ViewSlot{}
	r.used--
}

// Register lets u, which is not registered, be found at key.
func (sp *Space) Register(u *Userdata, key uintptr) {
	r := &sp.views
	if 2*r.used >= len(r.Slots) {
		r.rebuild(func(uintptr) bool { return true })
	}
	sp.Barrier(&u.Header)
	u.Key = key
	r.insert(ViewSlot{key, u.Address()})
	r.young = append(r.young, u)
}

// Unregister undoes Register, if that has been done.
func (sp *Space) Unregister(u *Userdata) {
	if u.Key != 0 {
		sp.views.remove(u)
		sp.Barrier(&u.Header)
		u.Key, sp.views.changed = 0, true
	}
}

// Rekey is Unregister and Register in one.
func (sp *Space) Rekey(u *Userdata, key uintptr) {
	r := &sp.views
	r.remove(u)
	sp.Barrier(&u.Header)
	u.Key, r.changed = key, true
	r.insert(ViewSlot{key, u.Address()})
}

// FindView returns the view of class c at key. If there is none, it returns the ID
// that the value has in another mode, or 0.
func (sp *Space) FindView(c *Class, key uintptr) (*Userdata, ViewID) {
	r, id := &sp.views, ViewID(0)
	if r.used == 0 {
		return nil, 0
	}
	for i := r.start(key); r.Slots[i].View != 0; i = r.after(i) {
		if r.Slots[i].Key != key {
			continue
		}
		u := heap.At[Userdata](r.Slots[i].View)
		if heap.At[Class](u.Class).Identity != c.Identity || u.Small&Asleep != 0 && !sp.Wake(u) {
			continue
		} else if u.Class == heap.AddressOf(c) && u.Small&Marker == 0 {
			return u, u.ID
		}
		if u.ID != 0 {
			id = u.ID
		}
	}
	return nil, id
}

// AppendViews appends all that is registered at key with a Class of the given Identity.
func (sp *Space) AppendViews(list []*Userdata, key, identity uintptr) []*Userdata {
	r := &sp.views
	if r.used == 0 {
		return list
	}
	for i := r.start(key); r.Slots[i].View != 0; i = r.after(i) {
		if r.Slots[i].Key == key {
			if u := heap.At[Userdata](r.Slots[i].View); heap.At[Class](u.Class).Identity == identity && sp.Wake(u) {
				list = append(list, u)
			}
		}
	}
	return list
}

// RegistrySize returns the number of slots that ViewsBetween reads.
func (sp *Space) RegistrySize() int { return len(sp.views.Slots) }

// ViewsBetween returns all that is registered at the keys from low up to, but not including, high.
func (sp *Space) ViewsBetween(low, high uintptr) (list []*Userdata) {
	for _, slot := range sp.views.Slots {
		if slot.Key-low < high-low && sp.Wake(heap.At[Userdata](slot.View)) {
			list = append(list, heap.At[Userdata](slot.View))
		}
	}
	return list
}

func (sp *Space) sweepViews(full bool) {
	r := &sp.views
	if full && r.used > 0 {
		r.rebuild(func(view uintptr) bool { return !sp.isDead(view) })
	} else {
		for _, u := range r.young {
			if u.Key != 0 && sp.isDead(u.Address()) {
				r.remove(u)
			}
		}
	}
	r.changed = r.changed || len(r.young) > 0
	r.young = r.young[:0]
}

func (r *viewRegistry) takeSnapshot() { r.permanent, r.changed = slices.Clone(r.Slots), false }

// reset must come before the heap's, which frees the young views.
func (r *viewRegistry) reset() {
	if !r.changed {
		for _, u := range r.young {
			r.remove(u)
		}
	} else if len(r.Slots) == 16 && r.permanent == nil {
		clear(r.Slots) // kept, or each call would allocate it
		r.used, r.changed = 0, false
	} else {
		r.Slots, r.used, r.changed = slices.Clone(r.permanent), 0, false
		for _, slot := range r.Slots {
			if slot.View != 0 {
				r.used++
			}
		}
	}
	r.young = r.young[:0]
}
