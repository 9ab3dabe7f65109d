package arm64

import (
	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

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
		e.branchTo(a64.ABL, imm(in.Value.Aux))
	case ir.Call:
		e.Move(reg(r16), b)
		e.Move(reg(r15), c)
		e.branchTo(a64.ABL, a)
	case ir.TailCall:
		e.Move(reg(r16), b)
		e.Move(reg(r15), c)
		e.epilogue()
		e.branchTo(a64.AB, a)
	case ir.Return:
		if a.Kind != regalloc.None {
			e.Move(reg(r15), a)
		}
		e.epilogue()
		e.ret()
	case ir.Switch:
		// A call and a return would not pair up, and would be mispredicted.
		back := e.NewLabel()
		e.addressOf(back, r16)
		e.Move(returnAddress, reg(r16))
		e.Move(mem(a.Reg, 0), reg(sp))
		e.Move(reg(r15), c)
		e.Move(reg(sp), b)
		e.branchTo(a64.AB, returnAddress)
		e.Bind(back)
	}
}

// branchTo jumps to or calls an address, through R17 if that is not in a register.
func (e *emitter) branchTo(as obj.As, to operand) {
	if to.Kind != regalloc.Register {
		e.Move(reg(r17), to)
		to = reg(r17)
	}
	e.op(as, operand{}, mem(to.Reg, 0))
}

func (e *emitter) ret() { e.op(obj.ARET, operand{}, reg(link)) }

func (e *emitter) CallResult(dst regalloc.Reg) { e.Move(reg(dst), reg(r15)) }

// charge leaves the flag less set if the fuel is now negative.
func (e *emitter) charge(steps int64) {
	e.arithmetic(a64.ASUBS, a64.AADDS, fuel, imm(steps), reg(fuel))
}

func (e *emitter) helper(h abi.Helper) {
	e.Move(contextHelper, imm(int64(h)))
	e.branchTo(a64.ABL, stubHelper)
}

func (e *emitter) FastPath(in *regalloc.Instr, slow codegen.Label) {
	switch a := in.Args[0]; in.Value.Op {
	case ir.Poll:
		e.charge(in.Value.Aux)
		e.jumpIf(less, slow)
	case ir.Cycles:
		e.Move(reg(r16), contextCycles)
		e.arithmetic(a64.ASUBS, a64.AADDS, r16, imm(in.Value.Aux), reg(r16))
		e.Move(contextCycles, reg(r16))
		e.jumpIf(less, slow)
	case ir.Barrier:
		e.op(a64.AMOVBU, mem(a.Reg, abi.FlagsOffset), reg(r16))
		e.jumpIfBits(true, r16, imm(in.Value.Aux), slow)
	case ir.Alloc:
		start := in.Dst
		if start.Kind == regalloc.None || start == a { // the slow path needs the size
			start = reg(r16)
		}
		e.Move(start, contextFreeNext)
		e.Move(reg(r17), contextFreeEnd)
		e.add(r15, start.Reg, a)
		e.cmp(r15, reg(r17))
		e.jumpIf(above, slow)
		e.Move(contextFreeNext, reg(r15))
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
		// There are many, and one instruction each keeps them in reach of TBZ.
		e.refer(e.Add(a64.ABL), e.deopt)
		e.hasDeopt = true
	case ir.Poll:
		e.branchTo(a64.ABL, stubPoll)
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

func (e *emitter) finishDeopt() {
	if e.hasDeopt {
		e.Bind(e.deopt)
		e.branchTo(a64.AB, stubDeopt)
	}
}
