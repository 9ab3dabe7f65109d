package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A merge makes one abstractState from those of several edges. It compares the edges
// one live value at a time. That is a live register, an open value or an object that an
// outer frame holds. Equal values are kept, and different ones get phis.
//
// Virtual objects stay virtual if every edge has one of the same form in the same live value,
// and their fields are then merged in the same way:
//
//	edge 1: r1 = object 1 {size: 9}
//	edge 2: r1 = object 2 {size: 2}
//	merged: r1 = object 3 {size: phi 9, 2}
//
// Identity must survive, so the pairing has to be one to one. If r1 and r2 are the same
// object on one edge and different objects on another, or if the shapes differ, each
// edge materializes its own and the phi is of addresses.
//
// The order is fixed by where code goes. Planning and preparing emit allocations and
// conversions at the ends of the edges, so they come before the edges are joined. Phis
// go in the new block, so they come after.

// A phiInputs is one Lua value as each edge into a block has it.
type phiInputs struct {
	tags, bits []*ir.Value
	twins      []*ir.Value // or nil
	set        object.TagSet
	proto      *object.Proto
	same       val // if all edges agree
}

// prepare readies allocated values, one for each edge, to be unified. It may emit
// code on the edges.
func (b *builder) prepare(edges []*abstractState, vals []val) phiInputs {
	c := phiInputs{proto: vals[0].proto}
	// What has a constant tag and no other value on any edge needs no facts.
	if v := vals[0]; v.tag.Op == ir.Const && !slices.ContainsFunc(vals, func(other val) bool { return other != v }) {
		return phiInputs{same: v}
	}
	here := b.st
	defer func() { b.st = here }()
	// What is known of a value depends on the path, so ask on each edge.
	sameBits, sameTag := true, true
	for i, v := range vals {
		b.st = edges[i]
		c.set |= b.tags(v)
		sameBits, sameTag = sameBits && v.bits == vals[0].bits, sameTag && v.tag == vals[0].tag
		if v.proto != c.proto {
			c.proto = nil
		}
	}
	tag, known := only(c.set)
	// nil, false and true are all tag, and need no phi for a payload.
	if known && tag <= object.TagTrue {
		c.same = b.typed(tag, b.int(0))
	} else if sameBits && (sameTag || known) {
		c.same = val{tag: vals[0].tag, bits: vals[0].bits, proto: c.proto}
		if known {
			c.same.tag = b.tagConst(tag)
		}
	}
	if c.same.tag != nil {
		return c
	}
	c.tags, c.bits = b.f.NewList(len(vals)), b.f.NewList(len(vals))
	for i, v := range vals {
		b.st = edges[i]
		// If all edges have the same SSA value as their tag, keep that. The constants that it
		// is known to be on each would need a phi.
		if c.tags[i] = b.resolve(v.tag); sameTag && !known {
			c.tags[i] = v.tag
		}
		// A value that is a float on every edge stays in a float register.
		if known && tag == object.TagFloat {
			c.bits[i] = b.floatOf(v)
		} else {
			c.bits[i] = b.word(v)
		}
		if c.set == numberTags {
			c.twins = append(c.twins, b.twinOf(v))
		}
	}
	return c
}

// unify returns the merged value in the block where its edges have converged.
func (b *builder) unify(c phiInputs) val {
	if c.same.tag != nil {
		if c.set != 0 {
			b.narrow(c.same.tag, c.set)
		}
		return c.same
	}
	v := b.dynamic(b.phi(c.tags), b.phi(c.bits), c.set)
	if v.proto = c.proto; c.twins != nil && v.bits != c.bits[0] {
		b.remember(twinKey(v.bits), b.phi(c.twins))
	}
	return v
}

// A merger joins whole abstract states. Virtual objects stay virtual if every edge has one
// of the same form in the same places; otherwise each edge allocates its own.
type merger struct {
	b     *builder
	edges []*abstractState
	// groups lists the objects that become one. taken maps each edge's objects to their group.
	groups []group
	taken  []map[stackmap.ObjectID]int
}

type group struct {
	members []*virtual // by edge
	fields  []mergeSlot
}

// A mergeSlot is a merged register or field: a group, or else values to unify.
type mergeSlot struct {
	group  int // plus 1
	vals   []val
	inputs phiInputs
}

// merge continues from edges, which all lead to an instruction of one frame before
// which live is live. The abstract states are used up.
func (b *builder) merge(edges []*abstractState, live bytecode.RegSet) {
	if len(edges) == 1 {
		b.st = edges[0]
		return
	}
	// A hot edge goes first, as later stages take it for the usual case.
	if i := slices.IndexFunc(edges, func(e *abstractState) bool { return !e.cold }); i > 0 {
		edges[0], edges[i] = edges[i], edges[0]
	}
	b.alignOpen(edges)
	liveValues := make([][]val, len(edges))
	for i, e := range edges {
		liveValues[i] = b.liveValues(e, live)
	}
	m := merger{b: b, edges: edges}
	// Each failed plan has materialized an object, so this ends.
	places, ok := m.plan(liveValues)
	for !ok {
		places, ok = m.plan(liveValues)
	}
	m.prepare(places)
	for _, g := range m.groups {
		m.prepare(g.fields)
	}

	b.joinEdges(edges)
	// All ids are settled before any field, as objects may refer to each other. An object
	// that is the same on every edge keeps its id, by which the frame states of outer
	// frames know it.
	objects := make([]*virtual, len(m.groups))
	for i, g := range m.groups {
		objects[i] = g.members[0].with(nil)
		if slices.ContainsFunc(g.members, func(o *virtual) bool { return o.id != g.members[0].id }) {
			b.objects++
			objects[i].id = b.objects
		}
	}
	values := func(places []mergeSlot) []val {
		vals := b.vals.Make(len(places))
		for i, p := range places {
			if p.group != 0 {
				vals[i] = b.refTo(objects[p.group-1])
			} else {
				vals[i] = b.unify(p.inputs)
			}
		}
		return vals
	}
	for i, g := range m.groups {
		objects[i].vals = values(g.fields)
	}
	b.st.objects = objects
	b.setLiveValues(values(places), live)
	if b.st.open.tail == stackmap.TransferTail {
		counts, tags, bits := b.f.NewList(len(edges)), b.f.NewList(len(edges)), b.f.NewList(len(edges))
		for i, e := range edges {
			counts[i], tags[i], bits[i] = e.open.count, e.open.first.tag, e.open.first.bits
		}
		b.st.open.count, b.st.open.first = b.phi(counts), val{tag: b.phi(tags), bits: b.phi(bits)}
	}
}

