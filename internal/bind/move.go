package bind

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A view means the value that was in a place when the script read it, as a table would.
// Go has the value in the place itself, so when a script overwrites or moves that, the
// views that are out must follow the value. The registry finds them by address.
//
// Take the swap v[1], v[2] = v[2], v[1] of two structs, with the views a and b:
//
//	v[2] = a   b is displaced to an orphan, a copy of the old v[2]. Then v[1] is copied
//	           to v[2], and a link notes where the copy went.
//	v[1] = b   a is displaced. Its link leads to a place with the same bytes, so a goes
//	           there. Then the orphan is copied to v[1], which adopts b.
//
// The views of a value's fields and items go along with those of the value.

// viewsIn returns what is registered in the n values of the type c from p on.
func viewsIn(s *host.Isolate, c *codec, p unsafe.Pointer, n int64) []*object.Userdata {
	size := c.typ.Size()
	if c.parts == 0 || size == 0 {
		return nil
	}
	probes := n * c.parts
	s.ChargeWork(int(min(probes, int64(s.RegistrySize()))) * 64)
	if probes > int64(s.RegistrySize()) && n > 1 {
		// What contains the values may start where they do.
		return slices.DeleteFunc(s.ViewsBetween(uintptr(p), uintptr(p)+uintptr(n)*size), func(u *object.Userdata) bool {
			return u.Key == uintptr(p) && !c.startsWith(object.ClassOf(u.Value()).Identity)
		})
	}
	var found []*object.Userdata
	for i := range uintptr(n) {
		found = c.appendViews(s, found, uintptr(p)+i*size)
	}
	return found
}

func (c *codec) appendViews(s *host.Isolate, found []*object.Userdata, addr uintptr) []*object.Userdata {
	found = s.AppendViews(found, addr, c.placeIdentity())
	for _, part := range c.inline {
		found = part.codec.appendViews(s, found, addr+part.offset)
	}
	if c.kind == kindArray && c.elem.parts > 0 {
		for i := range uintptr(c.typ.Len()) {
			found = c.elem.appendViews(s, found, addr+i*c.elem.typ.Size())
		}
	}
	return found
}

// startsWith reports whether a value of the type c, or its first part, is registered under identity.
func (c *codec) startsWith(identity uintptr) bool {
	return c.placeIdentity() == identity || c.kind == kindArray && c.elem.startsWith(identity) ||
		slices.ContainsFunc(c.inline, func(p part) bool { return p.offset == 0 && p.codec.startsWith(identity) })
}

// move gives each of views the address that to returns for its own, in the memory of
// owner. The values must be there already.
func move(s *host.Isolate, views []*object.Userdata, owner *object.Userdata, to func(addr uintptr) uintptr) {
	type retarget struct {
		view *object.Userdata
		old  uintptr
	}
	var targets []retarget
	for _, u := range views {
		if u.Key == 0 {
			continue
		}
		old, addr := u.Key, to(u.Key)
		s.Rekey(u, addr)
		if u.Owner = owner.Address(); u.Small&object.IsCell == 0 {
			u.Addr = addr
		}
		if u.Small&(object.IsCell|object.Marker) == 0 && u.User.Tag == object.TagTable {
			targets = append(targets, retarget{u, old})
		}
	}
	// A pointer may be in one of the values, so all must have arrived first.
	for _, t := range targets {
		updatePointers(s, t.view, t.old)
	}
}

func moveBy(s *host.Isolate, views []*object.Userdata, from unsafe.Pointer, to place) {
	move(s, views, to.owner, func(addr uintptr) uintptr { return addr - uintptr(from) + uintptr(to.at) })
}

// evictViews must come before pl is overwritten.
func (pl place) evictViews(s *host.Isolate) {
	if pl.codec.parts == 0 || pl.dropsOnlyMarkers(s) {
		return
	}
	if k := pl.codec.kind; pl.at == nil || k == kindInterface || k == kindPointer {
		if u := pl.cell(s); u != nil {
			release(s, u)
		}
		return
	}
	views := slices.DeleteFunc(followLink(s, pl.codec, pl.at), func(u *object.Userdata) bool { return u.Key == 0 })
	if !slices.ContainsFunc(views, func(u *object.Userdata) bool { return u.Small&object.Marker == 0 }) {
		for _, marker := range views {
			dropMarker(s, marker)
		}
		return
	}
	orphan := newCell(s, &cell{codec: pl.codec, memory: pl.codec.copyOf(pl.codec.valueAt(pl.at))})
	moveBy(s, views, pl.at, place{at: orphan.Pointer(), owner: orphan})
}

