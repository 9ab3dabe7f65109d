package amd64

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// hotLoop returns the instructions from the target of the first backward jump to that jump.
func hotLoop(code []byte) []string {
	var texts []string
	lineAt := map[uint64]int{}
	for line := range strings.Lines(Target().Disassemble(code)) {
		address, text, _ := strings.Cut(strings.TrimSpace(line), "  ")
		pc, _ := strconv.ParseUint(address, 16, 32)
		lineAt[pc] = len(texts)
		name, operand, _ := strings.Cut(text, " ")
		target, err := strconv.ParseUint(operand, 0, 32)
		if name[0] != 'j' || err != nil {
			texts = append(texts, text)
			continue
		}
		if texts = append(texts, name); target < pc {
			return texts[lineAt[target]:]
		}
	}
	return nil
}

func TestHotLoops(t *testing.T) {
	for _, c := range []struct {
		name  string
		build func(b *builder)
		want  string
	}{
		{"guards and sums take memory operands", func(b *builder) {
			array, n := b.arg(0, ir.Word), b.arg(1, ir.Word)
			sum := b.loop(n, []*ir.Value{b.ConstFloat(0)}, func(i *ir.Value, c []*ir.Value) []*ir.Value {
				offset := b.word(ir.Shl, i, b.Const(4))
				b.guard(ir.Eq, b.add(ir.Load8, ir.Word, 8, array, offset), b.Const(3), state(array, i, c[0]))
				return []*ir.Value{b.add(ir.FAdd, ir.Float, 0, c[0], b.add(ir.Load64, ir.Float, 0, array, offset))}
			})
			b.setArg(0, sum[0])
		}, `mov rsi, rbp; shl rsi, 0x4; cmp byte ptr [rcx+rsi+0x8], 0x3; jnz;
			addsd xmm0, qword ptr [rcx+rsi]; add rbp, 0x1; cmp rbp, rbx; jl`},
		{"a cold call and a call afterwards cost nothing", func(b *builder) {
			k, n := b.arg(0, ir.Word), b.arg(1, ir.Word)
			x := b.loop(n, []*ir.Value{k}, func(i *ir.Value, c []*ir.Value) []*ir.Value {
				b.when(ir.Eq, c[0], b.Const(0), true, func() { b.callGo(state(k, n, i, c[0])) })
				return []*ir.Value{b.word(ir.Xor, b.word(ir.Mul, c[0], k), b.Const(math.MaxInt64))}
			})
			b.callGo(state(x[0], k))
		}, `test rbp, rbp; jz; imul rbp, rcx; xor rbp, rdi; add rsi, 0x1; cmp rsi, rbx; jl`},
		{"invariants are stored ahead of a loop that calls", func(b *builder) {
			k, n := b.arg(0, ir.Word), b.arg(1, ir.Word)
			b.loop(n, nil, func(i *ir.Value, _ []*ir.Value) []*ir.Value {
				b.callGo(state(k, n, i))
				return nil
			})
		}, fmt.Sprintf(`xor eax, eax; xor edx, edx; call qword ptr [r15+%#x]; mov rcx, qword ptr [rsp+0x10];
			add rcx, 0x1; cmp rcx, qword ptr [rsp+0x8]; jnl; mov qword ptr [rsp+0x10], rcx; jmp`, stubCall.Imm)},
		{"values that only States need make room", func(b *builder) {
			var idle []*ir.Value
			for i := range 30 {
				idle = append(idle, b.arg(int64(i%6), ir.Word))
			}
			k, n := b.arg(0, ir.Word), b.arg(1, ir.Word)
			x := b.loop(n, []*ir.Value{k}, func(i *ir.Value, c []*ir.Value) []*ir.Value {
				b.add(ir.Poll, ir.Void, 1).State = state(append(idle, i, c[0])...)
				return []*ir.Value{b.word(ir.Add, c[0], k)}
			})
			b.setArg(0, x[0])
		}, `sub r14, 0x1; jl; add r11, rcx; add r10, 0x1; cmp r10, rbx; jl`},
		{"a load that a State has is not folded", func(b *builder) {
			p, n := b.arg(0, ir.Word), b.arg(1, ir.Word)
			b.loop(n, nil, func(*ir.Value, []*ir.Value) []*ir.Value {
				tag := b.word(ir.Load64, p)
				b.guard(ir.Eq, tag, b.Const(3), state(tag))
				return nil
			})
		}, `mov rsi, qword ptr [rcx]; cmp rsi, 0x3; jnz; add rbp, 0x1; cmp rbp, rbx; jl`},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBuilder("f")
			c.build(b)
			b.ret(b.Const(0))
			code := b.compile(t, 0).Code
			if got := strings.Join(hotLoop(code), "; "); got != strings.Join(strings.Fields(c.want), " ") {
				t.Errorf("the loop is\n%s\nwant\n%s\nin\n%s", got, c.want, Target().Disassemble(code))
			}
		})
	}
}

