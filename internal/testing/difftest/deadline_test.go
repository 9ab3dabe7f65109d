package difftest

import (
	"context"
	"errors"
	"testing"
	"time"
)

// This matters most in WebAssembly, where no timer fires unless the script's goroutine yields.
func TestDeadlinesAndCancellationReachABusyScript(t *testing.T) {
	eng := Auto.Engine()
	for _, src := range []string{
		"while true do end",
		"local function f() return f() end f()",
		`("a"):rep(40):find(("a*"):rep(40) .. "b")`,
		`local a, b = ("x"):rep(1e6), ("x"):rep(1e6) while a == b do end`,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if _, err := newState(t, eng, nil).Run(ctx, compile(t, eng, ";"+src)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v, want the deadline", src, err)
		}
		cancel()
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(10*time.Millisecond, cancel)
	if _, err := newState(t, eng, nil).Run(ctx, compile(t, eng, "while true do end")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}
