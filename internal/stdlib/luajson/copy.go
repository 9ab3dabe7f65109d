package luajson

import (
	"iter"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// This file makes real tables of what only passes for one.

// A Source is a Binding that can list its contents for a copy.
type Source interface {
	vm.Tabular
	// Contents yields the pairs of u, with nil for each null, and reports whether u is a list.
	Contents(s *vm.State, u *object.Userdata) (pairs iter.Seq2[Value, Value], isList bool)
	// IsNull is json.isnull.
	IsNull(s *vm.State, u *object.Userdata, key Value) bool
}

// ContentsOf is source.Contents for a table or what passes for one.
func ContentsOf(s *vm.State, t Value) (pairs iter.Seq2[Value, Value], isList bool) {
	if view, u := vm.TabularOf(t); view != nil {
		return view.(Source).Contents(s, u)
	}
	return membersOf(s, t.Table()), t.Table().Flags&object.IsList != 0
}

// Items yields the pairs of a list of n items.
func Items(n int64, get func(key Value) Value) iter.Seq2[Value, Value] {
	return func(yield func(key, x Value) bool) {
		for i := int64(1); i <= n && yield(object.Int(i), get(object.Int(i))); {
			i++
		}
	}
}

// A tableBuilder fills a new table with contents that may have nulls.
type tableBuilder struct {
	s       *vm.State
	t       *object.Table
	isList  bool
	decoded bool          // by json.decode
	count   int64         // of items, or of members that are not null
	nulls   *object.Table // see nullMembers
}

func (b *tableBuilder) add(key, v Value) {
	switch {
	case b.isList:
		b.count++
		b.s.SetInt(b.t, b.count, v)
		if v.IsNil() && b.nulls == nil {
			b.nulls = b.t
		}
	case !v.IsNil():
		b.count++
		b.s.Set(b.t, key, v)
	default:
		if b.nulls == nil {
			b.nulls = b.s.NewTable(0, 0)
		}
		b.s.Set(b.nulls, key, object.Int(b.count))
	}
}

func (b *tableBuilder) finish() Value {
	switch {
	case b.isList && b.nulls != nil:
		makeNullList(b.s, b.t, b.count, b.decoded)
	case b.nulls != nil:
		noteNullMembers(b.s, b.t, b.nulls)
		b.s.SetMetatable(b.t.Value(), hiddenMetatable(b.s, b.decoded, true))
	case b.decoded:
		b.s.SetMetatable(b.t.Value(), hiddenMetatable(b.s, true, false))
	}
	if b.isList {
		b.t.Flags |= object.IsList
	}
	return b.t.Value()
}

var hiddenKeys = map[[2]bool]*object.String{
	{true, false}: object.Static("_JSONDECODED"), {true, true}: object.Static("_JSONDECODEDNULLS"), {false, true}: object.Static("_JSONCOPIEDNULLS"),
}

// hiddenMetatable returns a metatable that scripts do not see. It has decoded at 1. With
// nulls, it makes an assignment to a null member end that.
func hiddenMetatable(s *vm.State, decoded, nulls bool) *object.Table {
	meta := s.Subtable(s.Registry, hiddenKeys[[2]bool{decoded, nulls}])
	if meta.Len == 0 {
		s.SetString(meta, object.EventMetatable.Key(), object.NoMetatable, object.Literal)
		if nulls {
			s.SetString(meta, object.EventNewIndex.Key(), assignMember.Value(), object.Literal)
		}
		s.SetInt(meta, 1, object.Bool(decoded))
	}
	return meta
}

// IsDecoded reports whether v is an object or an array that json.decode has made, and that
// the script has given no metatable. It is still a document, whatever has been changed in it.
func IsDecoded(s *vm.State, v Value) bool {
	if v = object.Forwarded(v); v.Tag != object.TagTable {
		return object.ClassOf(v) == decodedListClass
	}
	return s.Handler(v.Table().Meta, object.EventMetatable) == object.NoMetatable && v.Table().Metatable().GetInt(1) == object.True
}

// fill gives the new table t the contents of v, each as convert returns it.
func fill(s *vm.State, t *object.Table, v Value, convert func(Value) Value) {
	pairs, isList := ContentsOf(s, v)
	b, before := tableBuilder{s: s, t: t, isList: isList}, s.Allocated()
	for key, x := range pairs {
		s.Spend(1)
		s.Reserve(s.Allocated() - before) // it is not rooted, so no collection counts it
		b.add(key, convert(x))
	}
	b.finish()
}

// TableOf returns a table with the contents of the view v.
func TableOf(s *vm.State, v Value) Value {
	t := s.NewTable(0, 0)
	fill(s, t, v, func(x Value) Value { return x })
	return t.Value()
}

// DeepCopy returns v with a table in the place of each view that passes for one. Views
// of one value give one table, so cycles stay cycles.
func DeepCopy(s *vm.State, v Value) Value {
	type job struct {
		view  Value
		table *object.Table
	}
	var jobs []job
	copies, before := s.NewTable(0, 0), s.Allocated()
	convert := func(x Value) Value {
		if !vm.IsTableView(x) {
			return x
		} else if known := s.Get(copies, x); !known.IsNil() {
			return known
		}
		s.Reserve(s.Allocated() - before)
		t := s.NewTable(0, 0)
		s.Set(copies, x, t.Value())
		jobs = append(jobs, job{x, t})
		return t.Value()
	}
	for v = convert(v); len(jobs) > 0; {
		next := jobs[len(jobs)-1]
		jobs = jobs[:len(jobs)-1]
		fill(s, next.table, next.view, convert)
	}
	return v
}

// Flatten returns a table of the contents of t that has json.null for each null. It is t
// itself if that is such a table.
func Flatten(m *walk.Meter, t Value) *object.Table {
	s := m.State
	if view, _ := vm.TabularOf(t); view == nil && nullMembers(s, t.Table()) == nil {
		return t.Table()
	}
	pairs, isList := ContentsOf(s, t)
	flat := s.NewTable(0, 0)
	if isList {
		flat.Flags |= object.IsList
	}
	for key, x := range pairs {
		m.Spend(1)
		if m.Charge(2 * object.ValueSize); x.IsNil() {
			x = object.Null
		}
		s.Set(flat, key, x)
	}
	return flat
}

// tabularClass is object.NewClass for JSON that passes for a table.
func tabularClass(name string, b interface {
	Source
	object.Binding
}) *object.Class {
	class := object.NewClass(name, b)
	class.IsTable, class.NullItems = true, true
	class.Events[object.EventIndex], class.Events[object.EventNewIndex] = vm.TabularIndex, vm.TabularNewIndex
	class.Events[object.EventLen], class.Events[object.EventPairs] = vm.TabularLen, vm.TabularPairs
	return class
}
