package stdlib

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var fmod51 = vm.NewBuiltin("math.fmod", func(s *vm.State) vm.Results {
	y, x := s.CheckNumber(2), s.CheckNumber(1)
	f := number.Fmod(x.AsFloat(), y.AsFloat())
	if x.Tag == object.TagInt && y.Tag == object.TagInt {
		return s.Return1(object.Narrowed(f))
	}
	return returnFloat(s, f)
}).WithIntrinsic(vm.IntrinsicMathFmod)

var math51 = mathLibrary.revised("tointeger type ult maxinteger mininteger",
	rounding51("math.ceil", math.Ceil).withIntrinsic(vm.IntrinsicMathCeil),
	rounding51("math.floor", math.Floor).withIntrinsic(vm.IntrinsicMathFloor),
	builtin(fmod51), constant("mod", fmod51.Value()),
	function("math.modf", mathModf51).withIntrinsic(vm.IntrinsicMathModf51),
	function("math.max", func(s *vm.State) vm.Results { return extreme51(s, true) }).withIntrinsic(vm.IntrinsicMathMax),
	function("math.min", func(s *vm.State) vm.Results { return extreme51(s, false) }).withIntrinsic(vm.IntrinsicMathMin),
	function("math.random", mathRandom51).withIntrinsic(vm.IntrinsicMathRandom),
	function("math.randomseed", func(s *vm.State) vm.Results {
		s.Random.Seed(s.CheckInt(1), 0)
		return 0
	}),
	unary("math.atan", func(x float64) float64 { return vm.MathAtan.Apply(x, 1) }).withIntrinsic(vm.IntrinsicMathAtan51),
	function("math.atan2", func(s *vm.State) vm.Results {
		x := s.CheckFloat(2)
		return returnFloat(s, vm.MathAtan.Apply(s.CheckFloat(1), x))
	}).withIntrinsic(vm.IntrinsicMathAtan2),
	applied("math.log", vm.MathLog).withIntrinsic(vm.IntrinsicMathLog),
)

func rounding51(name string, round func(float64) float64) member {
	return function(name, func(s *vm.State) vm.Results { return s.Return1(object.Narrowed(round(s.CheckFloat(1)))) })
}

func mathModf51(s *vm.State) vm.Results {
	x := s.CheckFloat(1)
	whole, fraction := math.Trunc(x), 0.0
	if whole != x {
		fraction = x - whole
	}
	return s.Return(object.Narrowed(whole), object.Float(math.Copysign(fraction, x)))
}

func extreme51(s *vm.State, largest bool) vm.Results {
	best := s.CheckNumber(1)
	for i := 1; i < s.NumArgs(); i++ {
		tick(s, i, itemsPerStep)
		if v := s.CheckNumber(i + 1); largest && v.AsFloat() > best.AsFloat() || !largest && v.AsFloat() < best.AsFloat() {
			best = v
		}
	}
	return s.Return1(best)
}

func mathRandom51(s *vm.State) vm.Results {
	if n := s.NumArgs(); n == 1 || n == 2 {
		low := int64(1)
		if n == 2 {
			low = s.CheckInt(1)
		}
		if high := s.CheckInt(n); low > high {
			s.ArgError(n, "interval is empty")
		} else if !number.Safe(low) || !number.Safe(high-1) {
			s.ArgError(n, "interval is too large")
		}
	}
	return mathRandom(s)
}
