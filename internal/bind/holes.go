package bind

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A Go slice cannot have a hole, but scripts make them on the way to a list that has none:
//
//	for i in pairs(list) do list[i] = nil end
//
// So a nil in the middle cuts the slice off there, which is also where # and ipairs end.
// The rest stays in its array, where the script can go on using it. If holes are left when
// the host's call ends, the slice is closed up and the call fails.

// A sparseSlice is a slice that has holes.
type sparseSlice struct {
	view
	// whole is the slice as it was, and isHole is set for the indexes of its holes.
	whole  reflect.Value
	isHole []bool
	beyond int // the items after the first hole
	// position and first are where the script made the first hole.
	position string
	first    int64
}

// sparse returns the sparseSlice of v, or nil.
func (v view) sparse() *sparseSlice {
	if !v.s.SliceHoles || v.codec.kind != kindSlice || v.access == owned {
		return nil
	}
	sp := converterOf(v.s).sparse[v.u.ID]
	if sp != nil && !sp.isIntact() {
		v.s.Raisef("the host has changed a %s while it had a hole at index %d (use table.remove)", v.TypeName(), sp.first)
	}
	return sp
}

// isIntact reports whether the slice is still the part of whole before the first hole.
func (sp *sparseSlice) isIntact() bool {
	x := sp.value()
	return x.UnsafePointer() == sp.whole.UnsafePointer() && x.Len() < len(sp.isHole) && sp.isHole[x.Len()]
}

// checkDense raises an error if v has holes.
func (v view) checkDense(action string) {
	if sp := v.sparse(); sp != nil {
		v.s.Raisef("cannot %s a %s that has a hole at index %d (use table.remove)", action, v.TypeName(), v.len()+1)
	}
}

// makeSparse gives v a sparseSlice that has no hole yet.
func (v view) makeSparse(first int64) *sparseSlice {
	v.checkResizable()
	s, b, n := v.s, converterOf(v.s), v.value().Len()
	s.Reserve(int64(n))
	if b.sparse == nil {
		b.sparse = map[object.ViewID]*sparseSlice{}
	}
	sp := &sparseSlice{view: v, whole: v.value().Slice(0, n), isHole: make([]bool, n), position: s.Position(), first: first}
	b.sparse[v.u.ID] = sp
	s.Set(callRoot(s), v.u.Value(), v.u.Value())
	s.SliceHoles, s.SparseSlices = true, len(b.sparse)
	cleanUpAtCallEnd(s)
	return sp
}

func (sp *sparseSlice) has(key Value) bool {
	return key.Tag == object.TagInt && key.Bits-1 < uint64(len(sp.isHole))
}

func (sp *sparseSlice) get(key Value, m mode) Value {
	if !sp.has(key) || sp.isHole[key.Int()-1] {
		return object.Nil
	}
	return sp.itemPlace(key.Int()-1).read(sp.s, m)
}

// set does sp[key] = x, for a key that it has.
func (sp *sparseSlice) set(key, x Value) {
	i, n := int(key.Int()-1), sp.value().Len()
	pl := sp.itemPlace(int64(i))
	if !x.IsNil() {
		d := sp.storeDecoder()
		converted := sp.convert(d, sp.codec.elem, key, x)
		sp.grow(d, d.Bytes)
		pl.assign(sp.s, converted, x)
	} else if !sp.isHole[i] {
		pl.evictViews(sp.s)
	}
	switch was := sp.isHole[i]; {
	case x.IsNil() && i < n:
		sp.beyond, n = sp.beyond+n-i-1, i
	case x.IsNil() && !was:
		sp.beyond--
	case !x.IsNil() && was:
		sp.beyond++
	}
	for sp.isHole[i] = x.IsNil(); n < len(sp.isHole) && !sp.isHole[n]; n++ {
		sp.beyond--
	}
	sp.s.ChargeWork(max(n-i, 0))
	if sp.beyond > 0 {
		sp.setHeader(sp.whole.Slice3(0, n, n)) // an append by the host must not reach the items
		return
	}
	sp.setHeader(sp.whole.Slice(0, n))
	delete(converterOf(sp.s).sparse, sp.u.ID)
	sp.s.SparseSlices = len(converterOf(sp.s).sparse)
	sp.s.Set(callRoot(sp.s), sp.u.Value(), object.Nil)
}

