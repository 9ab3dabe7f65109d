package stdlib

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var fmod = vm.NewBuiltin("math.fmod", mathFmod).WithIntrinsic(vm.IntrinsicMathFmod)

// The last group of mathLibrary is what Lua 5.3 deprecated. Reference Lua, built by
// its own makefile, still has it.
var mathLibrary = newLibrary("math",
	function("math.abs", mathAbs).withIntrinsic(vm.IntrinsicMathAbs),
	function("math.ceil", func(s *vm.State) vm.Results { return s.Return1(rounded(s, math.Ceil)) }).withIntrinsic(vm.IntrinsicMathCeil),
	function("math.floor", func(s *vm.State) vm.Results { return s.Return1(rounded(s, math.Floor)) }).withIntrinsic(vm.IntrinsicMathFloor),
	builtin(fmod),
	function("math.modf", mathModf).withIntrinsic(vm.IntrinsicMathModf),
	function("math.max", func(s *vm.State) vm.Results { return extreme(s, true) }).withIntrinsic(vm.IntrinsicMathMax),
	function("math.min", func(s *vm.State) vm.Results { return extreme(s, false) }).withIntrinsic(vm.IntrinsicMathMin),
	function("math.tointeger", mathToInteger).withIntrinsic(vm.IntrinsicMathToInteger),
	function("math.type", mathType).withIntrinsic(vm.IntrinsicMathType),
	function("math.ult", func(s *vm.State) vm.Results {
		return s.Return1(object.Bool(uint64(s.CheckInt(1)) < uint64(s.CheckInt(2))))
	}),
	function("math.random", mathRandom).withIntrinsic(vm.IntrinsicMathRandom),
	function("math.randomseed", mathRandomSeed),

	constant("huge", object.Float(math.Inf(1))),
	constant("maxinteger", object.Int(math.MaxInt64)),
	constant("mininteger", object.Int(math.MinInt64)),
	constant("pi", object.Float(math.Pi)),

	unary("math.sqrt", math.Sqrt).withIntrinsic(vm.IntrinsicMathSqrt),
	applied("math.sin", vm.MathSin).withIntrinsic(vm.IntrinsicMathSin),
	applied("math.cos", vm.MathCos).withIntrinsic(vm.IntrinsicMathCos),
	applied("math.tan", vm.MathTan).withIntrinsic(vm.IntrinsicMathTan),
	applied("math.asin", vm.MathAsin).withIntrinsic(vm.IntrinsicMathAsin),
	applied("math.acos", vm.MathAcos).withIntrinsic(vm.IntrinsicMathAcos),
	function("math.atan", mathAtan).withIntrinsic(vm.IntrinsicMathAtan),
	unary("math.deg", func(x float64) float64 { return x * vm.DegreesPerRadian }).withIntrinsic(vm.IntrinsicMathDeg),
	unary("math.rad", func(x float64) float64 { return x * vm.RadiansPerDegree }).withIntrinsic(vm.IntrinsicMathRad),
	applied("math.exp", vm.MathExp).withIntrinsic(vm.IntrinsicMathExp),
	function("math.log", mathLog).withIntrinsic(vm.IntrinsicMathLog),

	function("math.atan2", mathAtan).withIntrinsic(vm.IntrinsicMathAtan),
	function("math.pow", mathPow).withIntrinsic(vm.IntrinsicMathPow),
	unary("math.log10", number.Log10),
	unary("math.sinh", number.Sinh), unary("math.cosh", number.Cosh), unary("math.tanh", number.Tanh),
	function("math.frexp", mathFrexp), function("math.ldexp", mathLdexp),
)

func unary(name string, f func(float64) float64) member {
	return function(name, func(s *vm.State) vm.Results { return returnFloat(s, f(s.CheckFloat(1))) })
}

// applied is unary for a function that machine code calls too.
func applied(name string, f vm.MathFunction) member {
	return function(name, func(s *vm.State) vm.Results { return returnFloat(s, f.Apply(s.CheckFloat(1), 0)) })
}

