package irtest

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// errUnspecified ends a run whose result the SSA form leaves open.
var errUnspecified = errors.New("the result is unspecified")

// errDeoptimized ends a run that deoptimized.
var errDeoptimized = errors.New("deoptimized")

// An evaluator runs functions straight from the comments on the ops. It shares no
// code with the passes.
type evaluator struct {
	*world
	// isReference is false after the passes, which may move a Pure value to where
	// its result is unspecified and unused.
	isReference bool
	frames      []*frame
	passed      map[int64]uint64        // by the Passes since the last call or return
	first       [abi.ResultWords]uint64 // the first result of the last call
	writers     [outputWords]*ir.Value
}

type frame struct {
	values        []uint64
	varargs       []uint64
	callee, count uint64
	params        [2 * abi.RegisterArgs]uint64
	at            *ir.Value
}

// A stop is the panic by which an evaluator ends early.
type stop struct{ error }

func (e *evaluator) run(count uint64) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stop:
			if r.error != errDeoptimized {
				err = r.error
			}
		default:
			panic(r)
		}
	}()
	main := len(e.code) - 1
	e.passed = map[int64]uint64{}
	e.log("return", e.enter(uint64(e.code[main].addr), uint64(main), count))
	copy(e.transfer[:], e.first[:])
	return nil
}

// enter performs a call, and any tail calls that follow from it.
func (e *evaluator) enter(addr, callee, count uint64) uint64 {
	for {
		if len(e.passed) > 0 {
			// Machine code may or may not store them, so a case must not leave that to be seen.
			e.takePassed(e.transfer[:])
			addr -= abi.RegisterEntry
		}
		if uintptr(addr) == e.stubs.Call {
			return e.callGo("call", callee, count)
		}
		f := e.code[slices.IndexFunc(e.code, func(l linked) bool { return l.addr == uintptr(addr) })].f
		fr := &frame{values: make([]uint64, f.NumValues()), callee: callee, count: count}
		if f.Kind != ir.SharedRoutine {
			e.prologue(f, fr)
		}
		e.frames = append(e.frames, fr)
		last := e.body(f, fr)
		e.frames = e.frames[:len(e.frames)-1]
		switch {
		case f.Kind == ir.SharedRoutine:
			return 0
		case last.Op == ir.Return:
			e.takePassed(e.first[:])
			return e.get(fr, last.Args[0])
		}
		addr, callee, count = e.get(fr, last.Args[0]), e.get(fr, last.Args[1]), e.get(fr, last.Args[2])
	}
}

func (e *evaluator) takePassed(words []uint64) {
	for i, word := range e.passed {
		words[i] = word
	}
	clear(e.passed)
}

func (e *evaluator) callGo(why string, callee, count uint64) uint64 {
	n := e.call(why, callee, count, e.states())
	if clear(e.first[:]); n > 0 {
		copy(e.first[:], e.transfer[:])
	}
	return n
}

func (e *evaluator) prologue(f *ir.Func, fr *frame) {
	if f.Kind == ir.Function {
		if e.context.Fuel < 1 {
			e.refuel("entry", e.states())
		}
		e.context.Fuel--
	}
	if n := int(uint32(fr.count)); n < f.Params {
		clear(e.transfer[2*n : 2*f.Params])
	} else if f.IsVararg {
		fr.varargs = slices.Clone(e.transfer[2*f.Params : 2*n])
	}
	copy(fr.params[:], e.transfer[:])
}

// body runs up to a Return or a TailCall.
func (e *evaluator) body(f *ir.Func, fr *frame) *ir.Value {
	var incoming []uint64
	for b := f.Blocks[0]; ; {
		for _, v := range b.Values[len(incoming) : len(b.Values)-1] {
			fr.at = v
			fr.values[v.ID] = e.value(fr, v)
		}
		fr.at = b.Terminator()
		way := 0
		switch v := fr.at; v.Op {
		case ir.Deopt:
			e.deopt()
		case ir.Return, ir.TailCall:
			return v
		case ir.Branch:
			if !holds(v.Cond, e.get(fr, v.Args[0]), e.get(fr, v.Args[1])) {
				way = 1
			}
		}
		edge := slices.Index(b.Succs[way].Preds, b)
		b, incoming = b.Succs[way], incoming[:0]
		for _, phi := range b.Phis() {
			incoming = append(incoming, e.get(fr, phi.Args[edge]))
		}
		for i, word := range incoming {
			fr.values[b.Values[i].ID] = word
		}
	}
}

