package embed

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/check"
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/rule"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/lang"
)

// Rules is the Pool in which a set of rules run. Its States know none of them: each call
// loads its rule, and the reset that follows unloads it.
type Rules struct {
	*Pool
	set   *rule.Set
	scope *check.Scope
	env   *plan.Environment // or nil
}

// NewRules returns an empty set of rules, which call their input by the given name. It is an
// in, and their result an out.
func (e *Engine) NewRules(input string, in, out reflect.Type, cfg *Config) (*Rules, error) {
	var globals []string
	for _, g := range cfg.Globals {
		globals = append(globals, g.Name)
	}
	set, err := rule.NewSet(e.vm.Version, input, globals)
	if err != nil {
		return nil, err
	}
	cfg.helpers = true
	scope, err := e.NewScope(cfg)
	if err != nil {
		return nil, err
	}
	scope.ForRules(in, out)
	rs := &Rules{set: set, scope: scope}
	rs.Pool, err = e.NewPool(context.Background(), cfg, func(_ context.Context, st *State) (object.Value, error) {
		if rs.Pool == nil { // it is the first
			rs.env = e.environment(st, object.Nil, st.hostGlobals(), ruleLimits)
		}
		return object.Nil, nil
	})
	return rs, err
}

// A Rule is a rule of some Rules.
type Rule struct {
	*rule.Rule
	unit atomic.Pointer[object.Unit] // nil until it first runs in a State
}

// Compile compiles and checks a rule. The error joins an *api.Error for each fault.
func (rs *Rules) Compile(name, text string) (*Rule, error) {
	var r *rule.Rule
	var found []rule.Fault
	err := rs.engine.checkSize(name, int64(len(text)))
	if err == nil {
		r, found, err = rs.set.Compile(name, text)
	}
	if syntax, ok := errors.AsType[*lang.Error](err); ok {
		return nil, check.SyntaxError(rule.Text(text), syntax)
	} else if err != nil {
		return nil, err
	}
	faults := rs.scope.Check(r.Source)
	for _, f := range found {
		faults = append(faults, check.Fault(f))
	}
	if len(faults) > 0 {
		return nil, check.Join(r.Source, faults)
	}
	return &Rule{Rule: r}, nil
}

// Plan returns that of r for an input of the type in, or nil.
func (rs *Rules) Plan(r *Rule, in *plan.Type) *plan.Plan {
	return rs.env.Rule(r.Rule, in)
}

// NewRecorder prepares to explain r.
func (rs *Rules) NewRecorder(r *Rule, isCondition bool) (*rule.Recorder, error) {
	return rs.set.NewRecorder(r.Rule, isCondition)
}

// Load returns r as a function of its input, or raises an error.
func (r *Rule) Load(s *Pooled) object.Value {
	if r.unit.Load() == nil {
		r.unit.CompareAndSwap(nil, s.Engine.Link(r.Main))
	}
	r.Enter(s.State)
	return s.Load(r.unit.Load(), s.Globals.Value())
}
