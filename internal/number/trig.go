package number

import (
	"math"
	"math/bits"
)

// Go's functions differ between CPUs in the last place, and lose most digits near
// a zero. These work in wides from a table of angles, and round once, so they give
// the correctly rounded result, as the GNU C library does, in all but about one
// case in a thousand.

// Turn is the number of the table's angles in a circle.
const Turn = 128

// The angle between two of them, to 159 bits.
const (
	Angle1 = 0x1.921fb54442d18p-5
	Angle2 = 0x1.1a62633145c07p-59
	Angle3 = -0x1.f1976b7ed8fbcp-115
)

// LargeAngle is the size from which those bits are too few.
const LargeAngle = 0x1p30

func tableAngle(n float64) wide { return wide{Angle1, Angle2}.mul(wide{n, 0}) }

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

var sines = lazy[[Turn]wide]{make: func() *[Turn]wide {
	t := new([Turn]wide)
	for i := 1; i <= Turn/4; i++ {
		term := tableAngle(float64(i))
		total, square := term, term.mul(term).neg()
		for n := 2.0; n < 40; n += 2 {
			term = term.mul(square).div(wide{float64(n * (n + 1)), 0})
			total = total.add(term)
		}
		t[i], t[Turn/2-i], t[Turn/2+i], t[Turn-i] = total, total, total.neg(), total.neg()
	}
	return t
}}

// reduce splits a finite x into n of the table's angles and a rest of at most half of one.
func reduce(x float64) (n int, rest wide) {
	if x <= -LargeAngle {
		n, rest = reduceLarge(-x)
		return -n, rest.neg()
	} else if x >= LargeAngle {
		return reduceLarge(x)
	}
	k, n := nearest(float64(x * (1 / Angle1)))
	second := product(-k, Angle2)
	rest = sum(math.FMA(-k, Angle1, x), second.hi)
	return n, wide{rest.hi, rest.lo + mulAdd(-k, Angle3, second.lo)}
}

// turnsPerRadian is 1/2π, with the point after the first word.
var turnsPerRadian = [...]uint64{
	0x0000000000000000, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410, 0x7f9458eaf7aef158,
	0x6dc91b8e909374b8, 0x01924bba82746487, 0x3f877ac72c4a69cf, 0xba208d7d4baed121, 0x3a671c09ad17df90,
	0x4e64758e60d4ce7d, 0x272117e2ef7e4a0e, 0xc7fe25fff7816603, 0xfbcbc462d6829b47, 0xdb4d9fb3c9f2c26d,
	0xd3d18fd9a797fa8b, 0x5d49eeb1faf97c5e, 0xcf41ce7de294a4ba, 0x9afed7ec47e35742, 0x1580cc11bf1edaea,
}

// reduceLarge multiplies x by just those bits of 1/2π that add to the fraction of
// a turn, which is Payne and Hanek's method.
func reduceLarge(x float64) (n int, rest wide) {
	mantissa := math.Float64bits(x)&(1<<52-1) | 1<<52
	first := uint(math.Float64bits(x)>>52) + 64 - 1075
	var fraction [3]uint64
	var carry uint64
	for i := len(fraction) - 1; i >= 0; i-- {
		words := turnsPerRadian[int(first/64)+i:]
		hi, lo := bits.Mul64(mantissa, words[0]<<(first%64)|words[1]>>(64-first%64))
		fraction[i], carry = bits.Add64(lo, carry, 0)
		carry += hi
	}
	n = int((fraction[0] + 1<<56) >> 57)
	top := int64(fraction[0] - uint64(n)<<57)
	rest = sum(float64(top>>32<<32), float64(uint32(top)))
	for _, piece := range [...]float64{
		float64(fraction[1]>>32) * 0x1p-32, float64(uint32(fraction[1])) * 0x1p-64, float64(fraction[2]) * 0x1p-128,
	} {
		rest = rest.add(wide{piece, 0})
	}
	return n, rest.mul(tableAngle(0x1p-57))
}

