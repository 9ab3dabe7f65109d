package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Status is the state of a coroutine.
type Status uint8

const (
	Suspended Status = iota
	// Active is the running coroutine, or one that waits for a resume to return.
	Active
	Finished
	Failed // it keeps its stack, for tracebacks, until it is closed
)

// A Thread is a coroutine. Package abi describes its stack.
type Thread struct {
	heap.Header
	Status   Status
	HookMask uint8
	// Depth counts the resumes and the calls from Go that are nested around it.
	Depth uint16
	SP    uintptr // unless it is running
	Limit uintptr // the lowest SP
	Top   uintptr
	// Parent is the thread that resumed it, while it is Active.
	Parent uintptr
	// Paused is set in a coroutine that the host has resumed and whose budget has run out. It is the
	// thread that was running: this one, or one whose Parents lead here. All of those stay Active.
	Paused uintptr
	// NonYieldable counts the calls from Go on its stack, across which it cannot yield.
	NonYieldable uint32

	HookPeriod, HookCount int32
	InHook                bool
	// Overflowed is set while the stack has extra room for the handler of its overflow.
	Overflowed bool
	Hook       Value
	// Error is what it has Failed with. While Paused is set, it may have the Go error of the call so far.
	Error Value
}

// Failure returns what t has Failed with, or nil.
func (t *Thread) Failure() Value {
	if t.Status != Failed {
		return Nil
	}
	return t.Error
}

func (t *Thread) Value() Value { return Value{uint64(heap.AddressOf(t)), TagThread} }

// PausedRoot returns the coroutine that t was paused with, which may be t, or nil.
func (t *Thread) PausedRoot() *Thread {
	for t != nil && t.Paused == 0 {
		t = heap.At[Thread](t.Parent)
	}
	return t
}

// Stacks start 16 or 24 bytes into their buffer, whichever aligns them.
const stackSlack = 3 * bufferData

// NewThread returns a suspended thread with an empty stack of size bytes.
func (sp *Space) NewThread(size uintptr) *Thread {
	t := heap.At[Thread](sp.Heap.Alloc(unsafe.Sizeof(Thread{})))
	*t = Thread{Header: heap.Header{Kind: uint8(TagThread)}}
	sp.MoveStack(t, size)
	return t
}

// MoveStack gives t a stack of size bytes, a multiple of 16, with the same frames.
func (sp *Space) MoveStack(t *Thread, size uintptr) {
	addr := sp.newBuffer(stackSlack + abi.RedZone + size)
	bottom := (addr + stackSlack) &^ 15
	*heap.At[uintptr](bottom - 8) = addr
	top := bottom + abi.RedZone + size
	used := t.Top - t.SP
	if t.Top != 0 {
		// The word below SP is the address at which the top frame resumes.
		copy(heap.Slice[byte](top-used-8, int(used+8)), heap.Slice[byte](t.SP-8, int(used+8)))
		sp.discount(t.stackBuffer())
	}
	t.SP, t.Limit, t.Top = top-used, bottom+abi.RedZone, top
}

func (t *Thread) stackBuffer() uintptr { return *heap.At[uintptr](t.Limit - abi.RedZone - 8) }

// HasRoomyStack reports whether t uses so little of its stack that a smaller one is worth a move.
func (t *Thread) HasRoomyStack() bool {
	have := t.Top - t.Limit
	return have >= 8<<10 && t.Top-t.SP < have/8 && !t.Overflowed
}

// AbandonStack gives back the pages of a stack that MoveStack has replaced, if nothing
// points into it. old is a copy of its thread from before.
func (sp *Space) AbandonStack(old *Thread) {
	if heap.At[heap.Header](old.stackBuffer()).Mark != heap.Permanent { // a Reset would go back to it
		sp.Heap.Abandon(heap.Slice[uint64](old.Limit, int(old.Top-old.Limit)/8), sp.Poison)
	}
}
