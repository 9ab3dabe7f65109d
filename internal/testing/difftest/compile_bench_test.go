package difftest

import (
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/workload"
	"github.com/tycho-lua/tycho/jit"
)

// BenchmarkWarmUp runs the small workloads, whose time is mostly the compiler's.
func BenchmarkWarmUp(b *testing.B) {
	workloads, err := workload.LoadSmall("../../..")
	if err != nil {
		b.Fatal(err)
	}
	m := Mode{JIT: jit.Options{Mode: jit.Eager, Threshold: 500}, Unverified: true}
	for b.Loop() {
		for _, w := range workloads {
			if got := m.Run(w.Name, w.Source, nil); got.Output != w.Want {
				b.Fatalf("%s: error %v, printed %q", w.Name, got.Err, got.Output)
			}
		}
	}
}
