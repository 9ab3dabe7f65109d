package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// setItem assigns to an item. As with a table, a slice grows by an item just past
// its end, and shrinks by a nil at its end.
func (v view) setItem(key, x Value) {
	n, isSlice := v.len(), v.codec.kind == kindSlice
	if v.u.Small&object.Returned != 0 && (x.IsNil() || key.Tag != object.TagInt || key.Bits-1 >= uint64(n)) {
		v.s.RawSet(v.copyOnWrite(), v.s.CheckKey(key), x)
		return
	}
	if v.beforeWrite(); isSlice && v.sparse() == nil && v.changeType(key, x) {
		return
	}
	n = v.len() // the host may have changed what a cell is a copy of
	inside := key.Tag == object.TagInt && key.Bits-1 < uint64(n)
	switch sp := v.sparse(); {
	case sp != nil && sp.has(key):
		sp.set(key, x)
	case x.IsNil() && !inside && object.ValidKey(key):
	case isSlice && x.IsNil() && key.Int() == n:
		v.remove(n)
	case isSlice && x.IsNil() && inside:
		if !v.get(key).IsNil() {
			v.makeSparse(key.Int()).set(key, x)
		}
	case inside && v.codec.elem.isFlat() && v.itemPlace(key.Int()-1).storeFlat(v.s, x):
	case inside:
		d, elem := v.storeDecoder(), v.codec.elem
		converted, pl := v.convert(d, elem, key, x), v.itemPlace(key.Int()-1)
		v.grow(d, max(d.Bytes-elem.itemFootprint(pl.at, footprintDepth), 0))
		pl.assign(v.s, converted, x)
	case isSlice && key == object.Int(n+1):
		v.insert(n+1, x)
	case key.Tag != object.TagInt:
		v.s.Raisef("cannot assign to %s: a list has no key %s", v.TypeName(), walk.Literal(key))
	default:
		v.s.Raisef("cannot assign to %s: index %s is out of range (length is %d)", v.TypeName(), walk.Literal(key), n)
	}
}

func (v view) checkResizable() {
	if v.codec.kind == kindArray {
		v.s.Raisef("cannot change the length of a %s", v.TypeName())
	} else if v.u.Small&object.Copied != 0 {
		v.s.Raisef("cannot change the length of this %s (the host must give ffi.Ref a pointer to it)", v.TypeName())
	}
}

// shift moves the views of the n items from the index first by the given number of items.
func (v view) shift(first, n, by int64) {
	if elem := v.codec.elem; n > 0 && elem.parts > 0 {
		pl := v.itemPlace(first)
		moveBy(v.s, viewsIn(v.s, elem, pl.at, n), pl.at, place{at: v.itemPlace(first + by).at, owner: pl.owner})
	}
}

// insert adds x as the item at position, from 1.
func (v view) insert(position int64, x Value) {
	v.checkResizable()
	s, d, elem := v.s, v.storeDecoder(), v.codec.elem
	converted := v.convert(d, elem, object.Int(position), x)
	items, stride, array := v.withCapacity(), int64(elem.typ.Size()), int64(0)
	old, n := items.UnsafePointer(), int64(items.Len())
	if elem.parts > 0 {
		v.itemOwner() // first catch up with any growth by the host
	}
	if items.Len() < items.Cap() && elem.parts > 0 {
		v.itemPlace(n).evictViews(s) // the host may have cut off an item that the script still has
	}
	if items.Len() == items.Cap() {
		array = stride + s.Regrowth(n*stride)
		s.Reserve(array)
		s.ChargeWork(int(n * stride))
	}
	longer := reflect.Append(items, converted)
	d.recordAllocation(longer.UnsafePointer(), array)
	v.grow(d, d.Bytes+2*stride)
	if v.setHeader(longer); longer.UnsafePointer() != old && elem.parts > 0 {
		moveBy(s, viewsIn(s, elem, old, n), old, place{at: longer.UnsafePointer(), owner: s.ArrayOf(v.u)})
	}
	if i := int(position - 1); position <= n {
		s.Spend((n - position) * stride / walk.CopiedPerStep)
		reflect.Copy(longer.Slice(i+1, int(n+1)), longer.Slice(i, int(n)))
		longer.Index(i).Set(converted)
		v.shift(position-1, n-position+1, 1)
	}
	if x.Tag > object.TagString {
		v.itemPlace(position-1).attach(s, x)
	}
}

