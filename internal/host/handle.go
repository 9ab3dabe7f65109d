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

// The handle table. Go's collector does not scan a State's heap, and the State's does not
// scan Go's, so the host never holds the address of an object. It holds a Handle, which
// names an anchor: an entry in the VM's table of roots. Anchors are reused, so each handle
// also has a serial number, and is valid while the slot of its anchor has the same one.
//
//	t := st.NewTable()   anchor 3, serial 8; slots[3].serial = 8
//	t.Value().Release()  {3, 8} goes in the release queue
//	u := st.NewTable()   drains the queue, which frees anchor 3; slots[3].serial = 9
//	t.Len()              ErrHandle, although anchor 3 is in use again
//
// Release, and the cleanup of a handle that the host has dropped, may run on any goroutine
// while a script does. So they only queue the handle, and the holder of the lock frees the
// anchor later. A Pool's reset cuts the table back to its length after set-up, which
// invalidates all newer handles without visiting them.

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
	State *Isolate
	Err   error
	handleID
	released atomic.Bool
	cleanup  runtime.Cleanup
}

// A handleID names one use of an anchor. It does not refer to the State, so a
// cleanup can hold it.
type handleID struct {
	anchor vm.Anchor
	serial uint64
	queue  *releaseQueue
}

// A releaseQueue collects the ids of dead handles from any goroutine.
type releaseQueue struct {
	full atomic.Bool
	mu   sync.Mutex
	ids  []handleID
}

func (id handleID) enqueue() {
	id.queue.mu.Lock()
	defer id.queue.mu.Unlock()
	id.queue.ids = append(id.queue.ids, id)
	id.queue.full.Store(true)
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
	// setupSerial is the Serial of the last handle that set-up made.
	setupSerial uint64
	// resetAt is the Serial at the last reset, for any goroutine.
	resetAt atomic.Uint64
	queue   *releaseQueue
	// searched is the Serial at the last FreeHandles, and nextSearch the allocated
	// and stored bytes from which another is worth its cost.
	searched   uint64
	nextSearch int64
}

// HandleSize is about what a handle and its cleanup take of Go's memory.
const HandleSize = 192

// NewHandle returns a handle of v.
func (s *Isolate) NewHandle(v object.Value) *Handle {
	if s.queue == nil {
		s.queue = new(releaseQueue)
	}
	s.dropReleased()
	s.Charge(HandleSize)
	s.Serial++
	h := &Handle{Tag: v.Tag, State: s, handleID: handleID{s.Anchor(v), s.Serial, s.queue}}
	for int(h.anchor) >= len(s.slots) {
		s.slots = append(s.slots, slot{})
	}
	s.slots[h.anchor] = slot{h.serial, weak.Make(h)}
	h.cleanup = runtime.AddCleanup(h, handleID.enqueue, h.handleID)
	return h
}

// Release lets go of h's object. Any goroutine may call it.
func (h *Handle) Release() {
	if h != nil && h.State != nil && !h.released.Swap(true) {
		h.cleanup.Stop()
		h.enqueue()
	}
}

func (s *Isolate) dropReleased() {
	if s.queue != nil && s.queue.full.Load() {
		s.drainReleased()
	}
}

func (s *Isolate) drainReleased() {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	for _, id := range s.queue.ids {
		if s.holds(id) && id.serial > s.setupSerial {
			s.slots[id.anchor] = slot{}
			s.Unanchor(id.anchor)
		}
	}
	s.queue.ids = s.queue.ids[:0]
	s.queue.full.Store(false)
}

func (s *Isolate) holds(id handleID) bool {
	return int(id.anchor) < len(s.slots) && s.slots[id.anchor].serial == id.serial
}

// Has reports whether h is a valid handle of s.
func (s *Isolate) Has(h *Handle) bool {
	return h.State == s && !h.released.Load() && s.holds(h.handleID)
}

// Object returns the object of a valid handle.
func (s *Isolate) Object(h *Handle) object.Value { return s.Anchored(h.anchor) }

// Resolve returns the object of h, or raises an error.
func (s *Isolate) Resolve(h *Handle) object.Value {
	if !s.Has(h) {
		s.Fail(s.whyInvalid(h))
	}
	return s.Anchored(h.anchor)
}

func (s *Isolate) whyInvalid(h *Handle) error {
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

// Access is Isolate.Access for the object of h, which may be nil.
func (h *Handle) Access(body func(s *Isolate, v object.Value)) error { return h.access(false, body) }

// Read is Access for a body that may read through views.
func (h *Handle) Read(body func(s *Isolate, v object.Value)) error { return h.access(true, body) }

func (h *Handle) access(readsViews bool, body func(s *Isolate, v object.Value)) error {
	if err := h.Check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(h) // or its cleanup could let go of the object under body
	return h.State.access(readsViews, func() { body(h.State, h.State.Resolve(h)) })
}

// Do is Isolate.Do for the object of h, which may be nil.
func (h *Handle) Do(ctx context.Context, body func(s *Isolate, v object.Value)) error {
	if err := h.Check(); err != nil {
		return err
	}
	defer runtime.KeepAlive(h)
	return h.State.Do(ctx, func() { body(h.State, h.State.Resolve(h)) })
}

// Check returns what is known to be wrong with h, which may be nil, without taking
// the lock. A handle that has outlived its call of a Pool must not take it, or the
// next user would find the State busy.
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
func (h *Handle) Stale() bool {
	return h.serial <= h.State.resetAt.Load() && h.serial > h.State.setupSerial
}
