package tycho

import (
	"context"
	"reflect"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Rules compiles any number of rules that take an In and give an Out. It is safe for
// concurrent use, and needs no closing. It does not keep the rules that it has compiled.
type Rules[In, Out any] struct {
	inner  *embed.Rules
	caller bind.Caller[In, Out]
	plans  *plan.Signature[In, Out]
	// isCondition is set if only the truth of a result counts.
	isCondition bool
}

// NewRules returns the Rules that call their input by the given name, and can reach and use
// what cfg allows. In and Out are converted as package ffi describes. If Out is bool, any
// result but false and nil is true, as in an if.
//
// Besides the standard library, rules have these globals, unless cfg has the name:
//
//	contains(list, x)            some item == x
//	contains(text, part)
//	startswith(text, prefix)
//	endswith(text, suffix)
//	matches(text, pattern)       text has a match of a pattern of package regexp
//	any(list, f), all(list, f)   f(item) is true for some item, or for each
//	timestamp(text)              the time of RFC 3339 text, or of a date
//	duration(text)               the seconds of text such as "1h30m"
//	incidr(address, prefix)      an IP address is in a range such as "10.0.0.0/8"
//
// If cfg has no step limit, each call stops after 100 million steps, unless its context
// has a deadline.
func NewRules[In, Out any](eng *Engine, input string, cfg Config) (*Rules[In, Out], error) {
	checked, err := cfg.checkBounded()
	if err != nil {
		return nil, err
	}
	inner, err := eng.inner().NewRules(input, reflect.TypeFor[In](), reflect.TypeFor[Out](), checked)
	if err != nil {
		return nil, err
	}
	isCondition := reflect.TypeFor[Out]().Kind() == reflect.Bool
	return &Rules[In, Out]{
		inner: inner, caller: bind.NewCaller[In, Out](), isCondition: isCondition,
		plans: plan.NewSignature[In, Out](eng.inner().VM(), eng.inner().PlanTypes(), isCondition),
	}, nil
}

// A Rule is a compiled rule. It is safe for concurrent use, and Go's collector frees it.
type Rule[In, Out any] struct {
	set   *Rules[In, Out]
	inner *embed.Rule
	plan  *plan.Plan // or nil
}

// Compile compiles src, which is one expression or a block that returns. Messages call it name.
// It checks the rule against In, Out and the Config, as [Check] does a script.
//
// The error joins an [*api.Error] for each fault, whose Cause is a [*lang.Error]. A pattern,
// time, duration or prefix that is written as a literal is built now, and a bad one is a fault.
func (rs *Rules[In, Out]) Compile(name, src string) (*Rule[In, Out], error) {
	inner, err := rs.inner.Compile(name, src)
	if err != nil {
		return nil, err
	}
	return &Rule[In, Out]{set: rs, inner: inner, plan: rs.inner.Plan(inner, rs.plans.Input())}, nil
}

// Eval runs r on in. No call sees what another has changed, and none can change in. If the
// rule fails, the error is an [*api.Error].
func (r *Rule[In, Out]) Eval(ctx context.Context, in In) (Out, error) {
	out, calls, ok := r.set.plans.Run(ctx, r.plan, in)
	if !ok {
		return r.evalInState(ctx, in, calls)
	}
	return out, nil
}

// evalInState is Eval after a plan has exited, having made the given calls.
func (r *Rule[In, Out]) evalInState(ctx context.Context, in In, calls *plan.Calls) (Out, error) {
	out, _, err := r.run(ctx, in, calls, func(s *embed.Pooled) (f, second object.Value) { return r.inner.Load(s), object.Nil })
	return out, err
}

// run calls the function that load gives, with in and a second argument.
func (r *Rule[In, Out]) run(ctx context.Context, in In, calls *plan.Calls, load func(*embed.Pooled) (f, second object.Value)) (out Out, steps int64, err error) {
	rs := r.set
	s, err := rs.inner.Claim(ctx)
	if err != nil {
		return out, 0, err
	}
	steps, err = traceOf(ctx).follow(ctx, s.Isolate, rs.inner.Config(), calls, func() error {
		return s.DoLocked(ctx, func() {
			f, second := load(s)
			v := rs.caller.Argument(s.Isolate, in)
			if calls != nil {
				v = vm.First(calls.Finish(s.Isolate, f, v))
			} else {
				s.Return(v, second)
				v = vm.First(s.CallPrepared(f, 2))
			}
			if rs.isCondition {
				v = object.Bool(v.Truthy())
			}
			out = rs.caller.Result(s.Isolate, v)
		})
	})
	rs.inner.Recycle(s)
	if e, ok := err.(*api.Error); ok && e.Source == "" {
		e.Source = bytecode.ShortSource(r.inner.Source.Name)
		e.Message = e.Source + ": " + e.Message
	}
	if err != nil {
		return *new(Out), steps, err
	}
	return out, steps, nil
}
