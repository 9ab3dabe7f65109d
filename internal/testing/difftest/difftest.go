// Package difftest runs a script in each way that Tycho can, so that tests can demand
// the same result from all.
package difftest

import (
	"context"
	"strings"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

// A Mode is one way to run.
type Mode struct {
	Name     string
	JIT      jit.Options
	Debug    debugflags.Flags
	Types    []ffi.TypeSpec
	Language lang.Version
	// Unverified leaves out the verifiers, which take longer than the compiler.
	Unverified bool
}

// The modes. Baseline is the generated interpreter alone. Warm and Late compile synchronously, but late enough to have real feedback.
var (
	Off         = Mode{Name: "off", JIT: jit.Options{Mode: jit.Off}}
	Auto        = Mode{Name: "auto"}
	Baseline    = Mode{Name: "baseline", Debug: debugflags.Flags{NoOptimizer: true}}
	BaselineGC  = Mode{Name: "baseline-gc", Debug: debugflags.Flags{NoOptimizer: true, Stress: vm.Stress{GC: true}}}
	Eager       = Mode{Name: "eager", JIT: jit.Options{Mode: jit.Eager}}
	Warm        = Mode{Name: "warm", JIT: jit.Options{Mode: jit.Eager, Threshold: 12}}
	Late        = Mode{Name: "late", JIT: jit.Options{Mode: jit.Eager, Threshold: 200}}
	Background  = Mode{Name: "background", JIT: jit.Options{Threshold: 4}}
	Cramped     = Mode{Name: "cramped", JIT: Warm.JIT, Debug: debugflags.Flags{MaxRegisters: 4}}
	StressDeopt = Mode{Name: "stress-deopt", JIT: Warm.JIT, Debug: debugflags.Flags{Stress: vm.Stress{Deopt: debugflags.StressDeopt(1)}}}
	StressGC    = Mode{Name: "stress-gc", JIT: Warm.JIT, Debug: debugflags.Flags{Stress: vm.Stress{GC: true}}}
)

// In returns m for a version of Lua.
func (m Mode) In(version lang.Version) Mode {
	m.Language = version
	return m
}

// Engine returns an Engine for m that verifies all that it compiles.
func (m Mode) Engine() *tycho.Engine {
	m.Debug.Verify = !m.Unverified
	return testhooks.NewEngine(tycho.Options{JIT: m.JIT, Types: m.Types, Language: m.Language}, m.Debug)
}

// A Result is what a run printed and counted.
type Result struct {
	Output string
	Err    error
	State  tycho.Stats
	JIT    jit.Stats
	// SlowPaths counts the instructions that the generated interpreter left to Go.
	SlowPaths int64
}

// timeout is far beyond what any test needs. It turns a hang into a failure.
const timeout = 3 * time.Minute

// Run runs src in a new Engine, with the debug library and the given globals.
func (m Mode) Run(name, src string, globals map[string]any) (r Result) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var out strings.Builder
	eng := m.Engine()
	prog, err := eng.Compile(name, []byte(src))
	if err != nil {
		return Result{Err: err}
	}
	st, err := eng.NewState(tycho.Config{
		Globals: globals, Stdout: &out, Limits: api.Limits{Memory: api.Unlimited},
		Grants: tycho.GrantDebug | tycho.GrantFiles | tycho.GrantBinaryChunks,
	})
	if err != nil {
		return Result{Err: err}
	}
	_, r.Err = st.Run(ctx, prog)
	r.SlowPaths = testhooks.Isolate(st).Stats().SlowPaths
	if err := st.Close(ctx); r.Err == nil {
		r.Err = err
	}
	r.Output, r.State, r.JIT = out.String(), st.Stats(), eng.Stats()
	return r
}
