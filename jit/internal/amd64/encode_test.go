package amd64

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"
	"golang.org/x/arch/x86/x86asm"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

var boundaries = []int64{0, 1, -1, 127, 128, -128, -129, 255, 256, math.MaxInt32, math.MinInt32}

// decodeOne returns the single instruction that emit makes.
func decodeOne(t *testing.T, emit func(e *emitter)) x86asm.Inst {
	t.Helper()
	e := newEmitter(codegen.FrameLayout{})
	emit(e)
	code, _, err := e.Finish()
	if err != nil {
		t.Fatal(err)
	}
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Len != len(code) {
		t.Fatalf("% x is not one instruction: %v", code, err)
	}
	return inst
}

// matches reports whether arg decodes o, where registers and memory have size bytes.
func matches(inst x86asm.Inst, arg x86asm.Arg, o operand, size int) bool {
	switch o.Kind {
	case regalloc.Const:
		n, ok := arg.(x86asm.Imm)
		return ok && signExtend(int64(n), uint8(size)) == o.Imm
	case byteRegister:
		if o.Reg >= 4 { // x86asm has AH to BH in between
			return arg == x86asm.SPB+x86asm.Reg(o.Reg-4)
		}
		return arg == x86asm.AL+x86asm.Reg(o.Reg)
	case regalloc.Register:
		if o.Reg.IsFloat() {
			return arg == x86asm.X0+x86asm.Reg(o.Reg-abi.FloatRegisters)
		}
		return arg == map[int]x86asm.Reg{2: x86asm.AX, 4: x86asm.EAX, 8: x86asm.RAX}[size]+x86asm.Reg(o.Reg)
	}
	m, ok := arg.(x86asm.Mem)
	index := x86asm.Reg(0)
	if o.Index != regalloc.NoReg {
		index = x86asm.RAX + x86asm.Reg(o.Index)
	}
	return ok && m.Base == x86asm.RAX+x86asm.Reg(o.Reg) && m.Index == index && int64(int32(m.Disp)) == o.Imm &&
		(inst.MemBytes == size || inst.Op == x86asm.LEA)
}