// remove takes out the item at position, from 1. It does not clear the place at the
// end, which another of the host's slices may still have.
func (v view) remove(position int64) {
	v.checkResizable()
	s, elem, items := v.s, v.codec.elem, v.value()
	n, i, stride := items.Len(), int(position-1), int64(elem.typ.Size())
	v.grow(v.storeDecoder(), -2*stride-elem.itemFootprint(unsafe.Add(items.UnsafePointer(), int64(i)*stride), footprintDepth))
	s.Spend(int64(n-i) * stride / walk.CopiedPerStep)
	if elem.parts > 0 {
		v.itemPlace(position - 1).evictViews(s)
	}
	reflect.Copy(items.Slice(i, n), items.Slice(i+1, n))
	v.shift(position, int64(n)-position, -1)
	v.setHeader(items.Slice(0, n-1))
}

// rearrangeable readies v for table.insert, remove or sort, and reports whether it is a
// writable list. What a Go function has returned becomes the script's own first.
func (v view) rearrangeable(action string) bool {
	switch {
	case v.access == result || v.u.Small&object.Returned != 0:
		v.copyOnWrite()
		return false
	case v.access == owned || v.codec.kind != kindSlice && v.codec.kind != kindArray:
		return false
	case v.access != readWrite:
		v.refuse(action)
	}
	v.beforeWrite()
	return v.twins() == nil // those need each store
}

// ownList returns the table of v if that is the script's own, and is a vm.Rearranger.
func (v view) ownList() (vm.Rearranger, *object.Userdata) {
	if bindingOf(v.u.Value()).access != owned {
		return nil, nil
	}
	list, u := vm.TabularOf(v.u.User)
	r, _ := list.(vm.Rearranger)
	return r, u
}

// A binding is a vm.Rearranger.

func (b *binding) Insert(s *vm.State, u *object.Userdata, position int64, x Value) bool {
	v := b.view(s, u)
	if v.s.BeforeStoring(); !v.rearrangeable("insert into") {
		r, list := v.ownList()
		return r != nil && r.Insert(s, list, position, x)
	}
	switch n := v.len(); {
	case position > n || n == 0:
		v.setItem(object.Int(position), x)
	case x.IsNil():
		v.s.Raisef("cannot insert nil into a %s: it would leave a hole", v.TypeName())
	default:
		v.checkDense("insert into")
		v.insert(position, x)
	}
	return true
}

func (b *binding) Remove(s *vm.State, u *object.Userdata, position int64) (Value, bool) {
	v := b.view(s, u)
	if !v.rearrangeable("remove from") {
		if r, list := v.ownList(); r != nil {
			return r.Remove(s, list, position)
		}
		return object.Nil, false
	}
	v.checkDense("remove from")
	removed := v.get(object.Int(position))
	if 0 < position && position <= v.len() {
		v.remove(position)
	}
	return removed, true
}

func (b *binding) Permute(s *vm.State, u *object.Userdata, from []int) bool {
	v := b.view(s, u)
	if !v.rearrangeable("sort") {
		r, list := v.ownList()
		return r != nil && r.Permute(s, list, from)
	} else if int64(len(from)) != v.len() {
		return false
	}
	elem, items, first := b.codec.elem, v.value(), v.itemPlace(0)
	size, to := elem.typ.Size(), make([]int, len(from))
	v.s.Reserve(int64(len(from)) * int64(size+8))
	v.s.Spend(int64(len(from)) * int64(size) / walk.CopiedPerStep)
	old := reflect.MakeSlice(reflect.SliceOf(elem.typ), len(from), len(from))
	reflect.Copy(old, items)
	views := viewsIn(v.s, elem, first.at, int64(len(from)))
	for i, source := range from {
		items.Index(i).Set(old.Index(source))
		to[source] = i
	}
	move(v.s, views, first.owner, func(addr uintptr) uintptr {
		offset := addr - uintptr(first.at)
		return uintptr(first.at) + uintptr(to[offset/size])*size + offset%size
	})
	writeBack(v.s, first.owner)
	return true
}
