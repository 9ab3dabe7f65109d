package stackmap

import "github.com/tycho-lua/tycho/internal/runtime/object"

// A Mark names a line of some Code of an Engine. 0 names none.
//
// Go cannot read the pc of running machine code, and safepoints are too far apart
// to tell lines, or inlined functions, from each other. So code that is compiled
// while a profile is taken stores a Mark in its Context as it comes to each line.
type Mark uint32

// Marks is what a profiler knows of marked Code.
type Marks struct {
	// Lines has the frames, with only Position and Parent, of the Marks from First on.
	First Mark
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
