package bind

import (
	"reflect"
	"runtime"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A Param is a Go type that a Lua value must convert to: that of a parameter, a place or a result.
type Param struct {
	of      *Statics
	codec   *codec
	storing bool // as in a decoder
}

// Param returns the Param for t.
func (ss *Statics) Param(t reflect.Type) Param { return Param{of: ss, codec: codecOf(t)} }

// takesValues reports whether a function of the type t does its own conversions.
func takesValues(t reflect.Type) bool {
	return t == reflect.TypeFor[func([]api.Value) (api.Value, error)]() || t == reflect.TypeFor[func([]api.Value) ([]api.Value, error)]()
}

// Name returns what messages call the type.
func (p Param) Name() string { return p.codec.name() }

// Static returns what a script gets from the type.
func (p Param) Static() *Static { return p.of.static(p.codec, 0) }

// target returns the type that p's pointers lead to.
func (p Param) target() *codec {
	c := p.codec
	for i := 0; c.kind == kindPointer && i < walk.MaxDepth; i++ {
		c = c.elem
	}
	return c
}

// Tags returns those of the values, other than views, of which some may convert.
func (p Param) Tags() (tags object.TagSet) {
	const text, table = object.TagSet(1 << object.TagString), object.TagSet(1 << object.TagTable)
	c := p.target()
	switch c.kind {
	case kindScalar:
		if tags = numberTags; c.scalar == object.GoBool {
			tags = boolTags
		}
	case kindNumber:
		tags = numberTags
	case kindDuration:
		tags = numberTags | text
	case kindString, kindBytes:
		tags = text
	case kindHandle:
		tags = c.tag.Set()
	case kindFunc:
		tags = object.TagFunction.Set() | table | object.TagUserdata.Set() // which may have a __call
	case kindSeq, kindStruct, kindSlice, kindArray, kindMap:
		if !c.atomic {
			tags = table
		}
	case kindOpaque:
	case kindInterface:
		if c.typ == errorType {
			tags = text
		} else if c.typ.NumMethod() == 0 {
			return object.AnyTag
		}
	default:
		return object.AnyTag
	}
	if c.parses {
		tags |= text
	}
	if k := p.codec.typ.Kind(); k == reflect.Pointer || k == reflect.Interface || k == reflect.Slice || k == reflect.Map || k == reflect.Func && p.storing {
		tags |= nilTag
	}
	return tags
}

// TakesView reports whether some views of t may convert.
func (p Param) TakesView(t *Static) bool {
	c, held := p.target(), t.codec
	switch {
	case p.Tags() == object.AnyTag || held.typ.AssignableTo(c.typ) || reflect.PointerTo(held.typ).AssignableTo(c.typ):
		return true
	case c.kind == kindFunc:
		return t.Metamethod(object.EventCall) != nil
	case c.kind == kindStruct || c.kind == kindSlice || c.kind == kindArray:
		if held.kind == kindStruct { // one struct is no other
			return false
		}
	}
	return (t.Tags & p.Tags()).Has(object.TagTable)
}

// Refusal returns why v, which is nil, a boolean or a number, does not convert, or "".
func (p Param) Refusal(v Value) string {
	if p.Tags() == object.AnyTag || v.IsNil() && p.Tags().Has(object.TagNil) {
		return ""
	}
	// The type's own UnmarshalText may run. If it panics, that is for the script to meet.
	defer func() { _ = recover() }()
	if m := new(decoder).decode(p.codec, v, p.codec.alloc()); m != nil {
		return m.Error()
	}
	return ""
}

// RefusalOfText is Refusal for a string.
func (p Param) RefusalOfText(text string) string {
	if c := p.target(); c.kind == kindString && !c.parses {
		return ""
	}
	s := object.Static(text)
	defer runtime.KeepAlive(s)
	return p.Refusal(s.Value())
}

// FieldNames returns the keys that a table may have, and whether the type is a struct that takes one.
func (p Param) FieldNames() (names []string, ok bool) {
	if c := p.target(); c.kind == kindStruct && !c.atomic {
		return c.fieldNames(), true
	}
	return nil, false
}

// Field returns the type of one of FieldNames.
func (p Param) Field(name string) (Param, bool) {
	if f := p.target().fieldAt[name]; f != nil && !f.flattened {
		return Param{p.of, f.codec, p.storing}, true
	}
	return Param{}, false
}

// Item returns the type of the values of a table, if the type is a slice, an array or a map.
func (p Param) Item() (Param, bool) {
	c := p.target()
	return Param{p.of, c.elem, p.storing}, c.kind == kindSlice || c.kind == kindArray || c.kind == kindMap
}

// A Callback is the signature of a Lua function that Go calls.
type Callback struct {
	Params     []*Static // without any variadic one
	IsVariadic bool
	Results    []Param
}

// Callback returns how Go calls a function that converts, if the type is a function's.
func (p Param) Callback() (cb Callback, ok bool) {
	c := p.target()
	if c.kind != kindFunc {
		return cb, false
	}
	cb.IsVariadic = c.signature().variadic != nil
	for _, param := range c.signature().params {
		cb.Params = append(cb.Params, p.of.static(param, 0))
	}
	for _, result := range c.signature().results {
		cb.Results = append(cb.Results, Param{of: p.of, codec: result})
	}
	return cb, true
}
