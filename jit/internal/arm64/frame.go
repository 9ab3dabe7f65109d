package arm64

import (
	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// Code is entered with the caller's SP, and with the return address in R30. A prologue
// keeps R15, R16 and the registers of arguments.

// returnAddress is the word below SP.
var returnAddress = mem(sp, -8)

// valueShift multiplies by abi.ValueSize.
const valueShift = 4

// prologueLabels are the rare paths of a prologue, which come last in the code.
type prologueLabels struct{ noStack, noFuel, fewArgs, filled codegen.Label }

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
		e.enterHandler()
		return
	}
	e.prologue = prologueLabels{e.NewLabel(), e.NewLabel(), e.NewLabel(), e.NewLabel()}
	e.Move(returnAddress, reg(link))
	if f.IsVararg {
		// R0 is the number of variable arguments.
		e.op(a64.AMOVWU, reg(r15), reg(r0))
		if f.Params > 0 {
			e.arithmetic(a64.ASUBS, a64.AADDS, r0, imm(int64(f.Params)), reg(r0))
			e.op4(a64.ACSEL, greaterEq.operand(), r0, zero, reg(r0))
		}
		e.sub(sp, sp, shifted(r0, valueShift))
	}
	e.sub(sp, sp, imm(int64(e.frame.Size)))
	if f.Kind == ir.Function {
		e.Move(reg(r17), contextStackLimit)
		e.cmp(sp, reg(r17))
		e.jumpIf(below, e.prologue.noStack)
		e.charge(1)
		e.jumpIf(less, e.prologue.noFuel)
	}
	if f.IsVararg {
		e.copyVarArgs()
	}
	if f.Params > 0 {
		e.arithmetic(a64.ACMPW, a64.ACMNW, r15, imm(int64(f.Params)), operand{})
		e.jumpIf(below, e.prologue.fewArgs)
		e.Bind(e.prologue.filled)
	}
}

// advancing makes the load or store p add its offset to its base afterward.
func advancing(p *obj.Prog) { p.Scond = a64.C_XPOST }

func (e *emitter) copyVarArgs() {
	again, done := e.NewLabel(), e.NewLabel()
	e.Move(mem(sp, 0), reg(r0))
	e.refer(e.op(a64.ACBZ, reg(r0), operand{}), done)
	e.Move(reg(r1), contextTransfer)
	e.add(r1, r1, imm(int64(e.frame.Func.Params)*abi.ValueSize))
	e.add(r2, sp, imm(e.varArgs()))
	e.Bind(again)
	advancing(e.op(a64.ALDP, mem(r1, abi.ValueSize), pair(r3, r4)))
	advancing(e.op(a64.ASTP, pair(r3, r4), mem(r2, abi.ValueSize)))
	e.sub(r0, r0, imm(1))
	e.refer(e.op(a64.ACBNZ, reg(r0), operand{}), again)
	e.Bind(done)
}

func (e *emitter) finishPrologue() {
	f := e.frame.Func
	if f == nil || f.Kind == ir.SharedRoutine || f.Kind.IsHandler() {
		return
	}
	if f.Kind == ir.Function {
		e.Bind(e.prologue.noFuel)
		e.add(fuel, fuel, imm(1))
		e.Bind(e.prologue.noStack)
		e.add(sp, sp, imm(int64(e.frame.Size)))
		if f.IsVararg {
			e.add(sp, sp, shifted(r0, valueShift))
		} else {
			e.storeArguments()
		}
		e.branchTo(a64.AB, stubCall)
	}
	if f.Params > 0 {
		again := e.NewLabel()
		e.Bind(e.prologue.fewArgs)
		inRegisters := f.Kind == ir.Function && !f.IsVararg
		if inRegisters {
			e.storeArguments()
		}
		e.op(a64.AMOVWU, reg(r15), reg(r0))
		e.Move(reg(r1), contextTransfer)
		e.add(r2, r1, imm(int64(f.Params)*abi.ValueSize))
		e.add(r1, r1, shifted(r0, valueShift))
		e.Bind(again)
		advancing(e.op(a64.ASTP, pair(zero, zero), mem(r1, abi.ValueSize)))
		e.cmp(r1, reg(r2))
		e.jumpIf(below, again)
		if inRegisters {
			e.loadArguments()
		}
		e.Jump(e.prologue.filled)
	}
}

// epilogue restores the caller's SP and the return address. It may use R17.
func (e *emitter) epilogue() {
	f := e.frame.Func
	if f.Kind == ir.SharedRoutine {
		e.restoreRegisters(e.frame.Saved)
		return
	}
	if f.Kind.IsHandler() {
		e.leaveHandler()
		return
	}
	if f.IsVararg {
		e.Move(reg(r17), mem(sp, 0))
		e.add(sp, sp, shifted(r17, valueShift))
	}
	e.Move(reg(link), mem(sp, int64(e.frame.Size)-8))
	e.add(sp, sp, imm(int64(e.frame.Size)))
}

func (e *emitter) saveRegisters(set regalloc.RegSet) {
	e.eachSaved(set, func(r, at operand) { e.Move(at, r) })
}

func (e *emitter) restoreRegisters(set regalloc.RegSet) { e.eachSaved(set, e.Move) }

// eachSaved calls move with each register of set and its place in Context.Registers.
// That is addressed through R17, to be in reach of a pair.
func (e *emitter) eachSaved(set regalloc.RegSet, move func(r, at operand)) {
	if set != 0 {
		e.add(r17, context, imm(contextRegisters.Imm))
	}
	for r := range set.All {
		move(reg(r), mem(r17, 8*int64(r)))
	}
}
