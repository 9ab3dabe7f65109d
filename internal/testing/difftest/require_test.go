package difftest

import (
	"testing"

	"github.com/tycho-lua/tycho/deopt"
)

// needJIT skips a test of the JIT on a machine that has none.
func needJIT(t *testing.T) {
	t.Helper()
	if err := Auto.Engine().Stats().Unavailable; err != nil {
		t.Skip(err)
	}
}

// RequireNative fails the test if no machine code ran, on a machine that can run it.
func (r Result) RequireNative(t *testing.T) {
	t.Helper()
	if r.JIT.Unavailable == nil && r.State.NativeSteps == 0 {
		t.Error("no machine code ran")
	}
}

// RequireGenerated is RequireNative for the generated interpreter, which shows only by what it leaves to Go.
func (r Result) RequireGenerated(t *testing.T) {
	t.Helper()
	if r.JIT.Unavailable == nil && r.SlowPaths == 0 {
		t.Error("the generated interpreter did not run")
	}
}

// RequireDeopt is RequireNative for a deoptimization with the given reason.
func (r Result) RequireDeopt(t *testing.T, reason deopt.Reason) {
	t.Helper()
	if r.JIT.Unavailable == nil && r.JIT.DeoptsByReason[reason] == 0 {
		t.Errorf("no deoptimization for %s among %v", reason, r.JIT.DeoptsByReason)
	}
}

// agrees runs src in m, and demands the interpreter's output and steps.
func agrees(t *testing.T, m Mode, src string) Result {
	t.Helper()
	want, got := Off.Run("test.lua", src, nil), m.Run("test.lua", src, nil)
	if want.Err != nil || want.Output == "" {
		t.Fatalf("interpreted: error %v, printed %q", want.Err, want.Output)
	}
	if got.Err != nil || got.Output != want.Output || got.State.Steps != want.State.Steps {
		t.Fatalf("%s: error %v, %d steps, printed\n%swant %d steps and\n%s", m.Name, got.Err, got.State.Steps, got.Output, want.State.Steps, want.Output)
	}
	return got
}
