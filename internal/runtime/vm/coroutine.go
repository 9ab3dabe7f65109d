package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

const coroutineStack = 448

// MaxResumeDepth is the Depth at which a thread can resume no other.
const MaxResumeDepth = maxDepth

// The builtins that switch coroutines. The optimizer inlines them.
var (
	Resume = Define(&Builtin{Name: "coroutine.resume", Intrinsic: IntrinsicCoroutineResume, Run: resume, Continue: afterResume})
	Yield  = Define(&Builtin{Name: "coroutine.yield", Intrinsic: IntrinsicCoroutineYield, Run: yieldArgs, Continue: afterYield})
	// Wrapped is what coroutine.wrap returns, bound to the coroutine.
	Wrapped = Define(&Builtin{Name: "coroutine.wrapped", Intrinsic: IntrinsicCoroutineWrapped})

	// bottom is the first frame of a coroutine. Its argument is the body, and its
	// state is 1 once that has started.
	bottom = newHidden(&Builtin{Intrinsic: IntrinsicCoroutineBottom, Continue: startOrFinish})
)

func yieldArgs(s *State) Results { return s.Yield(int(s.Return(s.Args()...))) }

func afterYield(_ *State, n int) Results { return Results(n) }

func startOrFinish(s *State, n int) Results {
	if h := s.top(); h.state == 0 {
		h.state = 1
		return s.CallThen(s.Arg(1), n)
	}
	s.pop()
	return s.leaveThread(object.Finished, n).results()
}

// NewCoroutine returns a suspended coroutine that will call body.
func (s *State) NewCoroutine(body Value) *object.Thread {
	s.NoteCoroutine()
	t := s.NewThread(coroutineStack)
	const size = object.FrameHeader + object.ValueSize + object.FrameFooter
	t.SP -= size
	h := headerAt(t.SP)
	*h = header{closure: bottom.address(), size: size, count: 1}
	h.varArgs()[0], *returnAddress(t.SP) = body, s.Ctx.Stubs.Return
	return t
}

// CheckThread returns argument i, which must be a coroutine.
func (s *State) CheckThread(i int) *object.Thread {
	if s.Arg(i).Tag != object.TagThread && s.Lua51 {
		s.ArgError(i, "coroutine expected")
	}
	return s.Check(i, object.TagThread).Thread()
}

// What coroutine.status returns.
var (
	SuspendedName, DeadName = object.Static("suspended"), object.Static("dead")
	runningName, normalName = object.Static("running"), object.Static("normal")
)

// StatusName returns what coroutine.status does.
func (s *State) StatusName(t *object.Thread) *object.String {
	switch {
	case t == s.thread:
		return runningName
	case t.Status == object.Active:
		return normalName
	case t.Status == object.Suspended:
		return SuspendedName
	}
	return DeadName
}

// CanYield reports whether t is a coroutine with no call from Go on its stack.
func (s *State) CanYield(t *object.Thread) bool { return t != s.Main && t.NonYieldable == 0 }

// refusal returns why t cannot be resumed, or "".
func (s *State) refusal(t *object.Thread) string {
	switch {
	case t.Status == object.Active && s.Lua51:
		return "cannot resume " + s.StatusName(t).Text() + " coroutine"
	case t.Status == object.Active:
		return "cannot resume non-suspended coroutine"
	case t.Status != object.Suspended:
		return "cannot resume dead coroutine"
	case s.thread.Depth >= MaxResumeDepth:
		return "C stack overflow"
	}
	return ""
}

func (s *State) switchTo(t *object.Thread) {
	parent := s.thread
	s.saveThread()
	s.enterThread(t)
	t.Status, t.Parent, t.Depth = object.Active, heap.AddressOf(parent), parent.Depth+1
}

// leaveThread goes back to the resumer with n values.
func (s *State) leaveThread(status object.Status, n int) action {
	t := s.thread
	s.saveThread()
	s.enterThread(heap.At[object.Thread](t.Parent))
	t.Status, t.Parent = status, 0
	s.Ctx.Count = uint64(n)
	return deliver
}

// failThread ends the running coroutine with the error being thrown.
func (s *State) failThread() action {
	t, err := s.thread, s.thrown
	s.overflowing = false
	if s.fatal == errClosesItself {
		return s.finishClosing()
	} else if s.fatal != nil {
		s.Ctx.SP, s.searched = t.Top, 0
		s.leaveThread(object.Finished, 0)
		return throw
	}
	s.leaveThread(object.Failed, 1)
	t.Error, s.transfer[0], s.thrown = err, err, object.Nil
	return deliver
}

