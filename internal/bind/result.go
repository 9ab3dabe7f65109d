package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A slice or a map that a Go function returns may be new, or may be the host's own. The
// script reads it in place until it first writes to it. Then the view gets a table with the
// same contents, as its User, and changes to a class that leaves everything to that table.
//
// The slices and maps inside one are results too. Each has its parent as Owner, and the
// parent's User has them by key, so that the parent's table gets the very ones that the
// script may have changed.

// copyOnWrite makes v the script's own, and returns its table.
func (v view) copyOnWrite() Value {
	s, u := v.s, v.u
	if v.access == owned {
		return u.User
	}
	if parent := u.OwnerOf(); parent != u {
		viewOf(s, parent.Value()).copyOnWrite()
	}
	t := luajson.TableOf(s.State, u.Value())
	s.Barrier(&u.Header)
	s.Unregister(u)
	u.Class, u.Small = heap.AddressOf(v.codec.class(s, owned)), u.Small&^object.Returned|object.Copied
	u.User, u.Companion, u.Aux, u.Owner = t, 0, 0, u.Address()
	return t
}

// readChild returns the value at pl, which is the place of key in v.
func (v view) readChild(key Value, pl place) Value {
	if v.access != result {
		return pl.read(v.s, v.mode())
	}
	s := v.s
	c, x := pl.load()
	if c == nil || c.kind != kindSlice && c.kind != kindMap {
		return pl.read(s, 0)
	}
	if v.u.User.IsNil() {
		s.Barrier(&v.u.Header)
		v.u.User = s.NewTable(0, 0).Value()
	}
	if known := s.Get(v.u.User.Table(), key); !known.IsNil() && viewOf(s, known).shows(c, x) {
		return known
	}
	var child *object.Userdata
	if class := c.class(s, result); c.kind == kindMap {
		child = s.NewView(class, x.UnsafePointer(), 0, 0)
	} else {
		child = s.NewView(class, c.copyOf(x), 0, int64(c.typ.Size()))
	}
	child.Small, child.Owner = object.Copied, v.u.Address()
	s.Set(v.u.User.Table(), key, child.Value())
	return child.Value()
}

// shows reports whether v is a view of x, a slice or a map of the type c.
func (v view) shows(c *codec, x reflect.Value) bool {
	return v.codec == c && v.value().UnsafePointer() == x.UnsafePointer() && (c.kind == kindMap || v.value().Len() == x.Len())
}

// sliceView returns the view of a slice that is in no place, whose header p is a copy. It
// also reports whether that is new. The slice is known by its array and its length.
func (c *codec) sliceView(s *host.Isolate, p unsafe.Pointer, m mode) (u *object.Userdata, isNew bool) {
	header, class, flags := (*object.SliceHeader)(p), c.class(s, m.access()), uint8(object.Copied)
	key := uintptr(header.Data) + uintptr(header.Len)<<40 | notAnAddress
	if m&made != 0 {
		flags, key = flags|object.Returned, key^1<<62
	}
	var id object.ViewID
	if header.Len > 0 {
		if u, id = s.FindView(class, key); u != nil && sameBytes(c, u.Addr, uintptr(p)) {
			return u, false
		}
	}
	register := header.Len > 0 && u == nil
	u = s.NewView(class, p, 0, int64(c.typ.Size()))
	if u.Small = flags; register {
		if s.Register(u, key); id != 0 {
			u.ID = id
		}
	}
	return u, true
}
