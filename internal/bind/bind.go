// Package bind converts between Go values and Lua values. Package ffi is its
// public face, and docs/bindings.md has the rules.
//
// Each Go type has a codec, which is made once for the process. Going to Lua,
// scalars and strings are copied, and anything larger becomes a view: a userdata
// whose object.Class lets both tiers reach the Go memory. Going to Go, a decoder
// copies, within the State's limits.
//
// Values travel as pointers to Go memory of the codec's type, so that the common
// cases need no reflect.Value. All such pointers come from typed Go values, and
// stores that involve Go pointers are typed, so Go's collector sees them.
//
// The host's own functions and data have the types of package api in them, as they have
// time.Duration. That is why this package imports api, and why it makes the host's errors.
package bind

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// Value is a Lua value.
type Value = object.Value

// A Converter is the host.Converter of one State.
type Converter struct {
	Types *Types
	// unverified is the bytes that results may have brought in since the last recount.
	unverified int64
	// spareKeys is for the next traversal of a map.
	spareKeys []object.MapKey
	// estimates is for the types of the latest results that are pointers.
	estimates *[8]estimate
	// sparse has the slices that have holes now.
	sparse map[object.ViewID]*sparseSlice
	// spareArgs is for the next call of a Go function that takes a []api.Value.
	spareArgs []api.Value
	// spareDecoder is for the arguments of the next that needs one.
	spareDecoder *decoder
	// resting has the producers that wait for an iterator.
	resting []*producer
	// sawSleepingAlias is for tidyLinks.
	sawSleepingAlias bool
	// watch is for probeIfHeavy.
	watch heapWatch
}

func (c *Converter) takeDecoder(s *host.Isolate) *decoder {
	d := c.spareDecoder
	if c.spareDecoder = nil; d == nil {
		d = new(decoder)
	}
	*d = newDecoder(s)
	return d
}

// converterOf returns the Converter of s. Package host cannot name the type, as this
// package imports it.
func converterOf(s *host.Isolate) *Converter { return s.Converter.(*Converter) }

// ToLua converts x, read-only, or raises an error.
func (*Converter) ToLua(s *host.Isolate, x any) Value { return anyToLua(s, x, 0) }

// Error returns the *api.Error for f.
func (*Converter) Error(ctx context.Context, s *host.Isolate, f *vm.Failure) error {
	if m, ok := f.Cause.(*walk.Mismatch); ok {
		return publicError(s, m)
	}
	e := &api.Error{Cause: causeOf(f)}
	if f.Source != "" {
		e.Source, e.Line = bytecode.ShortSource(f.Source), max(f.Line, 0)
	}
	if strings.Contains(f.Traceback, "\n") { // it has more than its heading
		e.Traceback = f.Traceback
	}
	switch v := f.Value; {
	case f.Fatal && e.Line > 0:
		e.Message = fmt.Sprintf("%s:%d: %v", e.Source, e.Line, e.Cause)
	case f.Fatal:
		e.Message = e.Cause.Error()
	case v.Tag == object.TagString:
		e.Message = strings.Clone(v.Str().Text())
		e.Value = e.Message
	default:
		describeObject(ctx, s, v, e)
	}
	return e
}

// describeObject fills in the Message and Value of an error that is not a string.
func describeObject(ctx context.Context, s *host.Isolate, v Value, e *api.Error) {
	e.Message = "(error object is a " + v.Tag.TypeName() + " value)"
	if v.IsNumber() {
		e.Message = string(s.AppendNumber(nil, v))
	}
	f := s.Enter(ctx, func() {
		s.Root(v)
		var x any
		d := newDecoder(s)
		d.noHandles = true
		if d.decode(codecFor[any](), v, unsafe.Pointer(&x)) == nil {
			e.Value = x
		}
		if handler := s.Metamethod(v, object.EventToString); !handler.IsNil() {
			if text := vm.First(s.Call(handler, v)); text.Tag == object.TagString {
				e.Message = strings.Clone(text.Str().Text())
			}
		}
	})
	if f != nil && f.Fatal && e.Cause == nil {
		e.Cause = causeOf(f)
	}
}

// causeOf returns the Cause of f as package api has it.
func causeOf(f *vm.Failure) error {
	switch cause := f.Cause.(type) {
	case *vm.Panic:
		return &api.Panic{Value: cause.Value, Stack: cause.Stack}
	case *vm.Exit:
		return (*api.Exit)(cause)
	}
	return f.Cause
}

// As converts v to a T.
func As[T any](v api.Value) (x T, err error) {
	c, h := codecFor[T](), host.Value(v)
	if err := v.Err(); err != nil {
		return x, err
	}
	if c.kind == kindValue {
		return any(v).(T), nil
	}
	if !h.IsCopy() {
		err = h.Handle().Read(func(s *host.Isolate, v Value) { x = convertResult[T](s, c, v, false) })
	} else {
		x, err = asCopy[T](c, h)
	}
	if err != nil {
		return *new(T), err
	}
	return x, nil
}

// asCopy is As for a value that belongs to no State.
func asCopy[T any](c *codec, h host.Value) (x T, err error) {
	v := h.Scalar()
	if c.kind == kindScalar && c.scalar.Store(unsafe.Pointer(&x), v) {
		return x, nil
	}
	var d decoder
	if v.Tag == object.TagString {
		if c.kind == kindString && !c.parses {
			*(*string)(unsafe.Pointer(&x)) = h.Text()
			return x, nil
		}
		text := object.Static(h.Text())
		defer runtime.KeepAlive(text)
		v = text.Value()
	}
	p := new(T)
	if m := d.decode(c, v, unsafe.Pointer(p)); m != nil {
		return x, publicError(nil, m)
	}
	return *p, nil
}

// Preload makes require find x under name.
func Preload(s *host.Isolate, name string, x any) {
	s.SetName(s.GetName(s.Registry, "_PRELOAD").Table(), name, loaderOf(s, name, x))
}

// valueAt returns the Go value at p, which can be set.
func (c *codec) valueAt(p unsafe.Pointer) reflect.Value {
	x := c.nilPointer // reflect.NewAt would look the pointer's type up each time
	(*[2]unsafe.Pointer)(unsafe.Pointer(&x))[1] = p
	return reflect.ValueOf(x).Elem()
}

// alloc returns a new zero value.
func (c *codec) alloc() unsafe.Pointer { return reflect.New(c.typ).UnsafePointer() }

// copyOf returns a new copy of x, which has c's type.
func (c *codec) copyOf(x reflect.Value) unsafe.Pointer {
	p := reflect.New(c.typ)
	p.Elem().Set(x)
	return p.UnsafePointer()
}

// publicError returns m as the error of a host's call. s may be nil.
func publicError(s *host.Isolate, m *walk.Mismatch) *api.Error {
	e := &api.Error{Message: m.Error(), Cause: m.Cause}
	if s == nil {
		return e
	}
	if e.Source, e.Line = m.Origin(s.State); e.Line > 0 {
		e.Message = fmt.Sprintf("%s:%d: %s", e.Source, e.Line, e.Message)
	}
	return e
}
