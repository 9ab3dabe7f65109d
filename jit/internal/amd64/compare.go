package amd64

import (
	"math"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

var (
	// flagOf has the flag of each condition. Floats are compared the other way
	// round, as NaN counts as below and equal. FEq and FNe also need the parity flag.
	flagOf = [...]flag{
		ir.Eq: equal, ir.Ne: notEqual, ir.Lt: less, ir.Ge: greaterEq, ir.Le: lessEq, ir.Gt: greater,
		ir.Below: below, ir.AboveEq: aboveEq, ir.BelowEq: belowEq, ir.Above: above,
		ir.NoBits: equal, ir.AnyBits: notEqual,
		ir.FEq: equal, ir.FNe: notEqual, ir.FLt: above, ir.FNotLt: belowEq, ir.FLe: aboveEq, ir.FNotLe: below,
		ir.BitClear: aboveEq, ir.BitSet: below,
	}
	// swapped has the flag that says the same of exchanged operands.
	swapped = [...]flag{
		equal: equal, notEqual: notEqual, less: greater, greater: less, lessEq: greaterEq, greaterEq: lessEq,
		below: above, above: below, belowEq: aboveEq, aboveEq: belowEq,
	}
	unsigned = [...]flag{
		equal: equal, notEqual: notEqual, less: below, greater: above, lessEq: belowEq, greaterEq: aboveEq,
		below: below, above: above, belowEq: belowEq, aboveEq: aboveEq,
	}
	setIf = [...]obj.As{
		equal: x86.ASETEQ, notEqual: x86.ASETNE, less: x86.ASETLT, greater: x86.ASETGT, lessEq: x86.ASETLE, greaterEq: x86.ASETGE,
		below: x86.ASETCS, above: x86.ASETHI, belowEq: x86.ASETLS, aboveEq: x86.ASETCC,
	}
	moveIf = [...]obj.As{
		equal: x86.ACMOVQEQ, notEqual: x86.ACMOVQNE, less: x86.ACMOVQLT, greater: x86.ACMOVQGT, lessEq: x86.ACMOVQLE, greaterEq: x86.ACMOVQGE,
		below: x86.ACMOVQCS, above: x86.ACMOVQHI, belowEq: x86.ACMOVQLS, aboveEq: x86.ACMOVQCC,
	}
	compareBySize = [...]obj.As{1: x86.ACMPB, 2: x86.ACMPW, 4: x86.ACMPL, 8: x86.ACMPQ}
	testBySize    = [...]obj.As{1: x86.ATESTB, 2: x86.ATESTW, 4: x86.ATESTL, 8: x86.ATESTQ}
)

// compare sets the flags from the first two arguments of in, and returns the flag
// that stands for cond. It may use RAX.
func (e *emitter) compare(in *regalloc.Instr, cond ir.Cond) flag {
	a, b, f := in.Args[0], in.Args[1], flagOf[cond]
	if cond >= ir.BitClear {
		e.op(x86.ABTQ, b, a)
		return f
	}
	if cond.IsFloat() {
		if b.Kind != regalloc.Register { // only for FEq and FNe
			a, b = b, a
		}
		e.op(x86.AUCOMISD, e.pooled(a), b)
		return f
	}

	isTest := cond == ir.NoBits || cond == ir.AnyBits
	if a.Kind == regalloc.Const || isTest && a.Kind == regalloc.Register && b.Kind != regalloc.Const {
		a, b, f = b, a, swapped[f]
	}
	size := uint8(8)
	if a.Kind == regalloc.Memory && a.Size < 8 {
		// Both numbers are small and not negative, whatever their top bits at this width.
		size, f, b.Imm = a.Size, unsigned[f], signExtend(b.Imm, a.Size)
	}
	if b.Kind == regalloc.Const && !fits32(b.Imm) {
		e.Move(reg(rax), b)
		b = reg(rax)
	} else if a.Kind != regalloc.Register && b.Kind != regalloc.Register && (a.Kind == regalloc.Const || b.Kind != regalloc.Const) {
		e.Move(reg(rax), a)
		if a = reg(rax); isTest && b.Kind != regalloc.Const {
			a, b = b, a
		}
	}

	switch {
	case isTest && b.Kind == regalloc.Const && uint64(b.Imm) <= math.MaxUint8:
		if a.Kind == regalloc.Register {
			a = lowByte(a.Reg)
		}
		e.op(x86.ATESTB, imm(signExtend(b.Imm, 1)), a)
	case isTest:
		e.op(testBySize[size], b, a)
	case a.Kind == regalloc.Register && b == imm(0):
		e.op(x86.ATESTQ, a, a) // it leaves the same flags
	default:
		e.op(compareBySize[size], a, b)
	}
	return f
}

func (e *emitter) Branch(in *regalloc.Instr, cond ir.Cond, to codegen.Label) {
	f := e.compare(in, cond)
	withItself := in.Value.Args[0] == in.Value.Args[1]
	switch {
	case cond == ir.FEq && withItself:
		e.jumpIf(noParity, to)
	case cond == ir.FNe && withItself:
		e.jumpIf(parity, to)
	case cond == ir.FEq:
		differ := e.NewLabel()
		e.jumpIf(notEqual, differ)
		e.jumpIf(noParity, to)
		e.Bind(differ)
	case cond == ir.FNe:
		e.jumpIf(notEqual, to)
		e.jumpIf(parity, to)
	default:
		e.jumpIf(f, to)
	}
}

func (e *emitter) test(in *regalloc.Instr) {
	cond := in.Value.Cond
	e.Move(reg(rdx), imm(0))
	e.op(setIf[e.compare(in, cond)], operand{}, lowByte(rdx))
	switch cond {
	case ir.FEq:
		e.op(x86.ASETPC, operand{}, lowByte(rax))
		e.op(x86.AANDB, lowByte(rax), lowByte(rdx))
	case ir.FNe:
		e.op(x86.ASETPS, operand{}, lowByte(rax))
		e.op(x86.AORB, lowByte(rax), lowByte(rdx))
	}
	e.Move(in.Dst, reg(rdx))
}

// choose emits a Select.
func (e *emitter) choose(in *regalloc.Instr) {
	cond, then, otherwise := in.Value.Cond, in.Args[2], in.Args[3]
	// FNe holds if either of two flags is set, which two moves can follow. FEq needs both.
	if cond == ir.FEq || cond != ir.FNe && (then == in.Dst || then.Kind == regalloc.Const) {
		cond, then, otherwise = cond.Negate(), otherwise, then
	}
	work := in.Dst
	if otherwise != work && (then == work || in.Args[0] == work || in.Args[1] == work) {
		work = reg(rdx)
	}
	e.Move(work, otherwise)
	then = e.pooled(then)
	e.op(moveIf[e.compare(in, cond)], then, work)
	if cond == ir.FNe {
		e.op(x86.ACMOVQPS, then, work)
	}
	e.Move(in.Dst, work)
}
