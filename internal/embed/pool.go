package embed

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/runtime/nest"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Pool keeps States that are reset to a snapshot after each use. tycho.Pool has the contract.
//
// A free State is parked, and whoever swaps its lock out of that position has it. So the
// two lists here are only hints of where to look, and taking a recent State takes no mutex.
type Pool struct {
	engine *Engine
	config *Config
	setup  func(context.Context, *State) (object.Value, error)

	// recent spreads States over processors. It may hold one that is in use, or one
	// twice: only Claim says who has it.
	recent sync.Pool
	all    retainer
}

// A Pooled is a State of a Pool.
type Pooled struct {
	*host.Isolate
	Function object.Value // what set-up returned
	used     atomic.Bool  // since the retainer last looked
}

// NewPool returns a Pool that runs setup in each State that it makes, and makes the first.
func (e *Engine) NewPool(ctx context.Context, cfg *Config, setup func(context.Context, *State) (object.Value, error)) (*Pool, error) {
	cfg.pooled = true
	p := &Pool{engine: e, config: cfg, setup: setup}
	s, err := p.claimAnother(ctx)
	if err != nil {
		return nil, err
	}
	s.Open()
	p.giveBack(s)
	return p, nil
}

// Config returns that of p's States.
func (p *Pool) Config() *Config { return p.config }

// Claim returns a State that is locked for the caller, who must Recycle it.
func (p *Pool) Claim(ctx context.Context) (*Pooled, error) {
	if s, ok := p.recent.Get().(*Pooled); ok && s.Claim() {
		return s, nil
	}
	return p.claimAnother(ctx)
}

// Recycle resets a claimed State and makes it free.
func (p *Pool) Recycle(s *Pooled) {
	s.Recycle()
	p.offer(s)
}

func (p *Pool) offer(s *Pooled) {
	if !s.used.Load() { // a load is far cheaper than a store
		s.used.Store(true)
	}
	p.recent.Put(s)
}

// claimAnother also stops a rule that runs itself through a Go function and other goroutines, which
// package nest cannot follow. Each level holds a State, so it is enough to look when none is free.
func (p *Pool) claimAnother(ctx context.Context) (*Pooled, error) {
	if s := p.all.claim(); s != nil {
		return s, nil
	} else if host.Nesting(ctx) > nest.MaxDepth {
		return nil, nest.ErrDepth
	}
	st, err := p.engine.NewState(p.config)
	if err != nil {
		return nil, err
	}
	s := &Pooled{Isolate: st.host.Load()}
	start := time.Now()
	s.Function, err = p.setup(ctx, st)
	took := time.Since(start)
	if err == nil {
		err = s.SetResetPoint(!p.config.Library.Deterministic)
	}
	if err != nil {
		return nil, err
	}
	p.all.add(s, took)
	return s, nil
}

func (p *Pool) giveBack(s *Pooled) {
	if s.Park() {
		p.offer(s)
	} else {
		p.all.remove(s)
	}
}

// Do calls f with a State that is valid until f returns.
func (p *Pool) Do(f func(st *State) error) error {
	s, err := p.Claim(context.Background())
	if err != nil {
		return err
	}
	st := stateOf(s.Isolate, p.config)
	defer func() {
		st.host.Store(host.Revoked)
		p.giveBack(s)
	}()
	s.Open()
	return f(st)
}

// NewFunctionPool returns a Pool in each of whose States prog has run, and has returned
// the Function. It also returns the plan of that for an argument of the type in, or nil.
//
// Set-up may leave each State different, as by math.random. Any of them may serve any call, so
// the plan can stand for the first.
func (prog *Program) NewFunctionPool(ctx context.Context, cfg *Config, in *plan.Type) (pool *Pool, entry *plan.Plan, err error) {
	isFirst := true
	pool, err = prog.engine.NewPool(ctx, cfg, func(ctx context.Context, st *State) (f object.Value, err error) {
		s := st.Host()
		var globals []plan.Global
		if isFirst {
			globals = st.hostGlobals()
		}
		err = s.Do(ctx, func() {
			if f = vm.First(s.Call(st.Load(s, prog))); f.Tag != object.TagFunction {
				s.Errorf("%s returned %s, want a function", prog.Name(), f.Tag.TypeName())
			}
			s.Anchor(f)
		})
		if isFirst && err == nil {
			entry = prog.engine.environment(st, f, globals, preparedLimits).Entry(in)
		}
		s.LockUntilReset = true // the fast path of a call may enter again for its result
		return f, err
	})
	isFirst = false
	return pool, entry, err
}
