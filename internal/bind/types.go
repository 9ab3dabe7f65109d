package bind

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A TypeSpec is ffi.TypeSpec.
type TypeSpec struct {
	typ     reflect.Type
	members map[string]any
}

// NewTypeSpec is ffi.Type.
func NewTypeSpec(t reflect.Type, members map[string]any) TypeSpec {
	return TypeSpec{t, maps.Clone(members)}
}

// Types is the members that an Engine adds to Go types. A class leads to those of its
// fields, so such an Engine has classes of its own for all types. A nil *Types adds none,
// and uses the classes of the process.
type Types struct {
	members  map[*codec]map[string]any
	classes  sync.Map // of *classSlots, by *codec
	builtins sync.Map // of *vm.Builtin, by builtinKey
}

// NewTypes checks and gathers specs.
func NewTypes(specs []TypeSpec) (*Types, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	t := &Types{members: map[*codec]map[string]any{}}
	for i, spec := range specs {
		if spec.typ == nil {
			return nil, fmt.Errorf("item %d of Options.Types was not made by ffi.Type", i)
		}
		c := codecOf(pointee(spec.typ))
		if c.kind < kindStruct {
			return nil, fmt.Errorf("ffi.Type wants a struct, a slice, an array, a map, or a pointer to one; got %v", spec.typ)
		} else if t.members[c] == nil {
			t.members[c] = map[string]any{}
		}
		for _, name := range slices.Sorted(maps.Keys(spec.members)) {
			if err := checkMember(c, name, spec.members[name]); err != nil {
				return nil, fmt.Errorf("ffi.Type: %w", err)
			} else if t.members[c][name] != nil {
				return nil, fmt.Errorf("ffi.Type: member %s of %s is given twice", name, c.name())
			}
			t.members[c][name] = spec.members[name]
		}
	}
	return t, nil
}

func typesOf(s *host.Isolate) *Types { return converterOf(s).Types }

func (t *Types) membersOf(c *codec) map[string]any {
	if t == nil {
		return nil
	}
	return t.members[c]
}

func (t *Types) slots(c *codec) *classSlots {
	if t == nil {
		return &c.classes
	}
	slots, ok := t.classes.Load(c)
	if !ok {
		slots, _ = t.classes.LoadOrStore(c, new(classSlots))
	}
	return slots.(*classSlots)
}

// processBuiltins is the builtins of a nil *Types.
var processBuiltins sync.Map

// A builtinKey is comparable, and stands for all the functions that can share one builtin.
type builtinKey interface {
	// builtin returns a new one that is yet to be defined, or nil if they need none.
	builtin(*Types) *vm.Builtin
}

// builtin returns the one builtin for key, or nil.
func (t *Types) builtin(key builtinKey) *vm.Builtin {
	builtins := &processBuiltins
	if t != nil {
		builtins = &t.builtins
	}
	known, ok := builtins.Load(key)
	if !ok {
		b := key.builtin(t)
		if b != nil {
			t.define(b)
		}
		known, _ = builtins.LoadOrStore(key, b)
	}
	return known.(*vm.Builtin)
}

// define readies b for the Engines that have t. Unless t is nil, it must keep b alive.
func (t *Types) define(b *vm.Builtin) *vm.Builtin {
	if t == nil {
		return vm.Define(b)
	}
	return vm.DefineLocal(b)
}
