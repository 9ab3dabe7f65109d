// Package codegen turns SSA into machine code. It does all that does not depend on the
// CPU: it has registers allocated, lays out the blocks, puts slow paths out of line,
// and records where the values of each frame state are. A Target selects the
// instructions.
//
// A guard costs the hot path a comparison and a jump that is not taken:
//
//	guard eq v1, 3 {...}           cmp rsi, 3
//	v3 = add v2, 1                 jne slow
//	                               add rbp, 1
//	                               ...
//	                         slow: call Stubs.Deopt
//	                               (a Safepoint: v1 is in rsi, v2 in rbp)
//
// The slow path passes nothing. The stub saves all registers, and Go finds the stack
// map by the return address of the call.
package codegen

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// Options are switches for tests. The zero value is for real use.
type Options struct {
	// MaxRegisters limits the allocatable registers of each class, though never to
	// fewer than regalloc.MinRegisters, and not in a SharedRoutine. 0 means all.
	MaxRegisters int
	// Verify checks that the allocation delivers every value to every use.
	Verify bool
}

// An Output is a compiled function.
type Output struct {
	// Code is position independent and is entered at offset 0. It runs best from
	// an address that is a multiple of 64.
	Code []byte
	// FrameSize is the size in package abi's picture of a stack: the distance from
	// SP to the caller's SP, less the variable arguments. A SharedRoutine's is 0.
	FrameSize int
	// Safepoints has an entry for each reachable value with a frame state, by rising Offset.
	Safepoints []Safepoint

	slots regalloc.Slots
}

// A Safepoint is a place where Go may look at a frame.
type Safepoint struct {
	// Offset is that of the return address below SP.
	Offset int
	Value  *ir.Value
	// Registers lists values in registers, perhaps more than Value.State has. Each
	// other value of the frame state is a constant or in its slot. It is empty for a Call
	// or a Switch. Safepoints may share it.
	Registers []LiveRegister
}

// A LiveRegister says that a register holds a value.
type LiveRegister = regalloc.LiveRegister

// Slot returns the offset from SP of v's one stack slot, if it has any. The slot
// holds v only where a Safepoint says so.
func (o *Output) Slot(v *ir.Value) (offset int, ok bool) { return o.slots.Of(v) }

// Compile generates the code of f. It first calls ir.Analyze, which changes f's blocks.
func Compile(f *ir.Func, t Target, opt Options) (*Output, error) {
	out, err := compile(f, t, opt)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return out, nil
}

func compile(f *ir.Func, t Target, opt Options) (*Output, error) {
	machine := *t.Machine()
	if opt.MaxRegisters > 0 && f.Kind != ir.SharedRoutine {
		n := max(opt.MaxRegisters, regalloc.MinRegisters)
		machine.Words, machine.Floats = lowest(machine.Words, n), lowest(machine.Floats, n)
	}
	if f.Kind.IsHandler() {
		for _, r := range machine.Pins {
			machine.Words &^= 1 << r
		}
	}
	flow := ir.Analyze(f)
	alloc, err := regalloc.Allocate(f, flow, &machine)
	if err != nil {
		return nil, err
	}
	defer alloc.Release()
	if opt.Verify {
		if err := alloc.Check(); err != nil {
			return nil, err
		}
	}

	// The prologue needs the size of the frame, so allocation is complete before any code
	// is emitted.
	frame := FrameLayout{Func: f}
	switch {
	case f.Kind.IsHandler():
		if room := 8 * len(abi.Context{}.Registers); alloc.SlotBytes > room {
			return nil, fmt.Errorf("a handler spills %d bytes, want at most %d", alloc.SlotBytes, room)
		}
	case f.Kind != ir.SharedRoutine:
		frame.Size = (alloc.SlotBytes+15)&^15 + 16
	case alloc.SlotBytes > 0:
		return nil, fmt.Errorf("a routine has no frame, but its values need %d bytes of one", alloc.SlotBytes)
	default:
		frame.Saved = alloc.Written
	}

	g := generator{emitter: t.NewEmitter(frame), flow: flow, alloc: alloc}
	g.function(f)
	code, offsets, err := g.emitter.Finish()
	if err != nil {
		return nil, err
	}
	// Only now are the sizes of all jumps settled, and with them the offsets of labels.
	for i := range g.safepoints {
		g.safepoints[i].Offset = int(offsets[g.safepoints[i].Offset])
	}
	return &Output{Code: code, FrameSize: frame.Size, Safepoints: g.safepoints, slots: alloc.Slots}, nil
}

// lowest returns the first n registers of s.
func lowest(s regalloc.RegSet, n int) regalloc.RegSet {
	rest := s
	for ; n > 0 && rest != 0; n-- {
		rest &= rest - 1
	}
	return s &^ rest
}

// Stubs returns the position-independent code that crosses between Go and the code
// of t, and the offset of each stub in it.
func Stubs(t Target) (code []byte, offsets abi.Stubs, err error) { return t.Stubs() }
