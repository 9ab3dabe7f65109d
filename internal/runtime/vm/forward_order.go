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
	// earlierRestartsKey has a table that tells for each key of the list whether it was that before. The
	// body of a traversal may remove its first key, and then ask whether the table is empty.
	earlierRestartsKey = -2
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

// noteRestart is for a traversal of the view that begins with key.
func (s *State) noteRestart(order *object.Table, key Value) {
	last := order.GetInt(restartKey)
	if s.SetInt(order, restartKey, key); !object.ValidKey(last) || object.RawEqual(last, key) {
		return
	}
	earlier := TableOrNil(order.GetInt(earlierRestartsKey))
	if earlier == nil {
		s.ChargeWork(int(order.Len) * object.ValueSize)
		earlier = s.NewTable(0, 0)
		for _, k := range order.Items() {
			if object.ValidKey(k) {
				s.Set(earlier, k, object.False)
			}
		}
		s.SetInt(order, earlierRestartsKey, earlier.Value())
	}
	if !s.Get(earlier, last).IsNil() {
		s.Set(earlier, last, object.True)
	}
}

// nextForwarded is next for t, which forwards.
func (s *State) nextForwarded(t *object.Table, key Value) (next, v Value) {
	order := s.FormerOrder(t)
	if order == nil {
		return s.RawNext(t.Value(), key)
	} else if key.IsNil() {
		next, v = s.RawNext(t.Value(), key)
		s.noteRestart(order, next)
		return next, v
	}
	at := order.GetInt(reachedKey).Int()
	goesOn := at > 0 && object.RawEqual(order.GetInt(at), key)
	earlier := TableOrNil(order.GetInt(earlierRestartsKey))
	if object.RawEqual(order.GetInt(restartKey), key) || !goesOn && earlier != nil && s.Get(earlier, key) == object.True {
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
