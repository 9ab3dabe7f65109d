package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func branchHandlers() []handler {
	a := func(b *builder) value { return b.operand(instrA) }
	other := func(b *builder) value { return b.operand(instrB) }
	k := (*builder).constant
	order := func(op bytecode.Op, x, y func(*builder) value, ints, floats ir.Cond) handler {
		return forOp(op, func(b *builder) { b.order(vm.EventOf(op), x(b), y(b), ints, floats) })
	}
	return []handler{
		forOp(bytecode.Jump, func(b *builder) { b.advance(b.instr(instrD)) }),
		forOp(bytecode.JumpIf, (*builder).jumpIfTruthy),
		forOp(bytecode.Not, func(b *builder) {
			b.result(b.boolean(ir.BelowEq, b.operand(instrB).tag, num(b, object.TagFalse)))
		}),
		forOp(bytecode.JumpEqK, (*builder).equalsConstant),
		forOp(bytecode.JumpEq, (*builder).equals),
		order(bytecode.JumpLt, a, other, ir.Lt, ir.FLt),
		order(bytecode.JumpLe, a, other, ir.Le, ir.FLe),
		order(bytecode.JumpLtK, a, k, ir.Lt, ir.FLt),
		order(bytecode.JumpLeK, a, k, ir.Le, ir.FLe),
		order(bytecode.JumpGtK, k, a, ir.Lt, ir.FLt),
		order(bytecode.JumpGeK, k, a, ir.Le, ir.FLe),
	}
}

func (b *builder) boolean(cond ir.Cond, x, y word) value {
	return value{b.int(0), b.choose(cond, x, y, num(b, object.TagTrue), num(b, object.TagFalse))}
}

// outcomes is where a conditional jump goes on once its condition is known.
type outcomes struct{ holds, fails *label }

// branching builds test, whose paths must end at the outcomes, and then those.
func (b *builder) branching(test func(o outcomes)) {
	o := outcomes{b.newLabel(), b.newLabel()}
	test(o)
	b.bind(o.fails)
	b.conclude(false)
	b.bind(o.holds)
	b.conclude(true)
}

// conclude ends a conditional jump. Each way has its own dispatch, which the CPU predicts apart.
func (b *builder) conclude(holds bool) {
	jumpsIfFalse, jumpsIfTrue := b.taken, b.notTaken
	if holds {
		jumpsIfFalse, jumpsIfTrue = jumpsIfTrue, jumpsIfFalse
	}
	b.when(ir.Eq, b.instr(instrC), b.int(0), jumpsIfFalse)
	jumpsIfTrue()
}

// concludeBy is decide for the commonest cases, which get their own copies of the outcomes.
func (b *builder) concludeBy(cond ir.Cond, x, y word) {
	b.when(cond, x, y, func() { b.conclude(true) })
	b.conclude(false)
}

func (b *builder) taken() {
	b.saw(feedback.Taken)
	b.advance(b.instr(instrD))
}

func (b *builder) notTaken() {
	b.saw(feedback.NotTaken)
	b.next()
}

// decide ends a path by whether cond holds of x and y.
func (b *builder) decide(o outcomes, cond ir.Cond, x, y word) {
	b.jumpIf(cond, x, y, o.holds)
	b.jump(o.fails)
}

func (b *builder) jumpIfTruthy() {
	b.concludeBy(ir.Above, b.operand(instrA).tag, num(b, object.TagFalse))
}

// numberKind returns 0 for the tag of an integer, 1 for that of a float, and more for any other.
func (b *builder) numberKind(tag word) word { return b.plus(tag, -int64(object.TagInt)) }

func (b *builder) float(bits word) word { return b.op(ir.BitsToFloat, bits) }

// asFloat returns the number v as a float.
func (b *builder) asFloat(v value) word {
	done := b.newLabel()
	b.when(ir.Eq, v.tag, num(b, object.TagInt), func() { b.jump(done, b.op(ir.IntToFloat, v.bits)) })
	return b.bind(done, b.float(v.bits))[0]
}

// asExactFloat is asFloat for a comparison, which must not round.
func (b *builder) asExactFloat(v value) word {
	const exact = 1 << 53
	b.when(ir.Eq, v.tag, num(b, object.TagInt), func() { b.need(ir.BelowEq, b.plus(v.bits, exact), b.int(2*exact)) })
	return b.asFloat(v)
}

