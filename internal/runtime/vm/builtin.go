package vm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Results is what a builtin returns: the number of values that it left in the
// transfer area, or what one of CallThen, Throw and Yield gave it.
type Results int

// A Func is the body of a builtin. It reads its arguments with Arg and the Check
// methods. It fails by calling Errorf or its kin, which do not return.
type Func func(s *State) Results

// A Builtin is a function written in Go. One lives in a package variable and
// serves all States, so it costs a State nothing.
type Builtin struct {
	Proto object.Proto // first, so that a closure finds the Builtin
	// Name is how profiles show the function, such as "math.floor".
	Name string
	Run  Func
	// Continue receives the n results of a call made with CallThen.
	Continue func(s *State, n int) Results
	// Catch, if set, receives the errors of such a call.
	Catch func(s *State, err Value) Results
	// Intrinsic, if set, lets the optimizer replace calls with a fast path.
	Intrinsic Intrinsic
	// Leaf, once it is set, lets machine code call a function of the host without Run.
	Leaf atomic.Pointer[Leaf]

	closure object.Closure
	isHost  bool // its closures each have a HostFunction

	// Iterator is the builtin that it returns closures of, for an intrinsic that does so too.
	Iterator *Builtin
}

var builtins struct {
	sync.Mutex
	all   []*Builtin
	entry uintptr
}

// NewBuiltin returns a builtin that lives as long as the process.
func NewBuiltin(name string, run Func) *Builtin { return Define(&Builtin{Name: name, Run: run}) }

// Define is NewBuiltin for a builtin that has more than a body.
func Define(b *Builtin) *Builtin {
	builtins.Lock()
	defer builtins.Unlock()
	builtins.all = append(builtins.all, b)
	return b.ready()
}

// DefineLocal is Define for a builtin of one Engine, which must exist already. The
// caller keeps it alive for as long as that does.
func DefineLocal(b *Builtin) *Builtin {
	builtins.Lock()
	defer builtins.Unlock()
	return b.ready()
}

func (b *Builtin) ready() *Builtin {
	b.Proto.IsBuiltin, b.Proto.FrameSize = true, object.FrameHeader+object.FrameFooter
	b.closure.Header = heap.Header{Kind: uint8(object.TagFunction), Mark: heap.Permanent}
	b.closure.ProtoAddr = heap.AddressOf(&b.Proto)
	b.Proto.SetEntry(builtins.entry)
	return b
}

func newHidden(b *Builtin) *Builtin {
	b.Proto.Hidden = true
	return Define(b)
}

func setBuiltinEntries(entry uintptr) {
	builtins.Lock()
	defer builtins.Unlock()
	if builtins.entry != entry {
		builtins.entry = entry
		for _, b := range builtins.all {
			b.Proto.SetEntry(entry)
		}
	}
}

func builtinOf(p *object.Proto) *Builtin { return (*Builtin)(unsafe.Pointer(p)) }

// BuiltinOf returns the builtin that p belongs to, or nil.
func BuiltinOf(p *object.Proto) *Builtin {
	if !p.IsBuiltin {
		return nil
	}
	return builtinOf(p)
}

// Value returns b as a Lua function without upvalues.
func (b *Builtin) Value() Value { return b.closure.Value() }

func (b *Builtin) address() uintptr { return heap.AddressOf(&b.closure) }

// Bind returns a new function that runs b, with the given upvalues.
func (s *State) Bind(b *Builtin, upvalues ...Value) *object.Closure {
	c := s.NewClosure(&b.Proto, len(upvalues))
	for i, v := range upvalues {
		c.SetBox(i, s.NewBox(v))
	}
	return c
}

func (s *State) callBuiltin(closure uintptr, b *Builtin, n int) action {
	size := object.FrameHeader + uintptr(n)*object.ValueSize + object.FrameFooter
	s.needStack(size)
	s.Ctx.Fuel--
	h := s.push(closure, 0, size, n)
	h.replaced = uint16(s.Ctx.Count >> abi.ReplacedShift)
	base, from := h.base(), s.Ctx.Transfer
	for i := range n {
		*object.ValueAt(base, i) = *object.ValueAt(from, i)
	}
	if s.thread.HookMask != 0 {
		s.hookCall()
	}
	roots := len(s.roots)
	r := b.Run(s)
	if r < 0 || s.Ctx.Fuel <= 0 || s.thread.HookMask != 0 || s.Ctx.Ticked.Load() || s.Ctx.Alerted.Load() {
		return s.afterBuiltin(r, roots)
	}
	// This is all that afterBuiltin would do.
	s.roots = s.roots[:roots]
	s.pop()
	s.Ctx.Count = uint64(r)
	return deliver
}

func (s *State) afterBuiltin(r Results, roots int) action {
	s.roots = s.roots[:roots]
	s.account()
	s.pollDebugger() // the builtin may have waited for long
	if r < 0 {
		return action(-r)
	}
	if s.Ctx.Fuel <= 0 {
		s.collectReturning(int(r))
	}
	return s.returnValues(int(r))
}

func (a action) results() Results { return Results(-int(a)) }

// Callee returns the closure of the running builtin.
func (s *State) Callee() *object.Closure { return s.top().function() }

// NumArgs returns the number of arguments of the running builtin.
func (s *State) NumArgs() int { return int(s.top().count) }

// Arg returns argument i, counting from 1, or nil if there is none.
func (s *State) Arg(i int) Value {
	if uint(i-1) >= uint(s.top().count) {
		return Value{}
	}
	return *object.ValueAt(s.Ctx.SP+object.FrameHeader, i-1)
}

// Args returns the arguments. The slice is valid until Lua code runs, and what is
// stored in it stays alive.
func (s *State) Args() []Value {
	return heap.Slice[Value](s.Ctx.SP+object.FrameHeader, int(s.top().count))
}

// Return is for a builtin to return values, which must not be in the transfer area.
func (s *State) Return(values ...Value) Results {
	to := s.Results(len(values))
	//lint:ignore S1001 the list is short, and copy would be a call
	for i, v := range values {
		to[i] = v
	}
	return Results(len(values))
}

// Return1 is Return for one value.
func (s *State) Return1(v Value) Results {
	*heap.At[Value](s.Ctx.Transfer) = v
	return 1
}

// Return2 is Return for two values.
func (s *State) Return2(a, b Value) Results {
	to := heap.At[[2]Value](s.Ctx.Transfer)
	to[0], to[1] = a, b
	return 2
}

// CallThen is for a builtin to return. It calls f with the n values in Results(n),
// and then the builtin's Continue. Unlike Call, it lets f yield.
func (s *State) CallThen(f Value, n int) Results { return s.beginCall(f, n).results() }

// Throw is for a builtin to return. It raises v without the cost of a Go panic.
func (s *State) Throw(v Value) Results { return s.fail(v).results() }
