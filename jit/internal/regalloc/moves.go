package regalloc

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The moves on an edge are parallel: all read before any writes. They are emitted one
// at a time, each once nothing still has to read its destination. What is left then is
// cycles, which a spare register breaks:
//
//	r0, r1, r2 = r1, r0, r0    becomes    r2 = r0; swap = r1; r1 = r0; r0 = swap

// A move is part of what an edge does. All the moves of an edge read before any writes.
type move struct {
	dst, src Operand
	value    ir.ID // what src holds
	clean    bool  // its spill slot holds it too
}

type edge struct {
	from, to ir.ID
	moves    span // in allocator.moves
}

// collectMoves finds what turns the register state at the end of each block into that at
// the start of its successors.
func (a *allocator) collectMoves() {
	for _, b := range a.f.Blocks {
		if len(b.Preds) == 1 && b.Values[0].Op != ir.Phi {
			continue // it took over the register state, less what it does not need
		}
		for i, pred := range b.Preds {
			from := int32(len(a.moves))
			a.collectEdge(pred, b, i)
			if to := int32(len(a.moves)); to > from {
				a.edges = append(a.edges, edge{pred.ID, b.ID, span{from, to}})
			}
		}
	}
}

func (a *allocator) collectEdge(pred, b *ir.Block, index int) {
	info := &a.blocks[b.ID]
	a.setRegState(&a.blocks[pred.ID].out)
	add := func(dst Operand, v *value) {
		if src := a.place(v, v.reg); src != dst {
			a.moves = append(a.moves, move{dst, src, v.ID, v.def != 0 && !a.now.dirty.Has(v.reg)})
		}
	}

	// A dirty value must be stored on this edge, unless it is dead or the successor has it
	// dirty in a register too.
	mustStore := a.now.dirty
	for r := range info.in.used.All {
		v := &a.values[info.in.holder[r]]
		if v.Op == ir.Phi && v.Block == b {
			v = a.of(v.Args[index])
		} else if info.in.dirty.Has(r) {
			mustStore &^= 1 << v.reg
		}
		add(InRegister(r), v)
	}
	for r := range mustStore.All {
		if v := a.holder(r); info.liveIn.has(v.def) {
			add(a.place(v, NoReg), v)
		}
	}
	// A phi that got no register takes its argument in its spill slot.
	for _, p := range b.Phis() {
		if phi := a.of(p); phi.flags&needed != 0 && !info.in.holds(phi.home, phi) && info.in.find(phi) == NoReg {
			add(a.place(phi, NoReg), a.of(p.Args[index]))
		}
	}
}

// orderMoves turns the moves of each edge into instructions, now that spill slots are known.
func (a *allocator) orderMoves() {
	a.readers = arena.Table[int32](&a.scratch, len(a.now.holder)+a.result.SlotBytes/slotSize)
	for _, e := range a.edges {
		moves := a.moves[e.moves.from:e.moves.to]
		for i := range moves {
			a.locate(&moves[i].dst)
			a.locate(&moves[i].src)
		}
		moves = slices.DeleteFunc(moves, func(m move) bool {
			offset, ok := a.result.Slots.of(m.value)
			return m.dst == m.src || m.clean && ok && m.dst == Operand{Kind: Slot, Imm: int64(offset)}
		})
		code := span{from: int32(len(a.instrs))}
		a.sequence(moves)
		code.to = int32(len(a.instrs))
		// No edge is critical, so one of its ends has no other.
		if from := &a.blocks[e.from]; a.order[from.last].Op == ir.Jump {
			from.exit = code
		} else {
			a.blocks[e.to].entry = code
		}
	}
}

// cell returns the index of a register or spill slot in a table of both.
func cell(o Operand) int {
	if o.Kind == Slot {
		return len(regState{}.holder) + int(o.Imm/slotSize)
	}
	return int(o.Reg)
}

// sequence emits moves in an order in which none overwrites what another has yet to read.
func (a *allocator) sequence(moves []move) {
	for _, m := range moves {
		if m.src.Kind != Const {
			a.readers[cell(m.src)]++
		}
	}
	for len(moves) > 0 {
		waiting := moves[:0]
		for _, m := range moves {
			if a.readers[cell(m.dst)] > 0 {
				waiting = append(waiting, m)
				continue
			}
			a.emitMove(&a.values[m.value], m.dst, m.src)
			if m.src.Kind != Const {
				a.readers[cell(m.src)]--
			}
		}
		if len(waiting) == len(moves) {
			// Only cycles are left. Setting one source aside unwinds the whole of its cycle.
			m := &waiting[0]
			v, swap := &a.values[m.value], InRegister(a.machine.SwapWord)
			if v.Type == ir.Float {
				swap.Reg = a.machine.SwapFloat
			}
			a.emitMove(v, swap, m.src)
			a.readers[cell(m.src)]--
			a.readers[cell(swap)]++
			m.src = swap
		}
		moves = waiting
	}
}
