package vm

import "github.com/tycho-lua/tycho/internal/runtime/abi"

// The generated interpreter (jit/internal/interp) is fastPath in machine code, with many more
// cases. It runs the same frames, and stops before an instruction in the same way, by a runtime
// call. slowPath then performs that one instruction, and the generated interpreter goes on.
//
// It does not know of hooks, breakpoints or origins, so Go interprets while there are any. While
// a profile is taken, it gets to optimized code and back only by way of Go, which can then tell
// whose time a tick fell in.

// usesGenerated reports whether the generated interpreter is to run the frame at SP, whose
// thread has no hook.
func (s *State) usesGenerated() bool {
	usable := s.Ctx.Stubs.Run != 0 && !s.RecordsOrigins()
	s.generated = usable && s.sampler == nil
	return usable && s.Ctx.TraceMask == 0 && s.stride == 0
}

// staysGenerated reports whether usesGenerated would still hold, after Go has done one thing
// for the generated interpreter, with nothing to be done first.
func (s *State) staysGenerated() bool {
	return s.generated && s.sampler == nil && s.Ctx.TraceMask == 0 && s.thread.HookMask == 0 && !s.interruptPending
}

// returnsToGenerated reports whether the generated interpreter is to take the results of a builtin.
func (s *State) returnsToGenerated() bool {
	return s.staysGenerated() && *returnAddress(s.Ctx.SP) == s.Ctx.Stubs.Return && s.top().pc != 0
}

// resumeGenerated ends the runtime call at one of the generated interpreter's entry points.
func (s *State) resumeGenerated(entry uintptr) action {
	s.holdCode(nil) // it calls optimized code without telling Go
	s.Ctx.Target, s.Ctx.Resume = entry, abi.ResumeJump
	return leave
}

// interpretOne performs the instruction at which the generated interpreter has stopped.
func (s *State) interpretOne() action {
	s.stats.SlowPaths++
	s.Megamorphic.Adapt()
	s.checkCycles()
	if s.interruptPending {
		s.interruptFrame()
	}
	if s.sampler != nil {
		return s.slowPathSampled()
	}
	return s.slowPath(s.top())
}

// checkCycles is for when the generated interpreter may have stopped because it has run for long
// between steps, as through a long function.
func (s *State) checkCycles() {
	if s.Ctx.Cycles < 0 {
		s.refillCycles()
		s.checkContext()
	}
}
