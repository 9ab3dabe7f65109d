// Package jit compiles the Lua functions that a program spends its time in to
// machine code. A host sets its [Options] when it makes an Engine, and reads its [Stats].
//
// The function that is for the engine takes internal types, and may change.
package jit

import (
	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Mode says when to compile. Results are the same in all.
type Mode uint8

const (
	// Auto compiles what is hot, in the background.
	Auto Mode = iota
	// Off runs no machine code, not even the faster of the two interpreters.
	Off
	// Eager compiles whatever runs twice, and waits for it. It is for testing.
	Eager
)

// Options configures the JIT of an Engine. The zero value suits most hosts.
type Options struct {
	Mode Mode
	// Threshold is about how many calls or iterations make a small function or
	// loop hot. Zero or less means the default of the Mode. That of Auto weighs what
	// each would cost to compile against what it would gain.
	Threshold int
	// OnDeopt, if set, is called for each deoptimization, on the goroutine of the
	// script. It must not use the script's State.
	OnDeopt func(deopt.Event)
}

// Stats counts what the JIT of an Engine has done.
type Stats struct {
	// Unavailable says why this machine cannot run compiled code, or is nil.
	// The Engine then interprets.
	Unavailable error

	Compiled     int64 // functions and loops
	Declined     int64 // functions that stay interpreted
	InlinedCalls int64 // call sites, in all that was compiled

	// CodeBytes is the executable memory in use, and MetadataBytes what its stack maps
	// take of Go's heap.
	CodeBytes, MetadataBytes int64
	// OverCodeQuota counts the times that hot code stayed interpreted because its Program,
	// or the Engine, had all the machine code that it may. It is tried again while it is hot.
	OverCodeQuota int64

	// Shapes is the number of table shapes in use. ShapesRefused counts the times that a key
	// got none because its Program or the Engine had too many, which makes its table slower.
	Shapes, ShapesRefused int64

	// EagerDeopts counts the returns to the interpreter before an instruction, and
	// LazyDeopts those after a call.
	EagerDeopts, LazyDeopts int64
	// DeoptsByReason counts both. It is nil until there is one.
	DeoptsByReason map[deopt.Reason]int64
	// MaterializedObjects counts objects that optimized code had not allocated
	// and a deoptimization had to.
	MaterializedObjects int64
}

// Attach is for the engine. It gives e a JIT, and returns a function that reads
// its statistics from any goroutine.
func Attach(e *vm.Engine, opt Options, debug debugflags.Flags) (stats func() Stats) {
	e.Stress = debug.Stress
	return attach(e, opt, debug)
}
