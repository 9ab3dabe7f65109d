package bind

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/internal/ffi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// This file and param.go tell what a script will get from a Go type, and what it may give
// for one, before it runs. They follow toLua and decode. The names of members come from the
// classes themselves. A kind of type that they do not know may be anything.

// Statics makes the Statics of an Engine's types, each once. It is safe for concurrent use.
type Statics struct {
	types *Types
	known sync.Map // of *Static, by staticKey
}

type staticKey struct {
	codec *codec
	mode  mode
}

// NewStatics returns the Statics for types, which may be nil.
func NewStatics(types *Types) *Statics { return &Statics{types: types} }

// A Static is what is certain of the Lua values that a Go type converts to. It is immutable.
type Static struct {
	// Tags are those that they can have, but a view that passes for a table has TagTable.
	Tags object.TagSet
	// Module is the members of an ffi.Module whose value is known, or nil.
	Module map[string]any

	of        *Statics
	codec     *codec // no pointer
	mode      mode   // only writable and made
	indirect  bool   // a pointer leads to it
	view      func() *staticView
	signature func() *Signature
}

// A staticView is the members of a Static that is a view.
type staticView struct {
	list     []*Member
	byName   map[string]*Member
	declared map[string]*Static
	equals   *Param
}

// A Member is a field, a method or a declared function of a view.
type Member struct {
	Name string
	*Static
	// Place is what may be stored in a field, and nil for any other member.
	Place *Param
	// Refused is set for a method that the view may not call, as it is read-only.
	Refused bool
}

// A Signature is that of a Go function, as a script calls it.
type Signature struct {
	Params   []Param
	Variadic *Param // or nil
	// IsMethod says that the first of Params is the receiver.
	IsMethod bool
	Results  []*Static
	// Yields is set in place of Results if they are for a generic for, and has its variables.
	Yields []*Static
}

const (
	nilTag     = object.TagSet(1 << object.TagNil)
	boolTags   = object.TagSet(1<<object.TagFalse | 1<<object.TagTrue)
	numberTags = object.TagSet(1<<object.TagInt | 1<<object.TagFloat)
)

// Type returns the Static of a read-only value of the type t.
func (ss *Statics) Type(t reflect.Type) *Static { return ss.static(codecOf(t), 0) }

// Value returns the Static of x as a global or a module. Only an ffi.Module is looked into,
// since the host can change what any other value holds.
func (ss *Statics) Value(x any) *Static {
	switch x := x.(type) {
	case nil, Copy:
		return ss.anything()
	case Ref:
		if x.Target == nil {
			return ss.anything()
		}
		return ss.static(codecOf(reflect.TypeOf(x.Target)), writable)
	case ffi.Module:
		members := map[string]any{}
		maps.Copy(members, x)
		return &Static{Tags: object.TagTable.Set(), Module: members, of: ss, codec: codecFor[ffi.Module]()}
	}
	return ss.Type(reflect.TypeOf(x))
}

func (ss *Statics) anything() *Static { return ss.static(codecFor[any](), 0) }

// function returns the Static of a Go function or a *Function.
func (ss *Statics) function(f any, m mode) *Static {
	if t := reflect.TypeOf(f); t != nil && t.Kind() == reflect.Func {
		return ss.static(codecOf(t), m).present()
	}
	return &Static{Tags: object.TagFunction.Set(), of: ss, codec: codecFor[func()]()}
}

// present returns t without nil.
func (t *Static) present() *Static {
	u := *t
	u.Tags &^= nilTag
	return &u
}

func (ss *Statics) static(c *codec, m mode) *Static {
	key := staticKey{c, m}
	t, ok := ss.known.Load(key)
	if !ok {
		t, _ = ss.known.LoadOrStore(key, ss.build(c, m))
	}
	return t.(*Static)
}

func (ss *Statics) build(c *codec, m mode) *Static {
	t := &Static{of: ss}
	for i := 0; c.kind == kindPointer && i < walk.MaxDepth; i++ {
		c, m, t.Tags, t.indirect = c.elem, m&^made, nilTag, true
	}
	if c.kind != kindSlice && c.kind != kindMap {
		m &^= made
	}
	switch t.codec, t.mode = c, m; {
	case c.scalar == object.GoBool:
		t.Tags |= boolTags
	case c.scalar == object.GoFloat32 || c.scalar == object.GoFloat64 || c.kind == kindDuration:
		t.Tags |= object.TagFloat.Set()
	case c.kind == kindScalar:
		t.Tags |= object.TagInt.Set()
	case c.kind == kindNumber:
		t.Tags |= numberTags | nilTag
	case c.kind == kindString || c.kind == kindBytes:
		t.Tags |= object.TagString.Set()
	case c.typ == errorType:
		t.Tags |= object.TagString.Set() | nilTag
	case c.kind == kindFunc || c.kind == kindSeq:
		t.Tags |= object.TagFunction.Set() | nilTag
		t.signature = sync.OnceValue(t.describeFunction)
	case c.kind >= kindStruct:
		class := t.class()
		if class == nil {
			t.Tags = object.AnyTag
			break
		}
		if t.view = sync.OnceValue(func() *staticView { return t.describeView(class) }); class.IsTable {
			t.Tags |= object.TagTable.Set()
		} else {
			t.Tags |= object.TagUserdata.Set()
		}
	default:
		t.Tags = object.AnyTag
	}
	return t
}

// class returns the class of t's views, or nil if its LuaMembers has a fault. A script that
// meets the type gets that error.
func (t *Static) class() *object.Class {
	defer func() { _ = recover() }()
	return t.of.types.class(t.codec, variant{access: (t.mode &^ made).access()})
}

