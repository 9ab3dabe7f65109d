package tycho

import (
	"context"

	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/plan"
)

// A Trace follows the calls whose States a host does not otherwise see: those of a rule, of a
// function from [Prepare], and of [Eval]. Either function may be nil. They run on the goroutine
// of the call.
type Trace struct {
	// Attach gets the State before the script runs, in order to call [State.Debug] or to add it to a
	// dap.Server. What it returns, if not nil, is called after the script. Then st is no longer
	// valid, and any debugger is detached.
	Attach func(st *State) (detach func())
	// Done gets the steps that the call has taken, as api.Limits counts them, even if it has failed.
	Done func(steps int64)
}

type traceKey struct{}

// WithTrace returns a context whose calls t follows, also those that Go functions make with it. They
// give the same results as others, but always run in a State, which for a short rule is slower.
func WithTrace(ctx context.Context, t Trace) context.Context {
	return context.WithValue(plan.Forbid(ctx), traceKey{}, &t)
}

func traceOf(ctx context.Context) *Trace {
	t, _ := ctx.Value(traceKey{}).(*Trace)
	return t
}

// do is s.Do, followed by t.
func (t *Trace) do(ctx context.Context, s *host.Isolate, cfg *embed.Config, body func()) (err error) {
	t.follow(s, cfg, func() { err = s.Do(ctx, body) })
	return err
}

// follow runs call in s for t, which may be nil, and returns its steps.
func (t *Trace) follow(s *host.Isolate, cfg *embed.Config, call func()) int64 {
	if t != nil && t.Attach != nil {
		st := embed.Lend(s, cfg)
		defer st.Revoke()
		if detach := t.Attach((*State)(st)); detach != nil {
			defer detach()
		}
	}
	state := s.State // a Go function can close s
	steps := state.Steps()
	call()
	if steps = state.Steps() - steps; t != nil && t.Done != nil {
		t.Done(steps)
	}
	return steps
}