// sparseSlicesOf returns the slices that have holes, in an order that is the same on every run.
func sparseSlicesOf(s *host.Isolate) []*sparseSlice {
	return slices.SortedFunc(maps.Values(converterOf(s).sparse), func(a, b *sparseSlice) int {
		return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.first, b.first))
	})
}

// closeHoles ends the host's call, in which slices have had holes.
func closeHoles(s *host.Isolate, failed bool) {
	left := sparseSlicesOf(s)
	converterOf(s).sparse, s.SliceHoles, s.SparseSlices = nil, false, 0
	// A limit may end this at any look for views, so the host gets all its data back first.
	var afterwards []func()
	var culprit *sparseSlice
	for _, sp := range slices.Backward(left) {
		// It does not matter in a slice that the script has taken from the host.
		if !sp.dropTrailingNulls() && !isOrphan(sp.u.OwnerOf()) {
			culprit = sp
		}
		afterwards = append(afterwards, sp.close())
	}
	for _, sp := range left {
		s.Set(callRoot(s), sp.u.Value(), object.Nil)
	}
	for _, moveViews := range afterwards {
		moveViews()
	}
	if culprit != nil && !failed {
		s.RaiseAt(culprit.position, "cannot leave a hole at index %d of a %s; its items have been moved together (use table.remove)", culprit.first, culprit.TypeName())
	}
}

// dropTrailingNulls makes holes of the items after the first hole if they are all nil, and
// reports whether they were. pairs does not find those, so a script cannot clear them.
func (sp *sparseSlice) dropTrailingNulls() bool {
	first := slices.Index(sp.isHole, true)
	for i := first; i < len(sp.isHole); i++ {
		item := sp.whole.Index(i)
		if k := item.Kind(); !sp.isHole[i] && (k != reflect.Interface && k != reflect.Pointer || !item.IsNil()) {
			return false
		}
	}
	for i := first; i < len(sp.isHole); i++ {
		sp.isHole[i] = true
	}
	return true
}

// isCutShort reports whether x, a slice that is inside some other value, has a hole now.
func isCutShort(s *host.Isolate, x reflect.Value) bool {
	for _, sp := range converterOf(s).sparse {
		if sp.cuts(x) {
			return true
		}
	}
	return false
}

// cuts reports whether the slice x is sp, as Go has it.
func (sp *sparseSlice) cuts(x reflect.Value) bool {
	return sp.whole.UnsafePointer() == x.UnsafePointer() && x.Len() < sp.whole.Len()
}

// close appends the items after the first hole to the slice, and returns what moves their views.
func (sp *sparseSlice) close() (moveViews func()) {
	items, first := sp.value(), slices.Index(sp.isHole, true)
	if sp.isIntact() {
		items = sp.whole.Slice(0, first)
	}
	size, to := sp.codec.elem.typ.Size(), make([]int, len(sp.isHole))
	for i := first; i < len(sp.isHole); i++ {
		if to[i] = items.Len(); !sp.isHole[i] {
			items = reflect.Append(items, sp.whole.Index(i))
		}
	}
	sp.setHeader(items)
	return func() {
		from := sp.whole.UnsafePointer()
		views := viewsIn(sp.s, sp.codec.elem, unsafe.Add(from, uintptr(first)*size), int64(len(to)-first))
		move(sp.s, views, sp.s.ArrayOf(sp.u), func(addr uintptr) uintptr {
			offset := addr - uintptr(from)
			return uintptr(items.UnsafePointer()) + uintptr(to[offset/size])*size + offset%size
		})
	}
}
