package heap

import (
	"slices"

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
	*h.free, h.overflow, h.freeCursor, h.overflowCursor = abi.Region{}, abi.Region{}, cursor{}, cursor{}
}

// SweepYoung frees what was allocated since the last sweep and is not marked live.
func (h *Heap) SweepYoung(live Mark, poison bool) {
	h.BeginYoungSweep(live, poison)
	h.FinishSweep()
}

// BeginYoungSweep is SweepYoung, but leaves the blocks to SweepSome and to allocation.
// The sweep must be finished before objects are marked again.
func (h *Heap) BeginYoungSweep(live Mark, poison bool) {
	h.dropRegions()
	h.young, h.unsweptYoung, h.poison = h.unsweptYoung[:0], h.young, poison
	h.sweepLarge(h.oldObjects, live, poison, h.Tight)
}

func (h *Heap) sweepSomeYoung() {
	// Small holes cost a runtime call each, so they wait for a full sweep.
	meanHole := 4 * h.minHole()
	if h.Tight {
		meanHole = 0
	}
	rest := max(len(h.unsweptYoung)-youngBatch, 0)
	for i, addr := range slices.Backward(h.unsweptYoung[rest:]) {
		if i >= sweepAhead {
			prefetchBitmaps(h.unsweptYoung[rest+i-sweepAhead])
		}
		b := At[block](addr)
		for i := range b.marked {
			b.marked[i] |= b.used[i]
		}
		h.recycle(addr, meanHole, h.poison)
	}
	h.unsweptYoung = h.unsweptYoung[:rest]
}

// sweeper is the part of a sweep that is still to do. Nothing is allocated in that.
type sweeper struct {
	unswept      []chunk   // of a full sweep
	unsweptYoung []uintptr // blocks
	keep         int64
	poison       bool
	// release has the pages of what is given up go back to the system.
	release bool
}

// So many chunks, or young blocks, are swept at a time, which takes about 100 µs.
const sweepBatch, youngBatch = 8, 160

// sweepAhead is how many blocks before its turn a header is prefetched.
const sweepAhead = 3

func prefetchBitmaps(addr uintptr) {
	lines := [...]uintptr{addr, addr + 64, addr + 128, addr + 192, addr + 256}
	Prefetch(lines[:])
}

// minReleasingHeap is the footprint from which a full sweep does not leave it to Go to
// release pages. Go takes two collections and more, but reuses them without a fault.
const minReleasingHeap = 16 << 20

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
	h.young, h.empty = h.young[:0], h.empty[:0]
	h.partial.reset()
	release := h.Tight || h.Footprint() >= minReleasingHeap
	h.sweeper, h.chunks = sweeper{append(h.unswept, h.chunks...), h.unsweptYoung[:0], keep, poison, release}, h.chunks[:0]
	clear(h.chunks[:cap(h.chunks)])
	h.sweepLarge(0, live, poison, release)
}

// FinishSweep does all that is left of a sweep.
func (h *Heap) FinishSweep() {
	for !h.SweepSome() {
	}
}

// SweepSome does a bounded part of a sweep, and reports whether none is left.
func (h *Heap) SweepSome() bool {
	if len(h.unsweptYoung) > 0 {
		h.sweepSomeYoung()
		return len(h.unsweptYoung) == 0
	}
	n := min(len(h.unswept), sweepBatch)
	for _, c := range h.unswept[:n] {
		before := len(h.empty)
		for addr := c.start; addr < c.end; addr += blockSize {
			prefetchBitmaps(addr + sweepAhead*blockSize)
			h.recycle(addr, 0, h.poison)
		}
		size := int64(c.end - c.start)
		if int64(len(h.empty)-before)*blockSize < size || int64(before)*blockSize < h.keep {
			h.chunks = append(h.chunks, c)
		} else {
			h.empty = h.empty[:before]
			h.dropChunk(c)
		}
	}
	h.unswept = slices.Delete(h.unswept, 0, n)
	return len(h.unswept) == 0
}

func residentIn(start, end uintptr) (bytes int64) {
	for addr := start; addr < end; addr += blockSize {
		if At[block](addr).resident {
			bytes += blockSize
		}
	}
	return bytes
}

