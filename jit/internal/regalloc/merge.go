package regalloc

import (
	"cmp"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A block's register state is chosen when the forward pass gets to it. An ordinary
// block starts from that of one predecessor, and the others get moves to match. A loop
// header cannot see its back edge yet, so it chooses from the uses in the loop: it
// loads what the loop will want, and spills what it will not, once, on the way in.
//
//	x = ...; y = ...      [y] = r1           y is not used in the loop
//	loop: use x, i        loop: use r0, r1   and i can have its register
//	use y                 r0 = [y]

// temporaries is the number of registers of each class that a loop header leaves
// to values that its estimate of pressure does not see.
const temporaries = 2

// enter chooses the register state with which b starts.
func (a *allocator) enter(b *ir.Block) {
	if len(b.Preds) == 0 {
		return
	}
	lead := a.leadingPred(b)
	from := &a.blocks[b.Preds[lead].ID].out
	a.setRegState(from)
	liveIn := a.blocks[b.ID].liveIn
	for r := range a.now.used.All {
		if v := a.holder(r); v.def != 0 && !liveIn.has(v.def) {
			a.release(v)
		}
	}
	if a.loop != nil && a.loop.Header == b {
		a.enterLoop(b, lead)
		return
	}
	for r := range a.now.used.All {
		if v := a.holder(r); v.def == 0 && a.distance(v) >= loopExit {
			a.release(v)
		}
	}
	if len(b.Preds) > 1 {
		a.reconcile(b, lead)
	}
	a.placePhis(b, lead)
}

// setRegState makes p the current register state.
func (a *allocator) setRegState(p *regState) {
	for r := range a.now.used.All {
		a.holder(r).reg = NoReg
	}
	a.now, a.held = *p, nil
	for r := range a.now.used.All {
		a.holder(r).reg = r
	}
}

// leadingPred returns the index of the predecessor whose register state b starts from: of
// those that are done, a hot one that has kept the most in registers.
func (a *allocator) leadingPred(b *ir.Block) int {
	lead, best := 0, -1
	for i, pred := range b.Preds {
		info := &a.blocks[pred.ID]
		if info.index >= a.blocks[b.ID].index {
			continue
		}
		score := info.out.used.Len()
		if !pred.Cold {
			score += len(info.out.holder)
		}
		if score > best {
			lead, best = i, score
		}
	}
	return lead
}

// reconcile changes the register state so that the other hot predecessors of b need not
// store or load a value for nothing. Cold ones pay whatever it takes.
func (a *allocator) reconcile(b *ir.Block, lead int) {
	for i, pred := range b.Preds {
		if i == lead || pred.Cold && !b.Cold {
			continue
		}
		other := &a.blocks[pred.ID].out
		// A value that the other path has stored, as for a call, and that must outlive the next call too, is
		// stored on every path. Or the other would load it here, only to store it again there.
		if call := a.nextCall(); call != 0 {
			for r := range a.now.dirty.All {
				if v := a.holder(r); v.last >= call && !other.dirty.Has(other.find(v)) {
					a.now.dirty &^= 1 << r
				}
			}
		}
		for r := range (a.now.used &^ a.now.dirty).All {
			v, there := a.holder(r), r
			if !other.holds(r, v) {
				there = other.find(v)
			}
			// Clean is a promise that the spill slot is valid. Dropping the promise costs nothing now,
			// and saves the other edge a store.
			if other.dirty.Has(there) {
				a.now.dirty |= 1 << r
			} else if there == NoReg && !a.usedSoon(v) {
				a.release(v)
			}
		}
	}
}

// incoming returns the register that has the argument of phi at the end of its
// block's ith predecessor, or NoReg.
func (a *allocator) incoming(phi *value, i int) Reg {
	return a.blocks[phi.Block.Preds[i].ID].out.find(a.of(phi.Args[i]))
}

// placePhis gives registers to the phis of a block that is no loop header. A phi
// that gets none lives in its spill slot.
func (a *allocator) placePhis(b *ir.Block, lead int) {
	// First serve the phis that can have a register which saves a move. The rest then take
	// what is left, and cannot take those.
	list := b.Phis()
	for _, p := range list {
		phi := a.of(p)
		if phi.flags&needed == 0 {
			continue
		}
		r := a.incoming(phi, lead)
		if r == NoReg && a.of(p.Args[lead]).def != 0 && !a.usedSoon(phi) {
			continue
		}
		if !a.isFree(r) {
			r = a.hinted(phi)
		}
		if r == NoReg && a.isFree(phi.home) {
			r = phi.home
		}
		if r != NoReg {
			a.occupy(r, phi, true)
		}
	}
	for _, p := range list {
		phi := a.of(p)
		if phi.flags&needed == 0 || phi.reg != NoReg {
			continue
		}
		all := a.registersFor(phi)
		if all&^a.now.used == 0 {
			r, furthest := a.victim(all)
			if furthest <= a.distance(phi) || !a.usedSoon(phi) {
				continue
			}
			a.drop(r, a.loop)
		} else if a.of(p.Args[lead]).def != 0 && a.incoming(phi, lead) == NoReg && !a.usedSoon(phi) {
			continue
		}
		a.occupy(a.anyRegister(phi, 0, 0), phi, true)
	}
}

// drop takes a value out of the register state at the start of a block. The moves on the
// edges will store it, unless that can be done ahead of loop.
func (a *allocator) drop(r Reg, loop *ir.Loop) {
	v := a.holder(r)
	if a.now.dirty.Has(r) {
		a.hoistSpill(v, loop)
	}
	a.release(v)
}

// A candidate is a value that a loop header may keep in a register.
type candidate struct {
	id   ir.ID
	rank rank
	uses int32
}

type rank uint8

const (
	usedPhi     rank = iota
	idlePhi          // one that only frame states and later code need; a register saves its stores
	invariant        // a value or constant from outside that the loop uses
	liveThrough      // one that it does not use, but that is in a register
)

// enterLoop chooses the register state at a loop header. The phis come first. The values
// from outside get the registers that the loop's own values leave.
func (a *allocator) enterLoop(b *ir.Block, lead int) {
	info := &a.blocks[b.ID]
	a.findCandidates(b)
	// room counts the registers not yet given out. spare counts those that the loop's own
	// values never need, which are all that values from outside may have.
	room := [2]int32{int32(a.machine.Words.Len()), int32(a.machine.Floats.Len())}
	spare := [2]int32{room[0] - info.pressure[0], room[1] - info.pressure[1]}
	var wanted [2]int32
	for _, c := range a.candidates {
		if c.rank == invariant {
			wanted[a.values[c.id].class()]++
		}
	}
	for class := range spare {
		if wanted[class] > spare[class] {
			spare[class]-- // the others have to be loaded somewhere
		}
	}

	var kept RegSet
	chosen := a.candidates[:0]
	for _, c := range a.candidates {
		v := &a.values[c.id]
		class := v.class()
		var ok bool
		switch {
		case c.rank <= idlePhi:
			ok = room[class] > temporaries || info.pressure[class] <= int32(a.registersFor(v).Len())
		case a.f.Kind == ir.SharedRoutine: // it has no spill slots
			ok = v.def != 0 || spare[class] > int32(a.now.used.Len())
		case c.rank == invariant || b.Brief && !info.hasCall:
			ok = spare[class] > 0
		default:
			ok = spare[class] > temporaries && !info.hasCall && !info.hasLoop
		}
		if !ok || room[class] == 0 {
			continue
		}
		room[class]--
		if c.rank >= invariant {
			spare[class]--
		}
		if v.reg != NoReg {
			kept |= 1 << v.reg
		}
		chosen = append(chosen, c)
	}
	// Free the registers of the losers before placing the winners.
	for r := range (a.now.used &^ kept).All {
		a.drop(r, a.loop.Parent)
	}

	for _, c := range chosen {
		if v := &a.values[c.id]; c.rank <= idlePhi {
			r := a.incoming(v, lead)
			if !a.isFree(r) {
				r = a.hinted(v)
			}
			if r != NoReg {
				a.occupy(r, v, true)
			}
		}
	}
	for _, c := range chosen {
		v := &a.values[c.id]
		if v.reg == NoReg {
			r := v.home
			if !a.isFree(r) {
				r = a.anyRegister(v, 0, 0)
			}
			a.occupy(r, v, c.rank <= idlePhi)
		}
		v.home = v.reg
	}
}

// findCandidates lists the candidates of a loop header, best first. Nothing is
// worth a register if a call takes that register before it is used.
func (a *allocator) findCandidates(b *ir.Block) {
	info := &a.blocks[b.ID]
	_, limit := a.bounds(a.loop)
	if info.unavoidableCall != 0 {
		limit = info.unavoidableCall
	}
	a.candidates = a.candidates[:0]
	for _, p := range b.Phis() {
		switch phi := a.of(p); {
		case phi.flags&needed == 0:
		case a.upcoming(phi) <= int64(limit):
			a.candidates = append(a.candidates, candidate{p.ID, usedPhi, a.countUses(phi, limit)})
		case info.unavoidableCall == 0:
			a.candidates = append(a.candidates, candidate{p.ID, idlePhi, 0})
		default:
			phi.home = NoReg
		}
	}
	if info.unavoidableCall == 0 {
		consider := func(v *value) {
			if a.upcoming(v) <= int64(limit) {
				a.candidates = append(a.candidates, candidate{v.ID, invariant, a.countUses(v, limit)})
			} else if v.reg != NoReg && v.def != 0 {
				a.candidates = append(a.candidates, candidate{v.ID, liveThrough, 0})
			}
		}
		for p := info.liveIn.next(0); p != 0; p = info.liveIn.next(p + 1) {
			consider(a.of(a.order[p]))
		}
		for _, id := range a.constants {
			consider(&a.values[id])
		}
	}
	slices.SortStableFunc(a.candidates, func(x, y candidate) int {
		return cmp.Or(cmp.Compare(x.rank, y.rank), cmp.Compare(y.uses, x.uses))
	})
}

func (a *allocator) countUses(v *value, limit position) int32 {
	var n int32
	for u := v.nextUse; u != 0 && a.uses[u].pos <= limit; u = a.uses[u].next {
		n++
	}
	return n
}
