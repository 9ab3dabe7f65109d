package tycho_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
)

func TestARuleThatRunsItselfFails(t *testing.T) {
	var rule *tycho.Rule[int, bool]
	for name, again := range map[string]any{
		"with its context": func(ctx context.Context, n int) (bool, error) { return rule.Eval(ctx, n) },
		"without":          func(n int) (bool, error) { return rule.Eval(context.Background(), n) },
		"and its error":    func(n int) bool { ok, _ := rule.Eval(context.Background(), n); return ok },
		"on another goroutine": func(ctx context.Context, n int) (ok bool, err error) {
			var done sync.WaitGroup
			done.Go(func() { ok, err = rule.Eval(ctx, n) })
			done.Wait()
			return ok, err
		},
	} {
		rule = compileRule(t, newRules[int, bool](t, tycho.Config{Globals: map[string]any{"again": again}}), `req == 0 or again(req - 1) or again(req - 1)`)
		if _, err := rule.Eval(t.Context(), -1); err == nil || !strings.Contains(err.Error(), "nested more than 200 deep") {
			t.Errorf("%s, without end: got %.200v", name, err)
		}
		if ok, err := rule.Eval(t.Context(), 20); !ok || err != nil {
			t.Errorf("%s, 20 deep: got %v, %v", name, ok, err)
		}
	}
}

func TestAScriptThatRunsItselfInNewStatesFails(t *testing.T) {
	eng := tycho.New(tycho.Options{})
	prog, err := eng.Compile("self", []byte(`return include()`))
	if err != nil {
		t.Fatal(err)
	}
	var cfg tycho.Config
	var deepest error
	for want, run := range map[string]func() error{
		"nested more than 200 deep": func() error { _, err := tycho.Eval[struct{}](context.Background(), prog, cfg); return err },
		"10000 Go calls deep": func() error {
			st, err := eng.NewState(cfg)
			if err == nil {
				_, err = st.Run(context.Background(), prog)
			}
			return err
		},
	} {
		deepest, cfg.Globals = nil, map[string]any{"include": func() {
			if err := run(); deepest == nil {
				deepest = err
			}
		}}
		if _ = run(); deepest == nil || !strings.Contains(deepest.Error(), want) {
			t.Errorf("got %.200v, want %s", deepest, want)
		}
	}
}

func TestNestedRulesShareTheirSteps(t *testing.T) {
	inner := compileRule(t, newRules[int, bool](t, tycho.Config{}), `for i = 1, req do end return true`)
	var outer *tycho.Rule[int, bool]
	load := func(src string, limit int64) {
		outer = compileRule(t, newRules[int, bool](t, tycho.Config{Limits: api.Limits{Steps: limit}, Globals: map[string]any{
			"inner": func(n int) bool { ok, _ := inner.Eval(context.Background(), n); return ok },
			"again": func(n int) bool { ok, _ := outer.Eval(context.Background(), n); return ok },
		}}), src)
	}
	const thrice = `inner(req) and inner(req) and inner(req)`
	load(thrice, 10_000)
	why, err := outer.Explain(t.Context(), 1000)
	if err != nil || why.Steps < 3000 || why.Steps > 3020 {
		t.Fatalf("takes %d steps: %v", why.Steps, err)
	}
	load(thrice, why.Steps)
	if ok, err := outer.Eval(t.Context(), 1000); !ok || err != nil {
		t.Errorf("with just enough steps: got %v, %v", ok, err)
	}
	load(thrice, why.Steps-1)
	if _, err := outer.Eval(t.Context(), 1000); !errors.Is(err, api.ErrSteps) {
		t.Errorf("with one less: got %v", err)
	}
	if ok, err := inner.Eval(tycho.WithTrace(t.Context(), tycho.Trace{}), 50_000); !ok || err != nil {
		t.Errorf("the inner rule alone: got %v, %v", ok, err)
	}
	load(`req > 0 and (again(req - 1) or again(req - 1))`, 10_000)
	if _, err := outer.Eval(t.Context(), 100); !errors.Is(err, api.ErrSteps) {
		t.Errorf("2^100 calls: got %v", err)
	}
}

func TestRulesOnOtherGoroutinesHaveTheirOwnSteps(t *testing.T) {
	const goroutines = 600 // so that some have one place
	var arrived, done sync.WaitGroup
	arrived.Add(goroutines)
	inner := compileRule(t, newRules[int, bool](t, tycho.Config{}), `for i = 1, req do end return true`)
	outer := compileRule(t, newRules[int, bool](t, tycho.Config{Limits: api.Limits{Steps: 100}, Globals: map[string]any{
		"inner": func(n int) bool {
			arrived.Done()
			arrived.Wait()
			ok, _ := inner.Eval(context.Background(), n)
			return ok
		},
	}}), `inner(req)`)
	for i := range goroutines {
		done.Go(func() {
			if ok, err := outer.Eval(t.Context(), 80+i%2*80); ok != (i%2 == 0) || errors.Is(err, api.ErrSteps) == ok {
				t.Errorf("call %d: got %v, %v", i, ok, err)
			}
		})
	}
	done.Wait()
}
