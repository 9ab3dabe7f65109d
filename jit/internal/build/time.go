package build

import (
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file converts durations, and compares and subtracts times without a call. Only a Go release
// that package goabi knows has leaves, so the layout of a time is known too.

// A goTime is the first two words of a time.Time. The low 30 bits of wall are nanoseconds. If its top
// bit is clear, ext has the seconds since the year 1. If not, ext is a reading of the monotonic
// clock, and the 33 bits between have the seconds since 1885.
type goTime struct{ wall, ext *ir.Value }

const (
	nanosecondBits = 30
	secondsTo1885  = (1884*365 + 1884/4 - 1884/100 + 1884/400) * 24 * 60 * 60
)

func (b *builder) seconds(t goTime) *ir.Value {
	short := b.opConst(ir.Shr, b.opConst(ir.Shl, t.wall, 1), nanosecondBits+1)
	return b.choose(ir.Lt, t.wall, b.int(0), b.add(short, secondsTo1885), t.ext)
}

func (b *builder) nanoseconds(t goTime) *ir.Value {
	return b.opConst(ir.And, t.wall, 1<<nanosecondBits-1)
}

// timeOp returns the result of op for t and u. Two times that both have a monotonic reading go by that alone.
func (b *builder) timeOp(op vm.TimeOp, t, u goTime) val {
	if op == vm.TimeSub {
		return b.subtractTimes(t, u)
	}
	monotonic := b.op(ir.And, t.wall, u.wall)
	ts, us := b.seconds(t), b.seconds(u)
	deciding := func(t goTime, seconds *ir.Value) *ir.Value {
		return b.choose(ir.Lt, monotonic, b.int(0), t.ext, b.choose(ir.Eq, ts, us, b.nanoseconds(t), seconds))
	}
	cond := [...]ir.Cond{vm.TimeEqual: ir.Eq, vm.TimeBefore: ir.Lt, vm.TimeAfter: ir.Gt, vm.TimeNotAfter: ir.Le}[op]
	return b.boolean(cond, deciding(t, ts), deciding(u, us))
}

// subtractTimes returns t - u in seconds. It leaves to Go the differences that could overflow, and so be capped.
func (b *builder) subtractTimes(t, u goTime) val {
	const bound = 1 << 62
	exts := b.op(ir.Or, b.add(t.ext, bound), b.add(u.ext, bound))
	b.check(ir.Ge, exts, b.int(0), feedback.Domain)
	seconds := b.op(ir.Sub, b.seconds(t), b.seconds(u))
	b.check(ir.Below, b.add(seconds, vm.MaxSeconds-1), b.int(2*vm.MaxSeconds-1), feedback.Domain)
	if b.dead() {
		return val{}
	}
	byWall := b.op(ir.Add, b.opConst(ir.Mul, seconds, second), b.op(ir.Sub, b.nanoseconds(t), b.nanoseconds(u)))
	return b.fromDuration(b.choose(ir.Lt, b.op(ir.And, t.wall, u.wall), b.int(0), b.op(ir.Sub, t.ext, u.ext), byWall))
}

const second = int64(time.Second)

// toDuration is vm.ToDuration, for a number whose tag is known.
func (b *builder) toDuration(v val) *ir.Value {
	if b.is(v, object.TagInt) {
		b.check(ir.BelowEq, b.add(v.bits, vm.MaxSeconds), b.int(2*vm.MaxSeconds), feedback.Domain)
		return b.opConst(ir.Mul, v.bits, second)
	}
	split := func(x *ir.Value) (whole, part *ir.Value) {
		whole = b.op(ir.FloatToInt, x)
		return whole, b.op(ir.FSub, x, b.op(ir.IntToFloat, whole))
	}
	x := b.floatOf(v)
	b.check(ir.FLe, b.op(ir.FAbs, x), b.float(float64(vm.MaxSeconds)), feedback.Domain)
	seconds, part := split(x)
	nanoseconds, rest := split(b.op(ir.FMul, part, b.float(1e9)))
	// Twice the rest truncates to 1 or -1 just when a half or more is left, which rounds away from zero.
	nanoseconds = b.op(ir.Add, nanoseconds, b.op(ir.FloatToInt, b.op(ir.FAdd, rest, rest)))
	return b.op(ir.Add, b.opConst(ir.Mul, seconds, second), nanoseconds)
}

// fromDuration is time.Duration.Seconds.
func (b *builder) fromDuration(d *ir.Value) val {
	seconds := b.opConst(ir.Div, d, second)
	rest := b.op(ir.IntToFloat, b.op(ir.Sub, d, b.opConst(ir.Mul, seconds, second)))
	return b.floatVal(b.op(ir.FAdd, b.op(ir.IntToFloat, seconds), b.op(ir.FDiv, rest, b.float(1e9))))
}
