package host

import (
	"context"
	"reflect"

	"github.com/tycho-lua/tycho/internal/runtime/locks"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The States of a Pool run at once, so they lock the data behind each ffi.Ref.
// Compiled code reads that data in place, and one view leads to others, so a lock
// cannot be taken at each access. It is taken when the Ref is converted, and held to
// the end of the host's call. Each later call takes it again before it starts, until
// a reset drops the views.
type sharing struct {
	// Pooled is set if Refs need locks.
	Pooled bool
	// LockUntilReset keeps the locks from one entry to the next, for a State in which
	// the host's call is several entries and then a reset.
	LockUntilReset bool
	// locking is set during an entry that may use the data.
	locking bool
	refs    *locks.Set // nil until there is a Ref
	lent    []lentLocks
}

// lentLocks is the locks.Loan in the context of a Go function that is running.
type lentLocks struct {
	during Token
	*locks.Loan
}

// Share must be called before a script gets a writable view of target, a pointer, a
// map or a slice. It waits for other States that use it, or ends the host's call.
func (s *Isolate) Share(target reflect.Value) {
	if !s.Pooled || target.IsNil() || target.Kind() == reflect.Slice && target.Len() == 0 ||
		target.Kind() != reflect.Map && target.Type().Elem().Size() == 0 {
		return // all that is empty may have one address
	}
	if s.refs == nil {
		s.refs = locks.NewSet()
	}
	var err error
	if s.locking {
		err = s.refs.Acquire(s.Context())
	}
	if err == nil {
		err = s.refs.Add(s.Context(), target.UnsafePointer())
	}
	if err != nil {
		s.Abort(err)
	}
}

// lockRefs starts an entry that may use the data behind Refs. If it fails, so has the entry.
func (s *Isolate) lockRefs(ctx context.Context) error {
	if s.locking = true; s.refs == nil {
		return nil
	}
	return s.acquireRefs(ctx)
}

func (s *Isolate) acquireRefs(ctx context.Context) error {
	if !s.refs.Empty() {
		if err := s.refs.Acquire(ctx); err != nil {
			s.locking = false
			return s.Converter.Error(ctx, s, &vm.Failure{Fatal: true, Cause: err})
		}
	}
	return nil
}

// unlockRefs ends that entry.
func (s *Isolate) unlockRefs() {
	if s.locking = false; s.refs != nil && !s.LockUntilReset {
		s.releaseRefs()
	}
}

func (s *Isolate) releaseRefs() {
	if s.refs != nil {
		s.endLoans(0)
		s.refs.Release()
	}
}

// HasRefs reports whether each call of s takes locks.
func (s *Isolate) HasRefs() bool { return s.refs != nil && !s.refs.Empty() }

// HoldsLocks reports whether other States may be waiting for s.
func (s *Isolate) HoldsLocks() bool { return s.refs != nil && s.refs.Holder() != 0 }

// LendLocks lets calls on other goroutines take the locks of s while it waits for
// them. It returns nil if s holds none.
func (s *Isolate) LendLocks() *locks.Loan {
	if !s.HoldsLocks() {
		return nil
	}
	return locks.Lend(s.Context(), s.refs.Holder())
}

// endLoans takes back the locks that were lent under the re-entry token p or a later one.
func (s *Isolate) endLoans(p Token) {
	for n := len(s.lent) - 1; n >= 0 && s.lent[n].during >= p; n-- {
		s.lent[n].End()
		s.lent[n], s.lent = lentLocks{}, s.lent[:n]
	}
}
