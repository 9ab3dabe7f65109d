package vm

import (
	"context"
	"runtime"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/trampoline"
)

// A host may call a short function millions of times in a row, so there is a fast path for an
// outermost Enter whose body is one call. TryCall does the call and, most often, all else. If
// it reports false, FinishCall does the rest.
//
// Such a call leaves the State primed for the next. Its two frames are still there below SP, and
// nothing asks for a safepoint unless the fuel says so. Any other entry ends that, and so do a
// safepoint and a Reset.

// entryFramesSize is that of a protected frame and an entry frame.
const entryFramesSize = 2 * (object.FrameHeader + object.FrameFooter)

// TryCall calls f. pass leaves the arguments as a builtin does its results, and take gets the results.
// Both may raise errors. If a Go function ends the goroutine, TryCall has the Host abandon s.
func (s *State) TryCall(ctx context.Context, f *object.Closure, pass func() Results, take func([]Value)) (done bool) {
	var held trampoline.Held
	returned, cancelled := false, ctx.Err() != nil
	defer func() {
		if !returned {
			s.caughtOutermost(recover())
			runtime.KeepAlive(&held)
		}
	}()
	t := s.Main
	s.context, s.entered = ctx, 1
	s.Barrier(&t.Header)
	if !s.primed || s.Engine.Sampling() || s.Ctx.Alerted.Load() {
		s.prime()
	} else {
		s.Ctx.SP -= entryFramesSize
		s.limitSteps()
	}
	if cancelled {
		s.requestSafepoint()
	}
	s.nesting, t.Depth, t.NonYieldable = 1, 1, 1
	n := pass()
	s.Ctx.Callee, s.Ctx.Count = heap.AddressOf(f), uint64(n)
	s.beginTiming(f.ProtoAddr)
	if s.profiling {
		trampoline.Run(&s.Ctx, handleRuntimeCall, &held, s.aimAt(f.Proto()))
	} else {
		s.next = call
		handleRuntimeCall(&s.Ctx)
	}
	if !s.escaping {
		take(s.transfer[:s.Ctx.Count])
	}
	s.roots = s.roots[:0]
	if returned = true; s.escaping || s.Steps() > s.stepLimit || !s.isTidy() {
		return false
	}
	s.nesting, t.Depth, t.NonYieldable = 0, 0, 0
	s.context, s.entered, s.Ctx.SP = background, 0, t.Top
	s.endCall()
	return true
}

var background = context.Background()

func (s *State) prime() {
	s.needTransfer()
	s.startMeter()
	s.push(protectedFrame.address(), 0, protectedFrame.Proto.FrameSize, 0).state = hostProtected
	s.push(entryFrame.address(), 0, entryFrame.Proto.FrameSize, 0).state = 1 << 2
	s.primed = !s.deterministic && s.graceLimit == 0 && !s.Engine.Stress.GC
}

// aimAt reports whether the trampoline can go straight to machine code for the call of p that is set up,
// as State.call would have it do. If not, the dispatch loop begins with that.
func (s *State) aimAt(p *object.Proto) bool {
	if s.primed && s.Ctx.Fuel > s.samplePoint && s.Ctx.Cycles >= 0 && s.Ctx.TraceMask == 0 && s.Main.HookMask == 0 {
		s.Engine.Published.Load() // a DirectLeaf may come before any runtime call
		// The Epoch is read first, so it covers the code.
		s.codeInUse.epoch, s.Ctx.Resume = s.Engine.Epoch.Load(), abi.ResumeCall
		if code := p.Code.Load(); code != nil {
			s.Ctx.Target = code.Entry
			s.enterNative()
			return true
		} else if p.Entry.Load() == s.plainEntry && s.staysGenerated() {
			s.Ctx.Target = s.plainEntry
			return true
		}
	}
	s.next = call
	return false
}

// isTidy reports whether leave would have no more to do than endCall.
func (s *State) isTidy() bool {
	return s.fatal == nil && s.failure == nil && s.cause == nil && s.AtCallEnd == nil && s.Output == nil && s.suspended == nil &&
		len(s.transfer) <= largeTransfer && s.Main.Top-s.Main.Limit <= largeStack
}

// caughtOutermost is caught for TryCall, whose caller defers nothing.
func (s *State) caughtOutermost(r any) {
	if s.next = throw; r == nil || r == (Abandoned{}) {
		s.next, s.abandoned = 0, true
		s.Host.Abandon()
		return
	}
	s.caught(r)
}

// IsAbandoned reports whether TryCall has had the Host abandon s.
func (s *State) IsAbandoned() bool { return s.abandoned }

// FinishCall follows a TryCall that has reported false, and returns the error that ends the call.
func (s *State) FinishCall(take func([]Value)) *Failure {
	var held trampoline.Held
	for s.primed = false; s.next == throw; {
		// If take raises an error, the next attempt finds the entry frame at once.
		if s.roots = s.roots[:0]; !s.attempt(&held) || !s.escaping && !s.try(func() { take(s.transfer[:s.Ctx.Count]) }) {
			s.next = throw
		}
	}
	t := s.Main
	s.nesting, t.Depth, t.NonYieldable = 0, 0, 0
	if !s.escaping && (s.fatal != nil || s.Steps() > s.stepLimit) {
		s.setFatal(s.stepsError())
		s.escaping = true
	}
	ok := !s.escaping
	if !ok {
		s.escaping = false
		s.recoverAtProtectedFrame(0)
	}
	s.roots, s.Ctx.SP = s.roots[:0], t.Top
	return s.leave(background, ok)
}
