package vm

import (
	"sync"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The transfer area holds nothing between the host's calls, so a State that is seldom entered need not own one.
var transferAreas = sync.Pool{New: func() any { return new([MinTransfer]Value) }}

func (s *State) needTransfer() {
	if s.transfer == nil {
		s.setTransfer(transferAreas.Get().(*[MinTransfer]Value)[:])
	}
}

// ReleaseTransfer lets other States use the transfer area. It must not be called inside Enter.
func (s *State) ReleaseTransfer() {
	if len(s.transfer) == MinTransfer {
		transferAreas.Put((*[MinTransfer]Value)(s.transfer))
	}
	s.transfer, s.Ctx.Transfer, s.primed = nil, 0, false
}

func (s *State) setTransfer(area []Value) {
	s.transfer = area
	s.Ctx.Transfer = heap.AddressOf(&area[0])
}

// Results returns the first n places of the transfer area, in which a builtin
// leaves its results or the arguments of a call. Growing it keeps its contents.
func (s *State) Results(n int) []Value {
	if n > len(s.transfer) {
		s.growTransfer(n)
	}
	return s.transfer[:n]
}

func (s *State) growTransfer(n int) {
	if n > MaxValues+MinTransfer {
		s.Errorf("stack overflow")
	}
	n += n / 2
	s.Reserve(int64(n) * object.ValueSize)
	area := make([]Value, n)
	copy(area, s.transfer)
	s.setTransfer(area)
}
