package stackmap

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// roots is what the collector needs of a FrameState: each value that can be a
// reference, once.
type roots struct {
	values []root
	units  []*object.Unit
}

type root struct{ tag, bits Location }

func (s *Safepoint) findRoots() roots {
	// A tail call may have replaced the function whose code this is.
	found := roots{units: []*object.Unit{s.Code.Proto.Unit}}
	add := func(list Values) {
		for i := range list.Len() {
			r := root{list[2*i], list[2*i+1]}
			// A constant tag settles now whether the value is a reference. Any other is read at
			// each collection.
			if (r.tag.kind() != immediate || isReference(object.Tag(r.tag.number()))) && !slices.Contains(found.values, r) {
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
	roots := &r.Safepoint.roots
	for _, v := range roots.values {
		if tag := object.Tag(r.word(v.tag)); isReference(tag) {
			sp.Mark(object.Value{Tag: tag, Bits: r.word(v.bits)})
		}
	}
	for _, u := range roots.units {
		sp.MarkUnit(u)
	}
	for _, v := range r.StackVarArgs() {
		sp.Mark(v)
	}
}
