package bind

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/ffi"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A kind is a family of Go types that convert alike.
type kind uint8

const (
	kindUnsupported kind = iota
	kindScalar
	kindString
	kindBytes
	kindDuration
	kindNumber // json.Number
	kindValue  // api.Value
	kindHandle // api.Table and its kin
	kindInterface
	kindPointer
	kindFunc
	kindSeq // iter.Seq and iter.Seq2
	kindJSON
	kindDocument
	kindModule
	kindYield
	kindWrapper // Ref and Copy

	// The rest become views.

	kindStruct
	kindOpaque
	kindSlice
	kindArray
	kindMap
)

// A codec is what is known of a Go type. It is immutable, and lives as long as the process.
type codec struct {
	typ    reflect.Type
	kind   kind
	scalar object.Scalar
	tag    object.Tag // of a kindHandle
	// word is the tag of the Lua values whose Bits are the Go value, or TagDead.
	word object.Tag
	// parses is set if the type is an encoding.TextUnmarshaler, unmarshals if it is a
	// json.Unmarshaler, and marshals if encoding/json leaves its encoding to a method.
	parses, unmarshals, marshals bool
	hasPointerMethods            bool
	// atomic is set for a time or an opaque value type, which scripts treat as they
	// do a number: it never changes under them.
	atomic bool
	// grows is set if the type holds a string, a slice or a map, not through a pointer.
	grows bool
	// growing is the fields of a struct that make it so.
	growing []part
	// shares is set if a copy of a value leads to memory that a script could write.
	shares bool

	// embedded is the parts of a type whose copies are embedded in their views.
	embedded []goabi.Part

	// unnamed is that of the same slice or map without a name, and else the codec itself. A value of
	// one type is a value of all that have the same.
	unnamed *codec
	// typeBit is that of its classes, if it is its own unnamed.
	typeBit object.TypeBit

	key, elem *codec
	fields    []field
	fieldAt   map[string]*field

	// inline is the fields of a struct in which something can be registered, and parts
	// the number of places in a value at which something can.
	inline []part
	parts  int64

	classes    classSlots
	marker     object.Class
	zeroMap    any
	nilPointer any               // to the type
	signature  func() *signature // of a kindFunc
}

type part struct {
	offset uintptr
	codec  *codec
}

// countParts completes c's inline and parts.
func (c *codec) countParts() int64 {
	switch {
	case c.parts > 0 || c.atomic && c.typ.Comparable():
	case c.kind == kindArray:
		c.parts = 1 + int64(c.typ.Len())*c.elem.countParts()
	case c.kind >= kindStruct || c.kind == kindPointer || c.kind == kindInterface:
		c.parts = 1
		c.inline = slices.DeleteFunc(c.inline, func(p part) bool { return p.codec.countParts() == 0 || p.codec.typ.Size() == 0 })
		for _, p := range c.inline {
			c.parts += p.codec.parts
		}
	}
	return c.parts
}

// holdsJSON reports whether a nil of the type c is a null of JSON.
func (c *codec) holdsJSON() bool {
	return c.kind == kindJSON || c.kind == kindInterface && c.typ.NumMethod() == 0
}

// A field is a field of a struct, or of one that it embeds.
type field struct {
	name  string
	key   *object.String
	codec *codec
	// embeddings are the embedded pointers on the way to the struct in which it is at offset.
	embeddings []embedding
	offset     uintptr
	// flattened is set for an embedded struct, whose own fields stand for it in tables.
	flattened bool
	// required says that a configuration must set it.
	required bool
	jsonName string // as encoding/json has it
}

type embedding struct {
	offset uintptr
	to     reflect.Type
}

// in returns the address of f in the struct at p. It makes the embedded structs
// on the way if create is set, and otherwise returns nil if one is missing.
func (f *field) in(p unsafe.Pointer, create bool) unsafe.Pointer {
	for _, h := range f.embeddings {
		next := (*unsafe.Pointer)(unsafe.Add(p, h.offset))
		if *next == nil {
			if !create {
				return nil
			}
			*next = reflect.New(h.to).UnsafePointer()
		}
		p = *next
	}
	return unsafe.Add(p, f.offset)
}

// Opaque is ffi.Opaque.
type Opaque interface{ LuaMembers() map[string]any }

