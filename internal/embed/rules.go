package embed

import (
	"context"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/rule"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Rules is the Pool in which a set of rules run. Its States know none of them: each call
// loads its rule, and the reset that follows unloads it.
type Rules struct {
	*Pool
	set *rule.Set
}

// NewRules returns an empty set of rules, which call their input by the given name.
func (e *Engine) NewRules(input string, cfg *Config) (*Rules, error) {
	var globals []string
	for _, g := range cfg.Globals {
		globals = append(globals, g.Name)
	}
	set, err := rule.NewSet(input, globals)
	if err != nil {
		return nil, err
	}
	cfg.helpers = true
	pool, err := e.NewPool(context.Background(), cfg, func(context.Context, *State) (object.Value, error) { return object.Nil, nil })
	if err != nil {
		return nil, err
	}
	return &Rules{Pool: pool, set: set}, nil
}

// A Rule is a rule of some Rules.
type Rule struct {
	*rule.Rule
	unit atomic.Pointer[object.Unit] // nil until it first runs in a State
}

// Compile is rule.Set.Compile within the Engine's limit on source.
func (rs *Rules) Compile(name, text string) (*Rule, []rule.Fault, error) {
	if err := rs.engine.checkSize(name, int64(len(text))); err != nil {
		return nil, nil, err
	}
	r, faults, err := rs.set.Compile(name, text)
	if err != nil {
		return nil, nil, err
	}
	return &Rule{Rule: r}, faults, nil
}

// Load returns r as a function of its input, or raises an error.
func (r *Rule) Load(s *Pooled) object.Value {
	if r.unit.Load() == nil {
		r.unit.CompareAndSwap(nil, s.Engine.Link(r.Main))
	}
	r.Enter(s.State)
	return s.Load(r.unit.Load(), s.Globals.Value())
}
