package tycho

import (
	"context"
	"reflect"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Rules compiles any number of rules that take an In and give an Out. It is safe for
// concurrent use, and needs no closing. It does not keep the rules that it has compiled.
type Rules[In, Out any] struct {
	inner  *embed.Rules
	caller bind.Caller[In, Out]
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
	return &Rules[In, Out]{inner, bind.NewCaller[In, Out](), reflect.TypeFor[Out]().Kind() == reflect.Bool}, nil
}

// A Rule is a compiled rule. It is safe for concurrent use, and Go's collector frees it.
type Rule[In, Out any] struct {
	set   *Rules[In, Out]
	inner *embed.Rule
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
	return &Rule[In, Out]{set: rs, inner: inner}, nil
}

// Eval runs r on in. No call sees what another has changed, and none can change in. If the
// rule fails, the error is an [*api.Error].
func (r *Rule[In, Out]) Eval(ctx context.Context, in In) (out Out, err error) {
	rs := r.set
	s, err := rs.inner.Claim(ctx)
	if err != nil {
		return out, err
	}
	err = s.DoLocked(ctx, func() {
		f := r.inner.Load(s)
		s.Return1(rs.caller.Argument(s.Isolate, in))
		v := vm.First(s.CallPrepared(f, 1))
		if rs.isCondition {
			v = object.Bool(v.Truthy())
		}
		out = rs.caller.Result(s.Isolate, v)
	})
	rs.inner.Recycle(s)
	if e, ok := err.(*api.Error); ok && e.Source == "" {
		e.Source = bytecode.ShortSource(r.inner.Source.Name)
		e.Message = e.Source + ": " + e.Message
	}
	if err != nil {
		return *new(Out), err
	}
	return out, nil
}
