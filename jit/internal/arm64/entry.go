package arm64

import (
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

// This file has the two entries of a function, which package abi describes. Both use R0.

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
