// Package host guards a vm.State against its host: it admits one goroutine at a
// time, and hands out handles in place of references. Whatever a host does wrong
// ends here as an error.
package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Errors of use. Package api documents them.
var (
	ErrBusy   = errors.New("state is busy: a Go function can call back only with the context that it was given")
	ErrClosed = errors.New("state is closed")
	ErrHandle = errors.New("invalid handle")
)

// A Binder converts between the host's Go values and Lua values. Package bind implements it.
type Binder interface {
	// ToLua converts x, or raises an error.
	ToLua(s *State, x any) object.Value
	// Error returns f as the error that the host gets.
	Error(ctx context.Context, s *State, f *vm.Failure) error
}

// A State is a vm.State with its gate and its handles. Only the goroutine that has
// passed the gate may touch the rest.
type State struct {
	*vm.State // nil once closed
	Binder    Binder

	shared   atomic.Pointer[vm.State] // for Debuggee
	gate     atomic.Uint64            // a Pass
	lastLoan Pass
	handles
	stored stored
	sharing
	// id stands for the State in contexts, which must not keep it alive.
	id uint64

	image *image // once sealed
	tasks []Task
	// nextTidy is the Allocated bytes from which tidy may do another full collection.
	nextTidy int64

	// Panicked is the error that a Lua function is raising as a panic, through the
	// Go function that called it.
	Panicked error
	// Tallies has the bytes that scripts have added to Go slices and maps, by address.
	Tallies map[uintptr]int64
}

// A Pass is a position of the gate.
type Pass uint64

const (
	idle Pass = iota
	running
	parked // in a Pool
	closed
	// firstLoan and all above it stand for one call of a Go function each, during
	// which the State may be entered again.
	firstLoan
)

var lastID atomic.Uint64

// New returns an idle State.
func New(s *vm.State, b Binder) *State {
	h := &State{State: s, Binder: b, lastLoan: firstLoan, id: lastID.Add(1)}
	s.Host = h
	h.shared.Store(s)
	return h
}

// Of returns the State around s.
func Of(s *vm.State) *State { return s.Host.(*State) }

func (s *State) move(from, to Pass) bool { return s.gate.CompareAndSwap(uint64(from), uint64(to)) }

func (s *State) refusal() error {
	switch Pass(s.gate.Load()) {
	case closed:
		return ErrClosed
	case parked:
		return errParked
	}
	return ErrBusy
}

// Acquire passes the gate in order to run Lua. If a Go function is running, ctx
// must come from it.
func (s *State) Acquire(ctx context.Context) (Pass, error) {
	if s.move(idle, running) {
		return idle, nil
	}
	if c, ok := ctx.Value(s).(*loanContext); ok && s.move(c.loan, running) {
		return c.loan, nil
	}
	return 0, s.refusal()
}

// Borrow passes the gate in order to read or write values, which any Go function
// with a loan may do. It returns the context to use.
func (s *State) Borrow() (Pass, context.Context, error) {
	if p := Pass(s.gate.Load()); (p == idle || p >= firstLoan) && s.move(p, running) {
		return p, s.Context(), nil
	}
	return 0, nil, s.refusal()
}

// Release undoes Acquire or Borrow.
func (s *State) Release(p Pass) { s.gate.Store(uint64(p)) }

// Do runs body, which may call Lua and raise errors.
func (s *State) Do(ctx context.Context, body func()) error {
	p, err := s.Acquire(ctx)
	if err != nil {
		return err
	}
	return s.Finish(ctx, p, body)
}

// Access runs body, which may raise errors but calls no Lua, and reads through no view.
func (s *State) Access(body func()) error { return s.access(false, body) }

func (s *State) access(readsViews bool, body func()) error {
	p, ctx, err := s.Borrow()
	if err != nil {
		return err
	}
	work := func() {
		s.tidy()
		body()
	}
	if readsViews {
		return s.Finish(ctx, p, work)
	}
	return s.guard(p, func() error { return s.enter(ctx, work) })
}

// tidy does the collection that is due, as a host that only reads and writes values
// reaches no safepoint. Finalizers wait until Lua runs.
func (s *State) tidy() {
	limit := s.Limits.Memory
	switch {
	case limit > 0 && max(s.InUse(), s.Heap.Occupied()) > limit && s.Allocated() >= s.nextTidy:
		s.Collect()
		s.nextTidy = s.Allocated() + limit/4
	case s.Overdue() >= 0 && !s.GC.Stopped:
		s.Space.Step()
	}
}

// DoDuring is Do for a call without a context. It may enter an idle State, or one
// that is on the given loan. If panics is set, the caller will panic with the error.
func (s *State) DoDuring(loan Pass, panics bool, body func()) error {
	if loan < firstLoan || !s.move(loan, running) {
		return s.Do(context.Background(), body)
	}
	return s.guard(loan, func() error {
		err := s.run(s.Context(), body)
		if panics {
			s.Panicked = err
		}
		return err
	})
}

// Finish runs body for the goroutine that has passed the gate, and releases p.
func (s *State) Finish(ctx context.Context, p Pass, body func()) error {
	return s.guard(p, func() error { return s.run(ctx, body) })
}

// Idle passes the gate of an idle State, for Call1.
func (s *State) Idle() bool { return s.move(idle, running) }