func (e *evaluator) get(fr *frame, v *ir.Value) uint64 {
	switch {
	case v.IsConst():
		return uint64(v.Aux)
	case v.Op == ir.Context:
		return uint64(addressOf(&e.context))
	}
	return fr.values[v.ID]
}

// states returns the label and values of the frame state of each frame, innermost first.
func (e *evaluator) states() (words []uint64) {
	for _, fr := range slices.Backward(e.frames) {
		words = appendState(words, fr.at.State, func(v *ir.Value) uint64 { return e.get(fr, v) })
	}
	return words
}

func appendState(words []uint64, s *ir.FrameState, get func(*ir.Value) uint64) []uint64 {
	words = append(words, uint64(s.Map.Steps))
	for env := range s.Envs {
		for _, v := range env.Values {
			words = append(words, get(v))
		}
	}
	return words
}

func (e *evaluator) deopt() {
	e.log("deopt", e.states()...)
	panic(stop{errDeoptimized})
}

func (e *evaluator) value(fr *frame, v *ir.Value) uint64 {
	var args [4]uint64
	for i, arg := range v.Args {
		args[i] = e.get(fr, arg)
	}
	a, b, c, aux := args[0], args[1], args[2], uint64(v.Aux)
	switch v.Op {
	case ir.Callee:
		return fr.callee
	case ir.CountWord:
		return fr.count
	case ir.Param:
		return fr.params[aux]
	case ir.VarArgCount:
		return uint64(len(fr.varargs) / 2)
	case ir.VarArgLoad:
		return fr.varargs[(a+aux)/8]
	case ir.Test:
		args[2], args[3] = 1, 0
		fallthrough
	case ir.Select:
		if holds(v.Cond, a, b) {
			return args[2]
		}
		return args[3]
	case ir.Load8, ir.Load16, ir.Load32, ir.Load64:
		var word [8]byte
		copy(word[:], e.access(v, a+b<<v.Scale+aux, uint64(v.Op.Size())))
		return littleEndian.Uint64(word[:])
	case ir.Store8, ir.Store16, ir.Store32, ir.Store64:
		copy(e.access(v, b+c<<v.Scale+aux, uint64(v.Op.Size())), littleEndian.AppendUint64(nil, a))
		if i := (b + c<<v.Scale + aux - uint64(addressOf(&e.output))) / 8; i < outputWords {
			e.writers[i] = v
		}
		return 0
	}
	if v.Op.Has(ir.Pure | ir.ControlDependent) {
		if !isSpecified(v.Op, a, b) && (e.isReference || v.Op.Has(ir.ControlDependent)) {
			panic(stop{errUnspecified})
		}
		return arithmetic(v.Op, a, b)
	}
	return e.effect(v, a, b, c)
}

func (e *evaluator) access(v *ir.Value, addr, size uint64) []byte {
	all, offset := e.bytes(), addr-uint64(addressOf(e.memory))
	if offset > uint64(len(all))-size {
		panic(stop{fmt.Errorf("%s is outside the memory of the case", v.LongString())})
	}
	return all[offset : offset+size]
}

func (e *evaluator) effect(v *ir.Value, a, b, c uint64) uint64 {
	ctx := &e.context
	switch v.Op {
	case ir.Alloc:
		if start := ctx.Free.Next; start+uintptr(a) <= ctx.Free.End {
			ctx.Free.Next += uintptr(a)
			return uint64(start)
		}
		ctx.Args[0] = a
		e.helper(abi.HelperAlloc)
		return ctx.Args[0]
	case ir.Barrier:
		if e.access(v, a+abi.FlagsOffset, 1)[0]&byte(v.Aux) != 0 {
			ctx.Args[0] = a
			e.helper(abi.HelperBarrier)
		}
	case ir.Prefetch:
	case ir.Cycles:
		if ctx.Cycles -= v.Aux; ctx.Cycles < 0 {
			e.helper(abi.HelperYield)
		}
	case ir.Helper:
		e.helper(abi.Helper(v.Aux))
	case ir.Routine:
		e.enter(uint64(v.Aux), 0, 0)
	case ir.Fuel:
		return uint64(ctx.Fuel)
	case ir.Charge, ir.Poll:
		if ctx.Fuel -= v.Aux + int64(a); ctx.Fuel < 0 && v.Op == ir.Poll {
			e.refuel("poll", e.states())
		}
	case ir.Guard:
		if !holds(v.Cond, a, b) {
			e.deopt()
		}
	case ir.Pass:
		e.passed[v.Aux] = a
	case ir.Result:
		return e.first[v.Aux]
	case ir.Call:
		return e.enter(a, b, c)
	case ir.Switch:
		e.takePassed(e.transfer[:])
		return e.callGo("switch", 0, c)
	default:
		panic(stop{fmt.Errorf("cannot evaluate %s", v.LongString())})
	}
	return 0
}

