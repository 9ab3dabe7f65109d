package profiler_test

import (
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/workload"
	"github.com/tycho-lua/tycho/jit"
)

func runWorkload(e engines.Engine, w workload.Workload) {
	var out strings.Builder
	e.Run(e.State(tycho.Config{Stdout: &out, Grants: tycho.GrantFiles, Limits: api.Limits{Memory: api.Unlimited}}), w.Source)
	if out.String() != w.Want {
		e.T.Errorf("%s printed:\n%s\nwant:\n%s", w.Name, &out, w.Want)
	}
}

func TestProfiledWorkloadsGiveTheirResults(t *testing.T) {
	all, err := workload.LoadSmall("..")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range all {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			e := engine(t, jit.Eager)
			p := start(e)
			runWorkload(e, w)
			stacksOf(t, p)
			if err := p.Explain(io.Discard, nil); err != nil || e.Stats().Compiled == 0 {
				t.Errorf("%d compilations, and the error %v", e.Stats().Compiled, err)
			}
		})
	}
}

// BenchmarkOverhead does each piece of work with and without a profile in turn, and
// reports how much longer the best time with one is.
func BenchmarkOverhead(b *testing.B) {
	all, err := workload.Load("..")
	if err != nil {
		b.Fatal(err)
	}
	logSum, count := 0.0, 0
	compare := func(name string, prepare func(e engines.Engine) (work func())) {
		b.Run(name, func(b *testing.B) {
			best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
			for b.Loop() {
				for profiled := range best {
					e := engines.Default(b)
					work, stop := prepare(e), func() {}
					if profiled == 1 {
						stop = start(e).Stop
					}
					began := time.Now()
					work()
					best[profiled] = min(best[profiled], time.Since(began))
					stop()
				}
			}
			ratio := float64(best[1]) / float64(best[0])
			logSum, count = logSum+math.Log(ratio), count+1
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(100*(ratio-1), "%overhead")
			b.ReportMetric(100*(math.Exp(logSum/float64(count))-1), "%mean-so-far")
		})
	}
	for _, w := range all {
		compare(w.Name, func(e engines.Engine) func() { return func() { runWorkload(e, w) } })
	}
	compare("prepared-rule", func(e engines.Engine) func() {
		rule, err := tycho.Prepare[int, bool](b.Context(), e.Program("return function(n) return n % 3 == 0 end"), tycho.Config{})
		if err != nil {
			e.T.Fatal(err)
		}
		return func() {
			for i := range 2_000_000 {
				if got, err := rule(b.Context(), i); got != (i%3 == 0) || err != nil {
					e.T.Fatal(got, err)
				}
			}
		}
	})
}
