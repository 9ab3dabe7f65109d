// Package ir defines the optimizer's SSA form.
//
// The form is low-level: Lua's meaning is settled when it is built. A Lua value
// is two SSA values, a tag and a payload, and a value of known type has a constant
// tag, so unboxed numbers need no operations of their own.
package ir

import (
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/arena"
)

// A Type is the register class of a Value.
type Type uint8

const (
	Void  Type = iota
	Word       // a 64-bit integer or an address
	Float      // a 64-bit float
)

// An ID numbers the values, or the blocks, of a Func from 0.
type ID int32

// A Value is an instruction and its result.
type Value struct {
	ID   ID
	Op   Op
	Type Type
	Cond Cond
	// Scale is, for a load or a store with an index, how far that is shifted left. If it is
	// not 0, then it is at most MaxScale, and Aux is within MaxScaledOffset.
	Scale uint8
	// Memory is, for a load, the version of the memory that it reads. Two loads
	// with equal Op, Args, Aux and Memory give the same result, provided that one
	// dominates the other. A load with Volatile equals no other.
	Memory Version
	Region Region
	Aux    int64
	Args   []*Value
	// Block is nil for Const, ConstFloat and Context, which stand in no block and
	// may be used anywhere.
	Block *Block
	State *FrameState
}

// The limits of a scaled address, which any CPU can then form in two instructions.
const (
	MaxScale        = 3
	MaxScaledOffset = 255
)

// A Region is the kind of memory that a load or a store touches. A store to one of the named
// regions changes no other.
type Region uint8

const (
	Anywhere Region = iota
	Elements        // the payloads of an array part, and numbers in Go memory
	Tags            // the tags of an array part
	Lengths         // the length of an array part
)

// A Version names the contents of a part of memory between two writes.
type Version int32

const (
	// Volatile is the zero Version, for memory that is not tracked.
	Volatile Version = iota
	// Immutable is the Version of memory that never changes once it can be read.
	Immutable

	// Acquire is like Volatile, for an aligned word that another thread may write: no
	// later load is satisfied before this one. docs/platforms.md says when that matters.
	Acquire Version = -1
)

// A Block is a basic block. Its phis come first in Values, and its last value is
// its only terminator.
type Block struct {
	ID     ID
	Values []*Value
	// Preds is in the order of the arguments of the phis. Succs is [then, else]
	// after a Branch. No block stands twice in either.
	Preds, Succs []*Block
	// Cold marks a block that should rarely run. So is one whose predecessors all are.
	Cold bool
	// Brief marks the header of a loop whose few iterations repay neither padding nor spills.
	Brief bool
}

// A Kind is the convention by which a Func is entered.
type Kind uint8

const (
	// Function is a Lua function. Its prologue charges one step and checks fuel
	// and stack; if either is short it undoes the charge and jumps to Stubs.Call.
	// It then sets missing arguments, up to Params, to nil in the transfer area.
	// If IsVararg, it copies the arguments after those into the frame. If not, the
	// abi.RegisterArgs are to be had only by Param.
	Function Kind = iota
	// OSR is a Function that Go alone enters, after making room for its frame. Its
	// prologue neither charges nor checks.
	OSR
	// SharedRoutine is the target of a Routine. It makes no frame, keeps all
	// allocatable registers, and has no value with a frame state and no Helper, Routine,
	// Alloc, Barrier or Cycles. Its Return has no argument.
	SharedRoutine
	// Handler is a piece of the generated interpreter, which is entered by a Dispatch. It makes
	// no frame, spills to Context.Registers, and calls nothing. Its Return and TailCall
	// use the return address at PinFrame.
	Handler
	// EntryHandler is a Handler that is entered as a Function is. Of the Pins, it must set
	// PinPC and PinTable itself.
	EntryHandler
)

// IsHandler reports whether k is Handler or EntryHandler.
func (k Kind) IsHandler() bool { return k >= Handler }

