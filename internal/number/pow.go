package number

import (
	"math"
	"math/bits"
)

// Pow returns a ^ b with C's special cases. The result is correctly rounded in
// all but a few cases in ten thousand; math.Pow is often several units off.
func Pow(a, b float64) float64 {
	if b == 2 {
		return float64(a * a)
	}
	n, whole := ToInt(b)
	switch {
	case whole && a == 2 && -1022 <= n && n <= 1023:
		return twoTo(int(n))
	case !whole && b != 0.5 && 0 < a && a <= math.MaxFloat64 && math.Abs(b) < 2048:
		return generalPower(a, b)
	}
	return pow(a, b)
}

// generalPower is Pow for a positive, finite x and a b of at most 2^64.
func generalPower(x, b float64) float64 {
	t := powTables.get()
	log := t.log(x)
	p := product(log.hi, b)
	return t.exp(wide{p.hi, mulAdd(log.lo, b, p.lo)})
}

func pow(a, b float64) float64 {
	x := math.Abs(a)
	whole := b == math.Trunc(b)
	odd := whole && math.Abs(b) < 0x1p53 && int64(b)&1 == 1
	var r float64
	switch {
	case b == 0 || a == 1:
		return 1
	case math.IsNaN(a):
		if odd {
			return x // glibc drops the sign here
		}
		return a
	case math.IsNaN(b):
		return b
	case a < 0 && x <= math.MaxFloat64 && !whole:
		return invalid
	case x == 1:
		r = 1
	case x == 0 || x > math.MaxFloat64 || math.Abs(b) > 0x1p64:
		if (x > 1) == (b > 0) {
			r = math.Inf(1)
		}
	case b == 0.5:
		r = math.Sqrt(x)
	case b == -1:
		r = 1 / x
	case whole && 0 < b && b <= MaxSmallPower && 1.0/SmallPowerBound < x && x < SmallPowerBound:
		r = smallPower(x, uint(b))
	default:
		r = generalPower(x, b)
	}
	if odd {
		return math.Copysign(r, a)
	}
	return r
}

// Powers up to MaxSmallPower, of numbers within a factor of SmallPowerBound of 1, are found by multiplying.
const MaxSmallPower, SmallPowerBound = 16, 0x1p50

// SecondBit returns the bit below the highest of n, which is not 0.
func SecondBit(n uint) uint { return 1 << bits.Len(n) >> 2 }

func smallPower(x float64, n uint) float64 {
	// So few products cannot let the low part grow large enough to need normalizing.
	times := func(a, b wide) wide {
		p := product(a.hi, b.hi)
		return wide{p.hi, mulAdd(a.hi, b.lo, float64(a.lo*b.hi)) + p.lo}
	}
	r := wide{x, 0}
	for bit := SecondBit(n); bit > 0; bit >>= 1 {
		if r = times(r, r); n&bit != 0 {
			r = times(r, wide{x, 0})
		}
	}
	return r.hi + r.lo
}

// The numbers of table entries for each doubling.
const LogSteps, ExpSteps = 256, 128

// ExpStep is about the logarithm of one step, with so few bits that its multiples are exact.
const ExpStep = 0x2c5c85fdf * 0x1p-34 / ExpSteps

// A powTable reduces the arguments of log and exp to where short series do.
type powTable struct {
	logs [LogSteps*3/2 + 1]logEntry // from 3/4 of LogSteps on
	exps [ExpSteps]wide             // 2^(i/ExpSteps)
}

// A logEntry is for the numbers near i/LogSteps.
type logEntry struct {
	// inverse has so few bits that m*inverse - 1 is exact for them.
	inverse float64
	// log is minus its logarithm. The first part is a multiple of logUnit.
	log wide
}

// Multiples of logUnit add exactly, up to the largest logarithm.
const (
	logUnit = 0x1p-42
	Ln2High = 0x2c5c85fdf47 * logUnit
)

