package amd64

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/asm"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// golang-asm encodes all instructions but jumps to labels, which link adds. Left to
// the library, each jump that grows would have the whole function encoded again, and
// the twentieth round would end the process. It also lacks RIP-relative operands
// and alignment.

var (
	arch         = asm.Arch{Link: &x86.Linkamd64}
	littleEndian = binary.LittleEndian
)

type operand = regalloc.Operand

// These kinds of operand exist only in this package.
const (
	atLabel      = regalloc.Memory + 1 + iota // the memory at the Label Imm
	byteRegister                              // the low byte of Reg
	wideRegister                              // all 256 bits of Reg
)

func reg(r regalloc.Reg) operand     { return regalloc.InRegister(r) }
func lowByte(r regalloc.Reg) operand { return operand{Kind: byteRegister, Reg: r} }
func imm(n int64) operand            { return operand{Kind: regalloc.Const, Imm: n} }

func mem(base regalloc.Reg, offset int64) operand { return indexed(base, regalloc.NoReg, offset) }

func indexed(base, index regalloc.Reg, offset int64) operand {
	return operand{Kind: regalloc.Memory, Reg: base, Index: index, Size: 8, Imm: offset}
}

func fits32(n int64) bool { return n == int64(int32(n)) }

// A flag is a condition code, by its number in the encoding of jumps.
type flag uint8

const (
	below     flag = 0x2
	aboveEq   flag = 0x3
	equal     flag = 0x4
	notEqual  flag = 0x5
	belowEq   flag = 0x6
	above     flag = 0x7
	parity    flag = 0xa
	noParity  flag = 0xb
	less      flag = 0xc
	greaterEq flag = 0xd
	lessEq    flag = 0xe
	greater   flag = 0xf
	always    flag = 0x10
)

// A fixup is something for link to do between two encoded instructions.
type fixup struct {
	after *obj.Prog
	at    int32 // the end of after in the encoded instructions
	label codegen.Label
	kind  fixupKind
	when  flag
	size  uint8 // the bytes that it adds
}

type fixupKind uint8

const (
	fixupLabel fixupKind = iota
	fixupJump
	fixupAlign
	fixupRelative // the instruction before it has an atLabel operand
)

type constant struct {
	bits  int64
	label codegen.Label
}

type emitter struct {
	*asm.Assembler
	frame     codegen.FrameLayout
	fixups    []fixup
	labels    int
	constants []constant
	labelOf   map[int64]codegen.Label // indexes constants
	prologue  prologueLabels
	// volatileBelowSP is set if the system may write below RSP at any instruction.
	volatileBelowSP bool
}

var idle = sync.Pool{New: func() any { return &emitter{labelOf: map[int64]codegen.Label{}} }}

func newEmitter(frame codegen.FrameLayout) *emitter {
	e := idle.Get().(*emitter)
	clear(e.labelOf)
	*e = emitter{Assembler: arch.New(), frame: frame, fixups: e.fixups[:0], constants: e.constants[:0], labelOf: e.labelOf}
	e.volatileBelowSP = runtime.GOOS == "windows"
	return e
}

func (e *emitter) NewLabel() codegen.Label {
	e.labels++
	return codegen.Label(e.labels - 1)
}

func (e *emitter) Bind(l codegen.Label) {
	e.fixups = append(e.fixups, fixup{after: e.Last(), kind: fixupLabel, label: l})
}

func (e *emitter) AlignLoop() { e.fixups = append(e.fixups, fixup{after: e.Last(), kind: fixupAlign}) }

func (e *emitter) Jump(to codegen.Label) { e.jumpIf(always, to) }

func (e *emitter) jumpIf(when flag, to codegen.Label) {
	e.fixups = append(e.fixups, fixup{after: e.Last(), kind: fixupJump, label: to, when: when, size: shortJump})
}

// pooled returns o, or if it is a constant, memory that holds it.
func (e *emitter) pooled(o operand) operand {
	if o.Kind != regalloc.Const {
		return o
	}
	l, ok := e.labelOf[o.Imm]
	if !ok {
		l = e.NewLabel()
		e.labelOf[o.Imm] = l
		e.constants = append(e.constants, constant{o.Imm, l})
	}
	return operand{Kind: atLabel, Imm: int64(l)}
}

// narrowed returns o, or if it is too large for an immediate, memory that holds it.
func (e *emitter) narrowed(o operand) operand {
	if fits32(o.Imm) {
		return o
	}
	return e.pooled(o)
}

// op emits an instruction with its operands in Go's order, the destination last.
// One that has an atLabel operand must have no immediate.
func (e *emitter) op(as obj.As, from, to operand) {
	p := e.Add(as)
	e.encode(&p.From, from)
	e.encode(&p.To, to)
}

// op3 emits an instruction that has an immediate as well as a source and a destination.
func (e *emitter) op3(as obj.As, n int64, from, to operand) {
	e.op(as, imm(n), to)
	var source obj.Addr
	e.encode(&source, from)
	e.Last().RestArgs = []obj.Addr{source}
}

