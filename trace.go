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

// follow makes a call in s, and returns its steps. t may be nil. calls are those that a plan has made of it.
func (t *Trace) follow(ctx context.Context, s *host.Isolate, cfg *embed.Config, calls *plan.Calls, call func() error) (int64, error) {
	if t != nil && t.Attach != nil {
		st := embed.Lend(s, cfg)
		defer st.Revoke()
		if detach := t.Attach((*State)(st)); detach != nil {
			defer detach()
		}
	}
	steps, err := s.Nested(ctx, calls.Inner(), call)
	if t != nil && t.Done != nil {
		t.Done(steps)
	}
	calls.RestoreStack(err)
	return steps, err
}
