package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The iterators that a generic for runs without a call.
var (
	NextPair = Define(&Builtin{Name: "next", Intrinsic: IntrinsicNext})
	// NextItem is the iterator that ipairs returns.
	NextItem = Define(&Builtin{Name: "ipairs.next", Intrinsic: IntrinsicNextItem})
)

func nextPair(s *State) Results {
	var key, v Value
	if t := s.CheckAnyTable(1); object.Forwarded(t) != t {
		key, v = s.nextForwarded(t.Table(), s.Arg(2))
	} else {
		key, v = s.RawNext(t, s.Arg(2))
	}
	if key.IsNil() {
		return s.Return1(key)
	}
	return s.Return(key, v)
}

func nextItem(s *State) Results {
	i := object.Int(s.CheckInt(2) + 1)
	var v Value
	if s.Lua51 && s.CheckAnyTable(1).Tag == object.TagTable {
		v = s.RawGet(s.Arg(1), i)
	} else {
		v = s.Index(s.Arg(1), i)
	}
	if v.IsNil() && !s.isNullItem(s.Arg(1), i.Int()) {
		return s.Return1(v)
	}
	return s.Return(i, v)
}

// prepareLoop performs a ForPrep on its three registers, and reports whether the
// loop has an iteration.
func (s *State) prepareLoop(r []Value) (enters bool, next action) {
	for _, i := range [...]int{1, 2, 0} {
		if r[0].Tag == object.TagInt && r[2] == object.Int(0) {
			break
		}
		if !r[i].IsNumber() {
			what := [...]string{"initial value", "limit", "step"}[i]
			if n, ok := s.ToNumber(r[i]); ok {
				r[i] = object.Float(n.AsFloat())
				if i == 1 {
					r[i] = n
				}
				continue
			}
			return false, s.fail(s.runtimeError("bad 'for' %s (number expected, got %s)", what, s.TypeName(r[i])))
		}
	}
	if r[2].AsFloat() == 0 {
		return false, s.fail(s.runtimeError("'for' step is zero"))
	}
	if r[0].Tag != object.TagInt || r[2].Tag != object.TagInt {
		start, limit, step := r[0].AsFloat(), r[1].AsFloat(), r[2].AsFloat()
		r[0], r[1], r[2] = object.Float(start), object.Float(limit), object.Float(step)
		return !(step > 0 && limit < start || !(step > 0) && start < limit), run
	}
	start, step := r[0].Int(), r[2].Int()
	limit, ok := clipLimit(r[1], step)
	switch {
	case !ok || step > 0 && start > limit || step < 0 && start < limit:
		return false, run
	case step > 0:
		limit -= int64(uint64(limit-start) % uint64(step))
	default:
		limit += int64(uint64(start-limit) % uint64(-step))
	}
	r[1] = object.Int(limit)
	return true, run
}

// clipLimit returns the integer limit of a loop, and false if no start can reach it.
func clipLimit(limit Value, step int64) (int64, bool) {
	if limit.Tag == object.TagInt {
		return limit.Int(), true
	}
	f := math.Floor(limit.Float())
	if step < 0 {
		f = math.Ceil(limit.Float())
	}
	switch {
	case f >= 1<<63:
		return math.MaxInt64, step > 0
	case f >= -1<<63:
		return int64(f), true
	}
	return math.MinInt64, step < 0 // also for NaN
}
