package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A member is a field of a library. Its value belongs to no State.
type member struct {
	key   *object.String
	value Value
}

// function returns a member for a new builtin. The key is the last part of name,
// which is such as "math.floor".
func function(name string, run vm.Func) member { return builtin(vm.NewBuiltin(name, run)) }

// builtin is like function, for a builtin that exists.
func builtin(b *vm.Builtin) member {
	return constant(b.Name[strings.LastIndexByte(b.Name, '.')+1:], b.Value())
}

// withIntrinsic links the builtin m to a fast path of the optimizer.
func (m member) withIntrinsic(id vm.Intrinsic) member {
	vm.BuiltinOf(m.value.Closure().Proto()).WithIntrinsic(id)
	return m
}

// constant returns a member for a value that is no object, or is permanent.
func constant(key string, v Value) member { return member{object.Static(key), v} }

// A library is the contents of a table that every State starts with.
type library struct {
	name   *object.String
	index  int // in vm.Engine.LibraryShapes
	keys   []*object.String
	values []Value
}

var numLibraries int

// newLibrary must be called while the package is initialized.
func newLibrary(name string, members ...member) *library {
	l := &library{name: object.Static(name), index: numLibraries}
	numLibraries++
	for _, m := range members {
		l.keys, l.values = append(l.keys, m.key), append(l.values, m.value)
	}
	return l
}

// newTable returns a table of l's members, with room for extra more fields.
func (l *library) newTable(s *vm.State, extra int) *object.Table {
	t := s.NewTable(0, len(l.keys)+extra)
	l.fill(s, t)
	return t
}

// fill puts l's members in the new table t.
func (l *library) fill(s *vm.State, t *object.Table) {
	cache := &s.Engine.LibraryShapes[l.index]
	if shape := cache.Load(); shape != nil {
		s.Refill(t, shape, l.values)
	} else if shape = s.ShapeOf(nil, l.keys); shape != nil {
		s.Fill(t, shape, l.values)
		cache.Store(shape)
	} else { // the Engine has run out of shapes
		l.addTo(s, t)
	}
}

// addTo puts l's members in a table that has others.
func (l *library) addTo(s *vm.State, t *object.Table) {
	for i, key := range l.keys {
		s.SetString(t, key, l.values[i], object.Literal)
	}
}

// open makes a table of l's members, with room for extra more fields, a global and
// a loaded module.
func (l *library) open(s *vm.State, extra int) *object.Table {
	t := l.newTable(s, extra)
	l.publish(s, t)
	return t
}

func (l *library) publish(s *vm.State, t *object.Table) {
	s.SetString(s.Globals, l.name, t.Value(), object.Literal)
	s.SetString(loaded(s), l.name, t.Value(), object.Literal)
}
