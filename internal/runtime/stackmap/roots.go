package stackmap

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// rootCache holds the roots of each Safepoint that a collection has met, which few are.
type rootCache struct {
	once        sync.Once
	bySafepoint []atomic.Pointer[roots]
}

// roots is what the collector needs of a FrameState: each value that can be a
// reference, once, with its place looked up.
type roots struct {
	values []root
	units  []*object.Unit
}

type root struct {
	tagKind, bitsKind LocationKind
	tag, bits         int64
}

// roots must be called on an element of Code.Safepoints.
func (s *Safepoint) roots() *roots {
	c := s.Code
	c.roots.once.Do(func() { c.roots.bySafepoint = make([]atomic.Pointer[roots], len(c.Safepoints)) })
	slot := &c.roots.bySafepoint[(heap.AddressOf(s)-heap.AddressOf(&c.Safepoints[0]))/unsafe.Sizeof(*s)]
	// Two States may get here at once. They find the same roots, so either store will do.
	if slot.Load() == nil {
		slot.Store(s.findRoots())
	}
	return slot.Load()
}

func (s *Safepoint) findRoots() *roots {
	// A tail call may have replaced the function whose code this is.
	found := &roots{units: []*object.Unit{s.Code.Proto.Unit}}
	add := func(list Values) {
		for i := range list.Len() {
			var r root
			r.tagKind, r.tag = s.Locate(list[2*i])
			r.bitsKind, r.bits = s.Locate(list[2*i+1])
			// A constant tag settles now whether the value is a reference. Any other is read at
			// each collection.
			if (r.tagKind != InConstant || isReference(object.Tag(r.tag))) && !slices.Contains(found.values, r) {
				found.values = append(found.values, r)
			}
		}
	}
	for f := s.State.Frame; f != nil; f = f.Parent {
		add(f.Values)
	}
	for _, o := range s.State.Objects {
		if add(o.Values); o.Proto != nil && !slices.Contains(found.units, o.Proto.Unit) {
			found.units = append(found.units, o.Proto.Unit)
		}
	}
	return found
}

func isReference(t object.Tag) bool { return t >= object.TagString && t != TagVirtual }

// Mark marks all that the frame refers to.
func (r Reader) Mark(sp *object.Space) {
	roots := r.Safepoint.roots()
	for _, v := range roots.values {
		if tag := object.Tag(r.read(v.tagKind, v.tag)); isReference(tag) {
			sp.Mark(object.Value{Tag: tag, Bits: r.read(v.bitsKind, v.bits)})
		}
	}
	for _, u := range roots.units {
		sp.MarkUnit(u)
	}
	for _, v := range r.StackVarArgs() {
		sp.Mark(v)
	}
}
