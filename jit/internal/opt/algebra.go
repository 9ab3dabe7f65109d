package opt

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Fold returns a constant or an existing value that equals op applied to args, or
// nil if it knows none. Cond matters only to Test and Select. Arithmetic that gives
// a NaN is left to the CPU, which chooses its sign and payload.
func Fold(f *ir.Func, op ir.Op, cond ir.Cond, args ...*ir.Value) *ir.Value {
	switch op {
	case ir.Add, ir.Sub, ir.Mul, ir.MulHigh, ir.Div, ir.Rem, ir.And, ir.Or, ir.Xor, ir.Shl, ir.Shr, ir.Sar:
		return foldWords(f, op, args[0], args[1])
	case ir.FAdd, ir.FSub, ir.FMul, ir.FDiv:
		if args[0].IsConst() && args[1].IsConst() {
			return foldFloats(f, op, floatOf(args[0]), floatOf(args[1]))
		}
	case ir.Neg, ir.Not, ir.FNeg, ir.FAbs, ir.FSqrt, ir.FFloor, ir.FCeil,
		ir.IntToFloat, ir.FloatToInt, ir.FloatBits, ir.BitsToFloat:
		if args[0].IsConst() {
			return foldUnaryConstant(f, op, args[0])
		}
		return foldUnary(op, args[0])
	case ir.Test:
		if result, known := Holds(cond, args[0], args[1]); known {
			return truth(f, result)
		}
	case ir.Select:
		result, known := Holds(cond, args[0], args[1])
		if known && result || args[2] == args[3] {
			return args[2]
		} else if known {
			return args[3]
		}
	}
	return nil
}

func truth(f *ir.Func, holds bool) *ir.Value {
	if holds {
		return f.Const(1)
	}
	return f.Const(0)
}

func floatOf(v *ir.Value) float64 { return math.Float64frombits(uint64(v.Aux)) }

func isInt(v *ir.Value, n int64) bool { return v.Op == ir.Const && v.Aux == n }

func foldWords(f *ir.Func, op ir.Op, a, b *ir.Value) *ir.Value {
	if a.IsConst() && b.IsConst() {
		if op.Has(ir.ControlDependent) && (b.Aux == 0 || b.Aux == -1) {
			return nil // behind a check that fails
		}
		return f.Const(compute(op, a.Aux, b.Aux))
	}
	if a.IsConst() && op.Has(ir.Commutative) {
		a, b = b, a
	}
	switch op {
	case ir.Add:
		switch {
		case isInt(b, 0):
			return a
		case a.Op == ir.Sub && a.Args[1] == b:
			return a.Args[0]
		case b.Op == ir.Sub && b.Args[1] == a:
			return b.Args[0]
		case a.Op == ir.Add && b.IsConst() && isInt(a.Args[1], -b.Aux):
			return a.Args[0]
		}
	case ir.Sub:
		switch {
		case isInt(b, 0):
			return a
		case a == b:
			return f.Const(0)
		case a.Op == ir.Add && a.Args[1] == b:
			return a.Args[0]
		case a.Op == ir.Add && a.Args[0] == b:
			return a.Args[1]
		}
	case ir.Mul, ir.Div:
		if isInt(b, 1) {
			return a
		} else if isInt(a, 0) || op == ir.Mul && isInt(b, 0) {
			return f.Const(0)
		}
	case ir.Rem:
		if isInt(b, 1) || isInt(a, 0) {
			return f.Const(0)
		}
	case ir.And:
		if isInt(b, 0) {
			return b
		} else if a == b || isInt(b, -1) || a.Op == ir.And && a.Args[1] == b {
			return a
		}
	case ir.Or:
		if isInt(b, -1) {
			return b
		} else if a == b || isInt(b, 0) {
			return a
		}
	case ir.Xor:
		if a == b {
			return f.Const(0)
		} else if isInt(b, 0) {
			return a
		}
	case ir.Shl, ir.Shr, ir.Sar:
		if isInt(a, 0) || b.IsConst() && b.Aux&63 == 0 {
			return a
		}
	}
	return nil
}

func compute(op ir.Op, a, b int64) int64 {
	switch op {
	case ir.Add:
		return a + b
	case ir.Sub:
		return a - b
	case ir.Mul:
		return a * b
	case ir.MulHigh:
		high, _ := bits.Mul64(uint64(a), uint64(b))
		return int64(high) - a>>63&b - b>>63&a
	case ir.Div:
		return a / b
	case ir.Rem:
		return a % b
	case ir.And:
		return a & b
	case ir.Or:
		return a | b
	case ir.Xor:
		return a ^ b
	case ir.Shl:
		return a << (b & 63)
	case ir.Shr:
		return int64(uint64(a) >> (b & 63))
	case ir.Sar:
		return a >> (b & 63)
	default:
		panic(noFoldingRule(op))
	}
}

// noFoldingRule is the internal error for an op that Fold lists and nothing computes.
func noFoldingRule(op ir.Op) error {
	return fmt.Errorf("opt: Fold lists %v, but has no case that computes it", op)
}

func foldFloats(f *ir.Func, op ir.Op, a, b float64) *ir.Value {
	switch op {
	case ir.FAdd:
		return number(f, a+b)
	case ir.FSub:
		return number(f, a-b)
	case ir.FMul:
		return number(f, a*b)
	case ir.FDiv:
		return number(f, a/b)
	default:
		panic(noFoldingRule(op))
	}
}

// number returns the constant x, or nil for a NaN.
func number(f *ir.Func, x float64) *ir.Value {
	if math.IsNaN(x) {
		return nil
	}
	return f.ConstFloat(math.Float64bits(x))
}

func foldUnaryConstant(f *ir.Func, op ir.Op, a *ir.Value) *ir.Value {
	const sign = 1 << 63
	switch x := floatOf(a); op {
	case ir.Neg:
		return f.Const(-a.Aux)
	case ir.Not:
		return f.Const(^a.Aux)
	case ir.FNeg:
		return f.ConstFloat(uint64(a.Aux) ^ sign)
	case ir.FAbs:
		return f.ConstFloat(uint64(a.Aux) &^ sign)
	case ir.FSqrt:
		return number(f, math.Sqrt(x))
	case ir.FFloor:
		return number(f, math.Floor(x))
	case ir.FCeil:
		return number(f, math.Ceil(x))
	case ir.IntToFloat:
		return number(f, float64(a.Aux))
	case ir.FloatToInt:
		if x >= -sign && x < sign {
			return f.Const(int64(x))
		}
		return nil
	case ir.FloatBits:
		return f.Const(a.Aux)
	case ir.BitsToFloat:
		return f.ConstFloat(uint64(a.Aux))
	default:
		panic(noFoldingRule(op))
	}
}

func foldUnary(op ir.Op, a *ir.Value) *ir.Value {
	switch {
	case a.Op == op && (op == ir.Neg || op == ir.Not || op == ir.FNeg),
		op == ir.FloatBits && a.Op == ir.BitsToFloat,
		op == ir.BitsToFloat && a.Op == ir.FloatBits:
		return a.Args[0]
	case op == ir.FAbs && a.Op == ir.FAbs,
		(op == ir.FFloor || op == ir.FCeil) && (a.Op == ir.FFloor || a.Op == ir.FCeil || a.Op == ir.IntToFloat):
		return a
	}
	return nil
}
