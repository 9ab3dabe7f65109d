// Package stackmap describes optimized frames in the interpreter's terms. The
// collector, tracebacks, the debug library and deoptimization all read it.
//
// Go sees an optimized frame only at a safepoint: a call, a poll or a failed guard. It
// finds the Safepoint by the return address. That has a FrameState, which lists the
// interpreter's live registers and named variables for each inlined frame. Those are
// also all the references that the collector needs: optimized code only keeps what the
// interpreter could load again from them.
//
// Few safepoints are ever met, so a Code keeps its maps encoded, and decodes one when it
// is asked for. encoding.go has the format.
package stackmap

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Code is optimized code with its maps.
type Code struct {
	object.Code
	// Errors counts the instructions that it has left to the interpreter, mostly to raise an error.
	Errors atomic.Int64
	// Pinned holds what the instructions have the address of.
	Pinned    Pinned
	LineTable *LineTable // if it is Instrumented

	maps    encoded
	decoded decodedCache
}

// Pinned keeps shared Go objects alive for the code that embeds them.
type Pinned struct {
	Protos []*object.Proto
	// ByteSets has a table for each set of a pattern, with 1 for its bytes.
	ByteSets []*[256]byte
	// Strings has the text between the conversions of formats.
	Strings []*object.String
}

// A Location says where one word, a tag or a payload, is at a Safepoint. Its low two bits
// are its kind, and the rest a number. The zero Location is the constant 0.
type Location uint32

const (
	immediate  Location = iota // the number is the word
	inSlot                     // it counts words from SP
	inRegister                 // it is an index in abi.Context.Registers, where the slow path has saved it
	inPool                     // it is an index in the Code's constants

	kindBits = 2
)

// Slot returns the Location at an offset from SP, which is a multiple of 8.
func Slot(offset int) Location { return Location(offset/8)<<kindBits | inSlot }

// Register returns the Location of a machine register.
func Register(r uint8) Location { return Location(r)<<kindBits | inRegister }

func (l Location) kind() Location  { return l & (1<<kindBits - 1) }
func (l Location) number() uintptr { return uintptr(l >> kindBits) }

// A Safepoint is a machine pc at which Go can look at the frame.
type Safepoint struct {
	Code   *Code
	Offset int
	State  *FrameState

	roots roots
	cache *decodedSafepoints // which must last as long as any Safepoint in it
}

// Values is a list of Lua values, each a tag and then a payload.
type Values []Location

// Len returns the number of Lua values.
func (v Values) Len() int { return len(v) / 2 }

// TagVirtual marks a value that is an Object. Its payload is the ObjectID.
const TagVirtual object.Tag = 14

// A FrameState is the interpreter's state at a Safepoint.
type FrameState struct {
	Frame   *VirtualFrame // the innermost
	Objects []*Object
	// After is false if the interpreter must execute the instruction of Frame. It
	// is true if that has made a call, which is running or has returned Open.
	After bool
	Open  *Open // or nil
	// LandingPad is set for a call after which the code tests for abi.Thrown, and then goes on as
	// if the innermost pcall or xpcall among the frames had caught the error.
	LandingPad bool
	// Steps have been taken but not yet charged.
	Steps int32

	// Reason and Age say which speculation a guard checks, and SpeculatedAt where it was made.
	Reason       feedback.Reason
	Age          feedback.Age
	SpeculatedAt Position
}

// A Position is an instruction of a function.
type Position struct {
	Proto *object.Proto
	PC    bytecode.PC
}

// Name returns how traces and listings refer to a function, as in "mod.lua:12".
func Name(p *object.Proto) string {
	if p.IsBuiltin {
		return "[Go]"
	}
	return fmt.Sprintf("%s:%d", bytecode.ShortSource(p.Source.Source), p.Source.LineDefined)
}

// Line returns the source line of p, or -1.
func (p Position) Line() int {
	if p.Proto.IsBuiltin {
		return -1
	}
	return p.Proto.Source.Line(p.PC)
}

// Live returns the registers that the interpreter needs to resume before the
// instruction at p, or after the call that it has made. A builtin has none.
func (p Position) Live(after bool) bytecode.RegSet {
	switch {
	case p.Proto.IsBuiltin:
		return bytecode.RegSet{}
	case after:
		return p.Proto.Liveness().Across(p.PC)
	}
	return p.Proto.Liveness().Before(p.PC)
}

// A VirtualFrame is a Lua function's frame, or that of an inlined builtin such as pcall.
type VirtualFrame struct {
	Parent *VirtualFrame // the frame that it was inlined into
	Position
	// Values has the closure, the count word of the call, the Registers, and then
	// the variable arguments, or a builtin's arguments. Other registers are dead.
	// To-be-closed variables are among the registers, as Proto's Variables say.
	Values Values
	// After is set if the instruction has made its call, as it has in all outer frames.
	After bool
	// StackVarArgs is set if the variable arguments are in the machine frame instead.
	StackVarArgs bool
}

// Registers returns the Lua registers that f has values for.
func (f *VirtualFrame) Registers() bytecode.RegSet { return f.Live(f.After) }

