package arm64

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/jit/internal/asm"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// golang-asm is given only operands that the instruction can encode. For any other
// it would use R27, or put a pool of literals among the instructions. It does expand
// a 64-bit constant, and a conditional branch that cannot reach its label.

var arch = asm.Arch{Link: &a64.Linkarm64}

type operand = regalloc.Operand

// These kinds of operand exist only in this package.
const (
	shiftedRegister = regalloc.Memory + 1 + iota // Reg<<Imm
	registerPair                                 // Reg and Index
	floatImmediate                               // the float whose bits are Imm
	condition                                    // the flag Imm
)

func reg(r regalloc.Reg) operand     { return regalloc.InRegister(r) }
func imm(n int64) operand            { return operand{Kind: regalloc.Const, Imm: n} }
func floatImm(bits int64) operand    { return operand{Kind: floatImmediate, Imm: bits} }
func pair(a, b regalloc.Reg) operand { return operand{Kind: registerPair, Reg: a, Index: b} }

func shifted(r regalloc.Reg, by int) operand {
	return operand{Kind: shiftedRegister, Reg: r, Imm: int64(by)}
}

func mem(base regalloc.Reg, offset int64) operand {
	return operand{Kind: regalloc.Memory, Reg: base, Index: regalloc.NoReg, Imm: offset}
}

func indexed(base, index regalloc.Reg) operand {
	return operand{Kind: regalloc.Memory, Reg: base, Index: index}
}

func isZero(n int64) bool { return n == 0 }

// isAddend reports whether ADD or SUB can add n: 12 bits, perhaps shifted by 12.
func isAddend(n int64) bool {
	size := uint64(max(n, -n))
	return size&^0xfff == 0 || size&^0xfff000 == 0
}

// isShiftedSum reports whether multiplying by n is one ADD of a shifted register.
func isShiftedSum(n int64) bool { return n > 2 && bits.OnesCount64(uint64(n-1)) == 1 }

// isBitmask reports whether a logical instruction can encode n: a rotated run of
// ones, repeated with a period that is a power of two. Such a word has two edges
// in each period.
func isBitmask(n int64) bool {
	x := uint64(n)
	runs := bits.OnesCount64(x^bits.RotateLeft64(x, 1)) / 2
	return bits.OnesCount(uint(runs)) == 1 && bits.RotateLeft64(x, 64/runs) == x
}

// isFloatImmediate reports whether FMOV can encode the float with the given bits:
// a sign, four bits of fraction, and an exponent from -3 to 4.
func isFloatImmediate(n int64) bool {
	exponent := n>>52&0x7ff - 1023
	return n<<16 == 0 && -3 <= exponent && exponent <= 4
}

// isOffset reports whether an access of size bytes can encode offset.
func isOffset(offset, size int64) bool {
	return -256 <= offset && offset < 256 || offset >= 0 && offset%size == 0 && offset/size < 4096
}

// A flag is a condition code, by golang-asm's number for it.
type flag int16

const (
	equal     flag = a64.COND_EQ
	notEqual  flag = a64.COND_NE
	aboveEq   flag = a64.COND_HS
	below     flag = a64.COND_LO
	minus     flag = a64.COND_MI
	plus      flag = a64.COND_PL
	above     flag = a64.COND_HI
	belowEq   flag = a64.COND_LS
	greaterEq flag = a64.COND_GE
	less      flag = a64.COND_LT
	greater   flag = a64.COND_GT
	lessEq    flag = a64.COND_LE
)

func (f flag) operand() operand { return operand{Kind: condition, Imm: int64(f)} }

var jumps = map[flag]obj.As{
	equal: a64.ABEQ, notEqual: a64.ABNE, aboveEq: a64.ABHS, below: a64.ABLO, minus: a64.ABMI, plus: a64.ABPL,
	above: a64.ABHI, belowEq: a64.ABLS, greaterEq: a64.ABGE, less: a64.ABLT, greater: a64.ABGT, lessEq: a64.ABLE,
}

// A reference is an instruction whose operand is a label.
type reference struct {
	from *obj.Prog
	to   codegen.Label
}

type emitter struct {
	*asm.Assembler
	frame      codegen.FrameLayout
	labels     []*obj.Prog
	references []reference
	prologue   prologueLabels
	sum        *obj.Prog // the latest addition of a base and an index into R17
	deopt      codegen.Label
	hasDeopt   bool
}

var idle = sync.Pool{New: func() any { return new(emitter) }}

func newEmitter(frame codegen.FrameLayout) *emitter {
	e := idle.Get().(*emitter)
	*e = emitter{Assembler: arch.New(), frame: frame, labels: e.labels[:0], references: e.references[:0]}
	e.deopt = e.NewLabel()
	return e
}

func (e *emitter) NewLabel() codegen.Label {
	e.labels = append(e.labels, nil)
	return codegen.Label(len(e.labels) - 1)
}

func (e *emitter) Bind(l codegen.Label) { e.labels[l] = e.Add(obj.ANOP) }

func (e *emitter) AlignLoop() { e.op(obj.APCALIGN, imm(16), operand{}) }

func (e *emitter) Jump(to codegen.Label) { e.refer(e.Add(a64.AB), to) }

