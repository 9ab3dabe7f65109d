package build

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Lua 5.1 holds a number as an integer only while that is exact (number/lua51.go), so each
// operation on integers has a test. Feedback picks the cheapest that has always passed:
//
//	no feedback.Wide   the result is small and not negative: one comparison, which also tells
//	                   the pass that finds ranges enough to drop many of the tests that follow
//	Wide               the result is number.Safe
//	Inexact            the same test, but as a branch to the operation on floats

func (j *compilation) lua51() bool { return j.Engine.Version == bytecode.Lua51 }

func (b *builder) arith51(e object.Event, x, y val) {
	b.switchOperands(e, x, y, func(x, y val) {
		asFloats := func() { b.produce(b.floatVal(b.floatArith51(e, b.toFloat(x), b.toFloat(y)))) }
		if !b.is(x, object.TagInt) || !b.is(y, object.TagInt) {
			asFloats()
			return
		}
		// exact goes on with integers if cond holds. Otherwise the result must be a float.
		exact := func(cond ir.Cond, p, q *ir.Value) {
			if b.saw(feedback.Inexact) {
				b.when(cond.Negate(), p, q, hot, asFloats)
			} else {
				b.check(cond, p, q, feedback.Domain)
			}
		}
		// Feedback from other callers of an inlined function may say nothing of these constants.
		m, mKnown := b.constant(x.bits)
		n, nKnown := b.constant(y.bits)
		wide := b.saw(feedback.Wide) || b.hasFailed(feedback.Domain)
		switch {
		case mKnown && nKnown:
			b.produce(b.literal(vm.NumberArith51(e, object.Int(m), object.Int(n))))
			return
		case e == object.EventUnm:
			exact(ir.Ne, x.bits, b.int(0))
		case e == object.EventMod && wide:
			b.check(ir.Ge, x.bits, b.add(y.bits, -number.SafeBound), feedback.Domain)
		case e == object.EventMod:
			b.check(ir.Ge, x.bits, b.int(0), feedback.Domain)
		case e == object.EventMul && mKnown && m > 0:
			b.testScaling(y.bits, m, wide, exact)
		case e == object.EventMul && nKnown && n > 0:
			b.testScaling(x.bits, n, wide, exact)
		case e == object.EventMul && wide:
			// The product of the floats cannot wrap around, and has the sign of a zero.
			f := b.op(ir.FMul, b.toFloat(x), b.toFloat(y))
			exact(ir.FLt, b.op(ir.FAbs, f), b.float(number.SafeBound))
			exact(ir.Ne, b.op(ir.FloatBits, f), b.int(math.MinInt64))
		case e == object.EventMul:
			b.check(ir.BelowEq, b.op(ir.Or, x.bits, y.bits), b.int(vm.MaxNarrowFactor), feedback.Domain)
		case wide:
			exact(b.isWithin(b.intArith(e, x.bits, y.bits), number.SafeBound-1))
		default:
			b.check(ir.BelowEq, b.intArith(e, x.bits, y.bits), b.int(vm.MaxNarrowSum), feedback.Domain)
		}
		if !b.dead() {
			b.produce(b.intVal(b.intArith(e, x.bits, y.bits)))
		}
	})
}

// testScaling tests x for a product with the positive constant factor, which cannot be -0.
func (b *builder) testScaling(x *ir.Value, factor int64, wide bool, exact func(ir.Cond, *ir.Value, *ir.Value)) {
	if most := (number.SafeBound - 1) / factor; wide {
		exact(b.isWithin(x, most))
	} else {
		b.check(ir.BelowEq, x, b.int(min(most, vm.MaxNarrowSum)), feedback.Domain)
	}
}

// isWithin returns the comparison for -most <= x <= most.
func (b *builder) isWithin(x *ir.Value, most int64) (ir.Cond, *ir.Value, *ir.Value) {
	return ir.BelowEq, b.opConst(ir.Add, x, most), b.int(2 * most)
}

func (b *builder) floatArith51(e object.Event, x, y *ir.Value) *ir.Value {
	if e == object.EventMod {
		return b.op(ir.FSub, x, b.op(ir.FMul, b.floatArith(object.EventIDiv, x, y), y))
	}
	return b.floatArith(e, x, y)
}

// checkSafe leaves to Go an integer that Lua 5.1 may not hold as one. In other versions it does nothing.
func (b *builder) checkSafe(n *ir.Value) *ir.Value {
	if b.lua51() {
		cond, x, y := b.isWithin(n, number.SafeBound-1)
		b.check(cond, x, y, feedback.Domain)
	}
	return n
}

