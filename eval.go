package tycho

import (
	"context"
	"errors"
	"reflect"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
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
// A field that the script leaves out is zero. A script that returns nothing is an
// error, unless T is struct{}. Functions in T call into the State, which then lives
// as long as they do. Eval does not use the JIT.
//
// Eval acts as if cfg.Deterministic were set. If cfg has no step limit and ctx has no
// deadline, it stops after 100 million steps.
func Eval[T any](ctx context.Context, prog *Program, cfg Config) (T, error) {
	var result, zero T
	cfg.Deterministic = true
	p, err := cfg.checkBounded()
	if err != nil {
		return zero, err
	}
	p.Library.RefuseCycles = true
	// Only the interpreter records where keys are set, so the chunk gets an
	// engine that has no other tier.
	own := prog.inner().Interpreted()
	st, err := own.Engine().NewState(p)
	if err != nil {
		return zero, err
	}
	s, decoding := st.Host(), false
	s.RecordOrigins()
	err = s.Do(ctx, func() {
		results := s.Call(st.Load(s, own))
		decoding = true
		if _, ignored := any(&result).(*struct{}); len(results) == 0 && !ignored {
			s.Errorf("script returns nothing, want %v", reflect.TypeFor[T]())
		}
		result = bind.Configuration[T](s, vm.First(results))
	})
	if e, ok := errors.AsType[*api.Error](err); ok && decoding {
		prog.addSource(e)
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}
