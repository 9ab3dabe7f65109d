package object

import "sync/atomic"

// A BoundPattern is the first pattern that a call site searched for. Most sites never use another,
// even if theirs is no constant. Machine code compares the pattern that it is given with Source.
type BoundPattern struct {
	Source *String
	// Skipped has a bit for each byte at which no match starts.
	Skipped [4]uint64
	// Anchored says that a match can start only where the search does. NeedsByte says that none
	// starts at the end of a subject.
	Anchored, NeedsByte bool
	// Varies is set once the site has used another pattern too.
	Varies atomic.Bool
}
