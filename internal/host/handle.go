package host

import (
	"context"
	"fmt"
	"runtime"
	"strings"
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

// A Value is a Lua value as a host holds it: a copy of a scalar or a string, or a
// handle. It is four words, the most that Go keeps in registers.
type Value struct {
	Bits uint64 // of a number
	Text string
	// Ref is the handle. A copy has one without a State, for its Tag, and nil has none.
	Ref *Handle
}

var copies = func() (refs [object.TagString + 1]*Handle) {
	for tag := object.TagFalse; tag <= object.TagString; tag++ {
		refs[tag] = &Handle{Tag: tag}
	}
	return refs
}()

// Scalar returns the Value of nil, a boolean or a number.
func Scalar(v object.Value) Value { return Value{Bits: v.Bits, Ref: copies[v.Tag]} }

// String returns the Value of a string.
func String(text string) Value { return Value{Text: text, Ref: copies[object.TagString]} }

// Invalid returns the Value that stands for a failure to get one.
func Invalid(err error) Value { return Value{Ref: &Handle{Tag: object.TagDead, Err: err}} }

// Tag returns the type of v, or TagDead if it is Invalid.
func (v Value) Tag() object.Tag {
	if v.Ref == nil {
		return object.TagNil
	}
	return v.Ref.Tag
}

// IsCopy reports whether v is neither a handle nor Invalid.
func (v Value) IsCopy() bool {
	return v.Ref == nil || v.Ref.State == nil && v.Ref.Tag != object.TagDead
}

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

// Export returns v for the host. s may be nil unless v needs a handle.
func (s *State) Export(v object.Value) Value {
	switch {
	case v.Tag <= object.TagFloat:
		return Scalar(v)
	case v.Tag == object.TagString:
		return String(strings.Clone(v.Str().Text()))
	}
	return Value{Ref: s.NewHandle(v)}
}

// ExportAll appends the Export of each value of list to values.
func (s *State) ExportAll(values []Value, list []object.Value) []Value {
	size := int64(0)
	for _, v := range list {
		if v.Tag <= object.TagFloat {
			values = append(values, Scalar(v))
			continue
		}
		// A list may hold one long string many times.
		if size += HandleSize; v.Tag == object.TagString {
			size += int64(v.Str().Len)
		}
		s.Reserve(size)
		values = append(values, s.Export(v))
	}
	return values
}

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

// Import returns v as a value of s, or raises an error.
func (s *State) Import(v Value) object.Value {
	switch {
	case !v.IsCopy():
		return s.Resolve(v.Ref)
	case v.Tag() == object.TagString:
		return s.NewString(v.Text)
	}
	return object.Value{Bits: v.Bits, Tag: v.Tag()}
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
