package vm

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A pause takes a coroutine off the CPU when its budget of steps is spent, along with the
// coroutines that it is waiting for. It falls before a call or after a back edge, on an
// exact step (exact.go). Nothing of a Lua call is on Go's stack, so the pause only has to
// note what was about to happen, in a frame, and switch threads. If the host resumed a, and
// that b, which was about to call f(x):
//
//	thread   Status   Parent   Paused   stack
//	a        Active   0        b        ... | resume(b)
//	b        Active   a        0        ... | pause(f, x)
//
// That is all of the state, and but for a count none of it is outside the heap. To other calls,
// both threads look as they would to a Go function that b had called: they are "normal".
//
// Go code that has called Lua, such as string.gsub, does have state on Go's stack. Under it
// the coroutine overdraws its budget, and pauses at the first step after the return.

// A timeSlice is the budget of the coroutine that the host is resuming.
type timeSlice struct {
	root    *object.Thread // nil if there is no budget
	resumer *object.Thread
	nesting int32 // of the dispatch loop that runs root
	end     int64 // the step
}

// States of a pauseFrame.
const (
	// pausedAtLoop has no arguments. The frame below is at the head of a loop, and is paused.
	pausedAtLoop = iota
	// The others have the function that was about to be called, and then its arguments.
	pausedAtCall
	pausedAtTailCall
)

var (
	// pauseFrame is the innermost frame of a paused coroutine.
	pauseFrame = newHidden(&Builtin{Name: "coroutine.paused"})
	// Unpause is Resume for a coroutine that is paused, and takes no other arguments.
	Unpause = newHidden(&Builtin{Name: "coroutine.unpause"})
)

// WithBudget runs resume, which must call Resume or Unpause for t, and pauses t after
// that many steps. The call then returns only true, and t.Paused is set.
func (s *State) WithBudget(t *object.Thread, steps int64, resume func()) {
	outer := s.timeSlice
	defer func() {
		s.timeSlice = outer
		s.aim()
	}()
	s.timeSlice = timeSlice{root: t, resumer: s.thread, nesting: s.nesting + 1, end: s.Steps() + min(steps, never/2)}
	resume()
}

// nestingChanged is for when a dispatch loop has begun or ended.
func (s *State) nestingChanged() {
	if s.timeSlice.root != nil {
		s.aim()
	}
}

// pauseStep returns the step from which the running dispatch loop is to pause.
func (s *State) pauseStep() int64 {
	if s.timeSlice.root == nil || s.timeSlice.nesting != s.nesting {
		return never
	}
	return s.timeSlice.end
}

// mustPause is for a safepoint. It waits for the holes in a Go slice to be filled, since
// they may not outlast the host's call.
func (s *State) mustPause() bool {
	return s.Steps() >= s.pauseStep() && s.thread != s.timeSlice.resumer && s.SparseSlices == 0
}

// callsHelper reports whether the call that is set up may be of a builtin that no script has: a hidden
// one, or a metamethod of Go data. A save could not name that, so the pause waits for the next step.
func (s *State) callsHelper() bool {
	p := heap.At[object.Closure](s.Ctx.Callee).Proto()
	isView := func(v Value) bool { return object.ClassOf(object.Forwarded(v)) != nil }
	return p.IsBuiltin && (p.Hidden || slices.ContainsFunc(s.transfer[:min(uint32(s.Ctx.Count), 2)], isView))
}

func (s *State) pauseAtLoop() action {
	s.top().paused = true
	return s.pause(pausedAtLoop, nil)
}

// pauseAtCall pauses in place of the call that is set up.
func (s *State) pauseAtCall() action {
	at, n := int32(pausedAtCall), int(uint32(s.Ctx.Count))
	if s.Ctx.Count&abi.TailCall != 0 {
		at = pausedAtTailCall
	}
	s.unlimited(func() { s.prepend(heap.At[object.Closure](s.Ctx.Callee).Value(), n) })
	return s.pause(at, s.transfer[:n+1])
}

