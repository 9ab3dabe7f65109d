package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// A large table of a snapshot is logged a place at a time. Its first write logs what has a
// bounded size: the table, its slots and the head of its hash part. It then keeps its
// InSnapshot flag, so that every later write takes the barrier too, and names its place:
//
//	known.k7 = 0        logs the table, and the entry of k7
//	known.new = {}      logs a bucket; the entry is past those that Reset keeps
//	(collection)        scans the slots and those two entries
//	Reset               copies the log back, last first, as a place may be in it twice
//
// Each such barrier is a runtime call. So a table has credit for as many as cost about the
// same as to log all of it. When that is spent it is logged whole and loses the flag, like a
// small one. Either way the cost is in proportion to the writes. The plain Barrier names no
// place and logs the table whole at once, so code that knows nothing of this is only slow.
//
// Growing a table costs its size, and Reset would undo that for the next call to pay again.
// So the tables get headroom before the snapshot is taken.

const (
	// minLargeTable is the number of keys and values from which a table is large.
	minLargeTable = 512
	// barrierCost is the number of values that could be logged and restored in the time of one barrier.
	barrierCost = 48
	// A large part of a table has room to grow by one in headroomShare.
	headroomShare = 16
)

// A largeTable is what the undo log knows of one.
type largeTable struct {
	table *Table
	// The storage that the snapshot has, and how much of it is in use. Nothing else
	// needs to be restored.
	array, hash    uintptr
	items, entries int

	opened                   bool // it has been written since the last Reset
	credit                   int  // in values
	dirtyItems, dirtyEntries []indexRange
}

// An indexRange is the indexes from first up to, but without, end.
type indexRange struct{ first, end int }

func (t *Table) numValues() int { return int(t.Len) + 2*len(t.entries()) }

func newLargeTable(t *Table) *largeTable {
	return &largeTable{table: t, array: t.Array, hash: t.Hash, items: int(t.Len), entries: len(t.entries())}
}

func (m *snapshot) largeTable(h *heap.Header) *largeTable {
	if len(m.large) == 0 {
		return nil
	}
	if m.lastLarge == nil || &m.lastLarge.table.Header != h {
		m.lastLarge = m.large[heap.AddressOf(h)]
	}
	return m.lastLarge
}

// openLarge logs the part of a large table that has a bounded size, unless that is done.
func (sp *Space) openLarge(l *largeTable) {
	if m := &sp.snapshot; !l.opened {
		l.opened, l.credit, m.opened = true, l.table.numValues(), append(m.opened, l)
		sp.saveTableHead(l.table)
		if l.hash != 0 {
			m.log(l.hash, HashBuckets)
		}
	}
}

// saveLarge logs all of a large table. Storage that it has outgrown is not written again.
func (sp *Space) saveLarge(l *largeTable) {
	sp.openLarge(l)
	if l.table.Array == l.array {
		sp.snapshot.logItems(l.array, 0, l.items)
	}
	if l.keepsHash() {
		sp.snapshot.log(l.hash, l.hashSize())
	}
}

func (l *largeTable) keepsHash() bool { return l.hash != 0 && l.table.Hash == l.hash }

func (l *largeTable) hashSize() uintptr {
	return uintptr(heap.At[HashPart](l.hash).First) + uintptr(l.entries)*EntrySize
}

// spendCredit charges the work of some values to t, which has passed a TableBarrier and
// is still InSnapshot. If that is too much it logs t whole, and returns nil.
func (sp *Space) spendCredit(t *Table, values int) *largeTable {
	l := sp.snapshot.largeTable(&t.Header)
	if l.credit -= values; l.credit < 0 {
		sp.barrier(&t.Header)
		return nil
	}
	return l
}

func (sp *Space) saveItems(t *Table, first, n int) {
	if l := sp.spendCredit(t, n); l != nil && t.Array == l.array && first < l.items {
		n = min(n, l.items-first)
		sp.snapshot.logItems(l.array, first, n)
		l.dirtyItems = append(l.dirtyItems, indexRange{first, first + n})
	}
}

