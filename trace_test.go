package tycho_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/profiler"
)

// hiddenCalls returns a call of each kind whose State the host does not have. Each sums 1 to n in "r".
func hiddenCalls(t *testing.T, eng *tycho.Engine, n int) map[string]func(context.Context) (int, error) {
	const body = "local sum = 0\nfor i = 1, req do sum = sum + i end\nreturn sum"
	rules, err := tycho.NewRules[int, int](eng, "req", tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	rule := compileRule(t, rules, body)
	function, _ := eng.Compile("r", []byte("return function(req) "+body+" end"))
	prepared, err := tycho.Prepare[int, int](t.Context(), function, tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	script, _ := eng.Compile("r", fmt.Appendf(nil, "local req = %d %s", n, body))
	return map[string]func(context.Context) (int, error){
		"rule":    func(ctx context.Context) (int, error) { return rule.Eval(ctx, n) },
		"Prepare": func(ctx context.Context) (int, error) { return prepared(ctx, n) },
		"Eval":    func(ctx context.Context) (int, error) { return tycho.Eval[int](ctx, script, tycho.Config{}) },
	}
}

func TestTraceDebugsAndCountsSteps(t *testing.T) {
	for name, call := range hiddenCalls(t, tycho.New(tycho.Options{}), 100) {
		var stops, detached int
		var steps int64
		var kept *tycho.State
		ctx := tycho.WithTrace(t.Context(), tycho.Trace{
			Attach: func(st *tycho.State) func() {
				kept = st
				st.Debug(func(*api.Stop) api.Action { stops++; return api.Continue }).Break("r", 3)
				return func() { detached++ }
			},
			Done: func(n int64) { steps = n },
		})
		if sum, err := call(ctx); sum != 5050 || err != nil || stops != 1 || detached != 1 || steps != 100 {
			t.Errorf("%s: got %d, %v after %d stops and %d steps", name, sum, err, stops, steps)
		}
		if _, err := call(tycho.WithTrace(t.Context(), tycho.Trace{})); err != nil || stops != 1 || kept.SetGlobal("x", 1) == nil {
			t.Errorf("%s: the Trace outlasts its call", name)
		}
	}
}

func TestProfilesCoverHiddenCalls(t *testing.T) {
	eng := tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Off}}) // or the loop would be too long for a plan
	for name, call := range hiddenCalls(t, eng, 50_000) {
		var report strings.Builder
		for length := 50 * time.Millisecond; !strings.Contains(report.String(), "r:"); length *= 2 {
			p, err := profiler.Start(eng)
			if err != nil || length > 10*time.Second {
				t.Fatalf("%s: %v\n%s", name, err, &report)
			}
			for start := time.Now(); time.Since(start) < length; {
				_, _ = call(t.Context())
			}
			p.Stop()
			_ = p.Explain(&report, nil)
		}
	}
}

func TestAPoolCarriesHostData(t *testing.T) {
	eng := tycho.New(tycho.Options{})
	prog, _ := eng.Compile("p", []byte(`return tenant()`))
	pool, err := eng.NewPool(tycho.Config{}, func(st *tycho.State) error {
		st.SetData("nobody")
		return st.SetGlobal("tenant", func() string { return st.Data().(string) })
	})
	if err != nil {
		t.Fatal(err)
	}
	var earlier *tycho.State
	for _, want := range []string{"acme", "nobody"} {
		if err := pool.Do(func(st *tycho.State) error {
			if earlier == nil {
				st.SetData(want)
			} else if earlier.SetData("stale"); earlier.Data() != nil {
				t.Error("a State has data after its call")
			}
			earlier = st
			results, err := st.Run(t.Context(), prog)
			if err == nil && results[0].String() != want {
				t.Errorf("got %v, want %s", results, want)
			}
			return err
		}); err != nil {
			t.Error(err)
		}
	}
}
