package bind

import (
	"reflect"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Lua calls __lt for operands of any two types, but __eq only for two of one type. A Go
// function converts its arguments, so t >= "2026-01-01T00:00:00Z" works on a time, and
// t == "2026-01-01T00:00:00Z" would be false for the same instant. So a type whose
// ordering converts its operand gets an Equals, which converts too.
//
// An operand that does not convert is unequal, and no error, as code that knows nothing
// of the value compares it with "" or 0. So is an empty table, which is likely a sentinel.

// An equality is a way to tell whether a view equals a value of another type.
type equality struct {
	// operand is the type that the other value must convert to.
	operand *codec
	holds   func(call func(e object.Event, swap bool) bool) bool
}

// An operator is a declared comparison, with the types of its operands. Both are nil if
// there is none, or it does its own conversions.
type operator struct{ left, right *codec }

func operatorOf(declared map[string]any, e object.Event) (op operator) {
	if t := reflect.TypeOf(declared[e.Key().Text()]); t != nil && t.Kind() == reflect.Func {
		if sig := codecOf(t).signature(); len(sig.params) == 2 {
			op = operator{sig.params[0], sig.params[1]}
		}
	}
	return op
}

// equalityOf returns the equality that agrees with the declared ordering, if there is one.
func equalityOf(declared map[string]any) (eq equality, ok bool) {
	equal, less, atMost := operatorOf(declared, object.EventEq), operatorOf(declared, object.EventLt), operatorOf(declared, object.EventLe)
	type caller = func(e object.Event, swap bool) bool
	switch {
	case equal.right != nil && (equal.right == less.right || equal.right == atMost.right):
		eq = equality{equal.right, func(call caller) bool { return call(object.EventEq, false) }}
	case atMost.right != nil && atMost.left == atMost.right:
		eq = equality{atMost.right, func(call caller) bool { return call(object.EventLe, false) && call(object.EventLe, true) }}
	case atMost.right != nil && atMost.right == less.right:
		eq = equality{atMost.right, func(call caller) bool { return call(object.EventLe, false) && !call(object.EventLt, false) }}
	// One that takes anything may answer false both ways for what it does not know.
	case less.right != nil && less.left == less.right && less.right.kind != kindInterface && less.right.kind != kindValue:
		eq = equality{less.right, func(call caller) bool { return !call(object.EventLt, false) && !call(object.EventLt, true) }}
	}
	return eq, eq.holds != nil
}

// addEquals gives class an Equals if its declared ordering converts its operand.
func (b *binding) addEquals(class *object.Class, declared map[string]any) {
	eq, ok := equalityOf(declared)
	if !ok {
		return
	}
	var operators [object.NumEvents]Value
	for _, e := range [...]object.Event{object.EventEq, object.EventLt, object.EventLe} {
		x := declared[e.Key().Text()]
		if f, isAdapted := x.(*Function); isAdapted {
			operators[e] = b.permanent(e.Key().Text(), f)
		} else if x != nil {
			operators[e] = b.permanent(e.Key().Text(), functionOf(x, 0))
		}
	}
	class.Equals = b.permanent("__eq", &Function{run: func(s *host.Isolate) vm.Results {
		self, other := s.Root(s.Arg(1)), s.Root(s.Arg(2))
		if bindingOf(self) == nil || !converts(s, eq.operand, other) {
			return s.Return1(object.False)
		}
		return s.Return1(object.Bool(eq.holds(func(e object.Event, swap bool) bool {
			if swap {
				return vm.First(s.Call(operators[e], other, self)).Truthy()
			}
			return vm.First(s.Call(operators[e], self, other)).Truthy()
		})))
	}})
}

// converts reports whether v is a c, and no empty table.
func converts(s *host.Isolate, c *codec, v Value) bool {
	if v.Tag == object.TagTable {
		if key, _ := s.RawNext(v, object.Nil); key.IsNil() {
			return false
		}
	}
	return new(newDecoder(s)).decode(c, v, c.alloc()) == nil
}
