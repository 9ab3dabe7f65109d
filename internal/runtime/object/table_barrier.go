package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A write to a table names its place, for the undo log of a snapshot (snapshot_table.go) and
// for the collector (gc_bigtable.go). Both want that only of large tables. Any other loses its
// flag in TableBarrier, so a flag that is still set after it says who is listening.

// LogsPlaces reports whether h is a table whose writes should name their places. The plain
// Barrier is right for it too, but costs its size.
func (sp *Space) LogsPlaces(h *heap.Header) bool {
	if h.Flags&InSnapshot != 0 {
		return sp.snapshot.largeTable(h) != nil
	}
	return h.Flags&Scanned != 0 && Tag(h.Kind) == TagTable && heap.At[Table](heap.AddressOf(h)).remembersPlaces()
}

// TableBarrier is Barrier for a write to the fields of t itself or to its slots. A write to
// its array part or its hash part must also be announced, by LogItems or LogKey.
func (sp *Space) TableBarrier(t *Table) {
	if t.Flags&(Scanned|InSnapshot) != 0 {
		sp.tableBarrier(t)
	}
}

func (sp *Space) tableBarrier(t *Table) {
	switch {
	case !sp.LogsPlaces(&t.Header):
		sp.barrier(&t.Header)
	case t.Flags&Scanned != 0:
		sp.rememberPlaces(t, indexRange{}, false)
	default:
		sp.openLarge(sp.snapshot.largeTable(&t.Header))
		sp.spendCredit(t, barrierCost)
	}
}

// LogItems must come between a TableBarrier and a write to n items of t, from index first.
func (sp *Space) LogItems(t *Table, first, n int) {
	if t.Flags&(Scanned|InSnapshot) != 0 {
		sp.logItems(t, first, n)
	}
}

func (sp *Space) logItems(t *Table, first, n int) {
	if t.Flags&Scanned != 0 {
		sp.rememberPlaces(t, indexRange{first, first + n}, false)
	} else {
		sp.saveItems(t, first, n)
	}
}

// LogKey must come between a TableBarrier and a store to the hash part of t. place is the
// address of the key's value, or any outside the hash part if the key is to be added.
func (sp *Space) LogKey(t *Table, place uintptr, hash uint32) {
	if t.Hash != 0 && place-t.Hash < uintptr(t.hash().Free) {
		sp.logEntry(t, heap.At[Entry](place-unsafe.Offsetof(Entry{}.Value)))
	} else {
		sp.logNewEntry(t, hash)
	}
}

func (sp *Space) logEntry(t *Table, e *Entry) {
	if t.Flags&Scanned != 0 {
		i := t.indexOf(e)
		sp.rememberPlaces(t, indexRange{i, i + 1}, true)
	} else if t.Flags&InSnapshot != 0 {
		sp.saveEntry(t, e)
	}
}

func (sp *Space) logNewEntry(t *Table, hash uint32) {
	if t.Flags&Scanned != 0 {
		i := len(t.entries())
		sp.rememberPlaces(t, indexRange{i, i + 1}, true)
	} else if t.Flags&InSnapshot != 0 {
		sp.saveBucket(t, hash)
	}
}

// logRehash must come before the entries of t move.
func (sp *Space) logRehash(t *Table) {
	if t.Flags&Scanned != 0 {
		sp.barrier(&t.Header)
	} else if t.Flags&InSnapshot != 0 {
		sp.saveHash(t)
	}
}
