// Package jit compiles the Lua functions that a program spends its time in to
// machine code. A host sets its [Options] when it makes an Engine, and reads its [Stats].
//
// The function that is for the engine takes internal types, and may change.
package jit

import (
	"fmt"
	"maps"
	"sync"

	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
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
	// loop hot. Zero or less means the default of the Mode.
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

const (
	defaultThreshold = 3000
	// autoTolerance is how many guards may fail before their code is replaced.
	autoTolerance = 24
)

// Attach is for the engine. It gives e a JIT, and returns a function that reads
// its statistics from any goroutine.
func Attach(e *vm.Engine, opt Options, debug debugflags.Flags) (stats func() Stats) {
	c := &compiler{engine: e, options: opt, debug: debug, tolerance: autoTolerance, space: new(codeSpace), retired: new(retirement)}
	c.queue.serve = c.serve
	e.Threshold, e.Stress = defaultThreshold, debug.Stress
	if opt.Mode == Eager {
		e.Threshold, c.tolerance = 1, 0
	}
	if opt.Threshold > 0 {
		e.Threshold = int32(min(opt.Threshold, 1<<28))
	}
	if debug.NoOptimizer {
		e.Threshold = 1 << 28
	}
	if debug.Trace&debugflags.TraceCache != 0 {
		e.TraceCache = func(at stackmap.Position, cases int) {
			c.printf("ic %s line %d: %v has %d cases\n", stackmap.Name(at.Proto), at.Line(), at.Proto.Instrs[at.PC].Op, cases)
		}
	}
	if opt.Mode != Off {
		if m, err := thisMachine(); err != nil {
			c.counters.stats.Unavailable = err
		} else {
			c.machine = m
			e.SetOptimizer(c, m.interpreter.Attach(m.stubs))
		}
	}
	return c.stats
}

func (c *compiler) stats() Stats {
	stats := c.counters.read()
	stats.CodeBytes, stats.MetadataBytes = c.space.pages.Mapped(), c.space.metadata.Load()
	return stats
}

// counters holds the statistics.
type counters struct {
	mu    sync.Mutex
	stats Stats
}

func (c *counters) update(change func(*Stats)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.stats)
}

func (c *counters) read() (stats Stats) {
	c.update(func(s *Stats) {
		stats = *s
		stats.DeoptsByReason = maps.Clone(s.DeoptsByReason)
	})
	return stats
}

func (c *compiler) printf(format string, args ...any) {
	c.outputMu.Lock()
	defer c.outputMu.Unlock()
	fmt.Fprintf(c.debug.Output, format, args...)
}
