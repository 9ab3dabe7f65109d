package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A header starts a frame that Go runs. Below it is always Stubs.Return, which
// tells it from an optimized frame. After it come the registers and the variable
// arguments of a Lua function, or the arguments of a builtin.
type header struct {
	closure uintptr
	pc      uintptr // of the object.Instr being executed; 0 in a builtin
	size    uint32
	count   uint32 // of variable arguments, or of a builtin's arguments
	tail    bool
	// paused is set while the instruction at pc has not begun. A builtin catches
	// no errors while it is set, as it is during its call and return hooks.
	paused bool
	// replaced is the top of the count word. See abi.ReplacedShift.
	replaced uint16
	// state is a builtin's own. A Lua frame has the last pc that a line hook saw, plus 1.
	state int32
}

// FrameHeader is the header, for the generator of the interpreter to take offsets from.
type FrameHeader = header

const (
	maxStack = 48 << 20
	// errorStack is the extra room in which a message handler sees an overflow.
	errorStack = 1 << 20
	// largeStack is the size beyond which a stack is trimmed without waiting for a collection.
	largeStack = 1 << 20
)

func headerAt(sp uintptr) *header { return heap.At[header](sp) }

func (h *header) function() *object.Closure { return heap.At[object.Closure](h.closure) }
func (h *header) proto() *object.Proto      { return h.function().Proto() }
func (h *header) base() uintptr             { return heap.AddressOf(h) + object.FrameHeader }

func (h *header) reg(r bytecode.Reg) *Value { return object.ValueAt(h.base(), int(r)) }

// regs returns n registers from r on.
func (h *header) regs(r, n int) []Value {
	return heap.Slice[Value](h.base()+uintptr(r)*object.ValueSize, n)
}

// varArgs returns the variable arguments, or the arguments of a builtin.
func (h *header) varArgs() []Value {
	end := heap.AddressOf(h) + uintptr(h.size) - object.FrameFooter
	return heap.Slice[Value](end-uintptr(h.count)*object.ValueSize, int(h.count))
}

// returnAddress is the place that says how the frame at sp goes on.
func returnAddress(sp uintptr) *uintptr { return heap.At[uintptr](sp - 8) }

func (s *State) top() *header { return headerAt(s.Ctx.SP) }

// push makes a frame of size bytes, for which there must be room.
func (s *State) push(closure, pc, size uintptr, count int) *header {
	sp := s.Ctx.SP - size
	s.Ctx.SP = sp
	h := headerAt(sp)
	h.closure, h.pc, h.size, h.count = closure, pc, uint32(size), uint32(count)
	h.tail, h.paused, h.replaced, h.state = false, false, 0, 0
	*returnAddress(sp) = s.Ctx.Stubs.Return
	return h
}

func (s *State) pop() { s.Ctx.SP += uintptr(s.top().size) }

// needStack makes room for a frame of size bytes, or raises an error.
func (s *State) needStack(size uintptr) {
	if s.Ctx.SP < s.Ctx.StackLimit+size {
		s.growStack(size)
	}
}

func (s *State) growStack(size uintptr) {
	t := s.thread
	need, have := t.Top-s.Ctx.SP+size, t.Top-t.Limit
	switch {
	case need <= have:
	case need <= maxStack:
		s.moveStack(min(max(2*have, need), maxStack))
	case t.Overflowed:
		s.raiseUnhandled(errorInHandler.Value())
	default:
		// Deoptimization may have taken the stack past its limit already.
		s.moveStack(max(maxStack, have) + errorStack)
		t.Overflowed = true
		s.raise(s.runtimeError("stack overflow"))
	}
	if s.setStackLimit(need); s.nestsTooDeep() {
		s.raise(s.runtimeError("C stack overflow"))
	}
}

// setStackLimit has growStack called again once the stack is about room bytes deeper,
// even if it need not grow by then. A switch of threads may forget that.
func (s *State) setStackLimit(room uintptr) {
	s.Ctx.StackLimit = s.Ctx.SP - min(max(room, 4<<10), s.Ctx.SP-s.thread.Limit)
}

