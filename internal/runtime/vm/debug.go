package vm

import (
	"cmp"
	"errors"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// The debug library numbers the values of a frame from 1: its visible variables,
// then its temporaries or a builtin's arguments, and in a return hook the values
// being returned. Variable arguments count down from -1.
//
// The methods here take a level that FrameAt accepts. They may deoptimize, which
// ends the validity of every Activation and of the slice from Args.

// Why SetLocal refuses: both tiers rely on these values without a check.
var (
	errLoopState       = errors.New("cannot change the state of a numeric 'for' loop")
	errBuiltinArgument = errors.New("cannot change an argument of a C function")
)

// A location is where a frame has one of its numbered values.
type location struct {
	kind  locationKind
	index int
	name  string
}

type locationKind uint8

const (
	nowhere locationKind = iota
	inVariable
	inTemporary
	inVarArg
	inArgument
	inResult
)

// interpreted returns the frame at level, in the interpreter's form.
func (s *State) interpreted(t *object.Thread, level int) Activation {
	f, _ := s.FrameAt(t, level)
	if f.Optimized() {
		s.Deoptimize(t, level, feedback.Debugger)
		f, _ = s.FrameAt(t, level)
	}
	return f
}

// FunctionAt returns the function of t at level.
func (s *State) FunctionAt(t *object.Thread, level int) Value {
	f, _ := s.FrameAt(t, level)
	if f.Function().Tag == stackmap.TagVirtual {
		f = s.interpreted(t, level)
	}
	return f.Function()
}

// variables returns the visible variables of a Lua frame, and the first register
// that no variable has.
func (f *Activation) variables() (visible []*bytecode.Variable, free int) {
	for i := range f.Proto.Source.Variables {
		if v := &f.Proto.Source.Variables[i]; v.InScope(f.PC) {
			free = max(free, int(v.Reg)+1)
			if v.Visible() && (v.Kind != bytecode.LoopClosing || f.Proto.Source.Version != bytecode.Lua51) {
				visible = append(visible, v)
			}
		}
	}
	return visible, free
}

// temporariesEnd returns the register after the last temporary of a Lua frame.
func (f *Activation) temporariesEnd() int {
	in := f.Proto.Source.Code[f.PC]
	if (in.Op == bytecode.Call || in.Op == bytecode.TailCall) && !f.isPaused() {
		return int(in.A)
	}
	return int(f.Proto.Source.Registers)
}

func (f *Activation) isPaused() bool { return !f.Optimized() && headerAt(f.sp).paused }

// ownValues returns how many numbered values an interpreter frame has outside a return hook.
func (f *Activation) ownValues() int {
	if f.Proto.IsBuiltin {
		return int(headerAt(f.sp).count)
	}
	visible, free := f.variables()
	return len(visible) + max(f.temporariesEnd()-free, 0)
}

func (s *State) locate(t *object.Thread, f *Activation, n int) location {
	temporary := "(temporary)"
	switch {
	case n == 0:
		return location{}
	case n < 0:
		if _, ok := f.VarArg(-(n + 1)); ok && !f.Proto.IsBuiltin && !f.Proto.Source.HasVarArgTable() {
			return location{inVarArg, -(n + 1), "(vararg)"}
		}
		return location{}
	case f.Proto.IsBuiltin:
		temporary = "(C temporary)"
		if _, ok := f.VarArg(n - 1); ok {
			return location{inArgument, n - 1, temporary}
		}
	default:
		visible, free := f.variables()
		if n <= len(visible) {
			return location{inVariable, int(visible[n-1].Reg), cmp.Or(visible[n-1].Name, temporary)}
		}
		if i := n - len(visible) - 1; i < f.temporariesEnd()-free {
			return location{inTemporary, free + i, temporary}
		}
	}
	if e := s.eventAt(t, f); e != nil && e.returning {
		if i := n - f.ownValues() - 1; i < e.count {
			return location{inResult, e.roots + i, temporary}
		}
	}
	return location{}
}

// Local returns the name and the value of t's value number n at level. The name is
// empty if there is none.
func (s *State) Local(t *object.Thread, level, n int) (name string, v Value) {
	f, _ := s.FrameAt(t, level)
	p := s.locate(t, &f, n)
	if p.kind == inTemporary || s.valueAt(&f, p).Tag == stackmap.TagVirtual {
		f = s.interpreted(t, level)
	}
	if v = s.valueAt(&f, p); v.Tag == object.TagBox {
		v = v.Box().Value
	}
	return p.name, v
}

func (s *State) valueAt(f *Activation, p location) (v Value) {
	switch p.kind {
	case inVariable:
		v = f.Register(bytecode.Reg(p.index))
	case inTemporary:
		if headerAt(f.sp).live().Has(bytecode.Reg(p.index)) {
			v = f.Register(bytecode.Reg(p.index))
		}
	case inVarArg, inArgument:
		v, _ = f.VarArg(p.index)
	case inResult:
		v = s.roots[p.index]
	}
	return v
}

// SetLocal assigns v to what Local reads, and returns its name.
func (s *State) SetLocal(t *object.Thread, level, n int, v Value) (name string, err error) {
	f := s.interpreted(t, level)
	p, h := s.locate(t, &f, n), headerAt(f.sp)
	s.Barrier(&t.Header)
	switch p.kind {
	case inVariable, inTemporary:
		// Even a value that is not in a box yet may be about to be captured.
		err = s.setRegister(h, bytecode.Reg(p.index), v, true)
	case inVarArg:
		h.varArgs()[p.index] = v
	case inArgument:
		err = errBuiltinArgument
	case inResult:
		s.roots[p.index] = v
	}
	return p.name, err
}

func (s *State) setRegister(h *header, r bytecode.Reg, v Value, invalidate bool) error {
	if !h.live().Has(r) {
		return nil // nothing will read it
	}
	// Loops are found in the code, because a binary chunk may describe its variables falsely.
	p := h.proto()
	pc := p.PC(h.pc)
	for at, in := range p.Source.Code[:pc+1] {
		offset := int(r) - int(in.A)
		switch {
		case offset < 0 || bytecode.PC(in.D) <= pc:
		case in.Op == bytecode.ForPrep && at < int(pc) && offset < 3, in.Op == bytecode.ForIn && offset == 4:
			return errLoopState
		case in.Op == bytecode.ForIn && offset < 3:
			*h.reg(in.A + 4) = object.Int(int64(object.NoCursor))
		}
	}
	if invalidate {
		s.Shapes.Guards.InvalidateConstantUpvalues(p.Unit)
	}
	if to := h.reg(r); to.Tag == object.TagBox {
		s.Store(to.Box(), v)
	} else {
		*to = v
	}
	return nil
}

// Transferred returns the numbers, for Local, of the values that f is receiving or
// returning, if a hook is running for that.
func (s *State) Transferred(t *object.Thread, f *Activation) (first, count int) {
	switch e := s.eventAt(t, f); {
	case e == nil || e.count == 0:
		return 0, 0
	case e.returning:
		return f.ownValues() + 1, e.count
	default:
		return 1, e.count
	}
}

// SetUpvalue assigns v to upvalue i of the Lua function c.
func (s *State) SetUpvalue(c *object.Closure, i int, v Value) {
	s.Shapes.Guards.InvalidateConstantUpvalues(c.Proto().Unit)
	s.Store(c.Box(i), v)
}

// JoinUpvalue makes upvalue i of c the same variable as upvalue j of other. Both
// must be Lua functions.
func (s *State) JoinUpvalue(c *object.Closure, i int, other *object.Closure, j int) {
	s.Shapes.Guards.InvalidateConstantUpvalues(c.Proto().Unit)
	s.Shapes.Guards.InvalidateConstantUpvalues(other.Proto().Unit)
	s.Barrier(&c.Header)
	c.SetBox(i, other.Box(j))
}
