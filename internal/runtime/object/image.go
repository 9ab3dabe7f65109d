package object

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An image is the objects that a State had when it was sealed. They are never
// freed, and the barrier saves each before its first write, so Reset costs what
// was written since.
type image struct {
	bytes   int64
	written []uintptr // the saved objects, which are roots
	spans   []span
	saved   []uint64 // the contents of spans
	watched []Value  // the image's objects with finalizers
	threads []*Thread
	// collections is Collections at the last Seal or Reset.
	collections int64
}

type span struct {
	addr  uintptr
	words int
}

// Seal collects, and makes the objects that remain the image. Writes to the object
// own are not logged: the caller restores it.
func (sp *Space) Seal(own *heap.Header) {
	var objects []uintptr
	sp.visited = func(addr uintptr) { objects = append(objects, addr) }
	sp.views.sealing = true
	sp.Collect()
	sp.visited, sp.views.sealing = nil, false
	threads := sp.image.threads
	for _, addr := range objects {
		h := heap.At[heap.Header](addr)
		if Tag(h.Kind) == TagThread {
			threads = append(threads, heap.At[Thread](addr))
		}
		h.Mark, h.Flags = heap.Permanent, h.Flags&^Scanned|Image
	}
	for id, p := range sp.pins {
		p.mark = heap.Permanent
		sp.pins[id] = p
	}
	sp.Heap.Seal()
	sp.views.seal()
	sp.goValues.sealed, sp.goValues.free = len(sp.goValues.slots), nil
	sp.watched, sp.pending = append(sp.watched, sp.pending...), nil
	sp.image = image{bytes: sp.image.bytes + sp.live, watched: slices.Clone(sp.watched), threads: threads, collections: sp.Collections}
	sp.live, sp.remembered, sp.shadows = 0, nil, nil
	own.Flags &^= Image
	sp.image.written = append(sp.image.written, heap.AddressOf(own))
}

// save logs an image object and the storage that it owns.
func (sp *Space) save(h *heap.Header) {
	m, addr := &sp.image, heap.AddressOf(h)
	log := func(addr, size uintptr) {
		m.spans = append(m.spans, span{addr, int(size / 8)})
		m.saved = append(m.saved, heap.Slice[uint64](addr, int(size/8))...)
	}
	m.written = append(m.written, addr)
	log(addr, sizeOf(addr))
	switch Tag(h.Kind) {
	case TagTable:
		t := heap.At[Table](addr)
		if !t.isInline(t.Slots) {
			log(t.Slots, uintptr(len(sp.Shapes.At(t.Shape).Fields))*ValueSize)
		}
		if !t.isInline(t.Array) {
			log(t.Array, uintptr(t.Len)*ValueSize)
		}
		if t.Hash != 0 {
			log(t.Hash, uintptr(t.hash().Free))
		}
	case TagThread:
		t := heap.At[Thread](addr)
		log(t.SP-8, t.Top-t.SP+8)
	}
}

// Reset undoes all writes to the image and drops all newer objects, without
// running their finalizers.
func (sp *Space) Reset() {
	sp.views.reset()
	m := &sp.image
	saved := m.saved
	for _, s := range m.spans {
		saved = saved[copy(heap.Slice[uint64](s.addr, s.words), saved):]
	}
	m.written, m.spans, m.saved = m.written[:1], m.spans[:0], m.saved[:0]

	g := &sp.goValues
	for i := g.sealed; i < len(g.slots); i++ {
		g.slots[i].value = nil
	}
	g.slots, g.free, g.young = g.slots[:g.sealed], g.free[:0], g.young[:0]

	sp.Keys.forget()
	collected := sp.phase != resting || sp.stale || sp.Collections != m.collections
	if !collected && len(sp.watched) == len(m.watched) && len(sp.youngPins) == 0 && !sp.Poison && sp.Heap.Rewind() {
		sp.live, sp.sweptAt = 0, sp.Allocated()
		sp.dueAt = sp.sweptAt + sp.capped(sp.nursery)
		return
	}

	if len(sp.watched) != len(m.watched) || len(sp.pending) > 0 || sp.Collections != m.collections {
		sp.watched, sp.pending = append(sp.watched[:0], m.watched...), nil
	}
	sp.oldWatched = len(sp.watched)

	// Nothing has the next epoch's mark, so the sweeps free everything.
	sp.newEpoch()
	sp.shadows = nil
	sp.sweepPins(collected)
	if collected {
		sp.Heap.Unmark()
		sp.Heap.SweepAll(sp.epoch, 2*firstNursery, sp.Poison)
	} else {
		sp.Heap.SweepYoung(sp.epoch, sp.Poison)
	}
	sp.phase, sp.live, sp.idleMinors, m.collections = resting, 0, 0, sp.Collections
	sp.nursery, sp.fullAt, sp.sweptAt = firstNursery, max(minFullAt, 2*sp.Heap.Occupied()), sp.Allocated()
	sp.dueAt = sp.sweptAt + sp.capped(sp.nursery)
}
