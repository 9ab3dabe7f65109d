package difftest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/progen"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// A brokenRun is a run of a script as a coroutine, which moves to another State at each pause.
type brokenRun struct {
	output               string
	steps, native, moves int64
}

// runBroken runs src in slices of up to most steps. After each it forks, or saves and restores in the Engine
// of one of modes. Every other Engine has compiled src itself, and the rest know it only from the save.
func runBroken(t *testing.T, name, src string, cfg tycho.Config, seed uint64, most int64, modes []Mode) (r brokenRun) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("seed %d, after %d steps: %v", seed, r.steps, err)
		}
	}
	var out strings.Builder
	ctx, random := t.Context(), rand.New(rand.NewPCG(seed, 1))
	cfg.Stdout, cfg.Limits.Memory = &out, api.Unlimited
	var engines []*tycho.Engine
	var programs []*tycho.Program
	for i, m := range modes {
		if engines = append(engines, m.Engine()); i%2 == 0 {
			prog, err := engines[i].Compile(name, []byte("local main = function(...) "+src+"\nend return main"))
			check(err)
			programs = append(programs, prog)
		}
	}
	st, err := engines[0].NewState(cfg)
	check(err)
	results, err := st.Run(ctx, programs[0])
	check(err)
	co, err := results[0].Function().NewCoroutine()
	check(err)
	for {
		before := st.Stats()
		_, status, err := co.ResumeFor(ctx, 1+random.Int64N(most))
		check(err)
		r.steps, r.native = r.steps+st.Stats().Steps-before.Steps, r.native+st.Stats().NativeSteps-before.NativeSteps
		if status == api.Done {
			break
		}
		var kept []api.Value
		if r.moves++; random.IntN(3) == 0 {
			st, kept, err = st.Fork(co.Value())
		} else {
			var file bytes.Buffer
			check(st.Save(&file, co.Value()))
			st, kept, err = engines[random.IntN(len(engines))].Restore(&file, cfg)
		}
		check(err)
		check(vm.Verify(testhooks.Isolate(st).State))
		co = kept[0].Coroutine()
	}
	check(st.Close(ctx))
	r.output = out.String()
	runtime.KeepAlive(programs)
	return r
}

func compareBroken(t *testing.T, name, src string, cfg tycho.Config, seed uint64, moves int64, sameSteps bool) (native int64) {
	t.Helper()
	want := runBroken(t, name, src, cfg, seed, 1<<62, []Mode{Off})
	modes := append([]Mode{Warm, Off}, modesFor(seed)...)
	got := runBroken(t, name, src, cfg, seed, max(2*want.steps/moves, 1), modes)
	if portable(got.output) != portable(want.output) || sameSteps && got.steps != want.steps {
		t.Fatalf("seed %d: after %d moves and %d steps it had printed\n%s\nwant %d and\n%s", seed, got.moves, got.steps, got.output, want.steps, want.output)
	}
	return got.native
}

func TestGeneratedProgramsSurviveSaves(t *testing.T) {
	var native int64
	for i := range uint64(max(*programs/4, 1)) {
		seed := *firstSeed + i
		native += compareBroken(t, progen.ChunkName, progen.Generate(seed).Source(), tycho.Config{}, seed, 40, true)
	}
	wantNative(t, native)
}

// These scripts hold what cannot be saved, or must be the main thread.
var unsaveable = regexp.MustCompile(`upvalueid|io\.(open|tmpfile|lines|popen)|sethook|coroutine\.(running|isyieldable)|outside a coroutine|traceback`)

func TestScriptsSurviveSaves(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/cases/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for i, path := range paths {
		src, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(path)
		if unsaveable.Match(src) || overflows.MatchString(name) || !*long && i%4 != 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			grants := tycho.GrantDebug | tycho.GrantFiles | tycho.GrantBinaryChunks
			compareBroken(t, name, string(src), tycho.Config{Grants: grants}, *firstSeed+uint64(i), 12, !observesCollection.Match(src))
		})
	}
}
