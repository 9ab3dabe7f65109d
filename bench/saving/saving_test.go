package saving

import (
	"strings"
	"testing"
	"time"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), &out, 50, 1); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(out.String(), "\n"); got != len(jobs)+2 {
		t.Errorf("%d lines:\n%s", got, &out)
	}
}

func BenchmarkJobs(b *testing.B) {
	w, err := newWorld(b.Context(), 10_000)
	if err != nil {
		b.Fatal(err)
	}
	for _, j := range jobs {
		b.Run(j.name, func(b *testing.B) {
			var used time.Duration
			for b.Loop() {
				each, err := w.time(j)
				if err != nil {
					b.Fatal(err)
				}
				used += each
			}
			b.ReportMetric(float64(used)/float64(b.N), "cpu-ns/job")
		})
	}
}