// sine returns the sine of n of the table's angles plus r.
func sine(n int, r wide) wide {
	t := sines.get()
	sin, cos := t[n&(Turn-1)], t[(n+Turn/4)&(Turn-1)]
	square := float64(r.hi * r.hi)
	fourth := float64(square * square)
	// These are cos r - 1 and sin r - r.hi.
	cosRest := float64(square * mulAdd(fourth, mulAdd(square, 1.0/40320, -1.0/720), mulAdd(square, 1.0/24, -0.5)))
	sinRest := mulAdd(square*r.hi, mulAdd(fourth, mulAdd(square, 1.0/362880, -1.0/5040), mulAdd(square, 1.0/120, -1.0/6)), r.lo)
	p := product(cos.hi, r.hi)
	y := normal(sin.hi, p.hi)
	small := mulAdd(cos.lo, r.hi, y.lo+p.lo+sin.lo)
	return normal(y.hi, mulAdd(sin.hi, cosRest, mulAdd(cos.hi, sinRest, small)))
}

// Sin returns the sine of x.
func Sin(x float64) float64 {
	if x == 0 || !isFinite(x) {
		return x * (x - x + 1) // NaN for an infinity
	}
	return sine(reduce(x)).hi
}

// Cos returns the cosine of x.
func Cos(x float64) float64 {
	if !isFinite(x) {
		return x - x
	}
	n, r := reduce(x)
	return sine(n+Turn/4, r).hi
}

// Tan returns the tangent of x.
func Tan(x float64) float64 {
	if x == 0 || !isFinite(x) {
		return Sin(x)
	}
	n, r := reduce(x)
	return sine(n, r).div(sine(n+Turn/4, r)).hi
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return x + y
	case x == 0 || y == 0 || !isFinite(x) || !isFinite(y):
		return math.Atan2(y, x) // a constant
	case x > 0 && math.Abs(y/x) < 0x1p-60:
		return y / x
	}
	if size := math.Abs(x) + math.Abs(y); size < 0x1p-500 || size > 0x1p500 {
		_, e := math.Frexp(max(math.Abs(x), math.Abs(y)))
		x, y = math.Ldexp(x, -e), math.Ldexp(y, -e)
	}
	return math.Copysign(angleOf(wide{math.Abs(y), 0}, wide{x, 0}), y)
}

// angleOf is Atan2 for y >= 0 and a point that is neither tiny nor huge. It turns the point
// back by the nearest of the table's angles, and a short series gives the rest.
func angleOf(y, x wide) float64 {
	// eighth is within 0.6 of the truth.
	eighth := func(slope float64) int { return int(mulAdd(slope, mulAdd(slope, -5.56, Turn/8+5.56), 0.5)) }
	var n int
	if width := math.Abs(x.hi); y.hi > width {
		n = Turn/4 - eighth(width/y.hi)
	} else {
		n = eighth(y.hi / width)
	}
	if x.hi < 0 {
		n = Turn/2 - n
	}
	t := sines.get()
	sin, cos := t[n], t[n+Turn/4]
	z := dot(y, cos, x, sin.neg()).div(dot(x, cos, y, sin))
	square := float64(z.hi * z.hi)
	fourth := float64(square * square)
	tail := mulAdd(fourth, mulAdd(fourth, mulAdd(square, 1.0/13, -1.0/11), mulAdd(square, 1.0/9, -1.0/7)), mulAdd(square, 1.0/5, -1.0/3))
	base := tableAngle(float64(n))
	angle := normal(base.hi, z.hi)
	return angle.hi + mulAdd(square*z.hi, tail, z.lo+(base.lo+angle.lo))
}

// otherSide returns the square root of 1 - x².
func otherSide(x float64) wide {
	square := sum(1, -x).mul(sum(1, x))
	root := math.Sqrt(square.hi)
	if root == 0 {
		return wide{}
	}
	return normal(root, (math.FMA(-root, root, square.hi)+square.lo)/(root+root))
}

// Asin returns the arc sine of x.
func Asin(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return outsideDomain(x)
	}
	return math.Copysign(angleOf(wide{math.Abs(x), 0}, otherSide(x)), x)
}

// Acos returns the arc cosine of x.
func Acos(x float64) float64 {
	if !(math.Abs(x) <= 1) {
		return outsideDomain(x)
	}
	return angleOf(otherSide(x), wide{x, 0})
}

// outsideDomain returns the NaN of those functions of the C library that do not
// leave its sign to the CPU.
func outsideDomain(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return math.NaN()
}
