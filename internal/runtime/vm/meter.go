package vm

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A step is a call or a loop iteration. Both tiers count steps in one way, by taking 1 from
// Ctx.Fuel. When that runs out, the next call or back edge is a safepoint: it checks the
// limits and the context, collects if that is due, and hands out another slice of fuel.
//
// The count of steps is the fuel issued less the fuel left. So the runtime can ask for an
// early safepoint by taking fuel back from both, and no tier needs a second test. With a
// limit of 20,000 steps:
//
//	                      issued    fuel   steps
//	refuel                 16384   16384       0
//	10,000 calls           16384    6384   10000
//	a collection is due    10000       0   10000   requestSafepoint
//	the safepoint refuels  20001   10001   10000   to one step past the limit
//	10,001 calls           20001       0   20001   the next safepoint aborts

// A meter counts the steps of a State, and holds it to its limits.
type meter struct {
	issued    int64 // Steps is this less the fuel
	stepLimit int64
	// approachAt is the step at which the approach to the next exact step begins.
	approachAt  int64
	safepointAt int64 // the step of the last safepoint
	timeSlice   timeSlice
	entered     int32 // nesting of Enter
	memoryMeter

	native      bool
	nativeSince int64
	stats       Stats
	random      uint64 // for sampling and stress
	forced      uint64 // deoptimizations
	safepoints  uint64
	yieldedAt   time.Time // by letOthersRun

	GC GCControl
}

// fuelSlice is about 100 µs of typical optimized code.
const fuelSlice = 1 << 14

// Steps returns the number of steps that s has taken.
func (s *State) Steps() int64 { return s.issued - s.Ctx.Fuel }

// Stats returns what s has done so far.
func (s *State) Stats() Stats {
	stats := s.stats
	stats.Steps, stats.PeakMemory = s.Steps(), max(stats.PeakMemory, s.InUse())
	if stats.Time = int64(s.timeSpent); s.clocked != nil {
		stats.Time += int64(time.Since(clockOrigin) - s.startedAt)
	}
	if s.native {
		stats.NativeSteps += stats.Steps - s.nativeSince
	}
	return stats
}

func (s *State) enterNative() {
	if !s.native {
		s.native, s.nativeSince = true, s.Steps()
	}
}

func (s *State) leaveNative() {
	if s.native {
		s.native = false
		s.stats.NativeSteps += s.Steps() - s.nativeSince
	}
}

func (s *State) setFuel(fuel int64) {
	s.issued += fuel - s.Ctx.Fuel
	s.Ctx.Fuel, s.Ctx.FuelFloor = fuel, s.issued-s.approachAt
}

// requestSafepoint makes the next call or loop iteration a safepoint.
func (s *State) requestSafepoint() { s.setFuel(min(s.Ctx.Fuel, 0)) }

func (s *State) startMeter() {
	if s.Engine.Sampling() {
		s.skipIdleTime()
	}
	if s.overdraft = false; s.graceLimit != 0 {
		s.endGraceIfWithin()
	}
	if s.limitSteps(); s.deterministic {
		s.thrown = object.Nil // or the last call's error would keep an object alive, but not after a save
		s.aim()
	}
	if s.needsSafepoint() {
		s.requestSafepoint()
	}
}

// limitSteps gives the host's call its budget. The slice and its sample point carry on from the
// last call, or short calls would never be sampled.
func (s *State) limitSteps() {
	s.stepLimit = math.MaxInt64
	if n := s.Limits.Steps; n > 0 {
		if !(s.Limits.DefaultSteps && hasDeadline(s.context)) {
			s.stepLimit = s.Steps() + min(n, math.MaxInt64/2)
		}
		if s.Ctx.Fuel-1 > n {
			s.refuel()
		}
	}
}

func hasDeadline(ctx context.Context) bool {
	_, ok := ctx.Deadline()
	return ok
}

// stepsError returns ErrSteps, with the way out if the host may not know of the limit.
func (s *State) stepsError() error {
	if !s.Limits.DefaultSteps {
		return ErrSteps
	}
	return fmt.Errorf("%w (the default is %d; set Config.Limits.Steps, or give the context a deadline)", ErrSteps, s.Limits.Steps)
}

func (s *State) refuel() {
	slice := int64(fuelSlice)
	if s.Engine.Stress.GC {
		slice = 1 + int64(s.nextRandom()%64) + s.InUse()>>11 + int64(s.thread.Top-s.Ctx.SP)>>2
	}
	if s.Engine.Sampling() {
		slice = s.sampledSlice(slice)
	}
	// The slice ends one step past the limit, so that a safepoint sees it exceeded.
	s.setFuel(min(min(slice-1, max(s.stepLimit-s.Steps(), 0))+1, s.untilApproach()))
	s.setSamplePoint()
	s.lateWork = 0
}

func (s *State) nextRandom() uint64 {
	s.random = s.random*6364136223846793005 + 1442695040888963407
	return s.random >> 33
}

// checkLimits ends the host's call if it is over its limits.
func (s *State) checkLimits() {
	switch {
	case s.fatal != nil:
		s.Abort(s.fatal)
	case s.Steps() > s.stepLimit:
		s.Abort(s.stepsError())
	}
	s.checkContext()
}

func (s *State) checkContext() {
	if runtime.GOARCH == "wasm" {
		s.letOthersRun()
	}
	if err := s.context.Err(); err != nil && !s.extendDeadline() {
		s.Abort(err)
	}
}

// letOthersRun stands in for preemption, which Go lacks in WebAssembly. Until the running
// goroutine yields, no timer fires, and so no deadline passes.
func (s *State) letOthersRun() {
	if s.context.Done() != nil && time.Since(s.yieldedAt) > time.Millisecond {
		runtime.Gosched()
		s.yieldedAt = time.Now()
	}
}

// spend charges n steps without a check.
func (s *State) spend(n int64) { s.Ctx.Fuel -= n }

// Spend charges n steps for the work of a builtin, and ends the host's call if it
// is over its limits or cancelled. It runs no Lua and collects nothing.
func (s *State) Spend(n int64) {
	if s.Ctx.Fuel -= n; s.Ctx.Fuel < 0 {
		s.checkLimits()
		// A builtin cannot collect here. If that is due, the fuel stays spent.
		if !s.needsSafepoint() {
			s.refuel()
		}
	}
}

func (s *State) needsSafepoint() bool {
	return s.due() && !s.GC.Stopped || s.underPressure() || s.measured || s.HasPending() && !s.GC.finalizing || s.Ctx.Alerted.Load()
}

// An owner is a State as its object.Space sees it.
type owner State

func (o *owner) Reserve(size int64) { (*State)(o).Reserve(size) }

func (o *owner) Refilling() { (*State)(o).noteGrowth() }

// PollMarking leaves alone a collection that the host runs itself, which expects no error.
func (o *owner) PollMarking() {
	if o.pausing {
		(*State)(o).checkContext()
	}
}

func (o *owner) MarkRoots()                 { (*State)(o).markRoots() }
func (o *owner) MarkStack(t *object.Thread) { (*State)(o).markStack(t) }
