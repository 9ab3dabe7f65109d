package bind

import (
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// The metamethods and raw functions here do for a view what its Class leaves to them.

// A view is a Go value, as a script has it, that Go code is at work on.
type view struct {
	*binding
	s *host.Isolate
	u *object.Userdata
}

func viewOf(s *host.Isolate, v Value) view { return view{bindingOf(v), s, v.Userdata()} }

func (b *binding) view(s *vm.State, u *object.Userdata) view { return view{b, host.Of(s), u} }

// viewBuiltin returns a function whose first argument is a view.
func viewBuiltin(name string, run func(v view) vm.Results) Value {
	return vm.NewBuiltin("host."+name, func(s *vm.State) vm.Results {
		if bindingOf(s.Arg(1)) == nil {
			s.TypeError(1, "Go value")
		}
		return run(viewOf(host.Of(s), s.Arg(1)))
	}).Value()
}

// The metamethods that all classes share. They lead to the making of classes, so
// they cannot be initialized where they are declared.
var viewIndex, viewNewIndex, viewPairs, viewEqual, viewToString Value

func init() {
	viewIndex = viewBuiltin("index", view.index)
	viewNewIndex = viewBuiltin("newindex", view.newIndex)
	viewPairs = viewBuiltin("pairs", func(v view) vm.Results {
		if v.codec.kind == kindMap && v.access != owned {
			return v.s.Return(v.iterator(), v.u.Value(), object.Nil)
		}
		return v.s.Return(vm.NextPair.Value(), v.u.Value(), object.Nil)
	})
	viewEqual = vm.NewBuiltin("host.eq", func(s *vm.State) vm.Results {
		return s.Return1(object.Bool(equalViews(s.Arg(1), s.Arg(2))))
	}).Value()
	viewToString = viewBuiltin("tostring", func(v view) vm.Results {
		x := v.pointer().Interface()
		if err, ok := x.(error); ok {
			return v.s.Return1(v.s.NewString(err.Error()))
		}
		return v.s.Return1(v.s.NewString(x.(fmt.Stringer).String()))
	})
}

// value returns the Go value. It can be set, unless it is a map that is not byPlace.
func (v view) value() reflect.Value {
	if v.codec.kind == kindMap && !v.byPlace {
		return v.codec.mapAt(v.u.Pointer())
	}
	return v.codec.valueAt(v.u.Pointer())
}

// pointer returns a pointer to the Go value, or to a copy if that has no address.
func (v view) pointer() reflect.Value {
	p := v.u.Pointer()
	if v.checkDense("pass on"); v.access == owned {
		p = v.codec.alloc()
		if m := new(newDecoder(v.s)).decode(v.codec, v.u.User, p); m != nil {
			v.s.Raisef("the script's copy is no longer a %s: %v", v.codec.name(), m)
		}
	} else if v.codec.kind == kindMap && !v.byPlace {
		p = v.codec.copyOf(v.value())
	} else if v.u.Embeds() {
		p = v.codec.copyOf(v.value())
		v.s.Unembed(v.u, p)
	}
	return reflect.NewAt(v.codec.typ, p)
}

// equalViews compares views that have different IDs. A copy has no identity, so it is
// compared as Go would.
func equalViews(a, b Value) bool {
	left, right := view{binding: bindingOf(a)}, view{binding: bindingOf(b)}
	if left.binding == nil || right.binding == nil || left.codec != right.codec || left.access == owned || right.access == owned {
		return false
	}
	c := left.codec
	if left.u, right.u = a.Userdata(), b.Userdata(); c.kind == kindMap || c.kind == kindSlice {
		x, y := left.value(), right.value()
		return x.UnsafePointer() == y.UnsafePointer() && x.Len() == y.Len() && !x.IsNil() && (c.kind == kindMap || x.Len() > 0)
	}
	return (c.atomic || (left.u.Small|right.u.Small)&object.Copied != 0) && c.equal(left.u.Pointer(), right.u.Pointer())
}

func (v view) class() *object.Class { return object.ClassOf(v.u.Value()) }

func (v view) field(key Value) *field {
	if n := v.fieldIndex(key); n >= 0 {
		return &v.codec.fields[n]
	}
	return nil
}

// fieldIndex returns the position of the field called key, or -1.
func (v view) fieldIndex(key Value) int {
	if key.Tag == object.TagString && len(v.codec.fields) > 0 {
		if n := v.class().Find(key.Str()); n < len(v.codec.fields) {
			return n
		}
	}
	return -1
}

// fieldPlace returns the place of f. Without create, it has no address if an embedded
// pointer on the way is nil.
func (v view) fieldPlace(f *field, create bool) place {
	at, owner := f.in(v.u.Pointer(), create), v.u.OwnerOf()
	if len(f.embeddings) > 0 && at != nil {
		owner = anchor(v.s, at)
	}
	return place{codec: f.codec, at: at, owner: owner}
}

// itemPlace returns the place of the item at index i, from 0.
func (v view) itemPlace(i int64) place {
	data, _ := v.class().Items(v.u)
	return place{codec: v.codec.elem, at: unsafe.Add(data, uintptr(i)*v.codec.elem.typ.Size()), owner: v.itemOwner()}
}

func (v view) itemOwner() *object.Userdata {
	if v.codec.kind == kindArray {
		return v.u.OwnerOf()
	}
	if v.u.Outgrown() {
		v.followGrowth(v.array())
	}
	return v.s.ArrayOf(v.u)
}

// index is the __index metamethod.
func (v view) index() vm.Results {
	s, key := v.s, v.s.Arg(2)
	x := v.get(key)
	isName := key.Tag == object.TagString
	switch {
	case !x.IsNil() || v.field(key) != nil:
	case v.inherits():
		return s.Return1(s.Index(object.Normalize(v.u.Value()), key))
	case isName && v.onUnknownKey != nil:
		return v.onUnknownKey.run(s)
	case v.codec.kind == kindOpaque || v.codec.kind == kindStruct && (isName || !v.class().IsTable):
		v.unknown(key)
	}
	return s.Return1(x)
}

// inherits reports whether v is a table that the script has stored, and has an __index of the script's.
func (v view) inherits() bool {
	t := vm.TableOrNil(object.Normalize(v.u.Value()))
	return t != nil && v.s.OwnMetatable(t) != nil && !v.s.GetString(v.s.OwnMetatable(t), object.EventIndex.Key()).IsNil()
}

// get returns the field, item or entry at key, or nil.
func (v view) get(key Value) Value {
	v.beforeRead()
	switch key = object.Normalize(key); {
	case v.access == owned:
		return v.s.RawGet(v.u.User, key)
	case v.codec.kind == kindMap:
		return v.getEntry(key)
	case v.codec.kind == kindStruct:
		if f := v.field(key); f != nil {
			if pl := v.fieldPlace(f, false); pl.at != nil {
				return pl.read(v.s, v.mode())
			}
		}
	case v.sparse() != nil:
		return v.sparse().get(key, v.mode())
	case v.codec.elem != nil && key.Tag == object.TagInt && key.Bits-1 < uint64(v.len()):
		if x, ok := v.s.ReadBound(v.u, key); ok {
			return x
		}
		return v.readChild(key, v.itemPlace(key.Int()-1))
	}
	return object.Nil
}

func (v view) unknown(key Value) {
	var names []string
	for _, m := range v.class().Members {
		names = append(names, m.Key.Text())
	}
	v.s.Raisef("%s has no field %s%s", v.TypeName(), walk.Literal(key), walk.Suggest(key, names))
}

// newIndex is the __newindex metamethod.
func (v view) newIndex() vm.Results {
	if v.s.Assign(v.u, v.s.Arg(2), v.s.Arg(3)) {
		return 0
	}
	if key := v.s.Arg(2); v.onUnknownStore != nil && key.Tag == object.TagString && v.field(key) == nil {
		if v.access != readWrite && v.codec.kind != kindOpaque {
			v.refuse("assign to " + walk.Literal(key) + " of")
		}
		return v.onUnknownStore.run(v.s)
	}
	v.s.BeforeStoring()
	v.set(v.s.Arg(2), v.s.Arg(3))
	return 0
}

// refuse raises the error for an action on a value that is not writable.
func (v view) refuse(action string) {
	wayOut := "change a copy, or have the host pass it by ffi.Ref"
	if !v.class().IsTable {
		wayOut = "only its methods can change it"
	} else if base := v.u.OwnerOf(); base.Small&object.Copied != 0 && (base.Go != 0 || base.Embeds()) && v.codec.kind != kindSlice {
		wayOut = "it is a copy that the host would never see; build a new one"
	}
	v.s.Raisef("cannot %s a read-only %s (%s)", action, v.TypeName(), wayOut)
}

// set does v[key] = x.
func (v view) set(key, x Value) {
	if key = object.Normalize(key); v.s.Twinned.Has(v.class()) {
		v.setWithTwins(key, x)
	} else {
		v.setAlone(key, x)
	}
}

// setAlone is set for a normal key, and leaves the twins of v as they are.
func (v view) setAlone(key, x Value) {
	f := v.field(key)
	switch k := v.codec.kind; {
	case v.access == owned || v.access == result:
		v.s.RawSet(v.copyOnWrite(), v.s.CheckKey(key), x)
	case k == kindStruct && f == nil && (key.Tag != object.TagString || v.class().Find(key.Str()) < 0):
		v.unknown(key)
	case v.access != readWrite || k == kindStruct && f == nil:
		v.refuse("assign to " + walk.Literal(key) + " of")
	case k == kindStruct:
		if v.beforeWrite(); len(f.embeddings) == 0 && v.setFieldSimply(f, key, x) {
			return
		}
		d := v.storeDecoder()
		converted := v.convert(d, f.codec, key, x)
		v.grow(d, 0)
		v.fieldPlace(f, true).assign(v.s, converted, x)
		if len(f.embeddings) > 0 {
			writeBack(v.s, v.u.OwnerOf()) // it may have been given an embedded struct
		}
	case k == kindMap:
		v.setEntry(key, x)
	default:
		v.setItem(key, x)
	}
}

func (v view) storeDecoder() *decoder {
	d := newDecoder(v.s)
	d.storing = true
	return &d
}

// convert returns x as a value for the place key.
func (v view) convert(d *decoder, c *codec, key, x Value) reflect.Value {
	p := reflect.New(c.typ)
	if m := d.decode(c, x, p.UnsafePointer()); m != nil {
		v.s.Raisef("cannot assign to %s: %v", v.TypeName(), m.Under(nil, key))
	}
	return p.Elem()
}

// len returns #v.
func (v view) len() int64 {
	switch {
	case v.access == owned:
		return v.s.RawLen(v.u.User)
	case v.codec.kind == kindMap:
		return v.border()
	case v.codec.kind == kindStruct:
		return 0
	}
	_, n := v.class().Items(v.u)
	return n
}

// next returns the pair after key whose value is not nil, or two nils.
func (v view) next(key Value) (next, x Value) {
	switch key = object.Normalize(key); {
	case v.access == owned:
		return v.s.RawNext(v.u.User, key)
	case v.codec.kind == kindMap:
		return v.nextEntry(key)
	case v.sparse() != nil:
		return v.s.NextIn(key, int64(len(v.sparse().isHole)), v.get)
	case v.codec.kind != kindStruct:
		return v.s.NextIn(key, v.len(), v.get)
	}
	n := v.fieldIndex(key)
	if n < 0 && !key.IsNil() {
		v.s.Raisef("invalid key to 'next'")
	}
	v.beforeRead()
	for n++; n < len(v.codec.fields); n++ {
		if f := &v.codec.fields[n]; !f.flattened && f.codec.kind != kindUnsupported {
			x, ok := v.s.ReadMember(v.u, n)
			if !ok {
				x = v.get(f.key.Value())
			}
			if !x.IsNil() {
				return f.key.Value(), x
			}
		}
	}
	return object.Nil, object.Nil
}

// isNull reports whether v has a place for key that holds nil.
func (v view) isNull(key Value) bool {
	switch key = object.Normalize(key); {
	case v.access == owned:
		return luajson.IsNull(v.s.State, v.u.User, key)
	case !v.get(key).IsNil():
		return false
	case v.codec.kind == kindMap:
		_, ok := v.entryPlace(key)
		return ok
	case v.codec.kind == kindStruct:
		return v.field(key) != nil
	}
	return key.Tag == object.TagInt && key.Bits-1 < uint64(v.len())
}

// A binding is a vm.Tabular.

func (b *binding) Get(s *vm.State, u *object.Userdata, key Value) Value { return b.view(s, u).get(key) }
func (b *binding) Set(s *vm.State, u *object.Userdata, key, x Value)    { b.view(s, u).set(key, x) }
func (b *binding) Len(s *vm.State, u *object.Userdata) int64            { return b.view(s, u).len() }

func (b *binding) Next(s *vm.State, u *object.Userdata, key Value) (next, x Value) {
	return b.view(s, u).next(key)
}

// A binding is a luajson.Source.

func (b *binding) IsNull(s *vm.State, u *object.Userdata, key Value) bool {
	return b.view(s, u).isNull(key)
}

func (b *binding) Contents(s *vm.State, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	v := b.view(s, u)
	switch {
	case b.access == owned:
		return luajson.ContentsOf(s, u.User)
	case b.codec.kind == kindStruct:
		return s.RawPairs(u.Value()), false
	case b.codec.kind != kindMap:
		v.checkDense("copy")
		return luajson.Items(v.len(), v.get), true
	}
	return func(yield func(key, x Value) bool) {
		for list, i := v.keys(), int64(1); i <= int64(list.Len) && yield(list.at(v, i)); {
			i++
		}
	}, false
}
