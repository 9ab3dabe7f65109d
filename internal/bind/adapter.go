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
	return &Function{
		run: func(s *host.Isolate) vm.Results {
			v, err := withValues(s, s.Args(), f)
			if err != nil {
				return throw(s, err)
			}
			return s.Return1(s.Import(host.Value(v)))
		},
		fastCall: func(state *vm.State, args []Value) bool {
			s := host.Of(state)
			c := converterOf(s)
			if len(args) > cap(c.spareArgs) {
				return false
			}
			// Without a handle f runs no Lua, so nothing else can want the list meanwhile.
			list := c.spareArgs[:len(args)]
			for i, v := range args {
				if v.Tag > object.TagFloat { // a vm.FastCall's arguments are not rooted
					return false
				}
				list[i] = api.Value(s.ExportScalar(v))
			}
			v, err := callWithValues(s, list, f)
			if err != nil {
				throw(s, err)
				s.Rethrow()
			}
			s.Return1(s.Import(host.Value(v)))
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
	list := host.ExportAll(s, c.spareArgs[:0], args)
	c.spareArgs = nil // f may call Lua, which may call another such function
	r, err = callWithValues(s, list, f)
	if clear(list); len(list) <= vm.MinTransfer {
		c.spareArgs = list
	}
	return r, err
}

func callWithValues[R any](s *host.Isolate, list []api.Value, f func([]api.Value) (R, error)) (r R, err error) {
	defer endReentry(s, s.BeginReentry(), &err)
	return f(list)
}
