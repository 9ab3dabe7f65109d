package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has what all handlers use: the pinned registers, the operands of the instruction,
// its feedback, and the ways to end it.

func (b *builder) state() word { return b.f.Context() } // a State starts with its context
func (b *builder) fuel() word  { return b.f.Pin(ir.PinFuel) }
func (b *builder) frame() word { return b.f.Pin(ir.PinFrame) }
func (b *builder) pc() word    { return b.f.Pin(ir.PinPC) }

func (b *builder) setPin(p ir.Pin, x, y word) { b.emit(ir.SetPin, ir.Void, int64(p), x, y) }

// get and set are for the members of the State.
func (b *builder) get(m member) word    { return b.load(b.state(), m) }
func (b *builder) set(m member, v word) { b.store(b.state(), m, v) }

// instr returns a member of the instruction.
func (b *builder) instr(m member) word { return b.load(b.pc(), m) }

// global returns a member of the process's globals.
func (b *builder) global(m member) word { return b.load(b.f.Pin(ir.PinTable), m) }

// signedD returns D with its sign.
func (b *builder) signedD() word { return b.op(ir.Sar, b.instr(instrOperands), b.int(32)) }

// A value is a Lua value.
type value struct{ bits, tag word }

func (b *builder) typed(tag object.Tag, bits word) value { return value{bits, num(b, tag)} }
func (b *builder) nilValue() value                       { return b.typed(object.TagNil, b.int(0)) }

func (b *builder) read(p place) value {
	tag := b.loadAt(p, valueTag)
	return value{b.loadAt(p, valueBits), tag}
}

// write moves words, not a whole value: a wide load would wait for the stores of its halves.
func (b *builder) write(p place, v value) {
	b.storeAt(p, valueBits, v.bits)
	b.storeAt(p, valueTag, v.tag)
}

// bytesOf returns the size of n values.
func (b *builder) bytesOf(n word) word { return b.shl(n, valueShift) }

// nth returns the place of the value that is n after the one at p.
func nth(p place, n int64) place { return p.plus(n * abi.ValueSize) }

// registers returns the place of register 0 in a frame.
func registers(frame word) place { return place{base: frame, offset: frameBias + object.FrameHeader} }

// reg returns the place of the register that an operand of the instruction names.
func (b *builder) reg(operand member) place {
	return b.indexed(registers(b.frame()), b.bytesOf(b.instr(operand)))
}

func (b *builder) operand(m member) value { return b.read(b.reg(m)) }

// constant returns the constant operand of a LoadK, of arithmetic or of a comparison.
func (b *builder) constant() value { return value{b.instr(instrWord), b.instr(instrAux)} }

// expect returns the payload of the value at p, which must have the tag.
func (b *builder) expect(p place, tag object.Tag) word {
	b.need(ir.Eq, b.loadAt(p, valueTag), num(b, tag))
	return b.loadAt(p, valueBits)
}

func (b *builder) proto() word { return b.load(b.load(b.frame(), frameClosure), closureProto) }

// upvalue returns the box of the running closure that has the given index.
func (b *builder) upvalue(index word) word {
	return b.loadAt(place{b.load(b.frame(), frameClosure), b.shl(index, 3), int64(object.ClosureBoxes)}, pointer)
}

func (b *builder) transfer() place { return at(b.get(ctxTransfer)) }

// copyValues copies the given bytes of values, first to last.
func (b *builder) copyValues(to, from place, bytes word) {
	to, from = b.flat(to), b.flat(from)
	b.upTo(b.int(0), bytes, abi.ValueSize, func(i word) { b.write(b.indexed(to, i), b.read(b.indexed(from, i))) })
}

// copyPadded fills the wanted bytes at to from the given bytes at from, and with nil past those.
func (b *builder) copyPadded(to, from place, wanted, given word) {
	to, padded := b.flat(to), b.newLabel()
	b.rarely(ir.Below, given, wanted, func() {
		b.upTo(given, wanted, abi.ValueSize, func(i word) { b.write(b.indexed(to, i), b.nilValue()) })
		b.jump(padded, given)
	})
	b.copyValues(to, from, b.bind(padded, wanted)[0])
}

