package amd64

import (
	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A handler runs with RSP at the return address, as a function does when it is entered. So it
// needs neither a prologue nor an epilogue.

// setPin changes the register by one instruction, as RSP must never point above live words.
func (e *emitter) setPin(in *regalloc.Instr) {
	pin, a, b := reg(machine.Pins[in.Value.Aux]), in.Args[0], in.Args[1]
	switch {
	case b == imm(0):
		e.Move(pin, a)
	case a == pin:
		e.op(x86.AADDQ, b, pin)
	case a.Kind == regalloc.Register && b.Kind == regalloc.Const:
		e.op(x86.ALEAQ, mem(a.Reg, b.Imm), pin)
	default:
		e.Move(reg(rax), a)
		e.op(x86.AADDQ, b, reg(rax))
		e.Move(pin, reg(rax))
	}
}

func (e *emitter) dispatch(index operand) {
	if index.Kind == regalloc.Const {
		e.op(obj.AJMP, operand{}, mem(handlers, 8*index.Imm))
		return
	}
	e.op(obj.AJMP, operand{}, indexed(handlers, index.Reg, 0))
	e.Last().To.Scale = 8
}
