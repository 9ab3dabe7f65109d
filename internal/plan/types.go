package plan

import (
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A Type describes Go memory, and the values that refer to a struct, a list, a map or a time.
type Type struct {
	kind   kind // of the values that have this Type
	form   bind.Form
	scalar object.Scalar
	// parses and extended are as in a bind.Layout.
	parses, extended bool
	entries          entryType // of a map
	size             uintptr
	key, elem        *Type
	fields           map[string]*field
	// strict is set for a struct whose conversion from a table takes more than a store for each key.
	strict bool

	typ reflect.Type
	all *Types
}

type field struct {
	bind.LayoutField
	t *Type
}

const goBool = object.GoBool

// Types has the Types of an Engine. It is safe for concurrent use.
type Types struct {
	members *bind.Types
	mu      sync.Mutex
	known   sync.Map // of *Type, by reflect.Type
	// These are the types of times and of what package json puts in an interface.
	time, record, list *Type
}

// NewTypes returns the Types of an Engine that adds the given members.
func NewTypes(members *bind.Types) *Types {
	all := &Types{members: members}
	all.time, all.record, all.list = all.of(reflect.TypeFor[time.Time]()), all.of(reflect.TypeFor[map[string]any]()), all.of(reflect.TypeFor[[]any]())
	return all
}

func (all *Types) of(typ reflect.Type) *Type {
	if t, ok := all.known.Load(typ); ok {
		return t.(*Type)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	// Types refer to each other, so none is published until all are complete.
	made := map[reflect.Type]*Type{}
	t := all.build(typ, made)
	for typ, t := range made {
		all.known.Store(typ, t)
	}
	return t
}

func (all *Types) build(typ reflect.Type, made map[reflect.Type]*Type) *Type {
	if t, ok := all.known.Load(typ); ok {
		return t.(*Type)
	} else if t := made[typ]; t != nil {
		return t
	}
	l := all.members.LayoutOf(typ)
	t := &Type{kind: kindOpaque, form: l.Form, scalar: l.Scalar, parses: l.Parses, extended: l.Extended, size: typ.Size(), typ: typ, all: all}
	made[typ] = t
	switch l.Form {
	case bind.Time:
		t.kind = kindTime
	case bind.Pointer:
		t.elem = all.build(typ.Elem(), made)
	case bind.Slice, bind.Array:
		t.kind, t.elem = kindList, all.build(typ.Elem(), made)
	case bind.Map:
		t.kind, t.key, t.elem = kindMap, all.build(typ.Key(), made), all.build(typ.Elem(), made)
		t.entries = entryTypeOf(t)
	case bind.Struct:
		t.kind, t.fields = kindStruct, make(map[string]*field, len(l.Fields))
		for _, f := range l.Fields {
			t.fields[f.Name] = &field{f, all.build(f.Type, made)}
		}
		t.strict = hasTagOptions(typ, nil)
	}
	return t
}

// hasTagOptions reports whether a field of the struct typ, or of one inside it, has a lua tag
// that says more than its name.
func hasTagOptions(typ reflect.Type, outer []reflect.Type) bool {
	for _, seen := range outer {
		if seen == typ {
			return false
		}
	}
	for f := range typ.Fields() {
		inner := f.Type
		if f.Anonymous && inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if strings.Contains(f.Tag.Get("lua"), ",") || inner.Kind() == reflect.Struct && hasTagOptions(inner, append(outer, typ)) {
			return true
		}
	}
	return false
}

// loaded returns the Type of the values that memory of the type t yields, unless those are
// nil. It returns nil if that depends on the value.
func (t *Type) loaded() *Type {
	switch {
	case t == nil:
	case t.form == bind.Pointer && t.elem.form != bind.Pointer:
		return t.elem.loaded()
	case t.form == bind.String || t.form == bind.Bytes:
		return &basicTypes[kindString]
	case t.form == bind.Duration || t.scalar >= object.GoFloat32:
		return &basicTypes[kindFloat]
	case t.kind != kindOpaque:
		return t
	}
	return nil
}
