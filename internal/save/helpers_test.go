package save_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func saved(t testing.TB, st *tycho.State, keep ...api.Value) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, st.Save(&file, keep...))
	return file.Bytes()
}

func restored(e engines.Engine, file []byte, cfg tycho.Config) (*tycho.State, []api.Value) {
	e.T.Helper()
	st, kept, err := e.Restore(bytes.NewReader(file), cfg)
	must(e.T, err)
	return st, kept
}

func forked(t testing.TB, st *tycho.State, keep ...api.Value) (*tycho.State, []api.Value) {
	t.Helper()
	twin, kept, err := st.Fork(keep...)
	must(t, err)
	return twin, kept
}

// A move takes a State, whose Config is like cfg, to another.
type move func(e engines.Engine, st *tycho.State, cfg tycho.Config, keep ...api.Value) (*tycho.State, []api.Value)

var moves = map[string]move{
	"fork": func(e engines.Engine, st *tycho.State, _ tycho.Config, keep ...api.Value) (*tycho.State, []api.Value) {
		return forked(e.T, st, keep...)
	},
	"warm": func(e engines.Engine, st *tycho.State, cfg tycho.Config, keep ...api.Value) (*tycho.State, []api.Value) {
		return restored(e, saved(e.T, st, keep...), cfg)
	},
}

// runMoving runs src as a coroutine in slices of the given steps, moves it whenever it pauses or
// yields, and returns what it has printed by the time that the State is closed.
func runMoving(e engines.Engine, cfg tycho.Config, src string, steps int64, m move) string {
	e.T.Helper()
	var out strings.Builder
	cfg.Stdout = &out
	st := e.State(cfg)
	co, err := e.Run(st, "return function() "+src+"\nend").Function().NewCoroutine()
	must(e.T, err)
	for {
		_, status, err := co.ResumeFor(e.T.Context(), steps)
		if must(e.T, err); status == api.Done {
			must(e.T, vm.Verify(testhooks.Isolate(st).State))
			must(e.T, st.Close(e.T.Context()))
			return out.String()
		} else if m != nil {
			var kept []api.Value
			st, kept = m(e, st, cfg, co.Value())
			co = kept[0].Coroutine()
		}
	}
}

// checkMoves demands that src prints the same if it is moved after every few steps. config makes a
// Config with Go data of its own for each run.
func checkMoves(t *testing.T, opt tycho.Options, config func() tycho.Config, src string) {
	t.Helper()
	e := engines.Engine{Engine: tycho.New(opt), T: t}
	want := runMoving(e, config(), src, 1<<40, nil)
	if want == "" {
		t.Fatal("it prints nothing")
	}
	cold := func(_ engines.Engine, st *tycho.State, cfg tycho.Config, keep ...api.Value) (*tycho.State, []api.Value) {
		return restored(engines.Engine{Engine: tycho.New(opt), T: t}, saved(t, st, keep...), cfg)
	}
	for name, m := range map[string]move{"fork": moves["fork"], "warm": moves["warm"], "cold": cold} {
		steps := int64(1)
		if name == "cold" {
			steps = 7
		}
		if got := runMoving(e, config(), src, steps, m); got != want {
			t.Errorf("%s: printed\n%s\nwant\n%s", name, got, want)
		}
	}
}
