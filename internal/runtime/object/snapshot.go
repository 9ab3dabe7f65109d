package object

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Pool resets a State with an undo log. TakeSnapshot makes every live object permanent
// and flags it InSnapshot. The first write to such an object takes the barrier, which logs
// its words and those of the storage that it owns. Reset copies the log back. For example:
//
//	config = {n = 1}   set-up, and then TakeSnapshot
//	config.n = 2       the barrier logs config, and clears its flag
//	config.list = {}   no barrier; the new table, and any new slots, are ordinary objects
//	Reset              config has its old shape, slots and flag again
//
// The flag is in the logged header, so restoring an object also rearms its barrier. After
// that nothing permanent points to a newer object, and all those are freed without being
// traced. So Reset costs what was written and allocated, however large the snapshot is.
// Large tables are logged in smaller pieces: see snapshot_table.go.
//
// This needs storage that a snapshot object has outgrown to stay as it is, because the
// restored object points to it again. Code that reuses or releases storage first checks
// for heap.Permanent.

// A snapshot is the undo log of a Space, and what else Reset needs.
type snapshot struct {
	bytes         int64
	written       []uintptr // the saved objects, which are roots
	spans         []span
	saved         []uint64  // the contents of spans
	withFinalizer []uintptr // the snapshot's objects with finalizers
	threads       []*Thread

	large     map[uintptr]*largeTable // by table
	lastLarge *largeTable             // a cache of that
	opened    []*largeTable

	// collections is Collections at the last TakeSnapshot or Reset.
	collections int64
}

type span struct {
	addr  uintptr
	words int
}

// TakeSnapshot collects, and makes the objects that remain the snapshot. Writes to the
// object own are not logged: the caller restores it. fits says whether there is memory
// for an allocation that only saves time later.
func (sp *Space) TakeSnapshot(own *heap.Header, fits func(size int64) bool) {
	objects, grown := sp.liveObjects(nil), false
	for _, addr := range objects {
		if Tag(heap.At[heap.Header](addr).Kind) == TagTable && sp.addHeadroom(heap.At[Table](addr), fits) {
			grown = true
		}
	}
	if grown {
		objects = sp.liveObjects(objects[:0])
	}
	threads, large := sp.snapshot.threads, map[uintptr]*largeTable{}
	for _, addr := range objects {
		h := heap.At[heap.Header](addr)
		if Tag(h.Kind) == TagThread {
			threads = append(threads, heap.At[Thread](addr))
		} else if Tag(h.Kind) == TagTable && heap.At[Table](addr).numValues() >= minLargeTable {
			large[addr] = newLargeTable(heap.At[Table](addr))
		}
		h.Mark, h.Flags = heap.Permanent, h.Flags&^Scanned|InSnapshot
	}
	for id, p := range sp.pins {
		p.mark = heap.Permanent
		sp.pins[id] = p
	}
	sp.snapshotShapes()
	sp.Heap.MakePermanent()
	sp.views.takeSnapshot()
	sp.goValues.permanent, sp.goValues.free = len(sp.goValues.slots), nil
	sp.withFinalizer, sp.pending = append(sp.withFinalizer, sp.pending...), nil
	sp.snapshot = snapshot{bytes: sp.snapshot.bytes + sp.live, withFinalizer: slices.Clone(sp.withFinalizer), threads: threads, large: large, collections: sp.Collections}
	sp.live, sp.remembered, sp.bigTables = 0, nil, bigTables{}
	// own takes no barrier, so it is always a root. Reset keeps this first entry.
	own.Flags &^= InSnapshot
	sp.snapshot.written = append(sp.snapshot.written, heap.AddressOf(own))
}

// liveObjects collects, and appends the objects that remain to list.
func (sp *Space) liveObjects(list []uintptr) []uintptr {
	// The heap cannot be walked, so the collection lists the objects as it marks them.
	sp.visited = func(addr uintptr) { list = append(list, addr) }
	sp.views.snapshotting = true
	sp.Collect()
	sp.visited, sp.views.snapshotting = nil, false
	return list
}

// log saves size bytes at addr. Go 1.26 crashes as it compiles an inlined call with a constant size.
//
//go:noinline
func (m *snapshot) log(addr, size uintptr) {
	m.spans = append(m.spans, span{addr, int(size / 8)})
	m.saved = append(m.saved, heap.Slice[uint64](addr, int(size/8))...)
}

// logItems saves n items of an array, from the index first. The log holds whole words, so it
// takes some of their neighbours' tags too.
func (m *snapshot) logItems(array uintptr, first, n int) {
	if n == 0 {
		return
	}
	tags, payloads := array-TagBytes(first+n), array+uintptr(first)*PayloadSize
	if first == 0 {
		m.log(tags, payloads-tags+uintptr(n)*PayloadSize)
		return
	}
	m.log(tags, TagBytes(first+n)-TagBytes(first+1)+8)
	m.log(payloads, uintptr(n)*PayloadSize)
}

