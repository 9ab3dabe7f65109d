package arm64

import (
	"unsafe"

	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A kernel is NEON code, which golang-asm mostly cannot encode. R15 counts down the elements that
// are left, R17 is the address of the operands, and the streams are in the registers from R0 on.

const (
	lanes              = 2
	spare ir.VectorReg = 31
)

// An encoding is an instruction with zeros for its registers.
type encoding uint32

// These work on two lanes of 64 bits, but for the last two.
var vectorEncodings = [ir.NumVectorOps]encoding{
	ir.VAdd: 0x4ee08400, ir.VSub: 0x6ee08400, ir.VAnd: 0x4e201c00, ir.VOr: 0x4ea01c00, ir.VXor: 0x6e201c00,
	ir.VShl: 0x4f005400, ir.VShr: 0x6f000400, ir.VEq: 0x6ee08c00, ir.VGt: 0x4ee03400,
	ir.VFAdd: 0x4e60d400, ir.VFSub: 0x4ee0d400, ir.VFMul: 0x6e60dc00, ir.VFDiv: 0x6e60fc00,
	ir.VFSqrt: 0x6ee1f800, ir.VFFloor: 0x4e619800, ir.VFCeil: 0x4ee18800, ir.VIntToFloat: 0x4e61d800,
	ir.VFEq: 0x4e60e400, ir.VFLt: 0x6ee0e400, ir.VFLe: 0x6e60e400, // as FCMGT and FCMGE
	ir.VSelect:      0x6e601c00,
	ir.VFAddInOrder: 0x1e602800, ir.VFSubInOrder: 0x1e603800,
}

const (
	splatWord  encoding = 0x4e080c00 // DUP from a general register
	secondLane encoding = 0x5e180400 // DUP to a scalar
	addLanes   encoding = 0x5ef1b800 // ADDP
	toSingles  encoding = 0x0e616800 // FCVTN
	toDoubles  encoding = 0x0e617800 // FCVTL
)

// These are by the size of an element: LDUR and STUR of two, UXTL from that size, and XTN to it.
var (
	loadsBySize  = [...]encoding{1: 0x7c400000, 2: 0xbc400000, 4: 0xfc400000, 8: 0x3cc00000}
	storesBySize = [...]encoding{1: 0x7c000000, 2: 0xbc000000, 4: 0xfc000000, 8: 0x3c800000}
	widens       = [...]encoding{1: 0x2f08a400, 2: 0x2f10a400, 4: 0x2f20a400}
	narrows      = [...]encoding{1: 0x0e212800, 2: 0x0e612800, 4: 0x0ea12800}
)

// neon emits dst = n op m.
func (e *emitter) neon(op encoding, dst, n, m ir.VectorReg) {
	p := e.Add(a64.AWORD)
	p.To.Type, p.To.Offset = obj.TYPE_CONST, int64(op)|int64(m)<<16|int64(n)<<5|int64(dst)
}

// neonAt emits a load or a store.
func (e *emitter) neonAt(op encoding, r ir.VectorReg, base regalloc.Reg, offset int64) {
	e.neon(op|encoding(offset&0x1ff)<<12, r, ir.VectorReg(base), 0)
}

func (e *emitter) kernel(k *ir.Kernel) {
	taken := regalloc.RegSet(1<<len(k.Strides)-1) | (1<<k.Registers-1)<<abi.FloatRegisters
	e.saveRegisters(taken)
	e.add(r17, context, imm(int64(unsafe.Offsetof(abi.Context{}.Vector))))
	for i := range k.Strides {
		e.Move(reg(regalloc.Reg(i)), mem(r17, 8*int64(1+i)))
	}
	for _, in := range k.Inputs {
		if in.Spread {
			e.neonAt(loadsBySize[8], in.Reg, r17, 8*int64(in.Word))
		} else {
			e.Move(reg(r16), mem(r17, 8*int64(in.Word)))
			e.neon(splatWord, in.Reg, ir.VectorReg(r16), 0)
		}
	}
	e.Move(reg(r15), mem(r17, 0))

	again, done := e.NewLabel(), e.NewLabel()
	e.AlignLoop()
	e.Bind(again)
	for _, in := range k.Body {
		e.vectorInstr(k, in, done)
	}
	for i, stride := range k.Strides {
		e.add(regalloc.Reg(i), regalloc.Reg(i), imm(stride*lanes))
	}
	e.arithmetic(a64.ASUBS, a64.AADDS, r15, imm(lanes), reg(r15))
	e.jumpIf(greater, again)

	e.Bind(done)
	e.Move(reg(r16), mem(r17, 0))
	e.sub(r16, r16, reg(r15))
	e.Move(mem(r17, 0), reg(r16))
	for i, r := range k.Outputs {
		e.neonAt(storesBySize[8], r, r17, 8*int64(1+i*lanes))
	}
	e.restoreRegisters(taken)
}

func (e *emitter) vectorInstr(k *ir.Kernel, in ir.VectorInstr, done codegen.Label) {
	const everyByte = 0x0101
	dst, a, b, base := in.Dst, in.Args[0], in.Args[1], regalloc.Reg(in.Stream)
	move := func(to, from ir.VectorReg) { e.neon(vectorEncodings[ir.VOr], to, from, from) }
	switch op := vectorEncodings[in.Op]; in.Op {
	case ir.VLoad:
		size := k.Strides[in.Stream]
		for e.neonAt(loadsBySize[size], dst, base, in.Offset); size < 8; size *= 2 {
			e.neon(widens[size], dst, dst, 0)
		}
	case ir.VStore:
		for size := int64(4); size >= k.Strides[in.Stream]; size, a = size/2, spare {
			e.neon(narrows[size], spare, a, 0)
		}
		e.neonAt(storesBySize[k.Strides[in.Stream]], a, base, in.Offset)
	case ir.VCheckTags:
		e.op(a64.AMOVHU, mem(base, in.Offset-(lanes-1)), reg(r16))
		e.cmp(r16, imm(in.Aux*everyByte))
		e.jumpIf(notEqual, done)
	case ir.VStoreTags:
		e.Move(reg(r16), imm(in.Aux*everyByte))
		e.op(a64.AMOVH, reg(r16), mem(base, in.Offset-(lanes-1)))
	case ir.VCheckAll, ir.VCheckNone:
		e.neon(addLanes, spare, a, 0) // a mask that is set is -1
		e.Move(reg(r16), reg(f31))
		if in.Op == ir.VCheckAll {
			e.cmp(r16, imm(-lanes))
		} else {
			e.cmp(r16, imm(0))
		}
		e.jumpIf(notEqual, done)
	case ir.VMove:
		move(dst, a)
	case ir.VShl:
		e.neon(op|encoding(64+in.Aux)<<16, dst, a, 0)
	case ir.VShr:
		e.neon(op|encoding(128-in.Aux)<<16, dst, a, 0)
	case ir.VFSqrt, ir.VFFloor, ir.VFCeil, ir.VIntToFloat:
		e.neon(op, dst, a, 0)
	case ir.VFLt, ir.VFLe:
		e.neon(op, dst, b, a)
	case ir.VSelect: // which overwrites its mask
		move(spare, a)
		e.neon(op, spare, b, in.Args[2])
		move(dst, spare)
	case ir.VFloatToSingle:
		e.neon(toSingles, dst, a, 0)
		e.neon(widens[4], dst, dst, 0)
	case ir.VSingleToFloat:
		e.neon(narrows[4], dst, a, 0)
		e.neon(toDoubles, dst, dst, 0)
	case ir.VFAddInOrder, ir.VFSubInOrder:
		e.neon(secondLane, spare, b, 0)
		e.neon(op, dst, a, b)
		e.neon(op, dst, dst, spare)
	case ir.VMul:
		e.Errorf("arm64 has no code for %v", in.Op)
	default:
		e.neon(op, dst, a, b)
	}
}
