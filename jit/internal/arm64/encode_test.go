package arm64

import (
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twitchyliquid64/golang-asm/obj"
	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"
	"golang.org/x/arch/arm64/arm64asm"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/irtest"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

func assemble(t *testing.T, emit func(e *emitter)) ([]byte, []int32) {
	t.Helper()
	e := newEmitter(codegen.FrameLayout{})
	emit(e)
	code, offsets, err := e.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return code, offsets
}

// instructions returns what x/arch makes of code, without the offsets.
func instructions(code []byte) (list []string) {
	for line := range strings.Lines(Target().Disassemble(code)) {
		_, text, _ := strings.Cut(strings.TrimSpace(line), "  ")
		list = append(list, text)
	}
	return list
}

func listing(t *testing.T, emit func(e *emitter)) string {
	t.Helper()
	code, _ := assemble(t, emit)
	return strings.Join(instructions(code), "; ")
}

func float(n regalloc.Reg) operand { return reg(abi.FloatRegisters + n) }

func instr(v ir.Value, dst operand, args ...operand) *regalloc.Instr {
	in := &regalloc.Instr{Value: &v, Dst: dst}
	copy(in.Args[:], args)
	return in
}

func TestOperations(t *testing.T) {
	x1, x2, x3, d1, d2, d3 := reg(r1), reg(r2), reg(r3), float(1), float(2), float(30)
	op := func(op ir.Op, dst operand, args ...operand) *regalloc.Instr {
		return instr(ir.Value{Op: op}, dst, args...)
	}
	at := func(op ir.Op, offset int64, dst operand, args ...operand) *regalloc.Instr {
		return instr(ir.Value{Op: op, Aux: offset}, dst, args...)
	}
	acquire := func(op ir.Op, offset int64, dst operand, args ...operand) *regalloc.Instr {
		return instr(ir.Value{Op: op, Aux: offset, Memory: ir.Acquire}, dst, args...)
	}
	test := func(cond ir.Cond, a, b operand) *regalloc.Instr {
		return instr(ir.Value{Op: ir.Test, Cond: cond}, x3, a, b)
	}
	none := operand{}
	for _, c := range []struct {
		in   *regalloc.Instr
		want string
	}{
		{op(ir.Add, x3, x1, x2), "add x3, x1, x2"},
		{op(ir.Add, x3, imm(4095), x1), "add x3, x1, #0xfff"},
		{op(ir.Add, x3, x1, imm(-4096)), "sub x3, x1, #0x1, lsl #12"},
		{op(ir.Add, x3, x1, imm(0)), "add x3, x1, xzr"},
		{op(ir.Sub, x3, x1, imm(-0xfff000)), "add x3, x1, #0xfff, lsl #12"},
		{op(ir.Mul, x3, x1, x2), "mul x3, x1, x2"},
		{op(ir.Mul, x3, x1, imm(9)), "add x3, x1, x1, lsl #3"},
		{op(ir.MulHigh, x3, x1, x2), "smulh x3, x1, x2"},
		{op(ir.Div, x3, x1, x2), "sdiv x3, x1, x2"},
		{op(ir.Rem, x1, x1, x2), "sdiv x16, x1, x2; msub x1, x16, x2, x1"},
		{op(ir.And, x3, x1, x2), "and x3, x1, x2"},
		{op(ir.Or, x3, imm(1), x1), "orr x3, x1, #0x1"},
		{op(ir.Xor, x3, x1, imm(math.MinInt64)), "eor x3, x1, #0x8000000000000000"},
		{op(ir.Shl, x3, x1, imm(63)), "lsl x3, x1, #63"},
		{op(ir.Shl, x3, x1, imm(64)), "mov x3, x1"},
		{op(ir.Shr, x3, x1, imm(65)), "lsr x3, x1, #1"},
		{op(ir.Sar, x3, x1, x2), "asr x3, x1, x2"},
		{op(ir.Neg, x3, x1), "neg x3, x1"},
		{op(ir.Not, x3, x1), "mvn x3, x1"},
		{op(ir.FAdd, d3, d1, d2), "fadd d30, d1, d2"},
		{op(ir.FSub, d3, d1, d2), "fsub d30, d1, d2"},
		{op(ir.FMul, d3, d1, d2), "fmul d30, d1, d2"},
		{op(ir.FDiv, d3, d1, d2), "fdiv d30, d1, d2"},
		{op(ir.FNeg, d3, d1), "fneg d30, d1"},
		{op(ir.FAbs, d3, d1), "fabs d30, d1"},
		{op(ir.FSqrt, d3, d1), "fsqrt d30, d1"},
		{op(ir.FFloor, d3, d1), "frintm d30, d1"},
		{op(ir.FCeil, d3, d1), "frintp d30, d1"},
		{op(ir.IntToFloat, d3, x1), "scvtf d30, x1"},
		{op(ir.FloatToInt, x3, d1), "fcvtzs x3, d1"},
		{op(ir.FloatBits, x3, d1), "fmov x3, d1"},
		{op(ir.BitsToFloat, d3, imm(0)), "fmov d30, xzr"},
		{test(ir.Eq, x1, imm(0)), "cmp x1, xzr; cset x3, eq"},
		{test(ir.Lt, imm(-1), x1), "cmn x1, #0x1; cset x3, gt"},
		{test(ir.Below, x1, x2), "cmp x1, x2; cset x3, cc"},
		{test(ir.AnyBits, x1, imm(6)), "tst x1, #0x6; cset x3, ne"},
		{test(ir.FLt, d1, d2), "fcmp d1, d2; cset x3, mi"},
		{test(ir.FNotLe, imm(0), d1), "fcmp d1, #0; cset x3, lt"},
		{instr(ir.Value{Op: ir.Select, Cond: ir.Le}, x3, x1, x2, x2, imm(0)), "cmp x1, x2; csel x3, x2, xzr, le"},
		{at(ir.Load8, 4095, x3, x1), "ldrb w3, [x1,#4095]"},
		{at(ir.Load8, 4096, x3, x1), "orr x17, xzr, #0x1000; ldrb w3, [x1,x17]"},
		{at(ir.Load16, 8190, x3, x1), "ldrh w3, [x1,#8190]"},
		{at(ir.Load32, -256, x3, x1), "ldur w3, [x1,#-256]"},
		{at(ir.Load64, 255, x3, x1), "ldur x3, [x1,#255]"},
		{at(ir.Load64, 32752, d3, x1, imm(8)), "ldr d30, [x1,#32760]"},
		{at(ir.Load64, 0, d3, x1, x2), "ldr d30, [x1,x2]"},
		{at(ir.Load64, -8, x3, x1, x2), "add x17, x1, x2; ldur x3, [x17,#-8]"},
		{at(ir.Load64, -257, x3, x1, x2), "sub x17, x2, #0x101; ldr x3, [x1,x17]"},
		{at(ir.Store8, 0, none, imm(0), x1, x2), "strb wzr, [x1,x2]"},
		{at(ir.Store16, 1, none, x3, x1), "sturh w3, [x1,#1]"},
		{at(ir.Store32, 16380, none, x3, x1), "str w3, [x1,#16380]"},
		{at(ir.Store64, -1, none, d3, x1), "stur d30, [x1,#-1]"},
		{acquire(ir.Load8, 0, x3, x1), "ldarb w3, [x1]"},
		{acquire(ir.Load16, 0, x3, x1, x2), "add x16, x1, x2; ldarh w3, [x16]"},
		{acquire(ir.Load32, 4, x3, x1), "add x16, x1, #0x4; ldar w3, [x16]"},
		{acquire(ir.Load64, 0, d3, x1), "ldar x16, [x1]; fmov d30, x16"},
		{at(ir.Charge, 4097, none), "mov x17, #0x1001; sub x25, x25, x17"},
		{op(ir.Switch, none, x1, x2, x3), "adr x16, 0x1c; stur x16, [x24,#-8]; str x24, [x1]; mov x15, x3; mov x24, x2; ldur x17, [x24,#-8]; br x17"},
		{op(ir.Call, none, x1, x2, imm(2)), "mov x16, x2; orr x15, xzr, #0x2; blr x1"},
	} {
		if got := listing(t, func(e *emitter) { e.Value(c.in) }); got != c.want {
			t.Errorf("%v %v:\ngot  %s\nwant %s", c.in.Value.Op, c.in.Args, got, c.want)
		}
	}
}

var constantStep = regexp.MustCompile(`^(mov|movk|orr) x1, (?:xzr, )?#(0x[0-9a-f]+)(?:, lsl #(\d+))?$`)

// TestConstants tries every mix of empty, full and other 16-bit parts.
func TestConstants(t *testing.T) {
	parts := [...]uint64{0, 0xffff, 1, 0x0fff, 0xf000, 0x8421}
	for i := 1; i < 6*6*6*6; i++ {
		want := parts[i%6] | parts[i/6%6]<<16 | parts[i/36%6]<<32 | parts[i/216]<<48
		code, _ := assemble(t, func(e *emitter) { e.Move(reg(r1), imm(int64(want))) })
		var got uint64
		for _, text := range instructions(code) {
			m := constantStep.FindStringSubmatch(text)
			if m == nil {
				t.Fatalf("%#x takes %q", want, text)
			}
			n, _ := strconv.ParseUint(m[2], 0, 64)
			shift, _ := strconv.Atoi(m[3])
			if m[1] != "movk" {
				got = 0
			}
			got = got&^(0xffff<<shift) | n<<shift
		}
		if got != want || len(code) > 16 {
			t.Errorf("%#x is built as %#x by %q", want, got, instructions(code))
		}
	}
}

func TestBitmasks(t *testing.T) {
	valid := map[uint64]bool{}
	for period := 2; period <= 64; period *= 2 {
		for ones := 1; ones < period; ones++ {
			var x uint64
			for at := 0; at < 64; at += period {
				x |= (1<<ones - 1) << at
			}
			for turn := range period {
				valid[bits.RotateLeft64(x, turn)] = true
			}
		}
	}
	if isBitmask(0) || isBitmask(-1) || len(valid) != 5334 {
		t.Errorf("0 or -1 counts as a mask, or there are %d masks, not 5334", len(valid))
	}
	for x := range valid {
		for _, near := range [...]uint64{x, x ^ 1, x ^ 1<<31, x ^ x>>7} {
			if isBitmask(int64(near)) != valid[near] {
				t.Errorf("isBitmask(%#x) = %v", near, !valid[near])
			}
		}
		got := listing(t, func(e *emitter) {
			e.Value(instr(ir.Value{Op: ir.And}, reg(r1), reg(r2), imm(int64(x))))
			e.compare(instr(ir.Value{}, operand{}, reg(r2), imm(int64(x))), ir.NoBits)
		})
		if want := fmt.Sprintf("and x1, x2, #%#x; tst x2, #%#[1]x", x); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloatImmediates(t *testing.T) {
	found := 0
	for top := range uint64(1 << 16) {
		x := math.Float64frombits(top << 48)
		if !isFloatImmediate(int64(top << 48)) {
			continue
		}
		found++
		text := listing(t, func(e *emitter) { e.Move(float(1), imm(int64(top<<48))) })
		if got, err := strconv.ParseFloat(strings.TrimPrefix(text, "fmov d1, #"), 64); err != nil || got != x {
			t.Errorf("%v is built by %s", x, text)
		}
	}
	if found != 256 {
		t.Errorf("%d floats count as immediates, want 256", found)
	}
}

// TestOffsets checks that each offset that counts as encodable takes one instruction.
func TestOffsets(t *testing.T) {
	for op := range ir.Ops {
		size := int64(op.Size())
		if size == 0 {
			continue
		}
		for _, limit := range [...]int64{-256, 0, 256, 512, 1024, 4096, 8192, 16384, 32768} {
			for offset := limit - 17; offset <= limit+17; offset++ {
				for _, value := range [...]operand{reg(r1), float(1)} {
					if !isOffset(offset, size) || offset == 0 || isFloat(value) && size < 8 {
						continue
					}
					in := instr(ir.Value{Op: op, Aux: offset}, value, reg(r2))
					if op.Has(ir.Writes) {
						in = instr(*in.Value, operand{}, value, reg(r2))
					}
					got := listing(t, func(e *emitter) { e.Value(in) })
					if strings.Contains(got, ";") || !strings.HasSuffix(got, fmt.Sprintf("1, [x2,#%d]", offset)) {
						t.Errorf("%v at %d is %s", op, offset, got)
					}
				}
			}
		}
	}
}

func TestSumIsReusedOnlyWhileItHolds(t *testing.T) {
	load := func(e *emitter, dst regalloc.Reg) {
		e.Value(instr(ir.Value{Op: ir.Load64, Aux: 8}, reg(dst), reg(r1), reg(r2)))
	}
	for name, between := range map[string]func(e *emitter){
		"reused": func(e *emitter) { e.Move(reg(r3), reg(r1)) },
		"base":   func(e *emitter) { e.Move(reg(r1), reg(r3)) },
		"index":  func(e *emitter) { load(e, r2) },
		"low":    func(e *emitter) { e.Move(reg(r1), mem(r0, 0)); e.Move(reg(r4), mem(r0, 8)) },
		"high":   func(e *emitter) { e.Move(reg(r4), mem(r0, 0)); e.Move(reg(r2), mem(r0, 8)) },
		"R17":    func(e *emitter) { e.Move(float(1), imm(1)) },
		"label":  func(e *emitter) { e.Bind(e.NewLabel()) },
		"call":   func(e *emitter) { e.branchTo(a64.ABL, reg(r3)) },
	} {
		got := listing(t, func(e *emitter) { load(e, r3); between(e); load(e, r3) })
		if reused := strings.Count(got, "add x17, x1, x2") == 1; reused != (name == "reused") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

// follow returns where control rests after the branch at pc, past any plain jumps.
func follow(t *testing.T, code []byte, pc int, taken bool) int {
	for first := true; ; first = false {
		inst, err := arm64asm.Decode(code[pc:])
		if err != nil {
			t.Fatalf("at %#x: %v", pc, err)
		}
		_, isPlain := inst.Args[0].(arm64asm.PCRel)
		if !first && !isPlain {
			return pc
		}
		step := 4
		for _, arg := range inst.Args {
			if distance, ok := arg.(arm64asm.PCRel); ok && (taken || isPlain) {
				step = int(distance)
			}
		}
		pc += step
	}
}

func TestBranchDistances(t *testing.T) {
	for _, c := range []struct {
		cond  ir.Cond
		with  int64
		name  string
		reach int // in instructions
	}{{ir.NoBits, 1, "tbz w1, #0", 1 << 13}, {ir.Lt, 0, "tbnz x1, #63", 1 << 13}, {ir.Eq, 0, "cbz x1", 1 << 18}, {ir.Gt, 1, "b.gt", 1 << 18}} {
		for _, gap := range []int{c.reach - 12, c.reach - 7, c.reach - 5, c.reach - 3, c.reach + 1} {
			if c.reach > 1<<13 && gap%4 != 1 {
				continue
			}
			var start, end, after, last codegen.Label
			code, at := assemble(t, func(e *emitter) {
				start, end, after, last = e.NewLabel(), e.NewLabel(), e.NewLabel(), e.NewLabel()
				in := instr(ir.Value{}, operand{}, reg(r1), imm(c.with))
				e.Bind(start)
				e.Add(a64.ANOOP)
				e.Branch(in, c.cond, end)
				e.Bind(after)
				for range gap {
					e.Add(a64.ANOOP)
				}
				e.Bind(last)
				e.Branch(in, c.cond, start)
				e.Bind(end)
				e.Add(a64.ANOOP)
			})
			skip := 0
			if c.cond == ir.Gt {
				skip = 4 // the comparison
			}
			forward, backward := 4+skip, int(at[last])+skip
			if got := instructions(code[forward : forward+4])[0]; !strings.HasPrefix(got, c.name) {
				t.Errorf("got %s, want %s", got, c.name)
			}
			got := [...]int{follow(t, code, forward, true), follow(t, code, forward, false), follow(t, code, backward, true), follow(t, code, backward, false)}
			if want := [...]int{int(at[end]), int(at[after]), 0, int(at[end])}; got != want {
				t.Errorf("%s over %d instructions leads to %x, want %x", c.name, gap, got, want)
			}
		}
	}
}

func TestBadInstructionIsAnError(t *testing.T) {
	for name, emit := range map[string]func(e *emitter){
		"illegal combination": func(e *emitter) { e.op3(a64.AFADDD, r1, imm(1), reg(r2)) },
		"is not bound":        func(e *emitter) { e.Jump(e.NewLabel()) },
	} {
		e := newEmitter(codegen.FrameLayout{})
		emit(e)
		e.Add(obj.ANOP)
		if _, _, err := e.Finish(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want %q", err, name)
		}
	}
}

// TestOnlyExpectedInstructions reads all the code of the conformance suite, on any machine.
func TestOnlyExpectedInstructions(t *testing.T) {
	forbidden := map[string]bool{"SP": true, "WSP": true, "FMADD": true, "FMSUB": true, "FNMADD": true} // FNMSUB is ir.FMulError
	for _, r := range [...]string{"18", "27", "28", "29"} {
		forbidden["X"+r], forbidden["W"+r] = true, true
	}
	seen := map[[4]byte]bool{}
	inspect := func(code []byte) error {
		for ; len(code) > 0; code = code[4:] {
			if seen[[4]byte(code)] {
				continue
			}
			seen[[4]byte(code)] = true
			inst, err := arm64asm.Decode(code)
			if err != nil {
				return fmt.Errorf("%x: %w", code[:4], err)
			}
			for word := range strings.FieldsFuncSeq(inst.String(), func(r rune) bool { return strings.ContainsRune(" ,[]", r) }) {
				if forbidden[word] {
					return fmt.Errorf("the code has %v", inst)
				}
			}
		}
		return nil
	}
	stubs, _, err := Target().Stubs()
	if err == nil {
		err = inspect(stubs)
	}
	if err != nil {
		t.Error(err)
	}
	irtest.Compile(t, Target(), inspect)
}
