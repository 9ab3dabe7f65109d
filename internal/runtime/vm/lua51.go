package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// This file has the operators of Lua 5.1, where they differ.
//
// Arithmetic has instructions of its own, which keep integers Safe (number/lua51.go). The other
// operators differ only in their metamethods and their errors. Machine code calls a metamethod only
// where the slow path has recorded that it did, so those rules are in the slow path alone.

// The results of sums and the operands of products that need no feedback.Wide. Machine code
// tests for either with one comparison, and the optimizer learns a range from it.
const MaxNarrowSum, MaxNarrowFactor = 1<<31 - 1, 1<<26 - 1

// NumberArith51 is NumberArith for Lua 5.1, in which it cannot fail.
func NumberArith51(e object.Event, a, b Value) Value {
	var f float64
	if e == object.EventMod {
		f = number.Mod51(a.AsFloat(), b.AsFloat())
	} else {
		f = floatArith(e, a.AsFloat(), b.AsFloat())
	}
	if a.Tag == object.TagInt && b.Tag == object.TagInt && e != object.EventDiv && e != object.EventPow {
		return object.Narrowed(f)
	}
	return object.Float(f)
}

// arith51 is arith for Lua 5.1, which converts strings itself, before it looks for a metamethod.
func (s *State) arith51(e object.Event, a, b Value) (Value, action) {
	x, xok := s.ToNumber(a)
	y, yok := s.ToNumber(b)
	if xok && yok {
		return NumberArith51(e, x, y), run
	} else if handler := s.eitherHandler(e, a, b); !handler.IsNil() {
		return a, s.beginHandler(handler, a, b)
	} else if xok {
		return a, s.operandError(b, "perform arithmetic on", 1)
	}
	return a, s.operandError(a, "perform arithmetic on", 0)
}

// rangeSeen returns the feedback for an instruction of Lua 5.1 that has made result of a and b.
func rangeSeen(e object.Event, a, b, result Value) feedback.Seen {
	switch {
	case a.Tag != object.TagInt || b.Tag != object.TagInt:
	case result.Tag == object.TagFloat:
		return feedback.Wide | feedback.Inexact
	case e == object.EventMul && a.Bits|b.Bits > MaxNarrowFactor,
		e == object.EventMod && a.Int() < 0,
		(e == object.EventAdd || e == object.EventSub) && result.Bits > MaxNarrowSum:
		return feedback.Wide
	}
	return 0
}

// comparisonHandler returns the metamethod that compares a with b, or nil. In Lua 5.1 they must
// have one type and the same metamethod. The operators of Go types take other operands in any version.
func (s *State) comparisonHandler(e object.Event, a, b Value) Value {
	if !s.Lua51 || object.ClassOf(a) != nil || object.ClassOf(b) != nil {
		return s.eitherHandler(e, a, b)
	}
	if handler := s.Metamethod(a, e); a.Tag.TypeName() == b.Tag.TypeName() && object.RawEqual(handler, s.Metamethod(b, e)) {
		return handler
	}
	return object.Nil
}

// handlerSeen returns the feedback for an operator that calls the metamethod e.
func (s *State) handlerSeen(e object.Event) feedback.Seen {
	if s.Lua51 && object.EventEq <= e && e <= object.EventLe {
		return feedback.SharedMeta
	}
	return feedback.WithMeta
}

// length51 is length for a value that is no string and no view of a list.
func (s *State) length51(v Value) (Value, action) {
	handler := s.Metamethod(v, object.EventLen)
	switch {
	case v.Tag == object.TagTable && v.Table().Flags&object.Forwards == 0:
		return object.Int(int64(v.Table().Len)), run
	case v.Tag == object.TagTable:
		handler = TabularLen
	case handler.IsNil():
		return v, s.operandError(v, "get length of", 0)
	}
	return v, s.beginHandler(handler, v, object.Nil)
}

// A loop over integers that starts within NearStart of 0, and takes steps of at most NearStep,
// would need days to get to the end of those that are Safe.
const NearStart, NearStep = 1 << 30, 1 << 8

// prepareLoop51 is prepareLoop for Lua 5.1.
func (s *State) prepareLoop51(r []Value) (enters bool, next action) {
	for i, what := range [...]string{"initial value", "limit", "step"} {
		n, ok := s.ToNumber(r[i])
		if !ok {
			return false, s.fail(s.runtimeError("'for' %s must be a number", what))
		}
		r[i] = n
	}
	start, limit, step := r[0].AsFloat(), r[1].AsFloat(), r[2].AsFloat()
	if r[0].Tag == object.TagInt && r[2].Tag == object.TagInt && step != 0 {
		if r[1].Tag == object.TagInt || math.Abs(limit) < number.SafeBound {
			return s.prepareLoop(r)
		} else if !math.IsNaN(limit) && math.Abs(start) <= NearStart && math.Abs(step) <= NearStep {
			r[1] = object.Int(int64(math.Copysign(number.SafeBound, limit)))
			return s.prepareLoop(r)
		}
	}
	// Reference Lua takes a step back, and enters the loop at its end. That can round.
	start = start - step + step
	r[0], r[1], r[2] = object.Float(start), object.Float(limit), object.Float(step)
	return step > 0 && start <= limit || !(step > 0) && limit <= start, run
}

// KeepOpen stands for the __close of a value that Lua 5.1 would have dropped: the fourth of a generic for.
var KeepOpen = newHidden(&Builtin{Name: "for.ignore", Run: func(*State) Results { return 0 }})

// closeHandler returns what closes v, or nil. Lua 5.1 closes only the iterators of Go, which
// would otherwise run on after a break.
func (s *State) closeHandler(v Value) Value {
	handler := s.Metamethod(v, object.EventClose)
	if s.Lua51 && (handler.IsNil() || object.ClassOf(v) == nil) {
		return KeepOpen.Value()
	}
	return handler
}

// Admitted returns the form that v, which comes from Go, has in s. It raises an error for an
// integer that would be rounded.
func (s *State) Admitted(v Value) Value {
	v, ok := s.Admit(v)
	if !ok {
		s.failInexact(v.Int())
	}
	return v
}

func (s *State) failInexact(i int64) {
	s.Failf("integer %d is too large for a number of Lua 5.1 to hold exactly (pass it as a string)", i)
}

// hasName reports whether the __name of v counts. In Lua 5.1 only that of Go data does.
func (s *State) hasName(v Value) bool { return !s.Lua51 || object.ClassOf(v) != nil }
