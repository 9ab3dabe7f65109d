package host

import "github.com/tycho-lua/tycho/internal/runtime/vm"

// Debuggee returns the vm.State, or nil once s is closed, to any goroutine. That may
// only attach, detach and alert a debugger.
func (s *Isolate) Debuggee() *vm.State { return s.shared.Load() }

// Drop releases handles at once, so that the next collection can have their objects.
func (s *Isolate) Drop(handles []*Handle) {
	for _, h := range handles {
		h.Release()
	}
	s.dropReleased()
}
