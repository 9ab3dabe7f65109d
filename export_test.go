package tycho

import (
	"context"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/rule"
)

// HasPlanFor reports whether r gives its result for in without a State.
func (r *Rule[In, Out]) HasPlanFor(in In) bool {
	_, _, ok := r.set.plans.Run(context.Background(), r.plan, in)
	return ok
}

// CompileUnchecked is Compile for a rule that may have faults.
func (rs *Rules[In, Out]) CompileUnchecked(src string) (*Rule[In, Out], error) {
	set, err := rule.NewSet(bytecode.Lua54, "req", nil)
	if err != nil {
		return nil, err
	}
	inner := &embed.Rule{}
	if inner.Rule, _, err = set.Compile("r", src); err != nil {
		return nil, err
	}
	return &Rule[In, Out]{set: rs, inner: inner, plan: rs.inner.Plan(inner, rs.plans.Input())}, nil
}
