package bind

import (
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// permanent returns f as a Lua function that belongs to no State, and lives as long as b.
//
// Its Leaf is made at the first call. Most methods of a type are never called, and a Leaf
// needs the classes of its results, which cannot be made while b's is.
func (b *binding) permanent(name string, f *Function) Value {
	builtin := &vm.Builtin{Name: "host." + name, Continue: afterYield}
	var called atomic.Bool
	builtin.Run = func(s *vm.State) vm.Results {
		if f.leaf != nil && !called.Load() {
			// Machine code has only the address of a Leaf, so the first one must stay.
			builtin.Leaf.CompareAndSwap(nil, f.leaf(b.types))
			called.Store(true)
		}
		if l := builtin.Leaf.Load(); l != nil {
			if n, ok := s.TryLeaf(l, l.Func); ok {
				return n
			}
		}
		return f.run(host.Of(s))
	}
	if b.types != nil {
		b.builtins = append(b.builtins, builtin)
	}
	return b.types.define(builtin).Value()
}

// leafIf is the leaf of a function that wraps f, and adds nothing if f's Leaf is suitable.
func (f *Function) leafIf(suitable func(*vm.Leaf) bool) func(*Types) *vm.Leaf {
	if f.leaf == nil {
		return nil
	}
	return func(t *Types) *vm.Leaf {
		if l := f.leaf(t); l != nil && suitable(l) {
			return l
		}
		return nil
	}
}

// opensNothing reports whether no result of l can be a writable view.
func opensNothing(l *vm.Leaf) bool {
	return !slices.ContainsFunc(l.Results, func(op vm.Operand) bool { return op.Kind == vm.BoxedOperand })
}

func (b *binding) takesTwoOfItsOwn(l *vm.Leaf) bool {
	own := heap.AddressOf(b.codec)
	return len(l.Params) == 2 && l.Params[0].Identity == own && l.Params[1].Identity == own
}

var timeOperators = map[string]any{
	"__eq":       time.Time.Equal,
	"__lt":       time.Time.Before,
	"__le":       notAfter,
	"__add":      time.Time.Add,
	"__tostring": func(t time.Time) string { return t.Format(time.RFC3339Nano) },
}

func notAfter(a, b time.Time) bool { return !a.After(b) }

// timeOps has the functions that machine code needs no call for, by the address of their code.
var timeOps = map[uintptr]vm.TimeOp{
	reflect.ValueOf(time.Time.Equal).Pointer():  vm.TimeEqual,
	reflect.ValueOf(time.Time.Before).Pointer(): vm.TimeBefore,
	reflect.ValueOf(time.Time.After).Pointer():  vm.TimeAfter,
	reflect.ValueOf(notAfter).Pointer():         vm.TimeNotAfter,
	reflect.ValueOf(time.Time.Sub).Pointer():    vm.TimeSub,
}

// subtractFromTime returns the __sub of a time, which takes seconds or another time.
func subtractFromTime() *Function {
	since := functionOf(time.Time.Sub, 0)
	earlier := functionOf(func(t time.Time, d time.Duration) time.Time { return t.Add(-d) }, 0)
	return &Function{
		run: func(s *host.Isolate) vm.Results {
			if s.Arg(2).IsNumber() {
				return earlier.run(s)
			}
			return since.run(s)
		},
		leaf: func(t *Types) *vm.Leaf {
			l := since.leaf(t)
			if l != nil {
				l.Otherwise = earlier.leaf(t)
			}
			return l
		},
	}
}
