package bind

import (
	"slices"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The Go functions here take and return lists of api.Value.

// valuesFunction readies a function that does its own conversions.
func valuesFunction(f func([]api.Value) (api.Value, error)) *Function {
	run := func(s *host.Isolate, args []Value) vm.Results {
		v, err := withValues(s, args, f)
		if err != nil {
			return throw(s, err)
		}
		return s.Return1(s.Import(host.Value(v)))
	}
	return &Function{
		run: func(s *host.Isolate) vm.Results { return run(s, s.Args()) },
		fastCall: func(s *vm.State, args []Value) bool {
			for _, v := range args {
				if v.Tag > object.TagFloat { // a vm.FastCall's arguments are not rooted
					return false
				}
			}
			if run(host.Of(s), args) < 0 {
				s.Rethrow()
			}
			return true
		},
	}
}

// listFunction is valuesFunction for any number of results.
func listFunction(f func([]api.Value) ([]api.Value, error)) *Function {
	return &Function{run: func(s *host.Isolate) vm.Results {
		// The results may be the arguments, so their list cannot be used again.
		results, err := withValues(s, s.Args(), func(args []api.Value) ([]api.Value, error) { return f(slices.Clone(args)) })
		if err != nil {
			return throw(s, err)
		}
		s.Spend(int64(len(results) / 16))
		for i, v := range results {
			x := s.Import(host.Value(v))
			s.Results(i + 1)[i] = x
		}
		return vm.Results(len(results))
	}}
}

// withValues calls f, which may use the State, with args in the State's spare list.
func withValues[R any](s *host.Isolate, args []Value, f func([]api.Value) (R, error)) (r R, err error) {
	c := converterOf(s)
	list := c.spareArgs[:0]
	// Numbers are the common case, and are worth not calling a generic function for.
	for ; len(args) > 0 && args[0].Tag <= object.TagFloat; args = args[1:] {
		list = append(list, api.Value(host.Scalar(args[0])))
	}
	if len(args) > 0 {
		list = host.ExportAll(s, list, args)
	}
	c.spareArgs = nil // f may call Lua, which may call another such function
	if failed := withReentry(s, func() { r, err = f(list) }); failed != nil {
		err = failed
	}
	if clear(list); len(list) <= vm.MinTransfer {
		c.spareArgs = list
	}
	return r, err
}