// recycle makes the marked words of a block its used ones, and offers the rest if its
// holes have meanHole bytes on average.
func (h *Heap) recycle(addr, meanHole uintptr, poison bool) {
	b := At[block](addr)
	if !b.resident { // a write would bring its page back
		h.empty = append(h.empty, addr)
		return
	}
	b.used, b.marked = b.marked, bitmap{}
	for c := (cursor{addr, firstWord}); poison && c.word < blockWords; {
		hole := c.next(8)
		fillPoison(Slice[uint64](hole.Next, int(hole.End-hole.Next)/8))
	}
	if b.hasObjects = !b.used.isZero(); !b.hasObjects {
		h.empty = append(h.empty, addr)
		return
	}
	var holes, free, longest uintptr
	for c := (cursor{addr, firstWord}); c.word < blockWords; {
		if hole := c.next(h.minHole()); hole.End != 0 {
			holes, free, longest = holes+1, free+hole.End-hole.Next, max(longest, hole.End-hole.Next)
		}
	}
	if free >= 4*h.minHole() && free >= holes*meanHole {
		h.partial.add(addr, free, longest)
	}
}

// Unmark forgets the words marked since the last sweep.
func (h *Heap) Unmark() {
	h.FinishSweep()
	for _, c := range h.chunks {
		for addr := c.start; addr < c.end; addr += blockSize {
			if b := At[block](addr); b.resident {
				b.marked = bitmap{}
			}
		}
	}
}

// MarkedFootprint returns about what Footprint would be after a sweep and Trim. It
// must follow a whole marking.
func (h *Heap) MarkedFootprint(live Mark) int64 {
	bytes := h.permanent.bytes
	for _, c := range h.chunks {
		for addr := c.start; addr < c.end; addr += blockSize {
			if !At[block](addr).marked.isZero() {
				bytes += blockSize
			}
		}
	}
	for _, o := range h.objects {
		if At[Header](o.addr).Mark == live {
			bytes += o.size()
		}
	}
	return bytes
}

// Trim gives up the empty blocks, even those in a chunk that is in use, as far as the system
// takes them back. Then it drops spare large objects until Footprint is at most goal. It must
// directly follow a finished full sweep.
func (h *Heap) Trim(goal int64) {
	for _, c := range h.chunks {
		for start := c.start; start < c.end; start += blockSize {
			end := start
			for end < c.end && !At[block](end).hasObjects {
				end += blockSize
			}
			if before := residentIn(start, end); before > 0 {
				// Released pages read as zeros, which is an empty block that is not resident.
				c.release(Slice[uint64](start, int(end-start)/8))
				h.residentBytes -= before - residentIn(start, end)
			}
			start = end
		}
	}
	h.dropSpares(h.Footprint() - goal)
}

// permanent holds memory that is never allocated from or swept again.
type permanent struct {
	memory [][]uint64
	bytes  int64
}

// MakePermanent makes everything in h permanent. It must follow a finished sweep.
func (h *Heap) MakePermanent() {
	h.DropBigSpares()
	h.dropRegions()
	for _, c := range h.chunks {
		h.permanent.memory = append(h.permanent.memory, c.memory)
	}
	for _, o := range h.objects {
		h.permanent.memory = append(h.permanent.memory, o.memory)
	}
	h.permanent.bytes += h.blockBytes + h.largeBytes
	h.chunks, h.empty, h.partial, h.young, h.large = nil, nil, partialBlocks{}, nil, large{}
	h.blockBytes, h.residentBytes = 0, 0
}

// Rewind frees all that was allocated since the last sweep, if nothing was marked
// since and it is all in one block that was empty. It reports whether it did.
func (h *Heap) Rewind() bool {
	current := h.freeCursor.block
	if len(h.young) != 1 || h.young[0] != current || At[block](current).hasObjects || len(h.objects) != h.oldObjects {
		return false
	}
	start := current + 8*firstWord
	h.handedOut += int64(h.free.Next - start)
	h.free.Next = start
	return true
}
