package host

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	errForeign  = fmt.Errorf("%w: it belongs to another State", ErrHandle)
	errReleased = fmt.Errorf("%w: it was released", ErrHandle)
	errStale    = fmt.Errorf("%w: its Pool has reset the State", ErrHandle)
	errParked   = fmt.Errorf("%w: the State has gone back to its Pool", ErrHandle)
	// ErrZero is the error of a Table, Function or Coroutine that no State made.
	ErrZero = fmt.Errorf("%w: it is the zero value", ErrHandle)
)

// A Handle keeps an object alive.
type Handle struct {
	Tag   object.Tag
	State *State
	Err   error
	ticket
	released atomic.Bool
	cleanup  runtime.Cleanup
}

// A ticket names one use of an anchor. It does not refer to the State, so a
// cleanup can hold it.
type ticket struct {
	anchor vm.Anchor
	serial uint64
	bin    *bin
}

// A bin collects the tickets of dead handles from any goroutine.
type bin struct {
	full    atomic.Bool
	mu      sync.Mutex
	tickets []ticket
}

func (t ticket) discard() {
	t.bin.mu.Lock()
	defer t.bin.mu.Unlock()
	t.bin.tickets = append(t.bin.tickets, t)
	t.bin.full.Store(true)
}

// A slot says which handle has an anchor. It is zero if none does.
type slot struct {
	serial uint64
	handle weak.Pointer[Handle]
}

type handles struct {
	slots []slot // by anchor
	// Serial counts the handles ever made.
	Serial uint64
	// sealed is the Serial of the last handle that set-up made.
	sealed uint64
	// resetAt is the Serial at the last reset, for any goroutine.
	resetAt atomic.Uint64
	bin     *bin
	// searched is the Serial at the last FreeHandles, and nextSearch the allocated
	// and stored bytes from which another is worth its cost.
	searched   uint64
	nextSearch int64
}

// HandleSize is about what a handle and its cleanup take of Go's memory.
const HandleSize = 192

// NewHandle returns a handle of v.
func (s *State) NewHandle(v object.Value) *Handle {
	if s.bin == nil {
		s.bin = new(bin)
	}
	s.dropReleased()
	s.Charge(HandleSize)
	s.Serial++
	h := &Handle{Tag: v.Tag, State: s, ticket: ticket{s.Anchor(v), s.Serial, s.bin}}
	for int(h.anchor) >= len(s.slots) {
		s.slots = append(s.slots, slot{})
	}
	s.slots[h.anchor] = slot{h.serial, weak.Make(h)}
	h.cleanup = runtime.AddCleanup(h, ticket.discard, h.ticket)
	return h
}

// Release lets go of h's object. Any goroutine may call it.
func (h *Handle) Release() {
	if h != nil && h.State != nil && !h.released.Swap(true) {
		h.cleanup.Stop()
		h.discard()
	}
}

func (s *State) dropReleased() {
	if s.bin != nil && s.bin.full.Load() {
		s.emptyBin()
	}
}

func (s *State) emptyBin() {
	s.bin.mu.Lock()
	defer s.bin.mu.Unlock()
	for _, t := range s.bin.tickets {
		if s.holds(t) && t.serial > s.sealed {
			s.slots[t.anchor] = slot{}
			s.Unanchor(t.anchor)
		}
	}
	s.bin.tickets = s.bin.tickets[:0]
	s.bin.full.Store(false)
}

func (s *State) holds(t ticket) bool {
	return int(t.anchor) < len(s.slots) && s.slots[t.anchor].serial == t.serial
}

// Has reports whether h is a valid handle of s.
func (s *State) Has(h *Handle) bool { return h.State == s && !h.released.Load() && s.holds(h.ticket) }

// Object returns the object of a valid handle.
func (s *State) Object(h *Handle) object.Value { return s.Anchored(h.anchor) }

// Resolve returns the object of h, or raises an error.
func (s *State) Resolve(h *Handle) object.Value {
	if !s.Has(h) {
		s.Fail(s.whyInvalid(h))
	}
	return s.Anchored(h.anchor)
}

func (s *State) whyInvalid(h *Handle) error {
	switch {
	case h.Err != nil:
		return h.Err
	case h.State != s:
		return errForeign
	case h.released.Load():
		return errReleased
	}
	return errStale
}

// Access is State.Access for the object of h, which may be nil.
func (h *Handle) Access(body func(s *State, v object.Value)) error { return h.access(false, body) }

// Read is Access for a body that may read through views.
func (h *Handle) Read(body func(s *State, v object.Value)) error { return h.access(true, body) }

func (h *Handle) access(readsViews bool, body func(s *State, v object.Value)) error {
	if err := h.Check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(h) // or its cleanup could let go of the object under body
	return h.State.access(readsViews, func() { body(h.State, h.State.Resolve(h)) })
}

// Do is State.Do for the object of h, which may be nil.
func (h *Handle) Do(ctx context.Context, body func(s *State, v object.Value)) error {
	if err := h.Check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(h)
	return h.State.Do(ctx, func() { body(h.State, h.State.Resolve(h)) })
}

// Check returns what is known to be wrong with h, which may be nil, without passing
// the gate. A handle that has outlived its call of a Pool must not pass it, or the
// next borrower would find the State busy.
func (h *Handle) Check() error {
	switch {
	case h == nil:
		return ErrZero
	case h.Err == nil && h.Stale():
		return errStale
	}
	return h.Err
}

// Stale reports whether a Pool has reset the State since it made h.
func (h *Handle) Stale() bool { return h.serial <= h.State.resetAt.Load() && h.serial > h.State.sealed }

// CallWith calls f with Go values, and returns its results in the transfer area.
func (s *State) CallWith(f object.Value, args []any) []object.Value {
	values := make([]object.Value, len(args))
	for i, x := range args {
		values[i] = s.Binder.ToLua(s, x)
	}
	return s.Call(f, values...)
}
