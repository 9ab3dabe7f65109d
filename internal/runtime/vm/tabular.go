package vm

import (
	"fmt"
	"iter"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A Tabular is the Binding of a Class that IsTable. It does for a view what the raw
// functions do for a table. Its methods may raise errors, and call no Lua.
type Tabular interface {
	Get(s *State, u *object.Userdata, key Value) Value
	Set(s *State, u *object.Userdata, key, v Value)
	Len(s *State, u *object.Userdata) int64
	// Next returns two nils at the end.
	Next(s *State, u *object.Userdata, key Value) (next, v Value)
	// SetMetatable is setmetatable for t, which is the view or a table that stands for it.
	SetMetatable(s *State, t Value, meta *object.Table)
}

// A Rearranger is a Tabular whose items can be moved without being converted. Each
// method reports false, and does nothing, if u has to be written item by item.
type Rearranger interface {
	// Insert and Remove take a position that is valid for table.insert and table.remove.
	Insert(s *State, u *object.Userdata, position int64, v Value) bool
	Remove(s *State, u *object.Userdata, position int64) (removed Value, ok bool)
	// Permute moves the item at the index from[i] to the index i, both counted from 0.
	Permute(s *State, u *object.Userdata, from []int) bool
}

// TabularOf returns the view that v is or stands for, if scripts take that for a table.
func TabularOf(v Value) (Tabular, *object.Userdata) {
	if v = object.Forwarded(v); IsTableView(v) {
		return object.ClassOf(v).Binding.(Tabular), v.Userdata()
	}
	return nil, nil
}

// IsTableView reports whether v is a view that scripts take for a table.
func IsTableView(v Value) bool {
	c := object.ClassOf(v)
	return c != nil && c.IsTable
}

// TypeOf returns the tag by which the type function names v.
func TypeOf(v Value) object.Tag {
	if IsTableView(v) {
		return object.TagTable
	}
	return v.Tag
}

// CheckAnyTable returns argument i, which must be a table or pass for one.
func (s *State) CheckAnyTable(i int) Value {
	v := s.Arg(i)
	if TypeOf(v) != object.TagTable {
		s.TypeError(i, "table")
	}
	return v
}

// The raw functions, for a table or what passes for one.

// RawGet returns t[key].
func (s *State) RawGet(t, key Value) Value {
	if view, u := TabularOf(t); view != nil {
		return view.Get(s, u, key)
	}
	s.ChargeKey(key)
	return s.Get(t.Table(), key)
}

// RawSet does t[key] = v, and raises an error for a key that is not valid.
func (s *State) RawSet(t, key, v Value) {
	if view, u := TabularOf(t); view != nil {
		view.Set(s, u, key, v)
		return
	}
	s.ChargeKey(key)
	s.settle(v, s.rawSet(t.Table(), key, v, nil))
}

// CheckKey returns key, or raises the error that a store to a table would, with the Position.
func (s *State) CheckKey(key Value) Value {
	if key.IsNil() {
		s.Raisef("table index is nil")
	} else if !object.ValidKey(key) {
		s.Raisef("table index is NaN")
	}
	return key
}

// RawLen returns #t.
func (s *State) RawLen(t Value) int64 {
	if view, u := TabularOf(t); view != nil {
		return view.Len(s, u)
	}
	return int64(t.Table().Len)
}

// RawNext returns the pair after key, or two nils.
func (s *State) RawNext(t, key Value) (next, v Value) {
	if view, u := TabularOf(t); view != nil {
		return view.Next(s, u, key)
	}
	s.ChargeKey(key)
	c := s.CursorAfter(t.Table(), key)
	if c == object.NoCursor {
		s.Raise(s.NewString("invalid key to 'next'"))
	}
	next, v, _ = s.advance(t.Table(), c)
	return next, v
}

// RawPairs yields the pairs of t. If the caller runs Lua between them, it must root t and the key.
func (s *State) RawPairs(t Value) iter.Seq2[Value, Value] {
	if view, _ := TabularOf(t); view == nil {
		return s.Pairs(t.Table())
	}
	return func(yield func(key, v Value) bool) {
		for key, v := s.RawNext(t, object.Nil); !key.IsNil() && yield(key, v); {
			s.Spend(1)
			key, v = s.RawNext(t, key)
		}
	}
}

// isNullItem reports whether the nil at t[i] is a null of JSON, which does not end ipairs.
func (s *State) isNullItem(t Value, i int64) bool {
	c := object.ClassOf(object.Forwarded(t))
	return c != nil && c.NullItems && 0 < i && i <= s.RawLen(t)
}

// Position returns the position of the innermost function that the script's author
// wrote, for the start of a message, or "".
func (s *State) Position() string {
	for f := range s.allFrames(s.thread) {
		if !f.Proto.IsBuiltin && !f.Proto.Hidden {
			return string(AppendPosition(nil, stackmap.Position{Proto: f.Proto, PC: f.PC}))
		}
	}
	return ""
}

// These metamethods serve whatever is a Tabular, and a table that forwards to one.
var (
	TabularIndex = NewBuiltin("host.get", func(s *State) Results {
		return s.Return1(s.RawGet(s.CheckAnyTable(1), s.Arg(2)))
	}).Value()
	TabularNewIndex = NewBuiltin("host.set", func(s *State) Results {
		s.RawSet(s.CheckAnyTable(1), s.Arg(2), s.Arg(3))
		return 0
	}).Value()
	TabularLen = NewBuiltin("host.len", func(s *State) Results {
		return s.Return1(object.Int(s.RawLen(s.CheckAnyTable(1))))
	}).Value()
	TabularPairs = NewBuiltin("host.pairs", func(s *State) Results {
		t := s.CheckAnyTable(1)
		if view := object.Forwarded(t); view != t && s.FormerOrder(t.Table()) != nil {
			t = view // so that a traversal which is in that order can go on
		}
		return s.Return(NextPair.Value(), t, object.Nil)
	}).Value()
)

// NextIn is next for a list of n items.
func (s *State) NextIn(key Value, n int64, get func(key Value) Value) (next, x Value) {
	if !key.IsNil() && key.Tag != object.TagInt {
		s.Raisef("invalid key to 'next'")
	}
	for i := min(max(key.Int(), 0), n) + 1; i <= n; i++ {
		if x := get(object.Int(i)); !x.IsNil() {
			return object.Int(i), x
		}
		s.Spend(1)
	}
	return object.Nil, object.Nil
}

// Raisef is Errorf with the Position, whatever builtins are in between.
func (s *State) Raisef(format string, args ...any) { s.RaiseAt(s.Position(), format, args...) }

// Failf is Raisef for an error that the host can unwrap.
func (s *State) Failf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	s.RaiseCause(s.NewString(s.Position()+err.Error()), err)
}

// Subtable returns the table that parent has at key, which it makes if need be.
func (s *State) Subtable(parent *object.Table, key *object.String) *object.Table {
	t := s.GetString(parent, key)
	if t.Tag != object.TagTable {
		t = s.NewTable(0, 0).Value()
		s.SetString(parent, key, t, object.Literal)
	}
	return t.Table()
}
