package embed

import (
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"
)

// A retainer decides how long the idle States of a Pool live.
//
// A State cannot be copied, as set-up may have left Go code with its handles, or have
// opened files for it. To drop one is to run set-up again later. So a State is held for a
// time in proportion to what set-up took:
//
//	set-up     idle time for which a State is held
//	5 µs       none: it goes once it has been idle for two of Go's collections
//	1 ms       100 s
//	50 ms      maxHold
//
// A Pool that has to replace a State that it lost has a load that comes and goes faster
// than that, and holds the new one for minHold at least. The last State is always held.
//
// There is no timer, which would tie the Pool to a bubble of testing/synctest or to the
// world outside. The holds are checked after each of Go's collections, by a cleanup.
// Memory could not be freed any sooner, and Go collects at least every two minutes.
type retainer struct {
	mu      sync.Mutex
	members []member
	// setupTime is the least that set-up has taken. Any one run may have been preempted.
	setupTime time.Duration
	measured  bool
	lost      int  // members that Go has freed, and that have not been replaced
	watching  bool // a check is due after the next collection
}

// A member is a State that a retainer knows, in use or not.
type member struct {
	state     weak.Pointer[Pooled]
	held      *Pooled // state, or nil once Go may free it
	hold      time.Duration
	idleSince time.Time // zero until a check finds it idle
}

const (
	// holdFactor is the idle time for which a State is held, in multiples of the set-up time.
	holdFactor       = 100_000
	minHold, maxHold = 10 * time.Second, 10 * time.Minute
	// maxMembers bounds the search for a free State, unless there are more processors.
	maxMembers = 256
)

// add takes in a new State, whose set-up took the given time.
func (r *retainer) add(s *Pooled, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.measured || took < r.setupTime {
		r.setupTime, r.measured = took, true
	}
	if r.prune(); len(r.members) >= max(maxMembers, runtime.GOMAXPROCS(0)) {
		return
	}
	m := member{state: weak.Make(s), hold: min(r.setupTime, maxHold/holdFactor) * holdFactor}
	if r.lost > 0 || r.numHeld() == 0 {
		r.lost, m.hold = max(r.lost-1, 0), max(m.hold, minHold)
	}
	if m.hold >= minHold {
		m.held = s
	}
	r.members = append(r.members, m)
	r.watch()
}

// claim returns a member that was free, or nil. It prefers the oldest, so that the others
// stay idle when the load falls.
func (r *retainer) claim() *Pooled {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.members {
		m := &r.members[i]
		if s := m.state.Value(); s != nil && s.Claim() {
			if m.hold >= minHold {
				m.held = s // its hold may have just ended
				r.watch()
			}
			return s
		}
	}
	return nil
}

// remove forgets a State that will not be free again.
func (r *retainer) remove(s *Pooled) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = slices.DeleteFunc(r.members, func(m member) bool { return m.state.Value() == s })
}

// prune forgets the members that are freed or closed.
func (r *retainer) prune() {
	r.members = slices.DeleteFunc(r.members, func(m member) bool {
		s := m.state.Value()
		if s == nil {
			r.lost++
		}
		return s == nil || s.Closed()
	})
}

func (r *retainer) numHeld() (n int) {
	for _, m := range r.members {
		if m.held != nil {
			n++
		}
	}
	return n
}

// watch arranges for a check after Go's next collection, if there is a hold that can end.
func (r *retainer) watch() {
	if r.watching || r.numHeld() < 2 {
		return
	}
	r.watching = true
	// The object is garbage at once. It has a pointer, or Go could allocate it together with
	// live ones. The cleanup must not keep the Pool alive.
	runtime.AddCleanup(new(*byte), func(w weak.Pointer[retainer]) {
		if r := w.Value(); r != nil {
			r.check(time.Now())
		}
	}, weak.Make(r))
}

// check ends the holds that have run out.
func (r *retainer) check(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members = slices.DeleteFunc(r.members, func(m member) bool { return m.held != nil && m.held.Closed() })
	held := r.numHeld()
	for i := range slices.Backward(r.members) {
		switch m := &r.members[i]; {
		case m.held == nil:
		case m.held.used.Swap(false) || m.idleSince.IsZero():
			m.idleSince = now
		case held > 1 && now.Sub(m.idleSince) >= m.hold:
			m.held = nil
			held--
		}
	}
	r.watching = false
	r.watch()
}
