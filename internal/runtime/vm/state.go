// Package vm runs Lua: the interpreter, calls, errors and coroutines, and the
// runtime calls of machine code.
//
// These files each open with how their part works:
//
//	dispatch.go    the one loop that drives both tiers
//	interpret.go   the interpreter's fast and slow paths
//	generated.go   the fast path in machine code
//	index.go       __index and __newindex
//	throw.go       errors and unwinding
//	meter.go       steps, fuel and safepoints
//	exact.go       stopping on the same step in every tier
//	pause.go       pausing a coroutine whose budget is spent
//	deterministic.go  collections that scripts see on the same step in every tier
//	memory.go      the memory limit
//	work.go        work that takes no steps
//	tiering.go     finding hot code, and entering machine code
package vm

import (
	"context"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// Value is a Lua value.
type Value = object.Value

// An Optimizer is the optimizing compiler, as the interpreter sees it.
type Optimizer interface {
	// Optimize asks for code for p, to be entered at the back edge loop, or by a
	// call if that is nil. The caller has set p.History.Busy.
	Optimize(p *object.Proto, loop *object.Instr)
	// Waiting says that hot code is being interpreted because it is Busy.
	Waiting()
	// SafepointAt returns the stack map for a return address in live code.
	SafepointAt(addr uintptr) *stackmap.Safepoint
	// CodeAt returns the live code that a return address is in.
	CodeAt(addr uintptr) *object.Code
	// Deoptimize pushes on t the interpreter frames that the optimized frame stands
	// for, and returns the open values of its State. It may overwrite the frame.
	Deoptimize(s *State, t *object.Thread, frame stackmap.Reader, why Deopt) []Value
}

// A Deopt is the cause of a deoptimization.
type Deopt struct {
	Reason feedback.Reason
	Lazy   bool
}

// An Engine is what its States share.
type Engine struct {
	Shapes *object.Shapes
	// Threshold is the number of steps that make a function or a loop hot. If it is a small share
	// of its Program, that takes up to MaxThreshold. Both are for code that repays the optimizer at
	// once. If MaxThreshold is 0, all code is taken to do so.
	Threshold, MaxThreshold int32
	Stress                  Stress
	// TraceCache, if set, hears of each inline cache that gains a case.
	TraceCache func(at stackmap.Position, cases int)
	// Published counts the code that is installed. It is also written as a function is linked, and
	// read at each runtime call. That shows the race detector an order that machine code has obeyed.
	Published atomic.Uint32
	// Epoch is the current one. The Optimizer ends it when it retires code.
	Epoch atomic.Pointer[Epoch]
	// LibraryShapes is where package stdlib keeps the shapes of its tables.
	LibraryShapes [64]atomic.Pointer[object.Shape]
	// LibrarySort is its sort for comparators that have no SortCopy.
	LibrarySort atomic.Pointer[object.Unit]
	// Modules holds what require has compiled.
	Modules ModuleCache
	// Chunks knows its Programs and modules.
	Chunks ChunkIndex

	optimizer Optimizer
	stubs     abi.Stubs
	engineSampling

	// Version is the Lua that its States run. It is set before any other use.
	Version bytecode.Version
}

// Stress makes rare events common.
type Stress struct {
	GC bool
	// Deopt, if set, returns how many deopt points a State passes before its nth
	// forced deoptimization.
	Deopt func(n uint64) int64
}

// NewEngine returns an Engine that only interprets.
func NewEngine() *Engine {
	return &Engine{Shapes: object.NewShapes(), stubs: abi.Stubs{Return: 1}}
}

// SetOptimizer makes e optimize. It must come before any other use of e.
func (e *Engine) SetOptimizer(o Optimizer, stubs abi.Stubs) {
	e.optimizer, e.stubs = o, stubs
	e.Epoch.Store(new(Epoch))
	setBuiltinEntries(stubs.Call)
}

// Link readies a compiled chunk to run in e's States.
func (e *Engine) Link(main *bytecode.Proto) *object.Unit { return e.LinkUnder(main, nil) }

// LinkUnder is Link for a chunk that takes from another's quota, unless that is nil.
func (e *Engine) LinkUnder(main *bytecode.Proto, quota *object.Quota) *object.Unit {
	return object.Link(main, object.EntryStubs{Unlinked: e.stubs.Call, Interpreted: e.stubs.Enter, Published: &e.Published}, quota)
}

// Limits bounds a State. Zero is no bound.
type Limits struct {
	Memory, Steps int64
	// DefaultSteps says that the host did not choose Steps, so a deadline lifts it.
	DefaultSteps bool
}

// An Output holds text back so as to write it in larger pieces.
type Output interface {
	// Flush writes what is held for standard output, or for all files. It runs no Lua.
	Flush(all bool)
}

// FlushStdout keeps a script's output in order with that of the host code about to run.
func (s *State) FlushStdout() {
	if s.Output != nil {
		s.Output.Flush(false)
	}
}

// Stats counts what a State has done.
type Stats struct {
	Steps, NativeSteps int64
	// SlowPaths counts the instructions that the generated interpreter has left to Go.
	SlowPaths    int64
	OSREntries   int64
	Bodies       int64 // calls of RunBody
	Yields       int64 // calls of abi.HelperYield
	PeakMemory   int64
	LongestPause int64 // in nanoseconds
	Time         int64 // likewise
}

// A State is one Lua world. One goroutine uses it at a time.
type State struct {
	Ctx abi.Context // first, so that a runtime call finds the State
	// samplePoint is the fuel at or below which the interpreter stops to poll the
	// context or to note what is hot.
	samplePoint int64
	profiling   bool
	// plainEntry is the Entry of functions that have no code.
	plainEntry uintptr
	// generated is set while the generated interpreter and optimized code may call each other,
	// unless a hook or the debugger objects.
	generated bool
	busyCalls uint32 // Engine.BusyCalls, for it
	// extraArg is what each __call adds to the count word. See abi.ReplacedShift.
	extraArg uint64

	object.Space
	Engine *Engine
	Limits Limits
	Random Generator // of math.random

	Globals  *object.Table
	Registry *object.Table
	// Private has the tables whose contents the runtime trusts. Unlike the registry it is
	// out of reach of the debug library, and a save leaves it out.
	Private  *object.Table
	Main     *object.Thread
	thread   *object.Thread
	typeMeta [object.NumTags]*object.Table
	retyped  bool // typeMeta has changed since the last Reset

	transfer []Value
	open     int     // the number of open values in transfer
	roots    []Value // held by Go code across calls
	// CallRoot is for package bind. It is kept until the host's outermost call ends.
	CallRoot Value
	// borrowed has the Go pointers that holdBorrowed has taken from machine code.
	borrowed [abi.MaxBorrowed]unsafe.Pointer
	// AtCallEnd, if set, is called once as that call ends. It may raise an error, unless the call has failed.
	AtCallEnd func(failed bool)
	probes    probePacer
	// SparseSlices counts the Go slices that have holes now. A pause waits until there are none.
	SparseSlices int
	anchors      anchors
	next         action // for the runtime call that starts a nested loop
	// These are for TryCall.
	primed, abandoned bool
	// lent is set while a leaf that may use the State has not.
	lent bool

	errorState
	meter
	callClock
	determinism
	interruptState
	hookState
	debugState
	sampling
	goStrings      goStrings
	goResults      goabi.Pointers // of the latest leaf
	resultHeaders  *resultHeaders
	samples        [16]tableSample
	sampled        bool                    // since the last Reset
	safepointCache [64]*stackmap.Safepoint // a cache by return address
	codeInUse      codeInUse
	stackCopy      []uint64 // being rebuilt, or spare
	helping        bool     // a Helper is running
	context        context.Context

	// Filters is nil until the library has searched for patterns a number of times.
	Filters *object.PatternFilters

	// Warn receives the pieces of warnings; more is set if the message continues.
	Warn func(text string, more bool)
	// Output is set while the library holds output back.
	Output Output
	// Library is nil until the standard library is opened, and Host is nil in a State
	// that only tests use.
	Library Library
	Host    Host

	sampledAt int64 // the step of the last safepoint
	// lastBorrowed has the pointers that holdBorrowed has replaced.
	lastBorrowed [abi.MaxBorrowed]unsafe.Pointer
}

// A Library is the data that the standard library keeps for a State, outside its heap.
type Library interface {
	// Save returns a function that puts the data back as it is now, any number of times.
	Save() (restore func())
}

// A Host holds objects of a State by anchors.
type Host interface {
	// FreeHandles drops the anchors that nobody can use any more, and reports whether
	// there were any. It is slow, and the last resort before ErrMemory.
	FreeHandles() bool
	// DropHandles is the same, but never declines for having looked lately.
	DropHandles() bool
	// AwaitGoCollector returns when Go's collector has run. It ends the host's call if that is cancelled first.
	AwaitGoCollector()
	// NoteFullCollection says that a script has asked for all garbage to be collected.
	NoteFullCollection()
	// Abandon closes a State whose call will not return.
	Abandon()
}

func (s *State) freeHandles() bool { return s.Host != nil && s.Host.FreeHandles() }

const (
	// MinTransfer is the number of values that the transfer area always holds.
	MinTransfer = 264
	// MaxValues is the most arguments or results that a call can have.
	MaxValues = 1_000_000
	mainStack = 1024
)

// NewState returns a State with empty globals.
func (e *Engine) NewState(limits Limits) *State {
	s := &State{Engine: e, Limits: limits, profiling: e.optimizer != nil, plainEntry: e.stubs.Enter, context: background}
	s.busyCalls = uint32(e.BusyCalls())
	s.Ctx.Stubs, s.Ctx.Cycles = e.stubs, cycleSlice
	s.Space.Init((*owner)(s), e.Shapes, &s.Ctx.Free)
	s.Poison, s.Lua51 = e.Stress.GC, e.Version == bytecode.Lua51
	if s.Is55() {
		s.extraArg = 1 << abi.ReplacedShift
	}
	s.MaxNursery = limits.Memory / 8
	s.needTransfer()
	s.Main = s.NewThread(mainStack)
	s.Main.Status = object.Active
	s.enterThread(s.Main)
	s.Globals, s.Registry, s.Private = s.NewTable(0, 0), s.NewTable(0, 4), s.NewTable(0, 0)
	s.rearmStress()
	s.aim()
	return s
}

// Free gives up the memory of a State that has been closed, and that nothing will use again.
func (s *State) Free() {
	s.Heap.Close()
	s.ReleaseTransfer()
}

// Thread returns the running coroutine.
func (s *State) Thread() *object.Thread { return s.thread }

// Context returns the context of the host's innermost call.
func (s *State) Context() context.Context { return s.context }

// metaOf returns the address of v's metatable, or 0.
func (s *State) metaOf(v Value) uintptr {
	switch v.Tag {
	case object.TagTable:
		return v.Table().Meta
	case object.TagUserdata:
		return v.Userdata().Meta
	}
	return heap.AddressOf(s.typeMeta[v.Tag])
}

// Metatable returns v's metatable, or nil.
func (s *State) Metatable(v Value) *object.Table { return heap.At[object.Table](s.metaOf(v)) }

// Metamethod returns the field e of v's metatable, or nil.
func (s *State) Metamethod(v Value, e object.Event) Value {
	if c := object.ClassOf(v); c != nil {
		return c.Events[e]
	}
	return s.Handler(s.metaOf(v), e)
}

// SetMetatable sets the metatable of v, or that of all values of its type. meta may be nil.
func (s *State) SetMetatable(v Value, meta *object.Table) {
	if v.Tag == object.TagTable || v.Tag == object.TagUserdata {
		if s.Space.SetMetatable(v, meta); s.deterministic {
			s.noteMetatable(heap.AddressOf(meta))
		}
		return
	}
	for tag := range object.NumTags {
		if tag == v.Tag || tag != object.TagUserdata && tag.TypeName() == v.Tag.TypeName() {
			s.typeMeta[tag] = meta
		}
	}
	s.retyped = true
	s.Ctx.NumberMeta = heap.AddressOf(s.typeMeta[object.TagInt])
	s.Ctx.StringMeta = heap.AddressOf(s.typeMeta[object.TagString])
}

// Load returns a closure of u's main function. Its first upvalue is env, and any
// others are nil.
func (s *State) Load(u *object.Unit, env Value) Value {
	if s.Start(u); u.NamesMode {
		s.startSchedule()
	}
	if s.tracer != nil {
		s.findBreakpointsIn(u)
	}
	c := s.NewClosure(u.Main, len(u.Main.Source.Upvalues))
	for i := range c.NumBoxes() {
		c.SetBox(i, s.NewBox(env))
		env = object.Nil
	}
	return c.Value()
}

// Root keeps v alive until the running builtin, or the body of Enter, returns. Go
// code must root what it holds across anything that can run Lua.
func (s *State) Root(v Value) Value {
	s.roots = append(s.roots, v)
	return v
}

// An Anchor keeps a value alive for the host.
type Anchor int32

type anchors struct {
	values []Value
	free   []Anchor
}

// Anchor keeps v alive until Unanchor.
func (s *State) Anchor(v Value) Anchor {
	a := &s.anchors
	if n := len(a.free); n > 0 {
		i := a.free[n-1]
		a.free, a.values[i] = a.free[:n-1], v
		return i
	}
	a.values = append(a.values, v)
	return Anchor(len(a.values) - 1)
}

// Anchored returns the value that i keeps.
func (s *State) Anchored(i Anchor) Value { return s.anchors.values[i] }

// Unanchor lets go of the value that i keeps.
func (s *State) Unanchor(i Anchor) {
	s.anchors.values[i] = object.Nil
	s.anchors.free = append(s.anchors.free, i)
}
