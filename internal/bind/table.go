package bind

import (
	"encoding/json"
	"iter"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// This file makes real tables of what only passes for one.

// A Copy is what ffi.Copy returns.
type Copy struct{ Target any }

// MarshalJSON makes a Copy inside Go data encode as its target.
func (c Copy) MarshalJSON() ([]byte, error) { return json.Marshal(c.Target) }

// A source is a Binding that can list its contents for a copy.
type source interface {
	vm.Tabular
	// contents yields the pairs of u, with nil for each null, and reports whether u is a list.
	contents(s *host.Isolate, u *object.Userdata) (pairs iter.Seq2[Value, Value], isList bool)
	isNull(s *host.Isolate, u *object.Userdata, key Value) bool
}

// contentsOf is source.contents for a table or what passes for one.
func contentsOf(s *host.Isolate, t Value) (pairs iter.Seq2[Value, Value], isList bool) {
	if view, u := vm.TabularOf(t); view != nil {
		return view.(source).contents(s, u)
	}
	return membersOf(s, t.Table()), t.Table().Flags&object.IsList != 0
}

func (b *binding) isNull(s *host.Isolate, u *object.Userdata, key Value) bool {
	return view{b, s, u}.isNull(key)
}

func (b *binding) contents(s *host.Isolate, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	v := view{b, s, u}
	switch {
	case b.access == owned:
		return contentsOf(s, u.User)
	case b.codec.kind == kindStruct:
		return s.RawPairs(u.Value()), false
	case b.codec.kind != kindMap:
		v.checkDense("copy")
		return items(v.len(), v.get), true
	}
	return func(yield func(key, x Value) bool) {
		for list, i := v.keys(), int64(1); i <= int64(list.Len) && yield(list.at(v, i)); {
			i++
		}
	}, false
}

func items(n int64, get func(key Value) Value) iter.Seq2[Value, Value] {
	return func(yield func(key, x Value) bool) {
		for i := int64(1); i <= n && yield(object.Int(i), get(object.Int(i))); {
			i++
		}
	}
}

// A tableBuilder fills a new table with contents that may have nulls.
type tableBuilder struct {
	s      *host.Isolate
	t      *object.Table
	isList bool
	count  int64         // of items, or of members that are not null
	nulls  *object.Table // see nullMembers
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
		makeNullList(b.s, b.t, b.count)
	case b.nulls != nil:
		noteNullMembers(b.s, b.t, b.nulls)
	}
	if b.isList {
		b.t.Flags |= object.IsList
	}
	return b.t.Value()
}

// fill gives the new table t the contents of v, each as convert returns it.
func fill(s *host.Isolate, t *object.Table, v Value, convert func(Value) Value) {
	pairs, isList := contentsOf(s, v)
	b, before := tableBuilder{s: s, t: t, isList: isList}, s.Allocated()
	for key, x := range pairs {
		s.Spend(1)
		s.Reserve(s.Allocated() - before) // it is not rooted, so no collection counts it
		b.add(key, convert(x))
	}
	b.finish()
}

// tableOf returns a table with the contents of the view v.
func tableOf(s *host.Isolate, v Value) Value {
	t := s.NewTable(0, 0)
	fill(s, t, v, func(x Value) Value { return x })
	return t.Value()
}

// deepCopy returns v with a table in the place of each view that passes for one. Views
// of one value give one table, so cycles stay cycles.
func deepCopy(s *host.Isolate, v Value) Value {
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

// flatten returns a table of the contents of t that has json.null for each null. It is t
// itself if that is such a table.
func (m *meter) flatten(t Value) *object.Table {
	s := m.s
	if view, _ := vm.TabularOf(t); view == nil && nullMembers(s, t.Table()) == nil {
		return t.Table()
	}
	pairs, isList := contentsOf(s, t)
	flat := s.NewTable(0, 0)
	if isList {
		flat.Flags |= object.IsList
	}
	for key, x := range pairs {
		m.spend(1)
		if m.charge(2 * object.ValueSize); x.IsNil() {
			x = null
		}
		s.Set(flat, key, x)
	}
	return flat
}
