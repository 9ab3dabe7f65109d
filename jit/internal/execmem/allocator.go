package execmem

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// An Allocator packs small pieces of code into shared pages, where the system allows.
//
// Other threads may be running in those pages, so they can never be made writable again.
// To add a piece, the Allocator fills new pages with the old pieces and the new one, makes
// them executable, and has the system put them in place of the old in one step:
//
//	0x1000 r-x [f g . .]                   0x1000 r-x [f g h .]
//	0x9000 rw- [f g h .]  -> r-x, move ->
//
// A thread in f finds the same bytes at the same addresses before and after. Pages go back
// to the system when their last piece is freed.
//
// The zero Allocator is ready, and safe for concurrent use.
type Allocator struct {
	mapped atomic.Int64

	mu sync.Mutex
	// open has the chunks that have room. One that is being added to is taken out, so that
	// nobody waits on mu for a goroutine that has lost its thread in a system call.
	open []*chunk
}

// A chunk is a Region with its pieces.
type chunk struct {
	*Region
	used int // bytes, which only grow
	live int // pieces; guarded by the Allocator
}

// A Piece is some code that an Allocator has placed.
type Piece struct {
	Addr uintptr // a multiple of Alignment
	// Size is the bytes that it counts for: its own, and at least a quarter of its chunk
	// if no others can join it there.
	Size int

	chunk *chunk
}

// Alignment is the size of a cache line.
const Alignment = 64

const maxOpen = 16

// sharedSize is that of a shared chunk. Each is a mapping that Linux cannot merge with its
// neighbours, so with smaller ones much code would use up vm.max_map_count.
var sharedSize = max(16<<10, os.Getpagesize())

// Mapped returns the bytes of all the pages that a has.
func (a *Allocator) Mapped() int64 { return a.mapped.Load() }

// Place returns an executable copy of code. It fails as Map does.
func (a *Allocator) Place(code []byte) (Piece, error) {
	size := roundUp(len(code), Alignment)
	shares := canReplace && size > 0 && size <= sharedSize/2
	if shares {
		if piece, ok := a.add(code, size); ok {
			return piece, nil
		}
	}
	room := size
	if shares {
		room = sharedSize
	}
	region, err := fill(code, room, flush)
	if err != nil {
		return Piece{}, err
	}
	a.mapped.Add(int64(region.Size()))
	c := &chunk{Region: region, used: size, live: 1}
	// An added piece is at an address that was executable before, which takes a barrier.
	if synced := syncCores(); shares && synced {
		a.reopen(c)
		return Piece{region.Addr(), size, c}, nil
	}
	return Piece{region.Addr(), max(size, roundUp(size, os.Getpagesize())/4), c}, nil
}

// add puts code in an open chunk, if one has room and the system agrees.
func (a *Allocator) add(code []byte, size int) (Piece, bool) {
	c := a.take(size)
	if c == nil {
		return Piece{}, false
	}
	piece := Piece{c.Addr() + uintptr(c.used), size, c}
	if replace(c.pages, c.used, code) != nil || !syncCores() {
		a.Free(piece) // and the chunk stays closed
		return Piece{}, false
	}
	c.used += size
	a.reopen(c)
	return piece, true
}

// take returns a chunk with room for size bytes, or nil. It counts the coming piece, so
// the chunk stays mapped.
func (a *Allocator) take(size int) *chunk {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.open, func(c *chunk) bool { return c.used+size <= c.Size() })
	if i < 0 {
		return nil
	}
	c := a.open[i]
	a.open = slices.Delete(a.open, i, i+1)
	c.live++
	return c
}

// reopen keeps the open chunks in order, fullest first, and closes the fullest if there are too many.
func (a *Allocator) reopen(c *chunk) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i, _ := slices.BinarySearchFunc(a.open, c, func(x, y *chunk) int { return y.used - x.used })
	if a.open = slices.Insert(a.open, i, c); len(a.open) > maxOpen {
		a.open = slices.Delete(a.open, 0, 1)
	}
}

// Free gives p back. No thread may be running it or hold a return address that it will use.
func (a *Allocator) Free(p Piece) {
	c := p.chunk
	a.mu.Lock()
	c.live--
	empty := c.live == 0
	if empty {
		a.open = slices.DeleteFunc(a.open, func(other *chunk) bool { return other == c })
	}
	a.mu.Unlock()
	if empty {
		a.mapped.Add(-int64(c.Size()))
		c.Free()
	}
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