// Call1 is the short way to call f, a function, with the n values in Results(n), for
// the goroutine that has passed the gate of a State that runs nothing. It returns
// the first result, and the caller is still inside.
func (s *State) Call1(ctx context.Context, f object.Value, n int) (v object.Value, err error) {
	if err := s.lockRefs(ctx); err != nil {
		return v, err
	}
	finished := false
	defer func() {
		if !finished {
			err = s.abandon(recover())
		}
	}()
	s.forgetStored()
	s.dropReleased()
	v, failure := s.EnterCall(ctx, f.Closure(), n)
	if failure != nil {
		err = s.Binder.Error(ctx, s, failure)
	}
	s.unlockRefs()
	finished = true
	return v, err
}

// Within is Do for a goroutine that has passed the gate, and stays inside.
func (s *State) Within(ctx context.Context, body func()) error { return s.Finish(ctx, running, body) }

// Leave makes the State idle again, unless it has been closed.
func (s *State) Leave() {
	if !s.Closed() {
		s.Release(idle)
	}
}

// guard does work and releases p. If a Go function in it ends its goroutine, it
// closes the State instead.
func (s *State) guard(p Pass, work func() error) (err error) {
	finished := false
	defer func() {
		if !finished {
			err = s.abandon(recover())
		}
	}()
	err = work()
	finished = true
	s.Release(p)
	return err
}

// abandon closes a State whose call did not return. r is what recover did.
func (s *State) abandon(r any) error {
	for _, t := range s.tasks {
		t.Cancel()
	}
	s.releaseRefs()
	if s.Release(closed); r != nil && r != (vm.Abandoned{}) {
		panic(r)
	}
	return errExited
}

var errExited = fmt.Errorf("%w: a Go function called runtime.Goexit", ErrClosed)

// run is enter under the locks of the State's Refs.
func (s *State) run(ctx context.Context, body func()) error {
	if s.locking {
		return s.enter(ctx, body)
	}
	if err := s.lockRefs(ctx); err != nil {
		return err
	}
	err := s.enter(ctx, body)
	s.unlockRefs()
	return err
}

func (s *State) enter(ctx context.Context, body func()) error {
	if !s.Entered() {
		s.forgetStored()
		s.dropReleased()
	}
	f := s.Enter(ctx, body)
	if f == nil {
		return nil
	}
	err := s.Binder.Error(ctx, s, f)
	if s.Entered() && !f.Fatal {
		s.Remember(f.Value, err) // for the Go function to pass on
	}
	return err
}

// Fail raises an error of the host's own. It does not return.
func (s *State) Fail(err error) { s.RaiseCause(s.NewString(err.Error()), err) }

// A loanContext is the context of one call of a Go function.
type loanContext struct {
	context.Context
	state uint64 // its id
	loan  Pass
}

func (c *loanContext) Value(key any) any {
	if s, ok := key.(*State); ok && s.id == c.state {
		return c
	}
	return c.Context.Value(key)
}

// NextLoan returns the Pass that the next Lend will.
func (s *State) NextLoan() Pass { return s.lastLoan + 1 }

// LoanContext returns the context that passes the gate during the loan p.
func (s *State) LoanContext(p Pass) context.Context {
	ctx := s.Context()
	if lent := s.LendLocks(); lent != nil {
		s.endLoans(p) // of a call that failed in its arguments
		ctx, s.lent = lent, append(s.lent, lentLocks{p, lent})
	}
	return &loanContext{ctx, s.id, p}
}

// Lend opens the gate for the Go function about to run. The caller must defer Reclaim.
func (s *State) Lend() Pass {
	s.FlushStdout()
	s.lastLoan++
	p := s.lastLoan
	s.Release(p)
	return p
}

// Reclaim ends a loan. It waits for any goroutine that the function left inside.
func (s *State) Reclaim(p Pass) {
	for !s.move(p, running) {
		if Pass(s.gate.Load()) == closed && s.move(closed, running) {
			panic(vm.Abandoned{})
		}
		time.Sleep(50 * time.Microsecond)
	}
	s.endLoans(p)
}

// Shut closes s, after running last in it. It does nothing to a closed State.
func (s *State) Shut(ctx context.Context, last, after func()) error {
	if !s.move(idle, running) {
		if err := s.refusal(); err != ErrClosed {
			return err
		}
		return nil
	}
	return s.guard(closed, func() error {
		err := s.run(ctx, last)
		s.stopTasks(0)
		after()
		s.State, s.image, s.refs = nil, nil, nil
		s.shared.Store(nil)
		return err
	})
}

// A Task is a goroutine that works for a State.
type Task interface {
	Done() bool
	// Cancel asks it to end. Stop also waits for that.
	Cancel()
	Stop(*State)
}

// Track has t stopped when s is closed or reset.
func (s *State) Track(t Task) {
	if kept := s.sealedTasks(); len(s.tasks) == cap(s.tasks) {
		s.tasks = s.tasks[:kept+len(slices.DeleteFunc(s.tasks[kept:], Task.Done))]
		s.tasks = slices.Grow(s.tasks, len(s.tasks))
	}
	s.tasks = append(s.tasks, t)
}

func (s *State) stopTasks(from int) {
	for _, t := range s.tasks[from:] {
		if !t.Done() && s.refs != nil {
			// Its deferred calls may use the data behind a Ref.
			_ = s.refs.Acquire(context.Background()) // only a context makes it fail
		}
		t.Stop(s)
	}
	s.releaseRefs()
	s.tasks = slices.Delete(s.tasks, from, len(s.tasks))
}
