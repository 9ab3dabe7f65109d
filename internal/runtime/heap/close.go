package heap

import "sync"

// firstBlocks has blocks of closed heaps. Most States that last for one request need no more than one.
var firstBlocks = sync.Pool{New: func() any { return new([blockWords]uint64) }}

func takeFirstBlock() []uint64 { return firstBlocks.Get().(*[blockWords]uint64)[:] }

// fullChunks has the chunks of ShortLived heaps. New memory has to be cleared and mostly paged
// in, which takes as long as to fill it.
var fullChunks = sync.Pool{New: func() any { return new([maxChunk / 8]uint64) }}

func takeFullChunk() []uint64 { return fullChunks.Get().(*[maxChunk / 8]uint64)[:] }

// Close frees the memory that Go's collector does not know of, and leaves some of the rest to the
// next heap. No object of h may be used afterwards.
func (h *Heap) Close() {
	if h.mappings != nil {
		h.mappings.set.freeAll()
	}
	for _, c := range h.chunks {
		if len(c.memory) == blockWords {
			*At[block](c.start) = block{}
			firstBlocks.Put((*[blockWords]uint64)(c.memory))
		} else if len(c.memory) == maxChunk/8 && c.span == nil && h.ShortLived {
			for b := c.start; b < c.end; b += blockSize {
				*At[block](b) = block{}
			}
			fullChunks.Put((*[maxChunk / 8]uint64)(c.memory))
		}
	}
	h.chunks = nil
}