// checkSharedMeta checks what Lua 5.1 asks before it compares the table x by a metamethod.
func (b *builder) checkSharedMeta(e object.Event, x, y val) {
	if !b.lua51() || e < object.EventEq || e > object.EventLe {
		return
	}
	if y = b.expect(y, object.TagTable); !b.dead() {
		cond, p, q := b.identical(b.metaOf(x), b.metaOf(y))
		b.check(cond, p, q, feedback.Metatable)
	}
}

// narrowWhole ends an intrinsic whose result is the whole float x.
func (b *builder) narrowWhole(x *ir.Value) {
	n := b.op(ir.FloatToInt, x)
	// As bits, the floats from +0 up to a bound are those below it.
	b.when(ir.AboveEq, b.op(ir.FloatBits, x), b.int(int64(math.Float64bits(number.SafeBound))), cold, func() {
		b.check(ir.FLt, b.op(ir.FAbs, x), b.float(number.SafeBound), feedback.Domain)
		b.check(ir.Ne, n, b.int(0), feedback.Domain)
		b.result(b.intVal(n))
	})
	b.result(b.intVal(n))
}

// clip51 is clip for a loop of Lua 5.1, as vm.prepareLoop51 has it.
func (b *builder) clip51(limit, start, step *ir.Value, past ir.Cond) *ir.Value {
	far, end := limit, int64(number.SafeBound)
	if past == ir.Lt {
		far, end = b.op(ir.FNeg, limit), -end
	}
	j := b.newJoin()
	b.when(ir.FLe, b.float(number.SafeBound), far, hot, func() {
		for _, v := range [...]struct {
			x    *ir.Value
			most int64
		}{{start, vm.NearStart}, {step, vm.NearStep}} {
			cond, x, y := b.isWithin(v.x, v.most)
			b.guard(cond, x, y, feedback.General)
		}
		j.arrive(b.int(end))
	})
	b.guard(ir.FLt, b.op(ir.FAbs, limit), b.float(number.SafeBound), feedback.General)
	j.arrive(b.op(ir.FloatToInt, limit))
	return j.meet(1)[0]
}

func (b *builder) prepareFloats51(in bytecode.Instr, start, limit, step *ir.Value) {
	start = b.op(ir.FAdd, b.op(ir.FSub, start, step), step)
	b.when(ir.FLt, b.float(0), step, hot, func() {
		b.skipIf(ir.FNotLe, start, limit)
		b.enterLoop(in, object.TagFloat, start, limit, step)
	})
	b.skipIf(ir.FNotLe, limit, start)
	b.enterLoop(in, object.TagFloat, start, limit, step)
}

// modf51 leaves negative floats to the builtin, as either part may be -0.
func (b *builder) modf51(args []val) {
	b.switchArg(args, 0, numberTags, func(v val, tag object.Tag) {
		if tag == object.TagInt {
			b.result(v, b.floatVal(b.opConst(ir.And, v.bits, math.MinInt64)))
			return
		}
		x := b.floatOf(v)
		b.check(ir.Below, b.op(ir.FloatBits, x), b.int(int64(math.Float64bits(number.SafeBound))), feedback.Domain)
		whole := b.op(ir.FloatToInt, x)
		b.result(b.intVal(whole), b.floatVal(b.op(ir.FSub, x, b.op(ir.IntToFloat, whole))))
	})
}

func (b *builder) argCount(f *activation) {
	b.produce(b.intVal(b.countOf(f.varArgList())))
}

// guardSafeResults deoptimizes if l has returned an integer that is not Safe. The call cannot
// start over, so the interpreter converts the results as it takes them, or raises the error.
func (b *builder) guardSafeResults(l *vm.Leaf, results []val) {
	for i, op := range l.Results {
		if op.Kind == vm.ScalarOperand && op.Scalar == object.GoInt64 && b.lua51() && !b.dead() {
			b.st.open, b.st.env = list{vals: results}, nil
			cond, x, y := b.isWithin(results[i].bits, number.SafeBound-1)
			b.guard(cond, x, y, feedback.Domain)
		}
	}
}

// tailFlags returns the top half of the count word of a call that replaces the current frame.
func (b *builder) tailFlags() *ir.Value {
	f := b.st.frame
	if f.proto.Source.Version != bytecode.Lua51 {
		return b.int(abi.TailCall)
	}
	return b.opConst(ir.Add, b.opConst(ir.And, f.count, -1<<abi.ReplacedShift), 1<<abi.ReplacedShift|abi.TailCall)
}
