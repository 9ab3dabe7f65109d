package arena

import (
	"slices"
	"sync"
	"unsafe"
	"weak"
)

// A Scratch allocates zeroed tables of any type from one supply, so that each stage of the
// compiler works in the memory that the last has released.
//
// Go's collector does not look into a Scratch. Whatever a table points to must be in a Scratch
// that lasts as long, or be kept alive by something else. To append to a table is safe only if
// the slice itself is not in a Scratch.
type Scratch struct {
	used []*block
	free []uint64 // the rest of the block that small tables come from
}

// A block is memory that is zero while it is idle.
type block struct {
	words []uint64
	dirty int // how many may have been written
	self  weak.Pointer[block]
}

const minBlockWords = 4 << 10

// idle has the blocks that no Scratch is using, until Go's collector frees them. A sync.Pool would
// keep a set for each thread that has compiled, and count them as live for two collections.
var idle struct {
	sync.Mutex
	blocks []idleBlock // by size
}

type idleBlock struct {
	words int
	block weak.Pointer[block]
}

func bySize(b idleBlock, words int) int { return b.words - words }

// takeBlock returns the smallest idle block that has the words and not much more, or a new one.
func takeBlock(words int) *block {
	idle.Lock()
	defer idle.Unlock()
	i, _ := slices.BinarySearchFunc(idle.blocks, words, bySize)
	for i < len(idle.blocks) && idle.blocks[i].words <= 4*max(words, minBlockWords) {
		b := idle.blocks[i].block.Value()
		if idle.blocks = slices.Delete(idle.blocks, i, i+1); b != nil {
			return b
		}
	}
	b := &block{words: make([]uint64, (words+minBlockWords-1)/minBlockWords*minBlockWords)}
	b.self = weak.Make(b)
	return b
}

func (b *block) release() {
	clear(b.words[:b.dirty])
	idle.Lock()
	defer idle.Unlock()
	i, _ := slices.BinarySearchFunc(idle.blocks, len(b.words), bySize)
	idle.blocks = slices.Insert(idle.blocks, i, idleBlock{len(b.words), b.self})
}

// Table returns n zero values from s, with no spare capacity.
func Table[T any](s *Scratch, n int) []T {
	var zero T
	words := (n*int(unsafe.Sizeof(zero)) + 7) / 8
	if words == 0 {
		return make([]T, n)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&s.take(words)[0])), n)
}

func (s *Scratch) take(words int) []uint64 {
	if words > len(s.free) {
		b := takeBlock(words)
		if s.used, b.dirty = append(s.used, b), words; words > minBlockWords/2 {
			return b.words
		}
		s.free, b.dirty = b.words, len(b.words)
	}
	taken := s.free[:words]
	s.free = s.free[words:]
	return taken
}

// Release takes back all that s has handed out, which must not be used again.
func (s *Scratch) Release() {
	for _, b := range s.used {
		if n := len(s.free); n > 0 && &s.free[n-1] == &b.words[len(b.words)-1] {
			b.dirty -= n
		}
		b.release()
	}
	clear(s.used)
	s.used, s.free = s.used[:0], nil
}
