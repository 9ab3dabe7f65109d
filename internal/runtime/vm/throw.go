package vm

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// An error goes through three stages. It is routed: the message handler runs, or the
// host's traceback is taken, with the stack as it was. Then Go unwinds, by panics, out of
// any builtins between the error and its catcher. Last the Lua stack is cut, and the
// variables that were on it are closed.
//
// For xpcall(string.gsub, h, "a", ".", f), where f calls error, the Lua stack is
//
//	xpcall | gsub | entry frame | f | error
//
// and gsub is waiting in a nested dispatch loop. Then:
//
//  1. unwind, in the inner loop, routes the error. It finds xpcall and calls h, which can
//     still see f.
//  2. unwind meets the entry frame before any catcher. It ends the inner loop, and execute
//     panics through the Go code of gsub.
//  3. The outer loop recovers, and unwind goes on from where it had searched to. catchAt cuts
//     the stack back to xpcall, whose Catch returns false and the error.
//
// Without an entry frame in the way there is no step 2, so an error that the interpreter or
// Throw raises under a pcall needs no panic. A fatal error passes every catcher, and closes
// no variable.

// errorState is the error that is being thrown.
type errorState struct {
	thrown Value
	routed bool
	// searched is how deep in the stack there is known to be no catcher, counted
	// from its top, or 0.
	searched uintptr
	// escaping is set when a nested loop ends because its error is caught outside.
	escaping    bool
	overflowing bool  // message handlers may nest beyond maxDepth
	nesting     int32 // of execute

	// fatal is the limit, cancellation or panic that ends the host's call. Lua
	// cannot catch it.
	fatal error
	// cause is the Go error behind the Lua error value causeValue.
	cause      error
	causeValue Value
	failure    *Failure // for the host, once routed
}

// raised is the panic that carries the error in thrown through Go code.
type raised struct{}

var (
	errorInHandler  = object.Static("error in error handling")
	notEnoughMemory = object.Static("not enough memory")
)

// Causes of a Failure that no script can catch.
var (
	ErrSteps  = errors.New("step limit exceeded")
	ErrMemory = errors.New("memory limit exceeded")
)

// A Panic is a Go panic in code that the State called.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// An Exit is the cause with which os.exit ends the host's call.
type Exit struct{ Status int }

func (e *Exit) Error() string { return fmt.Sprint("exit status ", e.Status) }

// A Failure is an error that reached the host.
type Failure struct {
	// Value is valid until the State runs again. It is nil if Fatal.
	Value Value
	Cause error // or nil
	// Fatal is set if Cause is a limit, a cancellation or a *Panic.
	Fatal     bool
	Traceback string
	// Source and Line are where the innermost Lua function was.
	Source string
	Line   int
}

func (s *State) fail(v Value) action {
	s.thrown, s.routed, s.searched = v, false, 0
	return throw
}

func (s *State) raise(v Value) {
	s.fail(v)
	panic(raised{})
}

// raiseUnhandled raises v past any message handler.
func (s *State) raiseUnhandled(v Value) {
	s.fail(v)
	s.route(false)
	panic(raised{})
}

// Raise raises v from Go code. It does not return.
func (s *State) Raise(v Value) { s.raise(v) }

// Errorf raises a message, with the position of the builtin's caller. It does not return.
func (s *State) Errorf(format string, args ...any) { s.RaiseAt(s.Where(1), format, args...) }

// RaiseAt is Errorf with the given position.
func (s *State) RaiseAt(position, format string, args ...any) {
	clip(args)
	s.raise(s.NewString(position + fmt.Sprintf(format, args...)))
}

// ThrowCause is Throw for a Go error, which the host gets back if the script does
// not handle it.
func (s *State) ThrowCause(v Value, cause error) Results {
	s.cause, s.causeValue = cause, v
	return s.Throw(v)
}

// Abort ends the host's call with cause, which Lua cannot catch. It does not return.
func (s *State) Abort(cause error) {
	s.setFatal(cause)
	panic(raised{})
}

func (s *State) setFatal(cause error) {
	if s.fatal == nil || s.fatal == errClosesItself {
		s.fatal = cause
	}
	s.requestSafepoint() // if a callback ignores the error, the next step raises it again
	s.fail(object.Nil)
}

// caught takes what recover returned.
func (s *State) caught(r any) {
	if r == (Abandoned{}) {
		panic(r)
	}
	s.helping, s.exempt = false, false
	s.showFailedLeaf()
	if _, ours := r.(raised); !ours && r != nil {
		s.setFatal(&Panic{Value: r, Stack: debug.Stack()})
	}
}

// route shows the error to whoever asked to see it before the stack unwinds.
func (s *State) route(handle bool) {
	s.routed = true
	s.showError(handle)
	s.replaceNilError()
}