// A Pin is a register that keeps its meaning from one Handler to the next. The passes do not
// know that SetPin changes one, so those that share or move values must not run on a Handler.
type Pin uint8

const (
	PinContext Pin = iota // the abi.Context
	PinFuel
	PinFrame // SP less 8, which is where the return address is
	PinPC    // the instruction
	PinTable // the addresses of the Handlers
	NumPins
)

// A Func is a reducible control-flow graph. Blocks[0] is its entry.
type Func struct {
	Name     string
	Kind     Kind
	Params   int
	IsVararg bool
	// IsCallee is set for an EntryHandler that stands in for a Function, and so has its two entries.
	IsCallee bool
	Blocks   []*Block
	Kernels  []*Kernel

	// Scratch is for tables about the function that may last as long as it does.
	Scratch arena.Scratch

	numValues, numBlocks ID
	values               arena.Arena[Value]
	lists                arena.Arena[*Value]
	blocks               arena.Arena[Block]
	edges                arena.Arena[*Block]
	envs                 arena.Arena[frameEnv]
	states               arena.Arena[mappedState]
	small                [64]*Value // the commonest constants
	consts, floats       map[int64]*Value
	pins                 [NumPins]*Value
}

// An Env is a group of values that a stack map must be able to find: those of one
// interpreter frame, of one virtual object, or the open values. Many frame states share it.
type Env struct {
	// Parent is the frame of the caller, if this is an inlined frame.
	Parent *Env
	// Values need not be in registers, and may be constants.
	Values []*Value

	// One of these is the part of the stack map that the Env becomes, complete but
	// for its Values. Passes and back ends do not look at them, and tests set none.
	FrameMap  *stackmap.VirtualFrame
	ObjectMap *stackmap.Object
	OpenMap   *stackmap.Open

	// Index is for a pass to find its own record of the Env by.
	Index int32
}

// MapValues returns the list of the stack map that is to name e.Values, or nil.
func (e *Env) MapValues() *stackmap.Values {
	switch {
	case e.FrameMap != nil:
		return &e.FrameMap.Values
	case e.ObjectMap != nil:
		return &e.ObjectMap.Values
	case e.OpenMap != nil:
		return &e.OpenMap.Values
	}
	return nil
}

// A FrameState is what the interpreter needs to take over at an instruction. Each value
// in it is used by that instruction, and for a Call or a Switch also after it.
type FrameState struct {
	Frame  *Env   // the innermost frame
	Others []*Env // these have no Parent
	// Map is the stack map that it becomes. Only tests leave it nil.
	Map *stackmap.FrameState
}

// Envs yields every Env of s: the frames, innermost first, then the others.
func (s *FrameState) Envs(yield func(*Env) bool) {
	for e := s.Frame; e != nil; e = e.Parent {
		if !yield(e) {
			return
		}
	}
	for _, e := range s.Others {
		if !yield(e) {
			return
		}
	}
}

// NumValues returns a bound on the IDs of f's values.
func (f *Func) NumValues() int { return int(f.numValues) }

// NumBlocks returns a bound on the IDs of f's blocks.
func (f *Func) NumBlocks() int { return int(f.numBlocks) }

var (
	valuePool arena.Pool[Value]
	listPool  arena.Pool[*Value]
	blockPool arena.Pool[Block]
	edgePool  arena.Pool[*Block]
	envPool   arena.Pool[frameEnv]
	statePool arena.Pool[mappedState]
)

type frameEnv struct {
	env    Env
	layout stackmap.VirtualFrame
}

type mappedState struct {
	state  FrameState
	layout stackmap.FrameState
}

// NewFrameEnv returns an Env that has only a FrameMap, and lasts as long as f.
func (f *Func) NewFrameEnv(layout stackmap.VirtualFrame) *Env {
	f.envs.Pool = &envPool
	e := f.envs.New()
	e.layout, e.env.FrameMap = layout, &e.layout
	return &e.env
}