func (sp *Space) saveEntry(t *Table, e *Entry) {
	if l, i := sp.spendCredit(t, 2), t.indexOf(e); l != nil && l.keepsHash() && i < l.entries {
		sp.snapshot.log(heap.AddressOf(e), EntrySize)
		l.dirtyEntries = append(l.dirtyEntries, indexRange{i, i + 1})
	}
}

func (sp *Space) saveBucket(t *Table, hash uint32) {
	if l := sp.spendCredit(t, 2); l != nil && l.keepsHash() {
		sp.snapshot.log(heap.AddressOf(t.bucket(hash))&^7, 8) // the log holds whole words
	}
}

// saveHash logs the whole hash part of t, whose entries are about to move.
func (sp *Space) saveHash(t *Table) {
	if l := sp.spendCredit(t, 2*len(t.entries())); l != nil && l.keepsHash() {
		sp.snapshot.log(l.hash, l.hashSize())
		l.dirtyEntries = append(l.dirtyEntries[:0], indexRange{0, l.entries})
	}
}

// scanWritten scans the items and entries of a large table that may differ from the
// snapshot. The others refer only to permanent objects.
func (sp *Space) scanWritten(t *Table) {
	l := sp.snapshot.largeTable(&t.Header)
	scan := func(dirty []indexRange, kept bool, old, now int, scanRange func(t *Table, first, end int)) {
		if !kept {
			dirty, old = nil, 0
		}
		for _, r := range dirty {
			scanRange(t, r.first, min(r.end, now))
		}
		scanRange(t, old, now)
	}
	scan(l.dirtyItems, t.Array == l.array, l.items, int(t.Len), sp.scanItemRange)
	scan(l.dirtyEntries, l.keepsHash(), l.entries, len(t.entries()), sp.scanEntryRange)
}

// closeLarge readies the large tables for the next call.
func (m *snapshot) closeLarge() {
	for _, l := range m.opened {
		l.opened, l.dirtyItems, l.dirtyEntries = false, emptied(l.dirtyItems), emptied(l.dirtyEntries)
	}
	m.opened = m.opened[:0]
}

// addHeadroom lets each large part of t take some more keys without work in proportion to its
// size, and reports whether it has allocated. It moves no key, as a suspended coroutine may be
// in a traversal. fits says whether an allocation is within the State's limit.
func (sp *Space) addHeadroom(t *Table, fits func(size int64) bool) (grown bool) {
	allowed := func(size uintptr) bool { return size <= heap.MaxObject && fits(int64(size)) }
	if n := int(t.Len + t.Len/headroomShare); t.Len >= minLargeTable && n > t.arrayCap() && allowed(itemBufferSize(n)) {
		sp.Barrier(&t.Header)
		sp.resizeArray(t, n)
		grown = true
	}
	// The room decides when removed keys are dropped, so it must not depend on how many have slots.
	slots := len(sp.Shapes.At(t.Shape).Fields)
	keys := slots + len(t.entries())
	if 2*keys < minLargeTable || t.fixedEntries(slots) == len(t.entries()) {
		return grown
	}
	h, extra := t.hash(), keys/headroomShare
	h.IntLimit = max(h.IntLimit, h.IntKeys+uint32(extra))
	if end := uintptr(h.Free) + uintptr(extra)*EntrySize; end > uintptr(h.End) && allowed(end) {
		// Links are offsets, so a copy with more room at its end needs no rehash.
		sp.Barrier(&t.Header)
		addr, words := sp.newBuffer(end), int(uintptr(h.Free)-bufferData)/8
		sp.Heap.Move(heap.Slice[uint64](addr+bufferData, words), heap.Slice[uint64](t.Hash+bufferData, words), sp.Poison)
		t.Hash = addr
		t.hash().End, grown = uint32(end), true
	}
	return grown
}
