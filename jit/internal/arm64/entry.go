package arm64

import (
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

// This file moves arguments and results between registers and the transfer area, by way of R0.

// loadingEntries starts code that wants its arguments in registers.
func (e *emitter) loadingEntries() {
	e.loadArguments()
	e.padEntry(1 + abi.RegisterArgs)
}

// storingEntries starts code that wants its arguments in the transfer area.
func (e *emitter) storingEntries() {
	stored := e.NewLabel()
	e.Jump(stored)
	e.padEntry(1)
	e.storeArguments()
	e.Bind(stored)
}

// padEntry goes on to abi.RegisterEntry from the given number of instructions.
func (e *emitter) padEntry(emitted int) {
	for range abi.RegisterEntry/4 - emitted {
		e.Add(a64.ANOOP)
	}
}

func (e *emitter) loadArguments() {
	e.Move(reg(r0), contextTransfer)
	for i := range int64(abi.RegisterArgs) {
		e.op(a64.ALDP, mem(r0, i*abi.ValueSize), pair(machine.Arguments[2*i], machine.Arguments[2*i+1]))
	}
}

func (e *emitter) storeArguments() {
	e.Move(reg(r0), contextTransfer)
	for i := range int64(abi.RegisterArgs) {
		e.op(a64.ASTP, pair(machine.Arguments[2*i], machine.Arguments[2*i+1]), mem(r0, i*abi.ValueSize))
	}
}

func (e *emitter) storeResult() {
	e.Move(reg(r0), contextTransfer)
	e.op(a64.ASTP, pair(machine.Arguments[0], machine.Arguments[1]), mem(r0, 0))
}

// returnFromTransfer returns the R15 results that are in the transfer area.
func (e *emitter) returnFromTransfer() {
	none, bits, tag := e.NewLabel(), machine.Arguments[0], machine.Arguments[1]
	e.refer(e.op(a64.ACBZ, reg(r15), operand{}), none)
	e.Move(reg(r0), contextTransfer)
	e.op(a64.ALDP, mem(r0, 0), pair(bits, tag))
	e.ret()
	e.Bind(none)
	e.Move(reg(bits), imm(0))
	e.Move(reg(tag), imm(0))
	e.ret()
}
