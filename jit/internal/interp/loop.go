package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func loopHandlers() []handler {
	return []handler{
		forOp(bytecode.Loop, func(b *builder) {
			b.sawAtBackEdge(feedback.Ran)
			b.backEdge(func() {})
		}),
		forOp(bytecode.ForLoop, (*builder).forLoop),
		forOp(bytecode.ForPrep, (*builder).forPrep),
		forOp(bytecode.ForIn, (*builder).forIn),
		forOp(bytecode.ForInPrep, (*builder).forInPrep),
	}
}

// instrCycles is the estimated time of an instruction.
const instrCycles = 8

// sawAtBackEdge is saw, but also leaves the entry of a nest to Go.
func (b *builder) sawAtBackEdge(s feedback.Seen) {
	b.need(ir.Eq, b.op(ir.And, b.instr(instrSeen), num(b, s|feedback.NestEntry)), num(b, s))
}

// backEdge ends a Loop or a ForLoop that goes round again. update sets the loop's variables.
func (b *builder) backEdge(update func()) {
	b.needFuel()
	distance := b.signedD()
	b.rarely(ir.Lt, distance, b.int(-object.LongFunction*int64(object.InstrSize)), func() {
		b.spendCycles(b.op(ir.Div, distance, b.int(-int64(object.InstrSize)/instrCycles)))
	})
	update()
	b.step()
	b.advance(distance)
}

func (b *builder) forPrep() {
	r := b.reg(instrA)
	floats, enter, skip, clipped := b.coldLabel(), b.newLabel(), b.newLabel(), b.newLabel()
	b.jumpIf(ir.Ne, b.read(r).tag, num(b, object.TagInt), floats)
	b.jumpIf(ir.Ne, b.read(nth(r, 2)).tag, num(b, object.TagInt), floats)
	start, step := b.read(r).bits, b.read(nth(r, 2)).bits
	b.rarely(ir.Ne, b.read(nth(r, 1)).tag, num(b, object.TagInt), func() {
		b.saw(feedback.IntFloat | object.TagInt.Seen())
		b.jump(clipped, b.wholeNumber(b.float(b.expect(nth(r, 1), object.TagFloat))))
	})
	b.saw(feedback.IntInt | object.TagInt.Seen())
	limit := b.bind(clipped, b.read(nth(r, 1)).bits)[0]
	b.when(ir.Eq, step, b.int(1), func() {
		b.jumpIf(ir.Gt, start, limit, skip)
		b.jump(enter, limit)
	})
	b.need(ir.Ne, step, b.int(0))
	b.when(ir.Gt, step, b.int(0), func() { b.jumpIf(ir.Gt, start, limit, skip) })
	b.when(ir.Lt, step, b.int(0), func() { b.jumpIf(ir.Lt, start, limit, skip) })
	b.jumpIf(ir.Eq, step, b.int(-1), enter, limit)
	// The limit becomes the exact last value. The span has the sign of the step, unless it overflowed.
	span := b.sub(limit, start)
	b.jumpIf(ir.Eq, span, b.int(0), enter, limit)
	b.need(ir.Ge, b.op(ir.Xor, span, step), b.int(0))
	last := b.bind(enter, b.sub(limit, b.op(ir.Rem, span, step)))[0]
	b.saw(feedback.NotTaken)
	b.write(nth(r, 1), b.typed(object.TagInt, last))
	b.write(nth(r, 3), b.typed(object.TagInt, start))
	b.next()

	b.bind(floats)
	b.prepareFloats(r, skip)
	b.bind(skip)
	b.taken()
}

// prepareFloats starts a loop over floats that counts up.
func (b *builder) prepareFloats(r place, skip *label) {
	first, last, by := b.read(r), b.read(nth(r, 1)), b.read(nth(r, 2))
	b.need(ir.BelowEq, b.or(b.or(b.numberKind(first.tag), b.numberKind(last.tag)), b.numberKind(by.tag)), b.int(1))
	b.sawNumbers(first.tag, last.tag)
	b.sawTag(by.tag)
	start, limit, step := b.asFloat(first), b.asFloat(last), b.asFloat(by)
	b.need(ir.FLt, b.f.ConstFloat(0), step)
	// The versions of Lua differ on NaN, and on a start that a step back and forth would round.
	b.when(ir.Ne, b.instr(instrB), b.int(0), func() {
		b.need(ir.FEq, limit, limit)
		b.need(ir.Eq, b.op(ir.FloatBits, b.op(ir.FAdd, b.op(ir.FSub, start, step), step)), b.op(ir.FloatBits, start))
		b.need(ir.FEq, start, start)
	})
	b.jumpIf(ir.FLt, limit, start, skip)
	b.saw(feedback.NotTaken)
	for i, f := range [...]word{start, limit, step, start} {
		b.write(nth(r, int64(i)), b.floatValue(f))
	}
	b.next()
}