func (e *emitter) jumpIf(when flag, to codegen.Label) { e.refer(e.Add(jumps[when]), to) }

// refer makes to the target of the branch p.
func (e *emitter) refer(p *obj.Prog, to codegen.Label) {
	p.To.Type = obj.TYPE_BRANCH
	e.references = append(e.references, reference{p, to})
}

// addressOf loads the address of l, which must be within 1 MB.
func (e *emitter) addressOf(l codegen.Label, dst regalloc.Reg) {
	p := e.op(a64.AADR, operand{}, reg(dst))
	p.From.Type = obj.TYPE_BRANCH
	e.references = append(e.references, reference{p, l})
}

func number(r regalloc.Reg) int16 {
	if r.IsFloat() {
		return a64.REG_F0 + int16(r&31)
	}
	return a64.REG_R0 + int16(r)
}

func set(a *obj.Addr, o operand) {
	switch o.Kind {
	case regalloc.Register:
		a.Type, a.Reg = obj.TYPE_REG, number(o.Reg)
	case regalloc.Const:
		a.Type, a.Offset = obj.TYPE_CONST, o.Imm
	case regalloc.Memory:
		a.Type, a.Reg, a.Offset = obj.TYPE_MEM, number(o.Reg), o.Imm
		if o.Index != regalloc.NoReg {
			a.Index = number(o.Index)
		}
	case shiftedRegister:
		a.Type, a.Offset = obj.TYPE_SHIFT, int64(o.Reg)<<16|o.Imm<<10
	case registerPair:
		a.Type, a.Reg, a.Offset = obj.TYPE_REGREG, number(o.Reg), int64(number(o.Index))
	case floatImmediate:
		a.Type, a.Val = obj.TYPE_FCONST, math.Float64frombits(uint64(o.Imm))
	case condition:
		a.Type, a.Reg = obj.TYPE_REG, int16(o.Imm)
	}
}

// op emits an instruction with operands in the order of Go's assembler.
func (e *emitter) op(as obj.As, from, to operand) *obj.Prog {
	p := e.Add(as)
	set(&p.From, from)
	set(&p.To, to)
	return p
}

// op3 emits dst = a as b, or a comparison if dst is absent.
func (e *emitter) op3(as obj.As, a regalloc.Reg, b, dst operand) *obj.Prog {
	p := e.op(as, b, dst)
	p.Reg = number(a)
	return p
}

// op4 emits an instruction with three sources, in the order of Go's assembler.
func (e *emitter) op4(as obj.As, first operand, second, third regalloc.Reg, dst operand) {
	e.op3(as, second, first, dst).RestArgs = []obj.Addr{{Type: obj.TYPE_REG, Reg: number(third)}}
}

// orZero returns the zero register for the constant 0, which the encoder would
// otherwise take for R0.
func orZero(o operand) operand {
	if o == imm(0) {
		return reg(zero)
	}
	return o
}

// arithmetic emits dst = a as b, where opposite is the instruction that does the same
// with -b. It uses R17 for a constant that is no immediate.
func (e *emitter) arithmetic(as, opposite obj.As, a regalloc.Reg, b, dst operand) {
	switch {
	case b.Kind != regalloc.Const:
	case !isAddend(b.Imm):
		e.Move(reg(r17), b)
		b = reg(r17)
	case b.Imm < 0:
		as, b = opposite, imm(-b.Imm)
	}
	e.op3(as, a, orZero(b), dst)
}

func (e *emitter) add(dst, a regalloc.Reg, b operand) {
	e.arithmetic(a64.AADD, a64.ASUB, a, b, reg(dst))
}
func (e *emitter) sub(dst, a regalloc.Reg, b operand) {
	e.arithmetic(a64.ASUB, a64.AADD, a, b, reg(dst))
}

// cmp may add instead. That leaves the same flags for every immediate, as none is
// the lowest integer and 0 is not negated.
func (e *emitter) cmp(a regalloc.Reg, b operand) { e.arithmetic(a64.ACMP, a64.ACMN, a, b, operand{}) }

func (e *emitter) Finish() (code []byte, offsets []int32, err error) {
	e.finishPrologue()
	e.finishDeopt()
	defer idle.Put(e)
	defer e.Release()
	for _, r := range e.references {
		target := e.labels[r.to]
		switch {
		case target == nil:
			e.Errorf("label %d is not bound", r.to)
		case r.from.As != a64.AADR:
			r.from.To.SetTarget(target)
		}
	}
	end := e.Add(obj.ANOP)
	if code, err = e.Assemble(); err != nil {
		return nil, nil, err
	}
	for _, r := range e.references {
		// The encoder looks for a target only in a destination, so it gave ADR a distance of 0.
		if r.from.As == a64.AADR {
			at, words := code[r.from.Pc:], uint32(e.labels[r.to].Pc-r.from.Pc)/4
			binary.LittleEndian.PutUint32(at, binary.LittleEndian.Uint32(at)|words&(1<<19-1)<<5)
		}
	}
	offsets = make([]int32, len(e.labels))
	for l, p := range e.labels {
		if p != nil {
			offsets[l] = int32(p.Pc)
		}
	}
	return code[:end.Pc], offsets, nil
}
