package embed

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/rule"
	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A Config is a tycho.Config that has been checked and copied. It does not change once a
// State has it.
type Config struct {
	Limits           vm.Limits
	Library          stdlib.Config
	Globals, Preload []Named
	Names            api.Names

	pooled bool
	// helpers adds those of rules, under the names that Globals leaves free.
	helpers bool
}

// A Named is one of the host's Go values, with the name that scripts know it by.
type Named = bind.Named

// A State is the host's reference to a host.Isolate. A Pool makes one for each use, and
// revokes it afterwards, so that one which is kept cannot reach the next user's data.
type State struct {
	host   atomic.Pointer[host.Isolate]
	config *Config
	final  Stats // once closed
}

// maxGoFrames stops a script that runs itself through a Go function, each time in a new State,
// long before Go's stack overflows and ends the process.
const maxGoFrames = 10_000

var errGoStack = fmt.Errorf("cannot make a State more than %d Go calls deep (does a script run itself through a Go function?)", maxGoFrames)

// NewState returns a State with the standard library and what cfg adds.
func (e *Engine) NewState(cfg *Config) (*State, error) {
	if e.badTypes != nil {
		return nil, e.badTypes
	} else if goroutine.IsDeeperThan(maxGoFrames) {
		return nil, errGoStack
	}
	// The step limit is for scripts, so it is set only after the globals.
	s := host.New(e.vm.NewState(vm.Limits{Memory: cfg.Limits.Memory}), &bind.Converter{Types: e.types})
	s.Pooled = cfg.pooled
	var global *Named // being set
	err := s.Access(func() {
		openLibrary(s, cfg)
		for _, m := range cfg.Preload {
			bind.Preload(s, m.Name, m.Value)
		}
		for i := range cfg.Globals {
			global = &cfg.Globals[i]
			s.SetName(s.Globals, global.Name, s.Converter.ToLua(s, global.Value))
		}
	})
	if err != nil && global != nil {
		return nil, fmt.Errorf("global %q: %w", global.Name, err)
	} else if err != nil {
		return nil, err
	}
	s.Limits = cfg.Limits
	return stateOf(s, cfg), nil
}

func openLibrary(s *host.Isolate, cfg *Config) {
	stdlib.Open(s.State, &cfg.Library)
	luajson.Offer(s.State)
	if cfg.helpers {
		rule.OpenHelpers(s.State)
	}
}

func stateOf(s *host.Isolate, cfg *Config) *State {
	st := &State{config: cfg}
	st.host.Store(s)
	return st
}

// Lend returns a State that refers to s until Revoke.
func Lend(s *host.Isolate, cfg *Config) *State { return stateOf(s, cfg) }

// Revoke ends a State from Lend, and detaches any debugger from what it referred to.
func (st *State) Revoke() {
	if s := st.host.Swap(host.Revoked).Debuggee(); s != nil {
		s.AttachDebugger(nil)
	}
}

// Host returns what st refers to. Work on it inside its Do or Access.
func (st *State) Host() *host.Isolate { return st.host.Load() }

var (
	errForeignProgram = errors.New("program was compiled by another Engine")
	errBinaryProgram  = errors.New("attempt to run a binary chunk without GrantBinaryChunks")
)

// Load returns the main function of prog, or raises an error. s is the Host of st, locked.
func (st *State) Load(s *host.Isolate, prog *Program) object.Value {
	if prog.engine.vm != s.Engine {
		s.Fail(errForeignProgram)
	}
	if prog.binary && !st.config.Library.BinaryChunks {
		s.Fail(errBinaryProgram)
	}
	return s.Load(prog.unit, s.Globals.Value())
}

// Close runs the pending finalizers and frees the State.
func (st *State) Close(ctx context.Context) error {
	s := st.Host()
	return s.Shutdown(ctx, func() { s.Close() }, func() { st.final = statsOf(s.State) })
}

// Stats has the fields of tycho.Stats, which it converts to.
type Stats struct {
	Time                                            time.Duration
	Steps, NativeSteps, OSREntries                  int64
	Memory, PeakMemory, AllocatedBytes, Collections int64
	LongestPause                                    time.Duration
}

// Stats returns what st has done so far, or zeros if it is busy.
func (st *State) Stats() Stats {
	s := st.Host()
	token, _, err := s.LockForAccess()
	if err == host.ErrClosed {
		return st.final
	} else if err != nil {
		return Stats{}
	}
	defer s.Unlock(token)
	return statsOf(s.State)
}

func statsOf(s *vm.State) Stats {
	counts := s.Stats()
	return Stats{
		Time: time.Duration(counts.Time), Steps: counts.Steps, NativeSteps: counts.NativeSteps, OSREntries: counts.OSREntries,
		Memory: s.InUse(), PeakMemory: counts.PeakMemory, AllocatedBytes: s.Allocated(),
		Collections: s.Collections, LongestPause: time.Duration(counts.LongestPause),
	}
}