var powTables = lazy[powTable]{make: func() *powTable {
	t := new(powTable)
	for i := LogSteps * 3 / 4; i < len(t.logs); i++ {
		scale := 256.0
		if i < LogSteps {
			scale = 128
		}
		c := math.Round(scale*LogSteps/float64(i)) / scale
		// log(1/c) is 2 atanh((1-c)/(1+c)).
		z := wide{1 - c, 0}.div(wide{1 + c, 0})
		square, term, total := z.mul(z), z.add(z), wide{}
		for n := 1.0; n < 36; n += 2 {
			total = total.add(term.div(wide{n, 0}))
			term = term.mul(square)
		}
		high := math.Round(total.hi/logUnit) * logUnit
		t.logs[i] = logEntry{c, wide{high, total.hi - high + total.lo}}
	}
	x, term, root := ln2.mul(wide{1.0 / ExpSteps, 0}), wide{1, 0}, wide{1, 0}
	for n := 1.0; n < 12; n++ {
		term = term.mul(x).div(wide{n, 0})
		root = root.add(term)
	}
	t.exps[0] = wide{1, 0}
	for i := 1; i < ExpSteps; i++ {
		t.exps[i] = t.exps[i-1].mul(root)
	}
	return t
}}

// log returns the logarithm of a positive, finite x to about 66 bits.
func (t *powTable) log(x float64) wide {
	bits := math.Float64bits(x)
	if x < 0x1p-1022 {
		bits = math.Float64bits(x*0x1p52) - 52<<52
	}
	// x is m * 2^e, with m from 3/4 to 3/2.
	e := int64(bits-math.Float64bits(0.75)) >> 52
	m := math.Float64frombits(bits - uint64(e)<<52)
	near := &t.logs[int(mulAdd(m, LogSteps, 0.5))]
	r := math.FMA(m, near.inverse, -1)
	half := product(r, -0.5*r)
	linear := normal(mulAdd(float64(e), Ln2High, near.log.hi), r)
	y := normal(linear.hi, half.hi)
	square := float64(r * r)
	tail := mulAdd(square, mulAdd(square, mulAdd(square, 1.0/9, mulAdd(r, -1.0/8, 1.0/7)), mulAdd(r, -1.0/6, 1.0/5)), mulAdd(r, -1.0/4, 1.0/3))
	rest := mulAdd(float64(e), math.Ln2-Ln2High, near.log.lo) + (linear.lo + half.lo + y.lo)
	return normal(y.hi, mulAdd(square*r, tail, rest))
}

// exp returns e^x, computed to about 66 bits and rounded once.
func (t *powTable) exp(x wide) float64 {
	if x.hi > 710 {
		return math.Inf(1)
	} else if x.hi < -746 {
		return 0
	}
	k, n := nearest(float64(x.hi * (ExpSteps / math.Ln2)))
	r := wide{mulAdd(k, -ExpStep, x.hi), mulAdd(k, ExpStep-math.Ln2/ExpSteps, x.lo)}
	z := r.hi + r.lo
	square := float64(z * z)
	tail := mulAdd(square, mulAdd(square, mulAdd(z, 1.0/5040, 1.0/720), mulAdd(z, 1.0/120, 1.0/24)), mulAdd(z, 1.0/6, 0.5))
	base := t.exps[n&(ExpSteps-1)]
	linear := product(base.hi, r.hi)
	y := normal(base.hi, linear.hi)
	y.lo = mulAdd(base.hi, mulAdd(square, tail, r.lo), mulAdd(base.lo, z, base.lo)+(linear.lo+y.lo))
	e := (n - n&(ExpSteps-1)) / ExpSteps
	if -1022 < e && e < 1024 {
		return (y.hi + y.lo) * twoTo(e)
	}
	if y = normal(y.hi, y.lo); e < -1022 || e == -1022 && y.hi < 1 {
		// Adding the smallest normal number rounds to a subnormal's precision.
		bias := math.Ldexp(1, -1022-e)
		y.hi = y.add(wide{bias, 0}).hi - bias
	}
	return math.Ldexp(y.hi, e)
}
