package vm

import "math"

// A pause, or a collection that scripts can see, must fall on the same step in every tier, or the
// games of a lockstep match drift apart. But optimized code charges its steps in batches, and tests its fuel only now and
// then: not at an inlined call, for one. So it never gets as far as an exact step. Its fuel
// ends a margin before, and the interpreter, which tests at every call and back edge, takes
// the steps that are left. That stretch is the approach. With an exact step of 50,000:
//
//	steps   fuel
//	49152    828   the last slice ends at 49,980
//	49983     -3   a loop of optimized code polls, and is deoptimized
//	49984     -1   the fuel stays spent, so no call enters code
//	50000     -1   the step is reached
//
// Two rules make that work. Optimized code takes at most MaxUnpolled steps, and the few of one
// instruction, between two tests of its fuel, and a function returns with at most MaxCarried
// untested (jit/internal/build/poll.go). And nothing returns into optimized code during the
// approach, which is when Ctx.Fuel is at most Ctx.FuelFloor.

const (
	// MaxUnpolled is the number of steps after which optimized code must test its fuel.
	MaxUnpolled = 12
	// MaxCarried is the most that a function may leave untested when it returns.
	MaxCarried = 3
	// approachSteps adds the steps of one instruction, and some to spare. Each costs every pause time.
	approachSteps = MaxUnpolled + MaxCarried + 5
	// never is a step that no State reaches, with room to do sums.
	never = math.MaxInt64 / 2
)

// approaching reports whether an exact step is so near that only the interpreter may run.
func (s *State) approaching() bool { return s.Ctx.Fuel <= s.Ctx.FuelFloor }

// onlyApproaching reports whether a call or a back edge can pass without its safepoint: the exact
// step is still ahead, and there has been a safepoint so lately that all else can wait for it.
func (s *State) onlyApproaching() bool {
	steps := s.Steps()
	return s.approaching() && s.safepointAt >= s.approachAt && steps < s.approachAt+approachSteps && steps <= s.stepLimit && s.fatal == nil
}

// lastOfApproach returns the fuel down to which the interpreter may take the steps of an approach
// without Go. It leaves Go the last few, as one instruction may take more than one.
func (s *State) lastOfApproach() int64 {
	const left = 3
	return min(s.issued-(min(s.approachAt+approachSteps, s.stepLimit)-left), 0)
}

// aim finds the next exact step, and takes back the fuel that would go past its approach.
func (s *State) aim() {
	exact := min(s.pauseStep(), s.collectionStep())
	if s.deterministic {
		exact = min(exact, s.stepLimit) // so that a call which is ended there leaves the same data
	}
	s.approachAt = exact - approachSteps
	s.setFuel(min(s.Ctx.Fuel, s.untilApproach()))
	s.samplePoint = max(s.samplePoint, 0)
}

func (s *State) untilApproach() int64 { return max(s.approachAt-s.Steps(), 0) }
