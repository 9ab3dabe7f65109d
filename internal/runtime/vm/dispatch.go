package vm

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/trampoline"
)

// The dispatch loop is a state machine. Each part of it runs until the Lua stack needs
// something else, and returns that as an action. Nothing about a Lua call is kept on Go's
// stack, so a coroutine switch is a change of SP, and a metamethod or a pcall may yield.
//
// Here an interpreted f runs "local ok = pcall(g)", and g has machine code:
//
//	action    Lua stack    what happens
//	run       f pcall      f calls the builtin, which returns CallThen(g)
//	call      f pcall      g has code, so Ctx.Target is set to it
//	leave     f pcall g    the loop returns to the trampoline, which runs g
//	deliver   f pcall      g has returned, by a runtime call; Continue puts true first
//	deliver   f            f takes the results
//	run       f
//
// The interpreter does common calls and returns itself, without an action. The loop nests
// only in execute, for Go code that needs a result before it can go on. That pushes an
// entry frame, and the inner loop ends when a result or an error gets to it.

// An action is what dispatch does next. The frame at SP is the subject of each,
// and the return address below SP says which tier it is in.
type action uint8

const (
	// run interprets the frame. From an operation it means that it is done.
	run action = iota + 1
	// call calls Ctx.Callee from the frame, with Ctx.Count as the count word.
	call
	// deliver gives the frame the Ctx.Count results of its call.
	deliver
	// throw unwinds with the error in thrown.
	throw
	// leave ends the runtime call as Ctx.Resume says.
	leave
	// exitAgain serves the runtime call that has taken the place of this one. See RunBody.
	exitAgain
)

// handleRuntimeCall is the trampoline.Handler of every State.
func handleRuntimeCall(ctx *abi.Context) {
	s := (*State)(unsafe.Pointer(ctx)) // the context is a State's first field
again:
	s.Engine.Published.Load()
	if next := s.next; next != 0 {
		s.next = 0
		s.dispatch(next)
		return
	}
	// Machine code switches threads itself. The test saves Go's write barrier.
	if t := heap.At[object.Thread](s.Ctx.Thread); t != s.thread {
		s.thread = t
	}
	if s.sampler != nil {
		s.sampleExit()
	}
	// The common exits go back without the loop.
	var next action
	switch s.Ctx.Exit {
	case abi.ExitHelper:
		if s.help(); s.Ctx.Fuel <= 0 {
			s.checkOverrun()
		}
		s.Ctx.Resume = abi.ResumeRegisters
		return
	case abi.ExitLeaf:
		if next = s.exitToLeaf(); next == leave {
			return
		} else if next == exitAgain {
			goto again
		}
	case abi.ExitAfterLeaf:
		s.noticeAfterLeaf()
		return
	case abi.ExitCall:
		switch c, n := heap.At[object.Closure](s.Ctx.Callee), int(uint32(s.Ctx.Count)); {
		case c.Go != 0 && (s.returnsToCode() || s.returnsToGenerated()) && s.tryFastCall(c, n):
			s.Ctx.Count, next = 1, deliver
		case c.Proto().IsBuiltin && s.Ctx.Fuel > 0 && n <= object.LongString/object.ValueSize:
			next = s.callBuiltin(s.Ctx.Callee, builtinOf(c.Proto()), n)
		default:
			next = call
		}
		if next == deliver && s.returnsToCode() {
			s.Ctx.Resume = abi.ResumeReturn
			s.enterNative()
			return
		}
		if next == deliver && s.returnsToGenerated() {
			s.resumeGenerated(s.Ctx.Stubs.Receive)
			return
		}
	case abi.ExitInterpret:
		if next = s.interpretOne(); next == run && s.staysGenerated() {
			s.resumeGenerated(s.Ctx.Stubs.Run)
			return
		}
	case abi.ExitReturn:
		if next = deliver; *returnAddress(s.Ctx.SP) == s.Ctx.Stubs.Return && s.top().closure == entryFrame.address() {
			s.Ctx.Resume = abi.ResumeHost
			return
		}
	default:
		next = s.exit()
	}
	s.dispatch(next)
}

// returnsToCode reports whether the frame at SP is optimized, and may stay so.
func (s *State) returnsToCode() bool {
	return *returnAddress(s.Ctx.SP) != s.Ctx.Stubs.Return && s.Ctx.TraceMask&traceAll == 0 && !s.approaching()
}