var (
	timeType     = reflect.TypeFor[time.Time]()
	errorType    = reflect.TypeFor[error]()
	opaqueType   = reflect.TypeFor[Opaque]()
	parserType   = reflect.TypeFor[encoding.TextUnmarshaler]()
	documentType = reflect.TypeFor[ffi.Document]()

	specialKinds = map[reflect.Type]kind{
		reflect.TypeFor[time.Duration]():   kindDuration,
		reflect.TypeFor[api.Value]():       kindValue,
		reflect.TypeFor[json.RawMessage](): kindJSON,
		reflect.TypeFor[json.Number]():     kindNumber,
		reflect.TypeFor[ffi.JSON]():        kindJSON,
		reflect.TypeFor[ffi.Module]():      kindModule,
		reflect.TypeFor[ffi.Yield]():       kindYield,
		reflect.TypeFor[Ref]():             kindWrapper,
		reflect.TypeFor[Copy]():            kindWrapper,
	}
	handleTags = map[reflect.Type]object.Tag{
		reflect.TypeFor[api.Table]():     object.TagTable,
		reflect.TypeFor[api.Function]():  object.TagFunction,
		reflect.TypeFor[api.Coroutine](): object.TagThread,
	}
	scalars = [reflect.UnsafePointer + 1]object.Scalar{
		reflect.Bool: object.GoBool, reflect.Float32: object.GoFloat32, reflect.Float64: object.GoFloat64,
		reflect.Int: object.GoInt64, reflect.Int8: object.GoInt8, reflect.Int16: object.GoInt16,
		reflect.Int32: object.GoInt32, reflect.Int64: object.GoInt64,
		reflect.Uint: object.GoUint64, reflect.Uint8: object.GoUint8, reflect.Uint16: object.GoUint16,
		reflect.Uint32: object.GoUint32, reflect.Uint64: object.GoUint64,
	}
)

var (
	codecs   sync.Map // by reflect.Type
	codecsMu sync.Mutex
)

func codecFor[T any]() *codec { return codecOf(reflect.TypeFor[T]()) }

func codecOf(t reflect.Type) *codec {
	if c, ok := codecs.Load(t); ok {
		return c.(*codec)
	}
	codecsMu.Lock()
	defer codecsMu.Unlock()
	// Types refer to each other, so none is published until all are complete.
	made := codecBuilder{}
	c := made.build(t)
	for _, c := range made {
		c.grows, c.growing = c.holds(growingKinds...), c.growingFields()
		c.shares = c.holds(kindPointer, kindInterface, kindSlice, kindMap, kindFunc, kindSeq) || c.sharesByMethod()
		c.countParts()
		c.embedded = c.embeddedParts()
		c.marker.Identity = c.placeIdentity()
	}
	for t, c := range made {
		codecs.Store(t, c)
	}
	return c
}

// holds reports whether c is of one of the kinds, or has such a field or item in its own memory.
func (c *codec) holds(kinds ...kind) bool {
	return slices.Contains(kinds, c.kind) || c.kind == kindArray && c.elem.holds(kinds...) ||
		slices.ContainsFunc(c.fields, func(f field) bool {
			if len(f.embeddings) > 0 {
				return slices.Contains(kinds, kindPointer)
			}
			return f.codec.holds(kinds...)
		})
}

// sharesByMethod reports whether a method of c, or of a field or item in its own
// memory, may write to memory that copies share and scripts do not see, as those of
// a big.Int do. Immutable types have methods that decode too, so those do not count.
func (c *codec) sharesByMethod() bool {
	if c.kind < kindStruct || c.kind == kindOpaque || c.atomic {
		return false
	}
	for m := range reflect.PointerTo(c.typ).Methods() {
		decodes := strings.HasPrefix(m.Name, "Unmarshal") || m.Name == "GobDecode" || m.Name == "Scan"
		if !decodes && !onlyReads(c.typ, m.Name) && !fromLock(c.typ, m.Name, nil) && hasReferences(c.typ) {
			return true
		}
	}
	return c.kind == kindArray && c.elem.sharesByMethod() ||
		slices.ContainsFunc(c.fields, func(f field) bool { return len(f.embeddings) == 0 && f.codec.sharesByMethod() })
}

// hasReferences reports whether a copy of a t leads to memory that can change.
func hasReferences(t reflect.Type) bool {
	switch k := t.Kind(); {
	case t == timeType || t.PkgPath() == "unique":
		return false
	case k == reflect.Array:
		return hasReferences(t.Elem())
	case k == reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return hasReferences(f.Type) })
	default:
		return k != reflect.String && scalars[k] == object.NoScalar
	}
}

type codecBuilder map[reflect.Type]*codec

