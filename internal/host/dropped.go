package host

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Only Go's collector knows which handles the host has dropped, and in a large
// process it may not run before their objects have filled a small State. So a State
// that is about to fail for memory has it run first.

// FreeHandles implements vm.Host. It also looks for dead values among the stored ones.
func (s *Isolate) FreeHandles() (freed bool) {
	// A script that stays just under its limit must not have Go collect all the time.
	progress := s.Allocated() + s.stored.total
	if progress < s.nextSearch || s.ExternalBytes == 0 && (s.Serial == s.searched || !slices.ContainsFunc(s.slots, s.droppable)) {
		return false
	}
	s.AwaitGoCollector()
	s.searched, s.nextSearch = s.Serial, progress+s.Limits.Memory/16
	freed = s.recount()
	return s.unanchorDropped() || freed
}

// DropHandles implements vm.Host.
func (s *Isolate) DropHandles() bool {
	if !slices.ContainsFunc(s.slots, s.droppable) {
		return false
	}
	s.AwaitGoCollector()
	return s.unanchorDropped()
}

func (s *Isolate) droppable(at slot) bool { return at.serial > s.setupSerial }

// unanchorDropped must follow a run of Go's collector.
func (s *Isolate) unanchorDropped() (freed bool) {
	for anchor, at := range s.slots {
		// Cleanups run some time after a collection, but weak pointers are clear by now.
		if !s.droppable(at) {
			continue
		} else if h := at.handle.Value(); h == nil || h.released.Load() {
			s.slots[anchor], freed = slot{}, true
			s.Unanchor(vm.Anchor(anchor))
		}
	}
	return freed
}

// AwaitGoCollector implements vm.Host.
func (s *Isolate) AwaitGoCollector() {
	if !s.TryAwaitGoCollector() {
		s.Abort(s.Context().Err())
	}
}

// TryAwaitGoCollector is for work that can be left undone. It reports false if the context ends first.
func (s *Isolate) TryAwaitGoCollector() bool {
	if goroutine.InBubble() {
		// The pacer's channel and clock are the process's, and a bubble must not mix
		// its own with them. No time passes in it during a collection anyway.
		runtime.GC()
		return true
	}
	select {
	case <-goCollector.request():
		return true
	case <-s.Context().Done():
		return false
	}
}

// NoteFullCollection implements vm.Host.
func (s *Isolate) NoteFullCollection() { s.Converter.NoteFullCollection(s) }

// A pacer runs Go's collector for all States together, for at most a quarter of the time.
type pacer struct {
	mu   sync.Mutex
	next chan struct{} // of a collection that has not started

	turn      sync.Mutex
	notBefore time.Time
}

var goCollector pacer

// request returns a channel that is closed after a collection that starts later.
func (p *pacer) request() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == nil {
		p.next = make(chan struct{})
		go p.collect(p.next)
	}
	return p.next
}

func (p *pacer) collect(done chan<- struct{}) {
	p.turn.Lock()
	defer p.turn.Unlock()
	time.Sleep(time.Until(p.notBefore))
	p.mu.Lock()
	p.next = nil
	p.mu.Unlock()
	start := time.Now()
	runtime.GC()
	p.notBefore = time.Now().Add(3 * time.Since(start))
	close(done)
}
