package host

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A snapshot is a State as set-up left it, as far as that is outside its heap.
type snapshot struct {
	vm             *vm.Snapshot
	restoreLibrary func()
	anchors, tasks int
	data           any
}

// Revoked replaces the Isolate of a tycho.State that has gone back to its Pool. It is
// parked for good, so every use of it fails.
var Revoked = func() *Isolate {
	s := new(Isolate)
	s.Unlock(parked)
	return s
}()

// SetResetPoint makes an idle State as it is now the one that Recycle and Park return to. The
// caller then has it as after Claim. reseed is as for vm.State.TakeSnapshot.
func (s *Isolate) SetResetPoint(reseed bool) error {
	if !s.swapLock(idle, running) {
		return s.lockError()
	}
	s.dropReleased()
	s.setupSerial = s.Serial
	if s.refs != nil {
		s.refs.TakeSnapshot()
	}
	s.snapshot = &snapshot{s.State.TakeSnapshot(reseed), s.Library.Save(), len(s.slots), len(s.tasks), s.Data}
	return nil
}

func (s *Isolate) setupTasks() int {
	if s.snapshot == nil {
		return 0
	}
	return s.snapshot.tasks
}

// OutlastsReset reports whether t is of set-up, so that Recycle will not stop it.
func (s *Isolate) OutlastsReset(t Task) bool { return slices.Contains(s.tasks[:s.setupTasks()], t) }

// Claim takes a parked State. The caller must follow it with Recycle, or with Open and Park.
func (s *Isolate) Claim() bool { return s.swapLock(parked, running) }

// Recycle resets and parks a claimed State, unless it has been closed.
func (s *Isolate) Recycle() {
	if s.Closed() {
		return
	}
	if len(s.tasks) > s.snapshot.tasks {
		s.stopTasks(s.snapshot.tasks)
	}
	if s.refs != nil {
		s.endLoans(0)
		s.refs.Reset()
	}
	if s.resetAt.Load() != s.Serial {
		s.resetAt.Store(s.Serial)
	}
	s.Reset(s.snapshot.vm)
	s.slots, s.Data = s.slots[:s.snapshot.anchors], s.snapshot.data
	s.snapshot.restoreLibrary()
	s.Unlock(parked)
}

// Open makes a claimed State idle.
func (s *Isolate) Open() { s.Unlock(idle) }

// Park resets and parks an open State. It fails if that is closed or in use.
func (s *Isolate) Park() bool {
	if !s.swapLock(idle, running) {
		return false
	}
	s.Recycle()
	return true
}

// Closed reports whether s is closed.
func (s *Isolate) Closed() bool { return Token(s.lock.Load()) == closed }