// flat returns p without an index, so that a loop can give it one.
func (b *builder) flat(p place) place {
	if p.index != nil {
		p.base, p.index = b.add(p.base, p.index), nil
	}
	return p
}

// Handlers add no feedback. They test that the instruction has what they would add, and
// otherwise leave it to Go. That happens a few times for each instruction at most.

// saw needs the instruction to have seen all of s.
func (b *builder) saw(s feedback.Seen) {
	if s&(s-1) == 0 {
		b.need(ir.AnyBits, b.instr(instrSeen), num(b, s))
	} else {
		b.sawAll(num(b, s))
	}
}

func (b *builder) sawAll(s word) { b.need(ir.NoBits, b.op(ir.Not, b.instr(instrSeen)), s) }

func (b *builder) sawTag(tag word) {
	if tag.IsConst() {
		b.saw(object.Tag(tag.Aux).Seen())
	} else {
		b.need(ir.BitSet, b.instr(instrSeenTags), tag)
	}
}

// sawCount needs the instruction at pc to have made n open values or results.
func (b *builder) sawCount(pc, n word) {
	count := b.load(pc, instrAux)
	b.rarely(ir.Ne, count, b.plus(n, 1), func() { b.need(ir.Eq, count, num(b, feedback.ManyCounts)) })
}

// dispatch runs the instruction at PC.
func (b *builder) dispatch() { b.emit(ir.Dispatch, ir.Void, 0, b.instr(instrOp)) }

// goTo has another handler go on.
func (b *builder) goTo(h handlerID) { b.emit(ir.Dispatch, ir.Void, 0, num(b, h)) }

func (b *builder) advance(bytes word) {
	b.setPin(ir.PinPC, b.pc(), bytes)
	b.dispatch()
}

// next ends the instruction.
func (b *builder) next() { b.advance(num(b, object.InstrSize)) }

// result ends the instruction with v in R[A].
func (b *builder) result(v value) {
	b.write(b.reg(instrA), v)
	b.next()
}

// loaded is result for an instruction whose feedback has the tag of its result.
func (b *builder) loaded(v value) {
	b.sawTag(v.tag)
	b.result(v)
}

// savePC must come before anything else can look at the frame.
func (b *builder) savePC() { b.store(b.frame(), framePC, b.pc()) }

// leave jumps to a stub, or to optimized code, with the registers of a call.
func (b *builder) leave(to, callee, count word) { b.emit(ir.TailCall, ir.Void, 0, to, callee, count) }

// step takes the step of a call or a back edge, for which needFuel has been passed.
func (b *builder) step() { b.emit(ir.Charge, ir.Void, 1) }

// needFuel leaves a step to Go if that is to be a safepoint or a sample.
func (b *builder) needFuel() { b.need(ir.Gt, b.fuel(), b.get(stateSamplePoint)) }

// spendCycles counts time that takes no steps. Go gets a turn when there has been much of it.
func (b *builder) spendCycles(n word) {
	left := b.sub(b.get(ctxCycles), n)
	b.set(ctxCycles, left)
	b.need(ir.Ge, left, b.int(0))
}

func (b *builder) needNoFlags(obj word, flags int64) {
	b.need(ir.NoBits, b.load(obj, objectFlags), b.int(flags))
}

// reserve returns the address of size free bytes, and the end to pass to claim. Until then they
// may be written, and the handler may still fail.
func (b *builder) reserve(size word) (start, end word) {
	start = b.get(ctxFreeNext)
	end = b.add(start, size)
	b.need(ir.BelowEq, end, b.get(ctxFreeEnd))
	return start, end
}

func (b *builder) claim(end word) { b.set(ctxFreeNext, end) }

// allocate returns size bytes, at most heap.MaxSmall.
func (b *builder) allocate(size word) word {
	start, end := b.reserve(size)
	b.claim(end)
	return start
}
