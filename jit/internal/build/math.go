package build

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A runtime call takes as long as a sine does. So the commonest functions of floats have routines, for arguments
// that are no special case. Each does the operations of its function in package number, in the same order and from
// the same tables, and so gives the same bits. That package explains the methods.

var mathRoutines = map[vm.MathFunction]Routine{
	vm.MathSin: sinRoutine, vm.MathCos: cosRoutine, vm.MathExp: expRoutine, vm.MathLog: logRoutine, vm.MathPow: powRoutine,
}

// math returns f of x, or of x and y.
func (b *builder) math(f vm.MathFunction, x, y *ir.Value) *ir.Value {
	j := b.newJoin()
	if r, ok := mathRoutines[f]; ok && b.Fuses && !b.st.cold && !b.dead() {
		args := []*ir.Value{x, y}
		if r != powRoutine {
			args = args[:1]
		}
		result := b.op(ir.BitsToFloat, b.routine(r, args...))
		b.when(ir.FEq, result, result, hot, func() { j.arrive(result) })
		b.markCold()
	}
	j.arrive(b.op(ir.BitsToFloat, b.helper(vm.HelperMath, b.int(int64(f)), x, y)))
	return j.meetFloat()
}

// power returns x ^ y. A square root or a small whole power is inline.
func (b *builder) power(x, y *ir.Value) *ir.Value {
	j, other := b.newJoin(), b.newJoin()
	leaveUnless := func(cond ir.Cond, x, y *ir.Value) { b.when(cond.Negate(), x, y, cold, func() { other.arrive() }) }
	switch n := math.Float64frombits(uint64(y.Aux)); {
	case y.Op == ir.ConstFloat && n == 0.5:
		leaveUnless(ir.FLt, b.float(0), x)
		j.arrive(b.op(ir.FSqrt, x))
	case y.Op == ir.ConstFloat && b.Fuses && n == math.Trunc(n) && 2 < n && n <= number.MaxSmallPower:
		leaveUnless(ir.FLt, b.float(1.0/number.SmallPowerBound), b.op(ir.FAbs, x))
		leaveUnless(ir.FLt, b.op(ir.FAbs, x), b.float(number.SmallPowerBound))
		j.arrive(floats{b}.smallPower(x, uint(n)))
	default:
		other.arrive()
	}
	other.meet(0)
	j.arrive(b.math(vm.MathPow, x, y))
	return j.meetFloat()
}

// floats has the arithmetic of package number's wides.
type floats struct{ b *builder }

type wide struct{ hi, lo *ir.Value }

func (m floats) k(x float64) *ir.Value              { return m.b.float(x) }
func (m floats) add(x, y *ir.Value) *ir.Value       { return m.b.op(ir.FAdd, x, y) }
func (m floats) sub(x, y *ir.Value) *ir.Value       { return m.b.op(ir.FSub, x, y) }
func (m floats) mul(x, y *ir.Value) *ir.Value       { return m.b.op(ir.FMul, x, y) }
func (m floats) mulAdd(x, y, z *ir.Value) *ir.Value { return m.add(m.mul(x, y), z) }
func (m floats) product(x, y *ir.Value) wide        { return wide{m.mul(x, y), m.b.op(ir.FMulError, x, y)} }

// line returns x*slope + base.
func (m floats) line(x *ir.Value, slope, base float64) *ir.Value {
	return m.mulAdd(x, m.k(slope), m.k(base))
}

// fused is math.FMA for a z that cancels so much of the product that their sum is exact.
func (m floats) fused(x, y, z *ir.Value) *ir.Value {
	p := m.product(x, y)
	return m.add(m.add(p.hi, z), p.lo)
}

func (m floats) sum(x, y *ir.Value) wide {
	s := m.add(x, y)
	v := m.sub(s, x)
	return wide{s, m.add(m.sub(x, m.sub(s, v)), m.sub(y, v))}
}

func (m floats) normal(hi, lo *ir.Value) wide {
	s := m.add(hi, lo)
	return wide{s, m.sub(lo, m.sub(s, hi))}
}

