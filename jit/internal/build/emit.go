package build

import (
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

func (b *builder) int(n int64) *ir.Value     { return b.f.Const(n) }
func (b *builder) float(x float64) *ir.Value { return b.f.ConstFloat(math.Float64bits(x)) }

// append adds v to the current block. In dead code it adds nothing.
func (b *builder) append(v *ir.Value) *ir.Value {
	if b.dead() {
		return v
	}
	if m := b.graph.marker; m != nil {
		m.note(v, b.st.frame)
	}
	b.f.Reserve(b.st.block, 1)
	return b.st.block.Append(v)
}

// effect emits an operation that is neither shared nor folded.
func (b *builder) effect(op ir.Op, t ir.Type, aux int64, args ...*ir.Value) *ir.Value {
	return b.append(b.f.NewValue(op, t, aux, args...))
}

// op returns the result of a pure operation on one or two values.
func (b *builder) op(op ir.Op, args ...*ir.Value) *ir.Value {
	var resolved [2]*ir.Value
	for i, arg := range args {
		resolved[i] = b.resolve(arg)
	}
	if v := opt.Fold(b.f, op, 0, resolved[:len(args)]...); v != nil {
		return v
	}
	return b.shared(key{op: op, x: resolved[0], y: resolved[1]}, op.Result())
}

func (b *builder) shared(k key, t ir.Type) *ir.Value {
	if v := b.lookup(k); v != nil {
		return b.resolve(v)
	}
	v := b.instantiate(k, t)
	b.remember(k, v)
	return v
}

func (b *builder) instantiate(k key, t ir.Type) (v *ir.Value) {
	switch {
	case k.x == nil:
		v = b.effect(k.op, t, k.aux)
	case k.y == nil:
		v = b.effect(k.op, t, k.aux, k.x)
	default:
		v = b.effect(k.op, t, k.aux, k.x, k.y)
	}
	v.Memory = k.memory
	return v
}

// opConst is op with a constant second operand.
func (b *builder) opConst(op ir.Op, x *ir.Value, n int64) *ir.Value { return b.op(op, x, b.int(n)) }

func (b *builder) add(x *ir.Value, n int64) *ir.Value {
	if x.Op == ir.Add && x.Args[1].Op == ir.Const {
		x, n = x.Args[0], n+x.Args[1].Aux
	}
	return b.opConst(ir.Add, x, n)
}

// choose returns yes if cond holds of x and y, and otherwise no.
func (b *builder) choose(cond ir.Cond, x, y, yes, no *ir.Value) *ir.Value {
	if holds, known := b.holds(cond, x, y); known && holds || yes == no {
		return yes
	} else if known {
		return no
	}
	v := b.effect(ir.Select, ir.Word, 0, b.resolve(x), b.resolve(y), yes, no)
	v.Cond = cond
	return v
}

// constant returns the value of v, if that is a known integer.
func (b *builder) constant(v *ir.Value) (int64, bool) {
	v = b.resolve(v)
	return v.Aux, v.Op == ir.Const
}

func (b *builder) passArgs(args []*ir.Value) {
	for i, arg := range args {
		b.store(b.f.Context(), ctxArg(i), arg)
	}
}

func (b *builder) arg(i int) *ir.Value { return b.load(b.f.Context(), ctxArg(i)) }

// helper calls a Go function that runs no Lua, and returns its first result.
func (b *builder) helper(h abi.Helper, args ...*ir.Value) *ir.Value {
	b.passArgs(args)
	b.effect(ir.Helper, ir.Void, int64(h))
	return b.arg(0)
}

// routine calls shared machine code, and returns its first result.
func (b *builder) routine(r Routine, args ...*ir.Value) *ir.Value {
	addr, err := b.Routine(r)
	if err != nil {
		panic(bailout{err})
	}
	b.passArgs(args)
	b.effect(ir.Routine, ir.Void, int64(addr))
	return b.arg(0)
}

// charge emits the steps that have been taken, but for keep of them.
func (b *builder) charge(keep int32) {
	if b.st.steps != keep {
		b.effect(ir.Charge, ir.Void, int64(b.st.steps-keep))
		b.st.unpolled.charged += b.st.steps - keep
		b.st.steps = keep
	}
}
