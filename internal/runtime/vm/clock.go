package vm

import (
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Reading the clock twice costs about as much as the shortest call from Go to Lua. So once a
// function has been brief many times in a row, only one of its calls in timedEvery is timed,
// and the others count as long as that one. If one of those turns out not to be brief, it
// starts the clock late: at its first safepoint, or when a Go function can re-enter the State.

const (
	briefCall               = time.Microsecond
	briefStreak, timedEvery = 64, 32
)

// A callClock adds up the time of the host's calls.
type callClock struct {
	timeSpent, startedAt time.Duration
	// clocked is the function of the call under way if the clock runs, and unclocked if it does not.
	clocked, unclocked *timedFunction
	functions          [8]timedFunction // a cache
}

type timedFunction struct {
	proto        uintptr // only compared
	last         int32   // the nanoseconds of its last call that was timed
	streak, skip uint8
}

// clockOrigin lets time.Since read only the monotonic clock.
var clockOrigin = time.Now()

// beginTiming is for the host's call of Ctx.Callee.
func (s *State) beginTiming() {
	proto := heap.At[object.Closure](s.Ctx.Callee).ProtoAddr
	f := &s.functions[proto*object.WordHashFactor>>61]
	if f.proto == proto && f.skip > 0 {
		f.skip--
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
		f.streak, f.skip = 0, 0
	case f.streak < briefStreak:
		f.streak++
	default:
		f.last, f.skip = int32(took), timedEvery-1
	}
}
