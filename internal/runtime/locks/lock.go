// Package locks has the locks under which States use Go data that they share: the
// targets of ffi.Ref, and writers. They differ from a sync.Mutex in three ways.
//
//   - A lock is found by its data, so Pools that know nothing of each other agree on it.
//   - A wait ends with its context.
//   - They do not deadlock, in whatever order scripts take them. See wait.go.
package locks

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

// A Key names data by its address, or else by a comparable value.
type Key struct {
	Address uintptr
	Value   any
}

// A Lock is a reentrant lock that belongs to a goroutine. It does not keep its data alive.
type Lock struct {
	// word is 0, the ID of the only holder, or inflated.
	word atomic.Uintptr
	// While the Lock is inflated, these are under graph.mu. The last holder is the one
	// that may use the data.
	holders []goroutine.ID
	queue   []*waiter

	key   Key
	shard *shard
	users int // under shard.mu
}

const inflated = 1

type shard struct {
	mu    sync.Mutex
	locks map[Key]*Lock
	spare *Lock
	_     [64]byte // keeps neighbours off its cache line
}

var (
	shards [64]shard
	seed   = maphash.MakeSeed()
)

// Open returns the Lock of key. The caller must Close it.
func Open(key Key) *Lock {
	s := &shards[maphash.Comparable(seed, key)%uint64(len(shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.locks[key]
	if l == nil {
		if l, s.spare = s.spare, nil; l == nil {
			l = &Lock{shard: s}
		}
		if s.locks == nil {
			s.locks = map[Key]*Lock{}
		}
		l.key, s.locks[key] = key, l
	}
	l.users++
	return l
}

// Close undoes Open. The caller must not hold l.
func (l *Lock) Close() {
	s := l.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.users--; l.users == 0 {
		delete(s.locks, l.key)
		l.key, s.spare = Key{}, l
	}
}

// A Phase says how far a call has come when it asks for a Lock.
type Phase bool

const (
	// Starting calls have not used their data yet, so others can use it first unnoticed.
	Starting Phase = true
	Running  Phase = false
)

// Acquire takes l for the goroutine id, or returns the error of ctx.
func (l *Lock) Acquire(ctx context.Context, id goroutine.ID, phase Phase) error {
	if l.word.CompareAndSwap(0, uintptr(id)) {
		return nil
	}
	return l.acquireSlow(ctx, id, phase)
}

// Release undoes one Acquire for id. Any goroutine may call it.
func (l *Lock) Release(id goroutine.ID) {
	if !l.word.CompareAndSwap(uintptr(id), 0) {
		l.releaseSlow(id)
	}
}