// liveValues lists what an abstract state holds: its outer objects, live registers and open values.
func (b *builder) liveValues(st *abstractState, live bytecode.RegSet) []val {
	liveValues := b.vals.Make(len(st.frame.outerObjects) + live.Len() + len(st.open.vals))[:0]
	for _, id := range st.frame.outerObjects {
		if o := st.objects[st.find(id)]; o.kind == stackmap.Materialized {
			liveValues = append(liveValues, o.vals[0])
		} else {
			liveValues = append(liveValues, b.refTo(o))
		}
	}
	for r := range live.All() {
		liveValues = append(liveValues, st.regs[r])
	}
	return append(liveValues, st.open.vals...)
}

// setLiveValues is the inverse of liveValues, for the current abstract state.
func (b *builder) setLiveValues(liveValues []val, live bytecode.RegSet) {
	st := b.st
	for i, id := range st.frame.outerObjects {
		if liveValues[i].object == 0 {
			st.objects = append(st.objects, &virtual{id: id, kind: stackmap.Materialized, vals: liveValues[i : i+1]})
		}
	}
	liveValues = liveValues[len(st.frame.outerObjects):]
	st.regs, st.ownsRegs, st.env = b.vals.Make(len(st.regs)), true, nil
	for r := range live.All() {
		st.regs[r], liveValues = liveValues[0], liveValues[1:]
	}
	st.open.vals = liveValues
}

// alignOpen gives all edges open values of one form.
func (b *builder) alignOpen(edges []*abstractState) {
	first := edges[0].open
	// Lists of different lengths cannot be merged value by value. As a TransferTail
	// they differ only in their count and their first value.
	if slices.ContainsFunc(edges, func(e *abstractState) bool { return len(e.open.vals) != len(first.vals) || e.open.tail != first.tail }) {
		for i := range edges {
			b.st = edges[i]
			open := b.asResults(b.st.open)
			b.st.open, edges[i] = open, b.st
		}
	}
}

// plan decides which objects stay virtual. If it finds some that cannot, it
// allocates them and reports false, as that may undo what it has decided.
func (m *merger) plan(liveValues [][]val) ([]mergeSlot, bool) {
	m.groups, m.taken = m.groups[:0], nil
	return m.match(liveValues)
}

// match pairs up lists of values, one list for each edge.
func (m *merger) match(lists [][]val) ([]mergeSlot, bool) {
	b, n := m.b, len(m.edges)
	places, all := b.mergeSlots.Make(len(lists[0])), b.vals.Make(n*len(lists[0]))
	for i := range places {
		vals, virtuals := all[i*n:(i+1)*n], 0
		for e, edge := range m.edges {
			b.st = edge
			if vals[e] = lists[e][i]; vals[e].object != 0 {
				vals[e] = b.refine(vals[e])
			}
			if vals[e].object != 0 {
				virtuals++
			}
		}
		if places[i].vals = vals; virtuals == 0 {
			continue
		}
		// Materializing also takes the objects that these refer to, which may be in groups
		// already. Hence the plan starts over.
		if g, isNew := m.groupOf(vals, virtuals); g == 0 {
			for e, edge := range m.edges {
				b.st = edge
				b.materialize(vals[e])
			}
			return nil, false
		} else if places[i].group = g; isNew {
			fields := make([][]val, n)
			for e, o := range m.groups[g-1].members {
				fields[e] = o.vals
			}
			matched, ok := m.match(fields)
			if !ok {
				return nil, false
			}
			m.groups[g-1].fields = matched
		}
	}
	return places, true
}

// groupOf returns the group, plus 1, of the objects vals, or 0 if they cannot be one.
func (m *merger) groupOf(vals []val, virtuals int) (g int, isNew bool) {
	if virtuals < len(vals) {
		return 0, false
	}
	if m.taken == nil {
		m.taken = make([]map[stackmap.ObjectID]int, len(vals))
		for e := range m.taken {
			m.taken[e] = map[stackmap.ObjectID]int{}
		}
	}
	g = m.taken[0][vals[0].object]
	members := make([]*virtual, len(vals))
	for e, edge := range m.edges {
		members[e] = edge.objects[edge.find(vals[e].object)]
		// Either all are new, or all are in one group already. Anything else would give one
		// object two identities, or two objects one.
		if m.taken[e][vals[e].object] != g || !members[e].sameForm(members[0]) {
			return 0, false
		}
	}
	if g != 0 {
		return g, false
	}
	m.groups = append(m.groups, group{members: members})
	for e, v := range vals {
		m.taken[e][v.object] = len(m.groups)
	}
	return len(m.groups), true
}

func (m *merger) prepare(places []mergeSlot) {
	for i := range places {
		if places[i].group == 0 {
			places[i].inputs = m.b.prepare(m.edges, places[i].vals)
		}
	}
}
