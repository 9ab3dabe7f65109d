package bind

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/object"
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

func failf(s *host.State, format string, args ...any) {
	err := fmt.Errorf(format, args...)
	s.RaiseCause(s.NewString(s.Where(1)+err.Error()), err)
}

func (m mode) deeper(s *host.State) mode {
	if m >= maxDepth*level {
		failf(s, "Go value contains itself, or is nested more than %d deep", maxDepth)
	}
	return m + level
}

// give is toLua, read-only, for the cases that cannot raise an error.
func (c *codec) give(s *host.State, p unsafe.Pointer, to *Value) bool {
	if c.word != object.TagDead {
		*to = Value{Bits: *(*uint64)(p), Tag: c.word}
		return true
	}
	return c.giveOther(s, p, to)
}

func (c *codec) giveOther(s *host.State, p unsafe.Pointer, to *Value) (ok bool) {
	switch c.kind {
	case kindScalar:
		*to, ok = c.scalar.Load(p)
	case kindString:
		if text := *(*string)(p); len(text) < copiedPerStep {
			*to, ok = s.NewString(text), true
		}
	case kindPointer:
		if class, target := c.elem.classes[0].Load(), *(*unsafe.Pointer)(p); class != nil && target != nil {
			*to, ok = s.NewProxy(class, target, 0).Value(), true
		}
	}
	return ok
}

// push is toLua for a value at hand. The common cases do not let x escape.
func push[T any](s *host.State, c *codec, x T, m mode) Value {
	switch c.kind {
	case kindScalar:
		if v, ok := c.scalar.Load(unsafe.Pointer(&x)); ok {
			return v
		}
	case kindString:
		return s.NewString(*(*string)(unsafe.Pointer(&x)))
	case kindPointer:
		return c.elem.pointeeToLua(s, *(*unsafe.Pointer)(unsafe.Pointer(&x)), m)
	case kindJSON:
		return newJSON(s, *(*[]byte)(unsafe.Pointer(&x)), m)
	}
	p := new(T)
	*p = x
	return c.toLua(s, unsafe.Pointer(p), m|detached)
}

func anyToLua(s *host.State, x any, m mode) Value {
	switch x := x.(type) {
	case nil:
		return object.Nil
	case bool:
		return object.Bool(x)
	case int:
		return object.Int(int64(x))
	case int64:
		return object.Int(x)
	case float64:
		return object.Float(x)
	case string:
		return s.NewString(x)
	case *Function:
		return x.closure(s)
	case Ref:
		return x.toLua(s, m)
	}
	return reflectedToLua(s, reflect.ValueOf(x), m)
}

func reflectedToLua(s *host.State, x reflect.Value, m mode) Value {
	return codecOf(x.Type()).copyToLua(s, x, m)
}

// copyToLua is toLua for a value that has no address of its own.
func (c *codec) copyToLua(s *host.State, x reflect.Value, m mode) Value {
	switch c.kind {
	case kindPointer:
		return c.elem.pointeeToLua(s, x.UnsafePointer(), m)
	case kindString:
		return s.NewString(x.String())
	}
	return c.toLua(s, c.copyOf(x), m|detached)
}

func (r Ref) toLua(s *host.State, m mode) Value {
	x := reflect.ValueOf(r.Target)
	if x.IsValid() {
		c := codecOf(x.Type())
		target := c
		for i := 0; target.kind == kindPointer && i < maxDepth; i++ {
			target = target.elem
		}
		if c.kind == kindMap || c.kind == kindSlice || c.kind == kindPointer && (target.kind >= kindStruct || target.kind == kindInterface) {
			s.Share(x)
			return c.copyToLua(s, x, m&^made|writable)
		}
	}
	failf(s, "ffi.Ref wants a map, a slice, or a pointer to one of those, a struct or an array; got %T", r.Target)
	return object.Nil
}

// pointeeToLua converts what a pointer to c's type points to.
func (c *codec) pointeeToLua(s *host.State, p unsafe.Pointer, m mode) Value {
	switch {
	case p == nil:
		return object.Nil
	case c.kind >= kindStruct && !(c.atomic && m&writable != 0):
		return c.proxy(s, p, m&^detached)
	}
	return c.toLua(s, p, m.deeper(s)&^detached)
}

