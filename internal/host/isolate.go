// Package host stands between a vm.State and the program that embeds it. It admits one
// goroutine at a time (lock.go), and hands out handles in place of references
// (handle.go). Whatever a host does wrong ends here as an error.
package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Errors of use. Package api documents them.
var (
	ErrBusy   = errors.New("state is busy: a Go function can call back only with the context that it was given")
	ErrClosed = errors.New("state is closed")
	ErrHandle = errors.New("invalid handle")
)

// A Converter converts between the host's Go values and Lua values. Package bind implements it.
type Converter interface {
	// ToLua converts x, or raises an error.
	ToLua(s *Isolate, x any) object.Value
	// Error returns f as the error that the host gets.
	Error(ctx context.Context, s *Isolate, f *vm.Failure) error
	// NoteFullCollection is that of vm.Host.
	NoteFullCollection(s *Isolate)
}

// An Isolate is a vm.State with a lock and a handle table, as V8 uses the word. Only the
// goroutine that holds the lock may touch the rest.
type Isolate struct {
	*vm.State // nil once closed
	Converter Converter

	shared    atomic.Pointer[vm.State] // for Debuggee
	lock      atomic.Uint64            // a Token
	lastToken Token
	handles
	stored stored
	sharing
	// id stands for the State in contexts, which must not keep it alive.
	id uint64

	snapshot *snapshot // of a State in a Pool
	tasks    []Task
	entries  int // from the host, up to fewEntries
	// nextFullCollection is the Allocated bytes from which collectIfDue may do another.
	nextFullCollection int64

	// Data is the host's own. A reset puts back what set-up left.
	Data any
	// Panicked is the error that a Lua function is raising as a panic, through the
	// Go function that called it.
	Panicked error
	// GrownBytes has the bytes that scripts have added to Go slices and maps, by address.
	GrownBytes map[uintptr]int64
}

var lastID atomic.Uint64

// New returns an idle Isolate.
func New(s *vm.State, b Converter) *Isolate {
	h := &Isolate{State: s, Converter: b, lastToken: firstToken, id: lastID.Add(1)}
	s.Host = h
	h.shared.Store(s)
	return h
}

// Of returns the Isolate around s.
func Of(s *vm.State) *Isolate { return s.Host.(*Isolate) }

// Do runs body, which may call Lua and raise errors.
func (s *Isolate) Do(ctx context.Context, body func()) error {
	p, err := s.lockToRun(ctx)
	if err != nil {
		return err
	}
	return s.runAndUnlock(ctx, p, body)
}

// Access runs body, which may raise errors but calls no Lua, and reads through no view.
func (s *Isolate) Access(body func()) error { return s.access(false, body) }

func (s *Isolate) access(readsViews bool, body func()) error {
	p, ctx, err := s.LockForAccess()
	if err != nil {
		return err
	}
	work := func() {
		s.collectIfDue()
		body()
	}
	if readsViews {
		return s.runAndUnlock(ctx, p, work)
	}
	return s.unlockAfter(p, func() error { return s.enter(ctx, work) })
}

// collectIfDue does the collection that is due, as a host that only reads and writes values
// reaches no safepoint. Finalizers wait until Lua runs.
func (s *Isolate) collectIfDue() {
	limit := s.Limits.Memory
	switch {
	case limit > 0 && max(s.InUse(), s.Heap.Occupied()) > limit && s.Allocated() >= s.nextFullCollection:
		s.Collect()
		s.nextFullCollection = s.Allocated() + limit/4
	case s.Overdue() >= 0 && !s.GC.Stopped:
		s.Space.Step()
	}
}

// DoWithToken is Do for a call without a context. It may enter an idle State, or one
// whose lock holds token. If panics is set, the caller will panic with the error.
func (s *Isolate) DoWithToken(token Token, panics bool, body func()) error {
	if token < firstToken || !s.swapLock(token, running) {
		return s.Do(context.Background(), body)
	}
	return s.unlockAfter(token, func() error {
		err := s.run(s.Context(), body)
		if panics {
			s.Panicked = err
		}
		return err
	})
}

