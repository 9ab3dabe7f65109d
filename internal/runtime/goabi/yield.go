package goabi

import (
	"reflect"
	"slices"
	"unsafe"
)

// A function cannot be made from registers as Call is, since its caller reserves only the spill
// space of its real type, and the collector must know its pointers. But types that are laid
// out alike are passed alike, so a few compiled functions can stand for many types.

// Yielder returns a function of the type t, which has one or two parameters and a bool result,
// as the yield of an iterator does. It stores argument i at to[i], and returns what then does.
// Yielder returns nil if it has no function for the type.
func Yielder(t reflect.Type, to [2]unsafe.Pointer, then func() bool) Func {
	if !known {
		return nil
	}
	for _, y := range yielders {
		if y.last.suits(t.In(t.NumIn() - 1)) {
			return y.build(t, to, then)
		}
	}
	return nil
}

type layout struct {
	size  uintptr
	parts []Part
}

func layoutFor[T any]() layout {
	parts, _ := PartsOf(reflect.TypeFor[T]())
	return layout{reflect.TypeFor[T]().Size(), parts}
}

func (l layout) suits(t reflect.Type) bool {
	if t.Size() != l.size {
		return false
	}
	parts, ok := PartsOf(t)
	return ok && slices.Equal(parts, l.parts)
}

var wordLayout, pointerLayout, stringLayout = layoutFor[uint64](), layoutFor[unsafe.Pointer](), layoutFor[string]()

// A yielder makes the functions whose last parameter has one layout.
type yielder struct {
	last  layout
	build func(t reflect.Type, to [2]unsafe.Pointer, then func() bool) Func
}

// twoPointers also stands for an interface. The reverse would be wrong: Go stores the first word of
// an interface with no write barrier, and does not scan it.
type twoPointers struct{ X, Y unsafe.Pointer }

var yielders = [...]yielder{
	yielderFor[unsafe.Pointer](), yielderFor[uint64](), yielderFor[string](), yielderFor[float64](), yielderFor[twoPointers](),
	yielderFor[[]byte](), yielderFor[uint32](), yielderFor[uint8](), yielderFor[float32](),
	yielderFor[struct{ X, Y float64 }](), yielderFor[struct{ X, Y uint64 }](), yielderFor[struct{ X, Y, Z float64 }](),
}

func yielderFor[V any]() yielder {
	return yielder{layoutFor[V](), func(t reflect.Type, to [2]unsafe.Pointer, then func() bool) Func {
		switch first := t.In(0); {
		case t.NumIn() == 1:
			return FuncOf(func(v V) bool {
				*(*V)(to[0]) = v
				return then()
			})
		case wordLayout.suits(first):
			return yieldPairs[uint64, V](to, then)
		case pointerLayout.suits(first):
			return yieldPairs[unsafe.Pointer, V](to, then)
		case stringLayout.suits(first):
			return yieldPairs[string, V](to, then)
		}
		return nil
	}}
}

func yieldPairs[K, V any](to [2]unsafe.Pointer, then func() bool) Func {
	return FuncOf(func(k K, v V) bool {
		*(*K)(to[0]), *(*V)(to[1]) = k, v
		return then()
	})
}
