package object

import (
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
)

// A Proto is a function as an Engine runs it: bytecode linked with its constants,
// feedback and machine code. All States share it. A function written in Go has a
// Proto too, without Source.
type Proto struct {
	// Entry is where machine code calls the function: its optimized code, or the
	// stub that has Go run it. RegisterEntry is the second entry of the same. Only SetEntry sets them.
	Entry, RegisterEntry atomic.Uintptr
	// Code is the optimized code that Entry points to, or nil.
	Code atomic.Pointer[Code]

	Start     uintptr // of Instrs
	FrameSize uintptr // of an interpreter frame without variable arguments
	Params    uint8
	IsVararg  bool
	IsBuiltin bool
	// IsPlain is set for a Lua function that is neither a vararg function nor a LongFunction.
	IsPlain bool
	// HasClosing is set if some variable may have to be closed.
	HasClosing bool
	// Hidden functions are part of the implementation. Tracebacks skip their frames.
	Hidden bool
	// linked is set by Link. Before that, Start, HasClosing and the slices must not be read.
	linked atomic.Bool

	Source    *bytecode.Proto
	Unit      *Unit
	Instrs    []Instr
	Constants []Value
	Templates []Template
	Protos    []*Proto
	// Parent is the function around it, if any, and MadeAt the Closure instruction there.
	Parent *Proto
	MadeAt bytecode.PC
	// Depth is the number of functions around it, and UpvalueIDs has for each upvalue
	// the variable that it stands for.
	Depth      int
	UpvalueIDs []VariableID

	// SortCopy is a private copy of table.sort, which is written in Lua, for when this
	// function is the comparator. Its feedback is about this comparator alone.
	SortCopy atomic.Pointer[Unit]

	liveness    atomic.Pointer[bytecode.Liveness]
	fieldCaches fieldCaches

	// BreakpointBit is 0 until some State has had a breakpoint in the function. From then
	// on its machine code, inlined or not, runs only while abi.Context.TraceMask lacks it.
	BreakpointBit      atomic.Uint64
	withoutBreakpoints dependents

	// Heat counts calls until the function is optimized.
	Heat    atomic.Int32
	History feedback.History

	// codeMu orders the changes to Entry, Code and the OSR code of the function's loops.
	codeMu sync.Mutex
	// codes keeps the function's machine code while a frame of any State may use it.
	codes []*Code
}

// SetEntry has machine code call p at entry. A caller reads only one of the two words, so
// they need not change at once.
func (p *Proto) SetEntry(entry uintptr) {
	p.Entry.Store(entry)
	p.RegisterEntry.Store(entry + abi.RegisterEntry)
}

// A VariableID names a captured variable within a Unit, by the depth of its function
// and its register. Boxes of different origins differ, unless Unit.UpvaluesMutable is set.
type VariableID struct {
	Depth int
	Reg   bytecode.Reg
}

// Liveness returns which registers matter at each instruction.
func (p *Proto) Liveness() *bytecode.Liveness {
	l := p.liveness.Load()
	if l == nil {
		l = bytecode.Analyze(p.Source)
		p.liveness.Store(l)
	}
	return l
}

// PC returns the position of the instruction at addr.
func (p *Proto) PC(addr uintptr) bytecode.PC { return bytecode.PC((addr - p.Start) / InstrSize) }

// A Template is a linked bytecode.Template.
type Template struct {
	Keys  []*String // the string keys, in order
	Items int       // the number of positional items
	// Shape has Keys. It is nil until the first table is made, and while a limit refuses it.
	Shape atomic.Pointer[Shape]
}
