package object

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

type finalizers struct {
	withFinalizer    []uintptr // objects with a finalizer, oldest first
	oldWithFinalizer int       // how many of them have survived a collection
	pending          []uintptr // dead ones, in the order to finalize them
	// queue is the storage that pending moves through, which is used again and again.
	queue []uintptr
	// newWithFinalizer is how many have survived their first collection in this one.
	newWithFinalizer int
}

// finalizerSize is what counts as in use for an object's place in those lists.
const finalizerSize = 16

// FinalizeLater has the __gc of v, if it has one by then, called when v is dead.
func (sp *Space) FinalizeLater(v Value) {
	if v.header().Flags&finalizable == 0 {
		v.header().Flags |= finalizable
		sp.withFinalizer = heap.Push(sp.withFinalizer, uintptr(v.Bits))
		// If a finalizer that sets itself again counted as allocation, a long queue of
		// those would bring on the next collection before it had drained, for ever.
		if v.header().Mark == 0 {
			sp.Charge(finalizerSize)
		} else {
			sp.live += finalizerSize
		}
	}
}

// NeverFinalize undoes FinalizeLater, unless the finalizer is due or a snapshot has v.
func (sp *Space) NeverFinalize(v Value) {
	if v.header().Flags&(finalizable|InSnapshot) != finalizable {
		return
	}
	for i, addr := range slices.Backward(sp.withFinalizer) {
		if addr != uintptr(v.Bits) {
			continue
		} else if i < sp.oldWithFinalizer {
			sp.oldWithFinalizer--
			sp.live -= min(finalizerSize, max(sp.live, 0))
		}
		sp.withFinalizer = slices.Delete(sp.withFinalizer, i, i+1)
		v.header().Flags &^= finalizable
		return
	}
}

// resurrect queues the dead objects that have finalizers, and marks them.
func (sp *Space) resurrect() {
	from := sp.oldWithFinalizer
	if sp.phase == markingMajor {
		from = 0
	}
	kept, first := sp.withFinalizer[:from], len(sp.pending)
	sp.newWithFinalizer = len(sp.withFinalizer) - from
	for _, addr := range sp.withFinalizer[from:] {
		if sp.isDead(addr) {
			sp.enqueue(addr)
		} else {
			kept = append(kept, addr)
		}
	}
	sp.withFinalizer, sp.oldWithFinalizer = kept, len(kept)
	if dead := sp.pending[first:]; len(dead) > 0 {
		slices.Reverse(dead)
		sp.markEach(dead)
		sp.converge()
	}
}

// markEach marks a list of objects, and scans as it goes to keep the gray list short.
func (sp *Space) markEach(list []uintptr) {
	for _, addr := range list {
		sp.markAddr(addr)
		sp.drainAll()
	}
}

func (f *finalizers) enqueue(addr uintptr) {
	switch n := len(f.pending); {
	case n < cap(f.pending):
	case 2*n < cap(f.queue):
		f.pending = append(f.queue[:0], f.pending...)
	default:
		f.pending = heap.Push(f.pending, addr)
		f.queue = f.pending
		return
	}
	f.pending = append(f.pending, addr)
}

// HasPending reports whether an object waits for its finalizer.
func (sp *Space) HasPending() bool { return len(sp.pending) > 0 }

// TakePending returns the next object to finalize.
func (sp *Space) TakePending() Value {
	h := heap.At[heap.Header](sp.pending[0])
	if sp.pending = sp.pending[1:]; len(sp.pending) == 0 {
		sp.pending = sp.queue[:0]
	}
	if h.Flags&InSnapshot != 0 {
		sp.barrier(h)
	}
	h.Flags &^= finalizable
	sp.live -= min(finalizerSize, max(sp.live, 0))
	return Value{uint64(heap.AddressOf(h)), Tag(h.Kind)}
}

// FinalizeAll queues every object that has a finalizer, for the end of the State.
func (sp *Space) FinalizeAll() {
	for _, addr := range slices.Backward(sp.withFinalizer) {
		sp.enqueue(addr)
	}
	sp.withFinalizer, sp.oldWithFinalizer = nil, 0
}
