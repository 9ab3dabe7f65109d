package host

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Value is a Lua value as a host holds it: a copy of a scalar or a string, or a
// handle. It is four words, the most that Go keeps in registers.
//
// api.Value is defined as this type, so the two convert to each other. The fields
// are unexported because hosts would see them otherwise.
type Value struct {
	bits uint64 // of a number
	text string
	// ref is the handle. A copy has one without a State, for its Tag, and nil has none.
	ref *Handle
}

// valueType is Value or api.Value. Go converts one to the other, but not slices of them.
type valueType interface {
	~struct {
		bits uint64
		text string
		ref  *Handle
	}
}

var copies = func() (refs [object.TagString + 1]*Handle) {
	for tag := object.TagFalse; tag <= object.TagString; tag++ {
		refs[tag] = &Handle{Tag: tag}
	}
	return refs
}()

// Scalar returns the Value of nil, a boolean or a number.
func Scalar(v object.Value) Value { return Value{bits: v.Bits, ref: copies[v.Tag]} }

// longFloat is the ref of a float from Lua 5.5 whose text is not that of Lua 5.4. Other floats
// do without it, so that they stay == to those that the host makes.
var longFloat = &Handle{Tag: object.TagFloat}

// ExportScalar is Export for nil, a boolean or a number.
func (s *Isolate) ExportScalar(v object.Value) Value {
	if v.Tag == object.TagFloat && s.Is55() && number.Differs55(v.Float()) {
		return Value{bits: v.Bits, ref: longFloat}
	}
	return Scalar(s.Canonical(v))
}

// NumberText returns the text of a number.
func (v Value) NumberText() string {
	if v.ref == longFloat {
		return string(vm.AppendNumber55(nil, v.Scalar()))
	}
	return string(vm.AppendNumber(nil, v.Scalar()))
}

// String returns the Value of a string.
func String(text string) Value { return Value{text: text, ref: copies[object.TagString]} }

// Invalid returns the Value that stands for a failure to get one.
func Invalid(err error) Value { return Value{ref: &Handle{Tag: object.TagDead, Err: err}} }

// Tag returns the type of v, or TagDead if it is Invalid.
func (v Value) Tag() object.Tag {
	if v.ref == nil {
		return object.TagNil
	}
	return v.ref.Tag
}

// Scalar returns v as the VM has it, if it is nil, a boolean or a number. Of any other
// value it has only the tag.
func (v Value) Scalar() object.Value { return object.Value{Bits: v.bits, Tag: v.Tag()} }

// Text returns the bytes of a string.
func (v Value) Text() string { return v.text }

// Handle returns the handle of v, which for an Invalid one has the error. See IsCopy.
func (v Value) Handle() *Handle { return v.ref }

// Value returns h, which may be nil, as a Value.
func (h *Handle) Value() Value { return Value{ref: h} }

// A HandleRef is a *Handle in a form that hosts cannot look into. api.Table, api.Function
// and api.Coroutine are defined as this type.
type HandleRef struct{ h *Handle }

// Ref returns h, which may be nil, as a HandleRef.
func (h *Handle) Ref() HandleRef { return HandleRef{h} }

// Handle undoes Handle.Ref.
func (r HandleRef) Handle() *Handle { return r.h }

// IsCopy reports whether v is neither a handle nor Invalid.
func (v Value) IsCopy() bool {
	return v.ref == nil || v.ref.State == nil && v.ref.Tag != object.TagDead
}

// Export returns v for the host. s may be nil unless v needs a handle.
func (s *Isolate) Export(v object.Value) Value {
	switch {
	case v.Tag == object.TagFloat && s != nil:
		return s.ExportScalar(v)
	case v.Tag <= object.TagFloat:
		return Scalar(v)
	case v.Tag == object.TagString:
		return String(strings.Clone(v.Str().Text()))
	}
	return Value{ref: s.NewHandle(v)}
}

// ExportAll appends the Export of each value of list to values.
func ExportAll[V valueType](s *Isolate, values []V, list []object.Value) []V {
	size := int64(0)
	for _, v := range list {
		if v.Tag <= object.TagFloat {
			values = append(values, V(s.ExportScalar(v)))
			continue
		}
		// A list may hold one long string many times.
		if size += HandleSize; v.Tag == object.TagString {
			size += int64(v.Str().Len)
		}
		s.Reserve(size)
		values = append(values, V(s.Export(v)))
	}
	return values
}

// Import returns v as a value of s, or raises an error.
func (s *Isolate) Import(v Value) object.Value {
	switch {
	case !v.IsCopy():
		return s.Resolve(v.ref)
	case v.Tag() == object.TagString:
		return s.NewString(v.text)
	}
	return s.Admitted(v.Scalar())
}
