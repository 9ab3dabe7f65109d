package vm

import (
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Reading the clock twice costs about as much as the shortest call from Go to Lua. So once a
// function has been brief many times in a row, it counts as long as its last call that was timed,
// and only one in timedEvery of all such calls is. If one of the others turns out not to be brief, it
// starts the clock late: at its first safepoint, or when a Go function can re-enter the State.

const (
	briefCall               = time.Microsecond
	briefStreak, timedEvery = 64, 127 // a prime, so that functions which take turns each get theirs
)

// A callClock adds up the time of the host's calls.
type callClock struct {
	timeSpent, startedAt time.Duration
	// clocked is the function of the call under way if the clock runs, and unclocked if it does not.
	clocked, unclocked *timedFunction
	functions          [8]timedFunction // a cache
	skip               uint8            // calls of brief functions until one is timed
}

type timedFunction struct {
	proto  uintptr // only compared
	last   int32   // the nanoseconds of its last call that was timed
	streak uint8
}

// clockOrigin lets time.Since read only the monotonic clock.
var clockOrigin = time.Now()

// beginTiming is for the host's call of the function whose Proto is at the address.
func (s *State) beginTiming(proto uintptr) {
	f := &s.functions[proto*object.WordHashFactor>>61]
	if f.proto == proto && f.streak == briefStreak && s.skip > 0 {
		s.skip--
		s.timeSpent += time.Duration(f.last)
		s.unclocked = f
		return
	}
	if f.proto != proto {
		*f = timedFunction{proto: proto}
	}
	s.startClock(f)
}

func (s *State) startClock(f *timedFunction) {
	s.clocked, s.unclocked, s.startedAt = f, nil, time.Since(clockOrigin)
}

// MayTakeLong starts the clock for a call that was expected to be brief.
func (s *State) MayTakeLong() {
	if s.unclocked != nil {
		s.startClock(s.unclocked)
	}
}

// endTiming is for the end of the host's call.
func (s *State) endTiming() {
	if s.unclocked = nil; s.clocked != nil {
		s.stopClock()
	}
}

func (s *State) stopClock() {
	f, took := s.clocked, time.Since(clockOrigin)-s.startedAt
	s.clocked, s.timeSpent = nil, s.timeSpent+took
	switch {
	case took > briefCall:
		f.streak = 0
	case f.streak < briefStreak:
		f.streak, f.last = f.streak+1, int32(took)
	default:
		f.last, s.skip = int32(took), timedEvery-1
	}
}
