package vm

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Limits are checked at safepoints, which are calls and back edges. But a script can go
// far without either, through a long function or back up a deep stack. So when memory
// cannot wait, an interrupt is pending, and the interpreter takes a safepoint before its
// next slow path. Machine code cannot, so checkOverrun sends it to the interpreter.
type interruptState struct {
	// interruptPending is set while memory cannot wait for the next call or loop.
	interruptPending bool
	// measured is set while garbage that is not freed yet has left InUse.
	measured bool
	// overdraft is set while finalizers run whose objects hold s over its limit.
	overdraft bool
	// pausing is set while the collector works for a call that can be cancelled.
	pausing  bool
	lateWork int64 // the work, in fuel, since the last slice ran out
	// snapshotWaste is the memory of a Pool's snapshot that holds no object.
	snapshotWaste int64
	suspended     []*object.Code // until the next safepoint
}

// pollPeriod is about the most steps that the interpreter takes between two looks at
// the context, which it has at each sample point. A slice of fuel is too many for the steps
// of a long function.
const pollPeriod = samplePeriod

// maxOverdue is how far allocation may outrun the collector before an interrupt.
const maxOverdue = 16 << 20

// noteGrowth asks for the safepoint, if any, that the memory in use calls for.
func (s *State) noteGrowth() {
	if s.needsSafepoint() {
		s.requestSafepoint()
		s.interruptPending = s.interruptPending || s.underPressure() || s.outrunsCollector(maxOverdue)
	}
}

func (s *State) outrunsCollector(by int64) bool { return s.Overdue() > by && s.due() && !s.GC.Stopped }

// interrupt is a safepoint away from any call or loop. It keeps the first n values
// of the transfer area, and leaves finalizers to the next.
func (s *State) interrupt(n int) {
	if s.keeping(n, s.safepoint); s.HasPending() {
		s.requestSafepoint()
	}
}

// interruptFrame is interrupt before the next instruction of the running frame.
func (s *State) interruptFrame() {
	h, open := s.top(), 0
	if p := h.proto(); p.Source.Code[p.PC(h.pc)].UsesOpen() {
		open = s.open
	}
	h.paused = true
	s.interrupt(open)
	h.paused = false
}

// checkOverrun suspends the machine code that has called a helper, if that has
// gone too far past a safepoint that is due. Its frames are interpreted as they
// are returned to.
func (s *State) checkOverrun() {
	const helperWork, slack = 8, 256 << 10
	s.lateWork += helperWork
	if limit := s.Limits.Memory; limit > 0 && s.usage()-limit > limit/8+slack || s.outrunsCollector(4*maxOverdue) ||
		s.lateWork > 2*fuelSlice && s.context.Err() != nil {
		s.suspendCode()
	}
}

// suspendCode makes the frames of the code that has called a helper deoptimize, until s
// gets to a safepoint. A frame of another State that is returned to in that moment does so
// too. But the code stays valid, so nobody has to wait for it to be compiled again.
func (s *State) suspendCode() {
	if code := s.Engine.optimizer.CodeAt(*returnAddress(s.Ctx.SP)); !slices.Contains(s.suspended, code) {
		code.Holds.Add(1)
		s.suspended = append(s.suspended, code)
	}
}

// resumeCode ends what suspendCode began.
func (s *State) resumeCode() {
	if s.suspended == nil {
		return
	}
	for _, code := range s.suspended {
		code.Holds.Add(-1)
	}
	s.suspended = nil
}

// withdrawCode invalidates the code that has called a helper, for all States.
func (s *State) withdrawCode() {
	if code := s.Engine.optimizer.CodeAt(*returnAddress(s.Ctx.SP)); !code.Invalid.Load() {
		code.Invalidate()
	}
}
