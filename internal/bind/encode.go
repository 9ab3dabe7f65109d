package bind

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/ffi"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A mode says how a Go value goes to Lua.
type mode uint32

const (
	// writable lets the script change the value, and all that it leads to.
	writable mode = 1 << iota
	// detached says that the memory is a copy, which the host will not see again.
	detached
	// made says that the value may have been made for the script, so it is charged.
	made
	// borrowed says that the script cannot outlast the host's call.
	borrowed
	// level is the unit of the count of conversions that are under way.
	level
)

// A Ref is what ffi.Ref returns.
type Ref struct{ Target any }

// MarshalJSON makes a Ref inside Go data encode as its target.
func (r Ref) MarshalJSON() ([]byte, error) { return json.Marshal(r.Target) }

func (m mode) access() access {
	switch {
	case m&writable != 0:
		return readWrite
	case m&made != 0:
		return result
	}
	return readOnly
}

func (m mode) deeper(s *host.Isolate) mode {
	if m >= walk.MaxDepth*level {
		s.Failf("Go value contains itself, or is nested more than %d deep", walk.MaxDepth)
	}
	return m + level
}

// push is toLua for a value at hand. The common cases do not let x escape.
func push[T any](s *host.Isolate, c *codec, x T, m mode) Value {
	if c.word != object.TagDead && !s.Lua51 {
		return Value{Bits: *(*uint64)(unsafe.Pointer(&x)), Tag: c.word}
	}
	switch c.kind {
	case kindScalar:
		if v, ok := s.LoadScalar(c.scalar, unsafe.Pointer(&x)); ok {
			return v
		}
	case kindString:
		return s.NewString(*(*string)(unsafe.Pointer(&x)))
	case kindPointer:
		return c.elem.pointeeToLua(s, *(*unsafe.Pointer)(unsafe.Pointer(&x)), m)
	case kindJSON:
		return luajson.Open(s.State, *(*[]byte)(unsafe.Pointer(&x)), m&borrowed != 0)
	}
	p := new(T)
	*p = x
	return c.toLua(s, unsafe.Pointer(p), m|detached)
}

func anyToLua(s *host.Isolate, x any, m mode) Value {
	switch x := x.(type) {
	case nil:
		return object.Nil
	case bool:
		return object.Bool(x)
	case int:
		return s.Admitted(object.Int(int64(x)))
	case int64:
		return s.Admitted(object.Int(x))
	case float64:
		return object.Float(x)
	case string:
		return s.NewString(x)
	case *Function:
		return x.closure(s)
	case Ref:
		return x.toLua(s, m)
	case Copy:
		return luajson.DeepCopy(s.State, anyToLua(s, x.Target, m.deeper(s)&^(writable|made)))
	}
	return reflectedToLua(s, reflect.ValueOf(x), m)
}

// heldToLua is anyToLua for a value that Go data has in an interface. That is where
// encoding/json puts all numbers, as float64, so a whole one reads as an integer,
// unless a script has made it.
func heldToLua(s *host.Isolate, x any, m mode) Value {
	if _, ok := x.(float64); ok {
		return s.Admitted(object.UnboxFloat(x))
	}
	return anyToLua(s, x, m)
}

func reflectedToLua(s *host.Isolate, x reflect.Value, m mode) Value {
	return codecOf(x.Type()).copyToLua(s, x, m)
}

// copyToLua is toLua for a value that has no address of its own.
func (c *codec) copyToLua(s *host.Isolate, x reflect.Value, m mode) Value {
	switch c.kind {
	case kindPointer:
		return c.elem.pointeeToLua(s, x.UnsafePointer(), m)
	case kindString:
		return s.NewString(x.String())
	case kindMap:
		return c.mapView(s, x, m)
	}
	if c.embedded != nil && x.CanAddr() {
		return c.toLua(s, x.Addr().UnsafePointer(), m)
	}
	return c.toLua(s, c.copyOf(x), m|detached)
}

func (r Ref) toLua(s *host.Isolate, m mode) Value {
	x := reflect.ValueOf(r.Target)
	if x.IsValid() {
		c := codecOf(x.Type())
		target := c
		for i := 0; target.kind == kindPointer && i < walk.MaxDepth; i++ {
			target = target.elem
		}
		if c.kind == kindMap || c.kind == kindSlice || c.kind == kindPointer && (target.kind >= kindStruct || target.kind == kindInterface) {
			s.Share(x)
			return c.copyToLua(s, x, m&^made|writable)
		}
	}
	s.Failf("ffi.Ref wants a map, a slice, or a pointer to one of those, a struct or an array; got %T", r.Target)
	return object.Nil
}

// pointeeToLua converts what a pointer to c's type points to.
func (c *codec) pointeeToLua(s *host.Isolate, p unsafe.Pointer, m mode) Value {
	switch {
	case p == nil:
		return object.Nil
	case c.kind >= kindStruct && !(c.atomic && m&writable != 0):
		class := c.placeClass(s, (m &^ made).access())
		known, id := s.FindView(class, uintptr(p))
		if known != nil && known.Owner == known.Address() && c.kind != kindMap {
			return known.Value()
		} else if known == nil && id == 0 && m&made != 0 {
			u := s.View(class, p, 0)
			c.chargeResult(s, u, p)
			return u.Value()
		}
		return c.viewAt(s, p, 0, m)
	case c.kind == kindInterface && m&made == 0:
		return place{codec: c, at: p, owner: anchor(s, p)}.read(s, m.deeper(s)&^detached)
	}
	return c.toLua(s, p, m.deeper(s)&^detached)
}