func (b *builder) forLoop() {
	r := b.reg(instrA)
	b.when(ir.Eq, b.read(nth(r, 2)).tag, num(b, object.TagInt), func() {
		b.sawAtBackEdge(feedback.IntInt)
		i := b.read(r).bits
		b.when(ir.Ne, i, b.read(nth(r, 1)).bits, func() {
			b.backEdge(func() {
				next := b.add(i, b.read(nth(r, 2)).bits)
				b.storeAt(r, valueBits, next)
				b.write(nth(r, 3), b.typed(object.TagInt, next))
			})
		})
		b.next()
	})
	b.sawAtBackEdge(feedback.FloatFloat)
	limit, step := b.float(b.read(nth(r, 1)).bits), b.float(b.read(nth(r, 2)).bits)
	next, again := b.op(ir.FAdd, b.float(b.read(r).bits), step), b.newLabel()
	b.when(ir.FLt, b.f.ConstFloat(0), step, func() {
		b.jumpIf(ir.FLe, next, limit, again)
		b.next()
	})
	b.when(ir.FNotLe, limit, next, b.next)
	b.bind(again)
	b.backEdge(func() {
		b.write(r, b.floatValue(next))
		b.write(nth(r, 3), b.floatValue(next))
	})
}

// The registers of a generic for, from R[A] on.
const (
	iterator = iota
	invariant
	control
	closing
	cursor
	firstVariable
)

func (b *builder) forInPrep() {
	r := b.reg(instrA)
	b.need(b.isNil(b.read(nth(r, closing)).tag))
	b.sawTag(num(b, object.TagNil))
	start := b.choose(ir.Eq, b.read(nth(r, control)).tag, num(b, object.TagNil), b.int(0), num(b, object.NoCursor))
	b.write(nth(r, cursor), b.typed(object.TagInt, start))
	b.next()
}

// forIn runs the iterators of ipairs and pairs in place, for the step that their call would take.
func (b *builder) forIn() {
	r := b.reg(instrA)
	fn, byCall := b.expect(r, object.TagFunction), b.newLabel()
	b.when(ir.Eq, fn, b.global(globalNextItem), func() {
		t, i := b.expect(nth(r, invariant), object.TagTable), b.expect(nth(r, control), object.TagInt)
		b.saw(feedback.ByIndex)
		meta := b.load(t, tableMeta)
		b.rarely(ir.Ne, meta, b.int(0), func() { b.saw(feedback.WithMeta) })
		length, ended := b.load(t, tableLen), b.newLabel()
		b.when(ir.Below, i, length, func() {
			b.sawItems(t)
			v := b.item(t, i)
			b.jumpIf(ir.Eq, v.tag, num(b, object.TagNil), ended)
			b.iterate(r, b.typed(object.TagInt, b.plus(i, 1)), v, func() {})
		})
		b.need(ir.Eq, i, length) // the next key is never in the hash part
		b.bind(ended)
		b.needNoMetamethod(meta, object.EventIndex)
		b.endIteration()
	})
	b.when(ir.Eq, fn, b.global(globalNextPair), func() {
		t, from := b.expect(nth(r, invariant), object.TagTable), b.read(nth(r, cursor)).bits
		b.jumpIf(ir.Eq, from, num(b, object.NoCursor), byCall)
		b.traverse(t, from, func(part object.Cursor, key, v value, after word) {
			if part == 0 {
				b.saw(feedback.NextArray)
				b.rarely(ir.Ne, after, b.plus(from, 1), func() { b.saw(feedback.NextOther) })
			} else {
				b.saw(feedback.NextOther)
			}
			b.iterate(r, key, v, func() { b.storeAt(nth(r, cursor), valueBits, after) })
		})
		b.saw(feedback.NextOther)
		b.endIteration()
	})
	b.bind(byCall)
	b.saw(feedback.ByCall)
	b.need(ir.Ne, b.read(nth(r, invariant)).tag, num(b, object.TagUserdata)) // its class is feedback too
	b.sawCallee(fn)
	args := b.transfer()
	b.write(args, b.read(nth(r, invariant)))
	b.write(nth(args, 1), b.read(nth(r, control)))
	b.call(fn, b.int(2))
}

// iterate ends a ForIn whose iterator, which ran in place, has found a pair.
func (b *builder) iterate(r place, key, v value, update func()) {
	b.saw(feedback.NotTaken)
	b.sawTag(v.tag)
	variables := b.instr(instrC)
	b.need(ir.BelowEq, b.plus(variables, -1), b.int(1))
	update()
	b.step()
	b.write(nth(r, control), key)
	b.write(nth(r, firstVariable), key)
	b.when(ir.Eq, variables, b.int(2), func() { b.write(nth(r, firstVariable+1), v) })
	b.next()
}

func (b *builder) endIteration() {
	b.saw(feedback.Taken)
	b.step()
	b.advance(b.instr(instrD))
}

// receiveIteration ends a ForIn whose iterator has returned n results, of which first is the first.
func (b *builder) receiveIteration(results place, n word, first value) {
	r := b.reg(instrA)
	forget := func() { b.write(nth(r, cursor), b.typed(object.TagInt, num(b, object.NoCursor))) }
	b.when(ir.Eq, first.tag, num(b, object.TagNil), func() {
		forget()
		b.taken()
	})
	b.saw(feedback.NotTaken)
	b.sawTag(b.choose(ir.Above, n, b.int(1), b.read(results.plus(abi.ValueSize)).tag, num(b, object.TagNil)))
	forget()
	b.write(nth(r, control), first)
	b.copyPadded(nth(r, firstVariable), results, b.bytesOf(b.instr(instrC)), b.bytesOf(n))
	b.next()
}
