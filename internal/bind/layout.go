package bind

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// This file says how scripts see Go memory, for code that reads it without a State.

// A Form is a way in which values of a Go type convert.
type Form uint8

// The forms. All that has none of the others is Unlisted.
const (
	Unlisted Form = iota
	Scalar
	String
	Bytes
	Duration
	Time
	Document
	Any // an interface without methods
	Pointer
	Struct
	Slice
	Array
	Map
)

// A Layout describes a Go type.
type Layout struct {
	Form   Form
	Scalar object.Scalar
	// Parses is set if text converts to the type by its UnmarshalText.
	Parses bool
	// Extended is set if the host has added members, which may hide methods.
	Extended bool
	Fields   []LayoutField
}

// A LayoutField is a field of a Struct.
type LayoutField struct {
	Name string
	Type reflect.Type
	// Via has the offsets of the embedded pointers that lead to the struct in which it is at Offset.
	Via    []uintptr
	Offset uintptr
	// Flattened is set for an embedded struct, which is no key of a table that converts.
	Flattened bool
}

var forms = map[kind]Form{
	kindScalar: Scalar, kindString: String, kindBytes: Bytes, kindDuration: Duration, kindDocument: Document,
	kindPointer: Pointer, kindStruct: Struct, kindSlice: Slice, kindArray: Array, kindMap: Map,
}

// LayoutOf describes a type. One to which t adds metamethods is Unlisted.
func (t *Types) LayoutOf(typ reflect.Type) Layout {
	c := codecOf(typ)
	l := Layout{Form: forms[c.kind], Scalar: c.scalar, Parses: c.parses, Extended: len(t.membersOf(c)) > 0}
	for name := range t.membersOf(c) {
		if strings.HasPrefix(name, "__") {
			return Layout{}
		}
	}
	switch {
	case typ == timeType:
		l.Form = Time
	case c.kind == kindInterface && typ.NumMethod() == 0:
		l.Form = Any
	case c.kind == kindStruct && len(c.fields) == 0 && typ.NumField() > 0: // it is no table
		l.Form = Unlisted
	}
	for _, f := range c.fields {
		field := LayoutField{Name: f.name, Type: f.codec.typ, Offset: f.offset, Flattened: f.flattened}
		for _, e := range f.embeddings {
			field.Via = append(field.Via, e.offset)
		}
		l.Fields = append(l.Fields, field)
	}
	return l
}

// ReadOnlyValue returns the type of the Go value that v is a read-only view of, and the address
// of that, if no State will write there. isCopy says that the host will not either.
func ReadOnlyValue(v Value) (typ reflect.Type, p unsafe.Pointer, isCopy bool) {
	b := bindingOf(v)
	if b == nil || b.access != readOnly || v.Userdata().OwnerOf().Small&object.IsCell != 0 {
		return nil, nil, false
	}
	u := v.Userdata()
	if b.codec.kind == kindMap && !b.byPlace {
		return b.codec.typ, unsafe.Pointer(new(u.Pointer())), true
	}
	if u.OwnerOf().Embeds() { // its memory is the State's
		return b.codec.typ, b.codec.copyOf(b.codec.valueAt(u.Pointer())), true
	}
	return b.codec.typ, u.Pointer(), u.Small&object.Copied != 0
}
