package bind

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// The view of a map is known by the map's pointer, so it stays with the map whatever
// happens to the place that it was read from. That is not possible while the map is nil,
// behind a pointer to a map, or if a method or a store could replace the map. Such a
// view is byPlace. It leaves all else to the view of the map that its place has now.

// mapAt returns the map of the type c whose pointer is p.
func (c *codec) mapAt(p unsafe.Pointer) reflect.Value {
	x := c.zeroMap
	(*[2]unsafe.Pointer)(unsafe.Pointer(&x))[1] = p // an interface holds a map's pointer as it is
	return reflect.ValueOf(x)
}

// entries returns the view of v's map by its pointer, unless the map is nil.
func (v view) entries() (view, bool) {
	if !v.byPlace {
		return v, v.u.Addr != 0
	}
	p := *(*unsafe.Pointer)(v.u.Pointer())
	if p == nil {
		return v, false
	}
	if kept := v.array(); kept == nil || kept.Pointer() != p {
		class := v.codec.class(v.s, v.access)
		_, id := v.s.FindView(class, uintptr(p))
		u := v.s.View(class, p, 0)
		if id == 0 && kept == nil {
			u.ID = v.u.ID // to the script, it is the table that it has had all along
		}
		v.s.Barrier(&v.u.Header)
		v.u.Companion = u.Address()
	}
	return viewOf(v.s, v.array().Value()), true
}

func (v view) getEntry(key Value) Value {
	m, ok := v.entries()
	if !ok {
		return object.Nil
	}
	if m.class().Map != nil {
		if x, ok := m.s.ReadEntry(m.u, key); ok {
			return x
		}
	}
	if key.Tag == object.TagString {
		m.s.Spend(int64(key.Str().Len / walk.CopiedPerStep))
	}
	if m.codec == recordCodec && m.access == readOnly && key.Tag == object.TagString { // the lists of a document
		p := m.u.Pointer()
		if list, ok := (*(*map[string]any)(unsafe.Pointer(&p)))[key.Str().Text()].([]any); ok && len(list) > 0 {
			return partOf(m.s, m.u, listCodec.copyToLua(m.s, reflect.ValueOf(list), 0))
		}
	}
	if pl, ok := m.entryPlace(key); ok {
		return m.readChild(key, pl)
	}
	return object.Nil
}

// entryPlace returns the place of key, if the map has that.
func (v view) entryPlace(key Value) (place, bool) {
	m, ok := v.entries()
	k := reflect.New(v.codec.key.typ)
	if !ok || new(newDecoder(v.s)).toKey(v.codec, key, k) != nil {
		return place{}, false
	}
	return place{codec: v.codec.elem, owner: m.u, key: k.Elem()}, m.entry(k.Elem()).IsValid()
}

// entry returns what the map has at k, or the zero Value. An integer in an interface
// comes from Lua as an int64 but from Go mostly as an int, so it makes k the int
// if that is what the map has.
func (v view) entry(k reflect.Value) reflect.Value {
	x := v.value().MapIndex(k)
	if !x.IsValid() && k.Kind() == reflect.Interface {
		if n, ok := k.Interface().(int64); ok {
			if x = v.value().MapIndex(reflect.ValueOf(int(n))); x.IsValid() {
				k.Set(reflect.ValueOf(int(n)))
			}
		}
	}
	return x
}

