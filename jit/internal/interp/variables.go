package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func variableHandlers() []handler {
	return []handler{
		forOp(bytecode.Move, (*builder).move),
		forOp(bytecode.LoadK, func(b *builder) { b.result(b.constant()) }),
		forOp(bytecode.LoadNil, (*builder).loadNil),
		forOp(bytecode.GetUpval, func(b *builder) { b.loaded(b.read(inBox(b.upvalue(b.instr(instrB))))) }),
		forOp(bytecode.GetBox, func(b *builder) { b.loaded(b.read(inBox(b.operand(instrB).bits))) }),
		forOp(bytecode.SetUpval, func(b *builder) { b.setBox(b.upvalue(b.instr(instrB))) }),
		forOp(bytecode.SetBox, func(b *builder) { b.setBox(b.operand(instrB).bits) }),
		forOp(bytecode.NewBox, (*builder).newBox),
		forOp(bytecode.Tbc, (*builder).toBeClosed),
		forOp(bytecode.Close, (*builder).close),
		{remember, "remember", (*builder).remember},
		{slowPath, "slow path", func(b *builder) {
			b.savePC()
			b.leave(b.get(stubInterpret), b.int(0), b.int(0))
		}},
	}
}

func inBox(box word) place { return place{base: box, offset: boxValue} }

// move does a run of Moves, as before a call, in a loop. That is faster than a dispatch for each.
func (b *builder) move() {
	again, _ := b.loop()
	b.write(b.reg(instrA), b.operand(instrB))
	b.setPin(ir.PinPC, b.pc(), num(b, object.InstrSize))
	op := b.instr(instrOp)
	b.jumpIf(ir.Eq, op, num(b, bytecode.Move), again)
	b.emit(ir.Dispatch, ir.Void, 0, op)
}

func (b *builder) loadNil() {
	first := b.flat(b.reg(instrA))
	b.upTo(b.int(0), b.bytesOf(b.instr(instrB)), abi.ValueSize, func(i word) { b.write(b.indexed(first, i), b.nilValue()) })
	b.next()
}

func (b *builder) setBox(box word) {
	b.barrier(box)
	b.write(inBox(box), b.operand(instrA))
	b.next()
}

func (b *builder) newBox() {
	box := b.allocate(b.int(boxSize))
	b.store(box, objectHeader, num(b, object.TagBox))
	b.write(inBox(box), b.operand(instrB))
	b.result(b.typed(object.TagBox, box))
}

// close does the Close that ends nearly every generic for, which has nothing to close.
// closeHandler returns the __close of the table in R[A], which must be a function.
func (b *builder) closeHandler() value {
	meta := b.load(b.expect(b.reg(instrA), object.TagTable), tableMeta)
	b.sawTag(num(b, object.TagTable))
	b.need(ir.Ne, meta, b.int(0))
	return b.typed(object.TagFunction, b.expect(b.metamethod(meta, object.EventClose), object.TagFunction))
}

func (b *builder) toBeClosed() {
	b.closeHandler()
	b.next()
}

func (b *builder) close() {
	b.when(ir.Eq, b.operand(instrA).tag, num(b, object.TagNil), func() {
		b.sawTag(num(b, object.TagNil))
		b.next()
	})
	b.need(ir.NoBits, b.instr(instrD), b.int(bytecode.OpenArgs))
	handler, args := b.closeHandler(), b.transfer()
	b.write(args, b.operand(instrA))
	b.write(nth(args, 1), b.nilValue())
	b.write(b.reg(instrA), b.nilValue())
	b.call(handler.bits, b.sub(b.int(2), b.instr(instrB)))
}