// toLua converts the value at p, or raises an error. A proxy refers to that memory.
func (c *codec) toLua(s *host.State, p unsafe.Pointer, m mode) Value {
	switch c.kind {
	case kindScalar:
		v, ok := c.scalar.Load(p)
		if !ok {
			failf(s, "%s %d is too large for a Lua integer", c.name(), v.Bits)
		}
		return v
	case kindString:
		return s.NewString(*(*string)(p))
	case kindBytes:
		return s.NewStringBytes(*(*[]byte)(p))
	case kindDuration:
		return object.Float((*(*time.Duration)(p)).Seconds())
	case kindValue:
		return s.Import(*(*host.Value)(p))
	case kindHandle:
		if h := *(**host.Handle)(p); h != nil {
			return s.Resolve(h)
		}
		return object.Nil
	case kindInterface:
		x := c.valueAt(p).Interface()
		if err, ok := x.(error); ok && c.typ == errorType {
			return s.NewString(err.Error())
		}
		return anyToLua(s, x, m.deeper(s))
	case kindPointer:
		return c.elem.pointeeToLua(s, *(*unsafe.Pointer)(p), m)
	case kindFunc, kindSeq:
		if f := c.valueAt(p); !f.IsNil() {
			return functionOf(f.Interface(), m).closure(s)
		}
		return object.Nil
	case kindJSON:
		return newJSON(s, *(*[]byte)(p), m)
	case kindModule:
		return moduleToLua(s, *(*map[string]any)(p), m.deeper(s))
	case kindUnsupported, kindYield:
		failf(s, "cannot convert %s to a Lua value", c.name())
	}
	if m&detached == 0 && c.copied(m&writable != 0) {
		p, m = c.copyOf(c.valueAt(p)), m|detached
	}
	return c.proxy(s, p, m)
}

func (c *codec) proxy(s *host.State, p unsafe.Pointer, m mode) Value {
	if m&(detached|made) == 0 {
		return s.NewProxy(c.class(m&writable != 0), p, 0).Value()
	}
	size := int64(c.typ.Size())
	if m&made != 0 {
		size += c.footprint(p, footprintDepth)
	}
	s.Reserve(size)
	flags := uint8(0)
	if m&detached != 0 {
		if flags = object.Copied; c.kind == kindSlice || c.kind == kindMap {
			flags |= object.ByReference
		} else {
			m &^= writable // a write to the copy would be lost
		}
		if c.atomic {
			flags |= object.ByValue
		}
	}
	u := s.NewProxy(c.class(m&writable != 0), p, size)
	u.Small = flags
	return u.Value()
}

func moduleToLua(s *host.State, members map[string]any, m mode) Value {
	t := s.NewTable(0, len(members))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		s.Spend(1)
		s.SetName(t, name, anyToLua(s, members[name], m&^writable))
	}
	return t.Value()
}

// A footprint is estimated from a few items of each slice and map, down to a few levels.
const footprintDepth, footprintSamples = 4, 8

// footprint estimates the bytes that the value at p holds outside itself, as far
// as a script can see. It follows a pointer only from a slice or a map, as one in
// a struct more often leads to something older than to a part of it.
func (c *codec) footprint(p unsafe.Pointer, depth int) (size int64) {
	if !c.grows || depth == 0 {
		return 0
	}
	switch c.kind {
	case kindString, kindBytes, kindJSON:
		return int64(len(*(*string)(p))) // a slice starts as a string does
	case kindStruct:
		for i := range c.fields {
			if f := &c.fields[i]; len(f.hops) == 0 && !f.flattened {
				size += f.codec.footprint(unsafe.Add(p, f.offset), depth)
			}
		}
		return size
	case kindMap:
		x := c.valueAt(p)
		n, seen := int64(x.Len()), int64(0)
		for it := x.MapRange(); seen < footprintSamples && it.Next(); seen++ {
			size += c.key.itemFootprint(c.key.copyOf(it.Key()), depth-1) + c.elem.itemFootprint(c.elem.copyOf(it.Value()), depth-1)
		}
		return size/max(seen, 1)*n + n*c.entrySize()
	}
	x, stride := c.valueAt(p), int64(c.elem.typ.Size())
	n := int64(x.Len())
	seen := min(n, footprintSamples)
	for i := range seen {
		size += c.elem.itemFootprint(x.Index(int(i*(n/seen))).Addr().UnsafePointer(), depth-1)
	}
	if size = size / max(seen, 1) * n; c.kind == kindSlice {
		size += n * stride
	}
	return size
}

func (c *codec) itemFootprint(p unsafe.Pointer, depth int) int64 {
	switch x := c.valueAt(p); {
	case depth == 0:
	case c.kind == kindPointer && !x.IsNil():
		return int64(c.elem.typ.Size()) + c.elem.footprint(x.UnsafePointer(), depth)
	case c.kind == kindInterface && !x.IsNil():
		held := codecOf(x.Elem().Type())
		return int64(held.typ.Size()) + held.itemFootprint(held.copyOf(x.Elem()), depth)
	}
	return c.footprint(p, depth)
}

// entrySize is about what an entry of a map takes, with the room around it.
func (c *codec) entrySize() int64 { return 2 * int64(c.key.typ.Size()+c.elem.typ.Size()+1) }
