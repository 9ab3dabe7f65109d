package debugger

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A Reason says why a script has stopped.
type Reason uint8

const (
	Breakpoint Reason = iota
	Step
	Pause
	Error
)

var (
	errEnded = fmt.Errorf("%w: the script has left the stop", host.ErrHandle)
	errGone  = fmt.Errorf("%w: the frame's coroutine has run on", host.ErrHandle)
)

// A Stop is a script that waits for a handler. It, and all that it gives out, is valid
// until that returns.
type Stop struct {
	Reason Reason
	// At is the innermost function, which at an error may be written in Go.
	At stackmap.Position
	// Err is the error being raised, or that of a breakpoint's condition.
	Err error
	// Traceback is that of the error being raised.
	Traceback string
	// Caught is set if a pcall will catch the error being raised.
	Caught bool
	// Context is that of the script.
	Context context.Context

	state  *host.Isolate
	thread *object.Thread
	// inspectCtx is Context without its deadline, for reads that run no Lua.
	inspectCtx context.Context
	handles    []*host.Handle
	ended      atomic.Bool
	// busy refuses a Go function that an evaluation has called, which sees other levels.
	busy atomic.Bool
}

// protected runs body, which may call Lua and raise errors, while the State is locked.
func (stop *Stop) protected(ctx context.Context, body func()) (err error) {
	stop.state.RunAtStop(ctx, func() { err = stop.state.DoLocked(ctx, body) })
	return err
}

// do is protected for the handler, which does not hold the lock.
func (stop *Stop) do(ctx context.Context, body func(s *host.Isolate)) error {
	if stop.ended.Load() {
		return errEnded
	}
	if stop.busy.Swap(true) {
		return host.ErrBusy
	}
	defer stop.busy.Store(false)
	s := stop.state
	token, _, err := s.LockForAccess()
	if err != nil {
		return err
	}
	err = stop.protected(ctx, func() {
		body(s)
		s.FlushStdout()
	})
	if !s.Closed() {
		s.Unlock(token)
	}
	return err
}

// inspect is do for what runs no Lua.
func (stop *Stop) inspect(body func(s *host.Isolate)) error { return stop.do(stop.inspectCtx, body) }

// export returns v with a handle that lasts as long as the stop.
func (stop *Stop) export(v object.Value) host.Value { return stop.keep(stop.state.Export(v)) }

func (stop *Stop) keep(v host.Value) host.Value {
	if !v.IsCopy() {
		stop.handles = append(stop.handles, v.Handle())
	}
	return v
}

// Frames returns the frames of the running coroutine, innermost first, and then those
// of each that waits for it.
func (stop *Stop) Frames() (frames []*Frame, err error) {
	err = stop.inspect(func(*host.Isolate) {
		for t := stop.thread; t != nil; t = heap.At[object.Thread](t.Parent) {
			frames = stop.appendFrames(frames, t)
		}
	})
	return frames, err
}

// FramesOf returns the frames of one coroutine.
func (stop *Stop) FramesOf(co *host.Handle) (frames []*Frame, err error) {
	if co == nil {
		return nil, host.ErrZero
	}
	err = stop.inspect(func(s *host.Isolate) {
		v := s.Resolve(co)
		stop.export(v) // the frames need it, even if co is released
		frames = stop.appendFrames(nil, v.Thread())
	})
	return frames, err
}

func (stop *Stop) appendFrames(frames []*Frame, t *object.Thread) []*Frame {
	level := 0
	for at, name := range stop.state.Stack(t) {
		frames = append(frames, &Frame{Position: at, Name: name, stop: stop, thread: t, level: level})
		level++
	}
	return frames
}

// A Coroutine is one that has yielded, been paused or failed, and so has frames that Frames leaves out.
type Coroutine struct {
	Value host.Value
	// ID differs between the coroutines that are alive at one time.
	ID uintptr
	// Innermost is its innermost Lua function, if it has one.
	Innermost stackmap.Position
	Failed    bool
}

// Coroutines finds at most limit of them, by tracing the heap.
func (stop *Stop) Coroutines(limit int) (list []Coroutine, err error) {
	err = stop.inspect(func(s *host.Isolate) {
		for _, t := range s.Coroutines() {
			if t.Status == object.Active && t.PausedRoot() == nil || len(list) == limit {
				continue
			}
			co := Coroutine{Value: stop.export(t.Value()), ID: heap.AddressOf(t), Failed: t.Status == object.Failed}
			for level := 0; co.Innermost.Proto == nil; level++ {
				if f, ok := s.FrameAt(t, level); !ok {
					break
				} else if !f.Proto.IsBuiltin {
					co.Innermost = stackmap.Position{Proto: f.Proto, PC: f.PC}
				}
			}
			list = append(list, co)
		}
	})
	return list, err
}

// A Variable is a named value that can be assigned to.
type Variable struct {
	Name  string
	Value host.Value

	stop   *Stop
	assign func(to object.Value)
}

// Set assigns a Go value, as the State's Converter converts it.
func (v *Variable) Set(to any) error {
	return v.set(func(s *host.Isolate) object.Value { return s.Converter.ToLua(s, to) })
}

// SetValue is Set for a Lua value.
func (v *Variable) SetValue(to host.Value) error {
	return v.set(func(s *host.Isolate) object.Value { return s.Import(to) })
}

func (v *Variable) set(value func(*host.Isolate) object.Value) error {
	return v.stop.inspect(func(s *host.Isolate) {
		to := s.Root(value(s))
		v.assign(to)
		v.Value = v.stop.export(to)
	})
}

func (stop *Stop) variable(name string, v object.Value, assign func(to object.Value)) Variable {
	return Variable{Name: name, Value: stop.export(v), stop: stop, assign: assign}
}
