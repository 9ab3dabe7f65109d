package irtest

import (
	"errors"
	"flag"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

var (
	seeds     = flag.Uint64("irtest.seeds", 300, "how many random programs to try")
	firstSeed = flag.Uint64("irtest.first", 0, "the seed of the first random program")
)

// eachCase runs check as a subtest for each case. A random program may have no one
// right result, and is then passed over, but few do.
func eachCase(t *testing.T, check func(c testCase) error) {
	for _, c := range formCases() {
		t.Run(c.name, func(t *testing.T) {
			if err := check(c); err != nil {
				t.Error(err)
			}
		})
	}
	var open uint64
	for seed := range *seeds {
		c := randomCase(*firstSeed + seed)
		t.Run(c.name, func(t *testing.T) {
			if err := check(c); errors.Is(err, errUnspecified) {
				open++
			} else if err != nil {
				t.Error(err)
			}
		})
	}
	if open > 1+*seeds/10 {
		t.Errorf("%d of %d random programs had an unspecified result", open, *seeds)
	}
}

// expect evaluates c, which is already built, and returns the check of another run.
func expect(w *world, c testCase) (check func(got *outcome) error, err error) {
	e := &evaluator{world: w, isReference: true}
	if err := e.run(c.args); err != nil {
		return nil, err
	}
	want := w.outcome()
	return func(got *outcome) error { return compare(got, want, e.writers[:]) }, nil
}

// CheckPasses fails t unless every case evaluates the same after transform.
func CheckPasses(t *testing.T, transform func(*ir.Func) error) {
	w := &world{memory: new(memory), stubs: abi.Stubs{Call: 1}}
	build := func(c testCase, prepare func(*ir.Func) error) (err error) {
		w.reset(func(f *ir.Func) uintptr {
			err = errors.Join(err, prepare(f))
			return uintptr(2 + len(w.code))
		})
		c.build(w)
		return err
	}
	eachCase(t, func(c testCase) error {
		if err := build(c, ir.Verify); err != nil {
			return err
		}
		check, err := expect(w, c)
		if err != nil {
			return err
		}
		if err := build(c, transform); err != nil {
			return err
		}
		if err := (&evaluator{world: w}).run(c.args); err != nil {
			return errors.New("after the passes: " + err.Error())
		}
		return check(w.outcome())
	})
}

// Program returns a random function of about the given number of statements, as
// input for measurements. It cannot be run.
func Program(seed uint64, statements int) *ir.Func {
	w := &world{memory: new(memory)}
	g := generator{builder: newBuilder(w, "program", ir.Function), Rand: newRand(seed)}
	g.function(statements)
	return g.f
}
