package vm

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A FrameKind says what a frame in a save is doing. Saves have these numbers.
type FrameKind uint8

const (
	// FrameWaiting is a Lua function in the middle of the instruction at PC, which has called
	// the next frame. FrameBefore is one that is about to begin that instruction.
	FrameWaiting FrameKind = iota
	FrameBefore
	// FrameBuiltin is a function of the library.
	FrameBuiltin
	// FrameHost is a function of the host, which will return whatever it is given. It has no
	// Function, as all that is left to do is the same for any.
	FrameHost

	// The rest are hidden builtins, whose declarations say what their arguments and State mean.

	FrameBottom
	FrameCloser
	FrameKeepingOpen
	FrameNegator
	FrameConcatenator
	FramePause
	numFrameKinds
)

// hostWait stands for a FrameHost. Only the debug library can get hold of it.
var hostWait = Define(&Builtin{Name: "host.wait", Run: func(*State) Results { return 0 }, Continue: afterYield})

func (k FrameKind) builtin() *Builtin {
	return [numFrameKinds]*Builtin{
		FrameHost: hostWait, FrameBottom: bottom, FrameCloser: closer, FrameKeepingOpen: keepingOpen,
		FrameNegator: negator, FrameConcatenator: concatenator, FramePause: pauseFrame,
	}[k]
}

// IsLua reports whether a frame of the kind has a PC and registers.
func (k FrameKind) IsLua() bool { return k <= FrameBefore }

// HasFunction reports whether the kind leaves open which function is running.
func (k FrameKind) HasFunction() bool { return k <= FrameBuiltin }

// A SavedFrame is an interpreter frame as a save has it. It is valid until its stack changes.
type SavedFrame struct {
	Kind     FrameKind
	Tail     bool
	Replaced uint16 // see abi.ReplacedShift
	PC       bytecode.PC
	State    int32 // of a hidden builtin
	Function Value

	h *header
}

// Args returns the variable arguments, or the arguments of a builtin.
func (f *SavedFrame) Args() []Value { return f.h.varArgs() }

// Registers returns all those of a Lua frame. Only the Live ones hold values.
func (f *SavedFrame) Registers() []Value { return f.h.regs(0, int(f.h.proto().Source.Registers)) }

// Live returns the registers that matter.
func (f *SavedFrame) Live() bytecode.RegSet { return f.h.live() }

// interpretAll leaves only interpreter frames on t, which is not running.
func (s *State) interpretAll(t *object.Thread) {
	for sp := t.SP; sp < t.Top; sp += uintptr(headerAt(sp).size) {
		if *returnAddress(sp) != s.Ctx.Stubs.Return {
			s.Deoptimize(t, math.MaxInt, feedback.Saved)
			return
		}
	}
}

// AppendFrames appends the frames of t, which is not running, outermost first. It deoptimizes them.
func (s *State) AppendFrames(list []SavedFrame, t *object.Thread) []SavedFrame {
	s.interpretAll(t)
	first := len(list)
	for sp := t.SP; sp < t.Top; sp += uintptr(headerAt(sp).size) {
		if f, ok := savedFrame(headerAt(sp)); ok {
			list = append(list, f)
		}
	}
	slices.Reverse(list[first:])
	return list
}

// savedFrame reports false for a frame that belongs to a call from Go. Only a failed
// coroutine can have those, and a traceback skips them.
func savedFrame(h *header) (SavedFrame, bool) {
	p := h.proto()
	f := SavedFrame{Tail: h.tail, Replaced: h.replaced, Function: h.function().Value(), h: h}
	switch b := BuiltinOf(p); {
	case b == nil:
		if f.PC = p.PC(h.pc); h.paused {
			f.Kind = FrameBefore
		}
	case p.Hidden:
		for f.Kind = FrameBottom; f.Kind < numFrameKinds; f.Kind++ {
			if f.Kind.builtin() == b {
				f.State = h.state
				return f, true
			}
		}
	case strings.HasPrefix(b.Name, "host."):
		f.Kind = FrameHost
	default:
		f.Kind = FrameBuiltin
	}
	return f, !p.Hidden
}

// Count returns Replaced if scripts of s can tell it, and otherwise 0, as the tiers then differ in it.
func (f *SavedFrame) Count(s *State) int {
	if !s.Lua51 && (f.Tail || f.Kind.builtin() == pauseFrame && f.State == pausedAtTailCall) {
		return 0
	}
	return int(f.Replaced)
}

// NewEmptyCoroutine returns a thread without frames, for RestoreFrame.
func (s *State) NewEmptyCoroutine(status object.Status) *object.Thread {
	s.NoteCoroutine()
	t := s.NewThread(coroutineStack)
	t.Status = status
	return t
}

// RestoreFrame pushes f on t, with n arguments. Those and its registers are nil, for the caller
// to set. t must not run or meet the collector until it has passed CheckCoroutines.
func (s *State) RestoreFrame(t *object.Thread, f *SavedFrame, n int) error {
	if f.Kind >= numFrameKinds {
		return errors.New("a frame is of no known kind")
	} else if !f.Kind.HasFunction() {
		f.Function = f.Kind.builtin().Value()
	}
	if f.Function.Tag != object.TagFunction {
		return errors.New("a frame has no function")
	}
	p := f.Function.Closure().Proto().Link()
	switch {
	case p.IsBuiltin == f.Kind.IsLua():
		return errors.New("a frame has the wrong kind of function")
	case n > MaxValues+2*MinTransfer || n > 0 && !p.IsBuiltin && !p.IsVararg:
		return errors.New("a frame has too many arguments")
	case f.Kind.IsLua() && uint(f.PC) >= uint(len(p.Instrs)):
		return errors.New("a frame is outside its function")
	}
	size := p.FrameSize + uintptr(n)*object.ValueSize
	s.makeRoom(t, size)
	t.SP -= size
	clear(heap.Slice[byte](t.SP, int(size-object.FrameFooter)))
	f.h = headerAt(t.SP)
	*f.h = header{closure: uintptr(f.Function.Bits), size: uint32(size), count: uint32(n), tail: f.Tail, replaced: f.Replaced, paused: f.Kind == FrameBefore}
	if f.Kind.IsLua() {
		f.h.pc = p.Start + uintptr(f.PC)*object.InstrSize
	} else if p.Hidden {
		f.h.state = f.State
	}
	*returnAddress(t.SP) = s.Ctx.Stubs.Return
	return nil
}
