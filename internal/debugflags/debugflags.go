// Package debugflags holds the flags for debugging the engine itself, which the command
// and the tests set. Their output may change.
package debugflags

import (
	"io"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Trace is a set of kinds of event.
type Trace uint8

const (
	TraceCompile Trace = 1 << iota
	TraceDeopt
	TraceCache
)

// A Dump is a set of listings.
type Dump uint8

const (
	DumpBytecode Dump = 1 << iota
	DumpIR
	DumpAsm
	DumpMaps
)

// Flags is the debug flags of one Engine. The zero value is for real use.
type Flags struct {
	Stress vm.Stress
	Trace  Trace
	Dump   Dump
	// Only restricts Dump to the functions whose name, as in "file.lua:12", ends with it.
	Only   string
	Output io.Writer // of Trace and Dump
	// Verify checks the SSA after every pass, and the register allocation. A fault
	// of the compiler is then a panic.
	Verify bool
	// MaxRegisters shrinks both sets of machine registers.
	MaxRegisters int
	// NoOptimizer leaves all code to the first tier.
	NoOptimizer bool
	// Preamble is a number of lines. It leaves to the first tier the functions that start in those, unless they are inlined.
	Preamble int
	// Disabled names optimizations to leave out.
	Disabled []string
}

// StressDeopt forces deoptimizations at a seeded sample of the deopt points.
func StressDeopt(seed uint64) func(n uint64) int64 {
	return func(n uint64) int64 {
		x := (seed + n + 1) * 0x9e3779b97f4a7c15
		x = (x ^ x>>31) * 0xbf58476d1ce4e5b9
		return 1 + int64(x>>40%(16<<(x>>32%7)))
	}
}