// NewFrameState returns a FrameState that lasts as long as f.
func (f *Func) NewFrameState(frame *Env, layout stackmap.FrameState) *FrameState {
	f.states.Pool = &statePool
	s := f.states.New()
	s.layout, s.state.Frame, s.state.Map = layout, frame, &s.layout
	return &s.state
}

// NewList returns room for n values that lasts as long as f.
func (f *Func) NewList(n int) []*Value {
	f.lists.Pool = &listPool
	return f.lists.Make(n)
}

// Release lets other Funcs reuse f's memory. Nothing of f may be used afterwards.
func (f *Func) Release() {
	f.values.Release()
	f.lists.Release()
	f.blocks.Release()
	f.edges.Release()
	f.envs.Release()
	f.states.Release()
	f.Scratch.Release()
}

// NewBlock adds an empty block to f.
func (f *Func) NewBlock() *Block {
	f.blocks.Pool, f.edges.Pool = &blockPool, &edgePool
	b := f.blocks.New()
	b.ID, b.Values, b.Preds, b.Succs = f.numBlocks, f.NewList(4)[:0], f.edges.Make(2)[:0], f.edges.Make(2)[:0]
	f.numBlocks++
	f.Blocks = append(f.Blocks, b)
	return b
}

// NewValue returns a value that stands in no block yet. It copies args.
func (f *Func) NewValue(op Op, t Type, aux int64, args ...*Value) *Value {
	f.values.Pool = &valuePool
	v := f.values.New()
	v.ID, v.Op, v.Type, v.Aux, v.Args = f.numValues, op, t, aux, f.NewList(len(args))
	copy(v.Args, args)
	f.numValues++
	return v
}

// Const returns f's one value for the integer n.
func (f *Func) Const(n int64) *Value {
	if uint64(n) >= uint64(len(f.small)) {
		return f.constant(&f.consts, Const, Word, n)
	}
	if f.small[n] == nil {
		f.small[n] = f.NewValue(Const, Word, n)
	}
	return f.small[n]
}

// ConstFloat returns f's one value for the float with the given bits.
func (f *Func) ConstFloat(bits uint64) *Value {
	return f.constant(&f.floats, ConstFloat, Float, int64(bits))
}

func (f *Func) constant(known *map[int64]*Value, op Op, t Type, aux int64) *Value {
	v := (*known)[aux]
	if v == nil {
		if *known == nil {
			*known = make(map[int64]*Value)
		}
		v = f.NewValue(op, t, aux)
		(*known)[aux] = v
	}
	return v
}

// Context returns f's one value for the address of the abi.Context.
func (f *Func) Context() *Value { return f.Pin(PinContext) }

// Pin returns f's one value for what the register p holds at each use.
func (f *Func) Pin(p Pin) *Value {
	if f.pins[p] == nil {
		f.pins[p] = f.NewValue(Context, Word, int64(p))
	}
	return f.pins[p]
}

// Append puts v at the end of b and returns it.
func (b *Block) Append(v *Value) *Value {
	v.Block = b
	b.Values = append(b.Values, v)
	return v
}

// Reserve gives b room for n more values, without Go's allocator if they are few.
func (f *Func) Reserve(b *Block, n int) {
	if have := len(b.Values); have+n > cap(b.Values) {
		b.Values = append(f.NewList(max(have+n, 3*have))[:0], b.Values...)
	}
}

// Link adds an edge from b to succ.
func (b *Block) Link(succ *Block) {
	b.Succs = append(b.Succs, succ)
	succ.Preds = append(succ.Preds, b)
}

// Terminator returns the last value of a finished block.
func (b *Block) Terminator() *Value { return b.Values[len(b.Values)-1] }

// IsConst reports whether v is an integer or float constant.
func (v *Value) IsConst() bool { return v.Op == Const || v.Op == ConstFloat }
