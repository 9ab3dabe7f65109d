package bind

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A callee is a Lua function that Go code holds.
type callee struct {
	*host.Handle
	// token is the re-entry token of the Go function that it was passed to, or 0. Until
	// that function returns, a call needs no context.
	token host.Token
}

// as returns a Go function of the type c that calls f.
func (f callee) as(c *codec) reflect.Value {
	sig := c.signature()
	if sig.registers != nil {
		made := sig.registers.MakeFunc(newDirectCallee(f, sig).run)
		return c.valueAt(unsafe.Pointer(&made))
	}
	return reflect.MakeFunc(c.typ, func(in []reflect.Value) []reflect.Value {
		out := make([]reflect.Value, len(sig.results), len(sig.results)+1)
		err := f.call(sig, in, out)
		if err != nil && !sig.canFail {
			panic(err)
		}
		for i, c := range sig.results {
			if err != nil {
				out[i] = reflect.Zero(c.typ)
			}
		}
		if sig.canFail {
			out = append(out, reflect.ValueOf(&err).Elem())
		}
		return out
	})
}

func (f callee) call(sig *signature, in, out []reflect.Value) error {
	if err := f.Check(); err != nil {
		return err
	}
	s := f.State
	body := func() {
		callee, n := s.Resolve(f.Handle), 0
		add := func(c *codec, x reflect.Value) {
			v := c.copyToLua(s, x, 0)
			s.Results(n + 1)[n] = v
			n++
		}
		for i, c := range sig.params {
			add(c, in[i])
		}
		for i := 0; sig.variadic != nil && i < in[len(in)-1].Len(); i++ {
			add(sig.variadic, in[len(in)-1].Index(i))
		}
		results, d := s.CallPrepared(callee, n), newDecoder(s)
		for i, c := range sig.results {
			x := reflect.New(c.typ)
			if m := d.decode(c, vm.First(results[min(i, len(results)):]), x.UnsafePointer()); m != nil {
				s.Fail(m)
			}
			out[i] = x.Elem()
		}
	}
	if sig.takesContext {
		ctx := in[0].Interface().(context.Context)
		in = in[1:]
		return s.Do(ctx, body)
	}
	return s.DoWithToken(f.token, !sig.canFail, body)
}

// functionHandle returns a handle of its own for the function v.
func functionHandle(v api.Value) (*host.Handle, error) {
	f, err := As[api.Function](v)
	return host.HandleRef(f).Handle(), err
}

// AsFunc1 is ffi.AsFunc1.
func AsFunc1[A, R any](v api.Value) (func(context.Context, A) (R, error), error) {
	h, err := functionHandle(v)
	if err != nil {
		return nil, err
	}
	return caller1[A, R](h), nil
}

// firstAs converts the first of the results, or raises an error.
func firstAs[R any](s *host.Isolate, c *codec, results []Value) R {
	return convertResult[R](s, c, vm.First(results), true)
}

// orZero returns r, unless the call has failed after all.
func orZero[R any](r R, err error) (R, error) {
	if err != nil {
		return *new(R), err
	}
	return r, nil
}

func caller1[A, R any](h *host.Handle) func(context.Context, A) (R, error) {
	s, ca, cr := h.State, codecFor[A](), codecFor[R]()
	return func(ctx context.Context, a A) (r R, err error) {
		err = h.Call(ctx, func() vm.Results { return s.Return1(push(s, ca, a, 0)) }, func(list []Value) { r = firstAs[R](s, cr, list) })
		return orZero(r, err)
	}
}

// AsFunc2 is ffi.AsFunc2.
func AsFunc2[A, B, R any](v api.Value) (func(context.Context, A, B) (R, error), error) {
	h, err := functionHandle(v)
	if err != nil {
		return nil, err
	}
	s, ca, cb, cr := h.State, codecFor[A](), codecFor[B](), codecFor[R]()
	return func(ctx context.Context, a A, b B) (r R, err error) {
		err = h.Call(ctx, func() vm.Results { return s.Return(push(s, ca, a, 0), push(s, cb, b, 0)) }, func(list []Value) { r = firstAs[R](s, cr, list) })
		return orZero(r, err)
	}, nil
}

// A Caller calls Lua functions of one Go type, in States that are reset after each call.
type Caller[In, Out any] struct{ in, out *codec }

// NewCaller returns the Caller for a type.
func NewCaller[In, Out any]() Caller[In, Out] {
	return Caller[In, Out]{codecFor[In](), codecFor[Out]()}
}

// Argument converts in, or raises an error.
func (c Caller[In, Out]) Argument(s *host.Isolate, in In) Value { return push(s, c.in, in, borrowed) }

// Result converts v, or raises an error.
func (c Caller[In, Out]) Result(s *host.Isolate, v Value) Out {
	return convertResult[Out](s, c.out, v, true)
}

// Call calls the function f in a State that the caller has locked.
func (c Caller[In, Out]) Call(ctx context.Context, s *host.Isolate, f Value, in In) (out Out, err error) {
	err = s.CallLocked(ctx, f, func() vm.Results { return s.Return1(c.Argument(s, in)) }, func(list []Value) { out = firstAs[Out](s, c.out, list) })
	return orZero(out, err)
}
