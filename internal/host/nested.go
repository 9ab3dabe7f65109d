package host

import (
	"context"

	"github.com/tycho-lua/tycho/internal/runtime/nest"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Nested runs call, which enters s once, within the steps that the calls around it have left. See
// package nest. before is what calls in it have done already. The steps are those of all of them.
func (s *Isolate) Nested(ctx context.Context, before nest.Tally, call func() error) (steps int64, err error) {
	state := s.State // a Go function can close s
	limits, start := state.Limits, state.Steps()
	c := nest.Enter(ctx, nest.Budget{Steps: limits.Steps, IsDefault: limits.DefaultSteps}, state)
	defer c.Leave()
	fail := func(cause error) error { return s.Converter.Error(ctx, s, &vm.Failure{Fatal: true, Cause: cause}) }
	if c.Add(before); !c.IsAlone() {
		left := c.Left()
		if err := c.Err(); err != nil {
			return 0, fail(err)
		} else if left <= 0 {
			return 0, fail(vm.ErrSteps)
		} else if left < limits.Steps || left < nest.Unlimited/2 && !limits.DefaultSteps {
			state.Limits.Steps, state.Limits.DefaultSteps = left, false
			defer func() { state.Limits = limits }()
		}
	}
	err = call()
	inner := c.Inner()
	switch {
	case s.Closed():
	case inner.TooDeep: // once, and not in the words of each call on the way
		err = fail(nest.ErrDepth)
	case err == nil && inner.Steps > 0 && c.Left() < 0:
		err = fail(vm.ErrSteps)
	}
	return state.Steps() - start + inner.Steps, err
}
