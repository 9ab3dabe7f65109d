package bind

import (
	"encoding"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A decoder converts Lua values to Go. It runs no Lua code, so nothing is collected meanwhile.
type decoder struct {
	walk.Meter
	s *host.Isolate // nil for a value that belongs to no State
	// noHandles puts nil where a handle would be.
	noHandles bool
	// storing is set if the script will be able to write through the result.
	storing   bool
	allocated host.Allocations // of what it allocates, if storing
	// validating is set if no value may get around its type's UnmarshalJSON or UnmarshalText.
	validating bool
	// lent is the copies that a Go function is being given pointers to.
	lent []argumentCopy
	// token is the re-entry token of the Go function that the values are arguments of, or 0.
	token host.Token
}

func newDecoder(s *host.Isolate) decoder { return decoder{Meter: walk.Meter{State: s.State}, s: s} }

// json returns v as JSON.
func (d *decoder) json(v Value) ([]byte, *walk.Mismatch) {
	return luajson.Encode(&d.Meter, v, d.validating)
}

// tryDecode is decode for the cases that cannot raise an error.
func (c *codec) tryDecode(v Value, p unsafe.Pointer) bool {
	if v.Tag == c.word {
		*(*uint64)(p) = v.Bits
		return true
	}
	return c.takeOther(v, p)
}

func (c *codec) takeOther(v Value, p unsafe.Pointer) bool {
	switch c.kind {
	case kindScalar:
		return c.scalar.Store(p, v)
	case kindString:
		if v.Tag == object.TagString && !c.parses && v.Str().Len < walk.CopiedPerStep {
			*(*string)(p) = strings.Clone(v.Str().Text())
			return true
		}
	case kindPointer:
		if b := bindingOf(v); b != nil && b.codec == c.elem && isPlainTarget(v) {
			*(*unsafe.Pointer)(p) = v.Userdata().Pointer()
			return true
		}
	}
	return false
}

// convertResult converts what a script returned, or raises an error. A struct{} takes anything.
func convertResult[T any](s *host.Isolate, c *codec, v Value, metered bool) (x T) {
	if c.tryDecode(v, unsafe.Pointer(&x)) || c == nothingCodec {
		return x
	}
	p, d := new(T), newDecoder(s)
	d.Free = !metered
	if m := d.decode(c, v, unsafe.Pointer(p)); m != nil {
		s.Fail(m)
	}
	return *p
}

func (c *codec) refuse(v Value) *walk.Mismatch {
	return walk.Mismatchf("want %s, got %s", c.name(), walk.Describe(v))
}

// decode converts v into the zero value at p.
func (d *decoder) decode(c *codec, v Value, p unsafe.Pointer) *walk.Mismatch {
	if c.kind != kindValue && c.kind != kindHandle && c.kind != kindFunc {
		v = d.resolve(v)
	}
	switch b := bindingOf(v); {
	case c.kind == kindValue:
		d.chargeText(v)
		x := d.s.Export(v)
		if *(*api.Value)(p) = api.Value(x); x.IsCopy() {
			d.recordAllocation(unsafe.Pointer(unsafe.StringData(x.Text())), int64(len(x.Text())))
		} else {
			d.recordAllocation(unsafe.Pointer(x.Handle()), host.HandleSize)
		}
		return nil
	case c.kind == kindDocument:
		return d.toDocument(v, p)
	case c.kind == kindJSON && !v.IsNil():
		text, m := d.json(v)
		*(*[]byte)(p) = text
		d.recordBytesAllocation(text)
		return m
	case v.IsNil() || v == object.Null:
		// A nil function would pass for a callback, and panic when the host calls it.
		if k := c.typ.Kind(); k == reflect.Pointer || k == reflect.Interface || k == reflect.Slice || k == reflect.Map || k == reflect.Func && d.storing {
			return nil
		}
		return c.refuse(v)
	case v.Tag == object.TagString && c.parses:
		d.chargeText(v)
		return c.unmarshalText(v, v.Str().Text(), p)
	case d.validating && c.unmarshals && (b == nil || b.codec != c):
		return d.unmarshalJSON(c, v, p)
	case d.validating && c.parses && c.kind == kindScalar && v.Tag <= object.TagFloat:
		return c.unmarshalText(v, exactText(d.s.Canonical(v)), p)
	case b != nil:
		if done, m := d.fromView(c, v, p); done {
			return m
		}
	case luajson.IsDocument(v) && c.kind != kindHandle && c.kind != kindSeq:
		return d.fromDocument(c, luajson.Text(d.s.State, v), p)
	case c.kind >= kindStruct && c != recordCodec && c != listCodec && c != mapCodec && luajson.IsDecoded(d.s.State, v):
		// Otherwise a duration would be taken for seconds. If the script has put in what
		// JSON cannot have, such as a function, it is an ordinary table.
		text, m := d.json(v)
		if m != nil {
			break
		}
		return d.fromDocument(c, string(text), p)
	}
	switch c.kind {
	case kindScalar:
		if c.scalar.Store(p, v) {
			return nil
		}
	case kindString, kindBytes:
		if v.Tag != object.TagString {
			break
		}
		if d.chargeText(v); c.kind == kindString {
			*(*string)(p) = d.text(v)
		} else {
			*(*[]byte)(p) = []byte(v.Str().Text())
			d.recordBytesAllocation(*(*[]byte)(p))
		}
		return nil
	case kindNumber:
		if text, m := d.json(v); v.IsNumber() && m == nil {
			*(*string)(p) = string(text)
			return nil
		}
	case kindDuration:
		return decodeDuration(c, v, (*time.Duration)(p))
	case kindHandle:
		if vm.TypeOf(v) == c.tag {
			*(*host.HandleRef)(p) = d.handle(v).Ref()
			return nil
		}
	case kindFunc:
		if d.s != nil && (v.Tag == object.TagFunction || !d.s.Metamethod(v, object.EventCall).IsNil()) {
			c.valueAt(p).Set(callee{d.handle(v), d.token}.as(c))
			return nil
		}
	case kindPointer:
		if c.elem.kind == kindPointer && c.elem.typ.Name() != "" {
			break // it may point to its own type
		}
		d.Charge(int64(c.elem.typ.Size()))
		target := c.elem.alloc()
		d.recordAllocation(target, int64(c.elem.typ.Size()))
		*(*unsafe.Pointer)(p) = target
		return d.decode(c.elem, v, target)
	case kindInterface:
		return d.toInterface(c, v, p)
	case kindSeq:
		if vm.TypeOf(v) == object.TagTable {
			v = luajson.Flatten(&d.Meter, v).Value()
		}
		return d.toSeq(c, v, p)
	case kindStruct, kindSlice, kindArray, kindMap:
		// One struct is no other, however alike they are.
		b := bindingOf(v)
		if vm.TypeOf(v) == object.TagTable && !c.atomic && (b == nil || b.codec.kind != kindStruct || c.kind == kindMap) {
			return d.fromTable(c, luajson.Flatten(&d.Meter, v), p)
		}
	}
	return c.refuse(v)
}

// resolve returns what has the contents of v: the view that it forwards to, or the table
// of a view that is the script's own. A result that is stored becomes that.
func (d *decoder) resolve(v Value) Value {
	for {
		v = object.Forwarded(v)
		b := bindingOf(v)
		if b == nil || b.access != owned && !(d.storing && (b.access == result || v.Userdata().Small&object.Returned != 0)) {
			return v
		}
		v = viewOf(d.s, v).copyOnWrite()
	}
}

func (c *codec) unmarshalText(v Value, text string, p unsafe.Pointer) *walk.Mismatch {
	if c.typ == reflect.TypeFor[time.Time]() {
		t, ok := ParseTime(text)
		if !ok {
			return walk.Mismatchf(`%s (write a time as "2026-01-31T09:00:00Z", or a date as "2026-01-31")`, c.refuse(v).Problem)
		}
		*(*time.Time)(p) = t
		return nil
	}
	return c.blame(v, reflect.NewAt(c.typ, p).Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)))
}

