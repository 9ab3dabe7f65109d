package bind

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// What Save and Fork need to know of Go values, apart from their origins.

// StandIn returns a value of Lua's own that does for a script what v does, if v is the script's
// and not the host's. It makes a new one each time.
func StandIn(s *host.Isolate, v Value) (Value, bool) {
	if v.Tag == object.TagFunction && v.Closure().Proto() == &mapIterator.Proto {
		list, rest := keyList{v.Closure().Box(1).Value.Table()}, s.NewTable(0, 0)
		for i := v.Closure().Box(2).Value.Int() + 1; i <= int64(list.Len); i++ {
			s.SetInt(rest, int64(rest.Len)+1, list.GetInt(i))
		}
		return s.Bind(RestoredIterator, v.Closure().Box(0).Value, rest.Value(), object.Int(0)).Value(), true
	}
	b := bindingOf(v)
	if b == nil || b.access < result || len(object.ClassOf(v).Members) > 0 { // a table would lack the methods
		return v, false
	} else if b.access == owned {
		return v.Userdata().User, true
	}
	// A result that contains itself has a new view at each level.
	depth := 0
	for u := v.Userdata(); u.OwnerOf() != u; u = u.OwnerOf() {
		if depth++; depth > walk.MaxDepth {
			return v, false
		}
	}
	return luajson.TableOf(s.State, v), true
}

// MapOfIterator returns what v goes over if it is a RestoredIterator, and else nil.
func MapOfIterator(v Value) Value {
	if v.Tag != object.TagFunction || v.Closure().Proto() != &RestoredIterator.Proto {
		return object.Nil
	}
	return v.Closure().Box(0).Value
}

// UseKeysOf readies a RestoredIterator for t, which stands in for its map. A key that is a struct is
// another copy each time that the map is listed, and t knows only its own.
func UseKeysOf(s *host.Isolate, iterator Value, t *object.Table) {
	rest, from := iterator.Closure().Box(1).Value.Table(), object.Cursor(0)
	for i := range int64(rest.Len) {
		wanted := rest.GetInt(i + 1)
		if wanted.Tag != object.TagUserdata || !s.Get(t, wanted).IsNil() {
			continue
		}
		for key, _, c := s.Next(t, from); !key.IsNil(); key, _, c = s.Next(t, c) { // both are in one order
			if equalViews(key, wanted) {
				s.SetInt(rest, i+1, key)
				from = c
				break
			}
		}
	}
}

// RestoredIterator goes on with a traversal of a Go map that was saved. Its upvalues are the map, a list
// of the keys to come, and how many of those it has passed. Unlike mapIterator it trusts none of them.
var RestoredIterator = vm.NewBuiltin("pairs.rest", func(s *vm.State) vm.Results {
	t, keys, passed := s.Callee().Box(0).Value, s.Callee().Box(1).Value.Table(), s.Callee().Box(2)
	for vm.TypeOf(t) == object.TagTable && passed.Value.Bits < uint64(keys.Len) {
		s.Store(passed, object.Int(passed.Value.Int()+1))
		key := keys.GetInt(passed.Value.Int())
		if v := s.RawGet(t, key); !v.IsNil() {
			return s.Return(key, v)
		}
		s.Spend(1)
	}
	return s.Return1(object.Nil)
})

// Links returns the table in which s has its links, or nil. They are about the
// addresses of this process, so a save leaves them out.
func Links(s *host.Isolate) Value { return s.GetString(s.Private, pinsKey) }

// DropLinks forgets the links among the values that a restored save replaces.
func DropLinks(s *host.Isolate) { s.SetString(s.Private, pinsKey, object.Nil, object.Literal) }

// IsRunningIterator reports whether v is an iter.Seq that a script has yet to finish, which can be
// neither saved nor forked.
func IsRunningIterator(v Value) bool {
	if v.Tag == object.TagFunction && v.Closure().Proto().IsBuiltin && vm.BuiltinOf(v.Closure().Proto()).Name == iteratorFunctionName {
		v = v.Closure().Box(0).Value
	}
	return object.ClassOf(v) == iteratorClass && !(*iterator)(v.Userdata().Pointer()).hasEnded()
}

// Fork gives s, whose heap is a copy, its own cells. An iterator becomes one that has finished.
func Fork(s *host.Isolate, copies []object.UserdataCopy) {
	// moved has how far the memory of each cell has moved.
	moved := map[*object.Userdata]uintptr{}
	for _, u := range copies {
		switch u := u.To; {
		case object.ClassOf(u.Value()) == iteratorClass:
			it := unsafe.Pointer(new(iterator))
			s.SetGoValue(u, it)
			u.Addr = uintptr(it)
		case u.Small&object.IsCell != 0 && cellOf(s, u).codec != nil:
			c := *cellOf(s, u)
			c.memory = c.codec.copyOf(c.codec.valueAt(c.memory))
			s.SetGoValue(u, &c)
			moved[u], u.Addr = uintptr(c.memory)-u.Addr, uintptr(c.memory)
		}
	}
	for _, u := range copies {
		owner := u.To.OwnerOf()
		distance, inCell := moved[owner]
		if !inCell || owner == u.To {
			continue
		}
		from, size := owner.Addr-distance, max(cellOf(s, owner).codec.typ.Size(), 1)
		if u.To.Small&object.IsCell == 0 && u.To.Addr-from < size {
			u.To.Addr += distance
		}
		if u.To.Key-from < size {
			u.To.Key += distance
		}
	}
}
