// Package amd64 is the back end for x86-64.
//
//	RSP   the Lua stack
//	R15   the abi.Context
//	R14   fuel
//	RAX   scratch; the callee at a call
//	RDX   scratch; the count word at a call or a return
//	X15   scratch
//
// The other registers are allocatable, and R8 to R13 also pass arguments, as R8 and R9 do the first
// result. With RAX and RDX kept back, division and wide multiplication put no constraints on the allocator.
//
// No instruction leaves a live word below RSP. Windows has no red zone, and may
// overwrite that memory at any time.
package amd64

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/arch/x86/x86asm"
	"golang.org/x/sys/cpu"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

const (
	rax regalloc.Reg = iota
	rcx
	rdx
	rbx
	rsp
	rbp
	rsi
	rdi

	handlers regalloc.Reg = 13 // in a handler
	fuel     regalloc.Reg = 14
	context  regalloc.Reg = 15
	x15      regalloc.Reg = abi.FloatRegisters + 15
)

var machine = regalloc.Machine{
	Words:      0xffff &^ (1<<rax | 1<<rdx | 1<<rsp | 1<<fuel | 1<<context),
	Floats:     0xffff << abi.FloatRegisters &^ (1 << x15),
	Context:    context,
	Pins:       [...]regalloc.Reg{ir.PinContext: context, ir.PinFuel: fuel, ir.PinFrame: rsp, ir.PinPC: rbx, ir.PinTable: handlers},
	Arguments:  [...]regalloc.Reg{8, 9, 10, 11, 12, 13},
	SwapWord:   rdx,
	SwapFloat:  x15,
	TwoAddress: true,
	Accepts:    accepts,
}

type target struct{}

// Target returns the back end.
func Target() codegen.Target { return target{} }

func (target) Available() error {
	switch {
	case runtime.GOARCH != "amd64":
		return errors.New("amd64 code cannot run on " + runtime.GOARCH)
	case !cpu.X86.HasSSE41:
		return errors.New("the CPU lacks SSE4.1")
	}
	return nil
}

func (target) Machine() *regalloc.Machine { return &machine }

func (target) Vectors() ir.VectorUnit {
	if !cpu.X86.HasAVX2 {
		return ir.VectorUnit{}
	}
	return ir.VectorUnit{Lanes: lanes, Registers: int(spare1), Multiplies: true, Fuses: cpu.X86.HasFMA}
}

func (target) NewEmitter(frame codegen.FrameLayout) codegen.Emitter { return newEmitter(frame) }

func (target) Disassemble(code []byte) string {
	var text strings.Builder
	for pc := 0; pc < len(code); {
		inst, err := x86asm.Decode(code[pc:], 64)
		if err == nil && inst.Op == x86asm.UD2 {
			// The constants follow.
			for pc = (pc + inst.Len + 7) &^ 7; pc+8 <= len(code); pc += 8 {
				fmt.Fprintf(&text, "%04x  .quad %#x\n", pc, littleEndian.Uint64(code[pc:]))
			}
			break
		}
		if err != nil {
			fmt.Fprintf(&text, "%04x  .byte %#x\n", pc, code[pc])
			pc++
			continue
		}
		fmt.Fprintf(&text, "%04x  %s\n", pc, x86asm.IntelSyntax(inst, uint64(pc), nil))
		pc += inst.Len
	}
	return text.String()
}

const (
	acceptConst = regalloc.AcceptConst
	acceptSlot  = regalloc.AcceptSlot
	acceptLoad  = regalloc.AcceptLoad
)

type acceptance = [regalloc.MaxArgs]regalloc.Accept

// accepts says which operands the instructions for v can take without a register.
func accepts(v *ir.Value) acceptance {
	a := v.Args[0]
	switch v.Op {
	case ir.Load8, ir.Load16, ir.Load32, ir.Load64:
		return acceptance{1: acceptConst}
	case ir.Store8, ir.Store16, ir.Store32, ir.Store64:
		return acceptance{0: acceptConst | acceptSlot, 2: acceptConst}
	case ir.Guard, ir.Branch, ir.Test:
		return acceptsComparison(v)
	case ir.Select:
		c := acceptsComparison(v)
		return acceptance{c[0] &^ acceptLoad, c[1] &^ acceptLoad, acceptConst | acceptSlot, acceptConst | acceptSlot}
	case ir.Shl, ir.Shr, ir.Sar:
		return acceptance{source(a), acceptConst | acceptSlot}
	case ir.MulHigh, ir.Div, ir.Rem:
		return acceptance{source(a) | acceptConst, source(v.Args[1]) | acceptConst}
	case ir.Alloc, ir.VarArgLoad:
		return acceptance{source(a) & acceptConst}
	case ir.FMulError:
		return acceptance{1: source(v.Args[1])}
	case ir.Dispatch:
		return acceptance{acceptConst}
	case ir.Barrier, ir.Prefetch:
		return acceptance{}
	case ir.Call:
		return acceptance{source(a) | acceptConst, source(v.Args[1]) | acceptConst, source(v.Args[2]) | acceptConst}
	case ir.TailCall: // the frame is gone when the target is read
		return acceptance{source(a)&^acceptSlot | acceptConst, source(v.Args[1]) | acceptConst, source(v.Args[2]) | acceptConst}
	case ir.Pass:
		return acceptance{acceptConst | acceptSlot}
	case ir.Switch:
		return acceptance{2: acceptConst | acceptSlot}
	}
	var each acceptance
	for i, arg := range v.Args {
		each[i] = source(arg)
	}
	return each
}

// source says how v can be the source operand of an ordinary 64-bit instruction.
func source(v *ir.Value) regalloc.Accept {
	switch {
	case v.Op == ir.ConstFloat, v.Op == ir.Const && fits32(v.Aux):
		return acceptConst
	case v.Op == ir.Load64:
		return acceptSlot | acceptLoad
	}
	return acceptSlot
}

func acceptsComparison(v *ir.Value) acceptance {
	a, b := v.Args[0], v.Args[1]
	switch {
	case v.Cond >= ir.BitClear:
		return acceptance{}
	case v.Cond == ir.FEq || v.Cond == ir.FNe:
		if a.IsConst() {
			return acceptance{source(a), 0}
		}
		return acceptance{0, source(b)}
	case v.Cond.IsFloat():
		return acceptance{source(a), 0}
	case coversConst(a, b):
		return acceptance{acceptSlot | acceptLoad, acceptConst}
	case coversConst(b, a):
		return acceptance{acceptConst, acceptSlot | acceptLoad}
	}
	return acceptance{source(a), source(b)}
}

// coversConst reports whether load is a narrow load that can yield the constant c.
// The two can then be compared at that width.
func coversConst(load, c *ir.Value) bool {
	return load.Op.Has(ir.Reads) && load.Op.Size() < 8 && c.Op == ir.Const && uint64(c.Aux)>>(8*load.Op.Size()) == 0
}