func TestSlotsAreShared(t *testing.T) {
	b := newBuilder("f")
	for range 100 {
		b.callGo(state(b.arg(0, ir.Word), b.arg(1, ir.Float)))
	}
	b.ret(b.Const(0))
	if got := b.compile(t, 0).FrameSize; got != 32 {
		t.Errorf("the frame has %d bytes, want 32", got)
	}
}

func TestCompileErrors(t *testing.T) {
	for want, build := range map[string]func(b *builder){
		"a routine has no frame": func(b *builder) {
			b.Kind = ir.SharedRoutine
			var values []*ir.Value
			for range 20 {
				values = append(values, b.arg(0, ir.Word))
			}
			for _, v := range values {
				b.setArg(0, v)
			}
		},
		"stands in no block": func(b *builder) { b.setArg(0, b.NewValue(ir.Neg, ir.Word, 0, b.Const(1))) },
		"may not be defined": func(b *builder) {
			var v *ir.Value
			b.when(ir.Eq, b.arg(0, ir.Word), b.Const(0), false, func() { v = b.arg(1, ir.Word) })
			b.setArg(0, v)
		},
		"too many to allocate": func(b *builder) {
			for range 20_000 {
				b.when(ir.Eq, b.arg(0, ir.Word), b.Const(0), false, func() {})
			}
		},
	} {
		b := newBuilder("f")
		build(b)
		b.add(ir.Return, ir.Void, 0)
		if _, err := codegen.Compile(b.Func, Target(), codegen.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

// guardedLoops has the shape of real functions: a guard every few values, with large States.
func guardedLoops(loops int) *builder {
	b := newBuilder("f")
	outer := &ir.Env{}
	for i := range 30 {
		outer.Values = append(outer.Values, b.arg(int64(i%6), ir.Word))
	}
	locals := outer.Values[:10:10]
	for range loops {
		locals = b.loop(outer.Values[0], locals, func(i *ir.Value, c []*ir.Value) []*ir.Value {
			for k := range 30 {
				c = append([]*ir.Value(nil), c...)
				s := &ir.FrameState{Frame: &ir.Env{Parent: outer, Values: c}}
				p := outer.Values[k%7]
				b.guard(ir.Eq, b.add(ir.Load64, ir.Word, 8, p), b.Const(3), s)
				c = append([]*ir.Value(nil), c...)
				c[k%10] = b.word(ir.Add, c[k%10], b.word(ir.Mul, b.word(ir.Load64, p), i))
				if k%10 == 0 {
					b.when(ir.Eq, c[0], i, true, func() { b.callGo(s) })
				}
			}
			return c
		})
	}
	b.ret(locals[0])
	return b
}

func BenchmarkCompile(bench *testing.B) {
	for _, loops := range []int{1, 25} {
		b := guardedLoops(loops)
		b.compile(bench, 0)
		bench.Run(fmt.Sprint(b.NumValues(), "values"), func(bench *testing.B) {
			bench.ReportAllocs()
			for bench.Loop() {
				if _, err := codegen.Compile(b.Func, Target(), codegen.Options{}); err != nil {
					bench.Fatal(err)
				}
			}
			bench.ReportMetric(float64(bench.Elapsed())/float64(bench.N*b.NumValues()), "ns/value")
		})
	}
}
