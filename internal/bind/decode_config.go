package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A configuration is laid over its defaults. Structs and maps keep what the script leaves
// out, and all else is replaced whole, by the decoder.
//
// The defaults are never written to, so a failure leaves them as they were, and so does a
// success for whoever shares them. The merger owns only the value that it is at. To go
// through a pointer or into a map, it first replaces that with a shallow copy.

// A merger lays Lua values over Go values, and goes on after a fault.
type merger struct {
	decoder
	faults []*walk.Mismatch
	most   int // of faults
	// embedded has the embedded structs that are copies already.
	embedded map[unsafe.Pointer]bool
}

// Configuration returns defaults with the result of a configuration file laid over them, or
// the faults, of which it looks for no more than most. Each value goes through its type's
// UnmarshalJSON or UnmarshalText, if it has one.
func Configuration[T any](s *host.Isolate, v Value, defaults T, most int) (result T, faults []*api.Error) {
	m := merger{decoder: newDecoder(s), most: most, embedded: map[unsafe.Pointer]bool{}}
	m.validating = true
	if c := codecFor[T](); c != nothingCodec {
		m.merge(c, v, unsafe.Pointer(&defaults))
	}
	for _, f := range m.faults {
		faults = append(faults, publicError(s, f))
	}
	return defaults, faults
}

func (m *merger) full() bool { return len(m.faults) >= m.most }

func (m *merger) fault(f *walk.Mismatch) {
	if f != nil && !m.full() {
		m.faults = append(m.faults, f)
	}
}

// under runs work, whose faults are at t[key].
func (m *merger) under(t *object.Table, key Value, work func()) {
	before := len(m.faults)
	work()
	for _, f := range m.faults[before:] {
		f.Under(t, key)
	}
}

// replace converts v, without regard to what is at p.
func (m *merger) replace(c *codec, v Value, p unsafe.Pointer) {
	c.valueAt(p).SetZero()
	m.fault(m.decode(c, v, p))
}

// merge lays v over the value at p.
func (m *merger) merge(c *codec, v Value, p unsafe.Pointer) {
	if m.full() {
		return
	} else if !c.isMerged() {
		m.replace(c, v, p)
		return
	}
	v = m.resolve(v)
	switch b := bindingOf(v); {
	case vm.TypeOf(v) != object.TagTable && !c.takesShorthand(v):
		m.replace(c, v, p)
	case b != nil && b.codec.kind == kindMap && c.kind == kindMap && b.codec.typ.AssignableTo(c.typ):
		defaults := c.valueAt(c.copyOf(c.valueAt(p)))
		m.replace(c, v, p)
		addMissing(c.valueAt(p), defaults)
	case b != nil && c.kind != kindMap && (b.codec.kind == kindStruct || b.codec.typ.AssignableTo(pointee(c.typ)) && b.codec.kind != kindMap):
		m.replace(c, v, p) // it is a Go value already, and complete
	case c.kind == kindPointer:
		m.merge(c.elem, v, m.ownTarget(c, p))
	case c.kind == kindInterface:
		m.mergeHeld(c, v, p)
	case c.unmarshals:
		restore := setAside(c.valueAt(p), 0)
		m.fault(m.unmarshalJSON(c, v, p))
		restore()
	case luajson.IsDocument(v):
		m.fault(m.mergeJSON(c, luajson.Text(m.s.State, v), p))
	case m.mergeDecoded(c, v, p):
	default:
		m.mergeTable(c, luajson.Flatten(&m.Meter, v), p)
	}
}

// isMerged reports whether a table for a c can have more than one fault, or leave a default.
func (c *codec) isMerged() bool {
	if c.kind == kindPointer {
		return c.elem.kind != kindPointer && c.elem.isMerged()
	}
	return c.kind == kindInterface || c.kind >= kindStruct && c.kind != kindOpaque && !c.atomic
}

// takesShorthand reports whether v is a scalar for the UnmarshalJSON of a struct, which may
// set only some fields.
func (c *codec) takesShorthand(v Value) bool {
	if c.kind == kindPointer {
		c = c.elem
	}
	return c.unmarshals && !c.parses && len(c.fields) > 0 && (v.IsNumber() || v.Tag == object.TagString || v.Tag == object.TagTrue || v.Tag == object.TagFalse)
}

// ownTarget points the pointer at p to a copy of its target, or to a zero value, and returns that.
func (m *merger) ownTarget(c *codec, p unsafe.Pointer) unsafe.Pointer {
	m.Charge(int64(c.elem.typ.Size()))
	target := c.elem.alloc()
	if old := *(*unsafe.Pointer)(p); old != nil {
		c.elem.valueAt(target).Set(c.elem.valueAt(old))
	}
	*(*unsafe.Pointer)(p) = target
	return target
}

// ownField returns the address of f in the struct at p, in copies of the embedded structs on the way.
func (m *merger) ownField(f *field, p unsafe.Pointer) unsafe.Pointer {
	for _, h := range f.embeddings {
		next := unsafe.Add(p, h.offset)
		if p = *(*unsafe.Pointer)(next); !m.embedded[p] {
			p = m.ownTarget(codecOf(reflect.PointerTo(h.to)), next)
			m.embedded[p] = true
		}
	}
	return unsafe.Add(p, f.offset)
}

// ownMap replaces the map at p with a copy, or an empty one, and returns that.
func (m *merger) ownMap(c *codec, p unsafe.Pointer) reflect.Value {
	const emptyMapSize = 256
	old, own := c.valueAt(p), reflect.MakeMap(c.typ)
	m.Charge(emptyMapSize + int64(old.Len())*c.entrySize())
	for key, elem := range old.Seq2() {
		own.SetMapIndex(key, elem)
	}
	old.Set(own)
	return own
}

