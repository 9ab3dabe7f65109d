package heap

import (
	"math/bits"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

const (
	blockSize  = 8 << 10
	blockWords = blockSize / 8
	// firstWord is where the objects of a block start.
	firstWord = (unsafe.Sizeof(block{}) + 7) / 8
)

// A block starts with this header. All zeros is an empty block.
type block struct {
	// used is the words that the last sweep kept, and marked those marked since.
	used, marked bitmap
	// next and free are set while the block is in partialBlocks.
	next       uintptr
	free       uint32
	hasObjects bool // used is not zero
	resident   bool // it counts in Heap.residentBytes
}

// A bitmap has a bit for each word of a block.
type bitmap [blockWords / 64]uint64

func (m *bitmap) isZero() bool { return *m == bitmap{} }

// find returns the first word from word on whose bit is set, or blockWords.
func (m *bitmap) find(word uintptr) uintptr {
	for ; word < blockWords; word = word&^63 + 64 {
		if rest := m[word/64] >> (word % 64); rest != 0 {
			return word + uintptr(bits.TrailingZeros64(rest))
		}
	}
	return blockWords
}

// findClear returns the first word from word on that starts a run of clear bits, or blockWords. It
// passes over runs that are shorter than the largest power of two within n, or than 16.
func (m *bitmap) findClear(word, n uintptr) uintptr {
	for ; word < blockWords; word = word&^63 + 64 {
		starts, next := ^m[word/64], uint64(0)
		if starts == 0 {
			continue
		}
		if word/64+1 < uintptr(len(m)) {
			next = ^m[word/64+1]
		}
		// Each round leaves the bits that start a run twice as long.
		for run := uintptr(1); run < 16 && 2*run <= n; run *= 2 {
			starts, next = starts&(starts>>(run%64)|next<<(-run%64)), next&(next>>(run%64))
		}
		if starts >>= word % 64; starts != 0 {
			return word + uintptr(bits.TrailingZeros64(starts))
		}
	}
	return blockWords
}

// Keep marks the words of the object at addr. The caller marks its header.
func Keep(addr, size uintptr) {
	if size > MaxSmall {
		return
	}
	for ; size > MaxTiny; addr, size = addr+MaxTiny, size-MaxTiny {
		KeepTiny(addr, MaxTiny)
	}
	KeepTiny(addr, size)
}

// MaxTiny is the largest object whose marks are in at most two words of a bitmap.
const MaxTiny = 64 * 8

// KeepTiny is Keep for at most MaxTiny bytes. It has no branch, and can be inlined.
func KeepTiny(addr, size uintptr) {
	m, mask := &At[block](addr&^(blockSize-1)).marked, ^uint64(0)>>(-(size/8)%64)
	m[addr/MaxTiny%16] |= mask << (addr / 8 % 64)
	m[(addr/MaxTiny+1)%16] |= mask >> 1 >> (^(addr / 8) % 64)
}

// MarksOf returns the address of the word that Keep would first write for the small object at addr.
func MarksOf(addr uintptr) uintptr {
	return addr&^(blockSize-1) + unsafe.Offsetof(block{}.marked) + addr/MaxTiny%16*8
}

// prefetchHeader is for a block whose holes will be wanted soon. Headers are a block apart,
// which the CPU does not foresee, and so they also push each other out of its caches.
func prefetchHeader(addr uintptr) {
	lines := [...]uintptr{addr, addr + 64, addr + unsafe.Offsetof(block{}.next)}
	Prefetch(lines[:])
}

// A cursor goes through the holes of a block.
type cursor struct{ block, word uintptr }

// next returns the next hole of size bytes or more, or the zero Region.
func (c *cursor) next(size uintptr) abi.Region {
	for used := &At[block](c.block).used; c.word < blockWords; {
		start := used.findClear(c.word, size/8)
		if c.word = used.find(start); 8*(c.word-start) >= size {
			return abi.Region{Next: c.block + 8*start, End: c.block + 8*c.word}
		}
	}
	return abi.Region{}
}

// partialBlocks is the blocks that have both objects and holes, in a list for each
// length of the longest hole, in words. Any hole beyond MaxSmall is as good as that.
type partialBlocks struct {
	lists   *[MaxSmall/8 + 1]uintptr // nil until there is a block
	present bitmap                   // the lists that are not empty
	bytes   int64                    // in holes
}

func (p *partialBlocks) add(addr, free, longest uintptr) {
	if p.lists == nil {
		p.lists = new([MaxSmall/8 + 1]uintptr)
	}
	b, i := At[block](addr), min(longest, MaxSmall)/8
	b.next, b.free, p.lists[i] = p.lists[i], uint32(free), addr
	p.present[i/64] |= 1 << (i % 64)
	p.bytes += int64(free)
}

// take removes and returns the block whose longest hole is the shortest that has size
// bytes, or returns 0.
func (p *partialBlocks) take(size uintptr) uintptr {
	i := p.present.find(size / 8)
	if i == blockWords {
		return 0
	}
	addr := p.lists[i]
	b := At[block](addr)
	if p.lists[i] = b.next; b.next == 0 {
		p.present[i/64] &^= 1 << (i % 64)
	} else {
		prefetchHeader(b.next)
	}
	p.bytes -= int64(b.free)
	return addr
}

func (p *partialBlocks) reset() {
	if p.bytes > 0 {
		clear(p.lists[:])
		p.present, p.bytes = bitmap{}, 0
	}
}
