package vm

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// To make the view of a pointer or a slice that a leaf returns, and to estimate its memory, takes
// ten times as long as the call. Mostly the script only reads a few fields:
//
//	for _, other in ipairs(e:Near()) do sum = sum + other.x end
//
// So machine code takes such a result as a borrowed object.VirtualView. State.goResults keeps it
// until the next leaf returns, and by then holdBorrowed has it if it is still live. Its BaseClass
// is marked with IsResult, so that it is converted as a result if it is ever materialized.

// IsResult is set in the BaseClass of a virtual view whose base a Go function has returned.
const IsResult = 1

// ResultOwner is the Owner of such a view, which no object keeps.
var ResultOwner = object.Userdata{Header: heap.Header{Kind: uint8(object.TagUserdata), Mark: heap.Permanent}}

// An Adopter is the Binding of a class whose values leaves return.
type Adopter interface {
	// Adopt returns the view of the result at p, which for a slice is a header that it must copy.
	Adopt(s *State, p unsafe.Pointer) *object.Userdata
}

// MaterializeView is Materialize for a view that may be in a result. It must be exempt from the memory limit.
func (s *State) MaterializeView(v object.VirtualView) *object.Userdata {
	if v.BaseClass&IsResult != 0 {
		v.BaseClass &^= IsResult
		base := heap.At[object.Class](v.BaseClass).Binding.(Adopter).Adopt(s, goPointer(uint64(v.BaseAddr)))
		if v.BaseClass == v.Class {
			return base
		}
	}
	return s.Materialize(v)
}

// boxResults does for machine code what UsesTransfer and Borrowed promise.
func (s *State) boxResults(l *Leaf) {
	r, pointers := &s.Ctx.GoRegisters, &s.goResults
	s.Ctx.Borrowed.Held = true // so that releaseResults is called
	for i := range l.Results {
		switch op := &l.Results[i]; {
		case op.Borrowed != nil && op.Borrowed.Sequence == object.GoSlice:
			header := s.spareHeader()
			*header = SliceIn(op.Parts, r, pointers)
			r[op.Parts[0].Reg] = uint64(heap.AddressOf(header))
		case op.Borrowed != nil:
		case op.Kind == BoxedOperand:
			s.transfer[i] = op.Box(s, r, pointers)
		default:
			for _, part := range op.Parts {
				if part.IsPointer {
					s.transfer[i] = s.KeepZone(pointers[part.Reg])
				}
			}
		}
	}
	if s.Ctx.Fuel <= 0 {
		s.checkOverrun()
	}
}

// SliceIn returns the result that has the parts.
func SliceIn(parts []goabi.Part, r *goabi.Registers, pointers *goabi.Pointers) object.SliceHeader {
	return object.SliceHeader{Data: pointers[parts[0].Reg], Len: int64(r[parts[1].Reg]), Cap: int64(r[parts[2].Reg])}
}

// resultHeaders has the headers of the slices that are virtual views: one for each that can be
// borrowed across a leaf, and one for its result.
type resultHeaders [abi.MaxBorrowed + 1]object.SliceHeader

// spareHeader returns one that no live view has.
func (s *State) spareHeader() *object.SliceHeader {
	if s.resultHeaders == nil {
		s.resultHeaders = new(resultHeaders)
	}
	i := 0
	for slices.Contains(s.borrowed[:], unsafe.Pointer(&s.resultHeaders[i])) {
		i++
	}
	return &s.resultHeaders[i]
}

// releaseResults lets go of what leaves have returned, when the host's call ends.
func (s *State) releaseResults() {
	if s.goResults = (goabi.Pointers{}); s.resultHeaders != nil {
		*s.resultHeaders = resultHeaders{}
	}
}