func (m floats) nearest(x *ir.Value) (whole, n *ir.Value) {
	const shift = 0x1.8p52
	x = m.add(x, m.k(shift))
	return m.sub(x, m.k(shift)), m.b.add(m.b.op(ir.FloatBits, x), -int64(math.Float64bits(shift)))
}

// entry returns the address of item i of a table whose items have so many floats.
func (m floats) entry(table uintptr, i *ir.Value, floats int64) *ir.Value {
	return m.b.add(m.b.opConst(ir.Mul, i, 8*floats), int64(table))
}

func (m floats) part(entry *ir.Value, i int64) *ir.Value {
	return m.b.op(ir.BitsToFloat, m.b.load(entry, constantWord.plus(8*i)))
}

func (m floats) smallPower(x *ir.Value, n uint) *ir.Value {
	times := func(x, y wide) wide {
		p := m.product(x.hi, y.hi)
		return wide{p.hi, m.add(m.mulAdd(x.hi, y.lo, m.mul(x.lo, y.hi)), p.lo)}
	}
	base := wide{x, m.k(0)}
	r := base
	for bit := number.SecondBit(n); bit > 0; bit >>= 1 {
		if r = times(r, r); n&bit != 0 {
			r = times(r, base)
		}
	}
	return m.add(r.hi, r.lo)
}

// refuseUnless returns NaN from the routine unless cond holds.
func (m floats) refuseUnless(cond ir.Cond, x, y *ir.Value) {
	m.b.when(cond.Negate(), x, y, cold, func() { m.b.routineReturn(m.b.int(int64(math.Float64bits(math.NaN())))) })
}

func (b *builder) buildMath(r Routine) {
	m, x := floats{b}, b.op(ir.BitsToFloat, b.arg(0))
	switch r {
	case sinRoutine:
		m.refuseUnless(ir.FNe, x, m.k(0))
		b.routineReturn(m.sine(x, 0))
	case cosRoutine:
		b.routineReturn(m.sine(x, number.Turn/4))
	case expRoutine:
		b.routineReturn(m.exp(wide{x, m.k(0)}))
	case logRoutine:
		b.routineReturn(m.log(x).hi)
	case powRoutine:
		// Go has other methods for the halves from -1 to MaxSmallPower, and for 2 to a whole power.
		y, general := b.op(ir.BitsToFloat, b.arg(1)), b.newJoin()
		twice := m.add(y, y)
		b.when(ir.FNe, b.op(ir.FFloor, twice), twice, hot, func() { general.arrive() })
		m.refuseUnless(ir.FNe, x, m.k(2))
		b.when(ir.FLt, m.k(number.MaxSmallPower), y, hot, func() { general.arrive() })
		b.when(ir.FLt, y, m.k(-1), hot, func() { general.arrive() })
		m.refuseUnless(ir.FNe, y, m.k(0.5))
		m.refuseUnless(ir.FNe, b.op(ir.FFloor, y), y)
		general.arrive()
		general.meet(0)
		log := m.log(x)
		p := m.product(log.hi, y)
		b.routineReturn(m.exp(wide{p.hi, m.mulAdd(log.lo, y, p.lo)}))
	}
}

// sine returns the sine of x plus so many of the table's angles.
func (m floats) sine(x *ir.Value, ahead int64) *ir.Value {
	b := m.b
	m.refuseUnless(ir.FLt, b.op(ir.FAbs, x), m.k(number.LargeAngle))
	k, n := m.nearest(m.mul(x, m.k(1/number.Angle1)))
	second := m.product(k, m.k(-number.Angle2))
	r := m.sum(m.fused(k, m.k(-number.Angle1), x), second.hi)
	r.lo = m.add(r.lo, m.mulAdd(k, m.k(-number.Angle3), second.lo))

	square := m.mul(r.hi, r.hi)
	fourth := m.mul(square, square)
	cosRest := m.mul(square, m.mulAdd(fourth, m.line(square, 1.0/40320, -1.0/720), m.line(square, 1.0/24, -0.5)))
	sinRest := m.mulAdd(m.mul(square, r.hi), m.mulAdd(fourth, m.line(square, 1.0/362880, -1.0/5040), m.line(square, 1.0/120, -1.0/6)), r.lo)
	angle := func(ahead int64) *ir.Value {
		return m.entry(number.SineTable(), b.opConst(ir.And, b.add(n, ahead), number.Turn-1), 2)
	}
	sin, cos := angle(ahead), angle(ahead+number.Turn/4)
	p := m.product(m.part(cos, 0), r.hi)
	y := m.normal(m.part(sin, 0), p.hi)
	small := m.mulAdd(m.part(cos, 1), r.hi, m.add(m.add(y.lo, p.lo), m.part(sin, 1)))
	return m.add(y.hi, m.mulAdd(m.part(sin, 0), cosRest, m.mulAdd(m.part(cos, 0), sinRest, small)))
}

