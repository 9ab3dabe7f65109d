package api

import (
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Debugger stops the scripts of one State; State.Debug makes it. Any goroutine may
// call its methods at any time. A running script notices them within about 100 µs, or when
// the Go function that it waits for returns.
//
// Only the functions that have a breakpoint or are being stepped slow down, and only in
// that State.
type Debugger debugger.Ref

func (d *Debugger) inner() *debugger.Debugger { return debugger.Ref(*d).Debugger() }

// An Action says how a script goes on from a [Stop].
type Action uint8

// The actions. A breakpoint or an error on the way ends a step early.
const (
	Continue Action = iota
	StepIn          // to the next line that runs, in any function or coroutine
	StepOver        // to the next line of this function, or of its caller once it returns
	StepOut         // to the caller, right after this function returns
)

// ErrorStops says at which errors a script stops. Limits, cancellation and panics never stop it.
type ErrorStops uint8

// The choices of [Debugger.StopOnErrors].
const (
	NoErrors       ErrorStops = iota
	UncaughtErrors            // those that no pcall or xpcall will catch
	AllErrors
)

// Break makes the script stop whenever it comes to a line, in place of any breakpoint
// there. source is the name that the chunk was compiled or loaded under, such as
// "mod.lua", and need not be loaded yet. A line without code is never come to.
func (d *Debugger) Break(source string, line int) {
	_ = d.BreakIf(source, line, "") // only a condition can be at fault
}

// BreakIf is Break for when condition is true. That is a Lua expression, which runs as
// [Frame.Evaluate] would. If it fails, the script stops with its error. A fault in its
// syntax is a [*lang.Error], and sets nothing.
func (d *Debugger) BreakIf(source string, line int, condition string) error {
	return d.inner().Break(debugger.CleanSource(source), line, condition)
}

// Clear removes the breakpoint at a line, if there is one.
func (d *Debugger) Clear(source string, line int) {
	d.inner().Clear(debugger.CleanSource(source), line)
}

// Pause makes the script stop at the next line that it comes to. An idle State stops at
// the first line of its next call.
func (d *Debugger) Pause() { d.inner().SetPause(true) }

// StopOnErrors makes the script stop where it raises an error, before any message
// handler runs. At first it stops at none.
func (d *Debugger) StopOnErrors(which ErrorStops) {
	d.inner().StopOnErrors(vm.ErrorStops(min(which, AllErrors)))
}

// PauseDeadlines keeps the time of stops from counting toward the deadlines of the State's calls.
// A call that has stopped goes on with the time that it had left, and so does a later one whose
// deadline passed during a stop. At first deadlines keep running.
func (d *Debugger) PauseDeadlines(on bool) {
	var log *debugger.StopLog
	if on {
		log = new(debugger.StopLog)
	}
	d.inner().PauseDeadlines(log)
}

// Detach ends all stopping for good, and the State returns to full speed. It does not
// wait for a handler that is running, or that the script is about to call.
func (d *Debugger) Detach() { d.inner().Detach() }
