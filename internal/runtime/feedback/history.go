package feedback

import "sync/atomic"

// History is what the optimizer remembers of a function between compilations.
type History struct {
	// Busy is set while a compilation is queued or running, and for good once the
	// function is declined.
	Busy         atomic.Bool
	Compilations atomic.Int32
	Deopts       atomic.Int32 // pieces of code invalidated or replaced
	// LogsPlaces is set once the function has written to a large table of a snapshot.
	LogsPlaces atomic.Bool
	// Declined is why the function cannot be compiled, once that is known.
	Declined atomic.Pointer[error]
}
