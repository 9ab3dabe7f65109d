package vm

import (
	"math"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Each operator here has Lua's whole meaning, for both tiers and for libraries. It
// returns its result and run, or sets up the call of a metamethod, or an error.

// EventOf returns the metamethod of an arithmetic instruction or a comparison.
func EventOf(op bytecode.Op) object.Event { return events[op] }

var events = [bytecode.NumOps]object.Event{
	bytecode.Add: object.EventAdd, bytecode.AddK: object.EventAdd,
	bytecode.Sub: object.EventSub, bytecode.SubK: object.EventSub,
	bytecode.Mul: object.EventMul, bytecode.MulK: object.EventMul,
	bytecode.Mod: object.EventMod, bytecode.ModK: object.EventMod,
	bytecode.Pow: object.EventPow, bytecode.PowK: object.EventPow,
	bytecode.Div: object.EventDiv, bytecode.DivK: object.EventDiv,
	bytecode.IDiv: object.EventIDiv, bytecode.IDivK: object.EventIDiv,
	bytecode.BAnd: object.EventBAnd, bytecode.BAndK: object.EventBAnd,
	bytecode.BOr: object.EventBOr, bytecode.BOrK: object.EventBOr,
	bytecode.BXor: object.EventBXor, bytecode.BXorK: object.EventBXor,
	bytecode.Shl: object.EventShl, bytecode.ShlK: object.EventShl,
	bytecode.Shr: object.EventShr, bytecode.ShrK: object.EventShr,
	bytecode.Unm: object.EventUnm, bytecode.BNot: object.EventBNot,
	bytecode.Add51: object.EventAdd, bytecode.AddK51: object.EventAdd,
	bytecode.Sub51: object.EventSub, bytecode.SubK51: object.EventSub,
	bytecode.Mul51: object.EventMul, bytecode.MulK51: object.EventMul,
	bytecode.Mod51: object.EventMod, bytecode.ModK51: object.EventMod,
	bytecode.Unm51:  object.EventUnm,
	bytecode.JumpEq: object.EventEq, bytecode.JumpEqK: object.EventEq,
	bytecode.JumpLt: object.EventLt, bytecode.JumpLtK: object.EventLt, bytecode.JumpGtK: object.EventLt,
	bytecode.JumpLe: object.EventLe, bytecode.JumpLeK: object.EventLe, bytecode.JumpGeK: object.EventLe,
}

// AddsZero reports whether op, with the right operand y, is "x - 0" with a literal integer. Reference Lua
// does that to a number as "x + 0", so -0.0 gives 0.0. Any other x still goes to __sub.
func AddsZero(op bytecode.Op, y Value) bool { return op == bytecode.SubK && y == object.Int(0) }

// eventFor returns the operator that the arithmetic instruction op applies to a and b.
func eventFor(op bytecode.Op, a, b Value) object.Event {
	if AddsZero(op, b) && a.IsNumber() {
		return object.EventAdd
	}
	return events[op]
}

// IsBitwise reports whether e works on integers alone.
func IsBitwise(e object.Event) bool {
	return object.EventBAnd <= e && e <= object.EventShr || e == object.EventBNot
}

// arith applies an arithmetic or bitwise operator. A unary one takes its operand twice.
func (s *State) arith(e object.Event, a, b Value) (Value, action) {
	// The parts of the library that are written in Lua have the operators of 5.4.
	if s.Lua51 && e != object.EventIDiv && !IsBitwise(e) {
		return s.arith51(e, a, b)
	} else if a.IsNumber() && b.IsNumber() {
		switch v, ok := NumberArith(e, a, b); {
		case ok:
			return v, run
		case e == object.EventMod:
			return a, s.fail(s.runtimeError("attempt to perform 'n%0'"))
		case e == object.EventIDiv:
			return a, s.fail(s.runtimeError("attempt to divide by zero"))
		}
	}
	if handler := s.eitherHandler(e, a, b); !handler.IsNil() {
		return a, s.beginHandler(handler, a, b)
	}
	return a, s.arithError(e, a, b)
}

// NumberArith is arith for two numbers. It fails if an integer is divided by zero, or if
// an operand of a bitwise operator has no integer value.
func NumberArith(e object.Event, a, b Value) (Value, bool) {
	switch ints := a.Tag == object.TagInt && b.Tag == object.TagInt; {
	case IsBitwise(e):
		x, xok := a.ToInteger()
		y, yok := b.ToInteger()
		return object.Int(intArith(e, x, y)), xok && yok
	case !ints || e == object.EventPow || e == object.EventDiv:
		return object.Float(floatArith(e, a.AsFloat(), b.AsFloat())), true
	case (e == object.EventMod || e == object.EventIDiv) && b.Int() == 0:
		return a, false
	}
	return object.Int(intArith(e, a.Int(), b.Int())), true
}

func (s *State) eitherHandler(e object.Event, a, b Value) Value {
	if handler := s.Metamethod(a, e); !handler.IsNil() {
		return handler
	}
	return s.Metamethod(b, e)
}

func intArith(e object.Event, a, b int64) int64 {
	switch e {
	case object.EventAdd:
		return a + b
	case object.EventSub:
		return a - b
	case object.EventMul:
		return a * b
	case object.EventMod:
		return number.Mod(a, b)
	case object.EventIDiv:
		return number.FloorDiv(a, b)
	case object.EventBAnd:
		return a & b
	case object.EventBOr:
		return a | b
	case object.EventBXor:
		return a ^ b
	case object.EventShl:
		return number.ShiftLeft(a, b)
	case object.EventShr:
		return number.ShiftLeft(a, -b)
	case object.EventUnm:
		return -a
	}
	return ^a
}

func floatArith(e object.Event, a, b float64) float64 {
	switch e {
	case object.EventAdd:
		return a + b
	case object.EventSub:
		return a - b
	case object.EventMul:
		return a * b
	case object.EventMod:
		return number.FloatMod(a, b)
	case object.EventPow:
		return number.Pow(a, b)
	case object.EventDiv:
		return a / b
	case object.EventIDiv:
		return math.Floor(a / b)
	}
	return -a
}

// compare applies ==, < or <=. The result of a metamethod counts by its truth.
func (s *State) compare(e object.Event, a, b Value) (Value, action) {
	switch {
	case e == object.EventEq:
		if a.Tag == object.TagString && b.Tag == object.TagString {
			s.ChargeWork(int(min(a.Str().Len, b.Str().Len)))
		}
		if a.Tag != b.Tag && (a.Tag == object.TagUserdata || b.Tag == object.TagUserdata) {
			return s.equalsView(a, b)
		}
		if a.Tag != b.Tag || a.Bits == b.Bits || a.Tag != object.TagTable && a.Tag != object.TagUserdata {
			return object.Bool(object.RawEqual(a, b)), run
		}
		if a.Tag == object.TagUserdata && object.RawEqual(a, b) {
			return object.True, run
		}
	case a.IsNumber() && b.IsNumber():
		return object.Bool(numberLess(a, b, e == object.EventLe)), run
	case a.Tag == object.TagString && b.Tag == object.TagString:
		s.ChargeWork(int(min(a.Str().Len, b.Str().Len)))
		order := strings.Compare(a.Str().Text(), b.Str().Text())
		return object.Bool(order < 0 || order == 0 && e == object.EventLe), run
	}
	if handler := s.comparisonHandler(e, a, b); !handler.IsNil() {
		return a, s.beginHandler(handler, a, b)
	}
	if e == object.EventEq {
		return object.False, run
	}
	if handler := s.comparisonHandler(object.EventLt, b, a); e == object.EventLe && !handler.IsNil() && !s.Is55() {
		s.transfer[0], s.transfer[1], s.transfer[2] = handler, b, a
		return a, s.beginCall(negator.Value(), 3)
	}
	return a, s.orderError(a, b)
}

// equalsView is == for a userdata and a value of another type, in either order.
func (s *State) equalsView(view, other Value) (Value, action) {
	if other.Tag == object.TagUserdata {
		view, other = other, view
	}
	if object.RawEqual(view, other) { // a table equals the view that it forwards to
		return object.True, run
	}
	if c := object.ClassOf(view); c != nil && !c.Equals.IsNil() && object.EqualsTags.Has(object.Forwarded(other).Tag) {
		return view, s.beginHandler(c.Equals, view, other)
	}
	return object.False, run
}

// negator calls its first argument with the other two, and returns the opposite.
// Lua 5.4 as it is distributed still takes "a <= b" for "not (b < a)" without a __le.
var negator = newHidden(&Builtin{})

func callToNegate(s *State) Results { return s.beginHandler(s.Arg(1), s.Arg(2), s.Arg(3)).results() }

func negateResult(s *State, n int) Results {
	return s.Return1(object.Bool(!First(s.transfer[:n]).Truthy()))
}

func numberLess(a, b Value, orEqual bool) bool {
	switch {
	case a.Tag == object.TagInt && b.Tag == object.TagInt:
		return a.Int() < b.Int() || orEqual && a.Int() == b.Int()
	case a.Tag == b.Tag:
		return a.Float() < b.Float() || orEqual && a.Float() == b.Float()
	case a.Tag == object.TagInt && orEqual:
		return number.IntLessEqFloat(a.Int(), b.Float())
	case a.Tag == object.TagInt:
		return number.IntLessFloat(a.Int(), b.Float())
	case orEqual:
		return number.FloatLessEqInt(a.Float(), b.Int())
	}
	return number.FloatLessInt(a.Float(), b.Int())
}

func (s *State) length(v Value) (Value, action) {
	if v.Tag == object.TagString {
		return object.Int(int64(v.Str().Len)), run
	}
	if c := object.ClassOf(v); c != nil && c.Sequence != object.NoSequence {
		_, n := c.Items(v.Userdata())
		return object.Int(n), run
	}
	if s.Lua51 {
		return s.length51(v)
	}
	if handler := s.Metamethod(v, object.EventLen); !handler.IsNil() {
		return v, s.beginHandler(handler, v, v)
	}
	if v.Tag == object.TagTable {
		return object.Int(int64(v.Table().Len)), run
	}
	return v, s.operandError(v, "get length of", 0)
}

// AppendNumber appends the text of a number.
func AppendNumber(dst []byte, v Value) []byte {
	if v.Tag == object.TagInt {
		return number.AppendInt(dst, v.Int())
	}
	return number.AppendFloat(dst, v.Float())
}

// AppendNumber appends the text of a number, as scripts of s see it.
func (s *State) AppendNumber(dst []byte, v Value) []byte {
	if v.Tag == object.TagFloat {
		v = object.Float(s.Shown(v.Float()))
	}
	if s.Lua51 {
		return AppendNumber51(dst, v)
	} else if s.Is55() {
		return AppendNumber55(dst, v)
	}
	return AppendNumber(dst, v)
}

// AppendNumber51 is AppendNumber for Lua 5.1.
func AppendNumber51(dst []byte, v Value) []byte {
	if v.Tag == object.TagInt && -number.PlainBound < v.Int() && v.Int() < number.PlainBound {
		return AppendNumber(dst, v)
	}
	return number.Append51(dst, v.AsFloat())
}

// NumberToString returns the text of a number.
func (s *State) NumberToString(v Value) Value {
	if v.Tag == object.TagInt && v.Bits >= 10 && (!s.Lua51 || -number.PlainBound < v.Int() && v.Int() < number.PlainBound) {
		str := s.AllocString(number.IntLen(v.Int()))
		number.PutInt(str.Bytes(), v.Int())
		return str.Value()
	}
	var text [40]byte
	return s.NewStringBytes(s.AppendNumber(text[:0], v))
}

func isText(v Value) bool { return v.Tag == object.TagString || v.IsNumber() }

// concat applies .. to operands, which it may overwrite.
func (s *State) concat(operands []Value) (Value, action) {
	for _, v := range operands {
		if !isText(v) {
			copy(s.Results(len(operands)), operands)
			return v, s.beginCall(concatenator.Value(), len(operands))
		}
	}
	return s.join(operands), run
}

func (s *State) join(operands []Value) Value {
	total := 0
	for i, v := range operands {
		if v.Tag != object.TagString {
			v = s.NumberToString(v)
			operands[i] = v
		}
		total += int(v.Str().Len)
	}
	head := operands[0].Str()
	result, copied := s.Extend(head, total)
	to := result.Bytes()[head.Len:]
	if total > object.LongString {
		s.NoteBulk(copied + len(to))
	}
	s.spend(int64((copied + len(to)) / (object.LongString + 1)))
	for _, v := range operands[1:] {
		to = to[copy(to, v.Str().Text()):]
	}
	return result.Value()
}

// concatenator concatenates its arguments from the right, with metamethods. Its
// state is how many of them it has used up.
var concatenator = newHidden(&Builtin{})

func concatArgs(s *State) Results {
	h := s.top()
	for {
		if s.interruptPending {
			s.interrupt(0)
		}
		left := h.varArgs()[:h.count-uint32(h.state)]
		n := len(left)
		if n == 1 {
			return s.Return1(left[0])
		}
		a, b := left[n-2], left[n-1]
		h.state++
		if isText(a) && isText(b) {
			left[n-2], left[n-1] = s.join(left[n-2:]), object.Nil
		} else if handler := s.eitherHandler(object.EventConcat, a, b); !handler.IsNil() {
			return s.beginHandler(handler, a, b).results()
		} else if isText(a) {
			return s.operandError(b, "concatenate", n-1).results()
		} else {
			return s.operandError(a, "concatenate", n-2).results()
		}
	}
}

func afterConcatHandler(s *State, n int) Results {
	h := s.top()
	pair := h.varArgs()[h.count-uint32(h.state)-1:]
	pair[0], pair[1] = First(s.transfer[:n]), object.Nil
	return concatArgs(s)
}

// The operators for Go code. They call metamethods and raise errors.

// Index returns v[key].
func (s *State) Index(v, key Value) Value { return s.settle(s.index(v, key)) }

// SetIndex does target[key] = v.
func (s *State) SetIndex(target, key, v Value) { s.settle(v, s.newIndex(target, key, v, nil)) }

// Arith applies the operator e. A unary one takes its operand twice.
func (s *State) Arith(e object.Event, a, b Value) Value { return s.settle(s.arith(e, a, b)) }

// Compare applies EventEq, EventLt or EventLe.
func (s *State) Compare(e object.Event, a, b Value) bool {
	return s.settle(s.compare(e, a, b)).Truthy()
}

// Length returns #v.
func (s *State) Length(v Value) Value { return s.settle(s.length(v)) }