func (b codecBuilder) build(t reflect.Type) *codec {
	if c, ok := codecs.Load(t); ok {
		return c.(*codec)
	} else if c := b[t]; c != nil {
		return c
	}
	c := &codec{typ: t, kind: specialKinds[t], tag: handleTags[t]}
	pointer := reflect.PointerTo(t)
	c.nilPointer = reflect.Zero(pointer).Interface()
	c.parses, c.unmarshals = pointer.Implements(parserType), pointer.Implements(reflect.TypeFor[json.Unmarshaler]())
	c.marshals, c.hasPointerMethods = hasMarshaler(pointer), pointer.NumMethod() > t.NumMethod()
	b[t], c.word, c.unnamed = c, object.TagDead, c
	switch k := t.Kind(); {
	case c.kind != kindUnsupported:
	case t.ConvertibleTo(documentType):
		c.kind = kindDocument
	case c.tag != object.TagNil:
		c.kind = kindHandle
	case reflect.PointerTo(t).Implements(opaqueType):
		c.kind, c.atomic = kindOpaque, t.Implements(opaqueType)
	case scalars[k] != object.NoScalar:
		c.kind, c.scalar = kindScalar, scalars[k]
		if c.scalar == object.GoInt64 {
			c.word = object.TagInt
		} else if c.scalar == object.GoFloat64 {
			c.word = object.TagFloat
		}
	case k == reflect.String:
		c.kind = kindString
	case k == reflect.Slice && t.Elem() == reflect.TypeFor[byte]() && !c.parses: // a net.IP is no text
		c.kind = kindBytes
	case k == reflect.Interface:
		c.kind = kindInterface
	case k == reflect.Pointer:
		c.kind, c.elem = kindPointer, b.build(t.Elem())
	case k == reflect.Slice:
		c.kind, c.elem = kindSlice, b.build(t.Elem())
		c.unnamed = b.build(reflect.SliceOf(t.Elem()))
	case k == reflect.Array:
		c.kind, c.elem = kindArray, b.build(t.Elem())
	case k == reflect.Map:
		c.kind, c.key, c.elem = kindMap, b.build(t.Key()), b.build(t.Elem())
		c.zeroMap, c.unnamed = reflect.Zero(t).Interface(), b.build(reflect.MapOf(t.Key(), t.Elem()))
	case k == reflect.Func && t.PkgPath() == "iter":
		c.kind = kindSeq
	case k == reflect.Func:
		c.kind, c.signature = kindFunc, sync.OnceValue(func() *signature { return signatureOf(t, false) })
	case k == reflect.Struct:
		c.kind, c.atomic = kindStruct, t == timeType
		b.addFields(c)
		for f := range t.Fields() {
			if f.IsExported() || f.Anonymous {
				c.inline = append(c.inline, part{f.Offset, b.build(f.Type)})
			}
		}
	}
	if c.kind >= kindStruct && c.unnamed == c {
		c.typeBit = object.NewTypeBit(c.kind == kindStruct)
	}
	return c
}

// addFields lists the fields of a struct in the order of their declaration. As in
// encoding/json, a name goes to the least deeply embedded field, and of several to
// the one with a tag. If that leaves a tie, it goes to none.
func (b codecBuilder) addFields(c *codec) {
	type claim struct{ rank, count int }
	var all []field
	var ranks []int
	claims := map[string]claim{}
	var walk func(outer []reflect.Type, embeddings []embedding, offset uintptr)
	walk = func(outer []reflect.Type, embeddings []embedding, offset uintptr) {
		for f := range outer[len(outer)-1].Fields() {
			name, tagged := fieldName(f)
			inner := pointee(f.Type)
			if name == "" || isLock(inner) {
				continue
			}
			flattened := f.Anonymous && !tagged && !slices.Contains(outer, inner) && b.isRecord(inner)
			if f.IsExported() {
				all = append(all, field{name, object.Static(name), b.build(f.Type), embeddings, offset + f.Offset, flattened, isRequired(f), jsonName(f)})
				rank := 2 * len(outer)
				if tagged {
					rank--
				}
				ranks = append(ranks, rank)
				if old, ok := claims[name]; !ok || rank < old.rank {
					claims[name] = claim{rank, 1}
				} else if rank == old.rank {
					claims[name] = claim{rank, old.count + 1}
				}
			}
			if flattened && inner == f.Type {
				walk(append(slices.Clip(outer), inner), embeddings, offset+f.Offset)
			} else if flattened {
				walk(append(slices.Clip(outer), inner), append(slices.Clip(embeddings), embedding{offset + f.Offset, inner}), 0)
			}
		}
	}
	walk([]reflect.Type{c.typ}, nil, 0)
	for i, f := range all {
		if claims[f.name] == (claim{ranks[i], 1}) {
			c.fields = append(c.fields, f)
		}
	}
	c.fieldAt = make(map[string]*field, len(c.fields))
	for i := range c.fields {
		c.fieldAt[c.fields[i].name] = &c.fields[i]
	}
}

// pointee returns what t points to, or t if it is no pointer.
func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// isLock reports whether t is a sync.Mutex or of its kin. Scripts must not have
// those: a second Lock never returns, and a stray Unlock ends the process.
func isLock(t reflect.Type) bool { return t.PkgPath() == "sync" && t.Name() != "Map" }

// isRecord reports whether t is a struct that scripts see as its fields.
func (b codecBuilder) isRecord(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && b.build(t).kind == kindStruct && t != timeType
}

// fieldName returns what scripts call f, or "" if it is hidden from them.
func fieldName(f reflect.StructField) (name string, tagged bool) {
	for _, key := range [...]string{"lua", "json"} {
		tag := f.Tag.Get(key)
		if tag == "-" {
			return "", true
		}
		if name, _, _ = strings.Cut(tag, ","); name != "" {
			return name, true
		}
	}
	return f.Name, false
}

func isRequired(f reflect.StructField) bool {
	return slices.Contains(strings.Split(f.Tag.Get("lua"), ",")[1:], "required")
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return cmp.Or(name, f.Name)
}

// name returns the type as messages show it.
func (c *codec) name() string {
	return strings.ReplaceAll(c.typ.String(), "interface {}", "any")
}
