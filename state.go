package tycho

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// A State is one Lua world: globals, a heap and coroutines.
//
// One goroutine uses it at a time; a second gets [api.ErrBusy]. While a script
// waits for a Go function that takes a context, that function may use the State,
// and passes its context to whatever runs Lua.
//
// A State stays usable after any error. Go's collector frees one that is dropped,
// so Close is needed only for finalizers to run.
type State struct {
	host  atomic.Pointer[host.State] // a Pool replaces it to take the State back
	plan  *plan
	final Stats // once closed
}

// NewState returns a State with the standard library and what cfg adds.
func (e *Engine) NewState(cfg Config) (*State, error) {
	p, err := cfg.plan()
	if err != nil {
		return nil, err
	}
	return p.newState(e)
}

func (p *plan) newState(e *Engine) (*State, error) {
	if e.badTypes != nil {
		return nil, e.badTypes
	}
	s := host.New(e.vm.NewState(vm.Limits{Memory: p.limits.Memory}), &bind.Binder{Types: e.types})
	s.Pooled = p.pooled
	var global *named // being set
	err := s.Access(func() {
		stdlib.Open(s.State, &p.library)
		bind.OfferJSON(s)
		for _, m := range p.preload {
			bind.Preload(s, m.name, m.value)
		}
		for i := range p.globals {
			global = &p.globals[i]
			s.SetName(s.Globals, global.name, s.Binder.ToLua(s, global.value))
		}
	})
	if err != nil && global != nil {
		return nil, fmt.Errorf("global %q: %w", global.name, err)
	} else if err != nil {
		return nil, err
	}
	s.Limits = p.limits
	return p.wrap(s), nil
}

func (p *plan) wrap(s *host.State) *State {
	st := &State{plan: p}
	st.host.Store(s)
	return st
}

// Run runs prog with the given arguments as its "...", and returns its results. If
// the script fails, the error is an [*api.Error].
func (st *State) Run(ctx context.Context, prog *Program, args ...any) (results []api.Value, err error) {
	s := st.host.Load()
	err = s.Do(ctx, func() {
		for _, v := range s.ExportAll(nil, s.CallWith(st.plan.load(s, prog), args)) {
			results = append(results, bind.Wrap(v))
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

var (
	errForeignProgram = errors.New("program was compiled by another Engine")
	errBinaryProgram  = errors.New("attempt to run a binary chunk without GrantBinaryChunks")
)

// load returns the main function of prog, or raises an error.
func (p *plan) load(s *host.State, prog *Program) object.Value {
	if prog.engine.vm != s.Engine {
		s.Fail(errForeignProgram)
	}
	if prog.binary && !p.library.BinaryChunks {
		s.Fail(errBinaryProgram)
	}
	return s.Load(prog.unit, s.Globals.Value())
}

// value returns what get does. If that fails, the Value carries the error.
func (st *State) value(get func(s *host.State) object.Value) api.Value {
	var v host.Value
	s := st.host.Load()
	if err := s.Access(func() { v = s.Export(get(s)) }); err != nil {
		v = host.Invalid(err)
	}
	return bind.Wrap(v)
}

// Global returns a global variable, without metamethods. If the State is closed or
// busy, the Value carries the error, and any use of it gives that.
func (st *State) Global(name string) api.Value {
	return st.value(func(s *host.State) object.Value { return s.GetName(s.Globals, name) })
}

// SetGlobal sets a global variable, without metamethods. value is converted as
// package ffi describes.
func (st *State) SetGlobal(name string, value any) error {
	s := st.host.Load()
	return s.Access(func() { s.SetName(s.Globals, name, s.Binder.ToLua(s, value)) })
}

// NewTable returns an empty table. If the State is closed or busy, each method of
// the Table gives that error.
func (st *State) NewTable() api.Table {
	return st.value(func(s *host.State) object.Value { return s.NewTable(0, 0).Value() }).Table()
}

// CollectGarbage spends idle time, such as the rest of a frame, on collection that
// would otherwise interrupt a script soon. It reports whether none is left.
//
// It works in slices and starts none once budget has passed, so it can overrun by
// one. Finalizers wait until Lua next runs.
func (st *State) CollectGarbage(ctx context.Context, budget time.Duration) (done bool, err error) {
	s := st.host.Load()
	err = s.Do(ctx, func() { done = s.CollectFor(budget) })
	return done, err
}

// Debug attaches a debugger to st, in place of any other. Any goroutine may call it,
// also while a script runs. At each stop, handler runs on the script's goroutine, and
// what it returns says how the script goes on.
//
// The debugger stays until [api.Debugger.Detach], even if a Pool resets the State.
func (st *State) Debug(handler func(*api.Stop) api.Action) *api.Debugger {
	return debugger.Public(st.host.Load(), handler).(*api.Debugger)
}

// Close runs the pending finalizers, under ctx and the State's limits, and frees
// the State, whether they finish or not. A second Close does nothing.
func (st *State) Close(ctx context.Context) error {
	s := st.host.Load()
	return s.Shut(ctx, func() { s.Close() }, func() { st.final = statsOf(s.State) })
}

// Stats counts what a State has done.
type Stats struct {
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
func (st *State) Stats() Stats {
	s := st.host.Load()
	pass, _, err := s.Borrow()
	if err == api.ErrClosed {
		return st.final
	} else if err != nil {
		return Stats{}
	}
	defer s.Release(pass)
	return statsOf(s.State)
}

func statsOf(s *vm.State) Stats {
	counts := s.Stats()
	return Stats{
		Steps: counts.Steps, NativeSteps: counts.NativeSteps, OSREntries: counts.OSREntries,
		Memory: s.InUse(), PeakMemory: counts.PeakMemory, AllocatedBytes: s.Allocated(),
		Collections: s.Collections, LongestPause: time.Duration(counts.LongestPause),
	}
}