func (s *State) dispatch(next action) {
	for {
		switch next {
		case run:
			next = s.interpret()
		case call:
			next = s.call()
		case deliver:
			next = s.deliver()
		case throw:
			next = s.unwind()
		default:
			return
		}
	}
}

// beginCall sets up a call of f with the first n values of the transfer area.
func (s *State) beginCall(f Value, n int) action {
	count := uint64(n)
	if f.Tag != object.TagFunction {
		handler, all, ok := s.resolveCall(f, n)
		if !ok {
			return throw
		}
		f, count = handler, uint64(all)|uint64(all-n)*s.extraArg
	}
	s.Ctx.Callee, s.Ctx.Count = uintptr(f.Bits), count
	return call
}

// resolveCall follows __call from f to a function, putting each object that it
// passes in front of the n arguments.
func (s *State) resolveCall(f Value, n int) (Value, int, bool) {
	for depth := 0; f.Tag != object.TagFunction; depth++ {
		handler := s.Metamethod(f, object.EventCall)
		if handler.IsNil() {
			s.callError(f)
			return f, n, false
		}
		if depth == maxCallChain55 && s.Is55() {
			s.fail(s.runtimeError("'__call' chain too long"))
			return f, n, false
		} else if depth == MaxChain*10 {
			s.fail(s.runtimeError("'__call' chain too long; possible loop"))
			return f, n, false
		}
		s.prepend(f, n)
		f, n = handler, n+1
		// Machine code follows the first link itself, for no steps.
		if depth == 0 {
			s.ChargeWork(n * object.ValueSize)
		} else {
			s.Spend(int64(n) / 64)
		}
	}
	return f, n, true
}

// prepend puts v in front of the first n values of the transfer area.
func (s *State) prepend(v Value, n int) {
	list := s.Results(n + 1)
	for i := n; i > 0; i-- {
		list[i] = list[i-1]
	}
	list[0] = v
}

// beginHandler sets up the call of a metamethod.
func (s *State) beginHandler(f, a, b Value) action {
	s.transfer[0], s.transfer[1] = a, b
	return s.beginCall(f, 2)
}

func (s *State) call() action {
	// The safepoint comes first, as a finalizer may run, move the stack or invalidate code.
	if s.Ctx.Fuel <= 0 && !s.onlyApproaching() {
		if s.safepointBeforeCall(); s.mustPause() && !s.callsHelper() {
			return s.pauseAtCall()
		}
	}
	closure, n := s.Ctx.Callee, int(uint32(s.Ctx.Count))
	s.ChargeWork(n * object.ValueSize)
	p := heap.At[object.Closure](closure).Proto()
	if p.IsBuiltin {
		return s.callBuiltin(closure, builtinOf(p), n)
	}
	p.Link()
	if s.Ctx.Fuel <= s.samplePoint {
		if s.checkContext(); !s.profiling {
			s.setSamplePoint()
		}
	}
	if s.profiling && (s.Ctx.Fuel <= s.samplePoint || s.native) {
		s.sampleCall(p)
	}
	s.checkCycles()
	extra := 0
	if p.IsVararg {
		extra = max(n-int(p.Params), 0)
	}
	// The prologue of machine code charges the step. It comes back here if it lacks fuel or
	// stack, so it is entered only with both.
	if code := p.Code.Load(); code != nil && s.thread.HookMask == 0 && s.Ctx.Fuel > 0 && !s.tracesAllOf(p) {
		s.needStack(code.FrameSize + uintptr(extra)*object.ValueSize)
		return s.enterCode(code)
	}
	size := p.FrameSize + uintptr(extra)*object.ValueSize
	s.needStack(size)
	s.Ctx.Fuel--
	h := s.push(closure, p.Start, size, extra)
	h.tail, h.replaced = s.Ctx.Count&abi.TailCall != 0, uint16(s.Ctx.Count>>abi.ReplacedShift)
	copyPadded(h.regs(0, int(p.Params)), s.transfer[:n])
	if extra > 0 {
		copy(h.varArgs(), s.transfer[p.Params:n])
	}
	if s.thread.HookMask != 0 {
		s.hookCall()
	}
	return run
}

// copyPadded fills to from from, and with nil past its end.
func copyPadded(to, from []Value) {
	for i := range to {
		if i < len(from) {
			to[i] = from[i]
		} else {
			to[i] = Value{}
		}
	}
}

