package regalloc

import (
	"cmp"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A value has one spill slot for its whole life, which lets a stack map name it once. Slots
// are shared by a linear scan over lifetimes: values that live over positions 2-5, 4-9
// and 7-8 get spill slots 0, 1 and 0.

const slotSize = 8

// maxGroup bounds the values that share a spill slot to save moves, as each pair is compared.
const maxGroup = 16

// Slots gives the spill slots of a function's values.
type Slots struct {
	numbers []int32 // by ID, counting from 1; 0 for none
}

// Of returns the offset from SP of v's spill slot, if v has one.
func (s Slots) Of(v *ir.Value) (offset int, ok bool) { return s.of(v.ID) }

func (s Slots) of(id ir.ID) (offset int, ok bool) {
	if int(id) >= len(s.numbers) || s.numbers[id] == 0 {
		return 0, false
	}
	return int(s.numbers[id]-1) * slotSize, true
}

// A group is values that get the same spill slot, with the positions between which they need it.
type group struct {
	members     []ir.ID
	first, last position
}

// assignSlots gives each stored value a spill slot, and puts the offsets in the instructions.
func (a *allocator) assignSlots() {
	ids := arena.Table[ir.ID](&a.scratch, len(a.order))[:0]
	for _, v := range a.order[1:] {
		if a.of(v).flags&needsSlot != 0 {
			ids = append(ids, v.ID)
		}
	}
	reserved := 0
	if a.f.IsVararg {
		reserved = 1 // for the number of variable arguments
	}
	a.result.SlotBytes = reserved * slotSize
	if len(ids) == 0 {
		return
	}

	// Until the spill slots are known, numbers leads from a value to its group.
	numbers := arena.Table[int32](&a.f.Scratch, len(a.values))
	groups := make([]group, len(ids))
	for i, id := range ids {
		first, last := a.lifetime(&a.values[id])
		groups[i], numbers[id] = group{ids[i : i+1 : i+1], first, last}, int32(i)
	}
	a.coalesce(groups, numbers)
	groups = slices.DeleteFunc(groups, func(g group) bool { return g.members == nil })
	slices.SortFunc(groups, func(x, y group) int { return cmp.Compare(x.first, y.first) })

	var busyUntil []position
	for _, g := range groups {
		slot := slices.IndexFunc(busyUntil, func(p position) bool { return p < g.first })
		if slot < 0 {
			slot, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[slot] = g.last
		for _, id := range g.members {
			numbers[id] = int32(reserved + slot + 1)
		}
	}
	a.result.Slots = Slots{numbers}
	a.result.SlotBytes += len(busyUntil) * slotSize

	for i := range a.instrs {
		in := &a.instrs[i]
		a.locate(&in.Dst)
		for j := range in.Args {
			a.locate(&in.Args[j])
		}
	}
}

// locate replaces the ID in a Slot operand by the offset.
func (a *allocator) locate(o *Operand) {
	if o.Kind == Slot {
		offset, _ := a.result.Slots.of(ir.ID(o.Imm))
		o.Imm = int64(offset)
	}
}

// lifetime returns bounds on the positions at which v's spill slot is read or written.
func (a *allocator) lifetime(v *value) (first, last position) {
	first, last = v.def, max(v.def, v.last)
	// A value that is last used in a loop, but defined before it, lives to the loop's end.
	for l := a.flow.LoopOf(a.order[last].Block); l != nil && v.def < a.header(l).first; l = l.Parent {
		_, last = a.bounds(l)
	}
	// A phi's spill slot is written at the ends of the predecessors.
	if v.Op == ir.Phi {
		for _, pred := range v.Block.Preds {
			end := a.blocks[pred.ID].last
			first, last = min(first, end), max(last, end)
		}
	}
	return first, last
}

// coalesce joins the groups of a phi that lives in its spill slot and of an argument that
// has a spill slot, where it can. That saves the move if the argument was stored already.
func (a *allocator) coalesce(groups []group, groupOf []int32) {
	for _, m := range slices.Backward(a.moves) {
		if m.dst.Kind != Slot || !m.clean || a.values[m.value].flags&needsSlot == 0 {
			continue
		}
		into := groupOf[m.dst.Imm]
		x, y := &groups[into], &groups[groupOf[m.value]]
		if x == y || len(x.members)+len(y.members) > maxGroup || a.groupsInterfere(x, y) {
			continue
		}
		for _, id := range y.members {
			groupOf[id] = into
		}
		*x = group{append(x.members, y.members...), min(x.first, y.first), max(x.last, y.last)}
		y.members = nil
	}
}

func (a *allocator) groupsInterfere(x, y *group) bool {
	for _, i := range x.members {
		for _, j := range y.members {
			if a.interfere(&a.values[i], &a.values[j]) {
				return true
			}
		}
	}
	return false
}

// interfere reports whether v and w are ever live at once. In SSA form one of them
// is then live where the other is defined.
func (a *allocator) interfere(v, w *value) bool {
	if v.def > w.def {
		v, w = w, v
	}
	info := &a.blocks[w.Block.ID]
	if v.Block != w.Block && !info.liveIn.has(v.def) {
		return false
	}
	return !slices.ContainsFunc(a.kills[info.kills.from:info.kills.to], func(k kill) bool {
		return k.value == v.ID && k.pos <= w.def
	})
}
