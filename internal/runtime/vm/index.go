package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// Indexing follows a chain. If a table lacks the key, or the value is no table, its
// __index or __newindex says how to go on. With
//
//	Base = {size = 1}
//	Class = setmetatable({}, {__index = Base})
//	obj = setmetatable({}, {__index = Class})
//
// obj.size has the links obj (linkNext), Class (linkNext) and Base (linkFound).
//
// follow and followMiss are the rule for one link, and everything in Go that walks a
// chain uses them: the operators here, and the recording of feedback. Three things replay a
// walk without them. fastPath may make no call, so it probes the megamorphic cache itself.
// The graph builder emits guards for a recorded object.Path, and followChain for any other.

// MaxChain bounds a chain of __index or __newindex.
const MaxChain = 2000

// A link is the outcome of indexing one value of a chain. It comes with a Value.
type link uint8

const (
	linkFound   link = iota // the table has the key, with this value
	linkAbsent              // the table has neither the key nor the metamethod
	linkCall                // the metamethod is this function
	linkNext                // the metamethod is this other value, to be indexed in turn
	linkInvalid             // the value is no table, and lacks the metamethod
)

// follow indexes v by key, as far as one link. e is EventIndex or EventNewIndex.
func (s *State) follow(v, key Value, e object.Event) (Value, link) {
	if v.Tag == object.TagTable {
		var own Value
		t := v.Table()
		if key.Tag == object.TagString { // the common case, which saves a call
			own = s.GetString(t, key.Str())
		} else {
			own = s.Get(t, key)
		}
		if !own.IsNil() {
			return own, linkFound
		} else if t.Meta == 0 {
			return own, linkAbsent
		}
	}
	return s.followMiss(v, e)
}

// followMiss is follow for a key that v does not have itself.
func (s *State) followMiss(v Value, e object.Event) (Value, link) {
	var handler Value
	if v.Tag != object.TagTable {
		if handler = s.Metamethod(v, e); handler.IsNil() {
			return handler, linkInvalid
		}
	} else if handler = s.Handler(v.Table().Meta, e); handler.IsNil() {
		return handler, linkAbsent
	}
	if handler.Tag == object.TagFunction {
		return handler, linkCall
	}
	return handler, linkNext
}

// index is the operator v[key].
func (s *State) index(v, key Value) (Value, action) {
	for depth := range MaxChain {
		s.chargeChain(depth, key)
		if object.ClassOf(v) != nil {
			if result, ok := s.ReadBound(v.Userdata(), key); ok {
				return result, run
			} else if s.OnlyOwnerStopsRead(v.Userdata(), key) {
				s.spend(-1) // for the call of __index
			}
		}
		next, link := s.follow(v, key, object.EventIndex)
		switch link {
		case linkFound, linkAbsent:
			return next, run
		case linkCall:
			return v, s.beginHandler(next, v, key)
		case linkInvalid:
			return v, s.indexError(v, depth == 0)
		}
		v = next
	}
	if s.Lua51 {
		return v, s.fail(s.runtimeError("loop in gettable"))
	}
	return v, s.fail(s.runtimeError("'__index' chain too long; possible loop"))
}

// method is index for v:key().
func (s *State) method(v, key Value) (Value, action) {
	if m := object.Method(v, key.Str()); !m.IsNil() {
		return m, run
	}
	return s.index(v, key)
}

// newIndex is the operator target[key] = v. literal is nil for a computed key, and else the
// transitions of the chunk that it is written in.
func (s *State) newIndex(target, key, v Value, literal *object.Transitions) action {
	for depth := range MaxChain {
		s.chargeChain(depth, key)
		if object.ClassOf(target) != nil {
			if s.WriteBound(target.Userdata(), key, v) {
				return run
			} else if s.OnlyOwnerStopsWrite(target.Userdata(), key, v) {
				s.spend(-1) // for the call of __newindex
			}
		}
		// The metamethod is looked for before the key. Most tables have none, and
		// then the store is the only search for the key.
		next, link := s.followMiss(target, object.EventNewIndex)
		switch {
		case link == linkAbsent || target.Tag == object.TagTable && !s.Get(target.Table(), key).IsNil():
			return s.rawSet(target.Table(), key, v, literal)
		case link == linkCall:
			s.transfer[0], s.transfer[1], s.transfer[2] = target, key, v
			return s.beginCall(next, 3)
		case link == linkInvalid:
			return s.indexError(target, depth == 0)
		}
		target = next
	}
	if s.Lua51 {
		return s.fail(s.runtimeError("loop in settable"))
	}
	return s.fail(s.runtimeError("'__newindex' chain too long; possible loop"))
}

func (s *State) rawSet(t *object.Table, key, v Value, literal *object.Transitions) action {
	switch {
	case literal != nil:
		s.SetField(t, key.Str(), v, literal)
	case key.Tag == object.TagString:
		s.SetString(t, key.Str(), v, object.Computed)
	case object.ValidKey(key):
		s.Set(t, key, v)
	case key.IsNil():
		return s.fail(s.runtimeError("table index is nil"))
	default:
		return s.fail(s.runtimeError("table index is NaN"))
	}
	return run
}

// chargeChain charges the work of a link that is far down its chain or has a long key.
func (s *State) chargeChain(depth int, key Value) {
	if depth > 8 || key.Tag == object.TagString && key.Str().Len > object.LongString {
		s.chargeLink(key)
	}
}

func (s *State) chargeLink(key Value) {
	s.chargeWork(WorkPerLookup)
	s.ChargeKey(key)
}
