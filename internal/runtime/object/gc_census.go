package object

import (
	"iter"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Units yields the chunks that sp has pinned, in no order.
func (sp *Space) Units() iter.Seq[*Unit] {
	return func(yield func(*Unit) bool) {
		for _, p := range sp.pins {
			if !yield(p.unit) {
				return
			}
		}
	}
}

// Threads returns the threads that are reachable. Nothing keeps a list of them, so it
// traces the whole heap, as Measure does.
func (sp *Space) Threads() []*Thread {
	threads := slices.Clone(sp.snapshot.threads)
	sp.visited = func(addr uintptr) {
		if Tag(heap.At[heap.Header](addr).Kind) == TagThread {
			threads = append(threads, heap.At[Thread](addr))
		}
	}
	defer func() { sp.visited = nil }()
	sp.Measure()
	return threads
}