// mergeHeld lays a table over what the interface at p holds, if that has named members too.
func (m *merger) mergeHeld(c *codec, v Value, p unsafe.Pointer) {
	if x := c.valueAt(p).Elem(); x.IsValid() && m.LayoutOf(luajson.Flatten(&m.Meter, v)) == walk.Record {
		held := codecOf(x.Type())
		if target := codecOf(pointee(held.typ)); held.isMerged() && (len(target.fields) > 0 || target.kind == kindMap && target.key.kind == kindString) {
			own := held.copyOf(x)
			m.merge(held, v, own)
			c.valueAt(p).Set(held.valueAt(own))
			return
		}
	}
	m.replace(c, v, p)
}

func (m *merger) mergeTable(c *codec, t *object.Table, p unsafe.Pointer) {
	if f := m.Enter(t); f != nil {
		m.fault(f)
		return
	}
	defer m.Leave()
	switch c.kind {
	case kindStruct:
		m.mergeStruct(c, t, p)
	case kindMap:
		m.mergeMap(c, t, p)
	default:
		m.mergeList(c, t, p)
	}
}

func (m *merger) mergeStruct(c *codec, t *object.Table, p unsafe.Pointer) {
	for key, v := range m.s.Pairs(t) {
		if f, fault := c.fieldFor(t, key); f != nil {
			m.mergeField(f, t, v, p)
		} else if m.fault(fault); m.full() {
			return
		}
	}
	for i := range c.fields {
		f := &c.fields[i]
		if f.flattened {
			continue
		}
		v := m.s.GetString(t, f.key)
		if v.IsNil() && t.Meta != 0 {
			from, inherited, given := m.inherited(f, t)
			if v = inherited; given != nil {
				f.codec.valueAt(m.ownField(f, p)).Set(f.codec.valueAt(given))
				continue
			} else if !v.IsNil() {
				m.mergeField(f, from, v, p)
			}
		}
		if v.IsNil() || v == object.Null {
			m.leftOut(f, t, p, nil)
		}
	}
}

func (m *merger) mergeField(f *field, t *object.Table, v Value, p unsafe.Pointer) {
	m.Spend(1)
	// As in encoding/json, a null clears what can be nil, and leaves all else.
	if v != object.Null || canBeNil(f.codec.typ) {
		m.under(t, f.key.Value(), func() { m.merge(f.codec, v, m.ownField(f, p)) })
	}
}

func canBeNil(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Interface || k == reflect.Slice || k == reflect.Map
}

// leftOut reports what is required of the field f of the struct at p, which t does not set.
// A struct in that field has its own requirements, unless it is behind a nil pointer.
func (m *merger) leftOut(f *field, t *object.Table, p unsafe.Pointer, outer *codecList) {
	if f.required {
		m.fault(walk.Mismatchf("missing required key %s", walk.Literal(f.key.Value())).In(t))
		return
	}
	c, at := f.codec, f.in(p, false)
	if at != nil && c.kind == kindPointer {
		c, at = c.elem, *(*unsafe.Pointer)(at)
	}
	if at == nil || c.kind != kindStruct || c.unmarshals || c.parses || outer.has(c) {
		return
	}
	m.Spend(int64(len(c.fields) / 8))
	m.under(t, f.key.Value(), func() {
		for i := range c.fields {
			if !c.fields[i].flattened {
				m.leftOut(&c.fields[i], nil, at, &codecList{c, outer})
			}
		}
	})
}

// A codecList has the types around a value, so that a walk over defaults ends in a cycle.
type codecList struct {
	*codec
	outer *codecList
}

func (l *codecList) has(c *codec) bool { return l != nil && (l.codec == c || l.outer.has(c)) }

func (m *merger) mergeMap(c *codec, t *object.Table, p unsafe.Pointer) {
	own, seen := m.ownMap(c, p), reflect.MakeMap(reflect.MapOf(c.key.typ, nothingCodec.typ))
	for k, v := range m.s.Pairs(t) {
		if m.Spend(1); m.full() {
			return
		}
		m.Charge(2 * c.entrySize())
		key, elem := reflect.New(c.key.typ), reflect.New(c.elem.typ)
		if f := m.toKey(c, k, key); f != nil {
			m.fault(f.At(t, k))
			continue
		} else if seen.MapIndex(key.Elem()).IsValid() {
			m.fault(c.repeatedKey(t, k))
			continue
		}
		seen.SetMapIndex(key.Elem(), reflect.Zero(nothingCodec.typ))
		if old := own.MapIndex(key.Elem()); old.IsValid() && v == object.Null {
			own.SetMapIndex(key.Elem(), reflect.Value{})
			continue
		} else if old.IsValid() {
			elem.Elem().Set(old)
		}
		m.under(t, k, func() { m.merge(c.elem, v, elem.UnsafePointer()) })
		own.SetMapIndex(key.Elem(), elem.Elem())
	}
}

// mergeList replaces the list at p. It is merged only so that each item can have its faults.
func (m *merger) mergeList(c *codec, t *object.Table, p unsafe.Pointer) {
	c.valueAt(p).SetZero()
	items, f := m.newList(c, t, p)
	if m.fault(f); f != nil {
		return
	}
	for i, v := range t.Items() {
		m.under(t, object.Int(int64(i+1)), func() { m.merge(c.elem, v, unsafe.Add(items, uintptr(i)*c.elem.typ.Size())) })
	}
}
