package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// fromView gives back the Go value behind v, if that suits c.
func (d *decoder) fromView(c *codec, v Value, p unsafe.Pointer) (done bool, m *walk.Mismatch) {
	from := viewOf(d.s, v)
	from.checkDense("pass on")
	if d.s != nil {
		from.beforeRead()
	}
	held, inCell := from.codec, isAttachedCell(from.u.OwnerOf())
	if inCell {
		refresh(d.s, from.u.OwnerOf())
	}
	// An interface gets what the host most likely gave.
	choices := [...]reflect.Type{reflect.PointerTo(held.typ), held.typ}
	if from.u.Small&object.Copied != 0 || inCell || held.atomic || held.kind == kindSlice || held.kind == kindMap {
		choices[0], choices[1] = choices[1], choices[0]
	}
	for _, t := range choices {
		x, byPointer := from.value(), t != held.typ
		if renames := d.storing && !byPointer && from.access == readWrite && c != held && c.unnamed == held.unnamed && c.kind == held.kind; renames {
			x = x.Convert(c.typ)
		} else if !t.AssignableTo(c.typ) {
			continue
		}
		switch {
		case d.storing && from.access != readWrite && held.kind != kindOpaque && !held.atomic && (byPointer || held.shares):
			return true, walk.Mismatchf("cannot store a read-only %s where it could be changed (store a copy)", held.name())
		case d.storing && byPointer && inCell:
			return true, walk.Mismatchf("cannot store a pointer to a %s that a map or an interface holds by value (store a copy)", held.name())
		case byPointer:
			x = d.pointerTo(from)
		}
		size := int64(t.Size())
		d.Charge(size)
		if c.valueAt(p).Set(x); c.kind == kindInterface && size > 8 {
			d.recordAllocation((*[2]unsafe.Pointer)(p)[1], size) // the interface has its own copy
		}
		return true, nil
	}
	return false, nil
}

// isPlainTarget reports whether a pointer to the Go value of the view v is just its Addr.
func isPlainTarget(v Value) bool {
	b, owner := bindingOf(v), v.Userdata().OwnerOf()
	return !b.codec.atomic && b.access != owned && (b.codec.kind != kindMap || b.byPlace) && !isAttachedCell(owner) && !owner.Stale() && !v.Userdata().Embeds()
}

// An argumentCopy is a copy of the value of a view, to which a Go function has a pointer.
type argumentCopy struct {
	view
	// at is the copy, and before what it was.
	at, before unsafe.Pointer
}

func (d *decoder) pointerTo(v view) reflect.Value {
	c := v.codec
	if v.access == readWrite {
		v.beforeWrite()
	}
	x := v.pointer()
	if c.atomic {
		x = reflect.NewAt(c.typ, c.copyOf(x.Elem()))
		d.recordAllocation(x.UnsafePointer(), int64(c.typ.Size()))
	}
	if !d.storing && (c.atomic && c.kind == kindOpaque || isAttachedCell(v.u.OwnerOf()) || c.kind == kindMap && !v.byPlace) {
		d.lent = append(d.lent, argumentCopy{v, x.UnsafePointer(), c.copyOf(x.Elem())})
	}
	return x
}

// takeBack follows the call of a Go function. What that has written to a copy goes to the
// original, or is an error.
func (d *decoder) takeBack(s *host.Isolate) {
	for _, l := range d.lent {
		owner := l.u.OwnerOf()
		switch {
		case sameBytes(l.codec, uintptr(l.at), uintptr(l.before)):
		case l.codec.atomic:
			s.Raisef("the function changed a copy of a %s (a type that members change needs LuaMembers on its pointer)", l.TypeName())
		case l.at != l.u.Pointer():
			s.Raisef("the function replaced a copy of a %s (the host must give ffi.Ref a pointer to it)", l.TypeName())
		case isAttachedCell(owner) && cellOf(s, owner).key.IsValid() && bindingOf(owner.OwnerOf().Value()).access != readWrite:
			l.codec.valueAt(l.at).Set(l.codec.valueAt(l.before))
			s.Raisef("the function changed a copy of a %s in a read-only map (the host must pass that by ffi.Ref)", l.TypeName())
		default:
			writeBack(s, owner)
		}
	}
}
