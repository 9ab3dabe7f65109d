package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file makes the phis of a loop's header, and compares its back edge with them. loop.go explains.

// A header is the start of a loop proper: an abstract state whose values are speculations.
type header struct {
	b          *builder
	pc         bytecode.PC
	live       bytecode.RegSet
	block      *ir.Block
	state      *abstractState
	hints      *loopHints
	written    aliasSet
	liveValues []val
	paths      []stableID // of the live values
	sets       map[*ir.Value]object.TagSet
	carried    []carriedCell
	twins      map[*ir.Value]*ir.Value
	// matched pairs each virtual object of the header with that of the back edge.
	matched map[stackmap.ObjectID]stackmap.ObjectID
}

// assignedIn returns the registers that a loop writes.
func assignedIn(p *object.Proto, header, end bytecode.PC) bytecode.RegSet {
	var assigned bytecode.RegSet
	for at := header; at <= end; at++ {
		if in := p.Source.Code[at]; in.Op == bytecode.ForLoop {
			assigned.Add(in.A)
			assigned.Add(in.A + 3)
		} else if in.Op != bytecode.Close {
			assigned.Union(p.Source.Writes(at))
		}
	}
	return assigned
}

// openHeader starts a loop from the current abstract state.
func (b *builder) openHeader(f *activation, pc, end bytecode.PC, hints *loopHints, written aliasSet, stored []cell) *header {
	h := &header{b: b, pc: pc, live: f.proto.Liveness().Before(pc), hints: hints, written: written, sets: map[*ir.Value]object.TagSet{}, twins: map[*ir.Value]*ir.Value{}}
	assigned := assignedIn(f.proto, pc, end)
	// A path names a live value, or a field below one, the same way in every attempt. Registers
	// are below 256, so the outer objects count from there.
	var varies []bool
	for i := range f.outerObjects {
		h.paths, varies = append(h.paths, stableID(256+i)), append(varies, false)
	}
	for r := range h.live.All() {
		h.paths, varies = append(h.paths, stableID(r)), append(varies, assigned.Has(r))
	}

	// Allocate what must be, until that takes nothing else with it.
	for before := -1; before != b.f.NumValues(); {
		before = b.f.NumValues()
		h.visit(b.liveValues(b.st, h.live), varies, func(v *val, path stableID, _ bool) {
			if v.object != 0 && hints.places[path].escapes {
				*v = b.materialize(*v)
			}
		})
	}
	// Give phis to the places that change. Their first arguments belong to the entry.
	b.charge(0)
	var phis []*ir.Value
	newPhi := func(first *ir.Value) *ir.Value {
		phis = append(phis, b.f.NewValue(ir.Phi, first.Type, 0, first))
		return phis[len(phis)-1]
	}
	h.liveValues = b.liveValues(b.st, h.live)
	objects := h.visit(h.liveValues, varies, func(v *val, path stableID, varies bool) {
		hint := hints.places[path]
		if v.object != 0 || !varies && !hint.varies {
			return
		}
		set := b.tags(*v) | hint.tags
		// A tag that is known on entry needs a phi only if an earlier attempt saw it change.
		next := val{tag: b.resolve(v.tag)}
		if tag, known := only(set); !known {
			next.tag = newPhi(next.tag)
			h.sets[next.tag], next.bits = set, newPhi(b.word(*v))
			if set == numberTags {
				h.twins[next.bits] = newPhi(b.twinOf(*v))
			}
		} else if tag == object.TagFloat {
			next.bits = newPhi(b.floatOf(*v))
		} else {
			next.bits = newPhi(b.word(*v))
		}
		if !hint.anyFunc {
			next.proto = v.proto
		}
		*v = next
	})
	h.carried = b.chooseCarried(stored)
	for _, c := range h.carried {
		if !c.isTag {
			phis = append(phis, c.value)
		}
	}
	// Only now can the entry end, as the phis' first arguments may have needed code in it.
	h.block = b.newBlock(b.st.block)
	b.goTo(h.block)
	b.st.block, b.st.objects = h.block, objects
	for _, phi := range phis {
		if b.append(phi); h.sets[phi] != 0 {
			b.narrow(phi, h.sets[phi])
		} else if twin := h.twins[phi]; twin != nil {
			b.remember(twinKey(phi), twin)
		}
	}
	b.setLiveValues(h.liveValues, h.live)
	b.clobber(written)
	h.state = b.fork(h.block)
	return h
}

