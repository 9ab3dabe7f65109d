//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"fmt"
	"maps"
	"sync"

	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

const (
	defaultThreshold, defaultMaxThreshold = 3000, 15000
	// autoTolerance is how many guards may fail before small code is replaced.
	autoTolerance = 24
)

func attach(e *vm.Engine, opt Options, debug debugflags.Flags) (stats func() Stats) {
	c := &compiler{engine: e, options: opt, debug: debug, tolerance: autoTolerance, space: new(codeSpace), retired: new(retirement)}
	c.queue.serve = c.serve
	e.Threshold = defaultThreshold
	if opt.Mode == Eager {
		e.Threshold, c.tolerance = 1, 0
	}
	if opt.Threshold > 0 {
		e.Threshold = int32(min(opt.Threshold, 1<<28))
	}
	if debug.NoOptimizer {
		e.Threshold = 1 << 28
	}
	if opt.Mode == Auto && opt.Threshold <= 0 && !debug.NoOptimizer {
		e.MaxThreshold = defaultMaxThreshold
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