// LogSize returns the bytes that Reset would copy back now.
func (sp *Space) LogSize() int { return 8 * len(sp.snapshot.saved) }

// save logs a snapshot object and the storage that it owns.
func (sp *Space) save(h *heap.Header) {
	m, addr := &sp.snapshot, heap.AddressOf(h)
	if Tag(h.Kind) == TagTable {
		sp.saveTable(heap.At[Table](addr))
		return
	}
	m.written = append(m.written, addr)
	m.log(addr, sizeOf(addr))
	if Tag(h.Kind) == TagThread {
		t := heap.At[Thread](addr)
		// The word below SP is the address at which the top frame resumes.
		m.log(t.SP-8, t.Top-t.SP+8)
	}
}

func (sp *Space) saveTable(t *Table) {
	m := &sp.snapshot
	if l := m.largeTable(&t.Header); l != nil {
		sp.saveLarge(l)
		return
	}
	sp.saveTableHead(t)
	if !t.isInline(t.Array) {
		m.logItems(t.Array, 0, int(t.Len))
	}
	if t.Hash != 0 {
		m.log(t.Hash, uintptr(t.hash().Free))
	}
}

// saveTableHead logs t's own object and its slots, and makes it a root.
func (sp *Space) saveTableHead(t *Table) {
	m := &sp.snapshot
	m.written = append(m.written, heap.AddressOf(t))
	m.log(heap.AddressOf(t), t.size())
	if !t.isInline(t.Slots) {
		m.log(t.Slots, uintptr(len(sp.Shapes.At(t.Shape).Fields))*ValueSize)
	}
}

// emptied returns a list of the log for reuse, unless an earlier call has left it far too long.
func emptied[T any](list []T) []T {
	if cap(list) > 4096 && len(list) < cap(list)/16 {
		return nil
	}
	return list[:0]
}

// Reset undoes all writes to the snapshot and drops all newer objects, without
// running their finalizers.
func (sp *Space) Reset() {
	sp.views.reset()
	m := &sp.snapshot
	saved := m.saved
	for _, s := range slices.Backward(m.spans) {
		rest := len(saved) - s.words
		copy(heap.Slice[uint64](s.addr, s.words), saved[rest:])
		saved = saved[:rest]
	}
	m.written, m.spans, m.saved = m.written[:1], emptied(m.spans), emptied(m.saved)
	m.closeLarge()

	g := &sp.goValues
	for i := g.permanent; i < len(g.slots); i++ {
		g.slots[i].value = nil
	}
	g.slots, g.free, g.young = g.slots[:g.permanent], g.free[:0], g.young[:0]

	if c := &sp.Megamorphic; c.Kinds&LongKey != 0 {
		c.forget() // which, unlike forgetLongKeys, costs no more than filling did
	}
	sp.Megamorphic.Adapt()
	sp.resetShapes()
	// After a short call nothing was marked, and all that is new is in one block. Moving
	// the allocation pointer back then frees it.
	collected := sp.phase != idle || sp.stale || sp.Collections != m.collections
	if !collected && len(sp.withFinalizer) == len(m.withFinalizer) && len(sp.youngPins) == 0 && !sp.Poison && sp.Heap.Rewind() {
		sp.live, sp.sweptAt = 0, sp.Allocated()
		sp.dueAt = sp.sweptAt + sp.capped(sp.nursery)
		return
	}

	if len(sp.withFinalizer) != len(m.withFinalizer) || len(sp.pending) > 0 || sp.Collections != m.collections {
		sp.withFinalizer, sp.pending = append(sp.withFinalizer[:0], m.withFinalizer...), nil
	}
	sp.oldWithFinalizer = len(sp.withFinalizer)

	// Nothing has the next epoch's mark, so the sweeps free everything.
	sp.newEpoch()
	sp.sweepPins(collected)
	if collected {
		sp.Heap.Unmark()
		sp.Heap.SweepAll(sp.epoch, 2*firstNursery, sp.Poison)
	} else {
		sp.Heap.SweepYoung(sp.epoch, sp.Poison)
	}
	sp.Heap.DropBigSpares() // the State may now be idle for long
	sp.phase, sp.live, sp.idleMinors, m.collections = idle, 0, 0, sp.Collections
	sp.nursery, sp.fullAt, sp.sweptAt = firstNursery, max(minFullAt, 2*sp.Heap.Occupied()), sp.Allocated()
	sp.dueAt = sp.sweptAt + sp.capped(sp.nursery)
}
