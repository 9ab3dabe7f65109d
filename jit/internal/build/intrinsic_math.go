package build

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// floatFunction builds a builtin that converts its argument to a float and returns f of that.
func (b *builder) floatFunction(args []val, f func(x *ir.Value) *ir.Value) {
	b.switchArg(args, 0, numberTags, func(v val, _ object.Tag) { b.result(b.floatVal(f(b.toFloat(v)))) })
}

func (b *builder) sqrt(args []val) {
	b.floatFunction(args, func(x *ir.Value) *ir.Value { return b.op(ir.FSqrt, x) })
}

func (b *builder) mathFunction(args []val, f vm.MathFunction) {
	b.floatFunction(args, func(x *ir.Value) *ir.Value { return b.math(f, x, x) })
}

func (b *builder) scale(args []val, factor float64) {
	b.floatFunction(args, func(x *ir.Value) *ir.Value { return b.op(ir.FMul, x, b.float(factor)) })
}

func (b *builder) atan(args []val) {
	y, x := b.floatArg(args, 0), b.float(1)
	if len(args) > 1 {
		x = b.floatArg(args, 1)
	}
	b.result(b.floatVal(b.math(vm.MathAtan, y, x)))
}

func (b *builder) modf(args []val) {
	b.switchArg(args, 0, numberTags, func(v val, tag object.Tag) {
		if tag == object.TagInt {
			b.result(v, b.floatVal(b.float(0)))
			return
		}
		x := b.floatOf(v)
		whole := b.truncate(x)
		// Adding zero turns a negative zero into a positive one.
		fraction := b.op(ir.FAdd, b.op(ir.FSub, x, b.op(ir.IntToFloat, whole)), b.float(0))
		b.result(b.intVal(whole), b.floatVal(fraction))
	})
}

func (b *builder) fmod(args []val) {
	b.switchArg(args, 0, numberTags, func(x val, _ object.Tag) {
		b.switchArg(args, 1, numberTags, func(y val, _ object.Tag) {
			if !b.is(x, object.TagInt) || !b.is(y, object.TagInt) {
				b.result(b.floatVal(b.math(vm.MathFmod, b.toFloat(x), b.toFloat(y))))
			} else if b.check(ir.Gt, y.bits, b.int(0), feedback.Domain); !b.dead() {
				if b.lua51() {
					b.check(ir.Ge, x.bits, b.int(0), feedback.Domain) // or the result may be -0
				}
				b.result(b.intVal(b.op(ir.Rem, x.bits, y.bits)))
			}
		})
	})
}

func (b *builder) roundFloat(v val, op ir.Op) {
	b.switchArg([]val{v}, 0, numberTags, func(v val, tag object.Tag) {
		if tag == object.TagInt {
			b.result(v)
			return
		}
		x := b.floatOf(v)
		if op == ir.FFloor && x.Op == ir.FDiv && x.Args[0].Op == ir.IntToFloat && x.Args[1].Op == ir.ConstFloat {
			// math.floor(i / 2) is how Lua 5.1 divides integers. It is exact for an i so small that no
			// quotient rounds up to a whole number.
			n, d := x.Args[0].Args[0], math.Float64frombits(uint64(x.Args[1].Aux))
			if d >= 1 && d <= 1<<52 && d == math.Floor(d) && !b.hasFailed(feedback.Domain) {
				b.guard(ir.Below, b.add(n, 1<<52), b.int(1<<53), feedback.Domain)
				b.result(b.intVal(b.divide(n, b.int(int64(d)), false)))
				return
			}
		}
		// As bits, the floats from +0 up to a bound are those below it. To convert one of them rounds it down.
		if op == ir.FFloor && !b.saw(feedback.Wide) && !b.hasFailed(feedback.Bounds) {
			b.guard(ir.Below, b.op(ir.FloatBits, x), b.int(int64(math.Float64bits(number.SafeBound))), feedback.Bounds)
			n := b.op(ir.FloatToInt, x)
			b.remember(key{op: ir.IntToFloat, x: n}, b.op(ir.FFloor, x)) // which is sooner, for x - math.floor(x)
			b.result(b.intVal(n))
			return
		}
		if b.lua51() {
			b.narrowWhole(b.op(op, x))
			return
		}
		b.result(b.intVal(b.truncate(b.op(op, x))))
	})
}

func (b *builder) abs(args []val) {
	b.switchArg(args, 0, numberTags, func(v val, tag object.Tag) {
		if tag == object.TagInt {
			b.result(b.intVal(b.choose(ir.Lt, v.bits, b.int(0), b.op(ir.Neg, v.bits), v.bits)))
		} else {
			b.result(b.floatVal(b.op(ir.FAbs, b.floatOf(v))))
		}
	})
}

// extreme builds math.min or math.max. The earlier of two equal arguments wins.
func (b *builder) extreme(args []val, greatest bool) {
	var from func(best val, i int)
	from = func(best val, i int) {
		if i == len(args) {
			b.result(best)
			return
		}
		b.switchArg(args, i, numberTags, func(v val, _ object.Tag) {
			less, more := v, best
			if greatest {
				less, more = best, v
			}
			cond, x, y := b.numberTest(ir.Lt, ir.FLt, less, more)
			if cond == ir.Lt {
				from(b.intVal(b.choose(cond, x, y, v.bits, best.bits)), i+1)
				return
			}
			b.when(cond, x, y, hot, func() { from(v, i+1) })
			from(best, i+1)
		})
	}
	b.switchArg(args, 0, numberTags, func(first val, _ object.Tag) { from(first, 1) })
}

func (b *builder) tointeger(args []val) {
	b.switchArg(args, 0, numberTags, func(v val, _ object.Tag) { b.result(b.intVal(b.exactInt(v))) })
}

var numberTypeNames = [...]*object.String{object.TagInt: object.Static("integer"), object.TagFloat: object.Static("float")}

func (b *builder) numberType(args []val) {
	b.switchArg(args, 0, numberTags, func(_ val, tag object.Tag) { b.result(b.literal(numberTypeNames[tag].Value())) })
}
