package object

import "slices"

// A table has only the ID of its shape, so its State must hold the shape. It does so in two
// ways. Until a collection has seen the table, the shape is in a set of Transitions that the
// State holds: that of a pinned Unit, or one of those below. The collection pins the shape of
// each table that it scans, and only then lets go of any Transitions. So a change of shape
// takes the write barrier, as the store of a reference does.

// shapePins is the shapes that a Space holds.
type shapePins struct {
	// program is the Transitions of the Program that the State last started, or nil.
	program *Transitions
	host    *Transitions   // nil until needed
	retired []*Transitions // were one of those two since the last collection

	pinnedIDs []uint64 // a bit for each of pinnedShapes, at half its ID
	// pinnedShapes has those marked in this epoch, and staleShapes those of earlier ones
	// until a major collection ends.
	pinnedShapes, staleShapes []*Shape
	// families has those whose code the State has run, unless they are more than maxFamilies.
	families []*Quota

	atSnapshot struct {
		shapes   []*Shape
		program  *Transitions
		families int
	}
}

const maxFamilies = 32

// ProgramTransitions returns the Transitions for keys that no chunk is known to add.
func (sp *Space) ProgramTransitions() *Transitions { return sp.orHost(sp.program) }

func (sp *Space) orHost(ts *Transitions) *Transitions {
	if ts != nil {
		return ts
	}
	if sp.host == nil {
		sp.host = sp.Shapes.host.Load()
	}
	return sp.host
}

// renewHostTransitions replaces the host's set, which is worn, by an empty one. That finds
// the shapes which are still in use in the registry, and the rest can go.
func (sp *Space) renewHostTransitions() *Transitions {
	sp.Shapes.host.CompareAndSwap(sp.host, new(Transitions))
	sp.retired, sp.host = append(sp.retired, sp.host), nil
	return sp.orHost(nil)
}

func (sp *Space) setProgram(ts *Transitions) {
	if ts != sp.program {
		sp.retired, sp.program = append(sp.retired, sp.program), ts
	}
}

func (sp *Space) noteFamily(q *Quota) {
	if len(sp.families) <= maxFamilies && !slices.Contains(sp.families, q) {
		sp.families = append(sp.families, q)
	}
}

func (sp *Space) markShape(id ShapeID) {
	if i := int(id >> 7); i >= len(sp.pinnedIDs) || sp.pinnedIDs[i]>>(id>>1&63)&1 == 0 {
		sp.pinShape(id)
	}
}

func (sp *Space) pinShape(id ShapeID) {
	for int(id>>7) >= len(sp.pinnedIDs) {
		sp.pinnedIDs = append(sp.pinnedIDs, 0)
	}
	sp.pinnedIDs[id>>7] |= 1 << (id >> 1 & 63)
	sp.pinnedShapes = append(sp.pinnedShapes, sp.Shapes.At(id))
}

func (sp *Space) unmarkShapes() {
	sp.staleShapes = append(sp.staleShapes, sp.pinnedShapes...)
	sp.pinnedShapes = slices.Delete(sp.pinnedShapes, 0, len(sp.pinnedShapes))
	clear(sp.pinnedIDs)
}

// sweepShapes must be called only when every live table has been scanned since its last
// change of shape.
func (sp *Space) sweepShapes(full bool) {
	if full {
		sp.staleShapes = nil
	}
	// Most minor collections let go of no shape, and so leave the megamorphic cache warm.
	if full || len(sp.retired) > 0 || sp.host != nil && sp.host != sp.Shapes.host.Load() {
		sp.Megamorphic.forget()
		sp.retired, sp.host = slices.Delete(sp.retired, 0, len(sp.retired)), nil
	}
}

// snapshotShapes makes permanent what the collection before a snapshot has pinned.
func (sp *Space) snapshotShapes() {
	m := &sp.atSnapshot
	m.shapes, m.program, m.families = append(m.shapes, sp.pinnedShapes...), sp.program, len(sp.families)
}

// resetShapes goes back to the Program of the snapshot.
func (sp *Space) resetShapes() {
	if m := &sp.atSnapshot; len(sp.retired) > 0 || sp.program != m.program || len(sp.families) != m.families {
		sp.program, sp.families = m.program, slices.Delete(sp.families, m.families, len(sp.families))
		sp.Megamorphic.forget()
		sp.retired, sp.host = slices.Delete(sp.retired, 0, len(sp.retired)), nil
	}
}
