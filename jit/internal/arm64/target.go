// Package arm64 is the back end for 64-bit Arm, from Armv8.0 on.
//
//	R26   the abi.Context
//	R25   fuel
//	R24   the Lua stack
//	R15   scratch; the count word at a call or a return
//	R16   scratch for values; the callee at a call
//	R17   scratch for addresses
//	R30   the return address, which a prologue or a stub stores below SP
//	F31   scratch
//
// RSP and R29 stay as Go left them, so signal handlers and profilers always find a
// goroutine's stack there. R18 is the system's, R27 the assembler's, and R28 holds
// the goroutine. The other registers are allocatable, and R9 to R14 also pass arguments, as R9
// and R10 do the first result.
package arm64

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

const (
	r0 regalloc.Reg = iota
	r1
	r2
	r3
	r4

	r15         regalloc.Reg = 15
	r16         regalloc.Reg = 16
	r17         regalloc.Reg = 17
	instruction regalloc.Reg = 22 // in a handler
	handlers    regalloc.Reg = 23 // likewise
	sp          regalloc.Reg = 24
	fuel        regalloc.Reg = 25
	context     regalloc.Reg = 26
	link        regalloc.Reg = 30
	zero        regalloc.Reg = 31
	f31         regalloc.Reg = abi.FloatRegisters + 31
)

var machine = regalloc.Machine{
	Words:     1<<r15 - 1 | (1<<sp - 1<<19),
	Floats:    1<<f31 - 1<<abi.FloatRegisters,
	Context:   context,
	Pins:      [...]regalloc.Reg{ir.PinContext: context, ir.PinFuel: fuel, ir.PinFrame: sp, ir.PinPC: instruction, ir.PinTable: handlers},
	Arguments: [...]regalloc.Reg{9, 10, 11, 12, 13, 14},
	SwapWord:  r15,
	SwapFloat: f31,
	Accepts:   accepts,
}

type target struct{}

// Target returns the back end.
func Target() codegen.Target { return target{} }

func (target) Available() error {
	if runtime.GOARCH != "arm64" {
		return errors.New("arm64 code cannot run on " + runtime.GOARCH)
	}
	return nil
}

func (target) Machine() *regalloc.Machine { return &machine }

func (target) Vectors() ir.VectorUnit {
	return ir.VectorUnit{Lanes: lanes, Registers: int(spare), Fuses: true}
}

func (target) NewEmitter(frame codegen.FrameLayout) codegen.Emitter { return newEmitter(frame) }

func (target) Disassemble(code []byte) string {
	var text strings.Builder
	for pc := 0; pc+4 <= len(code); pc += 4 {
		inst, err := arm64asm.Decode(code[pc:])
		if err != nil {
			fmt.Fprintf(&text, "%04x  .word %#x\n", pc, binary.LittleEndian.Uint32(code[pc:]))
			continue
		}
		line := strings.TrimSpace(arm64asm.GNUSyntax(inst))
		for _, arg := range inst.Args {
			if distance, ok := arg.(arm64asm.PCRel); ok {
				line = strings.Replace(line, strings.ToLower(distance.String()), fmt.Sprintf("%#x", pc+int(distance)), 1)
			}
		}
		fmt.Fprintf(&text, "%04x  %s\n", pc, line)
	}
	return text.String()
}

const (
	acceptConst = regalloc.AcceptConst
	acceptSlot  = regalloc.AcceptSlot
)

type acceptance = [regalloc.MaxArgs]regalloc.Accept

// accepts says which operands the instructions for v can take without a register.
// A constant that is no immediate is left to the allocator, which keeps it in a
// register through a loop.
func accepts(v *ir.Value) acceptance {
	switch v.Op {
	case ir.Add:
		return acceptsEither(v, isAddend)
	case ir.Sub, ir.SetPin:
		return acceptance{1: constIf(v.Args[1], isAddend)}
	case ir.Mul:
		return acceptsEither(v, isShiftedSum)
	case ir.And, ir.Or, ir.Xor:
		return acceptsEither(v, isBitmask)
	case ir.Shl, ir.Shr, ir.Sar, ir.Load8, ir.Load16, ir.Load32, ir.Load64:
		return acceptance{1: acceptConst}
	case ir.Store8, ir.Store16, ir.Store32, ir.Store64:
		return acceptance{0: constIf(v.Args[0], isZero), 2: acceptConst}
	case ir.Guard, ir.Branch, ir.Test:
		return acceptsComparison(v)
	case ir.Select:
		c := acceptsComparison(v)
		return acceptance{c[0], c[1], constIf(v.Args[2], isZero), constIf(v.Args[3], isZero)}
	case ir.VarArgLoad, ir.Dispatch:
		return acceptance{acceptConst}
	case ir.Alloc:
		return acceptance{constIf(v.Args[0], isAddend)}
	case ir.FloatBits, ir.BitsToFloat, ir.Return, ir.Pass:
		return acceptance{acceptConst | acceptSlot}
	case ir.Call, ir.TailCall:
		return acceptance{0, acceptConst | acceptSlot, acceptConst | acceptSlot}
	case ir.Switch:
		return acceptance{2: acceptConst | acceptSlot}
	}
	return acceptance{}
}

func constIf(v *ir.Value, fits func(int64) bool) regalloc.Accept {
	if v.IsConst() && fits(v.Aux) {
		return acceptConst
	}
	return 0
}

// acceptsEither takes one of two exchangeable arguments as an immediate.
func acceptsEither(v *ir.Value, fits func(int64) bool) acceptance {
	if second := constIf(v.Args[1], fits); second != 0 {
		return acceptance{1: second}
	}
	return acceptance{constIf(v.Args[0], fits)}
}

func acceptsComparison(v *ir.Value) acceptance {
	switch {
	case v.Cond >= ir.BitClear:
		return acceptance{}
	case v.Cond.IsFloat():
		return acceptsEither(v, isZero)
	case v.Cond == ir.NoBits || v.Cond == ir.AnyBits:
		return acceptsEither(v, isBitmask)
	}
	return acceptsEither(v, isAddend)
}
