package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A deterministic State shows its scripts only the collections that it schedules by steps. Each
// is a whole one, on an exact step (exact.go). The ordinary collections in between free memory
// as ever, but clear no weak table and finalize nothing (object/gc_deterministic.go).
//
// The schedule starts when a script first could tell, so most States never have one. The period
// then follows what each collection finds, in the sizes of a census. For a weak cache that takes
// 100 bytes a step, in a small State:
//
//	period   garbage
//	  1024    100 KB   less than half of the goal of 2 MB, so the period doubles
//	   ...
//	 16384    1.6 MB   the next aims at the goal
//	 20480    2.0 MB
//
// If the garbage that is held meanwhile takes the State to its memory limit, it is collected
// there and then. That moment depends on the tier, as that of a memory error does.

// A Schedule is the part of a deterministic State that says when it will collect. It is the
// same in every tier. A save or a fork must carry it over.
type Schedule struct {
	// Period is the steps between two collections, or 0 until there is a need for any.
	Period int64
	// Left is the steps until the next.
	Left int64
	// Size is that of the last census, and Age the steps since.
	Size, Age int64
}

type determinism struct {
	deterministic bool
	// revealing is set during a collection that scripts can see.
	revealing            bool
	collectPeriod        int64
	collectAt            int64 // a step, if there is a period
	censusSize, censusAt int64
}

const (
	firstPeriod, minPeriod = 1 << 10, 1 << 8
	minGarbageGoal         = 2 << 20
	// bulkPerStep is the bytes of long strings that bring the next collection one step closer.
	bulkPerStep = 128
	// censusPerStep is the size that a step pays the census of.
	censusPerStep = 256
)

// FirstSchedule is that of a State whose scripts have just become able to see collections.
var FirstSchedule = Schedule{Period: firstPeriod, Left: firstPeriod}

// MakeDeterministic makes what scripts see of the collector and of NaNs the same on every run.
func (s *State) MakeDeterministic() { s.deterministic = true }

// Deterministic reports whether MakeDeterministic has been called.
func (s *State) Deterministic() bool { return s.deterministic }

// Schedule returns when s will collect.
func (s *State) Schedule() Schedule {
	plan := Schedule{Period: s.collectPeriod, Size: s.censusSize, Age: s.Steps() - s.censusAt}
	if plan.Period != 0 {
		plan.Left = s.collectAt - s.Steps()
	}
	return plan
}

// SetSchedule gives a deterministic State the Schedule of another. Any numbers are safe.
func (s *State) SetSchedule(plan Schedule) {
	if !s.deterministic {
		return
	}
	bound := func(n int64) int64 { return min(max(n, 0), 1<<40) }
	s.collectPeriod, s.collectAt = bound(plan.Period), s.Steps()+bound(plan.Left)
	s.censusSize, s.censusAt = bound(plan.Size), s.Steps()-bound(plan.Age)
	s.HoldsWeak = s.collectPeriod != 0
	s.aim()
}

// startSchedule is for when a script is about to be able to see collections.
func (s *State) startSchedule() {
	if s.deterministic && s.collectPeriod == 0 {
		s.HoldsWeak = true
		s.scheduleIn(firstPeriod)
	}
}

func (s *State) scheduleIn(period int64) {
	s.collectPeriod, s.collectAt = period, s.Steps()+period
	s.aim()
}

// noteMetatable starts the schedule if meta makes its object weak or gives it a finalizer.
func (s *State) noteMetatable(meta uintptr) {
	if mode := s.Handler(meta, object.EventMode); !mode.IsNil() && mode != object.PrivateWeakKeys.Value() || !s.Handler(meta, object.EventGC).IsNil() {
		s.startSchedule()
	}
}

// FinalizeLater has the __gc of v, if it has one by then, called when v is dead.
func (s *State) FinalizeLater(v Value) {
	s.startSchedule()
	s.Space.FinalizeLater(v)
}