// IndexOf returns the index in Values of register r, if that is live.
func (f *VirtualFrame) IndexOf(r bytecode.Reg) (i int, ok bool) {
	for live := range f.Registers().All() {
		if live == r {
			return FirstRegisterValue + i, true
		}
		i++
	}
	return 0, false
}

// Visible returns f, or if a script's author does not know of it, the nearest frame
// that it was inlined into.
func (f *VirtualFrame) Visible() *VirtualFrame {
	for f.Parent != nil && (f.Proto.IsBuiltin || f.Proto.Hidden) {
		f = f.Parent
	}
	return f
}

// Indexes in Frame.Values.
const (
	ClosureValue = iota
	CountValue
	FirstRegisterValue
)

// A Tail says where the rest of a list of open values is.
type Tail uint8

const (
	NoTail Tail = iota
	// TransferTail values are as a return leaves them: in the transfer area, but for the first.
	// Open.Values ends with that one, and then with their number.
	TransferTail
	// VarArgTail values are the machine frame's variable arguments.
	VarArgTail
)

// Open is the open values, or the results of a call.
type Open struct {
	Values Values
	Tail   Tail
}

// An ObjectID names a virtual object: one that escape analysis did not allocate.
type ObjectID int32

// An ObjectKind says how to make an Object from its values.
type ObjectKind uint8

const (
	// Materialized: it has escaped since, and is its one value.
	Materialized ObjectKind = iota
	// VirtualTable: the metatable or nil, the slots of Shape, and the array part.
	VirtualTable
	// VirtualClosure: the boxes of a closure of Proto.
	VirtualClosure
	// VirtualBox: the variable.
	VirtualBox
	// VirtualView: the values below.
	VirtualView
	// VirtualCopy: a view that embeds its value, with the values further below.
	VirtualCopy
	// VirtualText: the values below. It is a Go string that has not been copied.
	VirtualText
	// VirtualOrphan: a view whose place has been overwritten, with the values of a VirtualCopy.
	VirtualOrphan
)

// The values of a VirtualView are the fields of an object.VirtualView, all integers but
// for the owner, and then the view itself if it has been materialized before, or nil.
const (
	ViewClass = iota
	ViewAddr
	ViewOwner
	ViewBaseClass
	ViewBaseAddr
	ViewIndex
	ViewMade
)

// The values of a VirtualText are its address and length, and an object from which Go's
// collector can reach it.
const (
	TextData = iota
	TextLen
	TextOwner
)

// The values of a VirtualCopy.
const (
	CopyClass     = iota // its address, as an integer
	CopyZone             // what keeps the Location of a time, or nil
	FirstCopyPart        // the payloads from here on are the parts of the Go value
)

// OrphanMade is where a VirtualOrphan has the view itself if that exists. Its parts count only
// if this is nil.
const OrphanMade = CopyZone

// An Object is the contents, at some Safepoints, of an object that was not allocated.
type Object struct {
	ID     ObjectID
	Kind   ObjectKind
	Shape  *object.Shape
	Proto  *object.Proto
	Values Values
}

// A Reader reads one optimized frame.
type Reader struct {
	Safepoint *Safepoint
	SP        uintptr
	// Registers is what the slow path saved, if the frame is in one.
	Registers *[64]uint64
}

func (r Reader) word(l Location) uint64 {
	switch n := l.number(); l.kind() {
	case immediate:
		return uint64(n)
	case inSlot:
		return *heap.At[uint64](r.SP + 8*n)
	case inRegister:
		return r.Registers[n]
	default:
		return uint64(r.Safepoint.Code.maps.constants[n])
	}
}

// Value returns value i of a list. It may have TagVirtual.
func (r Reader) Value(list Values, i int) object.Value {
	return object.Value{Tag: object.Tag(r.word(list[2*i])), Bits: r.word(list[2*i+1])}
}

// Object returns the object that a value with TagVirtual stands for.
func (r Reader) Object(v object.Value) *Object {
	objects := r.Safepoint.State.Objects
	return objects[slices.IndexFunc(objects, func(o *Object) bool { return o.ID == ObjectID(v.Bits) })]
}

// Resolve is Value, but it looks through an object that has been Materialized.
func (r Reader) Resolve(list Values, i int) object.Value {
	v := r.Value(list, i)
	if v.Tag == TagVirtual && r.Object(v).Kind == Materialized {
		return r.Value(r.Object(v).Values, 0)
	}
	return v
}

// StackVarArgs returns the variable arguments in the machine frame.
func (r Reader) StackVarArgs() []object.Value {
	if !r.Safepoint.Code.Proto.IsVararg {
		return nil
	}
	return heap.Slice[object.Value](r.SP+r.Safepoint.Code.FrameSize-object.FrameFooter, *heap.At[int](r.SP))
}

// Size returns the size of the machine frame.
func (r Reader) Size() uintptr {
	return r.Safepoint.Code.FrameSize + uintptr(len(r.StackVarArgs()))*object.ValueSize
}
