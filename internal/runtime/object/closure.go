package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Closure is a function, written in Lua or in Go. It is followed by the
// addresses of its boxes, which Header.Small counts.
type Closure struct {
	heap.Header
	Go        GoIndex // of a host function, or 0
	ProtoAddr uintptr
}

// ClosureBoxes is the offset of a closure's boxes.
const ClosureBoxes = unsafe.Sizeof(Closure{})

// NewClosure returns a closure whose n boxes the caller must set. The State must
// have pinned p's Unit.
func (sp *Space) NewClosure(p *Proto, n int) *Closure {
	c := heap.At[Closure](sp.Heap.Alloc(ClosureBoxes + 8*uintptr(n)))
	*c = Closure{Header: heap.Header{Kind: uint8(TagFunction), Small: uint8(n)}, ProtoAddr: heap.AddressOf(p)}
	return c
}

func (c *Closure) Value() Value  { return Value{uint64(heap.AddressOf(c)), TagFunction} }
func (c *Closure) Proto() *Proto { return heap.At[Proto](c.ProtoAddr) }

// NumBoxes returns the number of c's upvalues.
func (c *Closure) NumBoxes() int { return int(c.Small) }

func (c *Closure) boxAddr(i int) *uintptr {
	return heap.At[uintptr](heap.AddressOf(c) + ClosureBoxes + 8*uintptr(i))
}

// Box returns upvalue i.
func (c *Closure) Box(i int) *Box { return heap.At[Box](*c.boxAddr(i)) }

// SetBox sets upvalue i. Unless c is new, the caller runs the Barrier.
func (c *Closure) SetBox(i int, b *Box) { *c.boxAddr(i) = heap.AddressOf(b) }

// A Box holds a captured variable.
type Box struct {
	heap.Header
	_     uint32
	Value Value
}

// NewBox returns a box that holds v.
func (sp *Space) NewBox(v Value) *Box {
	b := heap.At[Box](sp.Heap.Alloc(unsafe.Sizeof(Box{})))
	b.Header, b.Value = heap.Header{Kind: uint8(TagBox)}, v
	return b
}

// Ref returns the value that stands for b in a register.
func (b *Box) Ref() Value { return Value{uint64(heap.AddressOf(b)), TagBox} }

// Store assigns v to the variable in b.
func (sp *Space) Store(b *Box, v Value) {
	sp.Barrier(&b.Header)
	b.Value = v
}
