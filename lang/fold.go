package lang

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// Folding turns an operator on constants into a constant, in place. It leaves for
// run time whatever raises an error, and NaN, whose sign depends on the CPU.

func setNumber(e *syntax.Expr, n number.Number) {
	if n.IsFloat {
		setFloat(e, n.Float)
	} else {
		setInt(e, n.Int)
	}
}

func setInt(e *syntax.Expr, n int64) { e.Kind, e.Bits = syntax.Int, uint64(n) }

func setFloat(e *syntax.Expr, f float64) {
	if !math.IsNaN(f) {
		e.Kind, e.Bits = syntax.Float, math.Float64bits(f)
	}
}

func floatValue(e *syntax.Expr) float64 {
	if e.Kind == syntax.Int {
		return float64(int64(e.Bits))
	}
	return math.Float64frombits(e.Bits)
}

func intValue(e *syntax.Expr) (int64, bool) {
	if e.Kind == syntax.Int {
		return int64(e.Bits), true
	}
	return number.ToInt(floatValue(e))
}

func foldUnary(e *syntax.Expr) {
	switch x := e.Left; {
	case e.Kind == syntax.Not && x.IsTruthy():
		e.Kind = syntax.False
	case e.Kind == syntax.Not && x.IsConstant():
		e.Kind = syntax.True
	case e.Kind == syntax.Negate && x.Kind == syntax.Int:
		setInt(e, -int64(x.Bits))
	case e.Kind == syntax.Negate && x.Kind == syntax.Float:
		setFloat(e, -floatValue(x))
	case e.Kind == syntax.BNot && x.IsNumber():
		if n, ok := intValue(x); ok {
			setInt(e, ^n)
		}
	}
}

func foldBinary(e *syntax.Expr) {
	x, y := e.Left, e.Right
	if !x.IsNumber() || !y.IsNumber() || e.Kind < syntax.Add || e.Kind > syntax.Shr {
		return
	}
	integers := x.Kind == syntax.Int && y.Kind == syntax.Int && e.Kind != syntax.Div && e.Kind != syntax.Pow
	if e.Kind == syntax.Sub && y.Kind == syntax.Int && y.Bits == 0 {
		e.Kind = syntax.Add // as in reference Lua, where -0.0 - 0 is 0.0
	}
	if !integers && e.Kind < syntax.BAnd {
		foldFloats(e, floatValue(x), floatValue(y))
	} else if a, ok := intValue(x); ok {
		if b, ok := intValue(y); ok {
			foldIntegers(e, a, b)
		}
	}
}

func foldIntegers(e *syntax.Expr, a, b int64) {
	switch e.Kind {
	case syntax.Add:
		setInt(e, a+b)
	case syntax.Sub:
		setInt(e, a-b)
	case syntax.Mul:
		setInt(e, a*b)
	case syntax.Mod:
		if b != 0 {
			setInt(e, number.Mod(a, b))
		}
	case syntax.IDiv:
		if b != 0 {
			setInt(e, number.FloorDiv(a, b))
		}
	case syntax.BAnd:
		setInt(e, a&b)
	case syntax.BOr:
		setInt(e, a|b)
	case syntax.BXor:
		setInt(e, a^b)
	case syntax.Shl:
		setInt(e, number.ShiftLeft(a, b))
	case syntax.Shr:
		setInt(e, number.ShiftLeft(a, -b))
	}
}

func foldFloats(e *syntax.Expr, a, b float64) {
	switch e.Kind {
	case syntax.Add:
		setFloat(e, a+b)
	case syntax.Sub:
		setFloat(e, a-b)
	case syntax.Mul:
		setFloat(e, a*b)
	case syntax.Mod:
		setFloat(e, number.FloatMod(a, b))
	case syntax.Pow:
		setFloat(e, number.Pow(a, b))
	case syntax.Div:
		setFloat(e, a/b)
	case syntax.IDiv:
		setFloat(e, math.Floor(a/b))
	}
}
