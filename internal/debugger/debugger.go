// Package debugger is the debugger behind package api and the DAP server.
//
// Package vm reports each place at which the debugger may want to stop, as a vm.StopReason.
// This package keeps the breakpoints, tests their conditions, and calls the client's
// handler when the script has to stop. The handler runs on the script's goroutine,
// with a re-entry token that lets it use the State while the script holds the lock.
package debugger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Client is what a Debugger serves. Its functions run on the goroutine of the script.
type Client struct {
	// Source returns the name that breakpoints have for a chunk, or "".
	Source func(chunk string) string
	Stop   func(*Stop) vm.StepMode
	// Log gets the messages of log points. A client that sets none needs no Log.
	Log func(at stackmap.Position, message string)
	// Output, if set, gets a copy of what the script writes. It must keep no view of text.
	Output func(text string, stderr bool)
}

// A Debugger is attached to one State. Its methods are safe for concurrent use.
type Debugger struct {
	state  *host.Isolate
	client Client
	hooks  vm.Debugger

	mu          sync.Mutex
	breakpoints map[string]Breakpoints // by source
	pause       bool
	errors      vm.ErrorStops
	detached    bool

	stopLog atomic.Pointer[StopLog] // or nil

	compiled map[placedExpression]*snippet // for the goroutine of the script
}

// Attach gives s a Debugger, in place of any other. If s is closed that never stops.
func Attach(s *host.Isolate, c Client) *Debugger {
	d := &Debugger{state: s, client: c, breakpoints: map[string]Breakpoints{}}
	d.hooks = vm.Debugger{Settings: d.settings, Stop: d.onStop, Extend: d.extend, Echo: c.Output}
	if s := s.Debuggee(); s != nil {
		s.AttachDebugger(&d.hooks)
	}
	return d
}

// change applies a change of settings, and has the State fetch them at its next safepoint.
func (d *Debugger) change(apply func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	apply()
	if s := d.state.Debuggee(); s != nil {
		s.Alert()
	}
}

// Detach lets the script run as if there were no debugger, once any stop has ended.
func (d *Debugger) Detach() {
	d.change(func() { d.detached = true })
	if s := d.state.Debuggee(); s != nil {
		s.DetachDebugger(&d.hooks)
	}
}

// Break sets one breakpoint, unless its condition is neither "" nor an expression.
func (d *Debugger) Break(source string, line int, condition string) error {
	t, err := NewTrigger(condition, "", "")
	if err != nil {
		return err
	}
	d.change(func() {
		if d.breakpoints[source] == nil {
			d.breakpoints[source] = Breakpoints{}
		}
		d.breakpoints[source][line] = []*Trigger{t}
	})
	return nil
}

// Clear removes one breakpoint.
func (d *Debugger) Clear(source string, line int) {
	d.change(func() { delete(d.breakpoints[source], line) })
}

// SetBreakpoints replaces those of a source.
func (d *Debugger) SetBreakpoints(source string, all Breakpoints) {
	d.change(func() { d.breakpoints[source] = maps.Clone(all) })
}

// SetPause asks for a stop at the next line, or takes that back.
func (d *Debugger) SetPause(on bool) { d.change(func() { d.pause = on }) }

// StopOnErrors says at which errors to stop.
func (d *Debugger) StopOnErrors(which vm.ErrorStops) { d.change(func() { d.errors = which }) }

func (d *Debugger) settings() vm.DebugSettings {
	d.compiled = nil
	d.mu.Lock()
	defer d.mu.Unlock()
	settings := vm.DebugSettings{Pause: d.pause, Errors: d.errors}
	if maps.DeleteFunc(d.breakpoints, func(_ string, b Breakpoints) bool { return len(b) == 0 }); len(d.breakpoints) > 0 {
		settings.Lines = d.lines
	}
	return settings
}

func (d *Debugger) lines(chunk string) []int {
	source := d.client.Source(chunk)
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.breakpoints[source]))
}

// onStop stops, unless the reason for that has gone or a condition does not hold.
func (d *Debugger) onStop(why vm.StopReason) vm.StepMode {
	s := d.state
	top, _ := s.FrameAt(s.Thread(), 0)
	at, source := stackmap.Position{Proto: top.Proto, PC: top.PC}, ""
	stop := &Stop{At: at, Context: s.Context(), state: s, thread: s.Thread()}
	if why.Breakpoint {
		source = d.client.Source(at.Proto.Source.Source)
	}
	d.mu.Lock()
	triggers := d.breakpoints[source][at.Line()]
	pause, detached := d.pause, d.detached
	d.mu.Unlock()
	// The settings may have changed since the VM fetched them, so each reason is checked again.
	if detached {
		return vm.Continue
	}
	breaks := false
	for _, t := range triggers {
		breaks = why.Breakpoint && d.fire(stop, t) || breaks
	}
	switch {
	case why.Failed:
		stop.Reason, stop.Caught = Error, why.Caught
	case breaks:
		stop.Reason = Breakpoint
	case why.Step:
		stop.Reason = Step
	case why.Pause && pause:
		stop.Reason = Pause
	default:
		return vm.AsBefore
	}
	if pause {
		d.SetPause(false)
	}
	if log := d.stopLog.Load(); log != nil {
		defer log.add(stop.Context, time.Now())
	}
	return stop.serve(why, d.client.Stop)
}

// serve calls a handler, which may re-enter the State until it returns.
func (stop *Stop) serve(why vm.StopReason, handler func(*Stop) vm.StepMode) (step vm.StepMode) {
	s := stop.state
	// What is shown in a stop stays to be seen after the script's deadline.
	stop.inspectCtx = context.WithoutCancel(stop.Context)
	s.RunAtStop(stop.inspectCtx, func() {
		if why.Failed {
			stop.Err = stop.describeError(why.Error, why.Cause)
		}
		token := s.BeginReentry()
		defer func() {
			stop.ended.Store(true)
			s.EndReentry(token)
			s.Drop(stop.handles)
		}()
		step = handler(stop)
	})
	return step
}

func (stop *Stop) describeError(v object.Value, cause error) (err error) {
	s := stop.state
	stop.Traceback = s.Traceback(stop.thread, 0)
	f := &vm.Failure{Value: v, Cause: cause, Traceback: stop.Traceback}
	for at := range s.Stack(stop.thread) {
		if !at.Proto.IsBuiltin {
			f.Source, f.Line = at.Proto.Source.Source, at.Line()
			break
		}
	}
	s.RunAtStop(stop.Context, func() { err = s.Converter.Error(stop.Context, s, f) }) // it may call __tostring
	return err
}
