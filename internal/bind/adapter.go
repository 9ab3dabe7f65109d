package bind

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The Go functions here are called without reflection.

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

// fromWord returns v, whose tag is the word of T's codec. It is the first case of
// take, which Go does not inline in the packages that instantiate the adapters.
func fromWord[T any](v Value) T { return *(*T)(unsafe.Pointer(&v.Bits)) }

// fastCallResult returns the result of a vm.FastCall, whose type is a scalar or a string.
func fastCallResult[T any](s *vm.State, c *codec, x T) bool {
	if c.word != object.TagDead {
		s.Return1(Value{Bits: *(*uint64)(unsafe.Pointer(&x)), Tag: c.word})
	} else {
		s.Return1(push(host.Of(s), c, x, made))
	}
	return true
}

// withFastCall gives f a vm.FastCall, if its result is of the type r that one can have.
func (f *Function) withFastCall(r *codec, fastCall vm.FastCall) *Function {
	if r.kind == kindScalar && r.scalar != object.GoUint64 || r.kind == kindString {
		f.fastCall = fastCall
	}
	return f
}

// direct reports whether the adapters can pass the types without reflection. Those
// that may hold a handle need a re-entry token, which would cost every call.
func direct(params ...*codec) bool {
	for _, c := range params {
		if c.kind != kindScalar && c.kind != kindString && c.kind != kindDuration &&
			(c.kind != kindPointer || c.elem.holds(kindValue, kindHandle, kindFunc, kindInterface)) {
			return false
		}
	}
	return true
}

// reflectedForTables returns run, but leaves to reflection a call of f with a table,
// whose copy may hold handles, or with a view of which f would get a copy.
func reflectedForTables(f any, run func(s *host.Isolate) vm.Results) *Function {
	x := reflect.ValueOf(f)
	return &Function{typ: x.Type(), run: func(s *host.Isolate) vm.Results {
		if slices.ContainsFunc(s.Args(), func(v Value) bool {
			return v.Tag == object.TagTable || bindingOf(v) != nil && !isPlainTarget(v)
		}) {
			return codecOf(x.Type()).signature().call(s, x, reflect.Value{}, 0)
		}
		return run(s)
	}}
}

func argument[T any](s *host.Isolate, c *codec, i int) (x T) {
	if c.tryDecode(s.Arg(i), unsafe.Pointer(&x)) {
		return x
	}
	d := newDecoder(s)
	return d.argument(c, i).Interface().(T)
}

// answer returns the result of call.
func answer[T any](s *host.Isolate, c *codec, call func() T) vm.Results {
	var x T
	if !c.mayBeBuilt() {
		x = call()
	} else if err := withReentry(s, func() { x = call() }); err != nil {
		return throw(s, err)
	}
	if c.kind == kindScalar || c.kind == kindString || c.kind == kindPointer {
		return s.Return1(push(s, c, x, made))
	}
	if c.typ == errorType {
		if err, failed := any(x).(error); failed {
			return throw(s, err)
		}
		return 0
	}
	p := new(T)
	*p = x
	return c.answer(s, reflect.ValueOf(p).Elem(), 0)
}

// Func1 is ffi.Func1.
func Func1[A, R any](f func(A) R) any {
	a, r := codecFor[A](), codecFor[R]()
	if f == nil || !direct(a) {
		return f
	}
	run := func(s *host.Isolate) vm.Results {
		x := argument[A](s, a, 1)
		return answer(s, r, func() R { return f(x) })
	}
	return reflectedForTables(f, run).withFastCall(r, func(s *vm.State, args []Value) bool {
		if len(args) == 1 && args[0].Tag == a.word {
			return fastCallResult(s, r, f(fromWord[A](args[0])))
		}
		var x A
		return len(args) == 1 && a.tryDecode(args[0], unsafe.Pointer(&x)) &&
			fastCallResult(s, r, f(x))
	})
}

// Func2 is ffi.Func2.
func Func2[A, B, R any](f func(A, B) R) any {
	a, b, r := codecFor[A](), codecFor[B](), codecFor[R]()
	if f == nil || !direct(a, b) {
		return f
	}
	run := func(s *host.Isolate) vm.Results {
		x, y := argument[A](s, a, 1), argument[B](s, b, 2)
		return answer(s, r, func() R { return f(x, y) })
	}
	return reflectedForTables(f, run).withFastCall(r, func(s *vm.State, args []Value) bool {
		if len(args) == 2 && args[0].Tag == a.word && args[1].Tag == b.word {
			return fastCallResult(s, r, f(fromWord[A](args[0]), fromWord[B](args[1])))
		}
		var x A
		var y B
		return len(args) == 2 && a.tryDecode(args[0], unsafe.Pointer(&x)) && b.tryDecode(args[1], unsafe.Pointer(&y)) &&
			fastCallResult(s, r, f(x, y))
	})
}

// Func3 is ffi.Func3.
func Func3[A, B, C, R any](f func(A, B, C) R) any {
	a, b, c, r := codecFor[A](), codecFor[B](), codecFor[C](), codecFor[R]()
	if f == nil || !direct(a, b, c) {
		return f
	}
	run := func(s *host.Isolate) vm.Results {
		x, y, z := argument[A](s, a, 1), argument[B](s, b, 2), argument[C](s, c, 3)
		return answer(s, r, func() R { return f(x, y, z) })
	}
	return reflectedForTables(f, run).withFastCall(r, func(s *vm.State, args []Value) bool {
		if len(args) == 3 && args[0].Tag == a.word && args[1].Tag == b.word && args[2].Tag == c.word {
			return fastCallResult(s, r, f(fromWord[A](args[0]), fromWord[B](args[1]), fromWord[C](args[2])))
		}
		var x A
		var y B
		var z C
		return len(args) == 3 && a.tryDecode(args[0], unsafe.Pointer(&x)) && b.tryDecode(args[1], unsafe.Pointer(&y)) && c.tryDecode(args[2], unsafe.Pointer(&z)) &&
			fastCallResult(s, r, f(x, y, z))
	})
}
