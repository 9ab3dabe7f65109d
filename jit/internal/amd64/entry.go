package amd64

import (
	"unsafe"

	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// This file has the two entries of a function, which package abi describes. Both use RCX. They must
// be abi.RegisterEntry bytes apart, so the instructions are encoded here, each in four bytes.

// moveBytes is the size of what moveArguments emits.
const moveBytes = 4 * (1 + len(machine.Arguments))

// loadingEntries starts code that wants its arguments in registers.
func (e *emitter) loadingEntries() {
	e.loadArguments()
	for range (abi.RegisterEntry - moveBytes) / 4 {
		e.encoded(0x0f, 0x1f, 0x40, 0) // nop
	}
}

// storingEntries starts code that wants its arguments in the transfer area.
func (e *emitter) storingEntries() {
	const jump, trap = 0xeb, 0xcc
	e.encoded(jump, byte(abi.RegisterEntry+moveBytes-shortJump), trap, trap)
	for range abi.RegisterEntry/4 - 1 {
		e.encoded(trap, trap, trap, trap)
	}
	e.storeArguments()
}

// The opcodes of MOV from memory, and to it.
const loadOpcode, storeOpcode = 0x8b, 0x89

func (e *emitter) loadArguments()  { e.moveArguments(loadOpcode) }
func (e *emitter) storeArguments() { e.moveArguments(storeOpcode) }

func (e *emitter) moveArguments(opcode byte) {
	move := func(opcode byte, r, base regalloc.Reg, offset int8) {
		const rexW, withOffset = 0x48, 0x40
		e.encoded(rexW|byte(r>>3<<2|base>>3), opcode, withOffset|byte(r&7<<3|base&7), byte(offset))
	}
	move(loadOpcode, rcx, context, int8(unsafe.Offsetof(layout.Transfer)))
	for i, r := range machine.Arguments {
		move(opcode, r, rcx, int8(8*i))
	}
}

func (e *emitter) encoded(a, b, c, d byte) {
	e.op(x86.ALONG, imm(int64(int32(littleEndian.Uint32([]byte{a, b, c, d})))), operand{})
}
