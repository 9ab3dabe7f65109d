package vm

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// exit takes over from machine code, for the rarer reasons.
func (s *State) exit() action {
	switch s.Ctx.Exit {
	case abi.ExitOperate:
		return s.operate(object.InstrAt(s.Ctx.Callee), int(uint32(s.Ctx.Count)))
	case abi.ExitPoll:
		s.Cleared, s.traceMaskChanged = false, false
		s.sampleCode(nil)
		if s.safepoint(); s.Cleared || s.wantsFinalizers() || s.traceMaskChanged || s.approaching() || s.RoomyBytes() > largeStack {
			// The loop may have hoisted loads of what is about to change.
			reason := feedback.Collector
			if s.traceMaskChanged {
				reason = feedback.Debugger
			} else if s.approaching() {
				reason = feedback.ExactStep
			}
			next := s.bailOut(reason)
			s.top().paused = true
			s.runFinalizers()
			s.top().paused = false
			return next
		}
	case abi.ExitDeopt:
		r, _ := s.optimizedAt(s.Ctx.SP)
		return s.bailOut(r.Safepoint.State.Reason)
	}
	s.Ctx.Resume = abi.ResumeRegisters
	return leave
}

// operate performs an instruction for machine code, as a call that returns its
// result. The n operands are in the transfer area, in the order of the source.
// For a call they are the arguments, and the callee is in Ctx.Args.
func (s *State) operate(in *object.Instr, n int) action {
	a, b := s.transfer[0], s.transfer[1]
	result, next := object.Nil, run
	switch op := in.Op; {
	case op == bytecode.Self:
		result, next = s.method(a, b)
	case op.Kind() == bytecode.TableGet:
		result, next = s.index(a, b)
	case op == bytecode.SetField || op == bytecode.SetGlobal:
		next = s.newIndex(a, b, s.transfer[2], s.ProgramTransitions())
	case op.Kind() == bytecode.TableSet:
		next = s.newIndex(a, b, s.transfer[2], nil)
	case op.Kind() == bytecode.Arithmetic:
		result, next = s.arith(eventFor(op, a, b), a, b)
	case op.Kind() == bytecode.Comparison:
		result, next = s.compare(EventOf(op), a, b)
	case op == bytecode.GetVarArg:
		result, next = varArgAt(s.transfer[1:n], a), run
	case op == bytecode.Len:
		result, next = s.length(a)
	case op == bytecode.Concat:
		result, next = s.concat(s.transfer[:n])
	case op == bytecode.Close && in.D&bytecode.OpenArgs != 0:
		next = s.close(s.transfer[n-1], n-1)
	case op == bytecode.Close:
		next = s.close(a, -1)
	case op == bytecode.Tbc || op == bytecode.ForInPrep:
		next = s.checkClosable(a)
	default:
		callee := Value{Bits: s.Ctx.Args[0], Tag: object.Tag(s.Ctx.Args[1])}
		// What cannot be called raises its error from this frame, in tail position too.
		if s.Ctx.Count&abi.TailCall == 0 || s.Metamethod(callee, object.EventCall).IsNil() {
			return s.beginCall(callee, n)
		}
		// Only an interpreter frame can be replaced from here.
		s.deoptimizeTop(Deopt{Reason: feedback.General, Lazy: true})
		return s.tailCall(callee, n)
	}
	if next != run {
		return next
	}
	if s.transfer[0] = result; s.interruptPending {
		s.interrupt(1)
	}
	s.Ctx.Count = 1
	return deliver
}

// bailOut continues the optimized frame at SP in the interpreter.
func (s *State) bailOut(reason feedback.Reason) action {
	r, _ := s.optimizedAt(s.Ctx.SP)
	state := r.Safepoint.State
	s.spend(int64(state.Steps))
	open := s.deoptimizeTop(Deopt{Reason: reason, Lazy: state.After && !reason.IsSpeculation()})
	s.unlimited(func() { copy(s.Results(len(open)), open) })
	if reason == feedback.Stress {
		s.rearmStress()
	}
	s.leaveNative()
	if s.setSamplePoint(); reason == feedback.LoopExit {
		s.samplePoint = max(s.Ctx.Fuel, 0) // the loop around it, if any, is probably hot
	}
	if state.After {
		for i := 0; s.Lua51 && i < len(open); i++ { // they may be the results of a Leaf
			s.transfer[i] = s.Admitted(s.transfer[i])
		}
		s.Ctx.Count = uint64(len(open))
		return deliver
	}
	s.open = len(open)
	return run
}

func (s *State) rearmStress() {
	if next := s.Engine.Stress.Deopt; next != nil {
		s.Ctx.Countdown = next(s.forced)
		s.forced++
	}
}

// deoptimizeTop replaces the optimized frame at SP, and returns its open values.
func (s *State) deoptimizeTop(why Deopt) (open []Value) {
	r, _ := s.optimizedAt(s.Ctx.SP)
	s.Ctx.SP += r.Size()
	s.saveThread()
	s.unlimited(func() { open = s.Engine.optimizer.Deoptimize(s, s.thread, r, why) })
	s.enterThread(s.thread)
	return open
}

// Deoptimize turns the optimized frames of t into interpreter frames, from the
// innermost out to the one at level. Their code stays valid. All are waiting for a
// call to return, so this is a lazy deoptimization done early.
func (s *State) Deoptimize(t *object.Thread, level int, reason feedback.Reason) {
	s.saveThread()
	end := t.SP
	for f := range s.allFrames(t) {
		if f.Optimized() {
			end = f.sp + f.reader.Size()
		}
		if !f.Proto.Hidden {
			if level--; level < 0 {
				break
			}
		}
	}
	if end == t.SP {
		return
	}
	// Rebuild from a copy, outermost first. Frames hold no addresses in their stack.
	old := append(s.stackCopy[:0], heap.Slice[uint64](t.SP-16, int(end-t.SP+16)/8)...)
	s.stackCopy = old // keeps it where it is
	starts := make([]uintptr, 0, 8)
	for sp, stop := heap.AddressOf(&old[2]), heap.AddressOf(&old[0])+uintptr(len(old))*8; sp < stop; {
		starts = append(starts, sp)
		if r, ok := s.optimizedAt(sp); ok {
			sp += r.Size()
		} else {
			sp += uintptr(headerAt(sp).size)
		}
	}
	s.Barrier(&t.Header)
	t.SP = end
	s.unlimited(func() {
		for _, sp := range slices.Backward(starts) {
			if r, ok := s.optimizedAt(sp); ok {
				s.Engine.optimizer.Deoptimize(s, t, r, Deopt{Reason: reason, Lazy: true})
				continue
			}
			size := uintptr(headerAt(sp).size)
			s.makeRoom(t, size)
			t.SP -= size
			copy(heap.Slice[byte](t.SP-8, int(size)), heap.Slice[byte](sp-8, int(size)))
		}
	})
	if cap(old) > maxKeptStackCopy {
		s.stackCopy = nil
	}
	s.enterThread(s.thread)
}

// maxKeptStackCopy is the most words that one Deoptimize leaves to the next.
const maxKeptStackCopy = 256
