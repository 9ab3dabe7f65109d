package api

import (
	"context"
	"fmt"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Coroutine is a handle of a Lua coroutine.
type Coroutine host.HandleRef

func (c Coroutine) handle() *host.Handle { return host.HandleRef(c).Handle() }

// Coroutine returns v as a Coroutine. If it is none, each method of the result says so in its error.
func (v Value) Coroutine() Coroutine { return Coroutine(v.handle(KindCoroutine).Ref()) }

// Value returns c as a Value, which shares its handle.
func (c Coroutine) Value() Value { return Value(c.handle().Value()) }

// A Status says why a coroutine has stopped running.
type Status uint8

const (
	// Done is a coroutine that has returned. It also comes with every error.
	Done Status = iota
	// Yielded is one that has called coroutine.yield, or a Go function that yields.
	Yielded
	// Paused is one that has spent the steps that ResumeFor gave it.
	Paused
)

// String returns "done", "yielded" or "paused".
func (s Status) String() string {
	if s > Paused {
		return fmt.Sprintf("Status(%d)", uint8(s))
	}
	return [...]string{"done", "yielded", "paused"}[s]
}

// Resume runs c until it yields or ends, and returns what it yielded or returned.
// done reports whether it has returned. If it fails, the error is an [*Error] with
// the coroutine's traceback, and c is dead. If c is paused it goes on, and args are not used.
func (c Coroutine) Resume(ctx context.Context, args ...any) (results []Value, done bool, err error) {
	var status Status
	if err = c.handle().Do(ctx, func(s *host.Isolate, co object.Value) { results, status = c.resume(s, co.Thread(), args) }); err != nil {
		return nil, false, err
	}
	return results, status == Done, nil
}

// ResumeFor is Resume with a budget of steps, which must be 1 or more. When that is spent it
// returns [Paused] and no results. The next Resume or ResumeFor goes on from there, and does
// not use its args, as the script is waiting for none. The State can serve other calls meanwhile.
//
// The pause falls on the same step in every tier, also inside pcall, a metamethod or a
// coroutine that c has resumed. Go code cannot be paused. So in a builtin, or in Lua that Go has
// called, as table.sort does, c overdraws until that returns. Limits.Steps and ctx still end it.
func (c Coroutine) ResumeFor(ctx context.Context, steps int64, args ...any) (results []Value, status Status, err error) {
	if steps < 1 {
		return nil, Done, fmt.Errorf("the budget of ResumeFor is %d steps, want 1 or more", steps)
	}
	if err = c.handle().Do(ctx, func(s *host.Isolate, co object.Value) {
		s.WithBudget(co.Thread(), steps, func() { results, status = c.resume(s, co.Thread(), args) })
	}); err != nil {
		return nil, Done, err
	}
	return results, status, nil
}

func (c Coroutine) resume(s *host.Isolate, t *object.Thread, args []any) ([]Value, Status) {
	var list []object.Value
	if t.Paused != 0 {
		list = s.Call(vm.Unpause.Value(), t.Value())
	} else {
		list = s.CallPrepared(vm.Resume.Value(), int(s.PassAll(args, t.Value())))
	}
	switch {
	case !list[0].Truthy():
		s.RaiseFrom(t, list[1])
	case t.Paused != 0:
		return nil, Paused
	case t.Status != object.Finished:
		return exportAll(s, list[1:]), Yielded
	}
	return exportAll(s, list[1:]), Done
}

// Close ends c and closes its pending <close> variables, as coroutine.close does.
// It returns the error that ended c, or that of a __close. If c is paused, it first
// closes the coroutines that c was waiting for.
func (c Coroutine) Close(ctx context.Context) error {
	return c.handle().Do(ctx, func(s *host.Isolate, co object.Value) {
		s.CheckCloseable(co.Thread())
		if err, failed := s.CloseThread(co.Thread()); failed {
			s.Raise(err)
		}
	})
}
