package dap

import (
	"fmt"
	"sync"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/vm"
)

// orders is where a client wants scripts to stop. It passes that on to a debugger in
// each State, also in those that are added later.
type orders struct {
	session *session

	mu          sync.Mutex
	name        string // of the States, or "" for all
	debugs      bool
	files       *files
	debuggers   map[*target]*debugger.Debugger
	breakpoints map[string]debugger.Breakpoints // by the identity of their file
	errors      vm.ErrorStops
	pause       bool
}

// aim says which States add is to take, and what their chunks' names are relative to.
func (o *orders) aim(name string, root filePath, debugs bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.name, o.debugs, o.files, o.debuggers = name, debugs, &files{root: root}, map[*target]*debugger.Debugger{}
}

func (o *orders) add(t *target) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.debugs || o.name != "" && o.name != t.name {
		return
	}
	client := debugger.Client{Source: o.files.identify, Stop: func(stop *debugger.Stop) vm.Step { return o.session.offer(t, stop) }}
	if t.echo {
		client.Output = o.session.output
	}
	d := debugger.Attach(t.state, client)
	for file, all := range o.breakpoints {
		d.SetBreakpoints(file, all)
	}
	d.StopOnErrors(o.errors)
	d.SetPause(o.pause)
	o.debuggers[t] = d
}

func (o *orders) remove(t *target) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if d := o.debuggers[t]; d != nil {
		d.Detach()
		delete(o.debuggers, t)
	}
}

// idle reports whether no State has the orders.
func (o *orders) idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.debuggers) == 0
}

// change makes a change, and tells each debugger.
func (o *orders) change(apply func(), tell func(*debugger.Debugger)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	apply()
	for _, d := range o.debuggers {
		tell(d)
	}
}

func (o *orders) setPause(on bool) {
	o.change(func() { o.pause = on }, func(d *debugger.Debugger) { d.SetPause(on) })
}

// repeatPause asks again for a pause that a stop which was not shown has used up.
func (o *orders) repeatPause() {
	o.change(func() {}, func(d *debugger.Debugger) { d.SetPause(o.pause) })
}

var errorFilters = []protocol.ExceptionBreakpointsFilter{
	{Filter: "uncaught", Label: "Uncaught errors", Description: "Errors that no pcall or xpcall will catch", Default: true},
	{Filter: "all", Label: "All errors"},
}

func (o *orders) setErrors(filters []string) error {
	which := vm.NoErrors
	for _, filter := range filters {
		switch filter {
		case "uncaught":
			which = max(which, vm.UncaughtErrors)
		case "all":
			which = vm.AllErrors
		default:
			return fmt.Errorf("filter is %q, want \"uncaught\" or \"all\"", filter)
		}
	}
	o.change(func() { o.errors = which }, func(d *debugger.Debugger) { d.StopOnErrors(which) })
	return nil
}

// wants reports whether the reason for a stop still holds. It may have gone while the
// stop waited for that of another State to end.
func (o *orders) wants(stop *debugger.Stop) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch stop.Reason {
	case debugger.Pause:
		return o.pause
	case debugger.Breakpoint:
		_, set := o.breakpoints[o.files.identify(stop.At.Proto.Source.Source)][stop.At.Line()]
		return set
	case debugger.Error:
		return o.errors == vm.AllErrors || o.errors == vm.UncaughtErrors && !stop.Caught
	}
	return true
}