func (s *State) showError(handle bool) {
	if s.fatal != nil {
		s.describeFailure()
		return
	}
	if s.tracer != nil && handle {
		s.traceError()
	}
	for f := range s.allFrames(s.thread) {
		// A builtin that is in its hook, or has bad arguments, catches nothing.
		if f.isPaused() {
			continue
		}
		switch BuiltinOf(f.Proto) {
		case Pcall:
			return
		case Xpcall:
			if handle {
				handler, _ := f.VarArg(1)
				v := First(s.Call(handler, s.thrown))
				// An error that the handler caught inside has overwritten all three.
				s.thrown, s.routed, s.searched = v, true, 0
			}
			return
		case protectedFrame:
			if headerAt(f.sp).state == hostProtected {
				s.describeFailure()
			}
			return
		}
	}
}

func (s *State) describeFailure() {
	if s.fatal != nil && s.failure != nil && s.failure.Fatal {
		return // the first sight of it has the whole stack
	}
	s.failure = &Failure{Fatal: s.fatal != nil, Traceback: s.Traceback(s.thread, 0)}
	for f := range s.allFrames(s.thread) {
		if !f.Proto.IsBuiltin && !f.Proto.Hidden {
			s.failure.Source, s.failure.Line = strings.Clone(f.Proto.Source.Source), f.Line()
			break
		}
	}
	if s.AddWork(len(s.failure.Source)); s.thrown.Tag == object.TagString {
		s.AddWork(int(s.thrown.Str().Len)) // the host will copy it
	}
}

// unwind takes the error to its catcher, or out of this nested loop.
func (s *State) unwind() action {
	s.account()
	if !s.routed {
		if sp, inlined, ok := s.plainCatcher(); ok {
			s.replaceNilError()
			return s.catchAt(sp, inlined, nil)
		}
		s.route(true)
	}
	t, from := s.thread, s.Ctx.SP
	if s.searched != 0 {
		from = t.Top - s.searched
	}
	for f := range s.framesFrom(t, from) {
		switch b := BuiltinOf(f.Proto); {
		// An entry frame with a greater nesting is that of a loop which has ended already.
		case b == entryFrame && headerAt(f.sp).state>>2 <= s.nesting:
			s.searched, s.escaping = t.Top-f.sp, true
			return entryFrame.Continue(s, 0).action()
		case b != nil && b.Catch != nil && s.fatal == nil && !f.isPaused():
			return s.catchAt(f.sp, f.inlined, s.closingAbove(s.thread, f))
		}
	}
	return s.failThread()
}

func (r Results) action() action { return action(-r) }

// protectedFrame is the frame of Go code that catches errors.
var protectedFrame = newHidden(&Builtin{})

// States of a protectedFrame.
const (
	libraryProtected = iota
	hostProtected    // an error that gets here is described in a Failure
)

// Protect runs body, which may call Lua, and returns the error that it raises.
// What Lua cannot catch passes through.
func (s *State) Protect(body func()) (err Value, failed bool) {
	if s.runProtected(libraryProtected, body) {
		return object.Nil, false
	}
	if s.fatal != nil {
		s.Abort(s.fatal)
	}
	return s.thrown, true
}

func (s *State) runProtected(kind int32, body func()) bool {
	if s.Ctx.SP < s.thread.Limit+protectedFrame.Proto.FrameSize {
		s.unlimited(func() { s.moveStack(s.thread.Top - s.thread.Limit + mainStack) })
	}
	s.push(protectedFrame.address(), 0, protectedFrame.Proto.FrameSize, 0).state = kind
	roots := len(s.roots)
	ok := s.try(body)
	if !ok {
		s.recoverAtProtectedFrame(roots)
	}
	s.roots = s.roots[:roots]
	s.pop()
	return ok
}

func (s *State) try(body func()) (finished bool) {
	defer func() {
		if !finished {
			s.caught(recover())
		}
	}()
	body()
	return true
}

// recoverAtProtectedFrame cuts the stack back to the innermost protected frame, and
// closes what was on it. That may change the error.
func (s *State) recoverAtProtectedFrame(roots int) {
	pending := 0
	s.roots = s.roots[:roots]
	// Routing and each __close can raise a new error, which replaces this one. So the
	// values still to close are kept in roots, and the work starts again until none does.
	for {
		for !s.routed && !s.try(func() { s.route(true) }) {
		}
		for f := range s.allFrames(s.thread) {
			if BuiltinOf(f.Proto) == protectedFrame {
				if s.fatal == nil {
					more := s.closingAbove(s.thread, f)
					s.roots, pending = append(s.roots[:roots+pending], more...), pending+len(more)
				}
				s.Ctx.SP = f.sp
				break
			}
		}
		s.overflowing = s.overflowing && s.thread.Depth >= maxDepth
		s.trimStack()
		failure := s.failure
		if s.fatal != nil || s.try(func() {
			for err := s.Root(s.thrown); pending > 0; s.thrown, s.failure = err, failure {
				pending--
				v := s.roots[roots+pending]
				s.Call(s.closeHandler(v), v, err)
			}
		}) {
			return
		}
	}
}