func (e *emitter) encode(a *obj.Addr, o operand) {
	switch o.Kind {
	case regalloc.Register:
		a.Type, a.Reg = obj.TYPE_REG, number(o.Reg)
	case byteRegister:
		a.Type, a.Reg = obj.TYPE_REG, x86.REG_AL+int16(o.Reg)
	case wideRegister:
		a.Type, a.Reg = obj.TYPE_REG, number(o.Reg)-x86.REG_X0+x86.REG_Y0
	case regalloc.Const:
		a.Type, a.Offset = obj.TYPE_CONST, o.Imm
	case regalloc.Slot:
		if e.frame.IsHandler() {
			e.encode(a, mem(context, contextRegister(0).Imm+o.Imm))
			break
		}
		a.Type, a.Reg, a.Offset = obj.TYPE_MEM, x86.REG_SP, o.Imm
	case regalloc.Memory:
		a.Type, a.Reg, a.Offset = obj.TYPE_MEM, number(o.Reg), o.Imm
		if o.Index != regalloc.NoReg {
			a.Index, a.Scale = number(o.Index), 1<<o.Scale
		}
	case atLabel:
		// [rbp+disp32] differs from [rip+disp32] in one bit, which link clears.
		a.Type, a.Reg, a.Offset = obj.TYPE_MEM, x86.REG_BP, math.MaxInt32
		e.fixups = append(e.fixups, fixup{after: e.Last(), kind: fixupRelative, label: codegen.Label(o.Imm)})
	}
}

func number(r regalloc.Reg) int16 {
	if r.IsFloat() {
		return x86.REG_X0 + int16(r-abi.FloatRegisters)
	}
	return x86.REG_AX + int16(r)
}

func (e *emitter) Finish() (code []byte, offsets []int32, err error) {
	defer func() {
		e.Release()
		e.Assembler, e.frame = nil, codegen.FrameLayout{}
		idle.Put(e)
	}()
	e.finishPrologue()
	if len(e.constants) > 0 {
		e.Add(x86.AUD2) // tells a disassembler where the instructions end
	}
	plain, err := e.Assemble()
	if err != nil {
		return nil, nil, err
	}
	if len(plain) > maxCode {
		return nil, nil, fmt.Errorf("the code takes %d bytes, want at most %d", len(plain), maxCode)
	}
	offsets = make([]int32, e.labels)
	end := (e.measure(offsets) + int32(len(plain)) + 7) &^ 7
	for i, c := range e.constants {
		offsets[c.label] = end + 8*int32(i)
	}
	code = e.link(make([]byte, 0, int(end)+8*len(e.constants)), plain, offsets)
	for _, c := range e.constants {
		code = littleEndian.AppendUint64(code[:offsets[c.label]], uint64(c.bits))
	}
	return code, offsets, nil
}

const (
	maxCode   = 1 << 28
	shortJump = 2
	// A loop starts on a boundary of loopAlignment bytes unless that takes more
	// than maxPadding.
	loopAlignment = 32
	maxPadding    = 24
)

// measure settles the size of each fixup and the offset of each bound label, and
// returns the bytes that the fixups add. Jumps start short and only grow.
func (e *emitter) measure(offsets []int32) (added int32) {
	const patience = 8 // rounds, after which all jumps are made long
	for round := 0; ; round++ {
		added = 0
		for i := range e.fixups {
			m := &e.fixups[i]
			if round == 0 {
				m.at = int32(m.after.Pc) + int32(m.after.Isize)
			}
			switch m.kind {
			case fixupLabel:
				offsets[m.label] = m.at + added
			case fixupAlign:
				if m.size = uint8(-(m.at + added) & (loopAlignment - 1)); m.size > maxPadding {
					m.size = 0
				}
			}
			added += int32(m.size)
		}

		grown, before := false, int32(0)
		for i := range e.fixups {
			m := &e.fixups[i]
			before += int32(m.size)
			if m.kind != fixupJump || m.size != shortJump {
				continue
			}
			if d := offsets[m.label] - (m.at + before); d != int32(int8(d)) || round >= patience {
				m.size, grown = 6, true
				if m.when == always {
					m.size = 5
				}
			}
		}
		if !grown {
			return added
		}
	}
}

// nops has, by length, the instructions that the CPUs' manuals recommend for padding.
var nops = [...]string{"", "\x90", "\x66\x90", "\x0f\x1f\x00", "\x0f\x1f\x40\x00", "\x0f\x1f\x44\x00\x00",
	"\x66\x0f\x1f\x44\x00\x00", "\x0f\x1f\x80\x00\x00\x00\x00", "\x0f\x1f\x84\x00\x00\x00\x00\x00"}

// link appends the encoded instructions to code, with the fixups applied.
func (e *emitter) link(code, plain []byte, offsets []int32) []byte {
	var done int32
	for i := range e.fixups {
		m := &e.fixups[i]
		code, done = append(code, plain[done:m.at]...), m.at
		switch m.kind {
		case fixupAlign:
			for n := int(m.size); n > 0; n -= len(nops) - 1 {
				code = append(code, nops[min(n, len(nops)-1)]...)
			}
		case fixupRelative:
			code[len(code)-5] &^= 0x80
			littleEndian.PutUint32(code[len(code)-4:], uint32(offsets[m.label]-int32(len(code))))
		case fixupJump:
			d := offsets[m.label] - int32(len(code)) - int32(m.size)
			switch {
			case m.size == shortJump && m.when == always:
				code = append(code, 0xeb, byte(d))
			case m.size == shortJump:
				code = append(code, 0x70|byte(m.when), byte(d))
			case m.when == always:
				code = littleEndian.AppendUint32(append(code, 0xe9), uint32(d))
			default:
				code = littleEndian.AppendUint32(append(code, 0x0f, 0x80|byte(m.when)), uint32(d))
			}
		}
	}
	return append(code, plain[done:]...)
}
