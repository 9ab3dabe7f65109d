//go:build amd64

package amd64

import (
	"fmt"
	"math"
	"testing"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// An operation's result must not depend on where its operands are. These tests put
// them in every place that accepts allows, overlapping in every way, and compare with
// the result from separate registers.

// A placement is one way to give an argument to the emitter.
type placement struct {
	value *ir.Value
	need  regalloc.Accept
	at    operand
}

func registerOf(t ir.Type, i int) operand {
	r := []regalloc.Reg{rcx, rbp, 12, 13, 8}[i]
	if t == ir.Float {
		r += abi.FloatRegisters
	}
	return reg(r)
}

// placements lists the places for the ith argument, a register first.
func placements(f *ir.Func, t ir.Type, i int, bits int64) []placement {
	plain, constant := f.NewValue(ir.Phi, t, 0), f.Const(bits)
	if t == ir.Float {
		constant = f.ConstFloat(uint64(bits))
	}
	all := []placement{
		{plain, 0, registerOf(t, i)},
		{plain, acceptSlot, operand{Kind: regalloc.Slot, Imm: 8 * int64(i)}},
		{constant, acceptConst, imm(bits)},
	}
	for _, size := range [...]uint8{1, 2, 4, 8} {
		op := ir.LoadOf(int(size))
		if size == 8 || t == ir.Word && uint64(bits)>>(8*size) == 0 {
			m := mem(registerOf(ir.Word, i).Reg, 8*int64(i))
			m.Size = size
			load := f.NewValue(op, t, 0)
			all = append(all, placement{load, acceptLoad, m}, placement{load, acceptSlot, all[1].at})
		}
	}
	return all
}

// combinations returns the instructions for op that accepts allows, the plainest first.
func combinations(op ir.Op, cond ir.Cond, from, to ir.Type, bits []int64) (all []regalloc.Instr) {
	f := new(ir.Func)
	var choose func(chosen []placement)
	choose = func(chosen []placement) {
		if i := len(chosen); i < len(bits) {
			t := from
			if i >= 2 {
				t = ir.Word
			}
			for _, p := range placements(f, t, i, bits[i]) {
				if i < 2 || !p.value.Op.Has(ir.Reads) {
					choose(append(chosen, p))
				}
			}
			return
		}
		in := regalloc.Instr{Value: &ir.Value{Op: op, Type: to, Cond: cond}}
		for i, p := range chosen {
			in.Value.Args, in.Args[i] = append(in.Value.Args, p.value), p.at
		}
		for i, p := range chosen {
			if accepts(in.Value)[i]&p.need != p.need || i == 1 && p.need&chosen[0].need == acceptLoad {
				return
			}
		}
		for dst := len(bits); dst >= 0; dst-- {
			in.Dst = registerOf(to, dst)
			all = append(all, in)
		}
	}
	choose(nil)
	return all
}

// checkPlacements runs each combination, and sees that it also keeps the other registers.
func checkPlacements(t *testing.T, h *host, op ir.Op, cond ir.Cond, from, to ir.Type, bits ...int64) {
	all := combinations(op, cond, from, to, bits)
	const perRun = 2 // the result, and a register that should not change
	results := make([]int64, perRun*len(all))
	e := newEmitter(codegen.FrameLayout{Func: &ir.Func{Kind: ir.OSR}, Size: 48})
	e.Prologue()
	e.Move(reg(rsi), contextArg)
	for n := range all {
		in := &all[n]
		e.Move(reg(rcx), imm(-7))
		for i, at := range in.Args[:len(bits)] {
			word := bits[i]
			if at.Kind == regalloc.Memory && at.Size < 8 {
				word |= -1 << (8 * at.Size) // bytes that must not be read
			}
			e.Move(mem(rsp, 8*int64(i)), imm(word))
			switch at.Kind {
			case regalloc.Register:
				e.Move(at, imm(word))
			case regalloc.Memory:
				e.Move(reg(at.Reg), reg(rsp))
			}
		}
		e.Move(reg(rdi), reg(rcx))
		if op == ir.Branch {
			taken := e.NewLabel()
			in.Dst = reg(rbx)
			e.Move(in.Dst, imm(1))
			e.Branch(in, cond, taken)
			e.Move(in.Dst, imm(0))
			e.Bind(taken)
		} else {
			e.Value(in)
		}
		e.Move(mem(rsi, 8*perRun*int64(n)), in.Dst)
		if !in.Dst.Is(rcx) {
			e.binary(&regalloc.Instr{Value: &ir.Value{Op: ir.Xor}, Dst: reg(rdi), Args: [4]operand{reg(rdi), reg(rcx)}})
			e.Move(mem(rsi, 8*perRun*int64(n)+8), reg(rdi))
		}
	}
	e.Value(&regalloc.Instr{Value: &ir.Value{Op: ir.Return}})
	code, _, err := e.Finish()
	if err != nil {
		t.Fatalf("%v %v of %d: %v", op, cond, bits, err)
	}
	h.results = results
	h.call(load(t, code), uint64(uintptr(unsafe.Pointer(&results[0]))))
	for n, in := range all {
		if got, changed := results[perRun*n], results[perRun*n+1]; got != results[0] || changed != 0 {
			t.Fatalf("%v = %v %v %v of %d gives %d, want %d; RCX changed by %#x",
				in.Dst, op, cond, in.Args[:len(bits)], bits, got, results[0], changed)
		}
	}
}

func TestPlacesOfOperands(t *testing.T) {
	h := newHost(t)
	words := []int64{0, 3, 200, 0x80000000, math.MinInt32, math.MinInt64 + 5}
	var floats []int64
	for _, x := range []float64{0, -2.5, 7, math.NaN()} {
		floats = append(floats, int64(math.Float64bits(x)))
	}
	pairs := func(values []int64, check func(t *testing.T, a, b int64)) {
		for _, a := range values {
			// A subtest unmaps its code.
			t.Run(fmt.Sprintf("%#x", a), func(t *testing.T) {
				for _, b := range values {
					check(t, a, b)
				}
			})
		}
	}
	comparisons := func(t *testing.T, first, last ir.Cond, from ir.Type, a, b int64) {
		for cond := first; cond <= last; cond++ {
			checkPlacements(t, h, ir.Test, cond, from, ir.Word, a, b)
			checkPlacements(t, h, ir.Branch, cond, from, ir.Word, a, b)
			checkPlacements(t, h, ir.Select, cond, from, ir.Word, a, b, 0, 1<<40)
		}
	}

	arithmetic := func(t *testing.T, from ir.Type, args ...int64) {
		for op := range ir.Ops {
			byZero := (op == ir.Div || op == ir.Rem) && args[len(args)-1] == 0
			if n, takes := op.Arithmetic(); n == len(args) && takes == from && !byZero {
				checkPlacements(t, h, op, 0, from, op.Result(), args...)
			}
		}
	}
	pairs(words, func(t *testing.T, a, b int64) {
		arithmetic(t, ir.Word, a, b)
		comparisons(t, ir.Eq, ir.AnyBits, ir.Word, a, b)
	})
	pairs(floats, func(t *testing.T, a, b int64) {
		arithmetic(t, ir.Float, a, b)
		comparisons(t, ir.FEq, ir.FNotLe, ir.Float, a, b)
	})
	for _, a := range words {
		arithmetic(t, ir.Word, a)
	}
	for _, a := range floats {
		arithmetic(t, ir.Float, a)
	}
}
