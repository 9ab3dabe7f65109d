package object

import "slices"

type finalizers struct {
	withFinalizer    []Value // objects with a finalizer, oldest first
	oldWithFinalizer int     // how many of them have survived a collection
	pending          []Value // dead ones, in the order to finalize them
}

// FinalizeLater has the __gc of v, if it has one by then, called when v is dead.
func (sp *Space) FinalizeLater(v Value) {
	if v.header().Flags&finalizable == 0 {
		v.header().Flags |= finalizable
		sp.withFinalizer = append(sp.withFinalizer, v)
		sp.Charge(ValueSize)
	}
}

// resurrect queues the dead objects that have finalizers, and marks them.
func (sp *Space) resurrect() {
	from, first := sp.oldWithFinalizer, len(sp.pending)
	if sp.phase == markingMajor {
		from = 0
	}
	kept := sp.withFinalizer[:from]
	for _, v := range sp.withFinalizer[from:] {
		if sp.isDead(uintptr(v.Bits)) {
			sp.pending = append(sp.pending, v)
		} else {
			kept = append(kept, v)
		}
	}
	sp.withFinalizer, sp.oldWithFinalizer = kept, len(kept)
	if dead := sp.pending[first:]; len(dead) > 0 {
		slices.Reverse(dead)
		for _, v := range dead {
			sp.Mark(v)
		}
		sp.converge()
	}
}

// HasPending reports whether an object waits for its finalizer.
func (sp *Space) HasPending() bool { return len(sp.pending) > 0 }

// TakePending returns the next object to finalize.
func (sp *Space) TakePending() Value {
	v := sp.pending[0]
	sp.pending = sp.pending[1:]
	if v.header().Flags&InSnapshot != 0 {
		sp.barrier(v.header())
	}
	v.header().Flags &^= finalizable
	return v
}

// FinalizeAll queues every object that has a finalizer, for the end of the State.
func (sp *Space) FinalizeAll() {
	slices.Reverse(sp.withFinalizer)
	sp.pending = append(sp.pending, sp.withFinalizer...)
	sp.withFinalizer, sp.oldWithFinalizer = nil, 0
}
