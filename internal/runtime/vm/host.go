package vm

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Fatal returns the limit, cancellation or panic that is ending the host's call, or nil.
func (s *State) Fatal() error { return s.fatal }

// Entered reports whether a call of Enter is under way.
func (s *State) Entered() bool { return s.entered > 0 }

// RaiseCause is Raise for a Go error, which the host gets back if the script does
// not handle it.
func (s *State) RaiseCause(v Value, cause error) {
	s.cause, s.causeValue = cause, v
	s.raise(v)
}

// Remember keeps v as the Lua value of the Go error cause, for ValueOf.
func (s *State) Remember(v Value, cause error) { s.cause, s.causeValue = cause, v }

// ValueOf returns the Lua value of cause, which must be comparable, if that is the
// latest Go error of the host's call.
func (s *State) ValueOf(cause error) (Value, bool) { return s.causeValue, s.cause == cause }

// Abandoned is a panic that passes through Enter. It is for a builtin whose nested
// Enter ended in runtime.Goexit, which leaves the stack half unwound.
type Abandoned struct{}

// RaiseFrom raises v for the body of Enter, which has had it from a resume of t.
// If t has failed with it, the Failure describes t's stack.
func (s *State) RaiseFrom(t *object.Thread, v Value) {
	s.fail(v)
	if t.Status == object.Failed && t.Error == v {
		s.routed, s.failure = true, &Failure{Traceback: s.Traceback(t, 0)}
		for f := range s.allFrames(t) {
			if !f.Proto.IsBuiltin && !f.Proto.Hidden {
				s.failure.Source, s.failure.Line = strings.Clone(f.Proto.Source.Source), f.Line()
				break
			}
		}
	}
	panic(raised{})
}

// A Snapshot is what Reset restores outside the heap.
type Snapshot struct {
	main                   object.Thread
	anchors                int
	typeMeta               [object.NumTags]*object.Table
	numberMeta, stringMeta uintptr
	gc                     GCControl
	quota                  *object.Quota
	random                 Generator
	reseed                 bool
	schedule               Schedule
}

// TakeSnapshot makes the State as it is now the one that Reset returns to. The anchors
// that exist must then never be let go of. Neither may be called inside Enter.
//
// If reseed is set, math.random is the exception: it gives new numbers from now on and
// after each Reset.
func (s *State) TakeSnapshot(reseed bool) *Snapshot {
	if reseed {
		s.Random.Randomize()
	}
	fits := func(size int64) bool { return s.Limits.Memory == 0 || s.InUse()+size <= s.Limits.Memory }
	// Every call writes the main coroutine, and its stack is empty.
	s.unlimited(func() { s.Space.TakeSnapshot(&s.Main.Header, fits) })
	s.anchors.free, s.snapshotWaste = nil, max(s.Heap.Occupied()-s.InUse(), 0)
	return &Snapshot{*s.Main, len(s.anchors.values), s.typeMeta, s.Ctx.NumberMeta, s.Ctx.StringMeta, s.GC, s.Quota, s.Random, reseed, s.Schedule()}
}

// Reset undoes all that has happened since TakeSnapshot.
func (s *State) Reset(to *Snapshot) {
	if s.sampled {
		s.learnSizes() // the samples are about to be freed
		s.sampled = false
	}
	if s.retyped {
		s.typeMeta, s.Ctx.NumberMeta, s.Ctx.StringMeta = to.typeMeta, to.numberMeta, to.stringMeta
		s.retyped = false
	}
	if s.Quota != to.quota {
		s.Quota = to.quota
		clear(s.safepointCache[:]) // they would keep the programs of all borrowers
	}
	s.Space.Reset()
	*s.Main, s.primed, s.CallRoot = to.main, false, object.Nil
	s.anchors.values, s.anchors.free = s.anchors.values[:to.anchors], s.anchors.free[:0]
	// A generator that the call did not touch is as good as new, so only a call that
	// uses it pays. Seeding it on first use would deoptimize each call.
	if g, was := &s.Random, &to.random; (g[0]^was[0])|(g[1]^was[1])|(g[2]^was[2])|(g[3]^was[3]) != 0 {
		if to.reseed {
			was.Randomize()
		}
		*g = *was
	}
	if s.GC, s.thrown = to.gc, object.Nil; s.deterministic {
		s.SetSchedule(to.schedule)
	}
	s.Ctx.SP, s.Ctx.StackLimit = s.Main.SP, s.Main.Limit
}