// border returns #v for a map: an n for which it has the key n, unless that is 0, and not n+1.
func (v view) border() int64 {
	has := func(i int64) bool { return !v.getEntry(object.Int(i)).IsNil() }
	low, high := int64(0), int64(v.value().Len())+1
	if v.codec.key.kind == kindString || !has(1) {
		return 0
	}
	// If the keys are 1 to n, high is the first that is absent. With gaps, it may be there.
	for has(high) && high < math.MaxInt64/2 {
		low, high = high, 2*high
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; has(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// setEntry assigns to a key of a map, or deletes it for nil.
func (v view) setEntry(key, x Value) {
	if v.beforeWrite(); v.changeType(key, x) {
		return
	}
	if m, ok := v.entries(); ok && m.setEntrySimply(key, x) {
		return
	}
	c, d, k := v.codec, v.storeDecoder(), reflect.New(v.codec.key.typ)
	if !object.ValidKey(key) {
		v.s.Raisef("cannot assign to %s: key is %s", v.TypeName(), walk.Literal(key))
	} else if m := d.toKey(c, key, k); m != nil && x.IsNil() {
		return // it cannot be there
	} else if m != nil {
		v.s.Raisef("cannot assign to %s: %v", v.TypeName(), m)
	}
	var converted reflect.Value
	var size int64
	keySize := d.Bytes
	if !x.IsNil() {
		converted = v.convert(d, c.elem, key, x)
		size = c.addedEntrySize() + d.Bytes
	}
	m, ok := v.entries()
	if !ok && x.IsNil() {
		return
	} else if !ok && !v.byPlace {
		v.s.Raisef("cannot assign to a nil %s (the host must make it, or give ffi.Ref a pointer to it)", v.TypeName())
	} else if !ok {
		v.setHeader(reflect.MakeMap(c.typ))
		m, _ = v.entries()
	}
	old := m.entry(k.Elem())
	if old.IsValid() {
		size -= c.addedEntrySize() + keySize + c.elem.itemFootprint(c.elem.copyOf(old), footprintDepth)
	}
	switch at := m.u.Pointer(); {
	case old.IsValid() && x.IsNil():
		v.s.Vacate(at)
	case !old.IsValid() && !x.IsNil() && !v.s.Refill(at):
		d.recordAllocation(at, c.addedEntrySize())
	}
	m.grow(d, size)
	if old.IsValid() == x.IsNil() {
		m.keysChange(x.IsNil())
	}
	place{codec: c.elem, owner: m.u, key: k.Elem()}.assign(v.s, converted, x)
}

// mayChangeType reports whether v is an empty map[string]any or []any in an interface, as {} becomes
// when it is stored there.
func (v view) mayChangeType() bool {
	owner := v.u.OwnerOf()
	if v.codec != recordCodec && v.codec != listCodec || owner.Small&object.IsCell == 0 {
		return false
	}
	c := cellOf(v.s, owner)
	return c.codec == v.codec && c.home != nil && c.home.kind == kindInterface && v.value().Len() == 0
}

// changeType is for a v that mayChangeType. If key does not suit it, it gives the interface the
// type that does, stores x in that, and reports true.
func (v view) changeType(key, x Value) bool {
	s, old := v.s, v.u.OwnerOf()
	if x.IsNil() || !object.ValidKey(key) || !v.mayChangeType() {
		return false
	}
	c, empty := mapCodec, reflect.ValueOf(map[any]any{})
	if key.Tag == object.TagString {
		c, empty = recordCodec, reflect.ValueOf(map[string]any{})
	} else if key == object.Int(1) {
		c, empty = listCodec, reflect.ValueOf([]any{})
	}
	if c == v.codec {
		return false
	}
	// Its aliases change with it.
	var homes []place
	for alias := range aliasesOf(s, markerAt(s, place{codec: v.codec, at: v.u.Pointer()})) {
		if o := alias.OwnerOf(); o != old && isAttachedCell(o) && cellOf(s, o).codec == v.codec {
			if refresh(s, o); isAttachedCell(o) && cellOf(s, o).home.kind == kindInterface && sameBytes(v.codec, o.Addr, old.Addr) {
				homes = append(homes, homeOf(s, o))
			}
		}
	}
	if isAttachedCell(old) {
		homes = append(homes, homeOf(s, old))
	}
	views := viewsIn(s, v.codec, v.u.Pointer(), 1)
	for _, home := range homes {
		if o := home.cell(s); o != old {
			views = append(views, viewsIn(s, v.codec, o.Pointer(), 1)...)
		}
	}
	for _, u := range views {
		if u.Small&object.Marker != 0 {
			dropMarker(s, u)
		}
	}
	var first place
	for i, home := range homes {
		home.evictViews(s)
		if home.store(s, empty); i == 0 {
			first = home.inMemory(s, c, empty)
		} else {
			linkAliases(s, first, home.inMemory(s, c, empty), v.u.ID)
		}
	}
	if homes == nil {
		first.owner = newCell(s, &cell{codec: c, memory: c.copyOf(empty), home: cellOf(s, old).home})
		first.at = first.owner.Pointer()
	}
	for _, u := range views {
		if u.Key != 0 {
			s.Rekey(u, uintptr(first.at))
			u.Class = heap.AddressOf(c.placeClass(s, bindingOf(u.Value()).access))
			u.Addr, u.Owner, u.Companion, u.User = uintptr(first.at), first.owner.Address(), 0, object.Nil
		}
	}
	viewOf(s, v.u.Value()).setAlone(key, x)
	return true
}
