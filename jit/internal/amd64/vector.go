package amd64

import (
	"unsafe"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A kernel is AVX2 code. RAX counts its elements up to RDX, and RCX is scratch. All other code is
// SSE, which is slow while the upper halves of the registers are in use, so a kernel ends by clearing those.

const (
	lanes = 4
	// These follow the registers of a kernel.
	spare1, spare2 ir.VectorReg = 14, 15
)

var streamRegisters = [ir.MaxStreams]regalloc.Reg{rbx, rbp, rsi, rdi, 8, 9, 10, 11, 12, 13}

var vectorOpcodes = [ir.NumVectorOps]obj.As{
	ir.VAdd: x86.AVPADDQ, ir.VSub: x86.AVPSUBQ, ir.VAnd: x86.AVPAND, ir.VOr: x86.AVPOR, ir.VXor: x86.AVPXOR,
	ir.VShl: x86.AVPSLLQ, ir.VShr: x86.AVPSRLQ, ir.VEq: x86.AVPCMPEQQ, ir.VGt: x86.AVPCMPGTQ,
	ir.VFAdd: x86.AVADDPD, ir.VFSub: x86.AVSUBPD, ir.VFMul: x86.AVMULPD, ir.VFDiv: x86.AVDIVPD,
	ir.VMove: x86.AVMOVDQA, ir.VFSqrt: x86.AVSQRTPD, ir.VFAddInOrder: x86.AVADDSD, ir.VFSubInOrder: x86.AVSUBSD,
}

// vectorImmediates chooses the comparison of VCMPPD, and the direction of VROUNDPD.
var vectorImmediates = [ir.NumVectorOps]int64{ir.VFEq: 0, ir.VFLt: 1, ir.VFLe: 2, ir.VFFloor: 9, ir.VFCeil: 10}

var loadsBySize = [...]obj.As{1: x86.AVPMOVZXBQ, 2: x86.AVPMOVZXWQ, 4: x86.AVPMOVZXDQ, 8: x86.AVMOVDQU}

// xmm returns the low half of r, and ymm all of it.
func xmm(r ir.VectorReg) operand { return reg(abi.FloatRegisters + regalloc.Reg(r)) }
func ymm(r ir.VectorReg) operand { return operand{Kind: wideRegister, Reg: xmm(r).Reg} }

func kernelWord(i int) operand { return field(unsafe.Offsetof(layout.Vector) + 8*uintptr(i)) }

// vex emits an instruction with two operands or more, in Go's order: the last source first, and the
// destination last.
func (e *emitter) vex(as obj.As, operands ...operand) {
	last := len(operands) - 1
	e.op(as, operands[0], operands[last])
	if last > 1 {
		rest := make([]obj.Addr, last-1)
		for i := range rest {
			e.encode(&rest[i], operands[1+i])
		}
		e.Last().RestArgs = rest
	}
}

func (e *emitter) kernel(k *ir.Kernel) {
	taken := regalloc.RegSet(1)<<rcx | 1<<xmm(spare1).Reg | (1<<k.Registers-1)<<abi.FloatRegisters
	for _, r := range streamRegisters[:len(k.Strides)] {
		taken |= 1 << r
	}
	e.saveRegisters(taken)
	for i := range k.Strides {
		e.Move(reg(streamRegisters[i]), kernelWord(1+i))
	}
	for _, in := range k.Inputs {
		if in.Spread {
			e.vex(x86.AVMOVDQU, kernelWord(in.Word), ymm(in.Reg))
		} else {
			e.vex(x86.AVPBROADCASTQ, kernelWord(in.Word), ymm(in.Reg))
		}
	}
	e.Move(reg(rdx), kernelWord(0))
	e.Move(reg(rax), imm(0))

	again, done := e.NewLabel(), e.NewLabel()
	e.AlignLoop()
	e.Bind(again)
	for _, in := range k.Body {
		e.vectorInstr(k, in, done)
	}
	for i, stride := range k.Strides {
		if stride == ir.TagStride {
			e.op(x86.ASUBQ, imm(lanes), reg(streamRegisters[i]))
		}
	}
	e.op(x86.AADDQ, imm(lanes), reg(rax))
	e.op(x86.ACMPQ, reg(rax), reg(rdx))
	e.jumpIf(below, again)

	e.Bind(done)
	e.Move(kernelWord(0), reg(rax))
	for i, r := range k.Outputs {
		e.vex(x86.AVMOVDQU, ymm(r), kernelWord(1+i*lanes))
	}
	e.Add(x86.AVZEROUPPER)
	e.restoreRegisters(taken)
}

// elements returns the lowest address of the elements that in works on.
func elements(k *ir.Kernel, in ir.VectorInstr) operand {
	base, stride := streamRegisters[in.Stream], k.Strides[in.Stream]
	if stride == ir.TagStride {
		return mem(base, in.Offset-(lanes-1))
	}
	m := indexed(base, rax, in.Offset)
	m.Scale = [...]uint8{1: 0, 2: 1, 4: 2, 8: 3}[stride]
	return m
}

func (e *emitter) vectorInstr(k *ir.Kernel, in ir.VectorInstr, done codegen.Label) {
	const everyByte = 0x01010101
	dst, a, b := ymm(in.Dst), ymm(in.Args[0]), ymm(in.Args[1])
	switch op := in.Op; op {
	case ir.VLoad:
		e.vex(loadsBySize[k.Strides[in.Stream]], elements(k, in), dst)
	case ir.VStore:
		e.storeLanes(in.Args[0], elements(k, in), k.Strides[in.Stream])
	case ir.VCheckTags:
		e.op(x86.ACMPL, elements(k, in), imm(in.Aux*everyByte))
		e.jumpIf(notEqual, done)
	case ir.VStoreTags:
		e.op(x86.AMOVL, imm(in.Aux*everyByte), elements(k, in))
	case ir.VCheckAll:
		e.vex(x86.AVMOVMSKPD, a, reg(rcx))
		e.op(x86.ACMPL, reg(rcx), imm(1<<lanes-1))
		e.jumpIf(notEqual, done)
	case ir.VCheckNone:
		e.vex(x86.AVTESTPD, a, a)
		e.jumpIf(notEqual, done)
	case ir.VMove, ir.VFSqrt:
		e.vex(vectorOpcodes[op], a, dst)
	case ir.VShl, ir.VShr:
		e.vex(vectorOpcodes[op], imm(in.Aux), a, dst)
	case ir.VFFloor, ir.VFCeil:
		e.vex(x86.AVROUNDPD, imm(vectorImmediates[op]), a, dst)
	case ir.VFEq, ir.VFLt, ir.VFLe:
		e.vex(x86.AVCMPPD, imm(vectorImmediates[op]), b, a, dst)
	case ir.VSelect:
		e.vex(x86.AVBLENDVPD, a, b, ymm(in.Args[2]), dst)
	case ir.VMul:
		e.multiplyLanes(dst, a, b)
	case ir.VIntToFloat:
		e.convertLanes(dst, a)
	case ir.VFloatToSingle:
		e.vex(x86.AVCVTPD2PSY, a, xmm(in.Dst))
		e.vex(x86.AVPMOVZXDQ, xmm(in.Dst), dst)
	case ir.VSingleToFloat:
		e.packLanes(in.Args[0])
		e.vex(x86.AVCVTPS2PD, xmm(spare1), dst)
	case ir.VFAddInOrder, ir.VFSubInOrder:
		as, term, sum, terms := vectorOpcodes[op], xmm(spare1), xmm(spare2), xmm(in.Args[1])
		e.vex(as, terms, xmm(in.Args[0]), sum)
		e.vex(x86.AVUNPCKHPD, terms, terms, term)
		e.vex(as, term, sum, sum)
		e.vex(x86.AVEXTRACTF128, imm(1), b, term)
		e.vex(as, term, sum, sum)
		e.vex(x86.AVUNPCKHPD, term, term, term)
		e.vex(as, term, sum, xmm(in.Dst))
	default:
		e.vex(vectorOpcodes[op], b, a, dst)
	}
}

// packLanes puts the low halves of the lanes of r side by side, in spare1.
func (e *emitter) packLanes(r ir.VectorReg) {
	const firstAndThird = 0b10_00
	e.vex(x86.AVPSHUFD, imm(firstAndThird), ymm(r), ymm(spare1))
	e.vex(x86.AVPERMQ, imm(firstAndThird), ymm(spare1), ymm(spare1))
}

func (e *emitter) storeLanes(r ir.VectorReg, to operand, size int64) {
	if size == 8 {
		e.vex(x86.AVMOVDQU, ymm(r), to)
		return
	}
	if e.packLanes(r); size == 4 {
		e.vex(x86.AVMOVDQU, xmm(spare1), to)
		return
	}
	for lane := range int64(lanes) {
		e.vex([...]obj.As{1: x86.AVPEXTRB, 2: x86.AVPEXTRW}[size], imm(lane*4/size), xmm(spare1), to)
		to.Imm += size
	}
}

// multiplyLanes builds a product from those of 32-bit halves, which are all that AVX2 has.
func (e *emitter) multiplyLanes(dst, a, b operand) {
	cross, other := ymm(spare1), ymm(spare2)
	e.vex(x86.AVPSRLQ, imm(32), a, cross)
	e.vex(x86.AVPMULUDQ, b, cross, cross)
	e.vex(x86.AVPSRLQ, imm(32), b, other)
	e.vex(x86.AVPMULUDQ, a, other, other)
	e.vex(x86.AVPADDQ, other, cross, cross)
	e.vex(x86.AVPSLLQ, imm(32), cross, cross)
	e.vex(x86.AVPMULUDQ, b, a, other)
	e.vex(x86.AVPADDQ, other, cross, dst)
}

// convertLanes converts integers, for which AVX2 has no instruction. Each half becomes the fraction
// of a float: 2^52 plus the low one, and 2^84 plus the high one, biased by 2^63 to be unsigned. To take the
// three powers off the second is exact, so only the last addition rounds.
func (e *emitter) convertLanes(dst, a operand) {
	const two52, two84And63, allThree = 0x43300000_00000000, 0x45300000_80000000, 0x45300000_80100000
	const evenHalves = 0b01010101
	low, high := ymm(spare1), ymm(spare2)
	e.vex(x86.AVPBROADCASTQ, e.pooled(imm(two52)), low)
	e.vex(x86.AVPBLENDD, imm(evenHalves), a, low, low)
	e.vex(x86.AVPSRLQ, imm(32), a, high)
	e.vex(x86.AVPBROADCASTQ, e.pooled(imm(two84And63)), dst)
	e.vex(x86.AVPXOR, dst, high, high)
	e.vex(x86.AVPBROADCASTQ, e.pooled(imm(allThree)), dst)
	e.vex(x86.AVSUBPD, dst, high, high)
	e.vex(x86.AVADDPD, low, high, dst)
}
