package jit

import (
	"sync"
	"weak"

	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/execmem"
)

// Code is mapped in whole pages, and no system has smaller ones than this.
const granule = 4096

// A codeMap finds code by an address in it, without keeping it alive.
type codeMap struct {
	granules *sync.Map // from an address divided by granule to a weak.Pointer[stackmap.Code]
}

// add registers code, and returns a function that must run before its region is freed.
func (r codeMap) add(code *stackmap.Code, region *execmem.Region) (forget func()) {
	first, end, w := region.Addr()/granule, (region.Addr()+uintptr(region.Size()))/granule, weak.Make(code)
	for g := first; g < end; g++ {
		r.granules.Store(g, w)
	}
	return func() {
		for g := first; g < end; g++ {
			r.granules.Delete(g)
		}
	}
}

// at returns the code that a return address is in.
func (r codeMap) at(addr uintptr) *stackmap.Code {
	w, _ := r.granules.Load((addr - 1) / granule) // a call may end its code
	return w.(weak.Pointer[stackmap.Code]).Value()
}

// SafepointAt implements vm.Tier.
func (c *compiler) SafepointAt(addr uintptr) *stackmap.Safepoint {
	return c.codes.at(addr).SafepointAt(addr)
}

// CodeAt implements vm.Tier.
func (c *compiler) CodeAt(addr uintptr) *object.Code { return &c.codes.at(addr).Code }

// Deoptimize implements vm.Tier.
func (c *compiler) Deoptimize(s *vm.State, t *object.Thread, frame stackmap.Reader, why vm.Deopt) []vm.Value {
	point := frame.Safepoint
	open, materialized := deopt.Rebuild(s, t, frame)
	if why.Reason == feedback.LoopExit {
		return open // that is how code for a loop ends
	}
	c.engine.NoteDeopt(point, why)
	// Only a failed speculation counts against the code. The other reasons would strike
	// its successor just the same.
	if p := point.Code.Proto; why.Reason.IsSpeculation() && deopt.Record(point, c.tolerance) && p.History.Busy.CompareAndSwap(false, true) {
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
