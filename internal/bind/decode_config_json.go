package bind

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// encoding/json and an UnmarshalJSON write through whatever maps, slices and pointers they
// find, so neither may be given the defaults as they are.

// mergeDecoded is mergeJSON for a table that json.decode has made. It reports false if v is
// none, or has a fault, and so needs a second look as a table, whose errors have lines.
func (m *merger) mergeDecoded(c *codec, v Value, p unsafe.Pointer) bool {
	if c == recordCodec || c == listCodec || c == mapCodec || !luajson.IsDecoded(m.s.State, v) {
		return false
	}
	text, f := m.json(v)
	return f == nil && m.mergeJSON(c, string(text), p) == nil
}

// mergeJSON decodes text into a zero value, and copies to p the parts of that which text names.
func (m *merger) mergeJSON(c *codec, text string, p unsafe.Pointer) *walk.Mismatch {
	decoded := c.alloc()
	f := m.fromDocument(c, text, decoded)
	if f == nil {
		m.overlay(c, gjson.Parse(text), decoded, p)
	}
	return f
}

// overlay lays the value at from, which doc has been decoded into, over the one at to.
func (m *merger) overlay(c *codec, doc gjson.Result, from, to unsafe.Pointer) {
	source := c.valueAt(from)
	m.Spend(1 + int64(len(doc.Raw)/walk.ScannedPerStep)) // each level reads it again
	switch {
	case doc.Type == gjson.Null && !canBeNil(c.typ):
	case doc.Type != gjson.JSON || c.unmarshals || !c.isMerged() || c.kind == kindInterface:
		c.valueAt(to).Set(source)
	case c.kind == kindPointer:
		m.overlay(c.elem, doc, source.UnsafePointer(), m.ownTarget(c, to))
	case c.kind == kindStruct:
		m.overlayStruct(c, doc, from, to)
	case c.kind == kindMap && (c.key.kind != kindString || c.key.parses): // only encoding/json knows the keys
		addMissing(source, c.valueAt(to))
		c.valueAt(to).Set(source)
	case c.kind == kindMap:
		own := m.ownMap(c, to)
		for name, member := range doc.ForEach {
			key, elem := reflect.ValueOf(luajson.Unquote(name.Raw)).Convert(c.key.typ), c.elem.alloc()
			if old := own.MapIndex(key); old.IsValid() {
				c.elem.valueAt(elem).Set(old)
			}
			if decoded := source.MapIndex(key); decoded.IsValid() {
				m.under(nil, m.s.NewString(key.String()), func() { m.overlay(c.elem, member, c.elem.copyOf(decoded), elem) })
				own.SetMapIndex(key, c.elem.valueAt(elem))
			}
		}
	default:
		// The items have no defaults, but may have required fields.
		i := 0
		for _, item := range doc.ForEach {
			if i++; i <= source.Len() && c.elem.isMerged() {
				at := source.Index(i - 1).Addr().UnsafePointer()
				m.under(nil, object.Int(int64(i)), func() { m.overlay(c.elem, item, c.elem.copyOf(source.Index(i-1)), at) })
			}
		}
		c.valueAt(to).Set(source)
	}
}

func (m *merger) overlayStruct(c *codec, doc gjson.Result, from, to unsafe.Pointer) {
	given := make([]bool, len(c.fields))
	for key, member := range doc.ForEach {
		name := luajson.Unquote(key.Raw)
		i := slices.IndexFunc(c.fields, func(f field) bool { return !f.flattened && f.jsonName == name })
		if i < 0 {
			i = slices.IndexFunc(c.fields, func(f field) bool { return !f.flattened && strings.EqualFold(f.jsonName, name) })
		}
		if i < 0 || c.fields[i].in(from, false) == nil {
			continue
		}
		f := &c.fields[i]
		given[i] = member.Type != gjson.Null
		m.under(nil, f.key.Value(), func() { m.overlay(f.codec, member, f.in(from, false), m.ownField(f, to)) })
	}
	for i := range c.fields {
		if !given[i] && !c.fields[i].flattened {
			m.leftOut(&c.fields[i], nil, to, nil)
		}
	}
}

// addMissing replaces the map x with a copy that also has the other keys of defaults.
func addMissing(x, defaults reflect.Value) {
	if defaults.Len() == 0 {
		return
	}
	both := reflect.MakeMap(x.Type())
	for _, from := range [...]reflect.Value{defaults, x} {
		for key, elem := range from.Seq2() {
			both.SetMapIndex(key, elem)
		}
	}
	x.Set(both)
}

// setAside readies x for an UnmarshalJSON: it keeps its defaults, but shares no memory with
// them. What cannot be copied is cleared, and restore puts it back unless it has been set.
func setAside(x reflect.Value, depth int) (restore func()) {
	const maxDepth = 8 // of pointers, which may form a cycle
	isRecord := func(t reflect.Type) bool { return len(codecOf(t).fields) > 0 }
	switch t := x.Type(); {
	case x.IsZero() || !hasReferences(t):
		return func() {}
	case t.Kind() == reflect.Pointer && isRecord(t.Elem()) && depth < maxDepth:
		own := reflect.New(t.Elem())
		own.Elem().Set(x.Elem())
		x.Set(own)
		return setAside(own.Elem(), depth+1)
	case isRecord(t):
		var fields []func()
		for _, f := range x.Fields() {
			fields = append(fields, setAside(reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem(), depth)) // unexported ones too
		}
		return func() {
			for _, restore := range fields {
				restore()
			}
		}
	}
	saved := reflect.New(x.Type()).Elem()
	saved.Set(x)
	x.SetZero()
	return func() {
		if x.IsZero() {
			x.Set(saved)
		} else if x.Kind() == reflect.Map {
			addMissing(x, saved)
		}
	}
}
