package difftest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/progen"
	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/lang"
)

// Each .out is what Lua 5.1.5 prints, or LuaJIT for what only that has.
func TestScriptsOfLua51(t *testing.T) { compareScripts(t, lang.Lua51, "testdata/lua51/*.lua") }

// Each .out is what Lua 5.5.0 prints.
func TestScriptsOfLua55(t *testing.T) { compareScripts(t, lang.Lua55, "testdata/lua55/*.lua") }

func compareScripts(t *testing.T, version lang.Version, pattern string) {
	paths, err := filepath.Glob(pattern)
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
			for _, m := range []Mode{Off, Baseline, Eager, Warm, StressDeopt} {
				got := m.In(version).Run("="+name, string(src), nil)
				if got.Err != nil || portable(got.Output) != portable(string(want)) {
					t.Fatalf("%s: error %v, printed\n%s\nwant\n%s", m.Name, got.Err, got.Output, want)
				}
				if strings.HasPrefix(name, "hot-") && m.Name == Warm.Name {
					got.RequireNative(t)
				}
			}
		})
	}
}

func TestGeneratedProgramsOfLua51(t *testing.T) { compareGenerated(t, lang.Lua51) }
func TestGeneratedProgramsOfLua55(t *testing.T) { compareGenerated(t, lang.Lua55) }

func compareGenerated(t *testing.T, version lang.Version) {
	t.Parallel()
	lua, noLua := reflua.FindVersion(version)
	if noLua != nil {
		t.Log("comparing only Tycho's own modes:", noLua)
	}
	// fault says how a run of src departs from the one that it is compared with.
	fault := func(seed uint64, src string) (fault string, finished bool, nativeSteps int64) {
		want := Off.In(version).Run(progen.ChunkName, src, nil)
		if noLua == nil {
			reference, err := progen.RunReferenceIn(t.Context(), version, lua, []string{src})
			if err != nil {
				t.Fatal(err)
			}
			if r := reference[0]; r.Output != want.Output || (r.Error == "") != (want.Err == nil) {
				return "the interpreter differs from reference Lua, whose error is " + r.Error, false, 0
			}
		}
		modes := modesFor(seed)
		m := modes[seed/4%uint64(len(modes))]
		got, fault := differs(m.In(version), src, want)
		if fault != "" {
			return m.Name + ": " + fault, false, 0
		}
		return "", want.Err == nil, got.State.NativeSteps
	}
	count, complete, nativeSteps := (*programs+1)/2, 0, int64(0)
	for seed := *firstSeed; seed < *firstSeed+uint64(count); seed++ {
		p := progen.GenerateIn(version, seed)
		found, finished, steps := fault(seed, p.Source())
		if found != "" {
			small := progen.Shrink(p, func(src string) bool {
				found, _, _ := fault(seed, src)
				return found != ""
			})
			t.Fatalf("seed %d, %s\nshrunk to:\n%s", seed, found, small.Source())
		}
		if nativeSteps += steps; finished {
			complete++
		}
	}
	if complete < count*3/4 || nativeSteps == 0 && Auto.Engine().Stats().Unavailable == nil {
		t.Errorf("%d of %d programs ran to their end, with %d steps in machine code", complete, count, nativeSteps)
	}
}

func TestProgramsOfLua51SurviveSaves(t *testing.T) {
	compareSaved(t, lang.Lua51, "lua51/hot-frames", "lua51/hot-extensions")
}

func TestProgramsOfLua55SurviveSaves(t *testing.T) { compareSaved(t, lang.Lua55, "lua55/hot-varargs") }

func compareSaved(t *testing.T, version lang.Version, scripts ...string) {
	var sources []string
	for _, name := range scripts {
		src, err := os.ReadFile("testdata/" + name + ".lua")
		if err != nil {
			t.Fatal(err)
		}
		sources = append(sources, string(src))
	}
	for i := range uint64(max(*programs/10, 1)) {
		if src := progen.GenerateIn(version, *firstSeed+i).Source(); Off.In(version).Run(progen.ChunkName, src, nil).Err == nil {
			sources = append(sources, src)
		}
	}
	cfg, modes := tycho.Config{Grants: tycho.GrantDebug}, []Mode{Warm.In(version), Off.In(version), Baseline.In(version)}
	for i, src := range sources {
		want := runBroken(t, progen.ChunkName, src, cfg, uint64(i), 1<<62, modes[1:2])
		got := runBroken(t, progen.ChunkName, src, cfg, uint64(i), max(want.steps/15, 1), modes)
		if got.output != want.output {
			t.Errorf("after %d moves it had printed\n%s\nwant\n%s\nfrom\n%s", got.moves, got.output, want.output, src)
		}
	}
}
