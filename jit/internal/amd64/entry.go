package amd64

import (
	"unsafe"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// This file moves arguments and results between registers and the transfer area, by way of RCX. The two
// entries of a function must be abi.RegisterEntry bytes apart, so the instructions are encoded here, each
// in four bytes.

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

func (e *emitter) loadArguments()  { e.moveWords(loadOpcode, len(machine.Arguments)) }
func (e *emitter) storeArguments() { e.moveWords(storeOpcode, len(machine.Arguments)) }
func (e *emitter) storeResult()    { e.moveWords(storeOpcode, abi.ResultWords) }

// returnFromTransfer returns the RDX results that are in the transfer area.
func (e *emitter) returnFromTransfer() {
	none := e.NewLabel()
	e.op(x86.ATESTQ, reg(rdx), reg(rdx))
	e.jumpIf(equal, none)
	e.moveWords(loadOpcode, abi.ResultWords)
	e.Add(obj.ARET)
	e.Bind(none)
	for _, r := range machine.Arguments[:abi.ResultWords] {
		e.Move(reg(r), imm(0))
	}
	e.Add(obj.ARET)
}

func (e *emitter) moveWords(opcode byte, n int) {
	move := func(opcode byte, r, base regalloc.Reg, offset int8) {
		const rexW, withOffset = 0x48, 0x40
		e.encoded(rexW|byte(r>>3<<2|base>>3), opcode, withOffset|byte(r&7<<3|base&7), byte(offset))
	}
	move(loadOpcode, rcx, context, int8(unsafe.Offsetof(layout.Transfer)))
	for i, r := range machine.Arguments[:n] {
		move(opcode, r, rcx, int8(8*i))
	}
}

func (e *emitter) encoded(a, b, c, d byte) {
	e.op(x86.ALONG, imm(int64(int32(littleEndian.Uint32([]byte{a, b, c, d})))), operand{})
}
