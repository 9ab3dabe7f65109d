package object

import (
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Go interface is two words. The first names the dynamic type, and is 0 for nil. The
// second is the value if that is a pointer or a map, and else points to a box with the value.

// Words is a Go value of up to two words. Go's collector does not see the pointers in it, so
// the memory that it was copied from must keep those.
type Words struct{ Low, High uint64 }

// A Held says how to read an interface that holds one type.
type Held struct {
	// Type is the first word of the interface.
	Type uintptr
	In   *HeldTypes
	Place
}

// IsBoxed reports whether the second word of the interface is the address of the Place, and
// not the Place itself.
func (h *Held) IsBoxed() bool { return h.Form == Plain || h.Form == Text }

// HeldTypes has the types that have been met in an interface, by any State.
type HeldTypes struct {
	// Describe returns the Place for the contents of the interface x. It may run host code.
	Describe func(x Words) Place

	known atomic.Pointer[map[uint64]*Held]
	mu    sync.Mutex
}

// of returns the type that the interface x holds, or nil.
func (t *HeldTypes) of(x Words) *Held {
	if known := t.known.Load(); known != nil {
		if held := (*known)[x.Low]; held != nil {
			return held
		}
	}
	if x.Low == 0 {
		return nil
	}
	return t.learn(&Held{uintptr(x.Low), t, t.Describe(x)})
}

func (t *HeldTypes) learn(held *Held) *Held {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := map[uint64]*Held{uint64(held.Type): held}
	if old := t.known.Load(); old != nil {
		maps.Copy(known, *old) // another State may have been first
	}
	t.known.Store(&known)
	return known[uint64(held.Type)]
}

// encoding/json puts every number in an interface as a float64, so a whole one reads as an
// integer. But 2.0 that a script has stored must read as 2.0. The two differ in their boxes,
// which go wherever the host copies the interface: the script's is a floatBox.

// A floatBox fills one 16-byte unit of Go's allocator.
type floatBox struct {
	mark  uint64 // FloatBoxSecret ^ the address of value
	value float64
}

// FloatBoxSecret keeps other memory from passing for a floatBox.
var FloatBoxSecret = rand.Uint64()

// BoxFloat returns f as a float64 in an interface, which UnboxFloat reads as a float. As long as
// it is not inlined, the box is in Go's heap, where it does not move.
//
//go:noinline
func BoxFloat(f float64) any {
	if f != math.Trunc(f) {
		return f
	}
	box, zero := &floatBox{value: f}, any(0.0)
	box.mark = FloatBoxSecret ^ uint64(heap.AddressOf(&box.value))
	words := [2]unsafe.Pointer{(*[2]unsafe.Pointer)(unsafe.Pointer(&zero))[0], unsafe.Pointer(&box.value)}
	return *(*any)(unsafe.Pointer(&words))
}

// UnboxFloat returns the number for x, which holds a float64.
func UnboxFloat(x any) Value { return unboxFloat((*[2]*float64)(unsafe.Pointer(&x))[1]) }

// unboxFloat may read the word before a box that is not a floatBox. That is in the same 16 bytes,
// and so is mapped, but belongs to someone else.
//
//go:norace
//go:nocheckptr
func unboxFloat(p *float64) Value {
	if addr := heap.AddressOf(p); addr&8 != 0 && *(*uint64)(unsafe.Add(unsafe.Pointer(p), -8)) == FloatBoxSecret^uint64(addr) {
		return Float(*p)
	}
	return Normalize(Float(*p))
}
