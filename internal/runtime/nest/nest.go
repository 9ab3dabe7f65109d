// Package nest bounds the calls that a goroutine makes from inside another, as when a rule
// calls a Go function that runs a rule.
//
// The function need not pass its context on, so the calls find each other by their goroutine.
// They share the step limit of each call that they are in, and may go MaxDepth deep. With a
// limit of 1,000 steps for each rule:
//
//	                              may take   takes   in all
//	a starts                          1000
//	  after 100 steps, b starts        900     600      600
//	  after 150 steps, c starts        250     251      251   it fails
//	a ends                                     160     1011   it fails too, whatever Go did with c's error
//
// Only the sums at the end decide a result. The steps of a call that is still running may be a
// little out of date, and serve just to end the others sooner.
package nest

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

const (
	// MaxDepth is how many calls a goroutine may be in.
	MaxDepth = 200
	// Unlimited is the limit of a call that has none.
	Unlimited = math.MaxInt64 / 2
)

// ErrDepth is the error of a call past MaxDepth, and of all that it is in.
var ErrDepth = fmt.Errorf("calls through Go functions are nested more than %d deep", MaxDepth)

// A Meter counts steps.
type Meter interface{ Steps() int64 }

// A Budget is the limit of one call.
type Budget struct {
	Steps int64 // or 0 for no limit
	// IsDefault is set if a deadline lifts the limit.
	IsDefault bool
}

func (b Budget) under(ctx context.Context) int64 {
	if b.IsDefault {
		if _, ok := ctx.Deadline(); ok {
			return Unlimited
		}
	}
	if b.Steps == 0 {
		return Unlimited
	}
	return min(b.Steps, Unlimited)
}

// A level is one call.
type level struct {
	ctx    context.Context
	budget Budget
	// share is what the calls around it have left it, and inner what those in it have taken.
	share, inner int64
	meter        Meter // or nil
	start        int64
}

func (l *level) limit() int64 { return min(l.share, l.budget.under(l.ctx)) }

func (l *level) taken() int64 {
	if l.meter == nil {
		return l.inner
	}
	return l.inner + l.meter.Steps() - l.start
}

// A stack has the calls of one goroutine, which alone uses all but its first two fields.
type stack struct {
	owner atomic.Uintptr
	// displaced counts the goroutines whose place this is, and that have found it taken.
	displaced atomic.Int32
	tooDeep   bool
	depth     int
	top       level
	outer     []level
	_         [64]byte // so that two goroutines share no line of the CPU's cache
}

const stackBits = 8

var (
	stacks [1 << stackBits]stack
	// spill has the stacks of the goroutines that are displaced, by ID.
	spill sync.Map
	// used spares a process in which no call can nest from asking for its goroutine.
	used atomic.Bool
)

func placeOf(id goroutine.ID) *stack { return &stacks[uint64(id)*0x9e3779b97f4a7c15>>(64-stackBits)] }

func find(id goroutine.ID) *stack {
	place := placeOf(id)
	if place.owner.Load() == uintptr(id) {
		return place
	} else if place.displaced.Load() > 0 {
		if s, ok := spill.Load(id); ok {
			return s.(*stack)
		}
	}
	return nil
}

// Inside reports whether the goroutine is in a call.
func Inside() bool { return used.Load() && find(goroutine.Current()) != nil }

// A Call is between Enter and Leave.
type Call struct{ s *stack }

// Enter starts a call whose own steps meter counts, unless that is nil. The caller must Leave it
// on the same goroutine, also in a panic.
func Enter(ctx context.Context, budget Budget, meter Meter) Call {
	id, share := goroutine.Current(), int64(Unlimited)
	s := find(id)
	if s != nil {
		share, s.outer = s.top.limit()-s.top.taken(), append(s.outer, s.top)
	} else if s = placeOf(id); !s.owner.CompareAndSwap(0, uintptr(id)) {
		s.displaced.Add(1)
		s = new(stack)
		spill.Store(id, s)
	}
	if !used.Load() {
		used.Store(true)
	}
	s.depth++
	s.tooDeep = s.tooDeep || s.depth > MaxDepth
	top := &s.top
	if top.ctx, top.budget, top.share, top.inner, top.meter = ctx, budget, share, 0, meter; meter != nil {
		top.start = meter.Steps()
	}
	return Call{s}
}

// Err returns why c must not run, or must not succeed, other than its steps.
func (c Call) Err() error {
	if c.s.tooDeep {
		return ErrDepth
	} else if c.s.depth > 1 {
		return c.s.outer[0].ctx.Err()
	}
	return nil
}

// IsAlone reports whether c is in no other call, and none in it has taken a step.
func (c Call) IsAlone() bool { return c.s.depth == 1 && c.s.top.inner == 0 }

// Left returns the steps that c may still take, which are less than 0 if it has taken too many.
func (c Call) Left() int64 { return c.s.top.limit() - c.s.top.taken() }

// A Tally is what the calls in one have done.
type Tally struct {
	Steps   int64
	TooDeep bool
}

// Inner returns the Tally of c so far.
func (c Call) Inner() Tally { return Tally{c.s.top.inner, c.s.tooDeep} }

// Add counts t as part of c.
func (c Call) Add(t Tally) {
	c.s.top.inner, c.s.tooDeep = c.s.top.inner+t.Steps, c.s.tooDeep || t.TooDeep
}

// Leave ends c, and charges its steps to the call that it is in.
func (c Call) Leave() {
	s := c.s
	if s.depth--; s.depth > 0 {
		taken := max(s.top.taken(), 1)
		s.top, s.outer[s.depth-1] = s.outer[s.depth-1], level{}
		s.outer = s.outer[:s.depth-1]
		s.top.inner += taken
		return
	}
	s.top.ctx, s.top.meter, s.tooDeep = nil, nil, false
	if s.owner.Load() != 0 {
		s.owner.Store(0)
		return
	}
	id := goroutine.Current()
	spill.Delete(id)
	placeOf(id).displaced.Add(-1)
}
