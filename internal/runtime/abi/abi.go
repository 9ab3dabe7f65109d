// Package abi is the contract between Go and machine code: the context that both
// work on, the layout of a Lua stack, and the calls between the two.
//
// # Stacks
//
// Each coroutine has one stack, in pointer-free memory, for the frames of both
// tiers. It grows down, and the stack pointer SP is a multiple of 16. A call
// leaves its return address in the word below the caller's SP:
//
//	SP+size+16n     the caller's SP
//	SP+size+16n-8   return address
//	SP+size+16n-16  unused
//	SP+size-16      n variable arguments, first to last
//	SP              the fixed part of the frame
//
// In an optimized frame the fixed part is 8-byte slots, and slot 0 of a vararg
// function holds n. No register survives a call and no frame holds an address in
// its stack, so Go may move or rewrite a stack in any runtime call but that of a
// Helper.
//
// # Calls
//
// Arguments and results travel in registers and in the transfer area, an array of 16-byte
// values (payload, then tag) at Context.Transfer. Any call passes two registers: the
// callee's closure, and the count word, whose low half is the number of arguments
// and whose TailCall bit marks a tail call. A return passes the number of results
// in the count register.
//
// Each function has a second entry, RegisterEntry bytes after its first. That takes the first
// RegisterArgs arguments in registers, each a payload and a tag, and only the others in the transfer
// area. The first entry of optimized code loads those registers and runs into the second. The second
// entry of Stubs.Call and of Stubs.Enter stores them.
//
// A return leaves its first result in the registers of the first argument, or nil if it has none. The
// others are at their places in the transfer area, whose first value is then undefined. A coroutine
// switch is a return too. Go and the generated interpreter have all results in the transfer area:
// Stubs.Return stores the first for them, and they load it as they return to optimized code.
package abi

import (
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/goabi"
)

// ValueSize is the size of a Lua value, and TagOffset the offset of its tag.
// A value of all zero bits is nil.
const (
	ValueSize = 16
	TagOffset = 8
)

// RegisterArgs and RegisterEntry describe the second entry of a function.
const (
	RegisterArgs  = 3
	RegisterEntry = 32
)

// ResultWords is the number of registers that a return has its first result in.
const ResultWords = 2

// TailCall is set in the count word of a call that replaces its caller's frame.
const TailCall = 1 << 32

// The top 16 bits of the count word, from ReplacedShift on, count the frames that a chain of tail
// calls has replaced. Only Lua 5.1 shows that, so code that is optimized for another leaves them 0.
// In Lua 5.5, a call that is no tail call counts there the objects whose __call led to it.
const ReplacedShift = 48

// DirectLeaf is set in the count word of an ExitLeaf that the trampoline can serve by itself, by
// calling Context.GoFunc. The function is one that goabi.Signature.IsPlain holds for.
const DirectLeaf = 2

// Thrown takes the place of the number of results when a call returns to its landing pad. The
// error is the first result.
const Thrown = -1

// RedZone is the number of bytes below StackLimit that still belong to the stack.
// They take the return addresses of calls that make no frame.
const RedZone = 32

// An Exit is the reason for which machine code makes a runtime call. In every case SP and
// Fuel are stored in the Context.
type Exit uint64

const (
	// ExitReturn: a return reached Stubs.Deliver, so the frame at SP is one that
	// Go runs. Count is set.
	ExitReturn Exit = iota
	// ExitCall: a call reached Stubs.Call, because the callee has no machine code
	// or its prologue found too little stack or fuel. Callee and Count are as
	// passed, and the return address is below SP. No step was charged.
	ExitCall
	// ExitOperate: a call reached Stubs.Operate, to have Go perform an instruction.
	// It is like ExitCall, but Callee is the address of that instruction.
	ExitOperate
	// ExitLeaf: a call reached Stubs.Leaf, to have Go call a function of the host with the
	// arguments in GoRegisters. It is like ExitCall, but Count is the address of a vm.Leaf,
	// which may have the bit DirectLeaf set.
	ExitLeaf
	// ExitAfterLeaf: the trampoline has called a DirectLeaf, and then found Ticked or Alerted set.
	ExitAfterLeaf
	// ExitInterpret: the generated interpreter has stopped before the instruction that
	// the frame at SP is at, for Go to perform it.
	ExitInterpret

	// The remaining exits store all allocatable registers in Registers, and a
	// return address below SP.

	// ExitHelper asks for the function Helper. It ends in ResumeRegisters.
	ExitHelper
	// ExitPoll says that a loop has spent its fuel.
	ExitPoll
	// ExitDeopt says that a guard failed. It is never resumed.
	ExitDeopt
)

// A Resume says how a runtime call ends. In every case but ResumeHost, machine code
// first loads SP and Fuel from the Context.
type Resume uint64

const (
	// ResumeHost returns from the function that entered the trampoline.
	ResumeHost Resume = iota
	// ResumeReturn returns the first Count values of the transfer area to the address below SP.
	ResumeReturn
	// ResumeCall calls Target with Callee and Count, so that it returns to Stubs.Return.
	ResumeCall
	// ResumeJump enters Target with Callee and Count, as if called from the
	// address that is already below SP.
	ResumeJump
	// ResumeRegisters reloads Registers and returns to the address below SP.
	ResumeRegisters
)

