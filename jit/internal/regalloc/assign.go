package regalloc

import (
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The forward pass goes through each block with the register state, and places the
// operands of one instruction at a time. With two registers:
//
//	a = load         r0 = load
//	b = load         r1 = load
//	c = add a, 1     [b] = r1; r1 = add r0, 1    a lives on, and b is needed last: spill it
//	d = mul c, a     r1 = mul r1, r0             c and a die here
//	e = add d, b     r0 = [b]; r1 = add r1, r0   reload b, unless the CPU can add from a slot

// assign is the forward pass. Until spill slots are assigned, the Imm of a Slot operand
// is the ID of its value.
func (a *allocator) assign() {
	a.now.used, a.now.dirty = 0, 0
	a.reserveParams()
	for _, b := range a.f.Blocks {
		info := &a.blocks[b.ID]
		a.block, a.loop, a.pos = b, a.flow.LoopOf(b), info.first-1
		a.enter(b)
		info.in = a.now
		a.reserved = 0
		if a.loop != nil {
			a.reserved = a.header(a.loop).in.used
		}

		info.body.from = int32(len(a.instrs))
		kills := a.kills[info.kills.from:info.kills.to]
		for _, x := range b.Values {
			a.pos++
			v := a.of(x)
			if x.Op == ir.Phi || x.Op == ir.Jump || v.flags&needed == 0 && !x.Op.Has(ir.Writes|ir.Deopts|ir.Terminates) {
				continue
			}
			n := len(kills)
			for n > 0 && kills[n-1].pos == a.pos {
				n--
			}
			a.instruction(v, kills[n:])
			kills = kills[:n]
		}
		info.body.to = int32(len(a.instrs))
		info.out = a.now
	}
}

// instruction places the operands of v, which is the last user of the values in kills.
func (a *allocator) instruction(v *value, kills []kill) {
	in := Instr{Value: v.Value}
	// Pin all the arguments before loading any, or one could evict another.
	a.pinned = 0
	for _, x := range v.Args {
		a.pin(x)
	}
	for i, x := range v.Args {
		in.Args[i] = a.operand(a.of(x), v.accepts[i])
	}

	if v.Op == ir.Pass {
		a.pass(&in)
	} else if v.Op.Has(ir.RunsCode | ir.Terminates) {
		a.passing = 0
	}

	// A call takes every register. Arguments that die here need no spill, but the values
	// of its frame state do, as Go reads those during the call.
	if v.Op.Has(ir.RunsCode) {
		for _, k := range kills {
			if !k.byState {
				a.release(&a.values[k.value])
			}
		}
		for r := range a.now.used.All {
			a.evict(r)
		}
		a.reserveResults()
	} else {
		// List the registers before releasing any: a guard may be the last user of a value
		// that its own frame state has.
		if v.State != nil {
			in.LiveRegisters = a.liveRegisters()
		}
		for _, k := range kills {
			a.release(&a.values[k.value])
		}
		// A constant is cheap to load again, so it keeps its register only if this loop has
		// more use for it.
		for r := range (a.pinned & a.now.used).All {
			if arg := a.holder(r); arg.def == 0 && a.distance(arg) >= loopExit {
				a.release(arg)
			}
		}
	}

	// The result is placed last, so that it can take the register of a dead argument.
	if v.flags&needed != 0 {
		r := a.resultRegister(v, &in)
		a.occupy(r, v, true)
		in.Dst = InRegister(r)
		if v.hint != 0 && !a.block.Cold {
			if phi := a.of(a.order[v.hint]); phi.home == NoReg {
				phi.home = r
			}
		}
	}
	a.instrs = append(a.instrs, in)
}

// pin keeps x in its register, if it has one, while other operands are loaded.
func (a *allocator) pin(x *ir.Value) {
	switch v := a.of(x); {
	case v.Value == nil: // the constant index of a folded load
	case v.flags&folded != 0:
		for _, part := range x.Args {
			a.pin(part)
		}
	case v.reg != NoReg:
		a.pinned |= 1 << v.reg
	}
}

func (a *allocator) operand(v *value, accept Accept) Operand {
	switch {
	case v.flags&folded != 0:
		return a.memory(v.Value)
	case v.Op == ir.Context, v.def == 0 && accept&AcceptConst != 0 && (v.Op != ir.ConstFloat || v.reg == NoReg):
		return a.place(v, NoReg)
	case v.reg != NoReg:
		return InRegister(v.reg)
	case v.def != 0 && accept&AcceptSlot != 0:
		// Use the spill slot in place, unless a register is free and will soon be of use.
		if a.block.Cold || a.registersFor(v)&^a.now.used == 0 || !a.usedSoon(v) {
			return a.place(v, NoReg)
		}
	}
	r := v.home
	if !a.isFree(r) {
		r = a.anyRegister(v, a.pinned, 0)
	}
	a.emitMove(v, InRegister(r), a.place(v, NoReg))
	a.occupy(r, v, false)
	a.pinned |= 1 << r
	return InRegister(r)
}

func (a *allocator) memory(load *ir.Value) Operand {
	m := Operand{Kind: Memory, Index: NoReg, Size: uint8(load.Op.Size())}
	m.Imm, _ = displacement(load)
	m.Reg = a.operand(a.of(load.Args[0]), 0).Reg
	if len(load.Args) == 2 && load.Args[1].Op != ir.Const {
		m.Index, m.Scale = a.operand(a.of(load.Args[1]), 0).Reg, load.Scale
	}
	return m
}

// place returns the operand for v, given the register that holds it, if any.
func (a *allocator) place(v *value, r Reg) Operand {
	switch {
	case r != NoReg:
		return InRegister(r)
	case v.Op == ir.Context:
		return InRegister(a.machine.pinned(v.Value))
	case v.def == 0:
		return Operand{Kind: Const, Imm: v.Aux}
	}
	v.flags |= needsSlot
	return Operand{Kind: Slot, Imm: int64(v.ID)}
}

func (a *allocator) emitMove(v *value, dst, src Operand) {
	a.instrs = append(a.instrs, Instr{Value: v.Value, IsMove: true, Dst: dst, Args: [MaxArgs]Operand{src}})
}

// resultRegister frees a register for v. That may be the register of an argument:
// evicting a value stores it ahead of the instruction, and leaves the register as it is.
func (a *allocator) resultRegister(v *value, in *Instr) Reg {
	if v.Op == ir.Param || v.Op == ir.Result {
		r := a.machine.Arguments[v.Aux]
		if a.passing &^= 1 << r; a.machine.Words.Has(r) {
			return r
		}
	}
	var avoid RegSet
	commutes := v.Op.Has(ir.Commutative)
	// "a = b - a" would overwrite a before reading it, and take extra moves.
	if a.machine.TwoAddress && !commutes && v.Op.Has(ir.Pure) && in.Args[1].Kind == Register {
		avoid = 1 << in.Args[1].Reg
	}
	if r := a.hinted(v); r != NoReg {
		return r
	}
	if a.machine.TwoAddress && v.Op.Has(ir.Pure) {
		free := a.registersFor(v) &^ a.now.used
		for i, arg := range in.Args[:2] {
			if arg.Kind == Register && free.Has(arg.Reg) && (i == 0 || commutes) {
				return arg.Reg
			}
		}
	}
	return a.anyRegister(v, 0, avoid)
}

// hinted returns a free register that would save a move into a phi, or NoReg.
func (a *allocator) hinted(v *value) Reg {
	const steps = 6 // hints may form a cycle
	for i := 0; i < steps && v.hint != 0; i++ {
		v = a.of(a.order[v.hint])
		if a.isFree(v.home) {
			return v.home
		}
	}
	return NoReg
}

func (a *allocator) isFree(r Reg) bool { return r != NoReg && !(a.now.used | a.passing).Has(r) }

// anyRegister frees a register of v's class that is not in keep, and if it can, not in avoid.
func (a *allocator) anyRegister(v *value, keep, avoid RegSet) Reg {
	all := a.registersFor(v) &^ keep
	free := all &^ a.now.used
	// Registers that the loop's header uses come last, as the back edge would have to
	// restore them.
	for _, choice := range [...]RegSet{free &^ avoid &^ a.reserved, free &^ avoid, free} {
		if choice != 0 {
			return choice.First()
		}
	}
	r, _ := a.victim(all)
	a.evict(r)
	return r
}

// victim returns the register of among whose value is the cheapest to lose, and
// the distance by which that was judged.
func (a *allocator) victim(among RegSet) (Reg, int64) {
	best, furthest := NoReg, int64(-1)
	for r := range among.All {
		d := a.distance(a.holder(r))
		if !a.now.dirty.Has(r) {
			d *= 2 // it costs no store
		}
		if d > furthest {
			best, furthest = r, d
		}
	}
	return best, furthest
}

func (a *allocator) holder(r Reg) *value { return &a.values[a.now.holder[r]] }

func (a *allocator) occupy(r Reg, v *value, dirty bool) {
	v.reg = r
	a.now.holder[r] = v.ID
	a.now.used |= 1 << r
	if dirty {
		a.now.dirty |= 1 << r
	}
	a.result.Written |= 1 << r
	if v.flags&inState != 0 {
		a.held = nil
	}
}

// release takes v out of its register, if it has one, without storing it.
func (a *allocator) release(v *value) {
	if v.reg == NoReg {
		return
	}
	a.now.used &^= 1 << v.reg
	a.now.dirty &^= 1 << v.reg
	v.reg = NoReg
	if v.flags&inState != 0 {
		a.held = nil
	}
}

func (a *allocator) evict(r Reg) {
	v := a.holder(r)
	if a.now.dirty.Has(r) && !a.hoistSpill(v, a.loop) {
		a.emitMove(v, a.place(v, NoReg), InRegister(r))
	}
	a.release(v)
}

// hoistSpill arranges for v to be stored ahead of the loops around the current
// block, from loop outward, that do not define it. It reports whether there is any.
// It only has to call v clean from the outermost header on: the moves into that
// header are made later, and will then include the store.
func (a *allocator) hoistSpill(v *value, loop *ir.Loop) bool {
	// A spill in a cold block is best left there, where the hot path does not pay for it.
	if a.block.Cold || loop == nil || v.def >= a.header(loop).first {
		return false
	}
	for loop.Parent != nil && v.def < a.header(loop.Parent).first {
		loop = loop.Parent
	}
	for _, b := range a.f.Blocks[a.header(loop).index : a.blocks[a.block.ID].index+1] {
		info := &a.blocks[b.ID]
		for _, p := range [...]*regState{&info.in, &info.out} {
			for r := range p.dirty.All {
				if p.holder[r] == v.ID {
					p.dirty &^= 1 << r
				}
			}
		}
	}
	v.flags |= needsSlot
	return true
}

// liveRegisters lists the registers that hold values of any frame state. That takes no look
// at the frame state in hand, and neighbouring guards can share one list.
func (a *allocator) liveRegisters() []LiveRegister {
	if a.held != nil {
		return a.held
	}
	if n := a.now.used.Len(); len(a.heldRoom) <= n {
		a.heldRoom = arena.Table[LiveRegister](&a.f.Scratch, max(n+1, min(8*a.result.Safepoints, 256)))
	}
	n := 0
	for r := range a.now.used.All {
		if v := a.holder(r); v.flags&inState != 0 {
			a.heldRoom[n] = LiveRegister{v.Value, uint8(r)}
			n++
		}
	}
	a.held, a.heldRoom = a.heldRoom[:n:n], a.heldRoom[n:]
	return a.held
}
