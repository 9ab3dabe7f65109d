package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The factors of math.deg and math.rad.
const DegreesPerRadian, RadiansPerDegree = 180 / float64(math.Pi), float64(math.Pi) / 180

// A MathFunction is an operation on floats that machine code leaves to Go, in all or
// in unusual cases.
type MathFunction uint8

const (
	MathPow MathFunction = iota
	MathMod
	MathFmod
	MathSin
	MathCos
	MathExp
	MathLog
	MathTan
	MathAsin
	MathAcos
	MathAtan
)

// Apply returns f of x, or of x and y.
func (f MathFunction) Apply(x, y float64) float64 {
	switch f {
	case MathPow:
		return number.Pow(x, y)
	case MathMod:
		return number.FloatMod(x, y)
	case MathFmod:
		return number.Fmod(x, y)
	case MathSin:
		return number.Sin(x)
	case MathCos:
		return number.Cos(x)
	case MathTan:
		return number.Tan(x)
	case MathAsin:
		return number.Asin(x)
	case MathAcos:
		return number.Acos(x)
	case MathAtan:
		return number.Atan2(x, y)
	case MathExp:
		return number.Exp(x)
	}
	return number.Log(x)
}

// BitBias is a float that, added to a small one, leaves that rounded in the low bits of the sum.
const BitBias = 3 << 51

// ToBit returns the number v as the bit library takes it: rounded, modulo 2^32. Infinities and NaN are 0.
func ToBit(v Value) int32 {
	if v.Tag == object.TagInt {
		return int32(v.Bits)
	} else if f := number.Fmod(v.Float(), 1<<32); !math.IsNaN(f) {
		return int32(math.Float64bits(f + BitBias))
	}
	return 0
}
