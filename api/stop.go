package api

import (
	"context"
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/host"
)

// A Stop is a script that waits for the handler of its [Debugger].
//
// The handler, or one goroutine that it waits for, may use the Stop, and may read and
// write the State's values as a Go function can. None of that counts as the script's
// steps. Once the handler has returned, the Stop and all the Frames, Variables and
// handles that it gave out give ErrHandle, or nothing where they have no error to return.
type Stop debugger.StopRef

func (s *Stop) inner() *debugger.Stop { return debugger.StopRef(*s).Stop() }

// A StopReason says why a script has stopped.
type StopReason uint8

// The reasons. If several hold at one line, a Stop has the first.
const (
	StoppedAtBreakpoint StopReason = iota
	StoppedAfterStep
	StoppedOnPause
	StoppedOnError
)

// String returns "breakpoint", "step", "pause" or "error".
func (r StopReason) String() string {
	return [...]string{"breakpoint", "step", "pause", "error"}[min(r, StoppedOnError)]
}

// Reason returns why the script has stopped.
func (s *Stop) Reason() StopReason { return StopReason(s.inner().Reason) }

// Err returns the error that the script is raising, as an [*Error], or that of a
// breakpoint's condition. Otherwise it returns nil.
func (s *Stop) Err() error { return s.inner().Err }

// Context returns the context that the script runs under. Its deadline is not
// suspended, and ends the script after the stop.
func (s *Stop) Context() context.Context { return s.inner().Context }

// Frames returns the frames of the running coroutine, innermost first, and then those
// of each coroutine that waits for it.
func (s *Stop) Frames() []Frame {
	frames, _ := s.inner().Frames()
	return wrapFrames(frames)
}

// Coroutines returns the other coroutines that have frames: those that have yielded or
// failed. It takes as long as a full collection.
func (s *Stop) Coroutines() []Coroutine {
	found, _ := s.inner().Coroutines(math.MaxInt)
	list := make([]Coroutine, len(found))
	for i, co := range found {
		list[i] = Coroutine(co.Value.Handle().Ref())
	}
	return list
}

// FramesOf returns the frames of one coroutine, innermost first.
func (s *Stop) FramesOf(c Coroutine) ([]Frame, error) {
	frames, err := s.inner().FramesOf(c.handle())
	return wrapFrames(frames), err
}

// Fields returns at most limit of the pairs of a table, a bound Go value or a JSON
// view, after the first skip. Other values have none. It runs no Lua code. A name is
// written as in a constructor: x, [1] or ["a b"].
func (s *Stop) Fields(v Value, skip, limit int) ([]Variable, error) {
	return wrapVariables(s.inner().Fields(v.inner(), skip, limit))
}

// A Frame is a function that is running, or waiting for a call to return. It shows the
// same whether that is interpreted, compiled or inlined.
type Frame struct {
	// Function is what its caller calls it, or a description such as "main chunk".
	Function string
	// Source and Line are where it is, or "" and 0 for a Go function.
	Source string
	Line   int

	f *debugger.Frame
}

func wrapFrames(frames []*debugger.Frame) []Frame {
	list := make([]Frame, len(frames))
	for i, f := range frames {
		list[i] = Frame{Function: f.Name, Line: max(f.Line(), 0), f: f}
		if f.Proto.IsBuiltin {
			continue
		}
		var named bool
		if list[i].Source, named = debugger.ChunkName(f.Proto.Source.Source); !named {
			list[i].Source = bytecode.ShortSource(f.Proto.Source.Source)
		}
	}
	return list
}

func (f Frame) variables(list func(*debugger.Frame) ([]debugger.Variable, error)) ([]Variable, error) {
	if f.f == nil {
		return nil, host.ErrZero
	}
	return wrapVariables(list(f.f))
}

// Locals returns the parameters and local variables that are in scope, in the order of
// their declaration. The last of a name shadows the others.
func (f Frame) Locals() ([]Variable, error) { return f.variables((*debugger.Frame).Locals) }

// A Scope is one block of a [Frame]'s function, with the variables that it has declared so far.
type Scope struct {
	// Depth is 0 for the function's own block, which has the parameters, 1 for a block
	// directly inside that, and so on. The variables of a for loop belong to its body.
	Depth int
	// Variables are in the order of their declaration.
	Variables []Variable
}

// Scopes returns the variables of [Frame.Locals] by block, innermost block first, so that
// a variable shadows those of its name in later Scopes. Blocks with no variable are left out.
func (f Frame) Scopes() ([]Scope, error) {
	if f.f == nil {
		return nil, host.ErrZero
	}
	found, err := f.f.Scopes()
	var scopes []Scope
	for _, scope := range found {
		variables, _ := wrapVariables(scope.Variables, nil)
		scopes = append(scopes, Scope{scope.Depth, variables})
	}
	return scopes, err
}

// Upvalues returns the variables that the function has captured. If it uses a global,
// they include _ENV.
func (f Frame) Upvalues() ([]Variable, error) { return f.variables((*debugger.Frame).Upvalues) }

// VarArgs returns the values of "...", named [1], [2] and so on.
func (f Frame) VarArgs() ([]Variable, error) { return f.variables((*debugger.Frame).VarArgs) }

// Evaluate runs a list of expressions, or statements, and returns the results. The code
// can read and assign the frame's Locals and Upvalues and the globals, and has its "...".
//
// It meets no breakpoint, and has 100 million steps of its own. If it fails or ctx ends
// it, the script is not affected. The error is a [*lang.Error] for a fault in the
// syntax, and else an [*Error].
func (f Frame) Evaluate(ctx context.Context, code string) ([]Value, error) {
	if f.f == nil {
		return nil, host.ErrZero
	}
	results, err := f.f.Evaluate(ctx, code)
	var values []Value
	for _, v := range results {
		values = append(values, Value(v))
	}
	return values, err
}

// A Variable is a variable of a [Frame], or a field, with the value that it had when
// it was listed.
type Variable struct {
	Name  string
	Value Value

	v *debugger.Variable
}

func wrapVariables(found []debugger.Variable, err error) ([]Variable, error) {
	if err != nil {
		return nil, err
	}
	list := make([]Variable, len(found))
	for i := range found {
		list[i] = Variable{found[i].Name, Value(found[i].Value), &found[i]}
	}
	return list, nil
}

// Set assigns a Value, or a Go value as package ffi converts it. A field of a table is
// set raw, and one of a Go value as the script would set it.
func (v Variable) Set(value any) error {
	if v.v == nil {
		return host.ErrZero
	}
	return v.v.Set(value)
}
