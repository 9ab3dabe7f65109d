package regalloc

import (
	"fmt"
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A Reg is a register, by its index in abi.Context.Registers: the number of a word
// register, or abi.FloatRegisters plus the number of a float register.
type Reg uint8

// NoReg stands for no register.
const NoReg Reg = 0xff

// IsFloat reports whether r is a float register.
func (r Reg) IsFloat() bool { return r >= abi.FloatRegisters }

func (r Reg) String() string {
	if r.IsFloat() {
		return fmt.Sprintf("f%d", r-abi.FloatRegisters)
	}
	return fmt.Sprintf("r%d", uint8(r))
}

// A RegSet has the bit 1<<r for each Reg r in it.
type RegSet uint64

// Has reports whether r is in s. NoReg is in no set.
func (s RegSet) Has(r Reg) bool { return s>>r&1 != 0 }

// Len returns the number of registers in s.
func (s RegSet) Len() int { return bits.OnesCount64(uint64(s)) }

// First returns the lowest register of s, which must not be empty.
func (s RegSet) First() Reg { return Reg(bits.TrailingZeros64(uint64(s))) }

// All yields the registers of s in rising order.
func (s RegSet) All(yield func(Reg) bool) {
	for ; s != 0 && yield(s.First()); s &= s - 1 {
	}
}

// A Machine is what the allocator knows of a CPU. No allocatable register survives
// a Call or a Switch, all of them survive everything else, and only Param, Pass and Result
// need a particular one.
type Machine struct {
	// Words and Floats are the allocatable registers, at least MinRegisters of each.
	Words, Floats RegSet
	// Context holds the address of the abi.Context. It is the operand for ir.Context.
	Context Reg
	// Pins has the registers of a Handler, in which they are not allocatable.
	Pins [ir.NumPins]Reg
	// Arguments has the registers of Param, Pass and Result. At least MinRegisters of Words are not among them.
	Arguments [2 * abi.RegisterArgs]Reg
	// SwapWord and SwapFloat are not allocatable. They break cycles of moves, so
	// a move must leave them alone unless they are its destination.
	SwapWord, SwapFloat Reg
	// TwoAddress says that a result is best put in the register of the first
	// argument, and worst in that of the second unless the operation commutes.
	TwoAddress bool
	// Accepts says what each argument of v may be besides a register. It is not
	// asked about phis.
	Accepts func(v *ir.Value) [MaxArgs]Accept
}

// MaxArgs is the most arguments that a value other than a phi has. One operation
// may need that many registers at once, hence MinRegisters.
const (
	MaxArgs      = 4
	MinRegisters = MaxArgs
)

// An Accept is a set of the kinds of Operand that an argument may be.
type Accept uint8

const (
	// AcceptConst takes the argument as a Const, if it is a constant. Any other
	// constant is put in a register, ahead of the loop if there is room. A float may come in a register anyway.
	AcceptConst Accept = 1 << iota
	// AcceptSlot takes the argument as a Slot, if it is in no register.
	AcceptSlot
	// AcceptLoad takes the argument as Memory, if it is a load that nothing else
	// needs. At most one argument is folded so, and none of a Select.
	AcceptLoad
)

// A Kind is a sort of Operand.
type Kind uint8

const (
	None     Kind = iota
	Register      // Reg
	Const         // the word, or the bits of the float, Imm
	Slot          // the 8 bytes at SP+Imm
	Memory        // the Size bytes at Reg+Index<<Scale+Imm; Index may be NoReg, and Imm fits 32 bits
)

// An Operand says where an argument or a result is.
type Operand struct {
	Kind       Kind
	Reg, Index Reg
	Size       uint8
	Scale      uint8
	Imm        int64
}

// InRegister returns the operand for r.
func InRegister(r Reg) Operand { return Operand{Kind: Register, Reg: r} }

// Is reports whether o is the register r.
func (o Operand) Is(r Reg) bool { return o.Kind == Register && o.Reg == r }

// Uses reports whether reading o reads r.
func (o Operand) Uses(r Reg) bool {
	return o.Is(r) || o.Kind == Memory && (o.Reg == r || o.Index == r)
}

func (o Operand) String() string {
	switch {
	case o.Kind == Register:
		return o.Reg.String()
	case o.Kind == Const:
		return fmt.Sprintf("$%d", o.Imm)
	case o.Kind == Slot:
		return fmt.Sprintf("[sp+%d]", o.Imm)
	case o.Kind == Memory && o.Index != NoReg:
		return fmt.Sprintf("[%v+%v%+d]", o.Reg, o.Index, o.Imm)
	case o.Kind == Memory:
		return fmt.Sprintf("[%v%+d]", o.Reg, o.Imm)
	}
	return "none"
}

// An Instr is a value with the places of its arguments and result, or a move.
type Instr struct {
	// Value is the operation. For a move it is the value that is moved.
	Value *ir.Value
	// Args matches Value.Args. A move has its source in Args[0].
	Args [MaxArgs]Operand
	// Dst is a Register, which may be one that any argument uses too. It is None
	// if there is no result, or if that of a Call, Switch or Alloc is not needed.
	// That of a move may be a Slot.
	Dst    Operand
	IsMove bool
	// LiveRegisters lists, for a Value with a frame state, registers that hold values of frame states.
	// The other values of its frame state are constants or in their spill slots.
	LiveRegisters []LiveRegister
}

// A LiveRegister says that a register holds a value.
type LiveRegister struct {
	Value    *ir.Value
	Register uint8 // the index in abi.Context.Registers
}

// pinned returns the register of v, which is an ir.Context.
func (m *Machine) pinned(v *ir.Value) Reg {
	if ir.Pin(v.Aux) == ir.PinContext {
		return m.Context
	}
	return m.Pins[v.Aux]
}
