package tycho

import (
	"context"
	"time"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A State is one Lua world: globals, a heap and coroutines.
//
// One goroutine uses it at a time; a second gets [api.ErrBusy]. While a script
// waits for a Go function that takes a context, that function may use the State,
// and passes its context to whatever runs Lua.
//
// A State stays usable after any error. Go's collector frees one that is dropped,
// so Close is needed only for finalizers to run.
type State embed.State

func (st *State) inner() *embed.State { return (*embed.State)(st) }

// NewState returns a State with the standard library and what cfg adds.
func (e *Engine) NewState(cfg Config) (*State, error) {
	checked, err := cfg.check()
	if err != nil {
		return nil, err
	}
	st, err := e.inner().NewState(checked)
	return (*State)(st), err
}

// Run runs prog with the given arguments as its "...", and returns its results. If
// the script fails, the error is an [*api.Error].
func (st *State) Run(ctx context.Context, prog *Program, args ...any) (results []api.Value, err error) {
	s := st.inner().Host()
	err = s.Do(ctx, func() { results = host.ExportAll(s, results, s.CallWith(st.inner().Load(s, prog.inner()), args)) })
	if err != nil {
		return nil, err
	}
	return results, nil
}

// value returns what get does. If that fails, the Value carries the error.
func (st *State) value(get func(s *host.Isolate) object.Value) api.Value {
	var v host.Value
	s := st.inner().Host()
	if err := s.Access(func() { v = s.Export(get(s)) }); err != nil {
		v = host.Invalid(err)
	}
	return api.Value(v)
}

// Global returns a global variable, without metamethods. If the State is closed or
// busy, the Value carries the error, and any use of it gives that.
func (st *State) Global(name string) api.Value {
	return st.value(func(s *host.Isolate) object.Value { return s.GetName(s.Globals, name) })
}

// SetGlobal sets a global variable, without metamethods. value is converted as
// package ffi describes.
func (st *State) SetGlobal(name string, value any) error {
	s := st.inner().Host()
	return s.Access(func() { s.SetName(s.Globals, name, s.Converter.ToLua(s, value)) })
}

// SetData gives st a value of the host's, which scripts cannot see and [State.Data] returns. In a
// Pool, the value that set-up gives, such as its handles, is there at the start of each
// [Pool.Do], and one that is given during Do lasts until that ends.
//
// Both methods are for the goroutine that is using st, which may be in a Go function that a script
// has called. They do nothing once Do has ended.
func (st *State) SetData(data any) {
	if s := st.inner().Host(); s != host.Revoked {
		s.Data = data
	}
}

// Data returns what [State.SetData] was given, or nil.
func (st *State) Data() any { return st.inner().Host().Data }

// NewTable returns an empty table. If the State is closed or busy, each method of
// the Table gives that error.
func (st *State) NewTable() api.Table {
	return st.value(func(s *host.Isolate) object.Value { return s.NewTable(0, 0).Value() }).Table()
}

// CollectGarbage spends idle time, such as the rest of a frame, on collection that
// would otherwise interrupt a script soon. It reports whether none is left.
//
// It works in slices and starts none once budget has passed, so it can overrun by
// one. Finalizers wait until Lua next runs.
func (st *State) CollectGarbage(ctx context.Context, budget time.Duration) (done bool, err error) {
	s := st.inner().Host()
	err = s.Do(ctx, func() { done = s.CollectFor(budget) })
	return done, err
}

// Debug attaches a debugger to st, in place of any other. Any goroutine may call it,
// also while a script runs. At each stop, handler runs on the script's goroutine, and
// what it returns says how the script goes on.
//
// The debugger stays until [api.Debugger.Detach], even if a Pool resets the State.
func (st *State) Debug(handler func(*api.Stop) api.Action) *api.Debugger {
	d := debugger.AttachHandler(st.inner().Host(), func(stop debugger.StopRef) vm.StepMode {
		if action := handler((*api.Stop)(&stop)); action <= api.StepOut {
			return vm.StepMode(action)
		}
		return vm.Continue
	})
	return (*api.Debugger)(&d)
}

// Close runs the pending finalizers, under ctx and the State's limits, and frees
// the State, whether they finish or not. A second Close does nothing.
func (st *State) Close(ctx context.Context) error { return st.inner().Close(ctx) }

// Stats counts what a State has done.
type Stats struct {
	// Time is how long its calls of Lua have taken, with the Go functions that those called, and
	// without stops in a debugger. Calls of under a microsecond are timed by sampling.
	Time time.Duration

	Steps       int64 // of all calls, as api.Limits counts them
	NativeSteps int64 // of the Steps, those of machine code and the library calls that it makes
	OSREntries  int64 // running loops that were moved into machine code

	Memory         int64         // bytes in use, garbage included
	PeakMemory     int64         // the most that Memory has been
	AllocatedBytes int64         // ever
	Collections    int64         // of the State's own collector
	LongestPause   time.Duration // of the collector
}

// Stats returns what st has done so far. It works after Close, and returns zeros
// if the State is busy.
func (st *State) Stats() Stats { return Stats(st.inner().Stats()) }