func holds(cond ir.Cond, a, b uint64) bool {
	x, y := math.Float64frombits(a), math.Float64frombits(b)
	switch cond {
	case ir.Eq:
		return a == b
	case ir.Lt:
		return int64(a) < int64(b)
	case ir.Le:
		return int64(a) <= int64(b)
	case ir.Below:
		return a < b
	case ir.BelowEq:
		return a <= b
	case ir.NoBits:
		return a&b == 0
	case ir.FEq:
		return x == y
	case ir.FLt:
		return x < y
	case ir.FLe:
		return x <= y
	}
	return !holds(cond.Negate(), a, b)
}

// isSpecified reports whether op has one right result for a and b. Which of two
// NaNs survives depends on the order of the operands, which may be exchanged.
func isSpecified(op ir.Op, a, b uint64) bool {
	x, y := math.Float64frombits(a), math.Float64frombits(b)
	switch op {
	case ir.Div, ir.Rem:
		return b != 0 && b != math.MaxUint64
	case ir.FloatToInt:
		return x >= -1<<63 && x < 1<<63
	case ir.FMulError:
		return math.Abs(x*y) <= math.MaxFloat64
	case ir.FAdd, ir.FMul:
		return a == b || !math.IsNaN(x) || !math.IsNaN(y)
	}
	return true
}

func arithmetic(op ir.Op, a, b uint64) uint64 {
	switch op {
	case ir.Add:
		return a + b
	case ir.Sub:
		return a - b
	case ir.Mul:
		return a * b
	case ir.MulHigh:
		product := big.NewInt(int64(a))
		return uint64(product.Rsh(product.Mul(product, big.NewInt(int64(b))), 64).Int64())
	case ir.Div:
		return uint64(int64(a) / int64(b))
	case ir.Rem:
		return uint64(int64(a) % int64(b))
	case ir.And:
		return a & b
	case ir.Or:
		return a | b
	case ir.Xor:
		return a ^ b
	case ir.Shl:
		return a << (b % 64)
	case ir.Shr:
		return a >> (b % 64)
	case ir.Sar:
		return uint64(int64(a) >> (b % 64))
	case ir.Neg:
		return -a
	case ir.Not:
		return ^a
	case ir.FNeg:
		return a ^ 1<<63
	case ir.FAbs:
		return a &^ (1 << 63)
	case ir.IntToFloat:
		return math.Float64bits(float64(int64(a)))
	case ir.FloatToInt:
		return uint64(int64(math.Float64frombits(a)))
	case ir.FloatToSingle:
		return uint64(math.Float32bits(float32(math.Float64frombits(a))))
	case ir.SingleToFloat:
		return math.Float64bits(float64(math.Float32frombits(uint32(a))))
	case ir.FloatBits, ir.BitsToFloat:
		return a
	}
	return math.Float64bits(floatArithmetic(op, math.Float64frombits(a), math.Float64frombits(b)))
}

func floatArithmetic(op ir.Op, x, y float64) float64 {
	switch op {
	case ir.FAdd:
		return x + y
	case ir.FSub:
		return x - y
	case ir.FMul:
		return x * y
	case ir.FDiv:
		return x / y
	case ir.FMulError:
		return math.FMA(x, y, -float64(x*y))
	case ir.FSqrt:
		return math.Sqrt(x)
	case ir.FFloor:
		return math.Floor(x)
	case ir.FCeil:
		return math.Ceil(x)
	}
	panic(stop{fmt.Errorf("cannot evaluate %v", op)})
}