// toLua converts the value at p, or raises an error. A value that is in a place, and
// is of a kind that has views, must be read by place.read.
func (c *codec) toLua(s *host.Isolate, p unsafe.Pointer, m mode) Value {
	switch c.kind {
	case kindScalar:
		v, ok := c.scalar.Load(p)
		if !ok {
			s.Failf("%s %d is too large for a Lua integer", c.name(), v.Bits)
		}
		return s.Admitted(v)
	case kindString:
		return s.NewString(*(*string)(p))
	case kindBytes:
		return s.NewStringBytes(*(*[]byte)(p))
	case kindNumber:
		return luajson.Number(s.State, *(*string)(p))
	case kindDuration:
		return object.Float((*(*time.Duration)(p)).Seconds())
	case kindValue:
		return s.Import(host.Value(*(*api.Value)(p)))
	case kindHandle:
		if h := (*host.HandleRef)(p).Handle(); h != nil {
			return s.Resolve(h)
		}
		return object.Nil
	case kindInterface:
		x := c.valueAt(p).Interface()
		if err, ok := x.(error); ok && c.typ == errorType {
			return s.NewString(err.Error())
		}
		return heldToLua(s, x, m.deeper(s))
	case kindPointer:
		return c.elem.pointeeToLua(s, *(*unsafe.Pointer)(p), m)
	case kindFunc, kindSeq:
		if f := c.valueAt(p); !f.IsNil() {
			function := functionOf(f.Interface(), m)
			function.source, function.writes = f.Interface(), m&writable != 0
			return function.closure(s)
		}
		return object.Nil
	case kindJSON:
		return luajson.Open(s.State, *(*[]byte)(p), m&borrowed != 0)
	case kindDocument:
		return luajson.OpenNode(s.State, ffi.Root(*(*ffi.Document)(p)))
	case kindModule:
		return moduleToLua(s, *(*map[string]any)(p), m.deeper(s))
	case kindWrapper:
		return anyToLua(s, c.valueAt(p).Interface(), m.deeper(s))
	case kindUnsupported, kindYield:
		s.Failf("cannot convert %s to a Lua value", c.name())
	}
	if c.embedded != nil {
		return s.CopyOf(c.class(s, readOnly).Copy, p).Value()
	} else if m&detached == 0 {
		p = c.copyOf(c.valueAt(p))
	}
	return c.copyView(s, p, m)
}

// viewAt returns the view of the place p, which owner keeps, or a Go pointer if that is 0.
func (c *codec) viewAt(s *host.Isolate, p unsafe.Pointer, owner uintptr, m mode) Value {
	class := c.placeClass(s, (m &^ made).access())
	if c.kind != kindMap {
		return s.View(class, p, owner).Value()
	}
	known, _ := s.FindView(class, uintptr(p))
	u := s.View(class, p, owner)
	if m, ok := viewOf(s, u.Value()).entries(); ok && known == nil {
		u.ID = m.u.ID
	}
	return u.Value()
}

// mapView returns the view of the map x, which is in no place.
func (c *codec) mapView(s *host.Isolate, x reflect.Value, m mode) Value {
	class, p := c.class(s, m.access()), x.UnsafePointer()
	if p == nil {
		return s.NewView(class, nil, 0, 0).Value()
	}
	known, id := s.FindView(class, uintptr(p))
	u := s.View(class, p, 0)
	if known == nil && id == 0 && m&made != 0 {
		c.chargeResult(s, u, unsafe.Pointer(new(p)))
	}
	if m&(made|writable) == made|writable && u.Small&object.ReturnedMap == 0 {
		s.Barrier(&u.Header)
		u.Small |= object.ReturnedMap
	}
	return u.Value()
}

// copyView returns a view of the copy at p.
func (c *codec) copyView(s *host.Isolate, p unsafe.Pointer, m mode) Value {
	var u *object.Userdata
	switch isNew := true; c.kind {
	case kindMap:
		return c.mapView(s, c.valueAt(p), m)
	case kindSlice:
		if u, isNew = c.sliceView(s, p, m); !isNew {
			return u.Value()
		}
	default:
		size := int64(c.typ.Size())
		if m&made != 0 {
			size = 0
		}
		s.Reserve(size)
		u = s.NewView(c.class(s, readOnly), p, 0, size) // a write to the copy would be lost
		if u.Small = object.Copied; c.atomic {
			u.Small |= object.ByValue
		}
	}
	if m&made != 0 {
		c.chargeResult(s, u, p)
	}
	return u.Value()
}

func moduleToLua(s *host.Isolate, members map[string]any, m mode) Value {
	t := s.NewTable(0, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		s.Spend(1)
		s.SetName(t, name, anyToLua(s, members[name], m&^writable))
	}
	return t.Value()
}

// A Copy is what ffi.Copy returns.
type Copy struct{ Target any }

// MarshalJSON makes a Copy inside Go data encode as its target.
func (c Copy) MarshalJSON() ([]byte, error) { return json.Marshal(c.Target) }
