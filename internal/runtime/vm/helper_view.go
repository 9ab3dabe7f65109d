package vm

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The helpers that work on Go data. An address that they get is of memory that the Owner of
// some view keeps: see object.VirtualView.

func goPointer(addr uint64) unsafe.Pointer { return unsafe.Pointer(heap.At[byte](uintptr(addr))) }

func valueIn(words []uint64) Value { return Value{Bits: words[0], Tag: object.Tag(words[1])} }

func oneIf(ok bool) uint64 {
	if ok {
		return 1
	}
	return 0
}

// holdBorrowed must come before Go code that may overwrite a Go pointer while machine code has
// virtual views or texts. It keeps the memory of those that the code has listed.
//
// The list has what is live after the instruction, and so may lack its operands. Nothing but the
// list before may be keeping those, so that is held for one more turn.
func (s *State) holdBorrowed() {
	if list := &s.Ctx.Borrowed; list.Count != 0 {
		for i, addr := range list.Addrs[:list.Count] {
			s.lastBorrowed[i], s.borrowed[i] = s.borrowed[i], goPointer(addr)
		}
		list.Count, list.Held = 0, true
	}
}

// releaseBorrowed ends the host's call.
func (s *State) releaseBorrowed() {
	if s.Ctx.Borrowed.Held {
		var none [abi.MaxBorrowed]unsafe.Pointer
		s.borrowed, s.lastBorrowed, s.Ctx.Borrowed.Held = none, none, false
		s.releaseResults()
	}
}

func (s *State) helpMaterialize() {
	view := &s.Ctx.View
	s.unlimited(func() { view[0] = s.MaterializeView(*(*object.VirtualView)(unsafe.Pointer(view))).Address() })
}

func (s *State) helpLoadEntry() {
	args := &s.Ctx.Args
	words, ok := heap.At[object.Class](uintptr(args[0])).Map.Load(goPointer(args[1]), object.MapKey{Word: args[2], Len: args[3]})
	if args[0], args[1], args[2] = 0, words.Low, words.High; ok {
		args[0] = uint64(heap.AddressOf(&args[1]))
	}
}

func (s *State) helpReplaceEntry() {
	s.holdBorrowed()
	args := &s.Ctx.Args
	args[0] = oneIf(s.ReplaceEntry(heap.At[object.Class](uintptr(args[0])), goPointer(args[1]), valueIn(args[2:]), valueIn(args[4:])))
}

func (s *State) helpAssign() {
	s.holdBorrowed()
	args := &s.Ctx.Args
	args[0] = oneIf(s.StorePlace(heap.At[object.Place](uintptr(args[0])), goPointer(args[1]), valueIn(args[2:])))
}

// OwnerFor returns the Owner that v would have, without making v unless it is a base.
func (s *State) OwnerFor(v object.VirtualView) (owner *object.Userdata) {
	if v.BaseClass == 0 {
		return heap.At[object.Userdata](v.Owner)
	}
	v.Class, v.Addr = v.BaseClass&^IsResult, v.BaseAddr
	s.unlimited(func() { owner = s.MaterializeView(v).OwnerOf() })
	return owner
}
