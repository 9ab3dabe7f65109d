package bind

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/ffi"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// Wherever JSON meets a Go type, encoding/json does the work. It cannot be stopped or
// limited, so the size of the job is charged first.

func hasMarshaler(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// OwnTable implements luajson.GoValue.
func (b *binding) OwnTable(u *object.Userdata) Value {
	if b.access != owned {
		return object.Nil
	}
	return u.User
}

// Marshal implements luajson.GoValue.
func (b *binding) Marshal(m *walk.Meter, u *object.Userdata) (string, *walk.Mismatch) {
	x, s := b.view(m.State, u).pointer(), sizeEstimator{Meter: m}
	if m := s.value(x.Elem(), 0); m != nil {
		return "", m
	}
	data, err := json.Marshal(x.Interface())
	if err != nil {
		return "", &walk.Mismatch{Problem: err.Error(), Cause: err}
	}
	// A marshaler, a json.RawMessage or a map's keys may have put a key in twice.
	text := luajson.Validate(m.State, string(data))
	if s.hidden {
		text = string(withoutHidden(nil, x.Elem(), gjson.Parse(text)))
	}
	return text, nil
}

// A sizeEstimator visits what encoding/json would encode.
type sizeEstimator struct {
	*walk.Meter
	// hidden is set if there is a field that scripts must not see.
	hidden bool
}

// marshalsItself reports whether encoding/json leaves x to a method.
func marshalsItself(x reflect.Value) bool {
	return codecOf(x.Type()).marshals && (x.CanAddr() || hasMarshaler(x.Type()))
}

func isHidden(f reflect.StructField) bool { return f.Tag.Get("lua") == "-" }

// isEncoded reports whether encoding/json looks at the field f.
func isEncoded(f reflect.StructField) bool {
	return f.Tag.Get("json") != "-" && (f.IsExported() || f.Anonymous && pointee(f.Type).Kind() == reflect.Struct)
}

func (s *sizeEstimator) value(x reflect.Value, depth int) (m *walk.Mismatch) {
	c := codecOf(x.Type())
	// The text is held up to three times, and a buffer grows by doubling.
	s.Charge(16)
	switch s.Spend(1); {
	case depth > walk.MaxDepth:
		return walk.Mismatchf("Go value contains itself, or is nested more than %d deep", walk.MaxDepth)
	case c.kind == kindValue || c.kind == kindHandle:
		return walk.Mismatchf("JSON has no function, coroutine or other handle")
	case c.kind == kindString || c.kind == kindBytes || c.kind == kindJSON:
		s.Charge(4 * int64(x.Len()))
		return nil
	case c.kind == kindDocument && x.CanInterface():
		s.Charge(4 * int64(len(ffi.Text(x.Convert(documentType).Interface().(ffi.Document)))))
		return nil
	case c.kind == kindWrapper:
		return s.value(x.Field(0), depth+1)
	case c.kind == kindSlice && s.State.SliceHoles && isCutShort(host.Of(s.State), x):
		return walk.Mismatchf("a %s has a hole at index %d (use table.remove)", c.name(), x.Len()+1)
	case marshalsItself(x):
		return nil
	case c.kind == kindOpaque && x.Kind() == reflect.Struct:
		return walk.Mismatchf("JSON has no %s, which is opaque and has no MarshalJSON", c.name())
	}
	switch x.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !x.IsNil() {
			m = s.value(x.Elem(), depth+btoi(x.Elem().Kind() == reflect.Pointer || x.Elem().Kind() == reflect.Interface))
		}
	case reflect.Slice, reflect.Array:
		for i := 0; i < x.Len() && m == nil; i++ {
			m = s.value(x.Index(i), depth+1)
		}
	case reflect.Map:
		for it := x.MapRange(); m == nil && it.Next(); {
			if m = s.value(it.Key(), depth+1); m == nil {
				m = s.value(it.Value(), depth+1)
			}
		}
	case reflect.Struct:
		for f, field := range x.Fields() {
			if isEncoded(f) && m == nil {
				s.hidden = s.hidden || isHidden(f)
				s.Charge(4 * int64(len(f.Name)))
				m = s.value(field, depth+1)
			}
		}
	}
	return m
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// withoutHidden appends text, which is the JSON of x, without the fields that have the tag
// lua:"-". Otherwise json.encode would show a script what the host has hidden from it.
func withoutHidden(out []byte, x reflect.Value, text gjson.Result) []byte {
	for (x.Kind() == reflect.Pointer || x.Kind() == reflect.Interface) && !x.IsNil() && !marshalsItself(x) {
		x = x.Elem()
	}
	if x.IsValid() && codecOf(x.Type()).kind == kindWrapper {
		return withoutHidden(out, x.Field(0), text)
	}
	if text.Type != gjson.JSON || !x.IsValid() || marshalsItself(x) || codecOf(x.Type()).kind == kindJSON {
		return append(out, text.Raw...)
	}
	members := map[string]jsonMember{}
	switch x.Kind() {
	case reflect.Struct:
		addMembers(members, x, 0, false)
	case reflect.Map:
		// Only encoding/json knows what it makes of a key.
		for key, value := range x.Seq2() {
			single := reflect.MakeMap(reflect.MapOf(key.Type(), reflect.TypeFor[bool]()))
			single.SetMapIndex(key, reflect.ValueOf(true))
			data, _ := json.Marshal(single.Interface())
			members[luajson.Unquote(string(data[1:len(data)-len(":true}")]))] = jsonMember{value: value}
		}
	}
	out = append(out, text.Raw[0])
	start, i := len(out), 0
	for key, value := range text.ForEach {
		var member jsonMember
		if text.IsArray() {
			member.value, i = x.Index(i), i+1
		} else if member = members[luajson.Unquote(key.Raw)]; member.hidden || !member.value.IsValid() {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if !text.IsArray() {
			out = append(append(out, key.Raw...), ':')
		}
		out = withoutHidden(out, member.value, value)
	}
	return append(out, text.Raw[len(text.Raw)-1])
}

// A jsonMember is the field that has a name in JSON. The one of the lowest rank wins.
type jsonMember struct {
	value  reflect.Value
	hidden bool
	rank   int
}

func addMembers(members map[string]jsonMember, x reflect.Value, depth int, hidden bool) {
	for f, field := range x.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch inner := reflect.Indirect(field); {
		case !isEncoded(f):
		case f.Anonymous && name == "" && pointee(f.Type).Kind() == reflect.Struct:
			if inner.IsValid() {
				addMembers(members, inner, depth+1, hidden || isHidden(f))
			}
		default:
			member := jsonMember{field, hidden || isHidden(f), 2*depth + btoi(name == "")}
			if name == "" {
				name = f.Name
			}
			if old, taken := members[name]; !taken || member.rank < old.rank {
				members[name] = member
			}
		}
	}
}

// fromDocument decodes text, a JSON object or array, into the zero value at p.
func (d *decoder) fromDocument(c *codec, text string, p unsafe.Pointer) *walk.Mismatch {
	// These count what is in strings too, which errs on the safe side.
	values, objects := int64(1+strings.Count(text, ",")+strings.Count(text, "[")), int64(strings.Count(text, "{")+strings.Count(text, "null"))
	largest := c.largestItem(new([]*codec))
	size := 2*int64(len(text)) + values*min(largest, 32) + objects*largest
	d.Charge(size)
	d.Spend(values)
	decoder, x := json.NewDecoder(strings.NewReader(text)), c.valueAt(p)
	untyped := c == recordCodec || c == listCodec || c.holdsJSON()
	if untyped {
		decoder.UseNumber()
	} else if d.validating {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(x.Addr().Interface()); err != nil {
		return &walk.Mismatch{Problem: err.Error(), Cause: err}
	}
	if untyped {
		floatNumbers(x.Interface())
	}
	if c.kind == kindInterface {
		x = x.Elem()
	}
	if k := x.Kind(); k == reflect.Map || k == reflect.Slice || k == reflect.Pointer {
		p = x.UnsafePointer()
	}
	d.recordAllocation(p, size)
	return nil
}

// toDocument encodes v into the ffi.Document at p. A nil leaves that zero.
func (d *decoder) toDocument(v Value, p unsafe.Pointer) *walk.Mismatch {
	if v.IsNil() {
		return nil
	}
	text, m := d.json(v)
	if m != nil {
		return m
	}
	values := 1 + bytes.Count(text, []byte(",")) + 2*bytes.Count(text, []byte("[")) + 2*bytes.Count(text, []byte("{"))
	size := int64(len(text)) + int64(values)*int64(unsafe.Sizeof(luajson.Node{}))
	d.Charge(size)
	d.Spend(int64(values))
	doc, err := ffi.ParseJSON(text)
	if err != nil {
		return &walk.Mismatch{Problem: err.Error(), Cause: err}
	}
	*(*ffi.Document)(p) = doc
	d.recordAllocation(unsafe.Pointer(ffi.Root(doc)), size)
	return nil
}

// floatNumbers makes each json.Number in x the float64 that encoding/json would have, but
// for an integer that this would round.
func floatNumbers(x any) any {
	switch x := x.(type) {
	case map[string]any:
		for key, v := range x {
			x[key] = floatNumbers(v)
		}
	case []any:
		for i, v := range x {
			x[i] = floatNumbers(v)
		}
	case json.Number:
		if i, err := x.Int64(); err == nil {
			if _, exact := object.Int(i).ExactFloat(); !exact {
				return i
			}
		}
		if f, err := x.Float64(); err == nil {
			return f
		}
	}
	return x
}

// largestItem returns the size of the largest value that decoding into a c can allocate.
func (c *codec) largestItem(seen *[]*codec) (size int64) {
	const emptyMapSize = 48
	if slices.Contains(*seen, c) {
		return 0
	}
	if *seen = append(*seen, c); c.elem != nil {
		size = max(int64(c.elem.typ.Size()), c.elem.largestItem(seen))
	}
	for _, f := range c.fields {
		size = max(size, f.codec.largestItem(seen))
	}
	return max(size, emptyMapSize)
}

// unmarshalJSON converts v by the UnmarshalJSON of c.
func (d *decoder) unmarshalJSON(c *codec, v Value, p unsafe.Pointer) *walk.Mismatch {
	text, m := d.json(v)
	if m != nil {
		return m
	}
	if k := c.typ.Kind(); bytes.Equal(text, []byte("{}")) && (k == reflect.Slice || k == reflect.Array) {
		text = []byte("[]") // an empty table is either
	}
	return c.blame(v, reflect.NewAt(c.typ, p).Interface().(json.Unmarshaler).UnmarshalJSON(text))
}
