package amd64

import (
	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// transfer emits the operations that pass control to other code.
func (e *emitter) transfer(in *regalloc.Instr) {
	a, b, c := in.Args[0], in.Args[1], in.Args[2]
	switch in.Value.Op {
	case ir.Routine:
		e.Move(reg(rax), imm(in.Value.Aux))
		e.op(obj.ACALL, operand{}, reg(rax))
	case ir.Call:
		e.Move(reg(rax), b)
		e.Move(reg(rdx), c)
		e.op(obj.ACALL, operand{}, e.pooled(a))
	case ir.TailCall:
		e.Move(reg(rax), b)
		e.Move(reg(rdx), c)
		e.epilogue(a)
		e.op(obj.AJMP, operand{}, e.pooled(a))
	case ir.Return:
		if a.Kind != regalloc.None {
			e.Move(reg(rdx), a)
		}
		e.epilogue(operand{})
		e.Add(obj.ARET)
	case ir.Switch:
		// A call and a return would not pair up, and would be mispredicted.
		back := e.NewLabel()
		e.op(x86.ALEAQ, operand{Kind: atLabel, Imm: int64(back)}, reg(rax))
		e.Move(mem(a.Reg, 0), reg(rsp))
		e.Move(reg(rdx), c) // before the push, as c may be a slot
		e.op(x86.APUSHQ, reg(rax), operand{})
		// The other stack's return address is read before RSP comes to lie above it.
		e.Move(reg(rax), mem(b.Reg, -8))
		e.Move(reg(rsp), b)
		e.op(obj.AJMP, operand{}, reg(rax))
		e.Bind(back)
	}
}

func (e *emitter) CallResult(dst regalloc.Reg) { e.Move(reg(dst), reg(rdx)) }

// charge leaves the flag less set if the fuel is now negative. Unlike the sign flag,
// that lets the CPU fuse the subtraction with the jump.
func (e *emitter) charge(steps int64) { e.op(x86.ASUBQ, e.narrowed(imm(steps)), reg(fuel)) }

func (e *emitter) helper(h abi.Helper) {
	e.Move(contextHelper, imm(int64(h)))
	e.op(obj.ACALL, operand{}, stubHelper)
}

func (e *emitter) FastPath(in *regalloc.Instr, slow codegen.Label) {
	switch a := in.Args[0]; in.Value.Op {
	case ir.Poll:
		e.charge(in.Value.Aux)
		e.jumpIf(less, slow)
	case ir.Cycles:
		e.op(x86.ASUBQ, imm(in.Value.Aux), contextCycles)
		e.jumpIf(less, slow)
	case ir.Barrier:
		e.op(x86.ATESTB, imm(signExtend(in.Value.Aux, 1)), mem(a.Reg, abi.FlagsOffset))
		e.jumpIf(notEqual, slow)
	case ir.Alloc:
		start := in.Dst
		if start.Kind == regalloc.None || start == a { // the slow path needs the size
			start = reg(rax)
		}
		e.Move(start, contextFreeNext)
		e.op(x86.ALEAQ, e.address(start, a, 0), reg(rdx))
		e.op(x86.ACMPQ, reg(rdx), contextFreeEnd)
		e.jumpIf(above, slow)
		e.Move(contextFreeNext, reg(rdx))
		if in.Dst.Kind != regalloc.None {
			e.Move(in.Dst, start)
		}
	}
}

func (e *emitter) LoopBack(in *regalloc.Instr, head codegen.Label) {
	e.charge(in.Value.Aux)
	e.jumpIf(greaterEq, head)
}

func (e *emitter) SlowPath(in *regalloc.Instr) {
	switch in.Value.Op {
	case ir.Guard, ir.Deopt:
		e.op(obj.ACALL, operand{}, stubDeopt)
	case ir.Poll:
		e.op(obj.ACALL, operand{}, stubPoll)
	case ir.Cycles:
		e.helper(abi.HelperYield)
	case ir.Barrier:
		e.Move(contextArg, in.Args[0])
		e.helper(abi.HelperBarrier)
	case ir.Alloc:
		e.Move(contextArg, in.Args[0])
		e.helper(abi.HelperAlloc)
		if in.Dst.Kind != regalloc.None {
			e.Move(in.Dst, contextArg)
		}
	}
}
