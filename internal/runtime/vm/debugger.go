package vm

import (
	"context"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A Debugger is how a State calls the debugger that is attached to it, always on the
// goroutine of the script.
type Debugger struct {
	// Settings is called after each Alert.
	Settings func() DebugSettings
	// Stop may use the State, inside RunAtStop.
	Stop func(StopReason) StepMode
	// Extend, if set, returns a context to go on with in place of one whose time stops have taken, or nil.
	Extend func(context.Context) context.Context
	// Echo, if set, gets a copy of what the script writes to its standard streams.
	Echo func(text string, stderr bool)
}

// DebugSettings says where a State is to stop.
type DebugSettings struct {
	// Lines returns the lines that have a breakpoint in a chunk. It is nil if none has.
	Lines  func(chunk string) []int
	Pause  bool
	Errors ErrorStops
}

// ErrorStops says at which errors a State stops.
type ErrorStops uint8

const (
	NoErrors ErrorStops = iota
	UncaughtErrors
	AllErrors
)

// A StopReason has the reasons for which a State has called Stop. Those of an error do not
// come with the others.
type StopReason struct {
	Breakpoint, Step, Pause bool

	Failed, Caught bool
	Error          Value
	Cause          error // or nil
}

// A StepMode says how a State goes on from a stop.
type StepMode uint8

const (
	Continue StepMode = iota
	StepIn
	StepOver
	StepOut
	// AsBefore lets a step that is under way go on.
	AsBefore
)

type debugState struct {
	debugger atomic.Pointer[Debugger]

	tracer *tracer // once the State has fetched a debugger's settings
	// traceMaskChanged is set when Ctx.TraceMask may have changed under a running loop.
	traceMaskChanged bool
}

// AttachDebugger makes d the debugger of s, in place of any other. Any goroutine may call it,
// as it may DetachDebugger and Alert.
func (s *State) AttachDebugger(d *Debugger) {
	s.debugger.Store(d)
	s.Alert()
}

// DetachDebugger leaves s without a debugger, if it has d.
func (s *State) DetachDebugger(d *Debugger) {
	if s.debugger.CompareAndSwap(d, nil) {
		s.Alert()
	}
}

// Alert makes s ask its debugger for new DebugSettings.
func (s *State) Alert() { s.Ctx.Alerted.Store(true) }

// Echo shows the debugger, if any, what the script is writing. It keeps no view of text.
func (s *State) Echo(text string, stderr bool) {
	if d := s.debugger.Load(); d != nil && d.Echo != nil {
		d.Echo(text, stderr)
	}
}

// extendDeadline reports whether the debugger has given the host's call more time.
func (s *State) extendDeadline() bool {
	d := s.debugger.Load()
	if d == nil || d.Extend == nil {
		return false
	}
	ctx := d.Extend(s.context)
	if ctx != nil {
		s.context = ctx
	}
	return ctx != nil
}

// pollDebugger fetches the debugger's settings if an Alert is pending. It changes no frame.
func (s *State) pollDebugger() {
	if s.Ctx.Alerted.Load() {
		s.loadDebugSettings()
	}
}

func (s *State) loadDebugSettings() {
	// The flag is cleared first, so that an Alert during the fetch is not lost.
	s.Ctx.Alerted.Store(false)
	// An evaluation at a stop must meet no breakpoint, so the change waits for the stop to end.
	if s.tracer != nil && s.tracer.stopped {
		s.tracer.missedAlert = true
		return
	}
	d := s.debugger.Load()
	if d == nil {
		s.tracer, s.Ctx.TraceMask, s.Ctx.Debugged = nil, 0, false
		return
	}
	if s.tracer == nil || s.tracer.debugger != d {
		s.tracer, s.Ctx.Debugged = &tracer{debugger: d}, true
	}
	s.tracer.DebugSettings = d.Settings()
	s.findBreakpoints()
}

// findBreakpointsIn finds the breakpoints of a chunk that the State is about to run.
func (s *State) findBreakpointsIn(u *object.Unit) {
	if t := s.tracer; t.Lines != nil && !t.units[u] && len(t.Lines(u.Main.Source.Source)) > 0 {
		s.findBreakpoints() // which also forgets the chunks that are gone
	}
}

func (s *State) findBreakpoints() {
	t := s.tracer
	t.units, t.breakpoints, t.bits = map[*object.Unit]bool{}, map[*object.Proto][]int{}, 0
	if t.Lines != nil {
		for u := range s.Units() {
			if lines := t.Lines(u.Main.Source.Source); len(lines) > 0 && !u.Main.Hidden {
				t.units[u] = true
				s.setBreakpoints(u.Main, lines)
			}
		}
	}
	s.updateTraceMask()
}

func (s *State) setBreakpoints(p *object.Proto, lines []int) {
	for _, line := range lines {
		if p.Source.HasLine(line) {
			s.tracer.breakpoints[p] = lines
			s.tracer.bits |= s.Shapes.Guards.AssignBreakpointBit(p)
			break
		}
	}
	for _, child := range p.Link().Protos {
		s.setBreakpoints(child, lines)
	}
}

// StopSteps is the budget of each RunAtStop.
const StopSteps = 100_000_000

// RunAtStop runs body, which may call Enter, during a stop. It has ctx and a budget of its
// own. Its steps do not count, and nothing that ends it ends the script.
func (s *State) RunAtStop(ctx context.Context, body func()) {
	s.leaveNative()
	var (
		errors, outer, limit      = s.errorState, s.context, s.stepLimit
		issued, fuel, samplePoint = s.issued, s.Ctx.Fuel, s.samplePoint
		native, roots             = s.stats.NativeSteps, len(s.roots)
		plan                      = s.Schedule()
	)
	defer func() {
		s.leaveNative()
		s.errorState, s.context, s.stepLimit = errors, outer, limit
		s.issued, s.Ctx.Fuel, s.samplePoint = issued, fuel, samplePoint
		s.SetSchedule(plan)
		s.aim()
		s.stats.NativeSteps, s.roots = native, s.roots[:roots]
		if s.needsSafepoint() {
			s.requestSafepoint()
		}
	}()
	s.roots = append(s.roots, s.thrown, s.causeValue)
	s.fatal, s.context, s.stepLimit = nil, ctx, s.Steps()+StopSteps
	s.collectAt = never
	s.aim()
	body()
}
