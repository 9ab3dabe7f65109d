package feedback

import (
	"sync/atomic"
	"time"
)

// History is what the optimizer remembers of a function between compilations.
type History struct {
	// Busy is set while a compilation is queued or running, and for good once the
	// function is declined.
	Busy         atomic.Bool
	Compilations atomic.Int32 // of late
	Deopts       atomic.Int32 // pieces of code invalidated or replaced, of late
	// These are set once the function has written to a large table that is old, or that is in a snapshot.
	WroteOldTable, WroteSnapshotTable atomic.Bool
	// Declined is why the function cannot be compiled, once that is known.
	Declined atomic.Pointer[error]

	decayedAt atomic.Int64 // in nanoseconds since 1970
}

// The counts are there to end a storm of recompilation. They decay, or the rare events
// of months would add up to one.
const halfLife = time.Minute

// NoteCompilation counts a compilation, and returns how many there have been of late.
func (h *History) NoteCompilation() int32 {
	h.decay()
	return h.Compilations.Add(1)
}

// NoteDeopt counts a piece of code that was made in vain.
func (h *History) NoteDeopt() {
	h.decay()
	h.Deopts.Add(1)
}

// decay may lose a count that races with it, which only delays the backoff.
func (h *History) decay() {
	now, last := time.Now().UnixNano(), h.decayedAt.Load()
	if passed := (now - last) / int64(halfLife); passed != 0 && h.decayedAt.CompareAndSwap(last, now) && passed > 0 {
		h.Compilations.Store(h.Compilations.Load() >> passed)
		h.Deopts.Store(h.Deopts.Load() >> passed)
	}
}
