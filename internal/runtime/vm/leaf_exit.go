package vm

import (
	"runtime"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// This file calls leaves for machine code.

// In the count word of an ExitLeaf, HasLuaStrings says that some StringOperand is still
// the address of a Lua string, with LuaString for its length.
const (
	HasLuaStrings = 1
	LuaString     = -1
)

func (s *State) calledLeaf() *Leaf {
	return heap.At[Leaf](uintptr(s.Ctx.Count &^ (HasLuaStrings | abi.DirectLeaf)))
}

// exitToLeaf serves an ExitLeaf. The count that it returns is 0 if an iterator has ended.
func (s *State) exitToLeaf() action {
	s.holdBorrowed()
	l, callee := s.calledLeaf(), heap.At[object.Closure](s.Ctx.Callee)
	f := l.Func
	if f == nil && l.Next == nil {
		f = s.hostFunctionOf(callee).Func
	}
	switch {
	case f == nil:
		switch l.Next(s, callee, &s.Ctx.GoRegisters, &s.goResults) {
		case IteratorEnded:
			s.Ctx.Count = 0
		case BodyExited:
			return exitAgain
		}
	case l.Lend != nil:
		if next := s.callLent(l, f); next != leave {
			return next
		}
	case s.Ctx.Count&HasLuaStrings != 0:
		var kept goabi.Pointers
		s.passStrings(l, &kept)
		l.Call(f, &s.Ctx.GoRegisters, &s.goResults)
		runtime.KeepAlive(&kept)
	default:
		l.Call(f, &s.Ctx.GoRegisters, &s.goResults)
	}
	if l.needsGo && s.Ctx.Count != 0 {
		s.boxResults(l)
	}
	if s.Ctx.Ticked.Load() || s.Ctx.Alerted.Load() {
		s.noticeAfterLeaf()
	}
	s.Ctx.Resume = abi.ResumeReturn
	return leave
}

// callLent calls a leaf that may use the State. It returns leave if that has neither done so nor failed.
func (s *State) callLent(l *Leaf, f goabi.Func) action {
	var kept goabi.Pointers
	if s.Ctx.Count&HasLuaStrings != 0 {
		s.passStrings(l, &kept)
	}
	s.lent = true
	err := l.Lend(s, f, &s.goResults)
	if runtime.KeepAlive(&kept); s.lent && err == nil {
		s.lent = false
		return leave
	}
	s.endLeaf()
	roots := len(s.roots)
	if err != nil {
		s.goResults = goabi.Pointers{}
		return s.afterBuiltin(l.Fail(s, err), roots)
	}
	return s.afterBuiltin(s.receiveAll(l), roots)
}

// endLeaf turns the call of a leaf that is lent the State, if one is under way, into an ordinary call.
// The caller's next code will make that from the start.
func (s *State) endLeaf() {
	if !s.lent {
		return
	}
	s.lent = false
	if r, ok := s.optimizedAt(s.Ctx.SP); ok {
		state := r.Safepoint.State
		state.Frame.Proto.Instrs[state.Frame.PC].Cache().Failures.Record(feedback.Domain, state.Age)
		// Where compiling counts as free, nothing weighs the rate of these deoptimizations against it.
		if s.Engine.MaxThreshold == 0 {
			r.Safepoint.Code.Invalidate()
		}
	}
	s.showLeaf(true)
}

// passStrings converts the arguments that machine code has left as Lua strings.
func (s *State) passStrings(l *Leaf, kept *goabi.Pointers) {
	r := &s.Ctx.GoRegisters
	for i := range l.Params {
		if op := &l.Params[i]; op.Kind == StringOperand && int64(r[op.Parts[1].Reg]) == LuaString {
			s.passString(heap.At[object.String](uintptr(r[op.Parts[0].Reg])), op.Parts[0].Reg, r, kept)
		}
	}
}

// noticeAfterLeaf serves a profiler and a debugger, as the function may have taken long.
func (s *State) noticeAfterLeaf() {
	s.accountTo(builtinOf(heap.At[object.Closure](s.Ctx.Callee).Proto()))
	before := s.Ctx.TraceMask
	if s.pollDebugger(); s.Ctx.TraceMask != before {
		s.suspendCode() // the caller deoptimizes once it has the results
	}
}

// showFailedLeaf follows a panic, which may have come from a leaf that machine code has called.
func (s *State) showFailedLeaf() {
	if s.lent = false; s.Ctx.Exit == abi.ExitLeaf {
		s.thread = heap.At[object.Thread](s.Ctx.Thread) // the trampoline has not seen to that
		// A message handler is about to run, which may take over what holds the caller's borrowed views.
		s.showLeaf(s.Ctx.Borrowed.Held)
	}
}

// showLeaf pushes the frame that the interpreter would have for the leaf of an ExitLeaf, for the traceback.
func (s *State) showLeaf(deoptimize bool) {
	if _, optimized := s.optimizedAt(s.Ctx.SP); optimized && deoptimize {
		s.deoptimizeTop(Deopt{Reason: feedback.General, Lazy: true})
	}
	const size = object.FrameHeader + object.FrameFooter
	if s.Ctx.Exit = abi.ExitCall; s.Ctx.SP < s.thread.Limit+size {
		s.unlimited(func() { s.moveStack(s.thread.Top - s.thread.Limit + mainStack) })
	}
	s.push(s.Ctx.Callee, 0, size, 0)
}
