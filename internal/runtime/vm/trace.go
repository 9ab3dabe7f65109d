package vm

import (
	"math"
	"slices"
	"time"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A debugger stops a script only in the interpreter, in frames that are traced: run
// one instruction at a time. Ctx.TraceMask says which those are. It has the bits of the
// functions with a breakpoint, which keep their machine code from running, and these.
const (
	// traceOuter traces the frame that is being stepped and those outside it. They are
	// deoptimized when the step begins, so what they call runs at full speed.
	traceOuter uint64 = 1 << (object.BreakpointBits + iota)
	// traceAll traces every frame. No call enters machine code, and no return either.
	traceAll
)

// A tracer is what a State knows of its debugger.
type tracer struct {
	debugger *Debugger
	DebugSettings
	// units has the chunks with a breakpoint, and bits stands for the keys of breakpoints.
	units       map[*object.Unit]bool
	breakpoints map[*object.Proto][]int
	bits        uint64

	stepping
	stopped, missedAlert bool
	// The last error that was shown, and the address of its thread. They are only compared.
	shown   Value
	shownIn uintptr
}

// stepping is a step that is under way.
type stepping struct {
	step StepMode
	// A step over or out ends in the thread at this address, in a frame no deeper than depth.
	thread uintptr
	depth  int
	// left is set once the frame that a step out began in has returned.
	left bool
	// inHook is set if it began in a hook or a finalizer, which other steps pass over.
	inHook bool
}

func (s *State) updateTraceMask() {
	t := s.tracer
	switch {
	case t.stopped:
		s.Ctx.TraceMask = 0
	case t.Pause || t.step == StepIn:
		s.Ctx.TraceMask = t.bits | traceAll
	case t.step != Continue:
		s.Ctx.TraceMask = t.bits | traceOuter
	default:
		s.Ctx.TraceMask = t.bits
	}
	s.traceMaskChanged = s.Ctx.TraceMask != 0
}

// tracesAllOf reports whether every frame of p is traced.
func (s *State) tracesAllOf(p *object.Proto) bool {
	return s.Ctx.TraceMask != 0 && s.Ctx.TraceMask&(p.BreakpointBit.Load()|traceAll) != 0
}

// depthOf returns how much of the running thread's stack is outside the interpreter frame at sp.
func (s *State) depthOf(sp uintptr) int { return int(s.thread.Top-sp) - int(headerAt(sp).size) }

// stepped reports whether a step over or out may end in the running frame.
func (s *State) stepped() bool {
	return s.Ctx.TraceMask&traceOuter != 0 && s.tracer.thread == heap.AddressOf(s.thread) && s.depthOf(s.Ctx.SP) <= s.tracer.depth
}

func (s *State) traced() bool { return s.tracesAllOf(s.top().proto()) || s.stepped() }

// traceInstruction stops before the next instruction if there is a reason to, and then
// runs the script's own hooks.
func (s *State) traceInstruction() {
	t, h := s.tracer, s.top()
	p := h.proto()
	if p.Hidden || p.Source.InPrologue(p.PC(h.pc)) {
		return
	}
	pc, last := p.PC(h.pc), bytecode.PC(h.state-1)
	in, line := p.Source.Code[pc], p.Source.Line(pc)
	newLine := last < 0 || pc <= last || line != p.Source.Line(last)

	why := StopReason{Pause: newLine && t.Pause, Breakpoint: newLine && slices.Contains(t.breakpoints[p], line)}
	if t.step == StepIn {
		why.Step = newLine && (t.inHook || !s.thread.InHook)
	} else if depth := s.depthOf(s.Ctx.SP); s.stepped() {
		why.Step = t.step == StepOver && newLine || t.step == StepOut && (t.left || depth < t.depth)
		t.depth = depth
	}
	if why.Pause || why.Breakpoint || why.Step {
		open := 0
		if in.UsesOpen() {
			open = s.open
		}
		h.paused = true
		s.keeping(open, func() { s.stop(why) })
		s.top().paused, s.open = false, open
	}
	if (in.Op == bytecode.Return || in.Op == bytecode.TailCall) && s.stepped() {
		s.stepPastReturn()
	}
	if s.hooks(HookLine | HookCount) {
		s.hookInstruction()
	} else {
		s.top().state = int32(pc) + 1
	}
}

// stepPastReturn makes the step end outside the running frame. If no Lua function waits
// there, it ends in whichever runs next.
func (s *State) stepPastReturn() {
	t := s.tracer
	t.depth, t.left = s.depthOf(s.Ctx.SP)-1, true
	if _, waits := s.luaFrameFrom(s.Ctx.SP + uintptr(s.top().size)); !waits {
		t.step = StepIn
		s.updateTraceMask()
	}
}

func (s *State) luaFrameFrom(sp uintptr) (Activation, bool) {
	for f := range s.framesFrom(s.thread, sp) {
		if !f.Proto.IsBuiltin && !f.Proto.Hidden {
			return f, true
		}
	}
	return Activation{}, false
}

// stop calls the debugger, with tracing and the script's hooks off, and does as it says.
func (s *State) stop(why StopReason) {
	t, thread, inHook := s.tracer, s.thread, s.thread.InHook
	t.stopped, thread.InHook = true, true
	s.updateTraceMask()
	defer func() {
		t.stopped, thread.InHook = false, inHook
		if s.updateTraceMask(); t.missedAlert || s.Ctx.Alerted.Load() {
			t.missedAlert = false
			s.loadDebugSettings()
		}
	}()
	s.MayTakeLong()
	start := time.Now()
	step := t.debugger.Stop(why)
	s.startedAt += time.Since(start) // a stop is not the script's time
	s.extendDeadline()
	if step == AsBefore {
		return
	}
	t.stepping = stepping{step: step, thread: heap.AddressOf(thread), inHook: inHook}
	if step == StepOver || step == StepOut {
		// Depths stay as they are only if no frame outside changes its tier.
		s.Deoptimize(thread, math.MaxInt, feedback.Debugger)
		if f, ok := s.luaFrameFrom(s.Ctx.SP); ok {
			t.depth = s.depthOf(f.sp)
		} else {
			t.step = StepIn
		}
	}
}

// traceError stops at the error that is being thrown, if the debugger wants that.
func (s *State) traceError() {
	t := s.tracer
	if t.stopped || t.Errors == NoErrors && t.step == Continue {
		return
	}
	disposition := s.errorDisposition()
	if disposition == notLua {
		return
	}
	if caught := disposition == caughtHere || disposition == caughtByResumer; t.Errors == AllErrors || t.Errors == UncaughtErrors && !caught {
		repeated := s.isPassedOn()
		if t.shown, t.shownIn = s.thrown, heap.AddressOf(s.thread); !repeated {
			why := StopReason{Failed: true, Caught: caught, Error: s.thrown}
			if s.thrown == s.causeValue {
				why.Cause = s.cause
			}
			s.stop(why)
		}
	}
	if t = s.tracer; t != nil && t.step != Continue && disposition != caughtHere && t.thread == heap.AddressOf(s.thread) {
		t.step = StepIn // the frames in which it could end may all be going
		s.updateTraceMask()
	}
}

// A disposition is what will become of an error.
type disposition uint8

const (
	uncaught disposition = iota // it reaches the host, or ends a coroutine under coroutine.resume
	caughtHere
	caughtByResumer // after coroutine.wrap has passed it on
	notLua          // it is the host's own, with no function running
)

func (s *State) errorDisposition() disposition {
	caught, inLua := caughtHere, false
	for t := s.thread; t != nil; t, caught = heap.At[object.Thread](t.Parent), caughtByResumer {
		if top, _ := s.FrameAt(t, 0); t != s.thread && top.Proto != &Wrapped.Proto {
			break
		}
		for f := range s.allFrames(t) {
			switch b := BuiltinOf(f.Proto); {
			case b == protectedFrame && !inLua:
				return notLua
			case b == protectedFrame && headerAt(f.sp).state == hostProtected:
				return uncaught
			case b == protectedFrame, (b == Pcall || b == Xpcall) && !f.isPaused():
				return caught
			}
			inLua = inLua || !f.Proto.Hidden
		}
	}
	return uncaught
}

// isPassedOn reports whether the error being thrown is the one that was last shown, now
// raised again by coroutine.wrap or by a Go function.
func (s *State) isPassedOn() bool {
	switch f, _ := s.FrameAt(s.thread, 0); {
	case f.Proto == &Wrapped.Proto:
		return uintptr(f.Function().Closure().Box(0).Value.Bits) == s.tracer.shownIn
	case f.Proto != nil && IsHostFunction(f.Proto):
		return s.thrown == s.tracer.shown && s.thrown == s.causeValue
	}
	return false
}