// ParseTime reads a time in the form of RFC 3339, or a date, which starts at midnight UTC.
func ParseTime(text string) (t time.Time, ok bool) {
	const longest = 64
	layout := time.RFC3339
	if len(text) > longest {
		return t, false
	} else if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	t, err := time.Parse(layout, text)
	return t, err == nil
}

// blame returns the error of a method that would not take v as a c, or nil.
func (c *codec) blame(v Value, err error) *walk.Mismatch {
	if err == nil {
		return nil
	}
	return &walk.Mismatch{Problem: c.refuse(v).Problem + ": " + err.Error(), Cause: err}
}

func (d *decoder) chargeText(v Value) {
	if v.Tag == object.TagString {
		d.Charge(int64(v.Str().Len))
	}
}

func (d *decoder) handle(v Value) *host.Handle {
	d.Charge(host.HandleSize)
	h := d.s.NewHandle(v)
	d.recordAllocation(unsafe.Pointer(h), host.HandleSize)
	return h
}

func decodeDuration(c *codec, v Value, p *time.Duration) *walk.Mismatch {
	if d, ok := vm.ToDuration(v); ok {
		*p = d
		return nil
	} else if v.Tag == object.TagString {
		if d, err := time.ParseDuration(v.Str().Text()); err == nil {
			*p = d
			return nil
		}
	}
	return walk.Mismatchf(`want %s (seconds, or text such as "1m30s"), got %s`, c.name(), walk.Describe(v))
}

var listCodec, recordCodec, mapCodec, nothingCodec *codec

func init() {
	listCodec, recordCodec, mapCodec = codecFor[[]any](), codecFor[map[string]any](), codecFor[map[any]any]()
	nothingCodec = codecFor[struct{}]()
}

// toInterface gives v the Go type that is natural to it.
func (d *decoder) toInterface(c *codec, v Value, p unsafe.Pointer) *walk.Mismatch {
	var x any
	if d.s != nil {
		v = d.s.Canonical(v)
	}
	d.Charge(16)
	d.chargeText(v)
	switch {
	case c.typ == errorType && v.Tag == object.TagString:
		*(*error)(p) = errors.New(d.text(v))
		return nil
	case c.typ.NumMethod() > 0:
		return c.refuse(v)
	case v.Tag <= object.TagTrue:
		x = v.Truthy()
	case v.Tag == object.TagInt:
		x = v.Int()
	case v.Tag == object.TagFloat:
		x = object.BoxFloat(v.Float())
	case v.Tag == object.TagString:
		x = d.text(v)
	case vm.TypeOf(v) == object.TagTable:
		t := luajson.Flatten(&d.Meter, v)
		natural := [...]*codec{walk.Record: recordCodec, walk.List: listCodec, walk.Mixed: mapCodec}[d.LayoutOf(t)]
		held := natural.alloc()
		if m := d.fromTable(natural, t, held); m != nil {
			return m
		}
		x = natural.valueAt(held).Interface()
	case !d.noHandles:
		x = api.Value(d.handle(v).Value())
	}
	*(*any)(p) = x
	return nil
}

// exactText returns the text of a boolean or a number, with all the digits that a float needs.
func exactText(v Value) string {
	if v.Tag == object.TagFloat && number.NeedsDigits(v.Float()) {
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	}
	return walk.Literal(v)
}