func (s *State) pause(at int32, call []Value) action {
	s.account()
	s.saveThread()
	inner, root := s.thread, s.timeSlice.root
	s.unlimited(func() { s.PushFrame(inner, NewFrame{Closure: &pauseFrame.closure, VarArgs: call}) })
	if headerAt(inner.SP).state = at; at != pausedAtLoop {
		headerAt(inner.SP).replaced = uint16(s.Ctx.Count >> abi.ReplacedShift)
	}
	s.Barrier(&root.Header)
	root.Parent, root.Paused = 0, heap.AddressOf(inner)
	s.keepCause(root)
	s.enterThread(s.timeSlice.resumer)
	s.Ctx.Count = 0
	return deliver
}

// A keptCause is the Go value of a paused coroutine's Error, whose User is the Lua value of the cause.
type keptCause struct{ cause error }

// keepCause lets the latest Go error outlast the host's call, as root may yet raise it again. A save
// drops it, so in a deterministic State it may keep alive only a string, which no weak table would show.
func (s *State) keepCause(root *object.Thread) {
	if s.cause == nil || s.deterministic && s.causeValue.Tag != object.TagString {
		return
	}
	s.unlimited(func() {
		u := s.NewUserdata(keptCause{s.cause}, 0)
		u.User, root.Error = s.causeValue, u.Value()
	})
}

// resumeCause undoes keepCause.
func (s *State) resumeCause(root *object.Thread) {
	if kept := root.Error; !kept.IsNil() {
		s.Remember(kept.Userdata().User, s.GoValue(kept.Userdata().Go).(keptCause).cause)
		root.Error = object.Nil
	}
}

func unpause(s *State) Results {
	root := s.Arg(1).Thread()
	if root.Paused == 0 { // a finalizer has closed it since the host looked
		return resume(s)
	}
	inner := heap.At[object.Thread](root.Paused)
	// The host may resume it at another depth than last time.
	shift := int(s.thread.Depth) + 1 - int(root.Depth)
	if shift > 0 && int(inner.Depth)+shift > MaxResumeDepth {
		return s.Return(object.False, s.NewString("C stack overflow"))
	}
	for t := inner; t != nil; t = heap.At[object.Thread](t.Parent) {
		s.Barrier(&t.Header)
		t.Depth = uint16(int(t.Depth) + shift)
	}
	s.resumeCause(root)
	s.spend(-1) // for this call, so that a run takes the same steps however it is sliced
	s.saveThread()
	root.Parent, root.Paused = heap.AddressOf(s.thread), 0
	s.enterThread(inner)
	s.Ctx.Count = 0
	return deliver.results()
}

// goOn does what the pause kept from happening.
func goOn(s *State, _ int) Results {
	h := s.top()
	if h.state == pausedAtLoop {
		s.pop()
		s.top().paused = false
		s.samplePoint = max(s.Ctx.Fuel, 0) // the loop probably has code to go back to
		return run.results()
	}
	s.samplePoint = max(s.Ctx.Fuel-1, 0) // likewise for a loop around the call
	callee := h.varArgs()[0]
	s.Ctx.Callee, s.Ctx.Count = uintptr(callee.Bits), uint64(s.Return(h.varArgs()[1:]...))
	if s.Ctx.Count |= uint64(h.replaced) << abi.ReplacedShift; h.state == pausedAtTailCall {
		s.Ctx.Count |= abi.TailCall
	}
	s.pop()
	return call.results()
}

// closePaused closes root and the coroutines that were paused with it, innermost first.
// It returns the last error of a __close.
func (s *State) closePaused(root *object.Thread) (err Value, failed bool) {
	roots, t := len(s.roots), heap.At[object.Thread](root.Paused)
	s.Root(object.Nil) // the place of err
	for u := t; u != nil; u = heap.At[object.Thread](u.Parent) {
		s.Root(u.Value())
	}
	s.Barrier(&root.Header)
	s.resumeCause(root)
	root.Paused = 0
	// A fatal error closes no more variables, but must leave no thread waiting for a dead one.
	defer func() {
		for t != nil {
			s.Barrier(&t.Header)
			parent := t.Parent
			t.SP, t.Status, t.Parent = t.Top, object.Finished, 0
			t = heap.At[object.Thread](parent)
		}
	}()
	for t != nil {
		closing := t
		s.Barrier(&t.Header)
		t, closing.Parent = heap.At[object.Thread](t.Parent), 0
		if e, bad := s.CloseThread(closing); bad {
			err, failed, s.roots[roots] = e, true, e
		}
	}
	s.roots = s.roots[:roots]
	return err, failed
}
