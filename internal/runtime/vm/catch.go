package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A pcall that the optimizer has inlined has a frame only in the stack maps. Once it has caught an
// error, each call that is made under it gets a landing pad (jit/internal/build/catch.go). To catch
// is then to return from that call with abi.Thrown. Without a pad, or with variables to close, the
// frame is deoptimized.

// plainCatcher finds the pcall that is to catch the error being thrown, in one walk of the stack. It
// fails if anything must happen on the way: a handler, a debugger, a variable to close or Go code to leave.
// The catcher is the frame at sp or, unless that is nil, its inlined frame.
func (s *State) plainCatcher() (sp uintptr, inlined *stackmap.VirtualFrame, ok bool) {
	if s.fatal != nil || s.tracer != nil {
		return 0, nil, false
	}
	for sp = s.Ctx.SP; sp < s.thread.Top; {
		if ret := *returnAddress(sp); ret != s.Ctx.Stubs.Return {
			r := stackmap.Reader{Safepoint: s.safepointOf(ret), SP: sp, Registers: &s.Ctx.Registers}
			for in := r.Safepoint.State.Frame; in != nil; in = in.Parent {
				if p := in.Proto; p.IsBuiltin {
					return sp, in, p == &Pcall.Proto
				} else if p.HasClosing && appendClosing(nil, &Activation{Proto: p, PC: in.PC, sp: sp, inlined: in, reader: r}) != nil {
					return 0, nil, false
				}
			}
			sp += r.Size()
			continue
		}
		h := headerAt(sp)
		switch p := h.proto(); {
		case p.IsBuiltin && (p.Hidden || builtinOf(p).Catch != nil):
			return sp, nil, p == &Pcall.Proto && !h.paused
		case p.HasClosing && appendClosing(nil, &Activation{Proto: p, PC: p.PC(h.pc), sp: sp}) != nil:
			return 0, nil, false
		}
		sp += uintptr(h.size)
	}
	return 0, nil, false
}

// catchAt cuts the stack back to a catcher, which is given as by plainCatcher. pending has the values
// to close, from the frames that are about to go.
func (s *State) catchAt(sp uintptr, inlined *stackmap.VirtualFrame, pending []Value) action {
	s.Ctx.SP = sp
	lands := false
	if inlined == nil {
		s.profileCatch()
	} else if lands = len(pending) == 0 && s.returnsToCode() && s.safepointOf(*returnAddress(sp)).State.LandingPad; !lands {
		s.deoptimizeCatcher(inlined, len(pending) > 0)
	}
	s.overflowing = s.overflowing && s.thread.Depth >= maxDepth
	s.trimStack()
	s.setStackLimit((s.thread.Top - s.Ctx.SP) / 8)
	err, roots := s.thrown, len(s.roots)
	s.thrown = Value{}
	switch {
	case lands:
		count := int64(abi.Thrown)
		s.transfer[0], s.Ctx.Count, s.Ctx.Resume = err, uint64(count), abi.ResumeReturn
		s.enterNative()
		return leave
	case len(pending) > 0:
		return s.closeAfterError(err, pending)
	}
	return s.afterBuiltin(builtinOf(s.top().proto()).Catch(s, err), roots)
}

// profileCatch records at its call that the builtin at SP catches an error.
func (s *State) profileCatch() {
	caller := s.Ctx.SP + uintptr(s.top().size)
	if h := headerAt(caller); s.profiling && caller < s.thread.Top && *returnAddress(caller) == s.Ctx.Stubs.Return && h.pc != 0 {
		object.InstrAt(h.pc).See(feedback.Catches)
	}
}

// deoptimizeCatcher makes the running frame that of a catcher which was inlined into the frame at SP.
func (s *State) deoptimizeCatcher(catcher *stackmap.VirtualFrame, closes bool) {
	state, reason := s.safepointOf(*returnAddress(s.Ctx.SP)).State, feedback.Caught
	switch call := &catcher.Parent.Proto.Instrs[catcher.Parent.PC]; {
	case closes:
		call.See(feedback.ClosesOnError)
	case !state.LandingPad:
		call.See(feedback.Catches)
	case s.approaching():
		reason = feedback.ExactStep
	default:
		reason = feedback.Debugger
	}
	s.deoptimizeTop(Deopt{Reason: reason, Lazy: true})
	// The error has ended the functions that were inlined above the catcher.
	for in := state.Frame; in != catcher; in = in.Parent {
		s.pop()
	}
}
