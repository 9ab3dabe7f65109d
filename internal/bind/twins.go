package bind

import (
	"reflect"
	"slices"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A writable value that a script stores in a place of another Go type is converted. Go then has
// two, and the script one:
//
//	job.tags = doc.tags             a []string, made from a []any
//	table.insert(doc.tags, "new")
//
// So the two are twins. They share an ID, and each store to one is made to the other too. No tier
// stores directly to a type that has twins: see object.Space.Twinned.
//
// Twins are a group of markers, as aliases are. The Owner of such a marker is the twin's view,
// which follows the value when that moves. Its Addr is a stamp of the value, by which to notice that
// the host has put another there.

var twinClass = object.NewClass("twin", nil)

// twinBytesKey is where a group has the footprint of its latest twin, or more if the script has made one longer.
const twinBytesKey = -2

// stamp returns a number that changes if the host replaces or resizes v.
func (v view) stamp() uintptr {
	switch x := v.value(); v.codec.kind {
	case kindSlice:
		return x.Pointer() + uintptr(x.Len())<<40
	case kindMap:
		return x.Pointer()
	}
	return 0
}

// isOneWith reports whether a store to v is a store to other.
func (v view) isOneWith(other view) bool {
	if k := v.codec.kind; k == kindSlice || k == kindMap {
		return v.codec.unnamed == other.codec.unnamed && v.stamp() == other.stamp()
	}
	return v.codec == other.codec && v.u.Addr == other.u.Addr
}

func isTwinMarker(u *object.Userdata) bool { return object.ClassOf(u.Value()) == twinClass }

func twinAt(s *host.Isolate, marker Value) view {
	return viewOf(s, marker.Userdata().OwnerOf().Value())
}

// isTwin reports whether marker still is one of its group, which it leaves if the host has replaced its value.
func isTwin(s *host.Isolate, marker Value) bool {
	u := marker.Userdata()
	if u.Key != 0 && (!twinAt(s, marker).isInPlace() || twinAt(s, marker).stamp() != u.Addr) {
		dropMarker(s, u)
	}
	return u.Key != 0
}

// twins returns the group that v is in, or nil.
func (v view) twins() *object.Table {
	s := v.s
	if v.access != readWrite || !s.Twinned.Has(v.class()) || Links(s).Tag != object.TagTable {
		return nil
	}
	groups := Links(s).Table().GetInt(twinsKey)
	if groups.IsNil() {
		return nil
	}
	group := s.Get(groups.Table(), v.u.Value())
	if group.IsNil() || !v.isInPlace() {
		return nil
	}
	for _, marker := range group.Table().Items() {
		if isTwin(s, marker) && v.isOneWith(twinAt(s, marker)) {
			return group.Table()
		}
		s.ChargeWork(2 * object.LongString)
	}
	return nil
}

// linkTwin must follow the store of v at pl, which has made a value of the type c of it.
func (v view) linkTwin(pl place, c *codec) {
	s, target := v.s, c
	if c.kind == kindPointer {
		target = c.elem
	}
	if !target.hasIdentity() || !v.class().IsTable {
		return
	}
	to := viewOf(s, pl.read(s, writable))
	if elem := v.codec.elem; elem == nil || elem.kind >= kindInterface {
		pairs, _ := v.Contents(s.State, v.u)
		for key, child := range pairs {
			if s.Spend(1); bindingOf(child) == nil {
				continue
			} else if at, ok := to.placeOf(key); ok {
				at.attach(s, child)
			}
		}
	}
	if c.kind == kindStruct || c.kind == kindArray { // a copy, as in Go
		return
	}
	cleanUpAtCallEnd(s)
	group := v.twins()
	if group == nil {
		group = s.NewTable(2, 0)
		v.joinTwins(group)
	}
	// Machine code takes two structs at different addresses for unequal.
	if target.kind != kindStruct || !hasStruct(s, group) {
		to.setID(v.u.ID)
	}
	to.joinTwins(group)
}

func hasStruct(s *host.Isolate, group *object.Table) bool {
	for _, marker := range group.Items() {
		if isLive(marker) && twinAt(s, marker).codec.kind == kindStruct {
			return true
		}
	}
	return false
}

// hasTwin reports whether pl has a twin of v that equals x, the conversion of v. To store that
// would only add one more to the group.
func (pl place) hasTwin(s *host.Isolate, x reflect.Value, v Value) bool {
	if v = object.Forwarded(v); bindingOf(v) == nil || !s.Twinned.Has(object.ClassOf(v)) || !x.IsValid() {
		return false
	}
	if x.Kind() == reflect.Interface {
		x = x.Elem()
	}
	c, old := pl.load()
	if c == nil || !x.IsValid() || c.typ != x.Type() || c.kind != kindSlice && c.kind != kindMap && c.kind != kindPointer ||
		!reflect.DeepEqual(old.Interface(), x.Interface()) {
		return false
	}
	group, held := viewOf(s, v).twins(), pl.read(s, writable)
	return group != nil && bindingOf(held) != nil && viewOf(s, held).twins() == group
}

func markersOf(group *object.Table) (list []Value) {
	for _, marker := range group.Items() {
		list = append(list, marker)
	}
	return list
}

func (v view) joinTwins(group *object.Table) {
	s, links := v.s, v.s.Subtable(v.s.Private, pinsKey)
	if links.GetInt(twinsKey).IsNil() {
		s.SetInt(links, twinsKey, newWeakTable(s, object.PrivateWeakKeys).Value())
	}
	const overhead = 1 << 10
	bytes := v.codec.itemFootprint(v.codec.addressOf(v.value()), footprintDepth)
	s.SetInt(group, twinBytesKey, object.Int(bytes))
	s.SetInt(links, newTwinBytesKey, object.Int(links.GetInt(newTwinBytesKey).Int()+overhead+bytes))
	s.Set(links.GetInt(twinsKey).Table(), v.u.Value(), group.Value())
	u := s.NewView(twinClass, nil, v.u.Address(), 0)
	s.Register(u, uintptr(u.ID)|notAnAddress) // only so that it has a Key while it lasts
	u.Small, u.ID, u.Addr = object.Marker, 0, v.stamp()
	joinGroup(s, group, u)
	s.Twinned.Add(v.class())
}

// forgetGroup is for a group that twin was one of the last in. As a weak key, twin would keep that
// for as long as the host has the value.
func forgetGroup(s *host.Isolate, twin, group Value) {
	if groups := s.Subtable(s.Private, pinsKey).GetInt(twinsKey); !groups.IsNil() && s.Get(groups.Table(), twin) == group {
		s.Set(groups.Table(), twin, object.Nil)
	}
}

// setWithTwins is set for a normal key, if v may have twins.
func (v view) setWithTwins(key, x Value) {
	s, group := v.s, v.twins()
	if group == nil {
		v.setAlone(key, x)
		return
	}
	markers := slices.DeleteFunc(markersOf(group), func(marker Value) bool { return !isTwin(s, marker) })
	s.ChargeWork(int(group.Len) * 2 * object.LongString)
	// All must take the value, or none.
	for _, marker := range markers {
		if !isLive(marker) || twinAt(s, marker).isOneWith(v) && !x.IsNil() { // its own store will tell
			continue
		} else if m := twinAt(s, marker).misfit(key, x); m != nil {
			s.Raisef("cannot assign to a %s that is also stored as another type: %v (store a copy)", v.TypeName(), m)
		}
	}
	// A struct that is made of a table must be in the list that has structs, before others can point to it.
	if i := slices.IndexFunc(markers, func(marker Value) bool { return isLive(marker) && twinAt(s, marker).holdsStructs() }); i >= 0 &&
		x.Tag == object.TagTable && !v.holdsStructs() {
		v = twinAt(s, markers[i])
	}
	v.setAlone(key, x)
	if v = viewOf(s, v.u.Value()); x.Tag == object.TagTable && object.Forwarded(x) == x && bindingOf(v.get(key)) != nil {
		x = v.get(key) // the table has been copied to a struct, which is what the twins must have
	}
	for _, marker := range markers {
		u := marker.Userdata()
		if u.Key == 0 {
			continue
		}
		if twin := twinAt(s, marker); twin.isInPlace() && !twin.isOneWith(v) {
			s.Spend(1)
			twin.setAlone(key, x)
		}
		if u.Key != 0 {
			s.Barrier(&u.Header)
			u.Addr = twinAt(s, marker).stamp()
			twinAt(s, marker).noteGrowth(group)
			s.Twinned.Add(twinAt(s, marker).class()) // an empty one may have changed its type
		}
	}
}

func isLive(marker Value) bool { return marker.Userdata().Key != 0 }

func (v view) holdsStructs() bool { return v.codec.elem != nil && v.codec.elem.kind == kindStruct }

// misfit returns why the twin v cannot do v[key] = x, or nil.
func (v view) misfit(key, x Value) *walk.Mismatch {
	c, d := v.codec.elem, v.storeDecoder()
	switch {
	case !object.ValidKey(key) || v.mayChangeType():
		return nil
	case v.codec.kind == kindStruct && v.field(key) == nil:
		return walk.Mismatchf("%s has no field %s", v.TypeName(), walk.Literal(key))
	case v.codec.kind == kindStruct:
		c = v.field(key).codec
	case v.codec.kind == kindMap && x.IsNil():
		return nil
	case v.codec.kind == kindMap:
		if m := d.toKey(v.codec, key, reflect.New(v.codec.key.typ)); m != nil {
			return m
		}
	default:
		n := v.len()
		inside := key.Tag == object.TagInt && key.Bits-1 < uint64(n)
		switch resizes := inside == x.IsNil(); {
		case x.IsNil() && !inside:
			return nil
		case x.IsNil() && key.Int() < n:
			return walk.Mismatchf("it would leave a hole at index %d", key.Int())
		case !inside && key != object.Int(n+1):
			return walk.Mismatchf("%s has no key %s", v.TypeName(), walk.Literal(key))
		case resizes && (v.codec.kind == kindArray || v.u.Small&object.Copied != 0):
			return walk.Mismatchf("the length of the %s cannot change", v.TypeName())
		case x.IsNil():
			return nil
		}
	}
	return d.decode(c, x, c.alloc())
}