// dropsOnlyMarkers is evictViews for a value that isFlat and has no views, and reports whether it is one.
func (pl place) dropsOnlyMarkers(s *host.Isolate) bool {
	if pl.at == nil || !pl.codec.isFlat() {
		return false
	}
	var room [4]*object.Userdata
	there := s.AppendViews(room[:0], uintptr(pl.at), pl.codec.placeIdentity())
	if slices.ContainsFunc(there, func(u *object.Userdata) bool { return u.Small&object.Marker == 0 }) {
		return false
	}
	for _, marker := range there {
		dropMarker(s, marker)
	}
	return true
}

// release makes the cell u an orphan.
func release(s *host.Isolate, u *object.Userdata) {
	unpin(s, u)
	s.Unregister(u)
	setOwner(s, u, u)
	if c := cellOf(s, u); c.codec != nil {
		followLink(s, c.codec, c.memory)
	} else {
		u.User = object.Nil // the target of its pointer
	}
}

// followLink moves the views of the value at p, which is about to lose its place, to
// another place that has it, if there is one. Otherwise it returns them.
func followLink(s *host.Isolate, c *codec, p unsafe.Pointer) []*object.Userdata {
	views := viewsIn(s, c, p, 1)
	var to place
	for _, u := range views {
		if u.Small&object.Marker != 0 && u.Key == uintptr(p) && object.ClassOf(u.Value()).Identity == c.placeIdentity() {
			if other := otherPlace(s, c, u); other != nil {
				to = place{at: other.Pointer(), owner: ownerFor(other, views)}
			}
			dropMarker(s, u)
		}
	}
	if to.at == nil {
		return views
	}
	// The other place may have a marker or a cell for a part already, and has room for one.
	for _, u := range views {
		if u.Key == 0 || u.Small&(object.Marker|object.IsCell) == 0 {
			continue
		}
		for _, existing := range s.AppendViews(nil, uintptr(to.at)+u.Key-uintptr(p), object.ClassOf(u.Value()).Identity) {
			if existing.Small&object.IsCell != 0 {
				release(s, existing)
			} else if existing.Small&u.Small&object.Marker != 0 && !existing.User.IsNil() {
				dropMarker(s, u)
			}
		}
	}
	moveBy(s, views, p, to)
	return nil
}

func sameBytes(c *codec, p, q uintptr) bool {
	size := int(c.typ.Size())
	if c.kind == kindSlice {
		size = int(unsafe.Offsetof(object.SliceHeader{}.Cap))
	}
	return bytes.Equal(heap.Slice[byte](p, size), heap.Slice[byte](q, size))
}

// isDetached reports whether the value of v has no place in the host's data any more:
// it is an orphan, or an item of a slice that is one.
func (v view) isDetached() bool { return isDetached(v.s, v.codec, v.u.OwnerOf()) }

// isDetached takes the type of a value and its owner.
func isDetached(s *host.Isolate, c *codec, o *object.Userdata) bool {
	switch {
	case isOrphan(o):
		return cellOf(s, o).codec == c
	case o.Small&object.IsArray != 0:
		slice := viewOf(s, o.User)
		return slice.codec.elem == c && isOrphan(slice.u.OwnerOf()) && cellOf(s, slice.u.OwnerOf()).codec == slice.codec
	}
	return false
}

// array returns the Array that the items last read from the slice v were in.
func (v view) array() *object.Userdata { return heap.At[object.Userdata](v.u.Companion) }

// followGrowth is for a slice that the host has given another array than old, as append
// does. The views of each item that is the same in both move to the new one. Any other
// item has been replaced, or cannot be told from one that has.
func (v view) followGrowth(old *object.Userdata) {
	elem, size := v.codec.elem, v.codec.elem.typ.Size()
	data, n := v.class().Items(v.u)
	n = min(n, old.Aux)
	if overlap := max(uintptr(data), old.Addr) < min(uintptr(data), old.Addr)+uintptr(old.Aux)*size; overlap || n == 0 {
		return
	}
	views := slices.DeleteFunc(viewsIn(v.s, elem, old.Pointer(), n), func(u *object.Userdata) bool {
		offset := (u.Key - old.Addr) / size * size
		return !sameBytes(elem, old.Addr+offset, uintptr(data)+offset)
	})
	moveBy(v.s, views, old.Pointer(), place{at: data, owner: v.s.ArrayOf(v.u)})
}

