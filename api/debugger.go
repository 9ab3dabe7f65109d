package api

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Debugger stops the scripts of one State; State.Debug makes it. Any goroutine may
// call its methods at any time. A running script notices them within about 100 µs, or when
// the Go function that it waits for returns.
//
// Only the functions that have a breakpoint or are being stepped slow down, and only in
// that State.
type Debugger struct{ d *debugger.Debugger }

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

func init() {
	debugger.Public = func(s *host.State, handler any) any { return attach(s, handler.(func(*Stop) Action)) }
}

func attach(s *host.State, handler func(*Stop) Action) *Debugger {
	return &Debugger{debugger.Attach(s, debugger.Client{
		Source: func(chunk string) string {
			if name, ok := chunkName(chunk); ok {
				return cleanSource(name)
			}
			return ""
		},
		Stop: func(stop *debugger.Stop) vm.Step {
			if action := handler(&Stop{stop}); action <= StepOut {
				return vm.Step(action)
			}
			return vm.Continue
		},
	})}
}

// chunkName returns the file or the label of a chunk, unless it is known only by its text.
func chunkName(chunk string) (string, bool) {
	if name, ok := strings.CutPrefix(chunk, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(chunk, "=")
}

func cleanSource(name string) string { return path.Clean(filepath.ToSlash(name)) }

// Break makes the script stop whenever it comes to a line, in place of any breakpoint
// there. source is the name that the chunk was compiled or loaded under, such as
// "mod.lua", and need not be loaded yet. A line without code is never come to.
func (d *Debugger) Break(source string, line int) { d.d.Break(cleanSource(source), line, "") }

// BreakIf is Break for when condition is true. That is a Lua expression, which runs as
// [Frame.Evaluate] would. If it fails, the script stops with its error. A fault in its
// syntax is a [*lang.Error], and sets nothing.
func (d *Debugger) BreakIf(source string, line int, condition string) error {
	err := debugger.CheckCondition(condition)
	if err == nil {
		d.d.Break(cleanSource(source), line, condition)
	}
	return err
}

// Clear removes the breakpoint at a line, if there is one.
func (d *Debugger) Clear(source string, line int) { d.d.Clear(cleanSource(source), line) }

// Pause makes the script stop at the next line that it comes to. An idle State stops at
// the first line of its next call.
func (d *Debugger) Pause() { d.d.SetPause(true) }

// StopOnErrors makes the script stop where it raises an error, before any message
// handler runs. At first it stops at none.
func (d *Debugger) StopOnErrors(which ErrorStops) {
	d.d.StopOnErrors(vm.ErrorStops(min(which, AllErrors)))
}

// Detach ends all stopping for good, and the State returns to full speed. It does not
// wait for a handler that is running, or that the script is about to call.
func (d *Debugger) Detach() { d.d.Detach() }
