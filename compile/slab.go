package compile

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// The lists of a function are full of strings, and nearly all of those are parts of the source.
// Go's collector would follow each to the same place, in every cycle. So lists are cut from slabs,
// in which it sees only a header, and that holds all their strings:
//
//	Proto.Constants --> | header | ... "print" "x" ... |   a slab
//	                        |           :       :
//	                        +--> local x = print           the source
//
// A list is a pointer into its slab, so it keeps its strings alive as any other list does. The
// collector scans an object no further than the last pointer of its type, and moves nothing.

type slabHeader struct {
	source *byte
	others *[]string // the strings that are no part of the source, or nil
}

func newSlab[Words any]() (*slabHeader, []uint64) {
	s := new(struct {
		slabHeader
		words Words
	})
	return &s.slabHeader, unsafe.Slice((*uint64)(unsafe.Pointer(&s.words)), unsafe.Sizeof(s.words)/8)
}

// slabSizes are those that Go allocates without waste, in words.
var slabSizes = [...]struct {
	words int
	make  func() (*slabHeader, []uint64)
}{
	{14, newSlab[[14]uint64]}, {22, newSlab[[22]uint64]}, {30, newSlab[[30]uint64]}, {38, newSlab[[38]uint64]},
	{46, newSlab[[46]uint64]}, {62, newSlab[[62]uint64]}, {93, newSlab[[93]uint64]}, {125, newSlab[[125]uint64]},
	{189, newSlab[[189]uint64]}, {253, newSlab[[253]uint64]}, {509, newSlab[[509]uint64]}, {1021, newSlab[[1021]uint64]},
	{2045, newSlab[[2045]uint64]}, {4093, newSlab[[4093]uint64]},
}

// longList is the size from which a list has memory of its own, so that no slab ends with much to spare.
const longList = 12 << 10

// A store cuts the lists of one chunk from slabs.
type store struct {
	source string
	others *[]string
	slab   *slabHeader // the latest, or nil
	free   []uint64    // what is left of that
	// expected is about how many bytes the next slab should have.
	expected int
}

// hold returns a string equal to text that a list from s may have.
func (s *store) hold(text string) string {
	// Only addresses are compared. Both strings are on the heap or static, so neither moves.
	if uintptr(unsafe.Pointer(unsafe.StringData(text)))-uintptr(unsafe.Pointer(unsafe.StringData(s.source))) < uintptr(len(s.source)) {
		return text
	}
	return s.holdOther(text)
}

// usualOthers are constants, which need no holding.
var usualOthers = [...]string{"", "_ENV", loopStateName, "?", "self", "integer index", bytecode.UnnamedVarArgs}

func (s *store) holdOther(text string) string {
	if i := slices.Index(usualOthers[:], text); i >= 0 {
		return usualOthers[i]
	}
	if s.others == nil {
		if s.others = new([]string); s.slab != nil {
			s.slab.others = s.others
		}
	}
	*s.others = append(*s.others, text)
	return text
}

func (s *store) refill(words int) {
	i := 0
	for i < len(slabSizes)-1 && slabSizes[i].words < max(words, s.expected/8) {
		i++
	}
	s.slab, s.free = slabSizes[i].make()
	*s.slab = slabHeader{unsafe.StringData(s.source), s.others}
}

// stored returns a lasting copy of list, or nil. T has no pointers but strings that s holds.
func stored[T any](s *store, list []T) []T {
	size := len(list) * int(unsafe.Sizeof(list[0]))
	if size == 0 || size >= longList {
		return append([]T(nil), list...)
	}
	words := (size + 7) / 8
	if len(s.free) < words {
		s.refill(words)
	}
	to := unsafe.Pointer(&s.free[0])
	s.free = s.free[words:]
	// As bytes, since there is no pointer here for a write barrier to know of.
	copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(unsafe.Pointer(&list[0])), size))
	return unsafe.Slice((*T)(to), len(list))
}
