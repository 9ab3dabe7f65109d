package bind

import (
	"fmt"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// An access says what a script may do to a Go value.
type access uint8

const (
	readOnly access = iota
	readWrite
	// result is for a slice or a map that becomes owned when the script writes to it.
	result
	// owned is for the script's own copy, in a table.
	owned
	numAccesses
)

// A variant tells apart the classes of one type.
type variant struct {
	access access
	// byPlace is set if the Addr of a map is that of its place. See view_map.go.
	byPlace bool
}

// classSlots holds the classes of one type.
type classSlots [2 * numAccesses]atomic.Pointer[object.Class]

func (slots *classSlots) of(v variant) *atomic.Pointer[object.Class] {
	if v.byPlace {
		return &slots[numAccesses+v.access]
	}
	return &slots[v.access]
}

// A binding is this package's part of the object.Class of a Go type. The first Members
// of the class are the fields of the codec, in order.
type binding struct {
	vm.Metatables
	variant
	codec *codec
	name  *object.String // kept for the class's __name
	// onUnknownKey and onUnknownStore are the host's __index and __newindex, or nil.
	onUnknownKey, onUnknownStore *Function

	types    *Types
	builtins []*vm.Builtin // kept for the class, if types is not nil
}

// TypeName implements object.Binding.
func (b *binding) TypeName() string { return b.name.Text() }

// bindingOf returns the binding of v if it is a view of a Go value, and else nil.
func bindingOf(v Value) *binding {
	if c := object.ClassOf(v); c != nil {
		b, _ := c.Binding.(*binding)
		return b
	}
	return nil
}

func (b *binding) mode() mode {
	if b.access == readWrite {
		return writable
	}
	return 0
}

// class returns the class of c's views.
func (c *codec) class(s *host.Isolate, a access) *object.Class {
	return typesOf(s).class(c, variant{access: a})
}

// placeClass returns the class of c's views whose Addr is that of a place.
func (c *codec) placeClass(s *host.Isolate, a access) *object.Class {
	return typesOf(s).class(c, variant{a, c.kind == kindMap})
}

// placeIdentity returns the Identity of the classes of whatever is registered at a place of the type c.
func (c *codec) placeIdentity() uintptr {
	switch c.kind {
	case kindInterface, kindPointer:
		return cellClass.Identity
	case kindMap:
		return heap.AddressOf(c.unnamed) + 1
	}
	return heap.AddressOf(c.unnamed)
}

func (c *codec) markerClass() *object.Class { return &c.marker }

func (c *codec) normalize(v variant) variant {
	if c.kind == kindOpaque || c.atomic || v.access == result && c.kind != kindSlice && c.kind != kindMap {
		v.access = readOnly
	}
	return v
}

var classesMu sync.Mutex

func (t *Types) class(c *codec, v variant) (class *object.Class) {
	if class = t.slots(c).of(c.normalize(v)).Load(); class == nil {
		t.build(func(cb classBuilder) { class = cb.build(c, v) })
	}
	return class
}

// build lets f make classes.
func (t *Types) build(f func(cb classBuilder)) {
	classesMu.Lock()
	defer classesMu.Unlock()
	// Classes refer to each other, so none is published until all are complete.
	made := classBuilder{t, map[*atomic.Pointer[object.Class]]*object.Class{}}
	f(made)
	for slot, class := range made.classes {
		slot.Store(class)
	}
}

type classBuilder struct {
	types   *Types
	classes map[*atomic.Pointer[object.Class]]*object.Class
}

func (cb classBuilder) build(c *codec, v variant) *object.Class {
	v = c.normalize(v)
	slot := cb.types.slots(c).of(v)
	if class := slot.Load(); class != nil {
		return class
	} else if class := cb.classes[slot]; class != nil {
		return class
	}
	b := &binding{variant: v, codec: c, name: object.Static(c.name()), types: cb.types}
	isContainer := c.kind == kindSlice || c.kind == kindArray || c.kind == kindMap
	class := &object.Class{
		Identity: heap.AddressOf(c.unnamed), TypeBit: c.unnamed.typeBit, Binding: b, ColonOnly: isContainer,
		// A struct that shows none of its fields is no table: a copy of its pairs would lose it.
		IsTable:   isContainer || c.kind == kindStruct && !c.atomic && (len(c.fields) > 0 || c.typ.NumField() == 0),
		NullItems: isContainer && c.kind != kindMap && c.elem.holdsJSON(),
		Unstable:  c == listCodec || c == recordCodec,
	}
	if cb.classes[slot] = class; v.byPlace {
		class.Identity = c.placeIdentity()
	}
	class.Copy = cb.copyLayout(c)
	class.Events[object.EventIndex], class.Events[object.EventNewIndex] = viewIndex, viewNewIndex
	if class.Events[object.EventEq] = viewEqual; class.IsTable {
		class.Events[object.EventLen], class.Events[object.EventPairs] = vm.TabularLen, viewPairs
	}
	var members []object.Member
	switch {
	case v.access == owned:
	case c.kind == kindStruct:
		for _, f := range c.fields {
			member := object.Member{Key: f.key}
			if len(f.embeddings) == 0 {
				member.Place = cb.place(f.codec, v.access)
				member.Offset = f.offset
			}
			members = append(members, member)
		}
	case c.kind == kindSlice:
		class.Sequence, class.ItemSize, class.Item = object.GoSlice, c.elem.typ.Size(), cb.place(c.elem, v.access)
	case c.kind == kindArray:
		class.Sequence, class.ItemSize, class.Item = object.GoArray, c.elem.typ.Size(), cb.place(c.elem, v.access)
		class.Len = int64(c.typ.Len())
	case c.kind == kindMap:
		class.Item = cb.heldPlace(c.elem, v.access)
	}
	if pointer := reflect.PointerTo(c.typ); pointer.Implements(errorType) || pointer.Implements(reflect.TypeFor[fmt.Stringer]()) {
		class.Events[object.EventToString] = viewToString
	}
	declared := cb.types.declared(c)
	members = append(members, b.declare(class, declared)...)
	b.addEquals(class, declared)
	if c.kind != kindOpaque {
		members = append(members, b.methods(declared)...)
	}
	if isKey := c.key != nil && !c.key.parses && (c.key.kind == kindString || c.key.kind == kindScalar); isKey && !v.byPlace {
		class.Item.Writable = class.Item.Writable && b.onUnknownStore == nil
		if class.Map = object.NewMapType(c.key.scalar, &class.Item); class.Map != nil {
			class.Map.Answers = b.onUnknownKey != nil
		}
	}
	class.ByAddress = (c.kind == kindStruct || c.kind == kindOpaque) && !c.atomic && v.access != owned && class.Events[object.EventEq] == viewEqual
	if c.atomic {
		class.Hash, class.Equal = c.hash, c.equal
	}
	class.Events[object.EventName] = b.name.Value()
	class.SetMembers(members)
	return class
}

// declared returns the members that c has besides its fields and methods, metamethods included.
func (t *Types) declared(c *codec) map[string]any {
	declared := map[string]any{}
	if c.kind == kindOpaque {
		maps.Copy(declared, reflect.New(c.typ).Interface().(Opaque).LuaMembers())
	} else if c.typ == timeType {
		maps.Copy(declared, timeOperators)
		declared["__sub"] = subtractFromTime()
	}
	maps.Copy(declared, t.membersOf(c))
	return declared
}

// copied reports whether reading a field or an item of the type c makes a copy.
func (c *codec) copied(writable bool) bool { return c.atomic && (writable || c.typ.Comparable()) }

// equal is Go's == for the values at p and q, but false where that would panic. Times go
// by their instants, as scripts compare them: a zone and a monotonic reading do not outlast a save.
func (c *codec) equal(p, q unsafe.Pointer) bool {
	if c.typ == timeType {
		return (*time.Time)(p).Round(0).Equal(*(*time.Time)(q))
	}
	x, y := c.valueAt(p), c.valueAt(q)
	return x.Comparable() && y.Comparable() && x.Equal(y)
}

var hashSeed = maphash.MakeSeed()

// hash agrees with equal.
func (c *codec) hash(p unsafe.Pointer) uintptr {
	if c.typ == timeType {
		return uintptr(maphash.Comparable(hashSeed, (*time.Time)(p).UnixNano()))
	} else if !c.equal(p, p) {
		return uintptr(p)
	}
	return uintptr(maphash.Comparable(hashSeed, c.valueAt(p).Interface()))
}

// place says how both tiers reach a field or an item of the type c, in a value with the access a.
func (cb classBuilder) place(c *codec, a access) object.Place {
	writable := a == readWrite
	if a == result && (c.kind == kindSlice || c.kind == kindMap) {
		return object.Place{Form: object.Indirect}
	} else if c.kind == kindInterface && c.typ != errorType {
		return object.Place{Form: object.Interface, Writable: writable && c.typ.NumMethod() == 0, Held: cb.types.heldTypes(c, a)}
	} else if !writable {
		a = readOnly
	}
	switch {
	case c.kind == kindScalar:
		return object.Place{Form: object.Plain, Scalar: c.scalar, Writable: writable}
	case c.kind == kindString:
		return object.Place{Form: object.Text, Writable: writable && !c.parses}
	case c.kind == kindMap && !(writable && c.hasPointerMethods):
		return object.Place{Form: object.Map, Class: cb.build(c, variant{access: a})}
	case c.embedded != nil && c.copied(writable):
		return object.Place{Form: object.Atomic, Class: cb.build(c, variant{access: readOnly}), Writable: writable}
	case c.kind >= kindStruct && !c.copied(writable):
		return object.Place{Form: object.Inline, Class: cb.build(c, variant{a, c.kind == kindMap}), Writable: writable && c.embedded != nil && c.parts == 1}
	case c.kind == kindPointer && c.elem.kind >= kindStruct && !(c.elem.atomic && writable):
		return object.Place{Form: object.Pointer, Writable: writable, Class: cb.build(c.elem, variant{a, c.elem.kind == kindMap})}
	}
	return object.Place{Form: object.Indirect}
}

// heldPlace is place for a value that has no address, as a map or an interface holds it.
// Whatever needsAddress is left to the metamethods.
func (cb classBuilder) heldPlace(c *codec, a access) object.Place {
	if c.kind >= kindStruct && (c.kind != kindMap || a == readWrite && c.hasPointerMethods) || c.kind == kindPointer && c.elem.kind == kindMap {
		return object.Place{Form: object.Indirect}
	}
	place := cb.place(c, a)
	place.NonEmpty = c == recordCodec && a == readWrite
	return place
}

// heldTypes returns the types in one place of the interface type c, of which none is known yet.
func (t *Types) heldTypes(c *codec, a access) *object.HeldTypes {
	return &object.HeldTypes{Describe: func(x object.Words) (place object.Place) {
		switch typ := c.valueAt(unsafe.Pointer(&x)).Elem().Type(); typ {
		case reflect.TypeFor[float64]():
			place.Form = object.BoxedFloat
		case reflect.TypeFor[*Function]():
		default:
			held := codecOf(typ)
			t.build(func(cb classBuilder) { place = cb.heldPlace(held, a) })
		}
		return place
	}}
}

func constant(name string, v Value) object.Member {
	return object.Member{Key: object.Static(name), Place: object.Place{Form: object.Constant, Value: v}}
}

// checkMember returns what is wrong with x as the member of c called name, or nil.
func checkMember(c *codec, name string, x any) error {
	_, isText := x.(string)
	_, isFunction := x.(*Function)
	switch r := reflect.ValueOf(x); {
	case isText && name == "__name":
	case !isFunction && (r.Kind() != reflect.Func || r.IsNil()):
		return fmt.Errorf("member %s of %s is %T, want a function", name, c.name(), x)
	case strings.HasPrefix(name, "__") && !slices.ContainsFunc(hostEvents, func(e object.Event) bool { return e.Key().Text() == name }):
		return fmt.Errorf("member %s of %s is not a metamethod that a Go type can have", name, c.name())
	case c.fieldAt[name] != nil:
		return fmt.Errorf("member %s of %s has the name of a field", name, c.name())
	}
	return nil
}

// declare gives class the metamethods among declared, and returns the other members.
func (b *binding) declare(class *object.Class, declared map[string]any) (members []object.Member) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		x := declared[name]
		if err := checkMember(b.codec, name, x); err != nil {
			panic(err)
		} else if text, ok := x.(string); ok {
			b.name = object.Static(text)
			continue
		}
		f, ok := x.(*Function)
		if !ok {
			f = functionOf(x, b.mode())
		}
		// These two stand behind the fields of a type that has any.
		switch e := slices.IndexFunc(hostEvents, func(e object.Event) bool { return e.Key().Text() == name }); {
		case e < 0:
			members = append(members, constant(name, b.permanent(name, b.forItsOwnAccess(f))))
		case name == "__index" && b.codec.kind != kindOpaque:
			b.onUnknownKey = b.forItsOwnAccess(f)
		case name == "__newindex" && b.codec.kind != kindOpaque:
			b.onUnknownStore = f
		case name == "__eq":
			class.Events[object.EventEq] = b.permanent(name, b.amongItsOwn(f))
		default:
			class.Events[hostEvents[e]] = b.permanent(name, b.forItsOwnAccess(f))
		}
	}
	return members
}

