// Package heap manages the memory of one State. It knows sizes and marks, and
// nothing of what objects mean.
//
// Memory comes from pointer-free Go allocations, so Go's collector does not scan
// it, and frees it with the State. Nothing moves, and nothing is cleared.
//
// This is a mark-region heap, like Immix without evacuation. Small objects are
// bump-allocated in blocks of 64 lines, of 128 bytes each. Marking an object sets the
// bits of its lines in the block's header. A sweep reads only that header, and each run
// of unmarked lines is a hole to allocate from. With 8 lines to a block, and three
// objects of which only a and c survive:
//
//	line       0 1 2 3 4 5 6 7
//	objects    a a b b b c . .
//	marked     1 1 0 0 0 1 0 0
//	holes          [---]   [-]
//
// The free region, which machine code shares, is the rest of one hole. Allocation goes
// through the holes of a block in order, and drops the end of a hole that is too short
// for the next object. An object of more than two lines would drop too much, so one
// that does not fit goes to an overflow block. A line that has one live object stays
// in use, with any dead ones beside it.
//
// An object above MaxSmall is a Go allocation of its own, and is swept by the mark in
// its header.
package heap

import (
	"math/bits"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

const (
	lineSize  = 128
	blockSize = 64 * lineSize
	maxChunk  = 32 * blockSize

	// MaxSmall is the largest object that may come from the free region.
	MaxSmall = 2560
	// MaxObject is the largest object of all.
	MaxObject = 1<<31 + 1<<10
)

// At returns the object at addr, which the caller's State must keep alive. It is
// the one place where an address becomes a pointer: written this way, the
// conversion passes the race detector's pointer check.
func At[T any](addr uintptr) *T { return *(**T)(unsafe.Pointer(&addr)) }

// AddressOf returns the address of p, which must not be on a Go stack. Go does
// not move other objects.
func AddressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// Slice returns the n objects at addr.
func Slice[T any](addr uintptr, n int) []T {
	if n == 0 {
		return nil // addr may be just past an allocation, where Go allows no pointer
	}
	return unsafe.Slice(At[T](addr), n)
}

// A Mark says when an object was last found alive. A new object has 0.
type Mark uint8

const (
	// LastEpoch is the largest Mark that stands for a collection.
	LastEpoch Mark = 250
	// Permanent marks objects that outlive every collection.
	Permanent Mark = 254
	// Shared marks objects outside the heap whose owner the State must pin.
	Shared Mark = 255
)

// A Header starts every object.
type Header struct {
	Kind  uint8
	Mark  Mark
	Flags uint8
	Small uint8 // the meaning depends on Kind
}

// A block starts with the lines that are in use and those marked since.
type block struct{ used, marked uint64 }

type chunk struct {
	memory     []uint64
	start, end uintptr
}

// A Heap allocates. Its owner decides when to collect.
type Heap struct {
	free     *abi.Region
	overflow abi.Region // for objects that the current hole is too small for
	current  uintptr    // the block that free is in
	holes    uint64     // its lines not yet handed out

	chunks         []chunk
	empty, partial []uintptr // blocks to allocate from
	young          []uintptr // blocks allocated from since the last sweep
	blockBytes     int64
	partialBytes   int64 // free in partial

	large
	sweeper
	permanent permanent
	reporting

	handedOut int64 // bytes ever put in a region or a large object, less what was abandoned

	// Governor hears of growth before it happens.
	Governor Governor
}

// A Governor limits a Heap.
type Governor interface {
	// Refilling is called before more small objects are allocated. It cannot refuse.
	Refilling()
	// Reserve is called before a large object is allocated. It refuses by panicking.
	Reserve(size int64)
}

// Init readies h to allocate from free, which machine code shares.
func (h *Heap) Init(free *abi.Region, g Governor) { h.free, h.Governor = free, g }

// Alloc returns size bytes, a multiple of 8 and at most MaxSmall.
func (h *Heap) Alloc(size uintptr) uintptr {
	p := h.free.Next
	if p+size > h.free.End {
		return h.refill(size)
	}
	h.free.Next += size
	return p
}

// AllocAny is Alloc for any size.
func (h *Heap) AllocAny(size uintptr) uintptr {
	if size > MaxSmall {
		return h.allocLarge(size)
	}
	return h.Alloc(size)
}

// Allocated returns the number of bytes ever allocated.
func (h *Heap) Allocated() int64 {
	return h.handedOut - int64(h.free.End-h.free.Next) - int64(h.overflow.End-h.overflow.Next)
}

// Footprint returns the bytes that h holds from Go.
func (h *Heap) Footprint() int64 {
	return h.blockBytes + h.largeBytes + h.spareBytes + h.permanent.bytes
}

// Occupied returns the part of Footprint that cannot be allocated from.
func (h *Heap) Occupied() int64 {
	return h.blockBytes - int64(len(h.empty))*blockSize - h.partialBytes + h.largeBytes + h.permanent.bytes
}

func (h *Heap) refill(size uintptr) uintptr {
	if h.reportsEach {
		return h.allocReported(size)
	}
	region := h.free
	if size > 2*lineSize && h.current != 0 {
		region = &h.overflow // keep the hole for smaller objects
	}
	if region.Next+size > region.End {
		h.Governor.Refilling()
	}
	for region.Next+size > region.End {
		h.handedOut -= int64(region.End - region.Next)
		if region == h.free {
			*region = h.nextHole()
		} else {
			b := h.takeEmpty()
			*region = abi.Region{Next: b + unsafe.Sizeof(block{}), End: b + blockSize}
		}
		h.handedOut += int64(region.End - region.Next)
	}
	region.Next += size
	return region.Next - size
}

func (h *Heap) nextHole() abi.Region {
	if h.holes == 0 {
		if len(h.partial)+len(h.empty) == 0 {
			h.SweepSome()
		}
		if n := len(h.partial); n > 0 {
			h.current, h.partial = h.partial[n-1], h.partial[:n-1]
			h.young = append(h.young, h.current)
			h.partialBytes -= freeBytes(At[block](h.current).used)
		} else {
			h.current = h.takeEmpty()
		}
		h.holes = ^At[block](h.current).used
	}
	// The hole is the lowest run of set bits. Adding its first bit carries through the
	// run and clears it.
	first := uintptr(bits.TrailingZeros64(h.holes))
	count := uintptr(bits.TrailingZeros64(^(h.holes >> first)))
	h.holes &= h.holes + 1<<first
	// The first line of a block starts with its header.
	start := h.current + first*lineSize
	return abi.Region{Next: max(start, h.current+unsafe.Sizeof(block{})), End: start + count*lineSize}
}

func freeBytes(used uint64) int64 { return int64(bits.OnesCount64(^used)) * lineSize }

func (h *Heap) takeEmpty() uintptr {
	if len(h.empty) == 0 {
		h.grow()
	}
	b := h.empty[len(h.empty)-1]
	h.empty = h.empty[:len(h.empty)-1]
	h.young = append(h.young, b)
	return b
}

// grow adds a chunk as large as all before it, so that a fresh heap is small.
func (h *Heap) grow() {
	size := uintptr(min(max(h.blockBytes, blockSize), maxChunk))
	memory := make([]uint64, size/8)
	if AddressOf(&memory[0])%blockSize != 0 {
		// Go aligns these sizes to its 8 KiB pages, but does not promise to.
		memory = make([]uint64, (size+blockSize)/8)
	}
	start := (AddressOf(&memory[0]) + blockSize - 1) &^ (blockSize - 1)
	h.chunks = append(h.chunks, chunk{memory, start, start + size})
	h.blockBytes += int64(size)
	for b := start + size; b > start; b -= blockSize {
		h.empty = append(h.empty, b-blockSize)
	}
}

// Keep marks the lines of the object at addr. The caller marks its header.
func Keep(addr, size uintptr) {
	if size > MaxSmall {
		return
	}
	offset := addr % blockSize
	first, last := offset/lineSize%64, (offset+size-1)/lineSize%64
	At[block](addr - offset).marked |= 2<<last - 1<<first
}
