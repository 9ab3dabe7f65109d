//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// SafepointAt implements vm.Optimizer.
func (c *compiler) SafepointAt(addr uintptr) *stackmap.Safepoint {
	return c.space.codes.at(addr).SafepointAt(addr)
}

// CodeAt implements vm.Optimizer.
func (c *compiler) CodeAt(addr uintptr) *object.Code { return &c.space.codes.at(addr).Code }

// Deoptimize implements vm.Optimizer.
func (c *compiler) Deoptimize(s *vm.State, t *object.Thread, frame stackmap.Reader, why vm.Deopt) []vm.Value {
	point := frame.Safepoint
	open, materialized := deopt.Rebuild(s, t, frame)
	if why.Reason == feedback.LoopExit {
		return open // that is how code for a loop ends
	}
	c.engine.NoteDeopt(point, why)
	if p := point.Code.Proto; deopt.Record(point, why.Reason, c.tolerance) && p.History.Busy.CompareAndSwap(false, true) {
		c.Optimize(p, point.Code.Loop)
	}
	c.counters.update(func(stats *Stats) {
		if why.Lazy {
			stats.LazyDeopts++
		} else {
			stats.EagerDeopts++
		}
		if stats.DeoptsByReason == nil {
			stats.DeoptsByReason = make(map[deopt.Reason]int64)
		}
		stats.DeoptsByReason[deopt.Reason(why.Reason.String())]++
		stats.MaterializedObjects += int64(materialized)
	})
	if c.debug.Trace&debugflags.TraceDeopt != 0 {
		c.printf("deopt %v in %v, %d objects materialized, %d failures\n", deopt.Describe(point, why),
			request{point.Code.Proto, point.Code.Loop}, materialized, point.Code.Failures.Load())
	}
	if c.options.OnDeopt != nil {
		c.options.OnDeopt(deopt.Describe(point, why))
	}
	return open
}
