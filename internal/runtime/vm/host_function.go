package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A HostFunction is the Go value of a closure that stands for a function of the host.
type HostFunction struct {
	Run Func
	// Source is what package bind made it from.
	Source any
	// FastCall, if set, is tried first.
	FastCall FastCall
	// Func is the function itself, if the closure's builtin has a Leaf.
	Func goabi.Func
}

// A FastCall does what Run would, without a frame, for a function that has one result
// and calls no Lua, though it may use the State. It leaves that result with Return1,
// or does nothing and reports false. It may raise an error.
type FastCall func(s *State, args []Value) bool

// hostFunction is the builtin of the host's functions that are no leaves.
var hostFunction = Define(&Builtin{
	Name:     "host.function",
	Run:      func(s *State) Results { return s.hostFunctionOf(s.Callee()).Run(s) },
	Continue: func(_ *State, n int) Results { return Results(n) }, // after a Yield
	isHost:   true,
})

// LeafBuiltin returns a builtin, yet to be defined, for all the host's functions that l can call.
// Machine code then depends on their type alone, and so serves States that each have their own.
func LeafBuiltin(l *Leaf) *Builtin {
	b := &Builtin{Name: hostFunction.Name, isHost: true, Run: func(s *State) Results {
		f := s.hostFunctionOf(s.Callee())
		if n, ok := s.TryLeaf(l, f.Func); ok {
			return n
		}
		return f.Run(s)
	}}
	b.Leaf.Store(l)
	return b
}

func (s *State) hostFunctionOf(c *object.Closure) *HostFunction {
	return s.GoValue(c.Go).(*HostFunction)
}

// NewHostFunction returns f as a Lua function. b is from LeafBuiltin, or nil.
func (s *State) NewHostFunction(b *Builtin, f *HostFunction) Value {
	const size = 128 // of f and its Go closures
	if b == nil {
		b = hostFunction
	}
	c := s.NewClosure(&b.Proto, 0)
	c.Go = s.Attach(&c.Header, f, size)
	return c.Value()
}

// Rethrow raises the error that Throw has set up. It does not return.
func (s *State) Rethrow() { panic(raised{}) }

// tryFastCall reports whether a FastCall has made the call of c with n arguments.
func (s *State) tryFastCall(c *object.Closure, n int) bool {
	if c.Go == 0 || c.Proto() != &hostFunction.Proto || s.Ctx.Fuel <= 0 || s.thread.HookMask != 0 {
		return false
	}
	fastCall := s.hostFunctionOf(c).FastCall
	if s.Ctx.Fuel--; fastCall != nil && fastCall(s, s.transfer[:n]) {
		s.accountTo(hostFunction)
		s.pollDebugger()
		return true
	}
	s.Ctx.Fuel++
	return false
}
