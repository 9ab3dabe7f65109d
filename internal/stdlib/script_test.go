package stdlib_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
	"github.com/tycho-lua/tycho/internal/testing/workload"
)

// everything grants all that the lua command has.
var everything = stdlib.Config{Files: true, Processes: true, Environment: true, Debug: true, BinaryChunks: true}

// A machine is a State with the library open.
type machine struct {
	*vm.State
	output bytes.Buffer // standard output and error
}

func newMachine(t testing.TB, e *vm.Engine, cfg stdlib.Config, limits vm.Limits) *machine {
	m := &machine{State: e.NewState(limits)}
	cfg.Stdout, cfg.Stderr = &m.output, &m.output
	if f := m.Enter(t.Context(), func() { stdlib.Open(m.State, &cfg) }); f != nil {
		t.Fatal(m.describe(f))
	}
	return m
}

func (m *machine) run(ctx context.Context, name, source string) *vm.Failure {
	return m.Enter(ctx, func() {
		f, err := stdlib.LoadChunk(m.State, bytecode.Source{Name: "@" + name, Text: source}.AsFile(), "t", m.Globals.Value())
		if err != nil {
			m.Errorf("%s", err)
		}
		m.Call(f)
	})
}

func (m *machine) describe(f *vm.Failure) (text string) {
	if p, ok := f.Cause.(*vm.Panic); ok {
		return p.Error() + "\n" + string(p.Stack)
	} else if f.Fatal {
		return f.Cause.Error()
	}
	m.Enter(context.Background(), func() { text = stdlib.ToString(m.State, f.Value).Str().Text() + "\n" + f.Traceback })
	return text
}

// prints runs source, and checks its output.
func (m *machine) prints(t *testing.T, name, source, want string) {
	t.Helper()
	m.output.Reset()
	if f := m.run(t.Context(), name, source); f != nil {
		t.Error(m.describe(f))
	}
	got, wanted := strings.Split(m.output.String(), "\n"), strings.Split(want, "\n")
	if len(got) != len(wanted) {
		t.Errorf("got %d lines, want %d", len(got), len(wanted))
	}
	for i, shown := 0, 0; i < min(len(got), len(wanted)) && shown < 20; i++ {
		if got[i] != wanted[i] {
			t.Errorf("line %d:\n got %.300q\nwant %.300q", i+1, got[i], wanted[i])
			shown++
		}
	}
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// eachScript calls check for the scripts that match glob, with the .out file beside each.
func eachScript(t *testing.T, glob string, check func(t *testing.T, name, source, want string)) {
	paths, _ := filepath.Glob(glob)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", glob)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			check(t, filepath.Base(path), readFile(t, path), readFile(t, strings.TrimSuffix(path, ".lua")+".out"))
		})
	}
}

// interpreted returns a check that a script prints what it should, also when
// collections come all the time.
func interpreted(cfg stdlib.Config) func(t *testing.T, name, source, want string) {
	return func(t *testing.T, name, source, want string) {
		for _, stress := range []bool{false, true} {
			e := vm.NewEngine()
			e.Stress.GC = stress
			if newMachine(t, e, cfg, vm.Limits{}).prints(t, name, source, want); t.Failed() {
				t.Fatalf("with stress %v", stress)
			}
		}
	}
}

// The .out files of testdata/core are reference Lua's output, made in this directory by
//
//	cat testdata/show.lua testdata/core/base.lua | lua - > testdata/core/base.out
func TestCore(t *testing.T) {
	show := readFile(t, "testdata/show.lua")
	eachScript(t, "testdata/core/*.lua", func(t *testing.T, _, source, want string) {
		interpreted(everything)(t, "stdin", show+source, want)
	})
}

func TestCompat51(t *testing.T) {
	show := readFile(t, "testdata/show.lua")
	eachScript(t, "testdata/compat/*.lua", func(t *testing.T, _, source, want string) {
		interpreted(stdlib.Config{Compat51: true})(t, "stdin", show+source, want)
	})
}

func TestCompat51DebugNeedsItsGrant(t *testing.T) {
	newMachine(t, vm.NewEngine(), stdlib.Config{Compat51: true}, vm.Limits{}).prints(t, "main.lua", "print(debug.getfenv, debug.setfenv)", "nil\tnil\n")
	newMachine(t, vm.NewEngine(), stdlib.Config{Compat51: true, Debug: true}, vm.Limits{}).prints(t, "main.lua", `
		local env = {x = 1}
		local f = debug.setfenv(function() return x end, env)
		print(f(), debug.getfenv(f) == env, debug.getfenv(1), (pcall(debug.setfenv, 1, env)))`, "1\ttrue\tnil\tfalse\n")
}

func TestWorkloads(t *testing.T) {
	all, err := workload.LoadSmall("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range all {
		t.Run(w.Name, func(t *testing.T) { interpreted(everything)(t, w.Name, w.Source, w.Want) })
	}
}
