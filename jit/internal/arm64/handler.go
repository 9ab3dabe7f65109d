package arm64

import (
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A handler runs with R24 at the return address, 8 below SP, as on amd64.

func (e *emitter) enterHandler() {
	if e.frame.Func.Kind == ir.EntryHandler {
		e.sub(sp, sp, imm(8))
		e.Move(mem(sp, 0), reg(link))
	}
}

func (e *emitter) leaveHandler() {
	e.Move(reg(link), mem(sp, 0))
	e.add(sp, sp, imm(8))
}

func (e *emitter) dispatch(index operand) {
	if index.Kind == regalloc.Const {
		e.branchTo(a64.AB, mem(handlers, 8*index.Imm))
		return
	}
	e.add(r17, handlers, shifted(index.Reg, 3))
	e.branchTo(a64.AB, mem(r17, 0))
}
