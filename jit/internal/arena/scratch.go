package arena

import (
	"math/bits"
	"sync"
	"unsafe"
)

// A Scratch allocates zeroed tables of any type from one supply, so that each stage of the
// compiler works in the memory that the last has released.
//
// Go's collector does not look into a Scratch. Whatever a table points to must be in a Scratch
// that lasts as long, or be kept alive by something else. To append to a table is safe only if
// the slice itself is not in a Scratch.
type Scratch struct {
	used []*block
	free []uint64 // the rest of the last of the smallest blocks
}

// A block has minBlockWords << class words, which are zero while it is idle.
type block struct {
	words []uint64
	dirty int // how many may have been written
}

const minBlockWords = 4 << 10

var idleBlocks [bits.UintSize]sync.Pool // by class

func class(words int) int { return bits.Len(uint(words-1) / minBlockWords) }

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
		b, _ := idleBlocks[class(words)].Get().(*block)
		if b == nil {
			b = &block{words: make([]uint64, minBlockWords<<class(words))}
		}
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
		clear(b.words[:b.dirty])
		idleBlocks[class(len(b.words))].Put(b)
	}
	clear(s.used)
	s.used, s.free = s.used[:0], nil
}