// relocate finds the place of u, whose owner is an array that the slice v has left, or raises an error.
func (v view) relocate(u, old *object.Userdata) {
	if !v.rejoin(u, old) {
		v.s.Raisef("cannot change an item of a %s that the host has replaced since it was read (read it again)", v.TypeName())
	}
}

// rejoin is relocate, but reports whether it has found the place.
func (v view) rejoin(u, old *object.Userdata) bool {
	if v.access == owned {
		return false
	}
	data, n := v.class().Items(v.u)
	size := v.codec.elem.typ.Size()
	if u.Key-uintptr(data) < uintptr(n)*size { // as after q = q[1:]
		setOwner(v.s, u, v.s.ArrayOf(v.u))
	} else if i := (u.Key - old.Addr) / max(size, 1); i < uintptr(n) && sameBytes(v.codec.elem, old.Addr+i*size, uintptr(data)+i*size) {
		v.followGrowth(old)
	}
	return u.OwnerOf() != old
}

// beforeRead must come before a read of the memory of v. An item of an array that its slice
// has left is still right if the host has put another list there, as a table would be. It is
// wrong if the host has appended, and changed the item since.
func (v view) beforeRead() {
	old := v.u.OwnerOf()
	if v.access == owned || !old.Stale() {
		return
	}
	if slice := viewOf(v.s, old.User); !slice.rejoin(v.u, old) && slice.access != owned && slice.looksAppended(old) {
		v.s.Raisef("cannot read an item of a %s that the host has moved and changed since it was read (read it again, or have the host use pointers)", slice.TypeName())
	}
}

// looksAppended reports whether the slice v, which has left the array old, may have the same items
// in a larger one. Go keeps no record of that. A wrong yes costs an error, and a wrong no a stale
// value, so it takes a sign of another list to say no. These are the lists that may follow
// {"a" 1} {"b" 2}:
//
//	{"a" 5} {"b" 6} {"c" 7}           yes, as something that tells the items apart is still there
//	{"x" 5} {"y" 6} {"z" 7} {"w" 8}   no, as all have other names
//	{"a" 5} {"y" 6} {"z" 7}           yes if it has the room for four that append would give it
func (v view) looksAppended(old *object.Userdata) bool {
	const looked = 16
	header, elem := (*object.SliceHeader)(v.u.Pointer()), v.codec.elem
	size, unit := int(elem.typ.Size()), elem.typ.Align()
	n, shown := int(min(header.Len, old.Aux, looked)), int(min(header.Len, looked))
	if header.Cap <= old.Aux || n == 0 {
		return false
	}
	v.s.ChargeWork(shown * size)
	was, is, uniform := heap.Slice[byte](old.Addr, n*size), heap.Slice[byte](uintptr(header.Data), shown*size), true
	for offset := 0; offset < size; offset += unit {
		kept, distinct := true, false
		for at := offset; at < len(is); at += size {
			kept = kept && (at >= len(was) || bytes.Equal(was[at:at+unit], is[at:at+unit]))
			distinct = distinct || !bytes.Equal(is[at:at+unit], is[offset:offset+unit])
		}
		if kept && distinct {
			return true
		}
		uniform = uniform && !distinct
	}
	// Append can get from one item to any capacity, so then a list of equal items counts as a new one.
	if uniform && old.Aux == 1 || header.Cap < leastGrowth(old.Aux) {
		return false
	}
	return !slices.ContainsFunc(elem.fields, func(f field) bool {
		renamed := f.codec.kind == kindString && len(f.embeddings) == 0
		for at := f.offset; renamed && at < uintptr(len(was)); at += uintptr(size) {
			renamed = *heap.At[string](old.Addr + at) != *(*string)(unsafe.Add(header.Data, at))
		}
		return renamed
	})
}

// leastGrowth returns the least capacity that append gives a slice which has outgrown n.
func leastGrowth(n int64) int64 {
	const doublesBelow = 256
	if n < doublesBelow {
		return 2 * n
	}
	return n + n/4
}

// EvictViews implements vm.Evictor.
func (b *binding) EvictViews(s *vm.State, p unsafe.Pointer) {
	place{codec: b.codec, at: p}.evictViews(host.Of(s))
}

// NewOrphan implements vm.Evictor.
func (b *binding) NewOrphan(s *vm.State, c *object.Class) *object.Userdata {
	orphan := newCell(host.Of(s), &cell{codec: b.codec, memory: b.codec.alloc()})
	return s.View(c, orphan.Pointer(), orphan.Address())
}
