// Package regalloc gives each SSA value its places in registers and on the stack.
// It knows no CPU, only a Machine.
//
// A backward pass finds liveness and uses (live.go). A forward pass then walks the
// blocks in order and tracks what each register holds (assign.go). One invariant keeps
// that record small: a live value that is in no register is valid in its spill slot. A
// value in a register is dirty until it is stored, which happens only when it loses
// the register, and only on that path. So a call in a cold block costs the hot
// path nothing:
//
//	b1: r1 = add r2, r3          b2 (cold): [sp+0] = r1
//	    branch b3, b2                       call
//	b3: use r1                              r1 = [sp+0]; jump b3
//
// The value that loses its register is the one whose next use in a hot block is
// furthest. A frame state keeps a value alive but is no use in that sense.
//
// Merges and loop headers choose their own register states (merge.go). At the end, values
// that were stored get spill slots (slots.go), and moves on the edges reconcile the
// register states (moves.go).
package regalloc

import (
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An Allocation is the code of a function with a place for every operand.
type Allocation struct {
	Slots Slots
	// SlotBytes is the room that the spill slots take at the start of the frame.
	SlotBytes int
	// Written is the registers that the code writes.
	Written RegSet
	// Safepoints is the number of values with a frame state.
	Safepoints int

	a *allocator
}

// Code is the instructions of a block, which run in the order of the fields. Entry
// and Exit have only moves. Body leaves out phis, a Jump, folded loads, and values
// that nothing needs. Exit is empty unless the block ends in a Jump.
type Code struct{ Entry, Body, Exit []Instr }

// Code returns the instructions of b.
func (r *Allocation) Code(b *ir.Block) Code {
	info, instrs := &r.a.blocks[b.ID], r.a.instrs
	return Code{
		Entry: instrs[info.entry.from:info.entry.to],
		Body:  instrs[info.body.from:info.body.to],
		Exit:  instrs[info.exit.from:info.exit.to],
	}
}

// Release gives the memory of r to a later allocation. Only r.Slots and the LiveRegister
// lists stay valid.
func (r *Allocation) Release() {
	a := r.a
	r.a = nil
	a.scratch.Release()
}

// A position numbers the values of all blocks in order, from 1.
type position = int32

type span struct{ from, to int32 }

// A value is what the allocator knows of an ir.Value.
type value struct {
	*ir.Value
	def, last position // where it is defined (0 for a constant) and last used
	nextUse   int32    // its first use that has not been passed, in allocator.uses
	passedUse position // the latest that has
	hint      position // a phi into which it flows
	accepts   [MaxArgs]Accept
	reg       Reg // where it is now
	home      Reg // where a loop header has it, or a phi would like to be
	flags     flags
}

type flags uint8

const (
	needed     flags = 1 << iota // it is computed and has a place
	folded                       // it is a load that its user performs
	inState                      // some frame state has it
	needsSlot                    // it is stored somewhere
	loopHinted                   // its hint is for a back edge
)

// A block is what the allocator knows of an ir.Block.
type block struct {
	index       int32
	first, last position
	liveIn      bitset // by position; without the block's own phis
	kills       span   // in allocator.kills
	in, out     regState

	entry, body, exit span // in allocator.instrs

	// These describe the hot blocks of the loop of which the block is the header.
	pressure        [2]int32 // by class, the most values of the loop that live at once
	unavoidableCall position // the first call that every iteration makes, or 0
	hasCall         bool
	hasLoop         bool
}

// A regState says what the registers hold.
type regState struct {
	used   RegSet
	dirty  RegSet // those whose values are not valid in their spill slots
	holder [64]ir.ID
}

func (p *regState) holds(r Reg, v *value) bool { return p.used.Has(r) && p.holder[r] == v.ID }

// find returns the register that holds v, or NoReg.
func (p *regState) find(v *value) Reg {
	for r := range p.used.All {
		if p.holder[r] == v.ID {
			return r
		}
	}
	return NoReg
}

type allocator struct {
	f       *ir.Func
	flow    *ir.Flow
	machine *Machine
	result  Allocation
	err     error
	scratch arena.Scratch // for the tables below

	values []value     // by ID
	blocks []block     // by ID
	order  []*ir.Value // by position
	instrs []Instr

	// The results of the backward pass, and its scratch memory.
	uses      []use
	kills     []kill     // by falling position
	calls     []position // in hot blocks, by falling position; popped when passed
	constants []ir.ID    // those that need a register in a hot block
	bits      []uint64
	live      bitset
	envs      []*ir.Env
	loopStart position
	pressure  [2]int32

	// The state of the forward pass.
	now        regState
	block      *ir.Block
	loop       *ir.Loop
	pos        position
	pinned     RegSet         // the operands of the instruction at pos
	passing    RegSet         // the registers that hold words for a Param, a Result, a call or a return that is still to come
	reserved   RegSet         // the registers that the loop's header uses
	held       []LiveRegister // the latest list, or nil if it is stale
	heldRoom   []LiveRegister
	candidates []candidate

	moves   []move
	edges   []edge
	readers []int32
}

// Allocate places the values of f, whose blocks must be as ir.Analyze left them.
func Allocate(f *ir.Func, flow *ir.Flow, m *Machine) (*Allocation, error) {
	a := &allocator{f: f, flow: flow, machine: m}
	a.result = Allocation{a: a}
	a.values, a.blocks = arena.Table[value](&a.scratch, f.NumValues()), arena.Table[block](&a.scratch, f.NumBlocks())
	if a.analyze(); a.err != nil {
		return nil, a.err
	}
	a.assign()
	a.collectMoves()
	a.assignSlots()
	a.orderMoves()
	result := a.result
	return &result, nil
}

func (a *allocator) of(v *ir.Value) *value { return &a.values[v.ID] }

func (a *allocator) header(l *ir.Loop) *block { return &a.blocks[l.Header.ID] }

// bounds returns the first and last positions of l.
func (a *allocator) bounds(l *ir.Loop) (first, last position) {
	return a.header(l).first, a.blocks[l.Last.ID].last
}

// class is 0 for a word and 1 for a float.
func (v *value) class() int {
	if v.Type == ir.Float {
		return 1
	}
	return 0
}

func (a *allocator) registersFor(v *value) RegSet {
	if v.Type == ir.Float {
		return a.machine.Floats
	}
	return a.machine.Words &^ a.passing
}
