package object

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Proto is a function as an Engine runs it: bytecode linked with its constants,
// feedback and machine code. All States share it. A function written in Go has a
// Proto too, without Source.
type Proto struct {
	// Entry is where machine code calls the function: its optimized code, or the
	// stub that has Go run it.
	Entry atomic.Uintptr
	// Code is the optimized code that Entry points to, or nil.
	Code atomic.Pointer[Code]

	Start     uintptr // of Instrs
	FrameSize uintptr // of an interpreter frame without variable arguments
	Params    uint8
	IsVararg  bool
	IsBuiltin bool
	// HasClosing is set if some variable may have to be closed.
	HasClosing bool
	// Hidden functions are part of the implementation. Tracebacks skip their frames.
	Hidden bool

	Source    *bytecode.Proto
	Unit      *Unit
	Instrs    []Instr
	Constants []Value
	Templates []Template
	Protos    []*Proto
	// Parent is the function around it, if any, and MadeAt the Closure instruction there.
	Parent *Proto
	MadeAt bytecode.PC
	// Depth is the number of functions around it, and Origins has for each upvalue
	// the variable that it stands for.
	Depth   int
	Origins []Origin

	// SortCopy is a private copy of a library function written in Lua, whose
	// feedback is about this function alone, as table.sort has for a comparator.
	SortCopy atomic.Pointer[Unit]

	liveness atomic.Pointer[bytecode.Liveness]

	// BreakpointBit is 0 until some State has had a breakpoint in the function. From then
	// on its machine code, inlined or not, runs only while abi.Context.TraceMask lacks it.
	BreakpointBit      atomic.Uint64
	withoutBreakpoints dependents

	// Heat counts calls until the function is optimized.
	Heat    atomic.Int32
	History History
}

// An Origin names a captured variable within a Unit, by the depth of its function
// and its register. Unless the unit is UpvaluesMutable, boxes of different origins differ.
type Origin struct {
	Depth int
	Reg   bytecode.Reg
}