func TestFormsRoundTrip(t *testing.T) {
	kinds := map[byte][]operand{'-': {{}}}
	for r := range regalloc.Reg(16) {
		kinds['r'] = append(kinds['r'], reg(r))
		if r != rsp {
			kinds['b'] = append(kinds['b'], lowByte(r))
		}
		kinds['x'] = append(kinds['x'], reg(abi.FloatRegisters+r))
		kinds['m'] = append(kinds['m'], mem(r, 0), indexed(r, 13-r%9, 0))
	}
	for _, n := range boundaries {
		kinds['m'] = append(kinds['m'], mem(rsp, n), indexed(rbp, 12, n))
		kinds['i'] = append(kinds['i'], imm(n))
	}

	const arithmetic, toWord, toFloat = "rr mr ir", "rr mr", "xx mx"
	type form struct {
		as               obj.As
		op               x86asm.Op
		fromSize, toSize int
		operands         string // pairs of kinds, in Go's order
	}
	forms := []form{
		{x86.AADDQ, x86asm.ADD, 8, 8, arithmetic}, {x86.ASUBQ, x86asm.SUB, 8, 8, arithmetic},
		{x86.AANDQ, x86asm.AND, 8, 8, arithmetic}, {x86.AORQ, x86asm.OR, 8, 8, arithmetic},
		{x86.AXORQ, x86asm.XOR, 8, 8, arithmetic}, {x86.AXORL, x86asm.XOR, 4, 4, "rr"},
		{x86.AIMULQ, x86asm.IMUL, 8, 8, toWord + " r- m-"}, {x86.AIDIVQ, x86asm.IDIV, 8, 8, "r- m-"},
		{x86.ANEGQ, x86asm.NEG, 8, 8, "-r"}, {x86.ANOTQ, x86asm.NOT, 8, 8, "-r"},
		{x86.AANDB, x86asm.AND, 1, 1, "bb"}, {x86.AORB, x86asm.OR, 1, 1, "bb"},
		{x86.ALEAQ, x86asm.LEA, 8, 8, "mr"},
		{x86.AMOVQ, x86asm.MOV, 8, 8, "rr mr rm im"}, {x86.AMOVL, x86asm.MOV, 4, 4, "rr mr rm im"},
		{x86.AMOVW, x86asm.MOV, 2, 2, "rm im"}, {x86.AMOVB, x86asm.MOV, 1, 1, "bm im"},
		{x86.AMOVBLZX, x86asm.MOVZX, 1, 4, "mr"}, {x86.AMOVWLZX, x86asm.MOVZX, 2, 4, "mr"},
		{x86.ACMPQ, x86asm.CMP, 8, 8, "rr rm mr ri mi"}, {x86.ACMPL, x86asm.CMP, 4, 4, "ri mi"},
		{x86.ACMPW, x86asm.CMP, 2, 2, "mi"}, {x86.ACMPB, x86asm.CMP, 1, 1, "mi"},
		{x86.ATESTQ, x86asm.TEST, 8, 8, "rr rm ir im"}, {x86.ATESTL, x86asm.TEST, 4, 4, "im"},
		{x86.ATESTW, x86asm.TEST, 2, 2, "im"}, {x86.ATESTB, x86asm.TEST, 1, 1, "ib im"},
		{x86.ASETPC, x86asm.SETNP, 1, 1, "-b"}, {x86.ASETPS, x86asm.SETP, 1, 1, "-b"},
		{x86.ACMOVQPS, x86asm.CMOVP, 8, 8, toWord},
		{obj.ACALL, x86asm.CALL, 8, 8, "-r -m"}, {obj.AJMP, x86asm.JMP, 8, 8, "-r -m"},
		{x86.AMOVQ, x86asm.MOVQ, 8, 8, "rx xr"}, {x86.AMOVSD, x86asm.MOVSD_XMM, 8, 8, "mx xm"},
		{x86.AMOVAPS, x86asm.MOVAPS, 16, 16, "xx"}, {x86.AMOVUPS, x86asm.MOVUPS, 16, 16, "xm"},
		{x86.AXORPS, x86asm.XORPS, 16, 16, "xx"}, {x86.AANDPS, x86asm.ANDPS, 16, 16, "xx"},
		{x86.AADDSD, x86asm.ADDSD, 8, 8, toFloat}, {x86.ASUBSD, x86asm.SUBSD, 8, 8, toFloat},
		{x86.AMULSD, x86asm.MULSD, 8, 8, toFloat}, {x86.ADIVSD, x86asm.DIVSD, 8, 8, toFloat},
		{x86.AUCOMISD, x86asm.UCOMISD, 8, 8, toFloat}, {x86.ASQRTSD, x86asm.SQRTSD, 8, 8, "xx"},
		{x86.ACVTSQ2SD, x86asm.CVTSI2SD, 8, 8, "rx mx"}, {x86.ACVTTSD2SQ, x86asm.CVTTSD2SI, 8, 8, "xr mr"},
	}
	for f, ops := range map[flag][2]x86asm.Op{
		equal: {x86asm.SETE, x86asm.CMOVE}, notEqual: {x86asm.SETNE, x86asm.CMOVNE},
		less: {x86asm.SETL, x86asm.CMOVL}, greaterEq: {x86asm.SETGE, x86asm.CMOVGE},
		lessEq: {x86asm.SETLE, x86asm.CMOVLE}, greater: {x86asm.SETG, x86asm.CMOVG},
		below: {x86asm.SETB, x86asm.CMOVB}, aboveEq: {x86asm.SETAE, x86asm.CMOVAE},
		belowEq: {x86asm.SETBE, x86asm.CMOVBE}, above: {x86asm.SETA, x86asm.CMOVA},
	} {
		forms = append(forms, form{setIf[f], ops[0], 1, 1, "-b"}, form{moveIf[f], ops[1], 8, 8, toWord})
	}

	for _, f := range forms {
		for pair := range strings.FieldsSeq(f.operands) {
			for _, from := range kinds[pair[0]] {
				for _, to := range kinds[pair[1]] {
					for _, o := range []*operand{&from, &to} {
						if o.Kind == regalloc.Const {
							o.Imm = signExtend(o.Imm, uint8(f.fromSize))
						}
					}
					inst := decodeOne(t, func(e *emitter) { e.op(f.as, from, to) })
					fromArg, toArg := inst.Args[1], inst.Args[0]
					if f.op == x86asm.CMP || pair[1] == '-' {
						fromArg, toArg = toArg, fromArg
					}
					if inst.Op != f.op || pair[0] != '-' && !matches(inst, fromArg, from, f.fromSize) ||
						pair[1] != '-' && !matches(inst, toArg, to, f.toSize) {
						t.Fatalf("%v %v, %v decodes as %v", f.as, from, to, inst)
					}
				}
			}
		}
	}
}