func (m floats) log(x *ir.Value) wide {
	const fraction = 52
	b, bits := m.b, m.b.op(ir.FloatBits, x)
	m.refuseUnless(ir.Below, b.add(bits, -1<<fraction), b.int(0x7fe<<fraction)) // positive and normal
	exponent := b.opConst(ir.Sar, b.add(bits, -int64(math.Float64bits(0.75))), fraction)
	mantissa := b.op(ir.BitsToFloat, b.op(ir.Sub, bits, b.opConst(ir.Shl, exponent, fraction)))
	near := m.entry(number.LogTable(), b.op(ir.FloatToInt, m.line(mantissa, number.LogSteps, 0.5)), 3)
	r, e := m.fused(mantissa, m.part(near, 0), m.k(-1)), b.op(ir.IntToFloat, exponent)
	half := m.product(r, m.mul(r, m.k(-0.5)))
	linear := m.normal(m.mulAdd(e, m.k(number.Ln2High), m.part(near, 1)), r)
	y := m.normal(linear.hi, half.hi)
	rest := m.add(m.mulAdd(e, m.k(math.Ln2-number.Ln2High), m.part(near, 2)), m.add(m.add(linear.lo, half.lo), y.lo))
	square := m.mul(r, r)
	tail := m.mulAdd(square, m.k(1.0/9), m.line(r, -1.0/8, 1.0/7))
	tail = m.mulAdd(square, m.mulAdd(square, tail, m.line(r, -1.0/6, 1.0/5)), m.line(r, -1.0/4, 1.0/3))
	return m.normal(y.hi, m.mulAdd(m.mul(square, r), tail, rest))
}

func (m floats) exp(x wide) *ir.Value {
	const normalResult, zeroResult, bias, fraction = 700, -746, 1023, 52
	b := m.b
	b.when(ir.FLt, x.hi, m.k(zeroResult), cold, func() { b.routineReturn(b.int(0)) })
	m.refuseUnless(ir.FLt, b.op(ir.FAbs, x.hi), m.k(normalResult))
	k, n := m.nearest(m.mul(x.hi, m.k(number.ExpSteps/math.Ln2)))
	r := wide{m.mulAdd(k, m.k(-number.ExpStep), x.hi), m.mulAdd(k, m.k(number.ExpStep-math.Ln2/number.ExpSteps), x.lo)}
	z := m.add(r.hi, r.lo)
	square := m.mul(z, z)
	tail := m.mulAdd(square, m.mulAdd(square, m.line(z, 1.0/5040, 1.0/720), m.line(z, 1.0/120, 1.0/24)), m.line(z, 1.0/6, 0.5))
	step := b.opConst(ir.And, n, number.ExpSteps-1)
	base := m.entry(number.ExpTable(), step, 2)
	linear := m.product(m.part(base, 0), r.hi)
	y := m.normal(m.part(base, 0), linear.hi)
	low := m.mulAdd(m.part(base, 0), m.mulAdd(square, tail, r.lo), m.add(m.mulAdd(m.part(base, 1), z, m.part(base, 1)), m.add(linear.lo, y.lo)))
	scale := b.add(b.opConst(ir.Mul, b.op(ir.Sub, n, step), 1<<fraction/number.ExpSteps), bias<<fraction)
	return m.mul(m.add(y.hi, low), b.op(ir.BitsToFloat, scale))
}
