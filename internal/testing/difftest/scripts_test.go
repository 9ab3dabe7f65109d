package difftest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/workload"
)

var (
	// The steps of a script that can see collection depend on when that runs.
	observesCollection = regexp.MustCompile(`collectgarbage|__gc|__mode`)
	// So do those of one that overflows its stack, whose frames differ in size by tier.
	overflows = regexp.MustCompile(`overflow|recursion|nesting`)
)

func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/*/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			src, err := os.ReadFile(path)
			want, err2 := os.ReadFile(strings.TrimSuffix(path, ".lua") + ".out")
			if err != nil || err2 != nil {
				t.Fatal(err, err2)
			}
			modes := []Mode{Off, Baseline, Auto, Eager, Warm, Cramped, StressDeopt, StressGC}
			switch {
			case !overflows.MatchString(name):
			case testing.Short():
				modes = []Mode{Auto}
			case strings.Contains(path, "cases"):
				modes = []Mode{Off, Auto, Eager, StressDeopt, StressGC}
			default: // filling the stack takes long under stress
				modes = []Mode{Off, Warm}
			}
			if Auto.Engine().Stats().Unavailable != nil { // the other modes differ only in the JIT
				modes = slices.DeleteFunc(modes, func(m Mode) bool { return m.Name != Auto.Name && (m.Name != StressGC.Name || testing.Short()) })
				if len(modes) == 0 {
					modes = []Mode{Off}
				}
			}
			var steps int64
			for _, m := range modes {
				got := m.Run(name, string(src), nil)
				if got.Err != nil || portable(got.Output) != portable(string(want)) {
					t.Fatalf("%s: error %v, printed\n%s\nwant\n%s", m.Name, got.Err, got.Output, want)
				}
				if steps != 0 && got.State.Steps != steps && !observesCollection.Match(src) && !overflows.MatchString(name) {
					t.Errorf("%s: %d steps, want %d", m.Name, got.State.Steps, steps)
				}
				steps = got.State.Steps
				if strings.Contains(name, "hot-") && m.Name == Warm.Name {
					got.RequireNative(t)
				}
			}
		})
	}
}

// portable drops the sign of NaN, which is the CPU's choice.
func portable(output string) string { return strings.ReplaceAll(output, "-nan", "nan") }

func TestWorkloads(t *testing.T) {
	workloads, err := workload.LoadSmall("../../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		t.Run(w.Name, func(t *testing.T) {
			t.Parallel()
			modes := []Mode{Off, Baseline, Auto, Eager, StressDeopt, StressGC}
			if testing.Short() {
				modes = []Mode{{Name: "late", JIT: Late.JIT, Unverified: true}}
			}
			var steps int64
			for _, m := range modes {
				got := m.Run(w.Name+".lua", w.Source, nil)
				if got.Err != nil || got.Output != w.Want {
					t.Fatalf("%s: error %v, printed\n%s\nwant\n%s", m.Name, got.Err, got.Output, w.Want)
				}
				if got.JIT.Declined != 0 || steps != 0 && got.State.Steps != steps {
					t.Errorf("%s: %d functions declined and %d steps, want none and %d", m.Name, got.JIT.Declined, got.State.Steps, steps)
				}
				if steps = got.State.Steps; m.Name == Baseline.Name {
					got.RequireGenerated(t)
				} else if m.Name != Off.Name && m.Name != Auto.Name {
					got.RequireNative(t)
				}
				if m.Name == StressDeopt.Name {
					got.RequireDeopt(t, "stress")
				}
			}
		})
	}
}