func (s *State) moveStack(size uintptr) {
	s.saveThread()
	s.MoveStack(s.thread, size)
	s.enterThread(s.thread)
}

// trimStack gives back a large stack that is now mostly unused. After an overflow
// that also restores the limit.
func (s *State) trimStack() {
	t := s.thread
	used, have := t.Top-s.Ctx.SP, t.Top-t.Limit
	if t.Overflowed && used < maxStack || have > largeStack && used < have/8 {
		s.unlimited(func() { s.moveStack(min(4*used+mainStack, maxStack)) })
		t.Overflowed = false
	}
}

// shrinkStacks gives smaller stacks to the threads that a major collection has found to
// use little of theirs. The next one frees the old stacks.
func (s *State) shrinkStacks() {
	for _, t := range s.TakeRoomyThreads() {
		if t == s.thread {
			s.saveThread()
		}
		// A thread that waits for a resume may have Go frames that point into its stack.
		if !t.HasRoomyStack() || t.Status == object.Active && t != s.thread {
			continue
		}
		s.Barrier(&t.Header)
		s.unlimited(func() { s.MoveStack(t, 2*(t.Top-t.SP)+mainStack) })
		if t == s.thread {
			s.enterThread(t)
		}
	}
}

// releaseStack is trimStack for when no call is under way. Nothing can point into the old
// stack then, so its pages need not wait for a collection, which an idle State never has.
func (s *State) releaseStack() {
	old := *s.thread
	if s.trimStack(); s.thread.Limit != old.Limit {
		s.AbandonStack(&old)
	}
}

// saveThread brings the running thread's object up to date.
func (s *State) saveThread() {
	s.Barrier(&s.thread.Header)
	s.thread.SP = s.Ctx.SP
}

// enterThread makes t the running thread.
func (s *State) enterThread(t *object.Thread) {
	s.Barrier(&t.Header)
	s.thread = t
	s.Ctx.Thread, s.Ctx.SP = heap.AddressOf(t), t.SP
	if inStack := t.Limit <= s.Ctx.StackLimit && s.Ctx.StackLimit < t.Top; !inStack {
		s.Ctx.StackLimit = t.Limit
	}
}

// makeRoom is needStack for a thread whose SP is up to date, without the limit.
func (s *State) makeRoom(t *object.Thread, size uintptr) {
	if have := t.Top - t.Limit; t.SP < t.Limit+size {
		s.MoveStack(t, max(have+min(have, max(have/4, errorStack)&^15), t.Top-t.SP+size))
	}
}

// A NewFrame describes a frame for PushFrame.
type NewFrame struct {
	Closure  *object.Closure
	PC       bytecode.PC
	Tail     bool
	Replaced uint16
	// Registers has the values of the live registers, which Live lists.
	Live      bytecode.RegSet
	Registers []Value
	VarArgs   []Value // or a builtin's arguments
}

// PushFrame puts an interpreter frame on t, whose SP must be up to date. It is
// for deoptimization, so it grows the stack beyond any limit.
func (s *State) PushFrame(t *object.Thread, f NewFrame) {
	p := f.Closure.Proto()
	size := p.FrameSize + uintptr(len(f.VarArgs))*object.ValueSize
	s.makeRoom(t, size)
	t.SP -= size
	h := headerAt(t.SP)
	*h = header{closure: heap.AddressOf(f.Closure), size: uint32(size), count: uint32(len(f.VarArgs)), tail: f.Tail, replaced: f.Replaced}
	if !p.IsBuiltin {
		h.pc = p.Start + uintptr(f.PC)*object.InstrSize
	}
	values := f.Registers
	for r := range f.Live.All() {
		*h.reg(r), values = values[0], values[1:]
	}
	copy(h.varArgs(), f.VarArgs)
	*returnAddress(t.SP) = s.Ctx.Stubs.Return
}
