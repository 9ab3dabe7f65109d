package vm

import (
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// One step can do any amount of work, as when it compares long strings. To charge steps for
// that, machine code would have to count exactly as the interpreter does. Such unmetered
// work takes fuel back instead, which brings the next safepoint closer and costs no steps.
// Comparing two strings of 1 MiB takes back 8,192, half of a slice, so a loop of such
// comparisons looks at its context every other time round.

// Work is counted in bytes that could be copied in the same time.
const (
	workPerFuel = 128
	// WorkBatch is how much machine code gathers in Context.Work before it tells Go.
	WorkBatch = 64 << 10

	// WorkPerLookup is for one table of a long chain of __index.
	WorkPerLookup = 256
	// WorkPerMatchUnit is for one unit of the work of matching a pattern.
	WorkPerMatchUnit = 8
	workPerDigit     = 8
)

// ChargeWork notes unmetered work, and ends the host's call if that is cancelled.
// It runs no Lua and collects nothing.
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
	return s.NumberOf(v)
}

// NumberOf is v.ToNumber by the rules of the State's version.
func (s *State) NumberOf(v Value) (Value, bool) {
	if v.Tag == object.TagString && s.Lua51 {
		n, ok := number.Parse51(v.Str().Text())
		return object.Number(n), ok
	}
	return v.ToNumber()
}

// ToInteger is likewise for v.ToInteger. Lua 5.1 drops a fraction.
func (s *State) ToInteger(v Value) (int64, bool) {
	if v, ok := s.ToNumber(v); ok && s.Lua51 {
		return number.Truncate(v.AsFloat()), true
	} else if ok {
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

// helpChargeWork reports whether machine code may go on to do bytes of work, and to
// allocate size bytes. If not, the interpreter will raise the error or make the room.
func (s *State) helpChargeWork(bytes int, size int64) bool {
	s.AddWork(bytes + int(s.Ctx.Work))
	s.Ctx.Work = 0
	return (s.Ctx.Fuel > 0 || s.context.Err() == nil) && (size == 0 || s.Limits.Memory == 0 || s.InUse()+size <= s.Limits.Memory)
}

// cycleSlice is the estimated cycles between two calls of HelperYield: about 30 µs.
const cycleSlice, workPerCycle = 100_000, 4

// refillCycles brings the next safepoint closer by the cycles that machine code has counted.
// Coming here has been Go's chance to preempt it.
func (s *State) refillCycles() {
	s.AddWork(int(cycleSlice-s.Ctx.Cycles) * workPerCycle)
	s.Ctx.Cycles = cycleSlice
	s.stats.Yields++
}
