// Package heap manages the memory of one State. It knows sizes and marks, and
// nothing of what objects mean. Nothing moves, and nothing is cleared.
//
// This is a mark-region heap, like Immix without evacuation. Small objects are
// bump-allocated in blocks of 8 KiB. Marking an object sets a bit for each of its words
// in the block's header. A sweep reads only that header, and each run of unmarked words
// is a hole to allocate from. With three objects, of which a and c survive:
//
//	objects    a a b b b c . .
//	marked     1 1 0 0 0 1 0 0
//	holes          [---]   [-]
//
// Immix marks lines of many words, and moves the objects that would pin them. Here a bit
// for each word is what lets a dead object's place be used between two live ones.
//
// The free region, which machine code shares, is the rest of one hole. Allocation goes
// through the holes of a block in order, and drops what is too short for the next object.
// A medium object would drop too much, so one that does not fit goes to the overflow
// region, which goes through other blocks. Blocks are filed by their longest hole, so
// either region gets the tightest block that has room for its object.
//
// An object above MaxSmall is an allocation of its own, and is swept by the mark in
// its header.
//
// Memory comes from pointer-free Go allocations, so Go's collector does not scan it, and
// frees it with the State. On Linux the blocks of a large heap, and the largest objects, are
// mappings instead. Those end with the Heap whatever points to them.
package heap

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

const (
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

// A Heap allocates. Its owner decides when to collect.
type Heap struct {
	free     *abi.Region
	overflow abi.Region // for objects that the current hole is too small for
	// These are where the search for each region's next hole goes on.
	freeCursor, overflowCursor cursor
	// misses counts the objects that have overflowed while free.Next was missedAt.
	missedAt uintptr
	misses   int

	chunks     []chunk
	empty      []uintptr // blocks without objects
	partial    partialBlocks
	young      []uintptr // blocks allocated from since the last sweep
	blockBytes int64
	// residentBytes is the part of blockBytes that has been used, and not released since.
	residentBytes int64

	large
	mappings *mappings // nil until there is one
	vacant   []chunk   // of its spans
	sweeper
	permanent permanent
	reporting

	handedOut int64 // bytes ever put in a region or a large object, less what was abandoned

	// Governor hears of growth before it happens.
	Governor Governor
	// Tight says that memory is worth more than time: the smallest holes are used, and
	// what is freed goes back to the system at once.
	Tight bool
	// Crowded says that the Footprint is too near a limit for big objects to be kept for reuse.
	Crowded bool
	// ShortLived says that another heap of this size is likely to be made soon after this one is closed.
	ShortLived bool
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

// Footprint returns the bytes that h ties up: its objects, its holes, and what it
// keeps for reuse.
func (h *Heap) Footprint() int64 {
	return h.residentBytes + h.largeBytes + h.spareBytes + h.bigBytes + h.permanent.bytes
}

// Occupied returns the part of Footprint that cannot be allocated from.
func (h *Heap) Occupied() int64 {
	return h.blockBytes - int64(len(h.empty))*blockSize - h.partial.bytes + h.largeBytes + h.permanent.bytes
}

// minHole returns the size of the smallest hole that is worth its runtime call.
func (h *Heap) minHole() uintptr {
	const largeHeap = 64 << 20
	switch {
	case h.Tight:
		return 24
	case h.blockBytes >= largeHeap:
		return 64
	}
	return 128
}

// overflows reports whether an object that does not fit the free region should leave that
// to smaller ones. After a run of such objects it should not, as machine code makes
// a runtime call for each.
func (h *Heap) overflows(size uintptr) bool {
	const maxMisses = 16
	if size <= 2*h.minHole() || h.freeCursor.block == 0 {
		return false
	}
	if h.missedAt != h.free.Next {
		h.missedAt, h.misses = h.free.Next, 0
	}
	h.misses++
	return h.misses <= maxMisses
}

func (h *Heap) refill(size uintptr) uintptr {
	if h.reportsEach {
		return h.allocReported(size)
	}
	region, c := h.free, &h.freeCursor
	if h.overflows(size) {
		region, c = &h.overflow, &h.overflowCursor
	}
	if region.Next+size > region.End {
		h.Governor.Refilling()
		h.handedOut -= int64(region.End - region.Next)
		*region = h.nextHole(c, max(size, h.minHole()))
		region.Next += h.colorOffset(*region, size)
		h.handedOut += int64(region.End - region.Next)
	}
	region.Next += size
	return region.Next - size
}

// colorOffset returns how much of a hole to skip before an object of size bytes. The rows of a matrix would
// otherwise have the same few places in every block, and a column the same few sets of the CPU's cache.
// It skips only what would be left over if the hole were filled with such objects.
func (h *Heap) colorOffset(hole abi.Region, size uintptr) uintptr {
	const minColored, line = 1 << 10, 64
	if size < minColored || h.Tight {
		return 0
	}
	h.color++
	return uintptr(h.color) % ((hole.End-hole.Next)%size/line + 1) * line
}

// nextHole moves c on to a hole of size bytes or more.
func (h *Heap) nextHole(c *cursor, size uintptr) abi.Region {
	for {
		if c.block != 0 {
			if hole := c.next(size); hole.End != 0 {
				return hole
			}
		}
		*c = cursor{h.takeBlock(size), firstWord}
		if !At[block](c.block).hasObjects {
			c.word = blockWords
			return abi.Region{Next: c.block + 8*firstWord, End: c.block + blockSize}
		}
	}
}

// takeBlock returns a block that has a hole of size bytes.
func (h *Heap) takeBlock(size uintptr) uintptr {
	addr := h.partial.take(size)
	if addr == 0 && len(h.empty) == 0 {
		h.SweepSome()
		addr = h.partial.take(size)
	}
	if addr == 0 {
		if len(h.empty) == 0 {
			h.grow()
		}
		addr, h.empty = h.empty[len(h.empty)-1], h.empty[:len(h.empty)-1]
		if len(h.empty) > 0 {
			prefetchHeader(h.empty[len(h.empty)-1])
		}
		// The store comes first. A new page that is read and then written faults twice.
		b := At[block](addr)
		if b.next = 0; !b.resident {
			b.resident = true
			h.residentBytes += blockSize
		}
	}
	h.young = append(h.young, addr)
	return addr
}
