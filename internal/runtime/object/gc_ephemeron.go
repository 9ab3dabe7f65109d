package object

import (
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An entry of a table with weak keys is an ephemeron: its value is marked only if its key
// is. That value may be the key of another, and a pass over the tables follows such a chain
// by as little as one link. So if a few passes do not settle it, the entries that still
// wait are indexed by key, and marking a key wakes them.

const (
	// plainPasses settles all but chains, without the memory for an index.
	plainPasses = 2
	// ephemeronWork is the work of one entry, which is mostly the cache miss on its key.
	ephemeronWork = 4 * ValueSize
)

// converge finishes marking, in time that is linear in the entries of weak tables.
func (sp *Space) converge() {
	sp.drainAll()
	if len(sp.weak) == 0 {
		return
	}
	var waiting int
	for range plainPasses {
		before := sp.marked
		waiting = 0
		for i := 0; i < len(sp.weak); i++ { // marking may find more
			sp.markEphemerons(sp.weak[i], func(*Entry) { waiting++ })
		}
		if sp.marked == before {
			return
		}
	}
	sp.markChains(waiting)
}

// markEphemerons marks the values whose keys are marked, and calls wait for the
// entries whose key and value both are not.
func (sp *Space) markEphemerons(w weakTable, wait func(*Entry)) {
	if w.mode != weakKeys {
		return
	}
	entries := w.table.entries()
	for i := range entries {
		switch e := &entries[i]; {
		case !e.Value.IsObject():
		case !sp.gone(e.key()):
			sp.Mark(e.Value)
			sp.drainAll()
		case heap.At[heap.Header](uintptr(e.Value.Bits)).Mark != sp.epoch:
			wait(e)
		}
		sp.chargeMarking(ephemeronWork)
	}
	sp.drainAll()
}

// markChains is the last pass, for about the given number of waiting entries.
func (sp *Space) markChains(waiting int) {
	var index ephemeronIndex
	var woken []uintptr // of entries
	outer := sp.visited
	defer func() { sp.visited = outer }()
	index.resize(waiting)
	sp.visited = func(addr uintptr) {
		if woken = index.appendEntries(woken, addr); outer != nil {
			outer(addr)
		}
	}
	for done := 0; done < len(sp.weak) || len(woken) > 0; {
		if n := len(woken); n > 0 {
			e := heap.At[Entry](woken[n-1])
			woken = woken[:n-1]
			sp.Mark(e.Value)
			sp.drainAll()
			sp.chargeMarking(ephemeronWork)
		} else {
			done++
			sp.markEphemerons(sp.weak[done-1], index.add)
		}
	}
}

// An ephemeronIndex is a chained hash table of entries by key. It takes a fraction of the
// memory of a Go map, and many tables can have the same key.
type ephemeronIndex struct {
	heads   []uint32 // positions in entries, plus 1
	next    []uint32 // likewise, for each entry
	entries []uintptr
}

func (x *ephemeronIndex) head(key uintptr) *uint32 {
	return &x.heads[uint64(key)*WordHashFactor>>32&uint64(len(x.heads)-1)]
}

func (x *ephemeronIndex) resize(n int) {
	old := x.entries
	*x = ephemeronIndex{make([]uint32, 1<<bits.Len(uint(n/2))), make([]uint32, 0, n), make([]uintptr, 0, n)}
	for _, addr := range old {
		x.add(heap.At[Entry](addr))
	}
}

func (x *ephemeronIndex) add(e *Entry) {
	if len(x.entries) == cap(x.entries) {
		x.resize(2*len(x.entries) + 16)
	}
	head := x.head(uintptr(e.Key))
	x.entries, x.next = append(x.entries, heap.AddressOf(e)), append(x.next, *head)
	*head = uint32(len(x.entries))
}

// appendEntries appends the addresses of the entries that have the object key.
func (x *ephemeronIndex) appendEntries(list []uintptr, key uintptr) []uintptr {
	for i := *x.head(key); i != 0; i = x.next[i-1] {
		if addr := x.entries[i-1]; uintptr(heap.At[Entry](addr).Key) == key {
			list = append(list, addr)
		}
	}
	return list
}
