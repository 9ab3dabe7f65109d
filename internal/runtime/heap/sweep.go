package heap

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

// PoisonWord fills freed memory under stress. It is no valid kind, tag or address.
const PoisonWord = 0xdbdbdbdbdbdbdbdb

func fillPoison(words []uint64) {
	for i := range words {
		words[i] = PoisonWord
	}
}

func (h *Heap) dropRegions() {
	h.handedOut = h.Allocated()
	*h.free, h.overflow, h.current, h.holes = abi.Region{}, abi.Region{}, 0, 0
}

// SweepYoung frees what was allocated since the last sweep and is not marked live.
func (h *Heap) SweepYoung(live Mark, poison bool) {
	h.dropRegions()
	for _, addr := range slices.Backward(h.young) {
		b := At[block](addr)
		// Small holes cost a runtime call each, so they wait for a full sweep.
		h.recycle(addr, b.used|b.marked, 4, poison)
	}
	h.young = h.young[:0]
	h.sweepLarge(h.oldObjects, live, poison)
}

// sweeper is the part of a full sweep that is still to do. Nothing is allocated
// in its chunks, so a minor collection marks nothing in them.
type sweeper struct {
	unswept []chunk
	keep    int64
	poison  bool
}

// sweepBatch is how many chunks are swept at a time, which takes about 100 µs.
const sweepBatch = 32

// SweepAll frees everything that is not marked live, and gives Go back the empty
// chunks beyond keep bytes.
func (h *Heap) SweepAll(live Mark, keep int64, poison bool) {
	h.BeginSweep(live, keep, poison)
	h.FinishSweep()
}

// BeginSweep is SweepAll, but leaves the blocks to SweepSome and to allocation.
// The sweep must be finished before old objects are marked again.
func (h *Heap) BeginSweep(live Mark, keep int64, poison bool) {
	h.dropRegions()
	h.young, h.empty, h.partial, h.partialBytes = h.young[:0], h.empty[:0], h.partial[:0], 0
	h.sweeper, h.chunks = sweeper{append(h.unswept, h.chunks...), keep, poison}, h.chunks[:0]
	clear(h.chunks[:cap(h.chunks)])
	h.sweepLarge(0, live, poison)
}

// FinishSweep does all that is left of a sweep.
func (h *Heap) FinishSweep() {
	for !h.SweepSome() {
	}
}

// SweepSome does a bounded part of a sweep, and reports whether none is left.
func (h *Heap) SweepSome() bool {
	n := min(len(h.unswept), sweepBatch)
	for _, c := range h.unswept[:n] {
		before := len(h.empty)
		for addr := c.start; addr < c.end; addr += blockSize {
			h.recycle(addr, At[block](addr).marked, 1, h.poison)
		}
		size := int64(c.end - c.start)
		if int64(len(h.empty)-before)*blockSize < size || int64(before)*blockSize < h.keep {
			h.chunks = append(h.chunks, c)
		} else {
			h.empty = h.empty[:before]
			h.blockBytes -= size
		}
	}
	h.unswept = slices.Delete(h.unswept, 0, n)
	return len(h.unswept) == 0
}

// recycle records which lines of a block are used, and offers the rest if its
// holes have minHole lines on average.
func (h *Heap) recycle(addr uintptr, used uint64, minHole int, poison bool) {
	*At[block](addr) = block{used: used}
	for free := ^used; poison && free != 0; free &= free - 1 {
		line := addr + uintptr(bits.TrailingZeros64(free))*lineSize
		start := max(line, addr+16)
		fillPoison(Slice[uint64](start, int(line+lineSize-start)/8))
	}
	// A hole starts at each free line that is first or follows a used one.
	lines, holes := bits.OnesCount64(^used), bits.OnesCount64(^used&(used<<1|1))
	switch {
	case used == 0:
		h.empty = append(h.empty, addr)
	case lines >= 4 && lines >= holes*minHole:
		h.partial = append(h.partial, addr)
		h.partialBytes += freeBytes(used)
	}
}

// Unmark forgets the lines marked since the last sweep.
func (h *Heap) Unmark() {
	h.FinishSweep()
	for _, c := range h.chunks {
		for addr := c.start; addr < c.end; addr += blockSize {
			At[block](addr).marked = 0
		}
	}
}

// permanent holds memory that is never allocated from or swept again.
type permanent struct {
	memory [][]uint64
	bytes  int64
}

// MakePermanent makes everything in h permanent. It must follow a finished sweep.
func (h *Heap) MakePermanent() {
	h.dropRegions()
	for _, c := range h.chunks {
		h.permanent.memory = append(h.permanent.memory, c.memory)
	}
	h.permanent.memory = append(h.permanent.memory, h.objects...)
	h.permanent.bytes += h.blockBytes + h.largeBytes
	h.chunks, h.empty, h.partial, h.young, h.large = nil, nil, nil, nil, large{}
	h.blockBytes, h.partialBytes = 0, 0
}

// Rewind frees all that was allocated since the last sweep, if nothing was marked
// since and it is all in one block that was empty. It reports whether it did.
func (h *Heap) Rewind() bool {
	if len(h.young) != 1 || h.young[0] != h.current || At[block](h.current).used != 0 || len(h.objects) != h.oldObjects {
		return false
	}
	start := h.current + unsafe.Sizeof(block{})
	h.handedOut += int64(h.free.Next - start)
	h.free.Next = start
	return true
}