func (s *State) deliver() action {
	if *returnAddress(s.Ctx.SP) != s.Ctx.Stubs.Return {
		if s.returnsToCode() {
			s.Ctx.Resume = abi.ResumeReturn
			s.enterNative()
			return leave
		}
		reason := feedback.Debugger
		if s.approaching() {
			reason = feedback.ExactStep
		}
		s.deoptimizeTop(Deopt{Reason: reason, Lazy: true})
	}
	h, n := s.top(), int(s.Ctx.Count)
	// Only a Lua function has a pc. A builtin goes on in its Continue.
	if h.pc != 0 {
		return s.finish(h, n)
	}
	roots := len(s.roots)
	return s.afterBuiltin(builtinOf(h.proto()).Continue(s, n), roots)
}

// returnValues pops the running frame and returns the first n values of the
// transfer area from it.
func (s *State) returnValues(n int) action {
	if s.thread.HookMask != 0 {
		s.hookReturn(n)
	}
	s.pop()
	s.Ctx.Count = uint64(n)
	return deliver
}

// maxDepth bounds the nesting of calls from Go and of resumes, and so Go's stack.
// Message handlers get a tenth more.
const maxDepth = 195

// A Purpose says why Go calls Lua.
type Purpose int32

const (
	ForLibrary Purpose = iota
	ForHook
	ForFinalizer
)

// entryFrame is the frame from which Go calls Lua. Its state is its nesting times
// 4, plus its Purpose.
var entryFrame = newHidden(&Builtin{Continue: func(s *State, n int) Results {
	s.Ctx.Resume = abi.ResumeHost
	return Results(-int(leave))
}})

// execute makes the call that is set up, in a nested loop, and returns the number
// of results. It raises the errors that are not caught inside.
func (s *State) execute(purpose Purpose) int {
	t := s.thread
	if t.Depth == maxDepth && !s.overflowing {
		s.overflowing = true
		s.raise(s.runtimeError("C stack overflow"))
	} else if t.Depth >= maxDepth+maxDepth/10 {
		s.raiseUnhandled(errorInHandler.Value())
	}
	s.account()
	s.pollDebugger()
	s.needStack(entryFrame.Proto.FrameSize)
	if s.nesting == 0 && s.clocked == nil {
		s.beginTiming(heap.At[object.Closure](s.Ctx.Callee).ProtoAddr)
	}
	s.nesting++
	s.nestingChanged()
	t.Depth++
	t.NonYieldable++
	s.push(entryFrame.address(), 0, entryFrame.Proto.FrameSize, 0).state = s.nesting<<2 | int32(purpose)
	roots := len(s.roots)
	// A panic ends the attempt, but leaves the Lua stack as it was. The next attempt unwinds
	// that, and may find a catcher inside this loop.
	var held trampoline.Held
	for s.next = call; !s.attempt(&held); s.next = throw {
		s.roots = s.roots[:roots]
	}
	s.nesting--
	s.nestingChanged()
	t.Depth--
	t.NonYieldable--
	if s.escaping {
		s.escaping = false
		panic(raised{})
	}
	s.pop()
	return int(s.Ctx.Count)
}

// attempt runs the loop, and reports false if Go code in it raised an error.
func (s *State) attempt(held *trampoline.Held) (finished bool) {
	defer func() {
		if !finished {
			s.caught(recover())
		}
	}()
	if s.profiling {
		trampoline.Run(&s.Ctx, handleRuntimeCall, held, false)
	} else {
		handleRuntimeCall(&s.Ctx)
	}
	return true
}

// Call calls f and returns its results, which are valid until the next use of the
// transfer area. It raises f's errors. f cannot yield.
func (s *State) Call(f Value, args ...Value) []Value {
	copy(s.Results(len(args)), args)
	return s.CallPrepared(f, len(args))
}

// CallPrepared is Call with the n arguments already in Results(n).
func (s *State) CallPrepared(f Value, n int) []Value { return s.callFor(ForLibrary, f, n) }

func (s *State) callFor(purpose Purpose, f Value, n int) []Value {
	if s.beginCall(f, n) == throw {
		panic(raised{})
	}
	n = s.execute(purpose)
	return s.transfer[:n]
}

// First returns the first of a list of results, or nil.
func First(results []Value) Value {
	if len(results) == 0 {
		return Value{}
	}
	return results[0]
}

// settle completes an operation for Go code, which may have to call a metamethod.
func (s *State) settle(v Value, next action) Value {
	switch next {
	case throw:
		panic(raised{})
	case call:
		n := s.execute(ForLibrary)
		return First(s.transfer[:n])
	}
	return v
}
