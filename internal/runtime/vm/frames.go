package vm

import (
	"iter"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// An Activation describes one call in progress, in either tier. It is valid
// until the stack changes.
type Activation struct {
	Proto *object.Proto
	PC    bytecode.PC // of a Lua function

	sp      uintptr // of the frame on the stack, which inlined ones share
	inlined *stackmap.VirtualFrame
	reader  stackmap.Reader
}

// Optimized reports whether the frame is part of an optimized one.
func (f *Activation) Optimized() bool { return f.inlined != nil }

// IsTailCall reports whether the frame replaced its caller's.
func (f *Activation) IsTailCall() bool {
	if f.Optimized() {
		return f.reader.Value(f.inlined.Values, stackmap.CountValue).Bits&abi.TailCall != 0
	}
	return headerAt(f.sp).tail
}

// TailCalls returns how many frames this one has replaced, modulo 65,536. It is for Lua 5.1.
func (f *Activation) TailCalls() int { return f.countTop() }

// countTop returns the count word from abi.ReplacedShift on.
func (f *Activation) countTop() int {
	if f.Optimized() {
		return int(f.reader.Value(f.inlined.Values, stackmap.CountValue).Bits >> abi.ReplacedShift)
	}
	return int(headerAt(f.sp).replaced)
}

// Function returns the frame's closure. Like Register and VarArg, in an optimized
// frame it may return a value with stackmap.TagVirtual, which is only to be had
// after Deoptimize.
func (f *Activation) Function() Value {
	if f.Optimized() {
		return f.reader.Resolve(f.inlined.Values, stackmap.ClosureValue)
	}
	return headerAt(f.sp).function().Value()
}

// Register returns a register that is live, as that of a variable in scope is.
func (f *Activation) Register(r bytecode.Reg) Value {
	if !f.Optimized() {
		return *headerAt(f.sp).reg(r)
	}
	if i, live := f.inlined.IndexOf(r); live {
		return f.reader.Resolve(f.inlined.Values, i)
	}
	return object.Nil
}

// VarArg returns variable argument i, or argument i of a builtin, counting from 0.
func (f *Activation) VarArg(i int) (v Value, ok bool) {
	var list []Value
	switch {
	case !f.Optimized():
		list = headerAt(f.sp).varArgs()
	case f.inlined.StackVarArgs:
		list = f.reader.StackVarArgs()
	default:
		if i += stackmap.FirstRegisterValue + f.inlined.Registers().Len(); i < f.inlined.Values.Len() {
			return f.reader.Resolve(f.inlined.Values, i), true
		}
	}
	if i < len(list) {
		return list[i], true
	}
	return object.Nil, false
}

// Line returns the line being executed, or -1.
func (f *Activation) Line() int {
	if f.Proto.IsBuiltin {
		return -1
	}
	return f.Proto.Source.Line(f.PC)
}

func (s *State) spOf(t *object.Thread) uintptr {
	if t == s.thread {
		return s.Ctx.SP
	}
	return t.SP
}

// optimizedAt returns a reader for the frame at sp, if that is optimized.
func (s *State) optimizedAt(sp uintptr) (stackmap.Reader, bool) {
	addr := *returnAddress(sp)
	if addr == s.Ctx.Stubs.Return {
		return stackmap.Reader{}, false
	}
	return stackmap.Reader{Safepoint: s.safepointOf(addr), SP: sp, Registers: &s.Ctx.Registers}, true
}

// safepointOf returns the safepoint that has a return address.
func (s *State) safepointOf(addr uintptr) *stackmap.Safepoint {
	// The cache keeps its code mapped, so an address cannot go stale in it.
	entry := &s.safepointCache[addr*0x9e3779b97f4a7c15>>58]
	if site := *entry; site == nil || site.Code.Entry+uintptr(site.Offset) != addr {
		*entry = s.Engine.optimizer.SafepointAt(addr)
	}
	return *entry
}

// framesFrom yields the frames of t from the one at sp outward, hidden ones too.
func (s *State) framesFrom(t *object.Thread, sp uintptr) iter.Seq[Activation] {
	return func(yield func(Activation) bool) {
		for sp < t.Top {
			if ret := *returnAddress(sp); ret != s.Ctx.Stubs.Return {
				r := stackmap.Reader{Safepoint: s.safepointOf(ret), SP: sp, Registers: &s.Ctx.Registers}
				for in := r.Safepoint.State.Frame; in != nil; in = in.Parent {
					if !yield(Activation{Proto: in.Proto, PC: in.PC, sp: sp, inlined: in, reader: r}) {
						return
					}
				}
				sp += r.Size()
				continue
			}
			h := headerAt(sp)
			f := Activation{Proto: h.proto(), sp: sp}
			if h.pc != 0 {
				f.PC = f.Proto.PC(h.pc)
			}
			if !yield(f) {
				return
			}
			sp += uintptr(h.size)
		}
	}
}

// allFrames yields the frames of t, innermost first, hidden ones too.
func (s *State) allFrames(t *object.Thread) iter.Seq[Activation] { return s.framesFrom(t, s.spOf(t)) }

// FrameAt returns the frame of t at a level as Lua counts them: 0 is the running function.
func (s *State) FrameAt(t *object.Thread, level int) (Activation, bool) {
	for f := range s.allFrames(t) {
		if f.Proto.Hidden {
			continue
		}
		if level == 0 {
			return f, true
		}
		level--
	}
	return Activation{}, false
}

// positionAt returns the function and the pc of FrameAt in the running thread, or no function. It is
// much faster, for the sake of error messages.
func (s *State) positionAt(level int) stackmap.Position {
	for sp := s.Ctx.SP; sp < s.thread.Top; {
		if ret := *returnAddress(sp); ret != s.Ctx.Stubs.Return {
			point := s.safepointOf(ret)
			for in := point.State.Frame; in != nil; in = in.Parent {
				if !in.Proto.Hidden {
					if level--; level < 0 {
						return in.Position
					}
				}
			}
			sp += stackmap.Reader{Safepoint: point, SP: sp}.Size()
			continue
		}
		h := headerAt(sp)
		if p := h.proto(); !p.Hidden {
			if level--; level < 0 && h.pc != 0 {
				return stackmap.Position{Proto: p, PC: p.PC(h.pc)}
			} else if level < 0 {
				return stackmap.Position{Proto: p}
			}
		}
		sp += uintptr(h.size)
	}
	return stackmap.Position{}
}
