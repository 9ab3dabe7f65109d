package vm

import (
	"context"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Enter runs body for the host, which must do all its work on s inside one. body
// may call Lua and raise errors; Enter returns the one that ends it. It may be
// nested in a builtin, and then shares the step budget of the outermost.
func (s *State) Enter(ctx context.Context, body func()) *Failure {
	s.endLeaf()
	outer, outermost := s.context, s.entered == 0
	s.context, s.primed = ctx, false
	s.entered++
	if outermost {
		s.needTransfer()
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
		ok = s.try(func() { s.unlimited(func() { atEnd(!ok) }) }) && ok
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
		s.endCall()
		if !ok || s.failure != nil || s.cause != nil {
			s.fatal, s.failure, s.cause, s.causeValue = nil, nil, nil, object.Nil
		}
		if len(s.transfer) > largeTransfer {
			s.setTransfer(slices.Clone(s.transfer[:MinTransfer]))
		}
		if s.thread.Top-s.thread.Limit > largeStack {
			s.releaseStack()
		}
	}
	return failure
}

// largeTransfer is the number of values beyond which a transfer area does not outlast the host's call.
const largeTransfer = 1 << 12

// endCall is what every outermost call ends with.
func (s *State) endCall() {
	s.endTiming()
	s.leaveNative()
	if s.Ctx.SP == s.Main.Top {
		s.releaseCode()
	}
	s.CallRoot = object.Nil
	s.releaseBorrowed()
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
