// Package engines runs a test of the public API on each kind of Engine.
package engines

import (
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

// An Engine is a tycho.Engine whose helpers end the test if they fail.
type Engine struct {
	*tycho.Engine
	T testing.TB
}

// Each runs test interpreted, compiled at once, and compiled under stress.
func Each(t *testing.T, test func(t *testing.T, e Engine)) {
	for _, kind := range []struct {
		name   string
		mode   jit.Mode
		stress vm.Stress
	}{
		{"off", jit.Off, vm.Stress{}},
		{"eager", jit.Eager, vm.Stress{}},
		{"stress", jit.Eager, vm.Stress{GC: true, Deopt: debugflags.StressDeopt(1)}},
	} {
		t.Run(kind.name, func(t *testing.T) {
			opt := tycho.Options{JIT: jit.Options{Mode: kind.mode}}
			test(t, Engine{testhooks.NewEngine(opt, debugflags.Flags{Stress: kind.stress, Verify: true}), t})
		})
	}
}

// Default returns an Engine as hosts have it.
func Default(t testing.TB) Engine { return Engine{tycho.New(tycho.Options{}), t} }

// Program compiles src as test.lua.
func (e Engine) Program(src string) *tycho.Program {
	e.T.Helper()
	prog, err := e.Compile("test.lua", []byte(src))
	if err != nil {
		e.T.Fatal(err)
	}
	return prog
}

// State returns a new State.
func (e Engine) State(cfg tycho.Config) *tycho.State {
	e.T.Helper()
	st, err := e.NewState(cfg)
	if err != nil {
		e.T.Fatal(err)
	}
	return st
}

// Run runs src in st, and returns its first result.
func (e Engine) Run(st *tycho.State, src string, args ...any) api.Value {
	e.T.Helper()
	results, err := st.Run(e.T.Context(), e.Program(src), args...)
	if err != nil {
		e.T.Fatal(err)
	}
	return append(results, api.Value{})[0]
}

// Fail runs src in st, and returns the error that it must end with.
func (e Engine) Fail(st *tycho.State, src string, args ...any) error {
	e.T.Helper()
	_, err := st.Run(e.T.Context(), e.Program(src), args...)
	if err == nil {
		e.T.Fatalf("no error from: %s", src)
	}
	return err
}
