package vm

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// closingAbove returns the values that must be closed when t is cut back to the
// frame limit, with the one to close first at the end.
func (s *State) closingAbove(t *object.Thread, limit Activation) []Value {
	var pending []Value
	for f := range s.allFrames(t) {
		if f.sp == limit.sp && f.inlined == limit.inlined {
			break
		}
		if f.Proto == &closer.Proto {
			// Only closing a coroutine gets past one.
			h := headerAt(f.sp)
			for _, v := range slices.Backward(h.varArgs()[1 : 1+h.state]) {
				pending = append(pending, v)
			}
		}
		if f.Proto.HasClosing {
			pending = appendClosing(pending, &f)
		}
	}
	slices.Reverse(pending)
	return pending
}

// appendClosing appends the values that the Lua frame f has to close, in that order.
func appendClosing(pending []Value, f *Activation) []Value {
	variables := f.Proto.Source.Variables
	for i := range slices.Backward(variables) {
		if v := &variables[i]; v.Closes() && v.InScope(f.PC) && f.Register(v.Reg).Truthy() && !isChecking(f, v.Reg) {
			pending = append(pending, f.Register(v.Reg))
		}
	}
	return pending
}

// closer closes variables after an error, in a way that lets them yield. Its
// arguments are the error and the values, and its state is how many are left.
var closer = newHidden(&Builtin{})

func closeNext(s *State, _ int) Results {
	h := s.top()
	err := h.varArgs()[0]
	if h.state == 0 {
		s.pop()
		return builtinOf(s.top().proto()).Catch(s, err)
	}
	v := h.varArgs()[h.state]
	h.state--
	return s.beginHandler(s.closeHandler(v), v, err).results()
}

func closeNextAfterError(s *State, err Value) Results {
	s.Args()[0] = err
	return closeNext(s, 0)
}

// closeAfterError closes pending, and then hands err to the catcher at SP.
func (s *State) closeAfterError(err Value, pending []Value) action {
	s.saveThread()
	s.unlimited(func() {
		s.PushFrame(s.thread, NewFrame{Closure: &closer.closure, VarArgs: append([]Value{err}, pending...)})
	})
	s.enterThread(s.thread)
	s.top().state = int32(len(pending))
	return s.afterBuiltin(closeNext(s, 0), len(s.roots))
}

// keepingOpen closes its last argument, and returns the others.
var keepingOpen = newHidden(&Builtin{})

func closeLastArg(s *State) Results { return s.beginClose(s.Arg(s.NumArgs())).results() }

func returnOtherArgs(s *State, _ int) Results { return s.Return(s.Args()[:s.NumArgs()-1]...) }

// close performs a Close of v, with open values if open is not negative.
func (s *State) close(v Value, open int) action {
	if open < 0 {
		return s.beginClose(v)
	}
	s.Results(open + 1)[open] = v
	return s.beginCall(keepingOpen.Value(), open+1)
}

func (s *State) beginClose(v Value) action {
	s.transfer[0], s.transfer[1] = v, object.Nil
	return s.beginCall(s.closeHandler(v), s.closeArgs(object.Nil))
}

// checkClosable performs a Tbc of v.
func (s *State) checkClosable(v Value) action {
	if !v.Truthy() || !s.closeHandler(v).IsNil() {
		return run
	}
	f, _ := s.FrameAt(s.thread, 0)
	name := "(for state)"
	if in := f.Proto.Source.Code[f.PC]; in.Op == bytecode.Tbc {
		name = f.Proto.Source.Constants[in.D].Text
	}
	return s.fail(s.runtimeError("variable '%s' got a non-closable value", name))
}

// isChecking reports whether f is at the instruction that checks the closing
// variable in r, which then is not to be closed.
func isChecking(f *Activation, r bytecode.Reg) bool {
	in := f.Proto.Source.Code[f.PC]
	return in.Op == bytecode.Tbc && in.A == r || in.Op == bytecode.ForInPrep && in.A+3 == r
}

// WindUp closes the pending variables of the main thread, ignoring their errors,
// and runs all finalizers. The caller must then Abort, or they would be closed again.
func (s *State) WindUp() {
	s.Deoptimize(s.Main, math.MaxInt, feedback.Debugger) // some may not have been allocated
	pending, roots := s.closingAbove(s.Main, Activation{}), len(s.roots)
	s.roots = append(append(s.roots, object.Nil), pending...)
	for _, v := range slices.Backward(pending) {
		if err, failed := s.Protect(func() { s.callClose(v, s.roots[roots]) }); failed {
			s.roots[roots] = err
		}
	}
	if !s.GC.finalizing {
		s.FinalizeAll()
	}
	s.GC.finalizing = false // a finalizer that asks for this does not go on
	s.runFinalizers()
}