// NoteBulk brings the next scheduled collection closer, for bytes that cost far fewer steps than
// tables of that size would. Every tier must note the same.
func (s *State) NoteBulk(bytes int) {
	if s.collectPeriod != 0 {
		s.collectAt -= int64(bytes / bulkPerStep)
		s.aim()
	}
}

// collectionStep returns the step of the next scheduled collection.
func (s *State) collectionStep() int64 {
	if s.collectPeriod == 0 {
		return never
	}
	return s.collectAt
}

// collectOnSchedule is for the safepoint of a call or of a back edge in the interpreter.
// The finalizers must run next, or they would at a safepoint that depends on the tier.
func (s *State) collectOnSchedule() {
	switch {
	case s.Steps() < s.collectionStep():
	case s.GC.Stopped || s.GC.finalizing || s.thread.Depth >= maxDepth-2:
		s.scheduleIn(s.collectPeriod)
	default:
		var before int64
		s.timed(func() {
			before = s.takeCensus()
			s.censusSize, s.censusAt = before, s.Steps()
			if s.reveal() {
				s.censusSize = s.takeCensus()
			}
		})
		s.probeIfGrown(func() { s.reveal() })
		s.scheduleIn(s.nextPeriod(before - s.censusSize))
	}
}

// nextPeriod returns the period that follows one in which that much garbage was held.
func (s *State) nextPeriod(garbage int64) int64 {
	size, limit := s.censusSize, s.Limits.Memory
	if limit == 0 {
		limit = max(256<<20, 8*size)
	}
	// A census leaves out much, so only a small part of the room is counted on.
	room := max(limit-2*size, limit/8)
	goal := max(min(max(size/2, minGarbageGoal), room/8), 1)
	period := 2 * s.collectPeriod
	if garbage > goal/2 {
		period = s.collectPeriod * min(goal*256/garbage, 512) / 256
	}
	// A quiet script may start to make garbage at any time, which bounds the period. And each
	// collection walks the whole State, so the period grows with that whatever happens.
	return max(min(period, max(room/512, size/8)), size/censusPerStep, minPeriod)
}

// reveal does a whole collection that scripts can see, and reports whether they could.
func (s *State) reveal() bool {
	held := s.HoldsWeak
	s.HoldsWeak, s.revealing, s.Cleared = false, true, false
	defer func() { s.HoldsWeak, s.revealing = held, false }()
	// When Go's collector finds a handle that the host has dropped is up to chance. So it
	// is made to look now, if the answer matters.
	s.CollectChecking(s.anchors.values, func() bool { return s.Host != nil && s.Host.DropHandles() })
	return s.Cleared || s.HasPending()
}

// releasingHeld runs a collection or a measurement in which weak references do not count.
func (s *State) releasingHeld(f func()) {
	held := s.HoldsWeak
	s.HoldsWeak = false
	defer func() { s.HoldsWeak = held }()
	f()
}

// collectAsAsked is the collection of collectgarbage, in a deterministic State.
func (s *State) collectAsAsked() {
	s.reveal()
	s.censusSize, s.censusAt = s.takeCensus(), s.Steps()
	if s.collectPeriod != 0 {
		s.scheduleIn(s.collectPeriod)
	}
}

// Size returns the bytes in use, as a builtin may show them to a script. In a deterministic State
// that is the last census, which is taken again once the steps since have paid for it.
func (s *State) Size() int64 {
	if !s.deterministic {
		// When the running stack grows depends on the tier, and can outweigh what a script has freed.
		return s.InUse() - int64(s.thread.Top-s.thread.Limit)
	}
	if s.Steps()-s.censusAt >= s.censusSize/censusPerStep {
		s.censusSize, s.censusAt = s.takeCensus(), s.Steps()
	}
	return s.censusSize
}

// Shown returns f as a script may see it in text or bytes. The sign and the payload of a NaN
// depend on the CPU and on the order of operands, so a deterministic State shows only one NaN.
func (s *State) Shown(f float64) float64 {
	if math.IsNaN(f) && s.deterministic {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return f
}
