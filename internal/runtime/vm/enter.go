package vm

import (
	"context"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Enter runs body for the host, which must do all its work on s inside one. body
// may call Lua and raise errors; Enter returns the one that ends it. It may be
// nested in a builtin, and then shares the step budget of the outermost.
func (s *State) Enter(ctx context.Context, body func()) *Failure {
	outer, outermost := s.context, s.entered == 0
	s.context = ctx
	s.entered++
	if outermost {
		s.Barrier(&s.thread.Header)
		s.startMeter()
	}
	ok := s.runProtected(hostProtected, func() {
		s.checkLimits()
		body()
		if s.fatal != nil || s.Limits.Steps > 0 && s.Steps() > s.stepLimit {
			s.checkLimits()
		}
	})
	return s.leave(outer, ok)
}

// leave ends the host's call.
func (s *State) leave(outer context.Context, ok bool) (failure *Failure) {
	if atEnd := s.AtCallEnd; atEnd != nil && s.entered == 1 {
		s.AtCallEnd = nil
		results := [MaxEntryResults]Value(s.transfer)
		ok = s.try(func() { s.unlimited(func() { atEnd(!ok) }) }) && ok
		copy(s.transfer, results[:])
	}
	if s.entered == 1 && s.Output != nil {
		ok = s.try(func() { s.Output.Flush(true) }) && ok
	}
	s.resumeCode()
	s.entered--
	if s.context = outer; s.tracer != nil && s.entered > 0 {
		s.extendDeadline() // the nested call may have stopped
	}
	if !ok {
		failure = s.takeFailure()
	}
	if s.entered == 0 {
		s.endTiming()
		s.leaveNative()
		if s.Ctx.SP == s.Main.Top {
			s.releaseCode()
		}
		s.CallRoot = object.Nil
		s.releaseBorrowed()
		if !ok || s.failure != nil || s.cause != nil {
			s.fatal, s.failure, s.cause, s.causeValue = nil, nil, nil, object.Nil
		}
		if len(s.transfer) > 1<<12 {
			s.setTransfer(slices.Clone(s.transfer[:MinTransfer]))
		}
		if s.thread.Top-s.thread.Limit > largeStack {
			s.releaseStack()
		}
	}
	return failure
}

// MaxEntryResults is the most results that EnterCall can leave.
const MaxEntryResults = goabi.NumInts + goabi.NumFloats

// EnterCall is an outermost Enter whose body calls f with the n values in Results(n),
// and leaves want results there. It is one function, as hosts do this all the time.
func (s *State) EnterCall(ctx context.Context, f *object.Closure, n, want int) *Failure {
	t, outer := s.thread, s.context
	s.context, s.entered = ctx, 1
	s.Barrier(&t.Header)
	if s.startMeter(); ctx.Err() != nil {
		s.requestSafepoint()
	}
	s.push(protectedFrame.address(), 0, protectedFrame.Proto.FrameSize, 0).state = hostProtected
	s.push(entryFrame.address(), 0, entryFrame.Proto.FrameSize, 0).state = 1 << 2
	s.nesting, t.Depth, t.NonYieldable = 1, 1, 1
	s.Ctx.Callee, s.Ctx.Count = heap.AddressOf(f), uint64(n)
	s.beginTiming()
	for s.next = call; !s.attempt(); s.next = throw {
		s.roots = s.roots[:0]
	}
	s.nesting, t.Depth, t.NonYieldable = 0, 0, 0
	if !s.escaping && (s.fatal != nil || s.Steps() > s.stepLimit) {
		s.setFatal(s.stepsError())
		s.escaping = true
	}
	ok := !s.escaping
	if !ok {
		s.escaping = false
		s.recoverAtProtectedFrame(0)
		s.roots = s.roots[:0]
	}
	for i := int(s.Ctx.Count); ok && i < want; i++ {
		s.transfer[i] = object.Nil
	}
	s.Ctx.SP = t.Top
	return s.leave(outer, ok)
}

func (s *State) takeFailure() *Failure {
	f := s.failure
	if f == nil {
		f = &Failure{}
	}
	if f.Fatal = s.fatal != nil; f.Fatal {
		f.Cause = s.fatal
		return f
	}
	if f.Value = s.thrown; s.cause != nil && s.thrown == s.causeValue {
		f.Cause = s.cause
	}
	s.failure = nil
	return f
}

// Close runs the finalizers of all objects. It must be called inside Enter, and
// the State must run nothing afterwards.
func (s *State) Close() {
	s.GC.Stopped = true
	s.FinalizeAll()
	s.runFinalizers()
}
