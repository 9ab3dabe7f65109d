package locks

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

// A Set has the locks of the data that one State can reach, and holds all or none.
// One goroutine uses it at a time. Go's collector frees a Set that is dropped.
//
// A Set keeps its data alive, or other data could get the same address and wait for
// no reason. But one call may make millions of objects and drop them. So only the
// newest are pinned, and the others leave the Set when Go has collected them.
type Set struct {
	*opened
	// holder is the goroutine that the locks are held for, or 0.
	holder            goroutine.ID
	pins, lastingPins []unsafe.Pointer
	serial            uint64
	order             []*Lock // of the last Acquire
}

// opened is the part of a Set that cleanups use. It does not lead to any data, which
// might lead back to the Set.
type opened struct {
	lasting []*Lock // since TakeSnapshot, by address
	recent  map[uintptr]member

	mu        sync.Mutex
	collected []member
}

type member struct {
	lock    *Lock
	address uintptr
	serial  uint64 // of its last Add
}

const maxPins = 256

// NewSet returns an empty Set.
func NewSet() *Set {
	s := &Set{opened: &opened{recent: map[uintptr]member{}}}
	runtime.AddCleanup(s, (*opened).close, s.opened)
	return s
}

func (o *opened) close() {
	for _, l := range o.lasting {
		l.Close()
	}
	for _, m := range o.recent {
		m.lock.Close()
	}
}

func byAddress(l *Lock, address uintptr) int { return cmp.Compare(l.key.Address, address) }

// Holder returns the goroutine that the locks are held for, or 0.
func (s *Set) Holder() goroutine.ID { return s.holder }

// Add adds the lock of the data at p. If s is held, it waits for that lock too.
func (s *Set) Add(ctx context.Context, p unsafe.Pointer) error {
	address := uintptr(p)
	if _, found := slices.BinarySearchFunc(s.lasting, address, byAddress); found || slices.Contains(s.pins, p) {
		return nil
	}
	if len(s.pins) == maxPins {
		s.unpin()
	}
	m, found := s.recent[address]
	if !found {
		m = member{lock: Open(Key{Address: address}), address: address}
		if s.holder != 0 {
			if err := m.lock.Acquire(ctx, s.holder, Running); err != nil {
				m.lock.Close()
				return err
			}
		}
	}
	s.serial++
	m.serial = s.serial
	s.recent[address], s.pins = m, append(s.pins, p)
	return nil
}

// unpin leaves the pinned data to Go's collector, and drops what that has freed.
func (s *Set) unpin() {
	for _, p := range s.pins {
		s.watch(p, s.recent[uintptr(p)])
	}
	clear(s.pins)
	s.pins = s.pins[:0]

	s.mu.Lock()
	collected := s.collected
	s.collected = nil
	s.mu.Unlock()
	for _, m := range collected {
		if s.recent[m.address] != m {
			continue // the address has been added again
		}
		if delete(s.recent, m.address); s.holder != 0 {
			m.lock.Release(s.holder)
		}
		m.lock.Close()
	}
}

func (o *opened) watch(p unsafe.Pointer, m member) {
	// AddCleanup panics for memory that is not Go's, which Go does not free either.
	defer func() { _ = recover() }()
	runtime.AddCleanup((*byte)(p), o.noteCollected, m)
}

func (o *opened) noteCollected(m member) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.collected = append(o.collected, m)
}

// all returns the locks by address, an order in which starting calls form no cycle.
func (s *Set) all() []*Lock {
	if len(s.recent) == 0 {
		return s.lasting
	}
	s.order = append(s.order[:0], s.lasting...)
	for m := range maps.Values(s.recent) {
		s.order = append(s.order, m.lock)
	}
	slices.SortFunc(s.order, func(a, b *Lock) int { return byAddress(a, b.key.Address) })
	return s.order
}

// Acquire takes all the locks for the running goroutine, unless s is held. If ctx ends
// first, it takes none.
func (s *Set) Acquire(ctx context.Context) error {
	if s.holder != 0 {
		return nil
	}
	id, all := goroutine.Current(), s.all()
	for i, l := range all {
		if err := l.Acquire(ctx, id, Starting); err != nil {
			release(all[:i], id)
			return err
		}
	}
	s.holder = id
	return nil
}

// Release releases the locks, if s is held.
func (s *Set) Release() {
	if s.holder == 0 {
		return
	}
	if len(s.recent) > 0 {
		for _, m := range s.recent {
			m.lock.Release(s.holder)
		}
	}
	release(s.lasting, s.holder)
	s.holder = 0
}

// release goes backward, so that whoever gets the first lock finds the others free.
func release(locks []*Lock, id goroutine.ID) {
	for _, l := range slices.Backward(locks) {
		l.Release(id)
	}
}

// Empty reports whether s has no locks.
func (s *Set) Empty() bool { return len(s.lasting) == 0 && len(s.recent) == 0 }

// TakeSnapshot makes Reset keep the locks that s has now. s must not be held.
func (s *Set) TakeSnapshot() {
	s.lasting, s.lastingPins, s.pins = slices.Clone(s.all()), s.pins, nil
	clear(s.recent)
}

// Reset releases the locks, and drops those that were added since TakeSnapshot.
func (s *Set) Reset() {
	if s.Release(); len(s.recent) == 0 {
		return
	}
	for _, m := range s.recent {
		m.lock.Close()
	}
	if len(s.recent) > maxPins {
		s.recent, s.order = map[uintptr]member{}, nil
	}
	clear(s.recent)
	clear(s.pins)
	s.pins = s.pins[:0]
}
