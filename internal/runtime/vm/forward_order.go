package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// A view has another order than the table that it was made from, and a script may be in the middle
// of that table when it stores it:
//
//	for name in pairs(labels) do job.labels = labels end
//
// So a table that comes to forward keeps a list of the keys that it had, its former order, and next
// goes on in that. A traversal that starts later has the order of the view. A key does not tell
// which of the two it is from, so the list goes as soon as such a traversal takes its second step.

// The keys of a former order, besides its items.
const (
	// reachedKey has the position of the key that next last gave from the list.
	reachedKey = 0
	// restartKey has the key that a later traversal has begun with.
	restartKey = -1
)

var formerOrderKey = object.Static("order")

// FormerOrder returns that of t, which forwards, or nil. A save or the debug library can put anything in it.
func (s *State) FormerOrder(t *object.Table) *object.Table {
	return TableOrNil(s.GetString(t.Metatable(), formerOrderKey))
}

// SetFormerOrder gives t, which forwards, the list of keys, or none for nil.
func (s *State) SetFormerOrder(t *object.Table, keys Value) {
	s.SetString(t.Metatable(), formerOrderKey, keys, object.Literal)
}

// orderOf returns what is to be the former order of t, or nil if no view could have another.
func (s *State) orderOf(t *object.Table) Value {
	if t.Flags&object.Forwards != 0 {
		return s.GetString(t.Metatable(), formerOrderKey)
	}
	n := 0
	for range s.Pairs(t) {
		n++
	}
	if n < 2 || t.Shape == object.EmptyShape && t.Hash == 0 {
		return object.Nil
	}
	keys := s.NewTable(n, 0)
	for key := range s.Pairs(t) {
		s.SetInt(keys, int64(keys.Len)+1, key)
	}
	return keys.Value()
}

// nextForwarded is next for t, which forwards.
func (s *State) nextForwarded(t *object.Table, key Value) (next, v Value) {
	order := s.FormerOrder(t)
	if order == nil {
		return s.RawNext(t.Value(), key)
	} else if key.IsNil() {
		next, v = s.RawNext(t.Value(), key)
		s.SetInt(order, restartKey, next)
		return next, v
	}
	at := order.GetInt(reachedKey).Int()
	goesOn := at > 0 && object.RawEqual(order.GetInt(at), key)
	if object.RawEqual(order.GetInt(restartKey), key) {
		if s.SetFormerOrder(t, object.Nil); goesOn {
			s.Raisef("cannot tell apart two traversals of a table that was stored in Go data during one (store it after the loop)")
		}
		return s.RawNext(t.Value(), key)
	}
	if !goesOn {
		s.ChargeWork(int(order.Len) * object.ValueSize)
		for at = int64(order.Len); at > 0 && !object.RawEqual(order.GetInt(at), key); {
			at--
		}
		if at == 0 {
			return s.RawNext(t.Value(), key)
		}
	}
	for at++; at <= int64(order.Len); at++ {
		if next = order.GetInt(at); !next.IsNil() {
			if v = s.RawGet(t.Value(), next); !v.IsNil() {
				s.SetInt(order, reachedKey, object.Int(at))
				return next, v
			}
		}
		s.Spend(1)
	}
	s.SetInt(order, reachedKey, object.Nil)
	return object.Nil, object.Nil
}