// runAndUnlock runs body for the goroutine that holds the lock, and unlocks to p.
func (s *Isolate) runAndUnlock(ctx context.Context, p Token, body func()) error {
	return s.unlockAfter(p, func() error { return s.run(ctx, body) })
}

// CallLocked is the fast path of a call of f, a function, for the goroutine that holds the lock of a
// State that runs nothing. It leaves the State locked. See vm.State.TryCall for pass and take.
func (s *Isolate) CallLocked(ctx context.Context, f object.Value, pass func() vm.Results, take func([]object.Value)) error {
	if err := s.lockRefs(ctx); err != nil {
		return err
	}
	s.forgetStored()
	s.dropReleased()
	state := s.State
	if state.TryCall(ctx, f.Closure(), pass, take) {
		s.unlockRefs()
		return nil
	} else if state.IsAbandoned() {
		return errExited
	}
	return s.unlockAfter(running, func() (err error) {
		if failure := s.FinishCall(take); failure != nil {
			err = s.Converter.Error(ctx, s, failure)
		}
		s.unlockRefs()
		return err
	})
}

// DoLocked is Do for a goroutine that holds the lock, and keeps it.
func (s *Isolate) DoLocked(ctx context.Context, body func()) error {
	return s.runAndUnlock(ctx, running, body)
}

// unlockAfter does work and unlocks to p. If a Go function in it ends its goroutine, it
// closes the State instead.
func (s *Isolate) unlockAfter(p Token, work func() error) (err error) {
	finished := false
	defer func() {
		if !finished {
			r := recover()
			if s.Abandon(); r != nil && r != (vm.Abandoned{}) {
				panic(r)
			}
			err = errExited
		}
	}()
	err = work()
	finished = true
	s.Unlock(p)
	return err
}

// Abandon implements vm.Host.
func (s *Isolate) Abandon() {
	for _, t := range s.tasks {
		t.Cancel()
	}
	s.releaseRefs()
	s.Unlock(closed)
}

var errExited = fmt.Errorf("%w: a Go function called runtime.Goexit", ErrClosed)

// run is enter under the locks of the State's Refs.
func (s *Isolate) run(ctx context.Context, body func()) error {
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

const fewEntries = 8

func (s *Isolate) enter(ctx context.Context, body func()) error {
	if !s.Entered() {
		s.forgetStored()
		s.dropReleased()
	}
	f := s.Enter(ctx, body)
	if f == nil {
		// Many States are entered only to be set up and to run one script.
		if s.entries < fewEntries && !s.Entered() {
			s.entries++
			s.ReleaseTransfer()
		}
		return nil
	}
	err := s.Converter.Error(ctx, s, f)
	if s.Entered() && !f.Fatal {
		s.Remember(f.Value, err) // for the Go function to pass on
	}
	return err
}

// Fail raises an error of the host's own. It does not return.
func (s *Isolate) Fail(err error) { s.RaiseCause(s.NewString(err.Error()), err) }

// Shutdown runs last in s, calls after while the vm.State is still there, and closes s.
// It does nothing to a closed State.
func (s *Isolate) Shutdown(ctx context.Context, last, after func()) error {
	if !s.swapLock(idle, running) {
		if err := s.lockError(); err != ErrClosed {
			return err
		}
		return nil
	}
	return s.unlockAfter(closed, func() error {
		err := s.run(ctx, last)
		s.stopTasks(0)
		after()
		s.Free()
		s.State, s.snapshot, s.refs = nil, nil, nil
		s.shared.Store(nil)
		return err
	})
}

// A Task is a goroutine that works for a State.
type Task interface {
	Done() bool
	// Cancel asks it to end. Stop also waits for that.
	Cancel()
	Stop(*Isolate)
}

// Track has t stopped when s is closed or reset.
func (s *Isolate) Track(t Task) {
	if kept := s.setupTasks(); len(s.tasks) == cap(s.tasks) {
		s.tasks = s.tasks[:kept+len(slices.DeleteFunc(s.tasks[kept:], Task.Done))]
		s.tasks = slices.Grow(s.tasks, len(s.tasks))
	}
	s.tasks = append(s.tasks, t)
}

func (s *Isolate) stopTasks(from int) {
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