// History is what the optimizer remembers of a function between compilations.
type History struct {
	// Busy is set while a compilation is queued or running, and for good once the
	// function is declined.
	Busy         atomic.Bool
	Compilations atomic.Int32
	Deopts       atomic.Int32 // pieces of code invalidated or replaced
	// Declined is why the function cannot be compiled, once that is known.
	Declined atomic.Pointer[error]

	mu sync.Mutex
	// codes keeps all the function's machine code, since a suspended frame of any
	// State may use it. Compilations are bounded.
	codes []*Code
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

// An Instr is an instruction with what the interpreter needs at hand to run it.
type Instr struct {
	// D of a jump is the distance to its target in bytes.
	bytecode.Instr
	Seen atomic.Uint32 // a feedback.Seen
	// Aux is the tag of a constant operand, the heat of a Loop or ForLoop, the
	// Sizes of a NewTable, or the Count of an instruction that makes open values.
	Aux atomic.Uint32
	// Word is the payload of a constant operand, the FieldCache of a field access,
	// or the Proto that a call last went to.
	Word  atomic.Uint64
	cache atomic.Pointer[InlineCache]
}

// InstrSize is the size of an Instr.
const InstrSize = unsafe.Sizeof(Instr{})

// See records that the instruction has met s.
func (in *Instr) See(s feedback.Seen) {
	if in.Seen.Load()&uint32(s) != uint32(s) {
		in.Seen.Or(uint32(s))
	}
}

// Seen returns t as feedback.
func (t Tag) Seen() feedback.Seen { return 1 << feedback.TagShift << (t & 15) }

// Constant returns the constant operand of a LoadK, or of arithmetic or a comparison.
func (in *Instr) Constant() Value { return Value{in.Word.Load(), Tag(in.Aux.Load())} }

// A Count is the number of open values that an instruction has made, plus 1.
type Count uint32

// ManyCounts is the Count of an instruction that has made different numbers.
const ManyCounts Count = 1 << 31

// SeeCount records that the instruction has made n open values.
func (in *Instr) SeeCount(n int) {
	if old := Count(in.Aux.Load()); old != Count(n+1) && old != ManyCounts && !in.Aux.CompareAndSwap(0, uint32(n+1)) {
		in.Aux.Store(uint32(ManyCounts))
	}
}

// Sizes is what the tables of a constructor have grown to, as far as that is
// worth allocating at once.
type Sizes uint32

// MakeSizes packs the numbers of list items and of string keys.
func MakeSizes(items, fields int) Sizes { return Sizes(items<<8 | fields) }

func (s Sizes) Items() int  { return int(s >> 8) }
func (s Sizes) Fields() int { return int(s & 0xff) }

// A FieldCache is the interpreter's monomorphic cache: a shape, the byte offset of
// the key's slot, and for a store the tags that need no look at the guard.
type FieldCache uint64

// MakeFieldCache returns the cache for the field f of the shape id.
func MakeFieldCache(id ShapeID, f *Field) FieldCache {
	return FieldCache(id) | FieldCache(f.Unguarded.Load())<<16 | FieldCache(f.Slot)*ValueSize<<32
}

func (c FieldCache) Shape() ShapeID    { return ShapeID(c) }
func (c FieldCache) Unguarded() TagSet { return TagSet(c >> 16) }
func (c FieldCache) Offset() uintptr   { return uintptr(c >> 32) }

// An InlineCache is the inline cache of an instruction.
type InlineCache struct {
	// Paths holds the ways that a key or a metamethod was looked up.
	Paths feedback.Cache[Path]
	// Targets holds the functions called, also as metamethods.
	Targets feedback.Cache[Target]
	// Protected holds the functions that a call of pcall or xpcall passed on to.
	Protected feedback.Cache[Target]
	// Classes holds the classes of the views that were indexed, measured or iterated.
	Classes feedback.Cache[*Class]
	// ArgTags holds the TagSets of the first arguments of a builtin.
	ArgTags  [3]atomic.Uint32
	Failures feedback.Failures
	// OSR is the code that enters at the target of this Loop or ForLoop.
	OSR atomic.Pointer[Code]
}

// Cache returns the instruction's inline cache, which it makes if need be.
func (in *Instr) Cache() *InlineCache {
	if in.cache.Load() == nil {
		in.cache.CompareAndSwap(nil, new(InlineCache))
	}
	return in.cache.Load()
}

// Age returns how much the instruction has learnt.
func (in *Instr) Age() feedback.Age {
	age := bits.OnesCount32(in.Seen.Load())
	if in.Op == bytecode.Call || in.Op == bytecode.TailCall || in.Op == bytecode.VarArg {
		if count := Count(in.Aux.Load()); count == ManyCounts {
			age += 2
		} else if count != 0 {
			age++
		}
	}
	if site := in.cache.Load(); site != nil {
		age += site.Paths.Size() + site.Targets.Size() + site.Protected.Size() + site.Classes.Size()
		for i := range site.ArgTags {
			age += bits.OnesCount32(site.ArgTags[i].Load())
		}
	}
	return feedback.Age(age)
}

// CacheIfAny returns the instruction's inline cache, or nil.
func (in *Instr) CacheIfAny() *InlineCache { return in.cache.Load() }

// A Path is the shapes that a lookup went through: that of a table, of its
// metatable, of the table in its __index, and so on, for as far as it had to go.
// NoShape is a missing metatable, or in the first place a string. The path to the
// metamethod of an operator is the index of the operand and its metatable's shape.
type Path struct {
	Len    uint8
	Shapes [11]ShapeID
}

// A Target is a function that a site has called.
type Target struct {
	Proto *Proto
	// Via is the shape of the metatable whose __call it is, or NoShape.
	Via ShapeID
}

// A Template is a linked bytecode.Template.
type Template struct {
	Keys  []*String // the string keys, in order
	Items int       // the number of positional items
	// Shape has Keys. It is nil until the first table is made, and while a limit refuses it.
	Shape atomic.Pointer[Shape]
}

// Code is one piece of optimized code.
type Code struct {
	// Invalid is set when the code must not be entered or returned into any more.
	Invalid   atomic.Bool
	Entry     uintptr
	Size      int // in bytes, roughly if it is Instrumented
	FrameSize uintptr
	Proto     *Proto
	// Loop is the back edge at which the code is entered, or nil for a call.
	Loop *Instr
	// WithoutBreakpoints lists the functions in the code that had no BreakpointBit, until Install.
	WithoutBreakpoints []*Proto
	// Instrumented code tells a profiler which line it is at.
	Instrumented bool

	variant *Code // guarded by the History
}

// Invalidate withdraws c. Frames that use it find out when a call returns to them.
func (c *Code) Invalidate() {
	h := &c.Proto.History
	h.mu.Lock()
	defer h.mu.Unlock()
	c.Invalid.Store(true)
	if !c.place().CompareAndSwap(c, nil) {
		return
	}
	h.Deopts.Add(1)
	if c.Loop != nil {
		c.Loop.Aux.Store(0)
	} else {
		c.Proto.Entry.Store(c.Proto.Unit.callStub)
		c.Proto.Heat.Store(0)
	}
}

func (c *Code) publish() {
	h := &c.Proto.History
	h.mu.Lock()
	defer h.mu.Unlock()
	h.codes = append(h.codes, c)
	if old := c.place().Swap(c); old != nil && c.Instrumented && !old.Instrumented {
		c.variant, old.variant = old, c
	} else if old != nil {
		h.Deopts.Add(1)
	}
	if c.Loop == nil {
		c.Proto.Entry.Store(c.Entry)
	}
}

// place is where the interpreter looks for c.
func (c *Code) place() *atomic.Pointer[Code] {
	if c.Loop != nil {
		return &c.Loop.Cache().OSR
	}
	return &c.Proto.Code
}

// Current reports whether c is the code that its function or loop is entered by.
func (c *Code) Current() bool { return c.place().Load() == c }

// InstrAt returns the instruction at addr.
func InstrAt(addr uintptr) *Instr { return heap.At[Instr](addr) }
