package host

import (
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// An image is a State as set-up left it, as far as that is outside its heap.
type image struct {
	vm             *vm.Snapshot
	restoreLibrary func()
	anchors, tasks int
}

// Returned stands for a State in the hands of one who has given it back to its Pool.
var Returned = func() *State {
	s := new(State)
	s.Release(parked)
	return s
}()

// Seal makes an idle State as it is now the one that Recycle and Park return to. The
// caller then has it as after Claim. reseed is as for vm.State.TakeSnapshot.
func (s *State) Seal(reseed bool) error {
	if !s.move(idle, running) {
		return s.refusal()
	}
	s.dropReleased()
	s.sealed = s.Serial
	if s.refs != nil {
		s.refs.Seal()
	}
	s.image = &image{s.State.TakeSnapshot(reseed), s.Library.Save(), len(s.slots), len(s.tasks)}
	return nil
}

func (s *State) sealedTasks() int {
	if s.image == nil {
		return 0
	}
	return s.image.tasks
}

func (s *State) reset() {
	if len(s.tasks) > s.image.tasks {
		s.stopTasks(s.image.tasks)
	}
	if s.refs != nil {
		s.endLoans(0)
		s.refs.Reset()
	}
	if s.resetAt.Load() != s.Serial {
		s.resetAt.Store(s.Serial)
	}
	s.Reset(s.image.vm)
	s.slots = s.slots[:s.image.anchors]
	s.image.restoreLibrary()
}

// Claim takes a parked State. The caller must follow it with Recycle, or with Open and Park.
func (s *State) Claim() bool { return s.move(parked, running) }

// Recycle resets and parks a claimed State, unless it has been closed.
func (s *State) Recycle() {
	if !s.Closed() {
		s.reset()
		s.Release(parked)
	}
}

// Open makes a claimed State idle.
func (s *State) Open() { s.Release(idle) }

// Park resets and parks an open State. It fails if that is closed or in use.
func (s *State) Park() bool {
	if !s.move(idle, running) {
		return false
	}
	s.Recycle()
	return true
}

// Closed reports whether s is closed.
func (s *State) Closed() bool { return Pass(s.gate.Load()) == closed }
