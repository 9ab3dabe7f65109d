package vm

import (
	"time"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// GCControl is what collectgarbage sets.
type GCControl struct {
	// Stopped keeps collection from starting by itself, but for the memory limit.
	Stopped      bool
	finalizing   bool
	raisesErrors bool // see RaisingFinalizerErrors
}

// Finalizing reports whether a finalizer is running.
func (c *GCControl) Finalizing() bool { return c.finalizing }

func (s *State) markRoots() {
	s.learnSizes()
	s.saveThread() // its barrier has the stack scanned again
	for _, t := range [...]*object.Table{s.Globals, s.Registry, s.Private} {
		s.Mark(t.Value())
	}
	for _, t := range s.typeMeta {
		if t != nil {
			s.Mark(t.Value())
		}
	}
	handles := s.anchors.values
	if s.revealing {
		handles = nil // reveal marks them last
	}
	for _, list := range [...][]Value{s.roots, handles, {s.Main.Value(), s.thread.Value(), s.thrown, s.causeValue, s.CallRoot}} {
		for _, v := range list {
			s.Mark(v)
		}
	}
	clear(s.safepointCache[:])
}

func (s *State) markStack(t *object.Thread) {
	for sp := s.spOf(t); sp < t.Top; {
		if r, ok := s.optimizedAt(sp); ok {
			r.Mark(&s.Space)
			sp += r.Size()
			continue
		}
		h := headerAt(sp)
		s.Mark(h.function().Value())
		if h.pc != 0 {
			for r := range h.live().All() {
				s.Mark(*h.reg(r))
			}
		} else if s.revealing {
			h.dropSpentArgs()
		}
		for _, v := range h.varArgs() {
			s.Mark(v)
		}
		sp += uintptr(h.size)
	}
}

// live returns the registers of a Lua frame that hold values.
func (h *header) live() bytecode.RegSet {
	p := h.proto()
	if h.paused {
		return p.Liveness().Before(p.PC(h.pc))
	}
	return p.Liveness().Across(p.PC(h.pc))
}

// timed runs a pause of the collector. It ends the host's call if that is cancelled meanwhile.
func (s *State) timed(pause func()) {
	s.stats.PeakMemory = max(s.stats.PeakMemory, s.InUse())
	s.account()
	s.Heap.Tight = s.Limits.Memory > 0 && s.footprint() > s.Limits.Memory-s.Limits.Memory/4
	// Spares within a quarter of the limit leave room for any object that the limit allows.
	if s.Heap.Crowded = s.Limits.Memory > 0 && s.footprint() > s.Limits.Memory/4; s.Heap.Crowded {
		s.Heap.DropBigSpares()
	}
	s.pausing = true
	defer s.endPause(time.Now())
	pause()
}

func (s *State) endPause(start time.Time) {
	s.pausing = false
	s.stats.LongestPause = max(s.stats.LongestPause, int64(time.Since(start)))
	s.accountTo(CollectorFrame)
}

func (s *State) measure() (size int64) {
	s.timed(func() { s.releasingHeld(func() { size = s.Measure() }) })
	s.measured, s.interruptPending = true, true
	s.endGraceIfWithin()
	s.requestSafepoint()
	return size
}

// due reports whether there is collection to do. A large stack puts that off: each
// collection scans all of it, and its own growth is no sign of garbage.
func (s *State) due() bool {
	late := s.Overdue()
	return late >= 0 && late>>20 >= 4*int64((s.thread.Top-s.thread.Limit)>>20)
}

// safepoint checks the limits, does the collection that is due, and refuels. It
// runs no Lua code: the caller sees to the finalizers.
func (s *State) safepoint() {
	s.safepointAt, s.primed = s.Steps(), false
	s.MayTakeLong()
	s.resumeCode()
	s.checkLimits()
	s.pollDebugger()
	if s.safepoints++; s.safepoints%256 == 0 {
		s.FlushStdout() // so that a script that computes for long still shows its progress
	}
	if !s.GC.finalizing {
		s.AdvanceIfObservable(16 << 10)
	}
	s.renewEpoch()
	s.Megamorphic.Adapt()
	s.interruptPending = false
	switch {
	case s.underPressure() || s.measured:
		s.collectForLimit()
	case s.GC.Stopped:
	case s.due():
		s.timed(func() { s.Space.Step() })
	case s.Engine.Stress.GC:
		s.StressStep(s.nextRandom())
	}
	if s.HostValues > 0 && !s.deterministic && !s.GC.Stopped {
		s.probeIfGrown(s.Collect)
	}
	s.refuel()
}

// collectForLimit collects all garbage, and ends the host's call unless that is enough.
// Garbage that has finalizers gets one chance: they run with an overdraft.
func (s *State) collectForLimit() {
	s.backoffUntil = 0
	s.timed(s.collectAndTrim)
	if s.measured = false; s.overMemory() && s.freeHandles() {
		s.timed(s.collectAndTrim)
	}
	if s.overMemory() && s.HoldsWeak {
		s.timed(func() { s.releasingHeld(s.collectAndTrim) })
	}
	if s.overMemory() && s.hasHostValues() {
		s.probe(func() { s.releasingHeld(s.Collect) })
		s.timed(func() { s.releasingHeld(s.collectAndTrim) })
	}
	if s.overMemory() && !s.overdraft && s.wantsFinalizers() {
		s.overdraft = true
	}
	if s.overMemory() {
		s.overdraft = false
		s.exceedMemory()
	}
	if !s.overdraft {
		s.backoffUntil = s.Allocated() + s.Limits.Memory/backoffShare
	}
}

// collectAndTrim collects, and gives up what is kept for speed if the footprint asks for that.
func (s *State) collectAndTrim() {
	if s.Collect(); s.Limits.Memory > 0 && s.footprint() > softFootprint(s.Limits.Memory) {
		// The goal is just within the limit, and Trim knows nothing of the State's own lists.
		s.Trim(s.Limits.Memory*13/10 + s.Footprint() - s.footprint())
	}
	s.trimmedTo = s.footprint()
	s.endGraceIfWithin()
}

// collectReturning does the collection that a builtin has made due while its n
// results are alive. That is when reference Lua does, and weak tables can tell.
func (s *State) collectReturning(n int) {
	if s.due() && !s.GC.Stopped {
		s.keeping(n, func() { s.timed(func() { s.Space.Step() }) })
	}
}

// Poll is a safepoint, if one is due, for a builtin that makes garbage in a long
// loop and calls nothing. It may run finalizers.
func (s *State) Poll() {
	if s.Ctx.Fuel <= 0 {
		s.safepoint()
		s.runFinalizers()
	}
}

// FullCollection collects all garbage and runs its finalizers, for a builtin.
func (s *State) FullCollection() {
	s.trimStack()
	if s.deterministic {
		s.timed(s.collectAsAsked)
		s.probeAsAsked(s.collectAsAsked)
	} else {
		s.timed(s.Collect)
		s.probeAsAsked(s.Collect)
	}
	if s.Host != nil {
		s.Host.NoteFullCollection()
	}
	s.runFinalizers()
}

// CollectionStep does a slice of collection, and reports whether a major one ended.
func (s *State) CollectionStep() (finished bool) {
	s.timed(func() { finished = s.Space.Step() })
	s.runFinalizers()
	return finished
}

// CollectFor does the collection that is or will soon be due, in slices until
// budget has passed, and reports whether none is left. It runs no finalizers.
func (s *State) CollectFor(budget time.Duration) (done bool) {
	for start := time.Now(); !done && time.Since(start) < budget; {
		s.checkLimits()
		s.timed(func() { done = !s.StepEarly() })
	}
	return done
}

func (s *State) wantsFinalizers() bool {
	return s.HasPending() && !s.GC.finalizing && s.thread.Depth < maxDepth-2
}

// runFinalizers may move the stack, even if there are none.
func (s *State) runFinalizers() {
	if s.shrinkStacks(); !s.wantsFinalizers() {
		return
	}
	t, inHook := s.thread, s.thread.InHook
	s.GC.finalizing, t.InHook = true, true
	defer func() { s.GC.finalizing, t.InHook = false, inHook }()
	for s.HasPending() {
		// One protected frame serves until a finalizer fails.
		err, failed := s.Protect(func() {
			for s.HasPending() {
				v := s.TakePending()
				if finalizer := s.Metamethod(v, object.EventGC); !finalizer.IsNil() {
					s.transfer[0] = v
					s.callFor(ForFinalizer, finalizer, 1)
				}
			}
		})
		if failed && s.GC.raisesErrors {
			s.Raise(err)
		} else if failed && s.Warn != nil {
			message := "error object is not a string"
			if err.Tag == object.TagString {
				message = err.Str().Text()
			}
			s.Warn("error in __gc ("+message+")", false)
		}
	}
	if s.overdraft {
		s.overdraft = false
		s.collectForLimit()
	}
}

// keeping runs f, which may call Lua, and preserves the first n values of the transfer area.
func (s *State) keeping(n int, f func()) {
	roots := len(s.roots)
	s.roots = append(s.roots, s.transfer[:n]...)
	f()
	copy(s.Results(n), s.roots[roots:])
	s.roots = s.roots[:roots]
}
