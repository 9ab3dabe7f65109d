package difftest

import (
	"flag"
	"fmt"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/progen"
	"github.com/tycho-lua/tycho/internal/testing/reflua"
)

var (
	programs  = flag.Int("programs", 40, "how many random programs to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first")
	long      = flag.Bool("long", false, "check each program in one JIT mode only, to get through many")
	progress  = flag.Bool("seeds", false, "print each seed before it runs, to find one that crashes")
)

// modesFor returns the modes to compare with the interpreter. All take turns, the
// cheap ones more often. A long run has one for each program, and seldom verifies. It also seldom
// compiles the functions that all programs share, which would take a third of its time.
func modesFor(seed uint64) []Mode {
	if !*long {
		return []Mode{Eager, Warm, []Mode{StressDeopt, StressGC, Cramped, Background}[seed%4], []Mode{Baseline, BaselineGC, Late}[seed%3]}
	}
	m := []Mode{Warm, StressDeopt, Warm, Eager, Warm, StressGC, Cramped, Background, Baseline, BaselineGC, Late}[seed%11]
	if m.Unverified = seed%101 != 0; m.Unverified {
		m.Debug.Preamble = progen.DigestLines
	}
	return []Mode{m}
}

// differs describes how m's run of src departs from the interpreter's.
func differs(m Mode, src string, want Result) (Result, string) {
	got := m.Run(progen.ChunkName, src, nil)
	switch {
	case fmt.Sprint(got.Err) != fmt.Sprint(want.Err):
		return got, fmt.Sprintf("error %v, want %v", got.Err, want.Err)
	case got.Output != want.Output:
		return got, fmt.Sprintf("printed\n%swant\n%s", got.Output, want.Output)
	case got.JIT.Declined != 0:
		return got, "a function was declined"
	case got.State.Steps != want.State.Steps:
		return got, fmt.Sprintf("%d steps, want %d", got.State.Steps, want.State.Steps)
	}
	return got, ""
}

func TestGeneratedPrograms(t *testing.T) {
	lua, noLua := reflua.FindExact()
	if noLua != nil {
		t.Log("comparing only Tycho's own modes:", noLua)
	}
	var nativeSteps, deopts int64
	const batch = 200
	for first := 0; first < *programs && !t.Failed(); first += batch {
		var sources []string
		for i := first; i < min(first+batch, *programs); i++ {
			sources = append(sources, progen.Generate(*firstSeed+uint64(i)).Source())
		}
		var reference []progen.Result
		if noLua == nil {
			var err error
			if reference, err = progen.RunReference(t.Context(), lua, sources); err != nil {
				t.Fatal(err)
			}
		}
		for i, src := range sources {
			seed := *firstSeed + uint64(first+i)
			if *progress {
				fmt.Println("seed", seed)
			}
			want := Off.Run(progen.ChunkName, src, nil)
			if want.Err != nil || reference != nil && want.Output != reference[i].Output {
				small := progen.Shrink(progen.Generate(seed), func(src string) bool {
					reference, err := progen.RunReference(t.Context(), lua, []string{src})
					return err == nil && reference[0].Error == "" && reference[0].Output != Off.Run(progen.ChunkName, src, nil).Output
				})
				t.Fatalf("seed %d: the interpreter differs from reference Lua, error %v; shrunk to:\n%s", seed, want.Err, small.Source())
			}
			for _, m := range modesFor(seed) {
				got, fault := differs(m, src, want)
				nativeSteps, deopts = nativeSteps+got.State.NativeSteps, deopts+got.JIT.EagerDeopts+got.JIT.LazyDeopts
				if fault == "" {
					continue
				}
				if got.Err != nil {
					t.Errorf("seed %d, %s: %s", seed, m.Name, fault)
					break
				}
				small := progen.Shrink(progen.Generate(seed), func(src string) bool {
					_, fault := differs(m, src, Off.Run(progen.ChunkName, src, nil))
					return fault != ""
				})
				t.Fatalf("seed %d, %s: %s\nshrunk to:\n%s", seed, m.Name, fault, small.Source())
			}
		}
	}
	if Auto.Engine().Stats().Unavailable == nil && (nativeSteps == 0 || deopts == 0) {
		t.Errorf("%d steps in machine code and %d deoptimizations, want some of both", nativeSteps, deopts)
	}
}
