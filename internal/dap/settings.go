package dap

import (
	"fmt"
	"sync"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// stopSettings says where a client wants scripts to stop. It passes that on to a debugger in
// each State, also in those that are added later.
type stopSettings struct {
	session *session

	mu          sync.Mutex
	name        string // of the States, or "" for all
	debugs      bool
	files       *files
	debuggers   map[*target]*debugger.Debugger
	breakpoints map[string]debugger.Breakpoints // by the identity of their file
	errors      vm.ErrorStops
	pause       bool
	stopLog     *debugger.StopLog // if deadlines pause
}

// selectTargets says which States add is to take, and what their chunks' names are relative to.
func (s *stopSettings) selectTargets(name string, root filePath, debugs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.name, s.debugs, s.files, s.debuggers = name, debugs, &files{root: root}, map[*target]*debugger.Debugger{}
}

func (s *stopSettings) add(t *target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.debugs || s.name != "" && s.name != t.name {
		return
	}
	client := debugger.Client{Source: s.files.identify, Stop: func(stop *debugger.Stop) vm.StepMode { return s.session.handleStop(t, stop) }}
	files := s.files
	client.Log = func(at stackmap.Position, message string) { s.session.logPoint(files, at, message) }
	if t.echo {
		client.Output = s.session.output
	}
	d := debugger.Attach(t.state, client)
	for file, all := range s.breakpoints {
		d.SetBreakpoints(file, all)
	}
	d.StopOnErrors(s.errors)
	d.SetPause(s.pause)
	d.PauseDeadlines(s.stopLog)
	s.debuggers[t] = d
}

func (s *stopSettings) remove(t *target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d := s.debuggers[t]; d != nil {
		d.Detach()
		delete(s.debuggers, t)
	}
}

// idle reports whether no State is being debugged.
func (s *stopSettings) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.debuggers) == 0
}

// change makes a change, and tells each debugger.
func (s *stopSettings) change(apply func(), tell func(*debugger.Debugger)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	for _, d := range s.debuggers {
		tell(d)
	}
}

func (s *stopSettings) setPause(on bool) {
	s.change(func() { s.pause = on }, func(d *debugger.Debugger) { d.SetPause(on) })
}

func (s *stopSettings) pauseAsked() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pause
}

// pauseDeadlines gives all States one log of stops, as they may share the deadline of a frame.
func (s *stopSettings) pauseDeadlines() {
	s.change(func() { s.stopLog = new(debugger.StopLog) }, func(d *debugger.Debugger) { d.PauseDeadlines(s.stopLog) })
}

// repeatPause asks again for a pause that a stop which was not shown has used up.
func (s *stopSettings) repeatPause() {
	s.change(func() {}, func(d *debugger.Debugger) { d.SetPause(s.pause) })
}

var errorFilters = []protocol.ExceptionBreakpointsFilter{
	{Filter: "uncaught", Label: "Uncaught errors", Description: "Errors that no pcall or xpcall will catch", Default: true},
	{Filter: "all", Label: "All errors"},
}

func (s *stopSettings) setErrors(filters []string) error {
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
	s.change(func() { s.errors = which }, func(d *debugger.Debugger) { d.StopOnErrors(which) })
	return nil
}

// wants reports whether the reason for a stop still holds. It may have gone while the
// stop waited for that of another State to end.
func (s *stopSettings) wants(stop *debugger.Stop) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch stop.Reason {
	case debugger.Pause:
		return s.pause
	case debugger.Breakpoint:
		_, set := s.breakpoints[s.files.identify(stop.At.Proto.Source.Source)][stop.At.Line()]
		return set
	case debugger.Error:
		return s.errors == vm.AllErrors || s.errors == vm.UncaughtErrors && !stop.Caught
	}
	return true
}
