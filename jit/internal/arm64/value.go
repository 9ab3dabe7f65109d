package arm64

import (
	"math/bits"

	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// opcodes has the instruction of each operation that needs only one.
var opcodes = [...]obj.As{
	ir.Mul: a64.AMUL, ir.MulHigh: a64.ASMULH, ir.Div: a64.ASDIV,
	ir.And: a64.AAND, ir.Or: a64.AORR, ir.Xor: a64.AEOR,
	ir.Shl: a64.ALSL, ir.Shr: a64.ALSR, ir.Sar: a64.AASR, ir.Neg: a64.ANEG, ir.Not: a64.AMVN,
	ir.FAdd: a64.AFADDD, ir.FSub: a64.AFSUBD, ir.FMul: a64.AFMULD, ir.FDiv: a64.AFDIVD,
	ir.FNeg: a64.AFNEGD, ir.FAbs: a64.AFABSD, ir.FSqrt: a64.AFSQRTD, ir.FFloor: a64.AFRINTMD, ir.FCeil: a64.AFRINTPD,
	ir.IntToFloat: a64.ASCVTFD, ir.FloatToInt: a64.AFCVTZSD,
	ir.Load8: a64.AMOVBU, ir.Load16: a64.AMOVHU, ir.Load32: a64.AMOVWU, ir.Load64: a64.AMOVD,
	ir.Store8: a64.AMOVB, ir.Store16: a64.AMOVH, ir.Store32: a64.AMOVW, ir.Store64: a64.AMOVD,
}

var acquires = [...]obj.As{ir.Load8: a64.ALDARB, ir.Load16: a64.ALDARH, ir.Load32: a64.ALDARW, ir.Load64: a64.ALDAR}

func (e *emitter) Value(in *regalloc.Instr) {
	switch v := in.Value; v.Op {
	case ir.Callee:
		e.Move(in.Dst, reg(r16))
	case ir.CountWord:
		e.Move(in.Dst, reg(r15))
	case ir.Param, ir.Result:
		e.Move(in.Dst, reg(machine.Arguments[v.Aux]))
	case ir.Pass:
		e.Move(in.Dst, in.Args[0])
	case ir.VarArgCount:
		e.Move(in.Dst, mem(sp, 0))
	case ir.VarArgLoad:
		e.op(a64.AMOVD, e.address(sp, in.Args[0], v.Aux+e.varArgs(), 8), in.Dst)
	case ir.Add, ir.Sub, ir.Mul, ir.MulHigh, ir.Div, ir.Rem, ir.And, ir.Or, ir.Xor, ir.FAdd, ir.FSub, ir.FMul, ir.FDiv:
		e.binary(in)
	case ir.FMulError:
		e.op3(a64.AFMULD, in.Args[0].Reg, in.Args[1], reg(f31))
		const fnmsub = 0x1f608000 // d = n*m - a
		e.neon(fnmsub|encoding(f31&31)<<10, ir.VectorReg(in.Dst.Reg&31), ir.VectorReg(in.Args[0].Reg&31), ir.VectorReg(in.Args[1].Reg&31))
	case ir.Shl, ir.Shr, ir.Sar:
		e.shift(in)
	case ir.Neg, ir.Not, ir.FNeg, ir.FAbs, ir.FSqrt, ir.FFloor, ir.FCeil, ir.IntToFloat, ir.FloatToInt:
		e.op(opcodes[v.Op], in.Args[0], in.Dst)
	case ir.FloatToSingle:
		e.op(a64.AFCVTDS, in.Args[0], reg(f31)) // which clears the rest of the register
		e.Move(in.Dst, reg(f31))
	case ir.SingleToFloat:
		e.Move(in.Dst, in.Args[0])
		e.op(a64.AFCVTSD, in.Dst, in.Dst)
	case ir.FloatBits, ir.BitsToFloat:
		e.Move(in.Dst, in.Args[0])
	case ir.Test:
		e.test(in)
	case ir.Select:
		e.choose(in)
	case ir.Load8, ir.Load16, ir.Load32, ir.Load64:
		e.load(in)
	case ir.Store8, ir.Store16, ir.Store32, ir.Store64:
		e.store(in)
	case ir.Charge:
		if len(v.Args) == 0 {
			e.sub(fuel, fuel, imm(v.Aux))
		} else {
			e.sub(fuel, fuel, in.Args[0])
		}
	case ir.Vector:
		e.kernel(e.frame.Func.Kernels[v.Aux])
	case ir.Prefetch:
		const prfm = 0xf9800000 // for a load, to the first cache
		e.neon(prfm, 0, ir.VectorReg(in.Args[0].Reg), 0)
	case ir.Fuel:
		e.Move(in.Dst, reg(fuel))
	case ir.Helper:
		e.helper(abi.Helper(v.Aux))
	case ir.SetPin:
		e.add(machine.Pins[v.Aux], in.Args[0].Reg, in.Args[1])
	case ir.Dispatch:
		e.dispatch(in.Args[0])
	case ir.Routine, ir.Call, ir.Switch, ir.Return, ir.TailCall:
		e.transfer(in)
	default:
		e.Errorf("arm64 has no code for %v", v.Op)
	}
}

func isFloat(o operand) bool { return o.Kind == regalloc.Register && o.Reg.IsFloat() }

// mover returns as, unless one of the operands needs the move for floats.
func mover(as obj.As, a, b operand) obj.As {
	if isFloat(a) || isFloat(b) {
		return a64.AFMOVD
	}
	return as
}

// Move copies 8 bytes between any two operands, through R16 if neither is a register.
// It may use R17, and keeps the flags.
func (e *emitter) Move(dst, src operand) {
	switch src = orZero(src); {
	case dst == src:
	case dst.Kind != regalloc.Register && src.Kind != regalloc.Register:
		e.Move(reg(r16), src)
		e.Move(dst, reg(r16))
	case isFloat(dst) && src.Kind == regalloc.Const && isFloatImmediate(src.Imm):
		e.op(a64.AFMOVD, floatImm(src.Imm), dst)
	case isFloat(dst) && src.Kind == regalloc.Const:
		e.Move(reg(r17), src)
		e.Move(dst, reg(r17))
	default:
		e.access(mover(a64.AMOVD, dst, src), e.reach(src), e.reach(dst))
	}
}

// reach returns o in a form that a move can encode.
func (e *emitter) reach(o operand) operand {
	switch o.Kind {
	case regalloc.Slot:
		if e.frame.IsHandler() {
			return e.address(context, operand{}, contextRegisters.Imm+o.Imm, 8)
		}
		return e.address(sp, operand{}, o.Imm, 8)
	case regalloc.Memory:
		return e.address(o.Reg, operand{}, o.Imm, 8)
	}
	return o
}

func (e *emitter) binary(in *regalloc.Instr) {
	op, dst, a, b := in.Value.Op, in.Dst, in.Args[0], in.Args[1]
	if a.Kind == regalloc.Const { // accepted only where the operation commutes
		a, b = b, a
	}
	switch {
	case op == ir.Add:
		e.add(dst.Reg, a.Reg, b)
	case op == ir.Sub:
		e.sub(dst.Reg, a.Reg, b)
	case op == ir.Mul && b.Kind == regalloc.Const:
		e.add(dst.Reg, a.Reg, shifted(a.Reg, bits.TrailingZeros64(uint64(b.Imm-1))))
	case op == ir.Rem:
		e.op3(a64.ASDIV, a.Reg, b, reg(r16))
		e.op4(a64.AMSUB, b, a.Reg, r16, dst)
	default:
		e.op3(opcodes[op], a.Reg, b, dst)
	}
}

func (e *emitter) shift(in *regalloc.Instr) {
	a, count := in.Args[0], in.Args[1]
	if count.Imm &= 63; count == imm(0) {
		e.Move(in.Dst, a)
	} else {
		e.op3(opcodes[in.Value.Op], a.Reg, count, in.Dst)
	}
}

// address returns the size bytes at base+index+offset, where index is a register, a
// constant or absent. It may use R17.
func (e *emitter) address(base regalloc.Reg, index operand, offset, size int64) operand {
	if index.Kind == regalloc.Const {
		offset += index.Imm
	}
	switch hasIndex := index.Kind == regalloc.Register; {
	case hasIndex && offset == 0:
		return indexed(base, index.Reg)
	case hasIndex && isOffset(offset, size):
		if !e.holdsSum(base, index.Reg) {
			e.sum = e.op3(a64.AADD, base, index, reg(r17))
		}
		return mem(r17, offset)
	case hasIndex:
		e.add(r17, index.Reg, imm(offset))
	case isOffset(offset, size):
		return mem(base, offset)
	default:
		e.Move(reg(r17), imm(offset))
	}
	return indexed(base, r17)
}

// scaledAddress is address for the load or the store v.
func (e *emitter) scaledAddress(base regalloc.Reg, index operand, v *ir.Value) operand {
	if index.Kind != regalloc.Register || v.Scale == 0 {
		index.Imm <<= v.Scale
		return e.address(base, index, v.Aux, int64(v.Op.Size()))
	}
	e.add(r17, base, shifted(index.Reg, int(v.Scale)))
	return mem(r17, v.Aux)
}

// holdsSum reports whether R17 is still base+index, as it often is between the tag
// and the payload of an element. It looks at a few instructions at most.
func (e *emitter) holdsSum(base, index regalloc.Reg) bool {
	p := e.sum
	if p == nil || p.Reg != number(base) || p.From.Reg != number(index) {
		return false
	}
	for range 16 {
		if p = p.Link; p == nil {
			return true
		}
		if p.As == obj.ANOP || p.As == a64.ABL || writes(p, base) || writes(p, index) || writes(p, r17) {
			break
		}
	}
	return false
}

// writes reports whether r is a destination of p.
func writes(p *obj.Prog, r regalloc.Reg) bool {
	to, n := &p.To, number(r)
	return to.Type == obj.TYPE_REG && to.Reg == n || to.Type == obj.TYPE_REGREG && (to.Reg == n || to.Offset == int64(n))
}

func (e *emitter) load(in *regalloc.Instr) {
	v := in.Value
	from := e.scaledAddress(in.Args[0].Reg, in.Args[1], v)
	if v.Memory != ir.Acquire {
		e.access(mover(opcodes[v.Op], in.Dst, from), from, in.Dst)
		return
	}
	// LDAR takes a bare register for its address, and loads no float.
	rest := imm(from.Imm)
	if from.Index != regalloc.NoReg {
		rest = reg(from.Index)
	} else if !isAddend(from.Imm) {
		e.Move(reg(r16), rest) // add would take R17, which may be the base
		rest = reg(r16)
	}
	if rest != imm(0) {
		e.add(r16, from.Reg, rest)
		from = mem(r16, 0)
	}
	word := in.Dst
	if isFloat(word) {
		word = reg(r16)
	}
	e.op(acquires[v.Op], from, word)
	e.Move(in.Dst, word)
}

func (e *emitter) store(in *regalloc.Instr) {
	v, a := in.Value, orZero(in.Args[0])
	to := e.scaledAddress(in.Args[1].Reg, in.Args[2], v)
	e.access(mover(opcodes[v.Op], a, to), a, to)
}
