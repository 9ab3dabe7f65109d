package luajson

import (
	"iter"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A null of JSON reads as nil, so that it is never true in a condition. A view can tell
// it from what is absent by looking at its data. A table cannot hold a nil, so this file
// keeps the nulls of decoded tables beside them, for json.encode and json.isnull.

// IsNull is json.isnull.
func IsNull(s *vm.State, t, key Value) bool {
	if view, u := vm.TabularOf(t); view != nil {
		return view.(Source).IsNull(s, u, key)
	}
	v, nulls := s.Get(t.Table(), key), nullMembers(s, t.Table())
	return v == object.Null || v.IsNil() && nulls != nil && !s.Get(nulls, key).IsNil()
}

var (
	// nullsKey is where the registry has the nullMembers of all tables, by weak keys.
	nullsKey = object.Static("_JSONNULLS")
)

// nullMembers returns nil, or a table that has for each null member of t how many others came before it.
func nullMembers(s *vm.State, t *object.Table) *object.Table {
	all := s.GetString(s.Registry, nullsKey)
	if all.Tag != object.TagTable {
		return nil
	}
	return vm.TableOrNil(s.Get(all.Table(), t.Value()))
}

var assignMember = vm.NewBuiltin("json.assign", func(s *vm.State) vm.Results {
	t := s.Check(1, object.TagTable)
	s.RawSet(t, s.CheckKey(s.Arg(2)), s.Arg(3))
	if nulls := nullMembers(s, t.Table()); nulls != nil {
		s.Set(nulls, s.Arg(2), object.Nil)
	}
	return 0
})

func noteNullMembers(s *vm.State, t, nulls *object.Table) {
	all := s.Subtable(s.Registry, nullsKey)
	if all.Meta == 0 {
		mode := s.NewTable(0, 1)
		s.SetString(mode, object.EventMode.Key(), object.PrivateWeakKeys.Value(), object.Literal)
		s.SetMetatable(all.Value(), mode)
	}
	s.Set(all, t.Value(), nulls.Value())
}

// membersOf yields the pairs of t, with its null members where they were.
func membersOf(s *vm.State, t *object.Table) iter.Seq2[Value, Value] {
	nulls := nullMembers(s, t)
	if nulls == nil {
		return s.Pairs(t)
	}
	return func(yield func(key, v Value) bool) {
		name, position, cursor := s.Next(nulls, 0)
		// nullsUpTo yields those that had at most n other members before them.
		nullsUpTo := func(n int64) bool {
			for ; position.Tag == object.TagInt && position.Int() <= n; name, position, cursor = s.Next(nulls, cursor) {
				if s.Get(t, name).IsNil() && !yield(name, object.Nil) {
					return false
				}
			}
			return true
		}
		n := int64(0)
		for key, v := range s.Pairs(t) {
			if !nullsUpTo(n) || !yield(key, v) {
				return
			}
			n++
		}
		nullsUpTo(1<<63 - 1)
	}
}

// A nullList is the Binding of a decoded array that has nulls. A table's length cannot
// take in a nil at its end, so the script's table forwards to a view whose User has the
// Items, and whose Aux is the length.
type nullList struct {
	vm.Metatables
	decoded bool // see IsDecoded
}

var nullListClass, decodedListClass = tabularClass("table", nullList{}), tabularClass("table", nullList{decoded: true})

func makeNullList(s *vm.State, t *object.Table, n int64, decoded bool) {
	items := s.NewTable(0, 0)
	for key, v := range s.Pairs(t) {
		s.Set(items, key, v)
	}
	NullList{items.Value(), n, decoded}.ForwardTo(s, t)
}

func (nullList) TypeName() string { return "table" }

func (nullList) Len(_ *vm.State, u *object.Userdata) int64 { return u.Aux }

func (nullList) Get(s *vm.State, u *object.Userdata, key Value) Value { return s.RawGet(u.User, key) }

func (nullList) Next(s *vm.State, u *object.Userdata, key Value) (next, v Value) {
	return s.RawNext(u.User, key)
}

func (nullList) Set(s *vm.State, u *object.Userdata, key, v Value) {
	s.RawSet(u.User, s.CheckKey(key), v)
	if s.Barrier(&u.Header); v.IsNil() && u.Aux > 0 && object.Normalize(key) == object.Int(u.Aux) {
		u.Aux--
	}
	for !u.User.Table().GetInt(u.Aux + 1).IsNil() {
		u.Aux++
	}
}

func (nullList) Insert(s *vm.State, u *object.Userdata, position int64, v Value) bool {
	if v.IsNil() && position > u.Aux {
		return true
	}
	items := u.User.Table()
	s.Spend((u.Aux - position) / 16)
	for i := u.Aux; i >= position; i-- {
		s.SetInt(items, i+1, items.GetInt(i))
	}
	s.SetInt(items, position, v)
	s.Barrier(&u.Header)
	u.Aux++
	return true
}

func (nullList) Remove(s *vm.State, u *object.Userdata, position int64) (Value, bool) {
	if position < 1 || position > u.Aux {
		return object.Nil, false
	}
	items := u.User.Table()
	removed := items.GetInt(position)
	s.Spend((u.Aux - position) / 16)
	for i := position; i <= u.Aux; i++ {
		s.SetInt(items, i, items.GetInt(i+1))
	}
	s.Barrier(&u.Header)
	u.Aux--
	return removed, true
}

func (nullList) Permute(s *vm.State, u *object.Userdata, from []int) bool {
	sorted := s.NewTable(len(from), 0)
	for i, source := range from {
		s.SetInt(sorted, int64(i+1), u.User.Table().GetInt(int64(source+1)))
	}
	for i := range int64(len(from)) {
		s.SetInt(u.User.Table(), i+1, sorted.GetInt(i+1))
	}
	return true
}

func (nullList) IsNull(s *vm.State, u *object.Userdata, key Value) bool {
	key = object.Normalize(key)
	v := s.Get(u.User.Table(), key)
	return v == object.Null || v.IsNil() && key.Tag == object.TagInt && key.Bits-1 < uint64(u.Aux)
}

func (nullList) Contents(s *vm.State, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	list, t := Items(u.Aux, func(key Value) Value { return u.User.Table().GetInt(key.Int()) }), u.User.Table()
	return func(yield func(key, v Value) bool) {
		for key, v := range list {
			if !yield(key, v) {
				return
			}
		}
		for key, v := range s.Pairs(t) {
			if (key.Tag != object.TagInt || key.Bits-1 >= uint64(u.Aux)) && !yield(key, v) {
				return
			}
		}
	}, true
}
