package codegen

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A Target is a back end. It generates code on any machine, and is safe for
// concurrent use.
type Target interface {
	// Available returns why this machine cannot run the code, or nil.
	Available() error
	// Machine describes the registers and operands. The result is not changed.
	Machine() *regalloc.Machine
	// Vectors describes the vector instructions that this machine can run.
	Vectors() ir.VectorUnit
	// NewEmitter starts a function.
	NewEmitter(frame FrameLayout) Emitter
	// Stubs returns the code of the trampolines, and the offset of each stub in it.
	Stubs() (code []byte, offsets abi.Stubs, err error)
	// Disassemble lists code, one instruction a line.
	Disassemble(code []byte) string
}

// A FrameLayout is what a prologue and an epilogue need to know.
type FrameLayout struct {
	// Func gives Kind, Params and IsVararg.
	Func *ir.Func
	// Size is the size in package abi's picture of a stack: a multiple of 16 that
	// includes the 16 bytes with the return address. A SharedRoutine's is 0.
	Size int
	// Saved is, for a SharedRoutine, the allocatable registers that it writes. It
	// keeps them in Context.Registers.
	Saved regalloc.RegSet
}

// IsHandler reports whether the code is that of an ir.Handler or an ir.EntryHandler.
func (l FrameLayout) IsHandler() bool { return l.Func != nil && l.Func.Kind.IsHandler() }

// A Label is a place in the code of one Emitter.
type Label int32

// An Emitter selects and encodes the instructions of one function, in the order of
// the calls. Between two calls nothing lives in the condition flags or the scratch
// registers, with two exceptions: the Machine's swap registers across Moves, and the
// callee and count word from Prologue to the ir.Callee and ir.CountWord that follow.
// Errors are kept for Finish. An Instr stays valid until then.
type Emitter interface {
	NewLabel() Label
	// Bind puts l at the next instruction.
	Bind(l Label)
	// AlignLoop comes before the Bind of the head of a hot inner loop. It may pad
	// with instructions that do nothing.
	AlignLoop()

	// Prologue comes first, and does what the ir.Kind says.
	Prologue()
	// Move copies a Register, Slot or Const to a Register or Slot. Two registers
	// are of the same class.
	Move(dst, src regalloc.Operand)
	Jump(to Label)
	// Branch jumps if cond holds of the first two arguments of in, which is a Guard
	// or a Branch. cond is that of in, or its negation.
	Branch(in *regalloc.Instr, cond ir.Cond, to Label)
	// Value emits any operation that no other method does, Return and TailCall
	// included. The code of a Call or a Switch ends at its return address.
	Value(in *regalloc.Instr)
	// CallResult follows a Call or a Switch whose result is needed, and copies the
	// count register to dst.
	CallResult(dst regalloc.Reg)
	// FastPath emits the usual case of a Poll, Alloc, Barrier or Cycles, which jumps to
	// slow for the other.
	FastPath(in *regalloc.Instr, slow Label)
	// LoopBack is FastPath for a Poll that ends a loop. It jumps to head in the usual
	// case, and falls through for the other.
	LoopBack(in *regalloc.Instr, head Label)
	// SlowPath emits the call of a stub for a Guard, Deopt, Poll, Alloc, Barrier or Cycles,
	// with no jump back. For the first three it ends at the return address.
	SlowPath(in *regalloc.Instr)

	// Finish adds what the Emitter put off, such as constants, and returns the code
	// and the offset of each Label. It is the last call.
	Finish() (code []byte, offsets []int32, err error)
}