func TestFormsWithImmediates(t *testing.T) {
	x9 := reg(abi.FloatRegisters + 9)
	for want, emit := range map[string]func(e *emitter){
		"xor r9d, r9d":                    func(e *emitter) { e.Move(reg(9), imm(0)) },
		"mov ecx, 0x7fffffff":             func(e *emitter) { e.Move(reg(rcx), imm(math.MaxInt32)) },
		"mov ecx, -0x1":                   func(e *emitter) { e.Move(reg(rcx), imm(math.MaxUint32)) },
		"mov rcx, 0x100000000":            func(e *emitter) { e.Move(reg(rcx), imm(math.MaxUint32+1)) },
		"mov rcx, -0x80000000":            func(e *emitter) { e.Move(reg(rcx), imm(math.MinInt32)) },
		"mov rcx, 0xffffffff7fffffff":     func(e *emitter) { e.Move(reg(rcx), imm(math.MinInt32-1)) },
		"shl r8, 0x3f":                    func(e *emitter) { e.op(x86.ASHLQ, imm(63), reg(8)) },
		"shr rbp, 0x0":                    func(e *emitter) { e.op(x86.ASHRQ, imm(0), reg(rbp)) },
		"sar rax, cl":                     func(e *emitter) { e.op(x86.ASARQ, reg(rcx), reg(rax)) },
		"imul rbx, r13, 0x7f":             func(e *emitter) { e.op3(x86.AIMUL3Q, 127, reg(13), reg(rbx)) },
		"imul rbx, qword ptr [rsp], 0x80": func(e *emitter) { e.op3(x86.AIMUL3Q, 128, mem(rsp, 0), reg(rbx)) },
		"roundsd xmm9, xmm9, 0xa":         func(e *emitter) { e.op3(x86.AROUNDSD, 10, x9, x9) },
	} {
		if got := x86asm.IntelSyntax(decodeOne(t, emit), 0, nil); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJumpsReachTheirLabels(t *testing.T) {
	for _, when := range []flag{always, less} {
		for gap := 120; gap < 135; gap++ {
			e := newEmitter(codegen.FrameLayout{})
			start, end := e.NewLabel(), e.NewLabel()
			e.Bind(start)
			e.jumpIf(when, end)
			for range gap {
				e.Add(obj.ARET)
			}
			e.Bind(end)
			e.jumpIf(when, start)
			code, at, err := e.Finish()
			if err != nil {
				t.Fatal(err)
			}
			for from, to := range map[int32]int32{at[start]: at[end], at[end]: at[start]} {
				inst, err := x86asm.Decode(code[from:], 64)
				d, _ := inst.Args[0].(x86asm.Rel)
				if err != nil || from+int32(inst.Len)+int32(d) != to || d > -124 && d <= 127 && inst.Len != shortJump {
					t.Errorf("over %d bytes, the jump from %d to %d is %v in %d bytes", gap, from, to, inst, inst.Len)
				}
			}
		}
	}
}

// Each of these jumps grows only after the next has, so they take a round each.
func TestLongChainOfJumps(t *testing.T) {
	e := newEmitter(codegen.FrameLayout{})
	const n = 100
	for i := range n + 1 {
		l := e.NewLabel()
		if i < n {
			e.Jump(l + 1)
		} else {
			e.Jump(0)
		}
		e.Bind(l)
		for range 125 {
			e.Add(obj.ARET)
		}
	}
	code, at, err := e.Finish()
	if err != nil {
		t.Fatal(err)
	}
	for i := range n {
		if got, want := fmt.Sprintf("% x", code[at[i]-5:at[i]]), "e9 82 00 00 00"; got != want {
			t.Fatalf("jump %d is %s, want %s", i, got, want)
		}
	}
}

func TestBadInstructionIsAnError(t *testing.T) {
	e := newEmitter(codegen.FrameLayout{})
	e.op(x86.AADDQ, mem(rax, 0), mem(rcx, 0))
	if _, _, err := e.Finish(); err == nil || !strings.Contains(err.Error(), "ADDQ") {
		t.Errorf("got error %v, want one that names ADDQ", err)
	}
}
