package stackmap

import "github.com/tycho-lua/tycho/internal/runtime/object"

// A LineMarker names a line of some Code of an Engine. 0 names none.
//
// Go cannot read the pc of running machine code, and safepoints are too far apart
// to tell lines, or inlined functions, from each other. So code that is compiled
// while a profile is taken stores a LineMarker in its Context as it comes to each line.
type LineMarker uint32

// A LineTable is what a profiler knows of instrumented Code.
type LineTable struct {
	// Lines has the frames, with only Position and Parent, of the markers from First on.
	First LineMarker
	Lines []*VirtualFrame
	// FailedInlines has the calls that were not inlined.
	FailedInlines []FailedInline
}

// A FailedInline is a call of a Lua function that was not inlined.
type FailedInline struct {
	Position
	Callee *object.Proto
	Why    InlineFailure
}

// An InlineFailure is what keeps a call from being inlined.
type InlineFailure uint8

const (
	Inlinable     InlineFailure = iota
	NotWanted                   // it would gain little, the callee is a builtin, or inlining is off
	OpenArguments               // their number is not known, or is too great
	TooDeep
	Recursive
	CalleeTooLarge
	CallerTooLarge
)
