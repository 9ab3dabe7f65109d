package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// A table can stand for a view: it is emptied, and gets a metatable that hands everything on.
// The raw functions see the flag object.Forwards and do likewise. The script is told that the
// table has no metatable, or the one that it has set itself.

// OwnMetatable returns the metatable that the script has given t, or nil.
func (s *State) OwnMetatable(t *object.Table) *object.Table {
	if t.Flags&object.Forwards != 0 {
		return TableOrNil(t.Metatable().GetInt(2))
	} else if s.Handler(t.Meta, object.EventMetatable) == object.NoMetatable {
		return nil
	}
	return t.Metatable()
}

// TableOrNil returns the table that v is, or nil.
func TableOrNil(v Value) *object.Table {
	if v.Tag != object.TagTable {
		return nil
	}
	return v.Table()
}

// ForwardTo makes t stand for the view to. own is the script's metatable for t, or nil. The
// metatable that t really gets is {to, own}, with the metamethods that own has now.
func (s *State) ForwardTo(t *object.Table, to Value, own *object.Table) {
	meta, order := s.NewTable(2, 6), s.orderOf(t)
	set := func(e object.Event, v Value) { s.SetString(meta, e.Key(), v, object.Literal) }
	s.SetInt(meta, 1, to)
	set(object.EventIndex, to)
	set(object.EventNewIndex, to)
	set(object.EventLen, TabularLen)
	set(object.EventPairs, TabularPairs)
	set(object.EventMetatable, object.NoMetatable)
	if own != nil {
		s.SetInt(meta, 2, own.Value())
		set(object.EventMetatable, own.Value())
		for e := range object.NumEvents {
			switch handler := s.GetString(own, e.Key()); {
			case handler.IsNil() || e == object.EventMode:
			case e == object.EventIndex:
				set(e, inheritingIndex.Value())
			case e == object.EventNewIndex:
				set(e, inheritingNewIndex.Value())
			default:
				set(e, handler)
			}
		}
	}
	s.Forward(t, meta)
	s.SetFormerOrder(t, order)
}

// inheritedHandler returns the handler that the script's own metatable has for a key that the
// table in the first argument lacks, or nil.
func (s *State) inheritedHandler(e object.Event) Value {
	t := s.CheckTable(1)
	if own := s.OwnMetatable(t); own != nil && s.RawGet(t.Value(), s.Arg(2)).IsNil() {
		return s.GetString(own, e.Key())
	}
	return object.Nil
}

// The __index and __newindex of a forwarding table whose own metatable has one too.
var (
	inheritingIndex    = Define(&Builtin{Name: "host.inherit", Run: inheritIndex, Continue: func(_ *State, n int) Results { return Results(n) }})
	inheritingNewIndex = Define(&Builtin{Name: "host.inherit", Run: inheritNewIndex, Continue: func(*State, int) Results { return 0 }})
)

func inheritIndex(s *State) Results {
	switch handler := s.inheritedHandler(object.EventIndex); handler.Tag {
	case object.TagNil:
		return s.Return1(s.RawGet(s.Arg(1), s.Arg(2)))
	case object.TagFunction:
		return s.CallThen(handler, int(s.Return(s.Arg(1), s.Arg(2))))
	default:
		return s.Return1(s.Index(handler, s.Arg(2)))
	}
}

func inheritNewIndex(s *State) Results {
	switch handler := s.inheritedHandler(object.EventNewIndex); handler.Tag {
	case object.TagNil:
		s.RawSet(s.Arg(1), s.Arg(2), s.Arg(3))
	case object.TagFunction:
		return s.CallThen(handler, int(s.Return(s.Arg(1), s.Arg(2), s.Arg(3))))
	default:
		s.SetIndex(handler, s.Arg(2), s.Arg(3))
	}
	return 0
}

// Metatables gives a Tabular its SetMetatable.
type Metatables struct{}

func (Metatables) SetMetatable(s *State, t Value, meta *object.Table) {
	if t.Tag != object.TagTable {
		if meta != nil {
			s.Raisef("cannot set the metatable of a %s (copy it to a table first)", s.TypeName(t))
		}
		return
	}
	if own := s.OwnMetatable(t.Table()); own != nil && !s.GetString(own, object.EventMetatable.Key()).IsNil() {
		s.Raisef("cannot change a protected metatable")
	}
	s.ForwardTo(t.Table(), object.Forwarded(t), meta)
	s.SetMetatable(t, t.Table().Metatable()) // which notes a __gc
}
