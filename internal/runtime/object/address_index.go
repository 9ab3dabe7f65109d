package object

import (
	"sync"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An AddressIndex numbers the objects that a walk has met. A Go map would take most of the
// walk's time. This has a page of numbers for each 8 KiB of memory in which there is one,
// so objects that are near each other have their numbers in one line of the CPU's cache.
// The zero AddressIndex is empty.
type AddressIndex struct {
	last  indexedBlock
	pages []indexedBlock // open-addressed, and at most half full
	used  int
	slabs []*indexSlab // which keep the pages alive
}

type indexSlab [16]indexPage

// spareSlabs saves a game that forks in each frame from making its index anew.
var spareSlabs = sync.Pool{New: func() any { return new(indexSlab) }}

// Release empties x, and lets another index have its memory.
func (x *AddressIndex) Release() {
	for _, slab := range x.slabs {
		spareSlabs.Put(slab)
	}
	*x = AddressIndex{}
}

const (
	indexBlockBits = 13
	// No object is smaller than 1<<indexGrainBits bytes.
	indexGrainBits = 4
)

type indexPage [1 << (indexBlockBits - indexGrainBits)]uint32

type indexedBlock struct {
	block uint64
	page  uintptr
}

// Of returns the place of the number of the object v, which starts as 0. It stays valid until Release.
func (x *AddressIndex) Of(v Value) *uint32 {
	if v.Bits>>indexBlockBits != x.last.block {
		x.turnTo(v.Bits >> indexBlockBits)
	}
	return &heap.At[indexPage](x.last.page)[v.Bits>>indexGrainBits%uint64(len(indexPage{}))]
}

func (x *AddressIndex) turnTo(block uint64) {
	if 2*x.used >= len(x.pages) {
		old := x.pages
		x.pages = make([]indexedBlock, max(32, 4*len(old)))
		for _, b := range old {
			if b.page != 0 {
				*x.find(b.block) = b
			}
		}
	}
	b := x.find(block)
	if b.page == 0 {
		const perSlab = len(indexSlab{})
		if x.used%perSlab == 0 {
			x.slabs = append(x.slabs, spareSlabs.Get().(*indexSlab))
		}
		page := &x.slabs[x.used/perSlab][x.used%perSlab]
		*page, *b = indexPage{}, indexedBlock{block, heap.AddressOf(page)}
		x.used++
	}
	x.last = *b
}

func (x *AddressIndex) find(block uint64) *indexedBlock {
	for i := block * WordHashFactor >> 32; ; i++ {
		if b := &x.pages[i&uint64(len(x.pages)-1)]; b.block == block || b.page == 0 {
			return b
		}
	}
}

// Roomy returns the list of a walk with room for n more. It doubles, as append would grow a long
// list by less, and so copy it more often.
func Roomy[T any](list []T, n int) []T {
	if cap(list)-len(list) < n {
		return append(make([]T, 0, 2*len(list)+2*n), list...)
	}
	return list
}
