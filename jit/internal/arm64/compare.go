package arm64

import (
	"math/bits"

	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

var (
	// flagOf has the flag of each condition. A NaN sets C and V, so it counts as plus
	// and above, and also as less.
	flagOf = [...]flag{
		ir.Eq: equal, ir.Ne: notEqual, ir.Lt: less, ir.Ge: greaterEq, ir.Le: lessEq, ir.Gt: greater,
		ir.Below: below, ir.AboveEq: aboveEq, ir.BelowEq: belowEq, ir.Above: above,
		ir.NoBits: equal, ir.AnyBits: notEqual,
		ir.FEq: equal, ir.FNe: notEqual, ir.FLt: minus, ir.FNotLt: plus, ir.FLe: belowEq, ir.FNotLe: above,
	}
	// swapped has the flag of each condition when the operands are exchanged.
	swapped = [...]flag{
		ir.Eq: equal, ir.Ne: notEqual, ir.Lt: greater, ir.Ge: lessEq, ir.Le: greaterEq, ir.Gt: less,
		ir.Below: above, ir.AboveEq: belowEq, ir.BelowEq: aboveEq, ir.Above: below,
		ir.NoBits: equal, ir.AnyBits: notEqual,
		ir.FEq: equal, ir.FNe: notEqual, ir.FLt: greater, ir.FNotLt: lessEq, ir.FLe: greaterEq, ir.FNotLe: less,
	}
)

// comparands returns the first two arguments of in with any constant second, and the
// flag that then stands for cond.
func comparands(in *regalloc.Instr, cond ir.Cond) (a regalloc.Reg, b operand, f flag) {
	if in.Args[0].Kind == regalloc.Const {
		return in.Args[1].Reg, in.Args[0], swapped[cond]
	}
	return in.Args[0].Reg, in.Args[1], flagOf[cond]
}

func testsBits(cond ir.Cond) bool { return cond == ir.NoBits || cond == ir.AnyBits }

// compare sets the flags from the first two arguments of in, and returns the flag
// that stands for cond.
func (e *emitter) compare(in *regalloc.Instr, cond ir.Cond) flag {
	a, b, f := comparands(in, cond)
	switch {
	case cond.IsFloat() && b.Kind == regalloc.Const:
		e.op3(a64.AFCMPD, a, floatImm(0), operand{})
	case cond.IsFloat():
		e.op3(a64.AFCMPD, a, b, operand{})
	case testsBits(cond):
		e.op3(a64.ATST, a, b, operand{})
	default:
		e.cmp(a, b)
	}
	return f
}

func (e *emitter) Branch(in *regalloc.Instr, cond ir.Cond, to codegen.Label) {
	if cond >= ir.BitClear {
		e.op3(a64.ALSR, in.Args[0].Reg, in.Args[1], reg(r16))
		e.jumpIfBits(cond == ir.BitSet, r16, imm(1), to)
		return
	}
	a, b, f := comparands(in, cond)
	switch withZero := b == imm(0) && !cond.IsFloat(); {
	case testsBits(cond):
		e.jumpIfBits(f == notEqual, a, b, to)
	case withZero && (f == equal || f == belowEq):
		e.refer(e.op(a64.ACBZ, reg(a), operand{}), to)
	case withZero && (f == notEqual || f == above):
		e.refer(e.op(a64.ACBNZ, reg(a), operand{}), to)
	case withZero && (f == less || f == greaterEq):
		e.jumpIfBits(f == less, a, imm(-1<<63), to)
	default:
		e.jumpIf(e.compare(in, cond), to)
	}
}

// jumpIfBits jumps if whether a has a bit of mask is as set says. It may use R17.
func (e *emitter) jumpIfBits(set bool, a regalloc.Reg, mask operand, to codegen.Label) {
	as, when := a64.ATBZ, equal
	if set {
		as, when = a64.ATBNZ, notEqual
	}
	isConst := mask.Kind == regalloc.Const
	if isConst && bits.OnesCount64(uint64(mask.Imm)) == 1 {
		e.refer(e.op3(as, a, imm(int64(bits.TrailingZeros64(uint64(mask.Imm)))), operand{}), to)
		return
	}
	if isConst && !isBitmask(mask.Imm) {
		e.Move(reg(r17), mask)
		mask = reg(r17)
	}
	e.op3(a64.ATST, a, mask, operand{})
	e.jumpIf(when, to)
}

func (e *emitter) test(in *regalloc.Instr) {
	e.op(a64.ACSET, e.compare(in, in.Value.Cond).operand(), in.Dst)
}

// choose emits a Select.
func (e *emitter) choose(in *regalloc.Instr) {
	e.op4(a64.ACSEL, e.compare(in, in.Value.Cond).operand(), orZero(in.Args[2]).Reg, orZero(in.Args[3]).Reg, in.Dst)
}
