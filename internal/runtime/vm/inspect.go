package vm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// The methods here are a debugger's view of frames. Unlike the debug library it reaches
// only named variables, so it seldom has to invalidate constant upvalues, which discards
// machine code for every State.

// Stack yields the visible frames of t, innermost first, each with a name for its function.
func (s *State) Stack(t *object.Thread) iter.Seq2[stackmap.Position, string] {
	return func(yield func(stackmap.Position, string) bool) {
		for l := range s.levels(t, 0, func(int) bool { return true }) {
			name := l.name
			switch p := l.Proto; {
			case p.IsBuiltin:
				name = cmp.Or(s.GlobalName(l.Function()), name, "Go function")
			case name != "":
			case p.Source.LineDefined == 0:
				name = "main chunk"
			default:
				name = fmt.Sprintf("function <%s>", stackmap.Name(p))
			}
			if !yield(stackmap.Position{Proto: l.Proto, PC: l.PC}, name) {
				return
			}
		}
	}
}

// Coroutines returns the threads that have frames, but for the running one.
func (s *State) Coroutines() (list []*object.Thread) {
	s.timed(func() { list = s.Threads() })
	s.requestSafepoint()
	return slices.DeleteFunc(list, func(t *object.Thread) bool {
		_, hasFrames := s.FrameAt(t, 0)
		return t == s.thread || !hasFrames
	})
}

// materialized returns what read finds in the frame of t at level, which it deoptimizes
// if that is a virtual object.
func (s *State) materialized(t *object.Thread, level int, read func(f *Activation) Value) Value {
	f, _ := s.FrameAt(t, level)
	if read(&f).Tag == stackmap.TagVirtual {
		f = s.interpreted(t, level)
	}
	return read(&f)
}

// Variable returns what the register of v holds in the frame of t at level: its value,
// or the box that has it.
func (s *State) Variable(t *object.Thread, level int, v *bytecode.Variable) Value {
	if v.Kind == bytecode.NoVarArgTable {
		return s.varArgTable(t, level)
	}
	return s.materialized(t, level, func(f *Activation) Value { return f.Register(v.Reg) })
}

// SetVariable assigns to the Local v in the frame of t at level.
func (s *State) SetVariable(t *object.Thread, level int, v *bytecode.Variable, to Value) error {
	f := s.interpreted(t, level)
	s.Barrier(&t.Header)
	return s.setRegister(headerAt(f.sp), v.Reg, to, f.Register(v.Reg).Tag == object.TagBox && !isAssigned(f.Proto, v))
}

// isAssigned reports whether the captured variable v of p is known to change, so that
// no code relies on its first value.
func isAssigned(p *object.Proto, v *bytecode.Variable) bool {
	return !p.Source.Undumped && slices.ContainsFunc(p.Protos, func(child *object.Proto) bool {
		return v.InScope(child.MadeAt) && slices.ContainsFunc(child.Source.Upvalues, func(u bytecode.Upvalue) bool {
			return u.InParent && u.Index == v.Reg && !u.Immutable
		})
	})
}

// MayChangeVariable must be called before other code assigns to the box of p's variable v.
func (s *State) MayChangeVariable(p *object.Proto, v *bytecode.Variable) {
	if !isAssigned(p, v) {
		s.Shapes.Guards.InvalidateConstantUpvalues(p.Unit)
	}
}

// MayChangeUpvalue is MayChangeVariable for upvalue i of p.
func (s *State) MayChangeUpvalue(p *object.Proto, i int) {
	if p.Source.Undumped || p.Source.Upvalues[i].Immutable {
		s.Shapes.Guards.InvalidateConstantUpvalues(p.Unit)
	}
}

// VarArgs returns the variable arguments of the Lua function of t at level.
func (s *State) VarArgs(t *object.Thread, level int) (list []Value) {
	f, _ := s.FrameAt(t, level)
	for v, ok := f.VarArg(0); ok; v, ok = f.VarArg(len(list)) {
		if v.Tag == stackmap.TagVirtual {
			f = s.interpreted(t, level)
		} else {
			list = append(list, v)
		}
	}
	return list
}

// SetVarArg assigns to variable argument i, counting from 0.
func (s *State) SetVarArg(t *object.Thread, level, i int, to Value) {
	f := s.interpreted(t, level)
	s.Barrier(&t.Header)
	headerAt(f.sp).varArgs()[i] = to
}
