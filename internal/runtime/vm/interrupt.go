package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Limits are checked at safepoints, which come after a number of steps. That would
// let a script get away in two ways, and this file closes both.
//
// One step can do any amount of work, as when it compares long strings. To charge
// steps for that, machine code would have to count exactly as the interpreter does.
// Such work is work instead: it brings the next safepoint closer, and costs no steps.
//
// And a script can go far without a call or a loop, through a long function or back
// up a deep stack. So the interpreter also stops between any two instructions once
// that is urgent. Machine code cannot, and is sent to the interpreter.
type interruptState struct {
	// interruptPending is set while memory cannot wait for the next call or loop.
	interruptPending bool
	// measured is set while garbage that is not freed yet has left InUse.
	measured bool
	// overdraft is set while finalizers run whose objects hold s over its limit.
	overdraft bool
	polls     uint8
	lateWork  int64 // the work, in fuel, since the last slice ran out
	// snapshotWaste is the memory of a Pool's snapshot that holds no object.
	snapshotWaste int64
}

// ChargeWork is counted in bytes that could be copied in the same time.
const (
	workPerFuel = 128
	// WorkBatch is how much machine code gathers in Context.Work before it tells Go.
	WorkBatch = 64 << 10

	workPerLookup, workPerDigit = 256, 8
)

// ChargeWork notes work that is not charged in steps, and ends the host's call if that
// is cancelled. It runs no Lua and collects nothing.
func (s *State) ChargeWork(bytes int) {
	if bytes > object.LongString {
		s.chargeWork(bytes)
	}
}

func (s *State) chargeWork(bytes int) {
	if s.AddWork(bytes); s.Ctx.Fuel <= 0 {
		s.checkContext()
	}
}

// AddWork is ChargeWork for code that must not raise an error.
func (s *State) AddWork(bytes int) {
	work := int64(bytes / workPerFuel)
	paid := min(work, max(s.Ctx.Fuel, 0))
	s.setFuel(s.Ctx.Fuel - paid)
	s.lateWork += work - paid
}

// ChargeKey notes the comparison of key with an equal one in a table.
func (s *State) ChargeKey(key Value) {
	if key.Tag == object.TagString && key.Str().Len > object.LongString {
		s.chargeWork(int(key.Str().Len))
	}
}

// ToNumber is v.ToNumber, with the work of reading a long numeral.
func (s *State) ToNumber(v Value) (Value, bool) {
	if v.Tag == object.TagString {
		s.ChargeWork(int(v.Str().Len) * workPerDigit)
	}
	return v.ToNumber()
}

// ToInteger is likewise for v.ToInteger.
func (s *State) ToInteger(v Value) (int64, bool) {
	if v, ok := s.ToNumber(v); ok {
		return v.ToInteger()
	}
	return 0, false
}

// advance is Next, with the work of passing holes.
func (s *State) advance(t *object.Table, c object.Cursor) (key, v Value, after object.Cursor) {
	if key, v, after = s.Next(t, c); after != c+1 {
		s.AddWork(t.Passed(c, after) * object.ValueSize)
	}
	return key, v, after
}

// pollPeriod is the most steps that the interpreter takes between two looks at
// the context. A slice of fuel is too many for the steps of a long function.
const pollPeriod = 8 * samplePeriod

// pollContext is for the interpreter to call when its samplePoint has gone off.
func (s *State) pollContext() {
	if s.polls++; !s.profiling || s.polls%(pollPeriod/samplePeriod) == 0 {
		s.checkContext()
	}
}

// maxOverdue is how far allocation may outrun the collector before that is urgent.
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

// helpChargeWork reports whether machine code may go on to do some work, and to allocate
// size bytes. If not, the interpreter will raise the error or make the room.
func (s *State) helpChargeWork(bytes int, size int64) bool {
	s.AddWork(bytes + int(s.Ctx.Work))
	s.Ctx.Work = 0
	return (s.Ctx.Fuel > 0 || s.context.Err() == nil) && (size == 0 || s.Limits.Memory == 0 || s.InUse()+size <= s.Limits.Memory)
}

// checkOverrun withdraws the machine code that has called a helper, if that has
// gone too far past a safepoint that is due. Its frames are interpreted as they
// are returned to.
func (s *State) checkOverrun() {
	const helperWork, slack = 8, 256 << 10
	s.lateWork += helperWork
	if limit := s.Limits.Memory; limit > 0 && s.InUse()-limit > limit/8+slack || s.outrunsCollector(4*maxOverdue) ||
		s.lateWork > 2*fuelSlice && s.context.Err() != nil {
		s.withdrawCode()
	}
}

func (s *State) withdrawCode() {
	if code := s.Engine.tier.CodeAt(*returnAddress(s.Ctx.SP)); !code.Invalid.Load() {
		code.Invalidate()
	}
}

// maxQuoted is the most bytes of one text that a message has.
const maxQuoted = 64 << 10

// clip shortens the texts among the arguments of a message, of which Go would
// otherwise make several copies that no limit sees.
func clip(args []any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok && len(text) > maxQuoted {
			args[i] = text[:maxQuoted] + "..."
		} else if text, ok := arg.([]byte); ok && len(text) > maxQuoted {
			args[i] = string(text[:maxQuoted]) + "..."
		}
	}
}
