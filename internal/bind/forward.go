package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A table that a script stores in a place of map, slice, pointer or interface type is
// converted, and the script may still have it:
//
//	local labels = {}
//	job.labels = labels
//	labels.tier = "web"
//
// So from then on the table is empty and forwards to the view of the Go value. The
// view's ID is the table's address, which makes the two equal, and one key.

// attach must follow the store of v at pl. It ties v, and what v contains, to the Go data.
func (pl place) attach(s *host.Isolate, v Value) {
	switch b := bindingOf(object.Forwarded(v)); {
	case b != nil && b.access == owned:
		// The script has the view, and never sees its table.
		t := v.Userdata().User
		wasPlain := object.Forwarded(t) == t
		if pl.attach(s, t); wasPlain && bindingOf(object.Forwarded(t)) != nil {
			viewOf(s, object.Forwarded(t)).setID(v.Userdata().ID)
		}
	case b != nil && (b.access == readWrite || b.codec.kind == kindOpaque):
		viewOf(s, object.Forwarded(v)).link(pl)
	case b == nil && v.Tag == object.TagTable:
		pl.connect(s, v.Table())
	}
}

// hasIdentity reports whether a value of the type c can be one table to a script.
func (c *codec) hasIdentity() bool {
	return c.kind >= kindStruct && c.kind != kindOpaque && !c.atomic && c.typ.Size() > 0
}

func (pl place) connect(s *host.Isolate, t *object.Table) {
	c, x := pl.load()
	if c == nil {
		return
	}
	target := c
	if c.kind == kindPointer && !x.IsNil() {
		target = c.elem
	}
	if !target.hasIdentity() {
		return
	}
	// A struct or an array in the place itself is a copy, as in Go. Only what it leads to is shared.
	forwards := c.kind != kindStruct && c.kind != kindArray
	var to view
	if forwards {
		to = viewOf(s, pl.read(s, writable))
	}
	for key, child := range s.RawPairs(t.Value()) {
		if child.Tag != object.TagTable && bindingOf(child) == nil {
			continue
		} else if to.u == nil {
			to = viewOf(s, pl.read(s, writable))
		}
		if at, ok := to.placeOf(key); ok {
			at.attachChild(s, child)
		}
	}
	if forwards {
		to.forwardFrom(t)
	}
}

// attachChild is attach for a value inside a table. One table may be in there twice, and
// was then converted twice. The second place gets the value of the first.
func (pl place) attachChild(s *host.Isolate, v Value) {
	if bindingOf(object.Forwarded(v)) != nil && v.Tag == object.TagTable {
		x, d := reflect.New(pl.codec.typ), newDecoder(s)
		d.storing = true
		if d.decode(pl.codec, v, x.UnsafePointer()) == nil {
			pl.store(s, x.Elem())
		}
	}
	pl.attach(s, v)
}

// placeOf returns the place of v[key], if there is one.
func (v view) placeOf(key Value) (place, bool) {
	switch f := v.field(key); {
	case f != nil:
		pl := v.fieldPlace(f, false)
		return pl, pl.at != nil
	case v.codec.kind == kindMap:
		return v.entryPlace(key)
	case v.codec.kind != kindStruct && key.Tag == object.TagInt && key.Bits-1 < uint64(v.len()):
		return v.itemPlace(key.Int() - 1), true
	}
	return place{}, false
}

// forwardFrom makes t stand for v, which no script has seen yet.
func (v view) forwardFrom(t *object.Table) {
	s, id := v.s, object.ViewID(uintptr(unsafe.Pointer(t)))
	v.setID(id)
	s.ForwardTo(t, v.u.Value(), s.OwnMetatable(t))
}

func (v view) setID(id object.ViewID) {
	v.s.Barrier(&v.u.Header)
	if v.u.ID = id; v.codec.kind == kindMap && v.byPlace {
		if m, ok := v.entries(); ok {
			m.setID(id)
		}
	}
}
