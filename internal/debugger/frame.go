package debugger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A Frame is a function that is running or waiting. Reading it may deoptimize it, so it
// is found again by its level each time.
type Frame struct {
	stackmap.Position
	Name string

	stop   *Stop
	thread *object.Thread
	level  int
}

// check raises an error if an evaluation has resumed or closed the frame's coroutine.
func (f *Frame) check() {
	s := f.stop.state
	if now, ok := s.FrameAt(f.thread, f.level); !ok || now.Proto != f.Proto || now.PC != f.PC {
		s.Fail(errGone)
	}
}

// list returns the variables that find adds. A Go function has none.
func (f *Frame) list(find func(s *host.Isolate, add func(name string, v object.Value, assign func(object.Value)))) (list []Variable, err error) {
	err = f.stop.inspect(func(s *host.Isolate) {
		if f.check(); f.Proto.IsBuiltin {
			return
		}
		find(s, func(name string, v object.Value, assign func(object.Value)) {
			list = append(list, f.stop.variable(name, v, func(to object.Value) {
				f.check()
				assign(to)
			}))
		})
	})
	return list, err
}

// locals returns the declared variables that are in scope, outermost first.
func (f *Frame) locals() (locals []*bytecode.Variable) {
	for i := range f.Proto.Source.Variables {
		if v := &f.Proto.Source.Variables[i]; v.InScope(f.PC) &&
			(v.Kind == bytecode.Local || v.Kind == bytecode.NoVarArgTable && v.Name != bytecode.UnnamedVarArgs) {
			locals = append(locals, v)
		}
	}
	return locals
}

// Locals returns the parameters and local variables in the order of their
// declaration, so that the last of a name shadows the others.
func (f *Frame) Locals() ([]Variable, error) {
	return f.localsIf(func(*bytecode.Variable) bool { return true })
}

// blockDepth returns how many blocks of its function are around a variable. The compiler
// puts the body one level below the parameters, but in Lua they share a block.
func blockDepth(v *bytecode.Variable) int { return max(int(v.Depth)-1, 0) }

// Blocks returns the depth of each block that has a variable in scope, innermost first.
// The blocks around one instruction are nested, so a depth identifies one of them. That
// comes from the bytecode, and is the same for an optimized or inlined frame.
func (f *Frame) Blocks() (depths []int) {
	if f.Proto.IsBuiltin {
		return nil
	}
	for _, local := range slices.Backward(f.locals()) {
		if depth := blockDepth(local); !slices.Contains(depths, depth) {
			depths = append(depths, depth)
		}
	}
	return depths
}

// BlockLocals returns those of the Locals that the block at depth declares.
func (f *Frame) BlockLocals(depth int) ([]Variable, error) {
	return f.localsIf(func(v *bytecode.Variable) bool { return blockDepth(v) == depth })
}

// A Scope is the variables of one block.
type Scope struct {
	Depth     int
	Variables []Variable
}

// Scopes returns the Locals by block, innermost first.
func (f *Frame) Scopes() ([]Scope, error) {
	// A frame without variables must still say so if it is no longer valid.
	if err := f.stop.inspect(func(*host.Isolate) { f.check() }); err != nil {
		return nil, err
	}
	var scopes []Scope
	for _, depth := range f.Blocks() {
		list, err := f.BlockLocals(depth)
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, Scope{depth, list})
	}
	return scopes, nil
}

func (f *Frame) localsIf(wanted func(*bytecode.Variable) bool) ([]Variable, error) {
	return f.list(func(s *host.Isolate, add func(string, object.Value, func(object.Value))) {
		for _, local := range f.locals() {
			if !wanted(local) {
				continue
			}
			v := s.Variable(f.thread, f.level, local)
			if v.Tag == object.TagBox {
				v = v.Box().Value
			}
			add(cmp.Or(local.Name, "(no name)"), v, func(to object.Value) { f.setLocal(local, to) })
		}
	})
}

func (f *Frame) setLocal(local *bytecode.Variable, to object.Value) {
	if err := f.stop.state.SetVariable(f.thread, f.level, local, to); err != nil {
		f.stop.state.Fail(err)
	}
}

func (f *Frame) upvalue(i int) *object.Box {
	return f.stop.state.FunctionAt(f.thread, f.level).Closure().Box(i)
}

// Upvalues returns the variables that the function has captured.
func (f *Frame) Upvalues() ([]Variable, error) {
	return f.list(func(s *host.Isolate, add func(string, object.Value, func(object.Value))) {
		for i, u := range f.Proto.Source.Upvalues {
			add(cmp.Or(u.Name, "(no name)"), f.upvalue(i).Value, func(to object.Value) {
				s.MayChangeUpvalue(f.Proto, i)
				s.Store(f.upvalue(i), to)
			})
		}
	})
}

// VarArgs returns the values of "...".
func (f *Frame) VarArgs() ([]Variable, error) {
	return f.list(func(s *host.Isolate, add func(string, object.Value, func(object.Value))) {
		for i, v := range s.VarArgs(f.thread, f.level) {
			add(fmt.Sprintf("[%d]", i+1), v, func(to object.Value) {
				if i >= len(s.VarArgs(f.thread, f.level)) {
					s.Fail(errGone) // this is another call, which has come to the same place
				}
				s.SetVarArg(f.thread, f.level, i, to)
			})
		}
	})
}