func (s *State) resumeWith(t *object.Thread, args []Value) Results {
	s.Ctx.Count = uint64(s.Return(args...))
	s.switchTo(t)
	return deliver.results()
}

func resume(s *State) Results {
	t := s.CheckThread(1)
	if why := s.refusal(t); why != "" {
		return s.Return(object.False, s.NewString(why))
	}
	return s.resumeWith(t, s.Args()[1:])
}

func afterResume(s *State, n int) Results {
	s.prepend(object.Bool(s.Arg(1).Thread().Status != object.Failed), n)
	return Results(n + 1)
}

func resumeWrapped(s *State) Results {
	t := s.wrappedThread()
	if why := s.refusal(t); why != "" {
		s.Errorf("%s", why)
	}
	return s.resumeWith(t, s.Args())
}

func (s *State) wrappedThread() *object.Thread { return s.Callee().Box(0).Value.Thread() }

func afterWrapped(s *State, n int) Results {
	t := s.wrappedThread()
	if t.Status != object.Failed {
		return Results(n)
	}
	err, _ := s.CloseThread(t)
	if s.Lua51 && err.IsNumber() {
		err = s.NumberToString(err)
	}
	if where := s.Where(1); err.Tag == object.TagString && where != "" && err != notEnoughMemory.Value() {
		placed := s.NewString(where + err.Str().Text())
		if err == s.causeValue {
			s.causeValue = placed
		}
		err = placed
	}
	return s.Throw(err)
}

// Yield is for a builtin to return. It suspends the running coroutine with the n
// values in Results(n). The builtin's Continue gets those of the next resume.
func (s *State) Yield(n int) Results {
	s.account()
	switch {
	case !s.CanYield(s.thread) && s.Lua51:
		return s.Throw(s.NewString("attempt to yield across metamethod/C-call boundary"))
	case s.thread == s.Main:
		return s.Throw(s.NewString("attempt to yield from outside a coroutine"))
	case s.thread.NonYieldable > 0:
		return s.Throw(s.NewString("attempt to yield across a C-call boundary"))
	}
	return s.leaveThread(object.Suspended, n).results()
}

// CheckCloseable raises an error unless t is suspended, paused or dead.
func (s *State) CheckCloseable(t *object.Thread) {
	if t.Status == object.Active && t.Paused == 0 {
		s.Errorf("cannot close a %s coroutine", s.StatusName(t).Text())
	}
}

// CloseThread closes the variables of a coroutine that passes CheckCloseable, and makes it
// dead. It returns the error that ended the coroutine or a __close, if any.
func (s *State) CloseThread(t *object.Thread) (err Value, failed bool) {
	if t.Paused != 0 {
		return s.closePaused(t)
	}
	s.Barrier(&t.Header)
	err, failed = t.Error, t.Status == object.Failed
	pending := s.closingAbove(t, Activation{})
	t.SP, t.Error, t.Status = t.Top, object.Nil, object.Finished
	if len(pending) == 0 {
		return err, failed
	}
	if s.thread.Depth >= maxDepth {
		return s.NewString("C stack overflow"), true
	}
	s.switchTo(t)
	err, failed = s.closeAll(pending, err, failed)
	if s.leaveThread(object.Finished, 0); s.fatal != nil {
		s.Abort(s.fatal)
	}
	return err, failed
}

// closeAll closes the values of the running coroutine, whose frames are gone, from the last on. It takes
// and returns the coroutine's error.
func (s *State) closeAll(pending []Value, err Value, failed bool) (Value, bool) {
	roots := len(s.roots)
	s.roots = append(append(s.roots, err), pending...)
	for last := len(s.roots) - 1; last > roots && s.fatal == nil; last = len(s.roots) - 1 {
		ok := s.runProtected(libraryProtected, func() { s.callClose(s.roots[last], err) })
		if s.roots = s.roots[:last]; s.fatal == errClosesItself {
			s.roots = append(s.roots, s.stopClosing()...)
		} else if !ok {
			err, failed, s.roots[roots] = s.thrown, true, s.thrown
		}
	}
	s.roots = s.roots[:roots]
	return err, failed
}