// A Helper is a Go function that machine code calls with all registers kept.
// A helper cannot run Lua or host code, collect, raise an error or move the
// stack, so its call needs no frame state. It reads its operands from
// Context.Args, and leaves its results there.
type Helper uint64

const (
	// HelperAlloc allocates Args[0] bytes and returns their address.
	HelperAlloc Helper = iota
	// HelperBarrier runs the write barrier of the object at Args[0].
	HelperBarrier
	// HelperYield lets Go preempt the goroutine, and refills Cycles. It leaves Args alone.
	HelperYield
	// FirstRuntimeHelper starts the helpers that back ends do not call by themselves.
	FirstRuntimeHelper
)

// FlagsOffset is the offset of the byte in an object that the write barrier tests.
const FlagsOffset = 2

// Stubs holds the addresses of the machine code that switches to Go and back.
// There is one set a process.
type Stubs struct {
	// Call, Operate, Leaf, Helper, Poll and Deopt are called, or for a tail call jumped
	// to, and take the Exit of the same name. Return is the return address of every frame
	// that is not optimized.
	Return, Call, Operate, Leaf, Helper, Poll, Deopt uintptr
	// Resume is where Go jumps to end a runtime call.
	Resume uintptr

	// The rest are entered as a function is, with a return address below SP.

	// Deliver takes ExitReturn, and Interpret ExitInterpret. CallOut is ResumeCall.
	Deliver, Interpret, CallOut uintptr
	// Enter is the entry point of a Lua function that has no optimized code, and Return goes on
	// to Receive. Without a generated interpreter they are Call and Deliver.
	Enter, Receive uintptr
	// Run has the generated interpreter go on with the frame at SP, and Handlers is its dispatch
	// table. Both are 0 without one.
	Run, Handlers uintptr
}

// At returns the addresses of stubs whose offsets are s, in code that is at base.
func (s Stubs) At(base uintptr) Stubs {
	for _, stub := range [...]*uintptr{
		&s.Return, &s.Call, &s.Operate, &s.Leaf, &s.Helper, &s.Poll, &s.Deopt, &s.Resume, &s.Deliver, &s.Interpret, &s.CallOut, &s.Enter, &s.Receive,
	} {
		*stub += base
	}
	return s
}

// A Region is free memory that is allocated by adding to Next.
type Region struct{ Next, End uintptr }

// Borrowed lists the Go pointers that machine code will use after the runtime call that it is
// about to make, though that may drop them. Go keeps their targets until the next list.
type Borrowed struct {
	Count uint8 // Go sets it to 0 again
	Held  bool
	Addrs [MaxBorrowed]uint64
}

// MaxBorrowed is the room in a Borrowed.
const MaxBorrowed = 4

// FloatRegisters is the index in Context.Registers of the first float register.
const FloatRegisters = 32

// A Context is the part of a State that machine code reads and writes. One
// register always points to it. It holds no Go pointers.
type Context struct {
	// Fuel counts down by one for each step. Code calls the runtime when a call or a
	// loop finds it negative. It is in a register while machine code runs.
	Fuel int64
	// StackLimit is the lowest SP that a frame may have without asking Go. It may be
	// above the end of the stack.
	StackLimit uintptr
	Transfer   uintptr
	Free       Region
	Args       [6]uint64
	View       [6]uintptr // for the one helper that cannot use Args
	Borrowed   Borrowed

	Thread     uintptr // the running coroutine
	StringMeta uintptr // the metatable of strings, or 0
	NumberMeta uintptr // likewise
	// Countdown is the number of deopt points to pass before one is forced, in
	// code that was compiled for stress.
	Countdown int64
	// FuelFloor is the fuel at or below which optimized code must not run, as an exact step is near.
	// It is far below 0 at other times.
	FuelFloor int64
	// Work is work that took no steps, and that Go has yet to hear of.
	Work int64
	// Cycles counts down by the estimated time of code that runs long between two steps.
	Cycles int64
	// TraceMask has the Proto.BreakpointBit of each function in which a debugger has a breakpoint.
	TraceMask uint64
	// LineMarker is the stackmap.LineMarker that machine code stored last. A profiler reads it from
	// another goroutine.
	LineMarker uint32
	// Other goroutines set these: a profiler when a sample is due, and a debugger when it has news.
	// A State looks at them at safepoints, and around calls of Go functions.
	Ticked, Alerted atomic.Bool
	// Debugged is set while a debugger is attached, which must see each error before it is caught.
	Debugged bool

	SP     uintptr
	Callee uintptr
	Count  uint64
	Exit   Exit
	Helper Helper
	Resume Resume
	Target uintptr
	Stubs  Stubs

	// Go holds what the trampoline needs to get back to Go: its stack and frame
	// pointers, and the address at which the entering frame continues.
	Go struct{ SP, FP, PC uintptr }

	// GoRegisters has the arguments and then the results of a leaf. No helper changes it.
	GoRegisters goabi.Registers
	GoFunc      uintptr // a goabi.Func, for a DirectLeaf

	// Registers is indexed by the back end's register numbers. Routines keep
	// the registers that they use here too.
	Registers [64]uint64

	// Vector has the operands and then the results of a loop of vector instructions.
	Vector [32]uint64
}