// forItsOwnAccess keeps a member of a writable value, whose results are writable, from
// opening up a read-only one: a script can fetch it from the first and call it on the second.
func (b *binding) forItsOwnAccess(f *Function) *Function {
	if b.access != readWrite {
		return f
	}
	return &Function{leaf: f.leafIf(opensNothing), run: func(s *host.Isolate) vm.Results {
		n := f.run(s)
		if slices.ContainsFunc(s.Args(), isReadOnly) {
			for i := range max(int(n), 0) {
				s.Results(int(n))[i] = asReadOnly(s, s.Results(int(n))[i])
			}
		}
		return n
	}}
}

// isReadOnly reports whether v is a view through which writable data could be reached.
func isReadOnly(v Value) bool {
	b := bindingOf(object.Forwarded(v))
	return b != nil && b.access != readWrite && !b.codec.atomic && (v.Tag != object.TagUserdata || v.Userdata().Small&object.Copied == 0 || b.codec.shares)
}

// asReadOnly returns the read-only view of what v is a writable one of, and else v.
func asReadOnly(s *host.Isolate, v Value) Value {
	b := bindingOf(v)
	if b == nil || b.access != readWrite {
		return v
	}
	u := v.Userdata()
	if u.Small&object.Copied != 0 {
		return b.codec.copyToLua(s, viewOf(s, v).value(), made)
	}
	return s.View(typesOf(s).class(b.codec, variant{readOnly, b.byPlace}), u.Pointer(), u.Owner).Value()
}

// amongItsOwn makes an __eq answer false, not fail, for an operand of another type.
func (b *binding) amongItsOwn(eq *Function) *Function {
	return &Function{leaf: eq.leafIf(b.takesTwoOfItsOwn), run: func(s *host.Isolate) vm.Results {
		if x, y := bindingOf(s.Arg(1)), bindingOf(s.Arg(2)); x == nil || y == nil || x.codec != b.codec || y.codec != b.codec {
			return s.Return1(object.False)
		}
		return eq.run(s)
	}}
}

// hostEvents are the metamethods that a Go type can have. Views come and go, so a
// __gc would mean nothing.
var hostEvents = func() (events []object.Event) {
	for e := range object.EventGC {
		events = append(events, e)
	}
	return append(events, object.EventPairs, object.EventToString)
}()
