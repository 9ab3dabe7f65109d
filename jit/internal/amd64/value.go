package amd64

import (
	"math"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"
	"golang.org/x/sys/cpu"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// opcodes has the instruction of each operation that needs only one.
var opcodes = [...]obj.As{
	ir.Add: x86.AADDQ, ir.Sub: x86.ASUBQ, ir.Mul: x86.AIMULQ,
	ir.And: x86.AANDQ, ir.Or: x86.AORQ, ir.Xor: x86.AXORQ,
	ir.Shl: x86.ASHLQ, ir.Shr: x86.ASHRQ, ir.Sar: x86.ASARQ, ir.Neg: x86.ANEGQ, ir.Not: x86.ANOTQ,
	ir.FAdd: x86.AADDSD, ir.FSub: x86.ASUBSD, ir.FMul: x86.AMULSD, ir.FDiv: x86.ADIVSD,
	ir.Load8: x86.AMOVBLZX, ir.Load16: x86.AMOVWLZX, ir.Load32: x86.AMOVL, ir.Load64: x86.AMOVQ,
	ir.Store8: x86.AMOVB, ir.Store16: x86.AMOVW, ir.Store32: x86.AMOVL, ir.Store64: x86.AMOVQ,
}

func (e *emitter) Value(in *regalloc.Instr) {
	switch v := in.Value; v.Op {
	case ir.Callee:
		e.Move(in.Dst, reg(rax))
	case ir.CountWord:
		e.Move(in.Dst, reg(rdx))
	case ir.Param, ir.Result:
		e.Move(in.Dst, reg(machine.Arguments[v.Aux]))
	case ir.Pass:
		e.Move(in.Dst, in.Args[0])
	case ir.VarArgCount:
		e.Move(in.Dst, mem(rsp, 0))
	case ir.VarArgLoad:
		e.Move(in.Dst, e.address(reg(rsp), in.Args[0], v.Aux+e.varArgs()))
	case ir.Add, ir.Sub, ir.Mul, ir.And, ir.Or, ir.Xor, ir.FAdd, ir.FSub, ir.FMul, ir.FDiv:
		e.binary(in)
	case ir.FMulError:
		e.vex(x86.AVMULSD, e.pooled(in.Args[1]), in.Args[0], reg(x15))
		e.vex(x86.AVFMSUB231SD, e.pooled(in.Args[1]), in.Args[0], reg(x15))
		e.Move(in.Dst, reg(x15))
	case ir.MulHigh, ir.Div, ir.Rem:
		e.wide(in)
	case ir.Shl, ir.Shr, ir.Sar:
		e.shift(in)
	case ir.Neg, ir.Not:
		e.Move(in.Dst, in.Args[0])
		e.op(opcodes[v.Op], operand{}, in.Dst)
	case ir.FNeg, ir.FAbs, ir.FSqrt, ir.FFloor, ir.FCeil:
		e.floatUnary(in)
	case ir.IntToFloat, ir.FloatToInt, ir.FloatBits, ir.BitsToFloat, ir.FloatToSingle, ir.SingleToFloat:
		e.convert(in)
	case ir.Test:
		e.test(in)
	case ir.Select:
		e.choose(in)
	case ir.Load8, ir.Load16, ir.Load32:
		e.op(opcodes[v.Op], e.scaledAddress(in.Args[0], in.Args[1], v), in.Dst)
	case ir.Load64:
		e.Move(in.Dst, e.scaledAddress(in.Args[0], in.Args[1], v))
	case ir.Store8, ir.Store16, ir.Store32, ir.Store64:
		e.store(in)
	case ir.Charge:
		if len(v.Args) == 0 {
			e.charge(v.Aux)
		} else {
			e.op(x86.ASUBQ, in.Args[0], reg(fuel))
		}
	case ir.Vector:
		e.kernel(e.frame.Func.Kernels[v.Aux])
	case ir.Prefetch:
		e.op(x86.APREFETCHT0, mem(in.Args[0].Reg, 0), operand{})
	case ir.Fuel:
		e.Move(in.Dst, reg(fuel))
	case ir.Helper:
		e.helper(abi.Helper(v.Aux))
	case ir.SetPin:
		e.setPin(in)
	case ir.Dispatch:
		e.dispatch(in.Args[0])
	case ir.Routine, ir.Call, ir.Switch, ir.Return, ir.TailCall:
		e.transfer(in)
	default:
		e.Errorf("amd64 has no code for %v", v.Op)
	}
}

func isFloat(o operand) bool { return o.Kind == regalloc.Register && o.Reg.IsFloat() }

// Move copies 8 bytes between any two operands, through RAX if neither is a
// register. It may change the flags.
func (e *emitter) Move(dst, src operand) {
	isConst := src.Kind == regalloc.Const
	switch {
	case dst == src:
	case isFloat(dst) && isFloat(src):
		e.op(x86.AMOVAPS, src, dst)
	case isFloat(dst) && isConst && src.Imm == 0:
		e.op(x86.AXORPS, dst, dst)
	case isFloat(dst) && src.Kind != regalloc.Register, isFloat(src) && dst.Kind != regalloc.Register:
		e.op(x86.AMOVSD, e.pooled(src), dst)
	case dst.Kind == regalloc.Register && isConst && src.Imm == 0:
		e.op(x86.AXORL, dst, dst)
	case dst.Kind == regalloc.Register && isConst && uint64(src.Imm) <= math.MaxUint32:
		e.op(x86.AMOVL, src, dst)
	case dst.Kind == regalloc.Register, src.Kind == regalloc.Register, isConst && fits32(src.Imm):
		e.op(x86.AMOVQ, src, dst)
	default:
		e.Move(reg(rax), src)
		e.op(x86.AMOVQ, reg(rax), dst)
	}
}

func (e *emitter) binary(in *regalloc.Instr) {
	op, dst, a, b := in.Value.Op, in.Dst, in.Args[0], in.Args[1]
	if op.Has(ir.Commutative) && a != dst && (b.Uses(dst.Reg) || a.Kind == regalloc.Const && !isFloat(dst)) {
		a, b = b, a
	}
	byConst := b.Kind == regalloc.Const && !isFloat(dst)
	switch apart := a.Kind == regalloc.Register && a != dst; {
	case op == ir.Add && apart && byConst:
		e.op(x86.ALEAQ, mem(a.Reg, b.Imm), dst)
	case op == ir.Sub && apart && byConst && fits32(-b.Imm):
		e.op(x86.ALEAQ, mem(a.Reg, -b.Imm), dst)
	case op == ir.Add && apart && b.Kind == regalloc.Register:
		e.op(x86.ALEAQ, indexed(a.Reg, b.Reg, 0), dst)
	case op == ir.Mul && byConst && a.Kind == regalloc.Register && (b.Imm == 2 || b.Imm == 3 || b.Imm == 5 || b.Imm == 9):
		e.op(x86.ALEAQ, indexed(a.Reg, a.Reg, 0), dst)
		e.Last().From.Scale = int16(b.Imm - 1)
	case op == ir.Mul && byConst && a.Kind != regalloc.Const:
		e.op3(x86.AIMUL3Q, b.Imm, a, dst)
	default:
		work := dst
		if a != dst && b.Uses(dst.Reg) {
			work = scratchLike(dst)
		}
		if isFloat(dst) {
			b = e.pooled(b)
		}
		e.Move(work, a)
		e.op(opcodes[op], b, work)
		e.Move(dst, work)
	}
}

func scratchLike(o operand) operand {
	if isFloat(o) {
		return reg(x15)
	}
	return reg(rax)
}

// wide emits the operations that work on RDX:RAX.
func (e *emitter) wide(in *regalloc.Instr) {
	e.Move(reg(rax), in.Args[0])
	y, result := e.pooled(in.Args[1]), rdx
	if in.Value.Op == ir.Div {
		result = rax
	}
	if in.Value.Op == ir.MulHigh {
		e.op(x86.AIMULQ, y, operand{})
	} else {
		// Operands seldom need more than 32 bits, and many CPUs divide those several times as fast.
		narrow, done := e.NewLabel(), e.NewLabel()
		e.Move(reg(rdx), reg(rax))
		e.op(x86.AORQ, y, reg(rdx))
		e.op(x86.ASHRQ, imm(32), reg(rdx))
		e.jumpIf(equal, narrow)
		e.Add(x86.ACQO)
		e.op(x86.AIDIVQ, y, operand{})
		e.Jump(done)
		e.Bind(narrow)
		e.op(x86.ADIVL, y, operand{})
		e.Bind(done)
	}
	e.Move(in.Dst, reg(result))
}

func (e *emitter) shift(in *regalloc.Instr) {
	as, dst, a, count := opcodes[in.Value.Op], in.Dst, in.Args[0], in.Args[1]
	switch {
	case count.Kind == regalloc.Const:
		e.Move(dst, a)
		e.op(as, imm(count.Imm&63), dst)
	case cpu.X86.HasBMI2 && !e.frame.IsHandler(): // the interpreter is generated for any CPU
		if count.Kind != regalloc.Register {
			e.Move(reg(rdx), count)
			count = reg(rdx)
		}
		if a.Kind == regalloc.Const {
			e.Move(reg(rax), a)
			a = reg(rax)
		}
		e.op3([...]obj.As{ir.Shl: x86.ASHLXQ, ir.Shr: x86.ASHRXQ, ir.Sar: x86.ASARXQ}[in.Value.Op], 0, a, dst)
		e.Last().From = obj.Addr{}
		e.encode(&e.Last().From, count)
	case count.Is(rcx) && !dst.Is(rcx):
		e.Move(dst, a)
		e.op(as, count, dst)
	default:
		// The count has to be in RCX, which may be in use.
		e.Move(reg(rax), a)
		e.Move(reg(rdx), reg(rcx))
		e.Move(reg(rcx), count)
		e.op(as, reg(rcx), reg(rax))
		e.Move(reg(rcx), reg(rdx))
		e.Move(dst, reg(rax))
	}
}

// floatUnary works in place. These instructions keep the upper half of their
// destination, so with another source they would wait for its previous value.
func (e *emitter) floatUnary(in *regalloc.Instr) {
	const roundDown, roundUp = 9, 10 // with no exception for an inexact result
	dst := in.Dst
	e.Move(dst, in.Args[0])
	switch in.Value.Op {
	case ir.FNeg:
		e.Move(reg(x15), imm(math.MinInt64))
		e.op(x86.AXORPS, reg(x15), dst)
	case ir.FAbs:
		e.Move(reg(x15), imm(math.MaxInt64))
		e.op(x86.AANDPS, reg(x15), dst)
	case ir.FSqrt:
		e.op(x86.ASQRTSD, dst, dst)
	case ir.FFloor:
		e.op3(x86.AROUNDSD, roundDown, dst, dst)
	case ir.FCeil:
		e.op3(x86.AROUNDSD, roundUp, dst, dst)
	}
}

func (e *emitter) convert(in *regalloc.Instr) {
	switch in.Value.Op {
	case ir.IntToFloat:
		e.op(x86.AXORPS, in.Dst, in.Dst) // or the conversion would wait for the previous value
		e.op(x86.ACVTSQ2SD, e.pooled(in.Args[0]), in.Dst)
	case ir.FloatToInt:
		e.op(x86.ACVTTSD2SQ, e.pooled(in.Args[0]), in.Dst)
	case ir.FloatToSingle:
		e.op(x86.AXORPS, reg(x15), reg(x15)) // the conversion leaves the high half as it is
		e.op(x86.ACVTSD2SS, e.pooled(in.Args[0]), reg(x15))
		e.Move(in.Dst, reg(x15))
	case ir.SingleToFloat:
		e.Move(in.Dst, in.Args[0])
		e.op(x86.ACVTSS2SD, in.Dst, in.Dst)
	default:
		e.Move(in.Dst, in.Args[0])
	}
}

// address returns the memory at base+index+offset, where index is a register, a
// constant or absent. It may use RDX.
func (e *emitter) address(base, index operand, offset int64) operand {
	m := mem(base.Reg, offset)
	switch index.Kind {
	case regalloc.Const:
		m.Imm += index.Imm
	case regalloc.Register:
		m.Index = index.Reg
	}
	if fits32(m.Imm) {
		return m
	}
	e.Move(reg(rdx), imm(m.Imm))
	if m.Index != regalloc.NoReg {
		e.op(x86.AADDQ, index, reg(rdx))
	}
	return indexed(base.Reg, rdx, 0)
}

// scaledAddress is address for the load or the store v.
func (e *emitter) scaledAddress(base, index operand, v *ir.Value) operand {
	if index.Kind == regalloc.Const {
		return e.address(base, imm(index.Imm<<v.Scale), v.Aux)
	}
	m := e.address(base, index, v.Aux)
	m.Scale = v.Scale
	return m
}

func (e *emitter) store(in *regalloc.Instr) {
	op, a := in.Value.Op, in.Args[0]
	to := e.scaledAddress(in.Args[1], in.Args[2], in.Value)
	if op == ir.Store64 {
		e.Move(to, a)
		return
	}
	if a.Kind == regalloc.Slot {
		e.Move(reg(rax), a)
		a = reg(rax)
	}
	if a.Kind == regalloc.Const {
		a.Imm = signExtend(a.Imm, uint8(op.Size()))
	} else if op == ir.Store8 {
		a = lowByte(a.Reg)
	}
	e.op(opcodes[op], a, to)
}

// signExtend returns the low size bytes of n as the signed immediate that encodes them.
func signExtend(n int64, size uint8) int64 {
	unused := 64 - 8*size
	return n << unused >> unused
}
