package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A table that a script stores in a place of map, slice, pointer or interface type is
// converted, and the script may still have it:
//
//	local labels = {}
//	job.labels = labels
//	labels.tier = "web"
//
// So from then on the table is empty and forwards to the view of the Go value. The
// view's ID is the table's address, which makes the two equal, and one key.

// attach must follow the store of v at pl. It ties v, and what v contains, to the Go data.
func (pl place) attach(s *host.Isolate, v Value) {
	switch b := bindingOf(object.Forwarded(v)); {
	case b != nil && b.access == owned:
		pl.attach(s, v.Userdata().User)
	case b != nil && (b.access == readWrite || b.codec.kind == kindOpaque):
		viewOf(s, object.Forwarded(v)).link(pl)
	case b == nil && v.Tag == object.TagTable:
		pl.connect(s, v.Table())
	}
}

func (pl place) connect(s *host.Isolate, t *object.Table) {
	c, x := pl.load()
	if c == nil {
		return
	}
	target := c
	if c.kind == kindPointer && !x.IsNil() {
		target = c.elem
	}
	if target.kind < kindStruct || target.kind == kindOpaque || target.atomic {
		return
	}
	// A struct or an array in the place itself is a copy, as in Go. Only what it leads to is shared.
	forwards := c.kind != kindStruct && c.kind != kindArray
	var to view
	if forwards {
		to = viewOf(s, pl.read(s, writable))
	}
	for key, child := range s.RawPairs(t.Value()) {
		if child.Tag != object.TagTable && bindingOf(child) == nil {
			continue
		} else if to.u == nil {
			to = viewOf(s, pl.read(s, writable))
		}
		if at, ok := to.placeOf(key); ok {
			at.attachChild(s, child)
		}
	}
	if forwards {
		to.forwardFrom(t)
	}
}

// attachChild is attach for a value inside a table. One table may be in there twice, and
// was then converted twice. The second place gets the value of the first.
func (pl place) attachChild(s *host.Isolate, v Value) {
	if bindingOf(object.Forwarded(v)) != nil && v.Tag == object.TagTable {
		x, d := reflect.New(pl.codec.typ), decoder{meter: meter{s: s}, storing: true}
		if d.decode(pl.codec, v, x.UnsafePointer()) == nil {
			pl.store(s, x.Elem())
		}
	}
	pl.attach(s, v)
}

// placeOf returns the place of v[key], if there is one.
func (v view) placeOf(key Value) (place, bool) {
	switch f := v.field(key); {
	case f != nil:
		pl := v.fieldPlace(f, false)
		return pl, pl.at != nil
	case v.codec.kind == kindMap:
		return v.entryPlace(key)
	case v.codec.kind != kindStruct && key.Tag == object.TagInt && key.Bits-1 < uint64(v.len()):
		return v.itemPlace(key.Int() - 1), true
	}
	return place{}, false
}

// forwardFrom makes t stand for v, which no script has seen yet.
func (v view) forwardFrom(t *object.Table) {
	s, id := v.s, object.ViewID(uintptr(unsafe.Pointer(t)))
	if v.u.ID = id; v.codec.kind == kindMap && v.byPlace {
		if m, ok := v.entries(); ok {
			m.u.ID = id
		}
	}
	s.Barrier(&v.u.Header)
	forward(s, t, v.u.Value(), ownMetatable(s, t))
}

// ownMetatable returns the metatable that the script has given t, or nil.
func ownMetatable(s *host.Isolate, t *object.Table) *object.Table {
	if t.Flags&object.Forwards != 0 {
		return tableOrNil(t.Metatable().GetInt(2))
	} else if s.Handler(t.Meta, object.EventMetatable) == object.NoMetatable {
		return nil
	}
	return t.Metatable()
}

func tableOrNil(v Value) *object.Table {
	if v.Tag != object.TagTable {
		return nil
	}
	return v.Table()
}

// forward makes t stand for the view to. own is the script's metatable for t, or nil. The
// one that t really gets has to at 1, own at 2, and the metamethods that own has now.
func forward(s *host.Isolate, t *object.Table, to Value, own *object.Table) {
	meta := s.NewTable(2, 5)
	set := func(e object.Event, v Value) { s.SetString(meta, e.Key(), v, object.Literal) }
	s.SetInt(meta, 1, to)
	set(object.EventIndex, to)
	set(object.EventNewIndex, to)
	set(object.EventLen, tabularLen)
	set(object.EventPairs, tabularPairs)
	set(object.EventMetatable, object.NoMetatable)
	if own != nil {
		s.SetInt(meta, 2, own.Value())
		set(object.EventMetatable, own.Value())
		for e := range object.NumEvents {
			switch handler := s.GetString(own, e.Key()); {
			case handler.IsNil() || e == object.EventMode:
			case e == object.EventIndex:
				set(e, inheritingIndex)
			case e == object.EventNewIndex:
				set(e, inheritingNewIndex)
			default:
				set(e, handler)
			}
		}
	}
	s.Forward(t, meta)
}

// inherited returns the handler that the script's own metatable has for a key that the
// table in the first argument lacks, or nil.
func inheritedHandler(s *vm.State, e object.Event) Value {
	t := s.CheckTable(1)
	if own := ownMetatable(host.Of(s), t); own != nil && s.RawGet(t.Value(), s.Arg(2)).IsNil() {
		return s.GetString(own, e.Key())
	}
	return object.Nil
}

var (
	inheritingIndex    = vm.Define(&vm.Builtin{Name: "host.inherit", Continue: afterYield}).Value()
	inheritingNewIndex = vm.Define(&vm.Builtin{Name: "host.inherit", Continue: afterYield}).Value()
)

func init() {
	vm.BuiltinOf(inheritingIndex.Closure().Proto()).Run = func(s *vm.State) vm.Results {
		switch handler := inheritedHandler(s, object.EventIndex); handler.Tag {
		case object.TagNil:
			return s.Return1(s.RawGet(s.Arg(1), s.Arg(2)))
		case object.TagFunction:
			return s.CallThen(handler, int(s.Return(s.Arg(1), s.Arg(2))))
		default:
			return s.Return1(s.Index(handler, s.Arg(2)))
		}
	}
	vm.BuiltinOf(inheritingNewIndex.Closure().Proto()).Run = func(s *vm.State) vm.Results {
		switch handler := inheritedHandler(s, object.EventNewIndex); handler.Tag {
		case object.TagNil:
			s.RawSet(s.Arg(1), s.Arg(2), s.Arg(3))
		case object.TagFunction:
			return s.CallThen(handler, int(s.Return(s.Arg(1), s.Arg(2), s.Arg(3))))
		default:
			s.SetIndex(handler, s.Arg(2), s.Arg(3))
		}
		return 0
	}
}

// metatables gives a vm.Tabular its SetMetatable.
type metatables struct{}

func (metatables) SetMetatable(state *vm.State, t Value, meta *object.Table) {
	s := host.Of(state)
	if t.Tag != object.TagTable {
		if meta != nil {
			errorf(s, "cannot set the metatable of a %s (copy it to a table first)", s.TypeName(t))
		}
		return
	}
	if own := ownMetatable(s, t.Table()); own != nil && !s.GetString(own, object.EventMetatable.Key()).IsNil() {
		errorf(s, "cannot change a protected metatable")
	}
	forward(s, t.Table(), object.Forwarded(t), meta)
	s.SetMetatable(t, t.Table().Metatable()) // which notes a __gc
}
