package interp

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func constructorHandlers() []handler {
	return []handler{
		forOp(bytecode.NewTable, (*builder).newTable),
		forOp(bytecode.Closure, (*builder).newClosure),
		forOp(bytecode.SetList, func(b *builder) { b.setList(b.int(0)) }),
		forOp(bytecode.SetListOpen, func(b *builder) { b.setList(b.get(stateOpen)) }),
	}
}

// newTable follows the plan that the slow path has left in the instruction.
func (b *builder) newTable() {
	plan := b.instr(instrWord)
	shape := b.mask(plan, math.MaxUint16)
	b.need(ir.Ne, shape, num(b, object.NoShape))
	fields, items := b.mask(b.shr(plan, vm.PlanFields), math.MaxUint8), b.mask(b.shr(plan, vm.PlanItems), math.MaxUint8)
	below := b.add(b.bytesOf(fields), b.choose(ir.Eq, items, b.int(0), items, b.tagBytes(items)))
	inline := b.add(below, b.shl(items, 3))
	t, end := b.reserve(b.plus(inline, int64(object.TableSize)))
	slots := b.plus(t, int64(object.TableSize))
	array := b.add(slots, below)
	// A plan starts with the shape and the room for slots, as they follow the table's header.
	head := b.shl(b.mask(plan, 1<<vm.PlanItems-1), 32)
	b.store(t, objectHeader, b.or(b.or(head, b.shl(inline, 8*objectSmall.offset-3)), num(b, object.TagTable)))
	b.store(t, tableMeta, b.int(0))
	b.store(t, tableSlots, slots)
	b.store(t, tableArray, array)
	b.store(t, tableLen.part(0, 8), b.shl(items, 8*(tableLimit.offset-tableLen.offset)))
	b.store(t, tableHash, b.int(0))

	n := b.instr(instrC)
	b.when(ir.Ne, n, b.int(0), func() {
		first := b.address(b.reg(instrB))
		last := b.add(first, b.bytesOf(n))
		again, v := b.loop(first, b.op(ir.Sar, plan, b.int(vm.PlanPositional)), slots, b.load(b.shapeOf(shape), shapeFields))
		from, positional, slot, field := v[0], v[1], v[2], v[3]
		item, stored := b.read(at(from)), b.newLabel()
		b.when(ir.NoBits, positional, b.int(1), func() {
			f := b.load(field, pointer)
			b.admit(item, b.acquire(f, fieldUnguarded), func() word { return f })
			b.write(at(slot), item)
			b.jump(stored, b.plus(slot, abi.ValueSize), b.plus(field, 8))
		})
		b.need(ir.Ne, item.tag, num(b, object.TagNil))
		b.pushItem(t, b.load(t, tableLen), item)
		rest, next := b.bind(stored, slot, field), b.plus(from, abi.ValueSize)
		b.jumpIf(ir.Below, next, last, again, next, b.op(ir.Sar, positional, b.int(1)), rest[0], rest[1])
	})
	b.claim(end)
	b.result(b.typed(object.TagTable, t))
}

// setList appends the listed values, and then the given number of open ones.
func (b *builder) setList(open word) {
	t, listed := b.expect(b.reg(instrA), object.TagTable), b.instr(instrC)
	n := b.add(listed, open)
	b.when(ir.Eq, n, b.int(0), b.next)
	b.barrier(t)
	b.needNoFlags(t, object.LengthGuarded)
	b.need(ir.Eq, b.load(t, tableHash), b.int(0))
	length := b.load(t, tableLen)
	b.need(ir.Eq, b.plus(length, 1), b.instr(instrD))
	end := b.add(length, n)
	b.need(ir.BelowEq, end, b.int(maxNewItems))
	lastListed, lastOpen := b.indexed(b.reg(instrB), b.bytesOf(listed)), b.indexed(b.transfer(), b.bytesOf(open))
	last := b.choose(ir.Eq, open, b.int(0), b.address(lastListed), b.address(lastOpen))
	b.when(ir.Eq, b.read(nth(at(last), -1)).tag, num(b, object.TagNil), func() {
		b.need(ir.Eq, n, b.int(1)) // as in {s:find(p)}, when there is no match
		b.next()
	})
	b.when(ir.Above, end, b.load(t, tableLimit), func() {
		// A list that is filled in several goes grows as it would by appending.
		again, size := b.loop(b.choose(ir.Eq, length, b.int(0), end, b.int(4)))
		b.when(ir.Below, size[0], end, func() { b.jump(again, b.add(size[0], size[0])) })
		b.resizeItems(t, length, size[0])
	})
	b.pushAll(t, b.reg(instrB), b.bytesOf(listed))
	b.pushAll(t, b.transfer(), b.bytesOf(open))
	b.next()
}

func (b *builder) newClosure() {
	proto := b.loadAt(place{b.load(b.proto(), protoProtos), b.shl(b.instr(instrD), 3), 0}, pointer)
	source := b.load(proto, protoSource)
	n := b.load(source, sourceUpvalues.length())
	c, end := b.reserve(b.plus(b.shl(n, 3), int64(object.ClosureBoxes)))
	b.claim(end)
	b.store(c, objectHeader, b.or(b.shl(n, 8*objectSmall.offset), num(b, object.TagFunction)))
	b.store(c, closureProto, proto)
	b.when(ir.Ne, n, b.int(0), func() {
		again, v := b.loop(b.plus(c, int64(object.ClosureBoxes)), b.load(source, sourceUpvalues))
		// Where the box comes from is hard to predict, so both addresses are computed.
		index := b.load(v[1], upvalueIndex)
		local := b.address(b.indexed(registers(b.frame()), b.bytesOf(index)))
		outer := b.address(place{b.load(b.frame(), frameClosure), b.shl(index, 3), int64(object.ClosureBoxes)})
		b.store(v[0], pointer, b.load(b.choose(ir.Ne, b.load(v[1], upvalueInParent), b.int(0), local, outer), pointer))
		next := b.plus(v[0], 8)
		b.jumpIf(ir.Below, next, end, again, next, b.plus(v[1], upvalueSize))
	})
	b.result(b.typed(object.TagFunction, c))
}
