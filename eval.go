package tycho

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Eval runs prog in a new State, and decodes the value that it returns into a T.
//
// Decoding is strict: a key that T has no field for is an error, as is any value
// that does not convert exactly. The error is an [*api.Error] that gives the
// line of the key at fault and the path to the value:
//
//	app.lua:3: backends[2].port: want uint16, got string "80"
//	app.lua:2: unknown key "timout" (did you mean "timeout"?)
//
// A type's UnmarshalJSON or UnmarshalText sees every value that is given for it.
// A field that the script leaves out is zero, or an error if it has a tag such as
// `lua:"name,required"`. A script that returns nothing is an error, unless T is struct{}.
// Functions in T call into the State, which then lives as long as they do. Eval does not
// use the JIT. For defaults, and for all faults at once, use [EvalInto].
//
// Eval acts as if cfg.Deterministic were set. If cfg has no step limit and ctx has no
// deadline, it stops after 100 million steps.
func Eval[T any](ctx context.Context, prog *Program, cfg Config) (T, error) {
	var zero T
	p, err := cfg.checkForEval()
	if err != nil {
		return zero, err
	}
	result, faults, err := evaluate(ctx, prog, p, zero, 1)
	if len(faults) > 0 {
		return zero, faults[0]
	} else if err != nil {
		return zero, err
	}
	return result, nil
}

// maxFaults bounds the list that EvalInto gives, as finding the line of each takes a search.
const maxFaults = 1000

// EvalInto is [Eval] for a target that holds defaults, and it reports all faults at once.
//
// What the script leaves out stays as it is, also in nested structs, behind pointers and in
// maps. A list is replaced whole. Maps and pointers that change are replaced with copies, so
// whatever else has the defaults keeps them. If EvalInto fails, nothing has changed.
//
// Reading an undefined global is a fault, so that "tls = True" is not taken for false. The
// error joins an [*api.Error] for each fault, in the order of their lines:
//
//	app.lua:2: undefined global 'True'
//	app.lua:4: db: missing required key "host"
//	app.lua:5: db.port: want uint16, got string "80"
func EvalInto[T any](ctx context.Context, prog *Program, cfg Config, target *T) error {
	if target == nil {
		return fmt.Errorf("target of EvalInto is a nil %T", target)
	}
	p, err := cfg.checkForEval()
	if err != nil {
		return err
	}
	// The script goes on with a nil, so that its other faults are found too.
	var undefined []*api.Error
	reads, done := 0, false
	p.Library.Strict = true
	p.Library.OnUndefined = func(source string, line int, name string) bool {
		if reads++; done || reads > maxFaults { // a function in the target may run later
			return false
		}
		e := &api.Error{Source: bytecode.ShortSource(source), Line: line}
		e.Message = fmt.Sprintf("%s:%d: undefined global '%.200s'", e.Source, line, name)
		if !slices.ContainsFunc(undefined, func(old *api.Error) bool { return old.Message == e.Message }) {
			undefined = append(undefined, e)
		}
		return true
	}
	result, faults, err := evaluate(ctx, prog, p, *target, maxFaults+1)
	if done = true; len(faults)+len(undefined) == 0 && err == nil {
		*target = result
		return nil
	}
	if len(faults) > maxFaults {
		faults, err = faults[:maxFaults], &api.Error{Source: prog.inner().Name(), Message: prog.inner().Name() + ": too many faults; the rest are not listed"}
	}
	// An error on the line of an undefined global is most likely for its nil.
	if e, ok := err.(*api.Error); ok && e.Cause == nil && slices.ContainsFunc(undefined, func(u *api.Error) bool { return u.Source == e.Source && u.Line == e.Line }) {
		err = nil
	}
	faults = append(undefined, faults...)
	slices.SortStableFunc(faults, func(a, b *api.Error) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Line, b.Line)) })
	var errs []error
	for _, f := range faults {
		errs = append(errs, f)
	}
	return errors.Join(append(errs, err)...)
}

func (c Config) checkForEval() (*embed.Config, error) {
	c.Deterministic = true
	p, err := c.checkBounded()
	if err == nil {
		p.Library.RefuseCycles = true
	}
	return p, err
}

// evaluate runs prog, and lays what it returns over defaults. It gives up to most faults of
// that value, or the error that kept it from getting that far.
func evaluate[T any](ctx context.Context, prog *Program, p *embed.Config, defaults T, most int) (result T, faults []*api.Error, err error) {
	// Only the interpreter records where keys are set, so the chunk gets an
	// engine that has no other tier.
	own := prog.inner().Interpreted()
	st, err := own.Engine().NewState(p)
	if err != nil {
		return result, nil, err
	}
	s, decoding := st.Host(), false
	s.RecordOrigins()
	run := func() {
		results := s.Call(st.Load(s, own))
		decoding = true
		if _, ignored := any(&result).(*struct{}); len(results) == 0 && !ignored {
			s.Errorf("script returns nothing, want %v", reflect.TypeFor[T]())
		}
		result, faults = bind.Configuration(s, vm.First(results), defaults, most)
	}
	_, err = traceOf(ctx).follow(ctx, s, p, nil, func() error { return s.Do(ctx, run) })
	if e, ok := errors.AsType[*api.Error](err); ok && decoding {
		prog.addSource(e)
	}
	for _, f := range faults {
		prog.addSource(f)
	}
	return result, faults, err
}
