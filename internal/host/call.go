package host

import (
	"context"
	"runtime"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Call calls the object of h, which may be nil. pass leaves the arguments as a builtin does its results,
// and take gets the results. Both run inside the State, and may raise errors.
func (h *Handle) Call(ctx context.Context, pass func() vm.Results, take func([]object.Value)) error {
	if done, err := h.CallIfIdle(ctx, pass, take); done {
		return err
	}
	return h.Do(ctx, func(s *Isolate, f object.Value) { take(s.CallPrepared(f, int(pass()))) })
}

// CallIfIdle is the fast path of Call. It does nothing unless h is a valid function and its State is idle.
func (h *Handle) CallIfIdle(ctx context.Context, pass func() vm.Results, take func([]object.Value)) (done bool, err error) {
	if h == nil || h.Tag != object.TagFunction || h.Stale() || !h.State.TryLock() {
		return false, nil
	}
	s := h.State
	if done = s.Has(h); done {
		err = s.CallLocked(ctx, s.Object(h), pass, take)
	}
	s.UnlockIfOpen()
	runtime.KeepAlive(h)
	return done, err
}

// PassAll leaves Go values as the arguments of a call, after any that are given as first.
func (s *Isolate) PassAll(args []any, first ...object.Value) vm.Results {
	var room [8]object.Value
	values := append(room[:0], first...)
	for _, x := range args {
		values = append(values, s.Converter.ToLua(s, x))
	}
	return s.Return(values...)
}

// CallWith calls f with Go values, and returns its results in the transfer area.
func (s *Isolate) CallWith(f object.Value, args []any) []object.Value {
	return s.CallPrepared(f, int(s.PassAll(args)))
}
