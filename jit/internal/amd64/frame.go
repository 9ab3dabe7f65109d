package amd64

import (
	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A call pushes its return address, so code is entered with RSP 8 below the
// caller's SP. A prologue keeps RAX, RDX and the registers of arguments.

// prologueLabels are the rare paths of a prologue, which come last in the code.
type prologueLabels struct{ noStack, noFuel, fewArgs, filled codegen.Label }

// fixedPart returns the distance from SP to the return address, less the variable arguments.
func (e *emitter) fixedPart() int64 { return int64(e.frame.Size) - 8 }

// varArgs returns the offset from SP of the variable arguments.
func (e *emitter) varArgs() int64 { return int64(e.frame.Size) - 16 }

func (e *emitter) Prologue() {
	f := e.frame.Func
	if f.Kind == ir.SharedRoutine {
		e.saveRegisters(e.frame.Saved)
		return
	}
	if f.IsCallee || f.Kind == ir.Function && f.IsVararg {
		e.storingEntries()
	} else if f.Kind == ir.Function {
		e.loadingEntries()
	}
	if f.Kind.IsHandler() {
		return
	}
	e.prologue = prologueLabels{e.NewLabel(), e.NewLabel(), e.NewLabel(), e.NewLabel()}
	if f.IsVararg {
		// RCX is the number of variable arguments, and RBX their size.
		e.Move(reg(rbx), imm(0))
		e.op(x86.AMOVL, reg(rdx), reg(rcx))
		e.op(x86.ASUBQ, imm(int64(f.Params)), reg(rcx))
		e.op(x86.ACMOVQLT, reg(rbx), reg(rcx))
		e.op3(x86.AIMUL3Q, abi.ValueSize, reg(rcx), reg(rbx))
	}
	e.makeFrame()
	if f.IsVararg {
		e.copyVarArgs()
	}
	if f.Params > 0 {
		e.op(x86.ACMPL, reg(rdx), imm(int64(f.Params)))
		e.jumpIf(below, e.prologue.fewArgs)
		e.Bind(e.prologue.filled)
	}
}

// makeFrame lowers RSP by the size of the frame, and checks the stack limit and the fuel.
//
// Unix delivers signals on another stack, so there RSP may point outside the Lua stack
// until the check. Windows could write wherever it points, so there the new value waits
// in RSI, at the cost of one instruction.
func (e *emitter) makeFrame() {
	f, sp := e.frame.Func, reg(rsp)
	if e.volatileBelowSP && f.Kind == ir.Function {
		sp = reg(rsi)
		e.op(x86.ALEAQ, mem(rsp, -e.fixedPart()), sp)
	} else {
		e.op(x86.ASUBQ, imm(e.fixedPart()), sp)
	}
	if f.IsVararg {
		e.op(x86.ASUBQ, reg(rbx), sp)
	}
	if f.Kind == ir.Function {
		e.op(x86.ACMPQ, sp, contextStackLimit)
		e.jumpIf(below, e.prologue.noStack)
		e.charge(1)
		e.jumpIf(less, e.prologue.noFuel)
	}
	if sp != reg(rsp) {
		e.Move(reg(rsp), sp)
	}
}

// copyVarArgs moves words, not whole values: the caller has just stored them as
// words, and a wider load would wait until they reach the cache.
func (e *emitter) copyVarArgs() {
	again, check := e.NewLabel(), e.NewLabel()
	e.Move(mem(rsp, 0), reg(rcx))
	e.Move(reg(rsi), contextTransfer)
	e.Jump(check)
	e.Bind(again)
	for _, word := range [...]int64{0, abi.TagOffset} {
		e.Move(reg(rdi), indexed(rsi, rbx, int64(e.frame.Func.Params)*abi.ValueSize+word))
		e.Move(indexed(rsp, rbx, e.varArgs()+word), reg(rdi))
	}
	e.Bind(check)
	e.op(x86.ASUBQ, imm(abi.ValueSize), reg(rbx))
	e.jumpIf(greaterEq, again)
}

func (e *emitter) finishPrologue() {
	f := e.frame.Func
	if f == nil || f.Kind == ir.SharedRoutine || f.Kind.IsHandler() {
		return
	}
	if f.Kind == ir.Function {
		e.Bind(e.prologue.noFuel)
		e.op(x86.AADDQ, imm(1), reg(fuel))
		e.Bind(e.prologue.noStack)
		if !e.volatileBelowSP { // undo what makeFrame did
			e.op(x86.AADDQ, imm(e.fixedPart()), reg(rsp))
			if f.IsVararg {
				e.op(x86.AADDQ, reg(rbx), reg(rsp))
			}
		}
		if !f.IsVararg {
			e.storeArguments()
		}
		e.op(obj.AJMP, operand{}, stubCall)
	}
	if f.Params > 0 {
		again := e.NewLabel()
		e.Bind(e.prologue.fewArgs)
		inRegisters := f.Kind == ir.Function && !f.IsVararg
		if inRegisters {
			e.storeArguments()
		}
		e.op(x86.AMOVL, reg(rdx), reg(rcx))
		e.op3(x86.AIMUL3Q, abi.ValueSize, reg(rcx), reg(rcx))
		e.Move(reg(rsi), contextTransfer)
		e.Move(reg(x15), imm(0))
		e.Bind(again)
		e.op(x86.AMOVUPS, reg(x15), indexed(rsi, rcx, 0))
		e.op(x86.AADDQ, imm(abi.ValueSize), reg(rcx))
		e.op(x86.ACMPQ, reg(rcx), imm(int64(f.Params)*abi.ValueSize))
		e.jumpIf(below, again)
		if inRegisters {
			e.loadArguments()
		}
		e.Jump(e.prologue.filled)
	}
}

// epilogue leaves RSP at the return address. It keeps RAX, RDX, the registers of arguments and those of keep.
func (e *emitter) epilogue(keep operand) {
	switch f := e.frame.Func; {
	case f.Kind == ir.SharedRoutine:
		e.restoreRegisters(e.frame.Saved)
	case f.Kind.IsHandler():
	case f.IsVararg:
		free := machine.Words
		for keep.Uses(free.First()) {
			free &= free - 1
		}
		e.op3(x86.AIMUL3Q, abi.ValueSize, mem(rsp, 0), reg(free.First()))
		e.op(x86.ALEAQ, indexed(rsp, free.First(), e.fixedPart()), reg(rsp))
	default:
		e.op(x86.AADDQ, imm(e.fixedPart()), reg(rsp))
	}
}

func (e *emitter) saveRegisters(set regalloc.RegSet) {
	for r := range set.All {
		e.Move(contextRegister(r), reg(r))
	}
}

func (e *emitter) restoreRegisters(set regalloc.RegSet) {
	for r := range set.All {
		e.Move(reg(r), contextRegister(r))
	}
}
