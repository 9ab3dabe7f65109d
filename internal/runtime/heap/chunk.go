package heap

import (
	"slices"
	"sync/atomic"
)

// Blocks come in chunks. Those of a small heap are Go's allocations. A large heap cuts them from
// spans, which are mappings of huge pages. That saves most of its page faults and misses of the
// TLB, and growing does not start Go's collector, which would have all of the host's heap to mark.

const (
	maxChunk = 32 * blockSize
	hugePage = 2 << 20
	// A heap has spans from minSpanned bytes on, so the rest of a huge page adds a quarter at most.
	minSpanned = 4 * hugePage
	// Many processes have only one State that matters, and any can spare one huge page. So the
	// first heap to reach minFirstSpanned bytes has spans from there on.
	minFirstSpanned = hugePage / 2
)

// firstSpanned is set once a heap has been that first one.
var firstSpanned atomic.Bool

type chunk struct {
	memory     []uint64
	start, end uintptr
	span       []uint64 // that it is a part of, or nil
}

// grow adds a chunk as large as all before it, so that a fresh heap is small.
func (h *Heap) grow() {
	if len(h.vacant) == 0 && h.wantsSpan() {
		h.addSpan()
	}
	var c chunk
	if last := len(h.vacant) - 1; last >= 0 {
		c, h.vacant = h.vacant[last], h.vacant[:last]
		h.mappings.count(maxChunk)
	} else {
		c = newChunk(uintptr(min(max(h.blockBytes, blockSize), maxChunk)))
	}
	h.chunks = append(h.chunks, c)
	h.blockBytes += int64(c.end - c.start)
	for b := c.end; b > c.start; b -= blockSize {
		h.empty = append(h.empty, b-blockSize)
	}
}

func (h *Heap) wantsSpan() bool {
	if h.Tight || h.blockBytes < minFirstSpanned {
		return false
	}
	return h.blockBytes >= minSpanned || !h.ShortLived && (h.mappings != nil || !firstSpanned.Swap(true))
}

func newChunk(size uintptr) chunk {
	var memory []uint64
	if size == blockSize {
		memory = takeFirstBlock()
	} else if size == maxChunk {
		memory = takeFullChunk()
	} else {
		memory = make([]uint64, size/8)
	}
	if AddressOf(&memory[0])%blockSize != 0 {
		// Go aligns these sizes to its 8 KiB pages, but does not promise to.
		memory = make([]uint64, (size+blockSize)/8)
	}
	if size == maxChunk {
		populatePages(memory) // a heap that has filled as much before will fill this too
	}
	start := (AddressOf(&memory[0]) + blockSize - 1) &^ (blockSize - 1)
	return chunk{memory: memory, start: start, end: start + size}
}

// addSpan makes vacant chunks, if the system has the room. Spans grow with the heap, so there are few.
func (h *Heap) addSpan() {
	size := max(uintptr(h.blockBytes/4)&^(hugePage-1), hugePage)
	span := h.mapSpan(int(size+hugePage) / 8)
	if span == nil {
		return
	}
	first := (AddressOf(&span[0]) + hugePage - 1) &^ (hugePage - 1)
	for start := first; start < first+size; start += maxChunk {
		h.vacant = append(h.vacant, chunk{Slice[uint64](start, maxChunk/8), start, start + maxChunk, span})
	}
	slices.Reverse(h.vacant)
}

// dropChunk gives up a chunk that has no objects.
func (h *Heap) dropChunk(c chunk) {
	h.blockBytes -= int64(c.end - c.start)
	h.residentBytes -= residentIn(c.start, c.end)
	switch {
	case c.span != nil:
		// The system may refuse the pages, and the chunk must read as new in any case.
		for addr := c.start; addr < c.end; addr += blockSize {
			if b := At[block](addr); b.resident {
				*b = block{}
			}
		}
		c.release(c.memory)
		h.vacant = append(h.vacant, c)
		h.mappings.count(-maxChunk)
	case h.release && !h.poison:
		c.release(c.memory)
	}
}

// release gives back the pages of a part of c.
func (c chunk) release(part []uint64) {
	if c.span != nil {
		avoidHugePages(c.span) // or the system would in time fill the gap, to make one
	}
	releasePages(part)
}
