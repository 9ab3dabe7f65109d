package bind

import (
	"context"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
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

// lockCallee locks the State for the fast path of a call of h. It fails if the State is
// not idle or h is no valid function, and the slow path then deals with that.
func lockCallee(h *host.Handle) (f Value, ok bool) {
	s := h.State
	if h.Stale() || !s.TryLock() {
		return f, false
	}
	if h.Tag == object.TagFunction && s.Has(h) {
		return s.Object(h), true
	}
	s.UnlockIfOpen()
	return f, false
}

// fastCall calls f, whose n arguments are in place, and converts its result.
func fastCall[R any](ctx context.Context, s *host.Isolate, f Value, n int, c *codec) (r R, err error) {
	if err := s.CallLocked(ctx, f, n, 1); err != nil {
		return r, err
	}
	v := s.Results(1)[0]
	if c.tryDecode(v, unsafe.Pointer(&r)) || c == nothingCodec {
		return r, nil
	}
	return whileLocked(ctx, s, func() R { return convertResult[R](s, c, v, true) })
}

// whileLocked returns what get does, for a goroutine that holds the lock.
func whileLocked[R any](ctx context.Context, s *host.Isolate, get func() R) (r R, err error) {
	if err = s.DoLocked(ctx, func() { r = get() }); err != nil {
		return *new(R), err
	}
	return r, nil
}

// callWith is the slow path of a call of h. prepare puts the arguments in place.
func callWith[R any](ctx context.Context, h *host.Handle, c *codec, prepare func() vm.Results) (r R, err error) {
	if err = h.Do(ctx, func(s *host.Isolate, f Value) {
		r = convertResult[R](s, c, vm.First(s.CallPrepared(f, int(prepare()))), true)
	}); err != nil {
		return *new(R), err
	}
	return r, nil
}

func caller1[A, R any](h *host.Handle) func(context.Context, A) (R, error) {
	s, ca, cr := h.State, codecFor[A](), codecFor[R]()
	return func(ctx context.Context, a A) (R, error) {
		if f, ok := lockCallee(h); ok {
			if ca.tryToLua(s, unsafe.Pointer(&a), &s.Results(1)[0]) {
				r, err := fastCall[R](ctx, s, f, 1, cr)
				s.UnlockIfOpen()
				return r, err
			}
			s.UnlockIfOpen()
		}
		return callWith[R](ctx, h, cr, func() vm.Results { return s.Return1(push(s, ca, a, 0)) })
	}
}

// AsFunc2 is ffi.AsFunc2.
func AsFunc2[A, B, R any](v api.Value) (func(context.Context, A, B) (R, error), error) {
	h, err := functionHandle(v)
	if err != nil {
		return nil, err
	}
	s, ca, cb, cr := h.State, codecFor[A](), codecFor[B](), codecFor[R]()
	return func(ctx context.Context, a A, b B) (R, error) {
		if f, ok := lockCallee(h); ok {
			if args := s.Results(2); ca.tryToLua(s, unsafe.Pointer(&a), &args[0]) && cb.tryToLua(s, unsafe.Pointer(&b), &args[1]) {
				r, err := fastCall[R](ctx, s, f, 2, cr)
				s.UnlockIfOpen()
				return r, err
			}
			s.UnlockIfOpen()
		}
		return callWith[R](ctx, h, cr, func() vm.Results { return s.Return(push(s, ca, a, 0), push(s, cb, b, 0)) })
	}, nil
}

// A Caller calls Lua functions of one Go type, in States that are reset after each call.
type Caller[In, Out any] struct {
	in, out *codec
	// plainResult is set if a result of the right type converts without raising an error.
	plainResult bool
}

// NewCaller returns the Caller for a type.
func NewCaller[In, Out any]() Caller[In, Out] {
	in, out := codecFor[In](), codecFor[Out]()
	plain := out == nothingCodec || out.kind == kindScalar || out.kind == kindString && !out.parses || out.kind == kindPointer
	return Caller[In, Out]{in, out, plain}
}

// Argument converts in, or raises an error.
func (c Caller[In, Out]) Argument(s *host.Isolate, in In) Value { return push(s, c.in, in, borrowed) }

// Result converts v, or raises an error.
func (c Caller[In, Out]) Result(s *host.Isolate, v Value) Out {
	return convertResult[Out](s, c.out, v, true)
}

// Call calls the function f in a State that the caller has locked.
//
// Conversions that can raise an error must run inside the VM, so the path is chosen before
// it is entered. The fast path converts outside and enters only for the call. The slow path
// does all three steps in one entry.
func (c Caller[In, Out]) Call(ctx context.Context, s *host.Isolate, f Value, in In) (Out, error) {
	if c.plainResult && c.in.tryToLua(s, unsafe.Pointer(&in), &s.Results(1)[0]) {
		return fastCall[Out](ctx, s, f, 1, c.out)
	}
	return whileLocked(ctx, s, func() Out {
		s.Return1(push(s, c.in, in, borrowed))
		return convertResult[Out](s, c.out, vm.First(s.CallPrepared(f, 1)), true)
	})
}