func (b *builder) equalsConstant() {
	b.branching(func(o outcomes) {
		x, k := b.operand(instrA), b.constant()
		b.sawTag(x.tag) // that of the constant came with the first outcome
		b.equalValues(o, x, k, true)
	})
}

func (b *builder) equals() {
	b.branching(func(o outcomes) {
		x, y := b.operand(instrA), b.operand(instrB)
		b.sawTag(x.tag)
		b.sawTag(y.tag)
		b.equalValues(o, x, y, false)
	})
}

// equalValues decides x == y. A constant y is no table and no userdata.
func (b *builder) equalValues(o outcomes, x, y value, isConstant bool) {
	userdata := num(b, object.TagUserdata)
	b.when(ir.Eq, x.tag, y.tag, func() {
		if !isConstant {
			b.when(ir.BelowEq, x.tag, num(b, object.TagInt), func() { b.concludeBy(ir.Eq, x.bits, y.bits) })
		}
		b.when(ir.Eq, x.tag, num(b, object.TagString), func() {
			b.when(ir.Ne, b.load(x.bits, stringWord), b.load(y.bits, stringWord), func() { b.conclude(false) })
			b.compareStrings(x.bits, y.bits, o.holds, o.fails)
		})
		b.rarely(ir.Eq, x.tag, num(b, object.TagFloat), func() { b.decide(o, ir.FEq, b.float(x.bits), b.float(y.bits)) })
		if !isConstant {
			b.when(ir.Eq, x.tag, num(b, object.TagTable), func() { b.equalTables(o, x.bits, y.bits) })
			b.need(ir.Ne, x.tag, userdata)
		}
		b.decide(o, ir.Eq, x.bits, y.bits)
	})
	b.rarely(ir.BelowEq, b.or(b.numberKind(x.tag), b.numberKind(y.tag)), b.int(1), func() {
		b.decide(o, ir.FEq, b.asExactFloat(x), b.asExactFloat(y))
	})
	// A view may equal a value of another type.
	b.rarely(ir.Eq, x.tag, userdata, func() { b.need(ir.BelowEq, y.tag, num(b, object.TagTrue)) })
	if !isConstant {
		b.rarely(ir.Eq, y.tag, userdata, func() { b.need(ir.BelowEq, x.tag, num(b, object.TagTrue)) })
	}
	b.jump(o.fails)
}

func (b *builder) equalTables(o outcomes, x, y word) {
	metas := [...]word{b.load(x, tableMeta), b.load(y, tableMeta)}
	b.when(ir.Eq, b.or(metas[0], metas[1]), b.int(0), func() { b.decide(o, ir.Eq, x, y) })
	b.saw(feedback.Absent)
	b.jumpIf(ir.Eq, x, y, o.holds)
	b.failingTo(func() { b.byMetamethod(object.EventEq, b.typed(object.TagTable, x), b.typed(object.TagTable, y)) }, func() {
		for _, meta := range metas {
			b.needNoMetamethod(meta, object.EventEq)
		}
		b.jump(o.fails)
	})
}

// order builds x < y or x <= y.
func (b *builder) order(e object.Event, x, y value, ints, floats ir.Cond) {
	b.branching(func(o outcomes) {
		both := func(tag object.Tag, body func()) {
			b.when(ir.Eq, x.tag, num(b, tag), func() { b.when(ir.Eq, y.tag, num(b, tag), body) })
		}
		both(object.TagInt, func() {
			b.saw(feedback.IntInt)
			b.concludeBy(ints, x.bits, y.bits)
		})
		both(object.TagFloat, func() {
			b.saw(feedback.FloatFloat)
			b.decide(o, floats, b.float(x.bits), b.float(y.bits))
		})
		b.when(ir.BelowEq, b.or(b.numberKind(x.tag), b.numberKind(y.tag)), b.int(1), func() {
			b.sawNumbers(x.tag, y.tag)
			b.decide(o, floats, b.asExactFloat(x), b.asExactFloat(y))
		})
		b.rarely(ir.Ne, x.tag, num(b, object.TagString), func() { b.byMetamethod(e, x, y) })
		b.need(ir.Eq, y.tag, num(b, object.TagString))
		b.saw(feedback.Strings)
		b.decide(o, ints, b.stringOrder(x.bits, y.bits), b.int(0))
	})
}

// sawNumbers needs the feedback for operands with the tags x and y, which are those of numbers.
func (b *builder) sawNumbers(x, y word) {
	b.need(ir.BitSet, b.instr(instrSeen), b.plus(b.add(b.add(x, x), y), -3*int64(object.TagInt)))
}
