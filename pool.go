package tycho

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// A Pool lends out States that all start as one set-up left them. Nothing that a
// borrower does reaches the next: globals, upvalues, library tables, metatables,
// coroutines and hooks are all put back, at a cost in proportion to what was
// written. Each borrower gets new numbers from math.random, unless the Config is
// Deterministic. Finalizers of what a borrower made do not run.
//
// Data behind ffi.Ref is the host's, and is not put back. Calls that have a Ref of the
// same pointer, map or slice run one at a time, in this Pool or any other. A Go
// function may make such a call itself. To make it on another goroutine and wait
// for it, the function must pass its context on.
//
// A Pool is safe for concurrent use, and needs no closing. It makes a State whenever
// none is free, and leaves all but GOMAXPROCS of the idle ones to Go's collector.
type Pool struct {
	engine *Engine
	plan   *plan
	setup  func(context.Context, *State) (object.Value, error)

	// recent spreads States over processors. It may hold one that is in use, or one
	// twice: only Claim says who has it.
	recent sync.Pool
	mu     sync.Mutex
	kept   []*pooled
}

type pooled struct {
	*host.State
	rule object.Value // of Prepare
}

func (s *pooled) seal(reseed bool) error {
	var library *stdlib.Instance
	var saved stdlib.Instance
	if err := s.Seal(reseed, func() { library.Restore(&saved) }); err != nil {
		return err
	}
	library = stdlib.Of(s.State.State)
	saved = *library
	return nil
}

// NewPool returns a Pool of States with cfg. setup, which may be nil, runs once in
// each, perhaps in several at once. It runs in the first before NewPool returns.
// The State and the handles that it has stay valid during each [Pool.Do] that is
// given that State, so its Go functions may keep them.
func (e *Engine) NewPool(cfg Config, setup func(*State) error) (*Pool, error) {
	plan, err := cfg.plan()
	if err != nil {
		return nil, err
	}
	return e.newPool(context.Background(), plan, func(_ context.Context, st *State) (object.Value, error) {
		if setup == nil {
			return object.Nil, nil
		}
		return object.Nil, setup(st)
	})
}

func (e *Engine) newPool(ctx context.Context, plan *plan, setup func(context.Context, *State) (object.Value, error)) (*Pool, error) {
	plan.pooled = true
	p := &Pool{engine: e, plan: plan, setup: setup}
	s, err := p.claimAnother(ctx)
	if err != nil {
		return nil, err
	}
	s.Open()
	p.giveBack(s)
	return p, nil
}

func (p *Pool) claim(ctx context.Context) (*pooled, error) {
	if s, ok := p.recent.Get().(*pooled); ok && s.Claim() {
		return s, nil
	}
	return p.claimAnother(ctx)
}

func (p *Pool) claimAnother(ctx context.Context) (*pooled, error) {
	if s := p.claimKept(); s != nil {
		return s, nil
	}
	st, err := p.plan.newState(p.engine)
	if err != nil {
		return nil, err
	}
	s := &pooled{State: st.host.Load()}
	if s.rule, err = p.setup(ctx, st); err == nil {
		err = s.seal(!p.plan.library.Deterministic)
	}
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept = slices.DeleteFunc(p.kept, (*pooled).Closed); len(p.kept) < runtime.GOMAXPROCS(0) {
		p.kept = append(p.kept, s)
	}
	return s, nil
}

func (p *Pool) claimKept() *pooled {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.kept, (*pooled).Claim); i >= 0 {
		return p.kept[i]
	}
	return nil
}

func (p *Pool) giveBack(s *pooled) {
	if s.Park() {
		p.recent.Put(s)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = slices.DeleteFunc(p.kept, func(kept *pooled) bool { return kept == s })
}

// Do calls f with a State that is as set-up left it, and returns f's error, or that
// of a set-up. Once f has returned or panicked, st and the handles made since
// set-up give api.ErrHandle.
func (p *Pool) Do(f func(st *State) error) error {
	s, err := p.claim(context.Background())
	if err != nil {
		return err
	}
	st := p.plan.wrap(s.State)
	defer func() {
		st.host.Store(host.Returned)
		p.giveBack(s)
	}()
	s.Open()
	return f(st)
}

// Prepare runs prog, which must return a function of one argument, and returns that
// as a Go function. Any number of goroutines may call it, and no call sees the
// changes of another, as in a [Pool]. prog runs again for each State that this
// takes, under the context of the call that needs it.
//
// If cfg has no step limit, each run of prog and each call stops after 100 million
// steps, unless its context has a deadline.
//
// In and Out are converted as package ffi describes. An Out of struct{} ignores the
// result, and a handle in an Out is invalid.
func Prepare[In, Out any](ctx context.Context, prog *Program, cfg Config) (func(context.Context, In) (Out, error), error) {
	plan, err := cfg.boundedPlan()
	if err != nil {
		return nil, err
	}
	p, err := prog.engine.newPool(ctx, plan, func(ctx context.Context, st *State) (rule object.Value, err error) {
		s := st.host.Load()
		err = s.Do(ctx, func() {
			if rule = vm.First(s.Call(st.plan.load(s, prog))); rule.Tag != object.TagFunction {
				s.Errorf("%s returned %s, want a function", prog.name(), rule.Tag.TypeName())
			}
			s.Anchor(rule)
		})
		s.LockUntilReset = true // a call ends with the conversion of its result
		return rule, err
	})
	if err != nil {
		return nil, err
	}
	rule := bind.NewRule[In, Out]()
	return func(ctx context.Context, in In) (out Out, err error) {
		s, err := p.claim(ctx)
		if err != nil {
			return out, err
		}
		out, err = rule.Call(ctx, s.State, s.rule, in)
		s.Recycle()
		p.recent.Put(s)
		if e, ok := err.(*api.Error); ok && e.Cause == nil {
			prog.blame(e)
		}
		return out, err
	}, nil
}
