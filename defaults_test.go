package tycho_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/jit"
)

// prepare returns the rule that has body and the parameter req.
func prepare[In, Out any](e engines.Engine, cfg tycho.Config, body string) func(context.Context, In) (Out, error) {
	return must(tycho.Prepare[In, Out](e.T.Context(), e.Program("return function(req) "+body+" end"), cfg))
}

// firstAfterSeed42 is what Lua 5.4.8 gives for math.random(1 << 60) after math.randomseed(42).
const firstAfterSeed42 = "1029552964492228326"

func TestRandomNumbersDiffer(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const draw = "return math.random(1 << 60)"
		seen := map[string]bool{firstAfterSeed42: true}
		wantNew := func(n any) {
			t.Helper()
			if seen[fmt.Sprint(n)] {
				t.Errorf("%v came twice", n)
			}
			seen[fmt.Sprint(n)] = true
		}
		rule := must(tycho.Prepare[string, int64](t.Context(), e.Program(`math.randomseed(42)
			return function(how)
				if how:find "seed" then math.randomseed(42) end
				if how:find "anew" then math.randomseed() end
				return how:find "draw" and math.random(1 << 60) or 0
			end`), tycho.Config{}))
		pool := must(e.NewPool(tycho.Config{}, func(st *tycho.State) error { e.Run(st, "math.randomseed(42)"); return nil }))
		for range 3 {
			wantNew(e.Run(e.State(tycho.Config{}), draw))
			wantNew(must(rule(t.Context(), "draw")))
			wantText(t, must(rule(t.Context(), "seed draw")), firstAfterSeed42)
			wantNew(must(rule(t.Context(), "seed anew draw")))
			must(rule(t.Context(), "seed"))
			wantIs(t, pool.Do(func(st *tycho.State) error { wantNew(e.Run(st, draw)); return nil }), nil)
		}
	})
}

func TestRandomStaysInMachineCode(t *testing.T) {
	e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Eager}}), T: t}
	if e.Run(e.State(tycho.Config{}), "for i = 1, 100 do end"); e.Stats().Compiled == 0 {
		t.Skip("no JIT")
	}
	before, chosen, n := e.Stats(), prepare[int, bool](e, tycho.Config{}, "return math.random() < 0.5"), 0
	for i := range 2000 {
		if must(chosen(t.Context(), i)) {
			n++
		}
	}
	// The one deoptimization is that of eager code, which was compiled before it had feedback.
	if after := e.Stats(); n < 800 || n > 1200 || after.Compiled == before.Compiled || after.EagerDeopts > 1 {
		t.Errorf("chose %d of 2000, with %+v", n, after)
	}
}

func TestDeterministic(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const draw, anew = "return math.random(1 << 60)", "math.randomseed() return math.random(1 << 60)"
		cfg := tycho.Config{Deterministic: true, Seed: 42, Grants: tycho.GrantEnvironment}
		rule := prepare[int, int64](e, cfg, draw)
		for range 3 {
			wantText(t, e.Run(e.State(cfg), draw), firstAfterSeed42)
			wantText(t, must(rule(t.Context(), 0)), firstAfterSeed42)
		}
		wantText(t, e.Run(e.State(cfg), anew), e.Run(e.State(cfg), anew).String())

		cfg.Deterministic = false
		wantText(t, must(tycho.Eval[int64](t.Context(), e.Program(draw), cfg)), firstAfterSeed42)
		_, err := e.NewState(cfg)
		wantText(t, err, "seed is 42, but Config.Deterministic is not set")
	})
}

func TestDefaultStepLimit(t *testing.T) {
	// A search costs a step for 64 bytes, so this takes 106 million steps in little time.
	const costly = `local s = ("x"):rep(1 << 20) for i = 1, 6500 do s:find("y", 1, true) end`
	e := engines.Default(t)
	timed, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	rule := prepare[int, struct{}](e, tycho.Config{}, costly)
	for name, run := range map[string]func(context.Context, tycho.Config) error{
		"Eval": func(ctx context.Context, cfg tycho.Config) error {
			_, err := tycho.Eval[struct{}](ctx, e.Program(costly), cfg)
			return err
		},
		"set-up": func(ctx context.Context, cfg tycho.Config) error {
			_, err := tycho.Prepare[int, int](ctx, e.Program(costly+" return print"), cfg)
			return err
		},
		"call": func(ctx context.Context, cfg tycho.Config) (err error) {
			if cfg.Limits.Steps == 0 {
				_, err = rule(ctx, 0)
			} else {
				_, err = prepare[int, struct{}](e, cfg, costly)(ctx, 0)
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantIs(t, run(timed, tycho.Config{}), nil)
			err := run(t.Context(), tycho.Config{})
			wantIs(t, err, api.ErrSteps)
			wantText(t, err, "test.lua:1: step limit exceeded (the default is 100000000; set Config.Limits.Steps, or give the context a deadline)")
			wantIs(t, run(t.Context(), tycho.Config{Limits: api.Limits{Steps: api.Unlimited}}), nil)
			wantText(t, errors.Unwrap(run(timed, tycho.Config{Limits: api.Limits{Steps: 1000}})), "step limit exceeded")
		})
	}
}