func (t *Static) describeView(class *object.Class) *staticView {
	c, m, declared := t.codec, t.mode&writable, t.of.types.declared(t.codec)
	v := &staticView{byName: map[string]*Member{}, declared: map[string]*Static{}}
	for name, f := range declared {
		v.declared[name] = t.of.function(f, m)
	}
	if eq, ok := equalityOf(declared); ok {
		v.equals = &Param{of: t.of, codec: eq.operand}
	}
	for _, listed := range class.Members {
		name := listed.Key.Text()
		member := &Member{Name: name, Static: v.declared[name]}
		if f := c.fieldAt[name]; f != nil {
			member.Static, member.Place = t.of.static(f.codec, m), &Param{t.of, f.codec, true}
			if len(f.embeddings) > 0 {
				member.Static = new(*member.Static)
				member.Tags |= nilTag
			}
		} else if method, ok := reflect.PointerTo(c.typ).MethodByName(name); ok && member.Static == nil {
			member.Static, member.Refused = t.method(method), m == 0 && c.readOnlyCall(method) == refused
		} else if member.Static == nil {
			member.Static = t.of.anything()
		}
		v.list, v.byName[name] = append(v.list, member), member
	}
	return v
}

func (t *Static) method(m reflect.Method) *Static {
	return &Static{Tags: object.TagFunction.Set(), of: t.of, codec: codecOf(m.Type), signature: sync.OnceValue(func() *Signature {
		sig := t.of.describe(signatureOf(m.Type, true), t.mode&writable)
		sig.Params, sig.IsMethod = slices.Insert(sig.Params, 0, Param{of: t.of, codec: t.codec}), true
		return sig
	})}
}

func (t *Static) describeFunction() *Signature {
	if t.codec.kind == kindSeq {
		return &Signature{Yields: t.of.yields(t.codec, t.mode)}
	} else if takesValues(t.codec.typ) {
		return nil
	}
	return t.of.describe(t.codec.signature(), t.mode)
}

func (ss *Statics) describe(sig *signature, m mode) *Signature {
	d := new(Signature)
	for _, c := range sig.params {
		d.Params = append(d.Params, Param{of: ss, codec: c})
	}
	if sig.variadic != nil {
		d.Variadic = &Param{of: ss, codec: sig.variadic}
	}
	if len(sig.results) == 1 && sig.results[0].kind == kindSeq {
		d.Yields = ss.yields(sig.results[0], m)
		return d
	}
	for _, c := range sig.results {
		d.Results = append(d.Results, ss.static(c, m|made))
	}
	return d
}

func (ss *Statics) yields(seq *codec, m mode) (list []*Static) {
	for in := range seq.typ.In(0).Ins() {
		list = append(list, ss.static(codecOf(in), m|made))
	}
	return list
}

// GoType returns the Go type, without the pointers that lead to it.
func (t *Static) GoType() reflect.Type { return t.codec.typ }

// Name returns what messages call the type.
func (t *Static) Name() string {
	if t.IsView() {
		return t.class().Binding.TypeName()
	}
	return t.codec.name()
}

// IsView reports whether the values are views.
func (t *Static) IsView() bool { return t.view != nil }

// IsList reports whether the values are views of slices or arrays.
func (t *Static) IsList() bool {
	return t.IsView() && (t.codec.kind == kindSlice || t.codec.kind == kindArray)
}

// IsMap reports whether the values are views of maps.
func (t *Static) IsMap() bool { return t.IsView() && t.codec.kind == kindMap }

// IsResult reports whether the values are lists or maps that become the script's own when
// it writes to them. They then take any key and any value.
func (t *Static) IsResult() bool { return t.mode&made != 0 }

// IsReadOnly reports whether a view refuses all stores.
func (t *Static) IsReadOnly() bool { return t.mode == 0 && t.codec.kind != kindOpaque }

// MayBeStoredTable reports whether a view may be a table that a script has stored in its
// place, and so have that table's metatable.
func (t *Static) MayBeStoredTable() bool {
	return t.mode&writable != 0 && (t.indirect || t.codec.kind == kindSlice || t.codec.kind == kindMap)
}

// Members returns those of a view: its fields, its declared functions and its methods. A
// list or a map shows them only to a call with a colon.
func (t *Static) Members() []*Member { return t.view().list }

// Member returns one of Members, or nil.
func (t *Static) Member(name string) *Member { return t.view().byName[name] }

// Metamethod returns the function that is declared for a view's event e, or nil.
func (t *Static) Metamethod(e object.Event) *Static { return t.view().declared[e.Key().Text()] }

// Equals returns what == converts a view's other operand to, or nil.
func (t *Static) Equals() *Param { return t.view().equals }

// Item returns the Static of the items of a list or the values of a map.
func (t *Static) Item() *Static {
	if k := t.codec.elem.kind; k == kindSlice || k == kindMap {
		return t.of.static(t.codec.elem, t.mode)
	}
	return t.of.static(t.codec.elem, t.mode&writable)
}

// Key returns the Static of the keys of a list or a map.
func (t *Static) Key() *Static { return t.of.static(t.KeyParam().codec, 0) }

// KeyParam returns what a key of a list or a map must convert to.
func (t *Static) KeyParam() Param {
	if t.IsMap() {
		return Param{of: t.of, codec: t.codec.key}
	}
	return Param{of: t.of, codec: codecFor[int]()}
}

// ItemParam returns what may be stored in a list or a map, besides nil.
func (t *Static) ItemParam() Param { return Param{t.of, t.codec.elem, true} }

// Signature returns that of a function, or nil if the values are no functions or take anything.
func (t *Static) Signature() *Signature {
	if t.signature == nil {
		return nil
	}
	return t.signature()
}