func mathAbs(s *vm.State) vm.Results {
	if v := s.Arg(1); v.Tag == object.TagInt {
		return s.Return1(object.Int(max(v.Int(), -v.Int())))
	}
	return returnFloat(s, math.Abs(s.CheckFloat(1)))
}

// rounded returns the first argument after round, as an integer if it fits one.
func rounded(s *vm.State, round func(float64) float64) Value {
	if v := s.Arg(1); v.Tag == object.TagInt {
		return v
	}
	return object.Normalize(object.Float(round(s.CheckFloat(1))))
}

func mathFmod(s *vm.State) vm.Results {
	a, b := s.Arg(1), s.Arg(2)
	if a.Tag != object.TagInt || b.Tag != object.TagInt {
		y := s.CheckFloat(2)
		return returnFloat(s, vm.MathFmod.Apply(s.CheckFloat(1), y))
	}
	if b.Int() == 0 {
		s.ArgError(2, "zero")
	}
	return s.Return1(object.Int(a.Int() % b.Int()))
}

func mathModf(s *vm.State) vm.Results {
	if v := s.Arg(1); v.Tag == object.TagInt {
		return s.Return(v, object.Float(0))
	}
	x := s.CheckFloat(1)
	whole, fraction := math.Trunc(x), 0.0
	if whole != x {
		fraction = x - whole
	}
	return s.Return(object.Normalize(object.Float(whole)), object.Float(fraction))
}

// extreme returns the first of the largest or of the smallest arguments.
func extreme(s *vm.State, largest bool) vm.Results {
	best := s.CheckAny(1)
	for i := 1; i < s.NumArgs(); i++ {
		tick(s, i, itemsPerStep)
		v := s.Arg(i + 1)
		if largest && s.Compare(object.EventLt, best, v) || !largest && s.Compare(object.EventLt, v, best) {
			best = v
		}
	}
	return s.Return1(best)
}

func mathToInteger(s *vm.State) vm.Results {
	if v, ok := spelledNumber(s, s.CheckAny(1)); ok {
		if n, ok := s.ToInteger(v); ok {
			return s.Return1(object.Int(n))
		}
	}
	return s.Return1(object.Nil)
}

var integerName, floatName = object.Static("integer"), object.Static("float")

func mathType(s *vm.State) vm.Results {
	switch s.CheckAny(1).Tag {
	case object.TagInt:
		return s.Return1(integerName.Value())
	case object.TagFloat:
		return s.Return1(floatName.Value())
	}
	return s.Return1(object.Nil)
}

func mathAtan(s *vm.State) vm.Results {
	y, x := s.CheckFloat(1), 1.0
	if !s.Arg(2).IsNil() {
		x = s.CheckFloat(2)
	}
	return returnFloat(s, vm.MathAtan.Apply(y, x))
}

func mathLog(s *vm.State) vm.Results {
	x := s.CheckFloat(1)
	if s.Arg(2).IsNil() {
		return returnFloat(s, vm.MathLog.Apply(x, 0))
	}
	switch base := s.CheckFloat(2); base {
	case 2:
		return returnFloat(s, number.Log2(x))
	case 10:
		return returnFloat(s, number.Log10(x))
	default:
		return returnFloat(s, vm.MathLog.Apply(x, 0)/vm.MathLog.Apply(base, 0))
	}
}

func mathPow(s *vm.State) vm.Results {
	return returnFloat(s, number.Pow(s.CheckFloat(1), s.CheckFloat(2)))
}

func mathFrexp(s *vm.State) vm.Results {
	fraction, exponent := math.Frexp(s.CheckFloat(1))
	return s.Return(object.Float(fraction), object.Int(int64(exponent)))
}

func mathLdexp(s *vm.State) vm.Results {
	return returnFloat(s, math.Ldexp(s.CheckFloat(1), int(int32(s.CheckInt(2)))))
}