// visit calls f on each of liveValues and on each field of the virtual objects that they
// reach, with a path that names the place. It returns copies of those objects with
// the fields as f leaves them.
func (h *header) visit(liveValues []val, varies []bool, f func(v *val, path stableID, varies bool)) (objects []*virtual) {
	var visit func(v *val, path stableID, varies bool)
	visit = func(v *val, path stableID, varies bool) {
		*v = h.b.refine(*v)
		if f(v, path, varies); v.object == 0 || slices.ContainsFunc(objects, func(o *virtual) bool { return o.id == v.object }) {
			return
		}
		o := h.b.virtualOf(v.object)
		o = o.with(slices.Clone(o.vals))
		objects = append(objects, o)
		for i := range o.vals {
			// Value 0 of a table is its metatable, which is assumed to stay the same.
			visit(&o.vals[i], path.with(uint64(i)), varies && (i > 0 || o.kind != stackmap.VirtualTable))
		}
	}
	for i := range liveValues {
		visit(&liveValues[i], h.paths[i], varies[i])
	}
	return objects
}

// close ends the current path by the back edge, if it bears out the header's speculations.
func (h *header) close(f *activation) {
	b := h.b
	// The body wrote memory that the header took for unchanged, so it may have used a
	// stale load. This attempt is lost, but goes on to collect more hints.
	if wrong := changed(h.state, b.st) &^ h.written; wrong != 0 {
		h.hints.written |= wrong
		b.again = true
	}
	// Allocate the objects that the header does not keep virtual, until that takes
	// nothing else with it.
	for before := -1; before != b.f.NumValues(); {
		before = b.f.NumValues()
		h.pair(func(want, have val, _ stableID) {
			if want.object == 0 && have.object != 0 {
				b.materialize(have)
			}
		})
	}
	h.pair(h.connect)
	h.connectCarried()

	// The poll charges the iteration's steps itself. If Go deoptimizes there, the
	// interpreter resumes at the header with nothing owed.
	f.pc, b.st.env, b.st.after = h.pc, nil, false
	steps := b.st.steps
	b.st.steps = 0
	state := b.frameState(feedback.Collector)
	b.effect(ir.Poll, ir.Void, int64(steps)).State = state
	b.goTo(h.block)
	b.detach()
}

// pair calls f on each place of the header with the value that the back edge has there.
func (h *header) pair(f func(want, have val, path stableID)) {
	b := h.b
	h.matched = map[stackmap.ObjectID]stackmap.ObjectID{}
	taken := map[stackmap.ObjectID]bool{}
	var visit func(want, have val, path stableID)
	visit = func(want, have val, path stableID) {
		if have = b.refine(have); want.object != 0 && have.object != 0 && h.matched[want.object] == 0 && !taken[have.object] {
			if w, o := h.state.objects[h.state.find(want.object)], b.virtualOf(have.object); w.sameForm(o) {
				h.matched[want.object], taken[have.object] = have.object, true
				for i := range w.vals {
					visit(w.vals[i], o.vals[i], path.with(uint64(i)))
				}
			}
		}
		f(want, have, path)
	}
	for i, have := range b.liveValues(b.st, h.live) {
		visit(h.liveValues[i], have, h.paths[i])
	}
}

// connect gives the phis of want their arguments from the back edge, or else notes
// what the next attempt must allow for.
func (h *header) connect(want, have val, path stableID) {
	b := h.b
	hint := h.hints.places[path]
	old := hint
	isPhi := func(v *ir.Value) bool { return v.Op == ir.Phi && v.Block == h.block }
	switch {
	// The header has a virtual object here, so the back edge must bring its match.
	case want.object != 0:
		hint.escapes = hint.escapes || have.object == 0 || h.matched[want.object] != have.object
	// The header assumed that this value does not change.
	case !isPhi(want.bits):
		if have.object != 0 || b.resolve(have.bits) != b.resolve(want.bits) || b.resolve(have.tag) != b.resolve(want.tag) {
			hint.varies, hint.tags = true, hint.tags|b.tags(have)
		}
	default:
		// There is a phi, but the body was built for the tags that the header allowed.
		allowed := h.sets[want.tag]
		if isPhi(want.tag) {
			want.tag.Args = append(want.tag.Args, b.resolve(have.tag))
		} else {
			allowed = b.tags(want)
		}
		if b.tags(have)&^allowed != 0 {
			hint.tags |= b.tags(have)
		}
		hint.anyFunc = hint.anyFunc || want.proto != nil && want.proto != have.proto
		arg := b.word(have)
		if want.bits.Type == ir.Float {
			arg = b.floatOf(b.materialize(have))
		}
		want.bits.Args = append(want.bits.Args, arg)
		if twin := h.twins[want.bits]; twin != nil {
			twin.Args = append(twin.Args, b.twinOf(b.materialize(have)))
		}
	}
	if hint != old {
		h.hints.places[path], b.again = hint, true
	}
}
