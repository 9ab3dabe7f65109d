// Package deopt turns optimized frames back into interpreter frames, and decides
// when optimized code has failed its guards often enough to be replaced.
//
// A host sees only the [Event] that reports each deoptimization. Results are the
// same with or without one; many of them mean that a script runs slowly. The
// functions that are for the engine take internal types, and may change.
package deopt

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Reason says why optimized code was deoptimized, in a short word such as "shape" or
// "operand-type". docs/architecture.md lists them; later versions may add more.
type Reason string

// An Event is one deoptimization.
type Event struct {
	// Function is the chunk and first line of the function that was running, as
	// in "mod.lua:12". It may have been inlined into another.
	Function string
	Line     int // being run, or 0 if unknown
	Reason   Reason
	// Lazy is false if a check failed, and true if something changed while the
	// function waited for a call to return.
	Lazy bool
}

// String returns a text such as "mod.lua:12 line 14: eager shape".
func (e Event) String() string {
	kind := "eager"
	if e.Lazy {
		kind = "lazy"
	}
	return fmt.Sprintf("%s line %d: %s %s", e.Function, e.Line, kind, e.Reason)
}

// Describe is for the engine. It returns the event for a deoptimization at point.
func Describe(point *stackmap.Safepoint, why vm.Deopt) Event {
	f := point.State.Frame.Visible()
	return Event{Function: stackmap.Name(f.Proto), Line: max(f.Line(), 0), Reason: Reason(why.Reason.String()), Lazy: why.Lazy}
}

// Record is for the engine. It counts a deoptimization at point against its code, and reports
// whether the code should be compiled again. A wrong speculation is also recorded at its instruction.
//
// A few exits cost far less than a compilation, and each teaches the interpreter more, so
// tolerance of them pass, and more for large code. Then code that has run long enough to have paid for
// itself stays in use until its successor is ready, unless it fails so often that the interpreter
// is faster. Other code is invalidated, and has to get hot again. With no tolerance that is at once.
func Record(point *stackmap.Safepoint, reason feedback.Reason, tolerance int32) (replace bool) {
	state, code := point.State, point.Code
	if tolerance > 0 {
		tolerance = max(tolerance, int32(code.Size/bytesPerFailure))
	}
	if !reason.IsSpeculation() && reason != feedback.Caught {
		// A successor would do the same, so only the rate matters.
		if reason == feedback.General && tolerance > 0 &&
			code.Errors.Add(1) > int64(invalidateFactor*tolerance)+code.Steps.Load()/stepsPerError && code.Current() {
			code.Invalidate()
			code.Proto.History.Deopts.Add(3) // so that the wait for the next grows fourfold
		}
		return false
	}
	// Record it even if the code stays, so that whichever compilation comes next knows.
	// The instruction may be in an inlined function, whose other callers then learn too.
	// Unwinding has told the call of pcall that it Caught something.
	if reason != feedback.Caught {
		in := &state.SpeculatedAt.Proto.Instrs[state.SpeculatedAt.PC]
		in.Cache().Failures.Record(state.Reason, state.Age)
		in.RecordPathsAgain()
	}
	failures := code.Failures.Add(1)
	if failures > tolerance && code.Steps.Load() < int64(code.Size)*stepsPerByte || failures > invalidateFactor*tolerance {
		code.Invalidate()
	}
	return failures > tolerance && code.Current()
}

// A deoptimization takes about as long as making 8 bytes of code, or as optimized code gains in
// stepsPerError steps. stepsPerByte of those pay for the making of a byte.
const (
	bytesPerFailure  = 128
	invalidateFactor = 16
	stepsPerError    = 100
	stepsPerByte     = 20
)
