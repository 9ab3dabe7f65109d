package tycho

import (
	"context"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Pool hands out States that all start as one set-up left them. Nothing that one
// user does reaches the next: globals, upvalues, library tables, metatables,
// coroutines and hooks are all put back, at a cost in proportion to what was
// written. Each user gets new numbers from math.random, unless the Config is
// Deterministic. Finalizers of what a user made do not run.
//
// Data behind ffi.Ref is the host's, and is not put back. Calls that have a Ref of the
// same pointer, map or slice run one at a time, in this Pool or any other. A Go
// function may make such a call itself. To make it on another goroutine and wait
// for it, the function must pass its context on.
//
// A Pool is safe for concurrent use, and needs no closing. It makes a State whenever
// none is free. It leaves all but one of the idle ones to Go's collector, after a time
// in proportion to what set-up took, and of ten minutes at most.
type Pool embed.Pool

// NewPool returns a Pool of States with cfg. setup, which may be nil, runs once in
// each, perhaps in several at once. It runs in the first before NewPool returns.
// The State and the handles that it has stay valid during each [Pool.Do] that is
// given that State, so its Go functions may keep them. See also [State.SetData].
func (e *Engine) NewPool(cfg Config, setup func(*State) error) (*Pool, error) {
	checked, err := cfg.check()
	if err != nil {
		return nil, err
	}
	p, err := e.inner().NewPool(context.Background(), checked, func(_ context.Context, st *embed.State) (object.Value, error) {
		if setup == nil {
			return object.Nil, nil
		}
		return object.Nil, setup((*State)(st))
	})
	return (*Pool)(p), err
}

// Do calls f with a State that is as set-up left it, and returns f's error, or that
// of a set-up. Once f has returned or panicked, st and the handles made since
// set-up give api.ErrHandle.
func (p *Pool) Do(f func(st *State) error) error {
	return (*embed.Pool)(p).Do(func(st *embed.State) error { return f((*State)(st)) })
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
// result, and a handle in an Out is invalid. [WithTrace] lets a host debug calls and read
// their steps.
func Prepare[In, Out any](ctx context.Context, prog *Program, cfg Config) (func(context.Context, In) (Out, error), error) {
	checked, err := cfg.checkBounded()
	if err != nil {
		return nil, err
	}
	eng := prog.inner().Engine()
	plans := plan.NewSignature[In, Out](eng.VM(), eng.PlanTypes(), false)
	pool, entry, err := prog.inner().NewFunctionPool(ctx, checked, plans.Input())
	if err != nil {
		return nil, err
	}
	f := &prepared[In, Out]{prog, pool, bind.NewCaller[In, Out]()}
	return plans.Func(entry, f.callInState), nil
}

// A prepared is what a function from Prepare needs when it has no plan, or that exits.
type prepared[In, Out any] struct {
	prog   *Program
	pool   *embed.Pool
	caller bind.Caller[In, Out]
}

// callInState does not repeat the calls that a plan has made.
func (f *prepared[In, Out]) callInState(ctx context.Context, in In, calls *plan.Calls) (out Out, err error) {
	s, err := f.pool.Claim(ctx)
	if err != nil {
		return out, err
	}
	_, err = traceOf(ctx).follow(ctx, s.Isolate, f.pool.Config(), calls, func() (err error) {
		if calls == nil {
			out, err = f.caller.Call(ctx, s.Isolate, s.Function, in)
			return err
		}
		out, err = f.finish(ctx, s, in, calls)
		return err
	})
	f.pool.Recycle(s)
	if e, ok := err.(*api.Error); ok && e.Cause == nil {
		f.prog.addSource(e)
	}
	if err != nil {
		return *new(Out), err
	}
	return out, nil
}

func (f *prepared[In, Out]) finish(ctx context.Context, s *embed.Pooled, in In, calls *plan.Calls) (out Out, err error) {
	err = s.DoLocked(ctx, func() {
		out = f.caller.Result(s.Isolate, vm.First(calls.Finish(s.Isolate, s.Function, f.caller.Argument(s.Isolate, in))))
	})
	return out, err
}
