package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// deliver has Go give n results to the frame at PinFrame.
func (b *builder) deliver(n word) { b.leave(b.get(stubDeliver), b.int(0), n) }

func (b *builder) returnInstr() {
	b.saw(feedback.Ran)
	other := b.newLabel()
	b.jumpIf(ir.Ne, b.instr(instrD), b.int(0), other)
	caller := b.add(b.frame(), b.load(b.frame(), frameSize))
	b.jumpIf(ir.Ne, b.load(caller, frameReturn), b.get(stubReturn), other)
	call := b.load(caller, framePC)
	b.jumpIf(ir.Eq, call, b.int(0), other)
	b.jumpIf(ir.Ne, b.load(call, instrOp), num(b, bytecode.Call), other)
	wanted, n := b.load(call, instrC), b.instr(instrB)
	b.jumpIf(ir.Above, wanted, n, other)
	resume := func() {
		b.setPin(ir.PinFrame, caller, b.int(0))
		b.setPin(ir.PinPC, call, num(b, object.InstrSize))
		b.dispatch()
	}
	b.when(ir.Ne, wanted, b.int(0), func() {
		results := b.reg(instrA)
		first := b.read(results)
		b.jumpIf(ir.BitClear, b.load(call, instrSeenTags), first.tag, other)
		to := b.indexed(registers(caller), b.bytesOf(b.load(call, instrA)))
		b.write(to, first)
		b.rarely(ir.Ne, wanted, b.int(1), func() { b.copyValues(nth(to, 1), nth(results, 1), b.bytesOf(b.plus(wanted, -1))) })
		resume()
	})
	b.when(ir.NoBits, b.load(call, instrD), b.int(bytecode.OpenResults), resume)

	b.bind(other)
	b.rarely(ir.AnyBits, b.instr(instrD), b.int(object.LongReturn), func() {
		b.spendCycles(b.op(ir.Mul, b.load(b.proto(), protoInstrs.length()), b.int(instrCycles)))
	})
	b.returnPrepared(b.gather(b.reg(instrA), b.instr(instrB)))
}

// returnPrepared returns the n values in the transfer area from the running frame.
func (b *builder) returnPrepared(n word) {
	b.popFrame()
	b.returnTo(n)
}

// returnTo gives the n values in the transfer area to the frame at PinFrame, of any tier.
func (b *builder) returnTo(n word) {
	b.when(ir.Eq, b.load(b.frame(), frameReturn), b.get(stubReturn), func() {
		b.set(ctxCount, n)
		b.goTo(receive)
	})
	b.rarely(ir.Le, b.fuel(), b.get(ctxFuelFloor), func() { b.deliver(n) }) // an exact step is near
	b.rarely(ir.Eq, b.get(stateGenerated), b.int(0), func() { b.deliver(n) })
	b.enterNative()
	first := b.firstOf(b.transfer(), n)
	b.emit(ir.Pass, ir.Void, 0, first.bits)
	b.emit(ir.Pass, ir.Void, 1, first.tag)
	b.emit(ir.Return, ir.Void, 0, n)
}

// firstOf returns the first of n results, or nil.
func (b *builder) firstOf(results place, n word) value {
	return b.read(at(b.choose(ir.Eq, n, b.int(0), b.absent(), results.base)))
}

// receive gives the n values in the transfer area to the frame at PinFrame, which is not optimized.
func (b *builder) receive(n word) {
	b.failingTo(func() { b.deliver(n) }, func() {
		pc := b.load(b.frame(), framePC)
		b.rarely(ir.Eq, pc, b.int(0), func() {
			b.set(ctxCount, n)
			b.goTo(receiveBuiltin)
		})
		b.setPin(ir.PinPC, pc, b.int(0))
		results, op := b.transfer(), b.instr(instrOp)
		first := b.firstOf(results, n)
		b.when(ir.Eq, op, num(b, bytecode.Call), func() {
			b.sawCount(b.pc(), n)
			b.sawTag(first.tag)
			wanted := b.instr(instrC)
			b.when(ir.Eq, wanted, b.int(1), func() { b.result(first) })
			b.set(stateOpen, n)
			b.copyPadded(b.reg(instrA), results, b.bytesOf(wanted), b.bytesOf(n))
			b.next()
		})
		b.when(ir.Eq, op, num(b, bytecode.TailCall), func() {
			b.sawCount(b.pc(), n)
			b.sawTag(first.tag)
			b.set(ctxCount, n)
			b.goTo(returnPrepared)
		})
		b.when(ir.Eq, op, num(b, bytecode.ForIn), func() { b.receiveIteration(results, n, first) })
		b.rarely(ir.Eq, op, num(b, bytecode.Close), func() {
			b.set(stateOpen, n)
			b.next()
		})
		// The rest have called a metamethod.
		op = b.min(op, b.int(63))
		b.when(ir.BitSet, b.int(opsOf(bytecode.TableSet)), op, b.next)
		b.when(ir.BitSet, b.int(opsOf(bytecode.Comparison)), op, func() { b.concludeBy(ir.Above, first.tag, num(b, object.TagFalse)) })
		b.need(ir.BitSet, b.int(opsOf(bytecode.TableGet)|opsOf(bytecode.Arithmetic)), op)
		b.loaded(first)
	})
}

// waitingBuiltin returns the Intrinsic of the builtin whose frame is running. It needs that to be
// one that receiveBuiltin knows.
func (b *builder) waitingBuiltin() word {
	id := b.load(b.proto(), builtinIntrinsic)
	b.need(ir.BelowEq, b.plus(id, -int64(vm.IntrinsicPcall)), num(b, vm.IntrinsicCoroutineBottom-vm.IntrinsicPcall))
	return id
}

// receiveBuiltin is receive for the frame of a builtin, in place of its Continue.
func (b *builder) receiveBuiltin(n word) {
	b.failingTo(func() { b.deliver(n) }, func() {
		id, prepend := b.waitingBuiltin(), b.newLabel()
		b.need(ir.Below, n, b.int(maxValues))
		b.jumpIf(ir.BelowEq, id, num(b, vm.IntrinsicXpcall), prepend, num(b, object.TagTrue))
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineYield), func() { b.goTo(returnPrepared) })
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineWrapped), func() {
			b.need(ir.Ne, b.load(b.wrapped(b.load(b.frame(), frameClosure)), threadStatus), num(b, object.Failed))
			b.goTo(returnPrepared)
		})
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineBottom), func() { b.startOrFinish(n) })
		b.need(ir.Eq, id, num(b, vm.IntrinsicCoroutineResume))
		status := b.load(b.read(registers(b.frame())).bits, threadStatus)
		ok := b.bind(prepend, b.choose(ir.Eq, status, num(b, object.Failed), num(b, object.TagFalse), num(b, object.TagTrue)))[0]
		results := b.transfer()
		b.moveUp(results, b.bytesOf(n), b.int(abi.ValueSize))
		b.write(results, value{b.int(0), ok})
		b.set(ctxCount, b.plus(n, 1))
		b.goTo(returnPrepared)
	})
}

// opsOf returns a bit for each opcode of a kind that is below 63.
func opsOf(kind bytecode.Kind) (set int64) {
	for op := range min(bytecode.NumOps, 63) {
		if op.Kind() == kind {
			set |= 1 << op
		}
	}
	return set
}
