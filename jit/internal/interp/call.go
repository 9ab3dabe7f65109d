package interp

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A call from one interpreted function to another copies the arguments from frame to frame, and
// its return the results. Any other call or return goes by the transfer area, as package abi says:
//
//	Call, TailCall --> callOther or callObject --> callPrepared: a frame, or optimized code
//	       |
//	       +---------> an intrinsic --> callBuiltin: Go
//
//	Return --> returnPrepared --> optimized code, or receive, which ends the caller's instruction
//
// Once the values are in the transfer area, the instruction cannot be done again. What fails after
// that asks Go for the rest of the call, or of the return, as optimized code would.

func callHandlers() []handler {
	return []handler{
		forOp(bytecode.Call, (*builder).callInstr),
		forOp(bytecode.Return, (*builder).returnInstr),
		forOp(bytecode.TailCall, func(b *builder) {
			_, _, proto := b.callee()
			b.callByKind(proto)
		}),
		forOp(bytecode.VarArg, (*builder).varArg),
		{callOther, "call other", (*builder).callOther},
		{callObject, "call object", (*builder).callObject},
		{callBuiltin, "call builtin", (*builder).callBuiltin},
		{callPrepared, "call prepared", func(b *builder) { b.callPrepared(b.get(ctxCallee), b.get(ctxCount)) }},
		{returnPrepared, "return prepared", func(b *builder) { b.returnPrepared(b.get(ctxCount)) }},
		{receive, "receive", func(b *builder) { b.receive(b.get(ctxCount)) }},
		{runEntry, "run", func(b *builder) {
			b.setPin(ir.PinTable, b.get(stubHandlers), b.int(0))
			b.resume(b.load(b.frame(), framePC))
		}},
		{enterEntry, "enter", (*builder).enterEntry},
		{receiveEntry, "receive entry", (*builder).receiveEntry},
	}
}

// maxValues bounds the lists that handlers move. Go charges for the work on longer ones.
const maxValues = object.LongString / abi.ValueSize

func (b *builder) resume(pc word) {
	b.setPin(ir.PinPC, pc, b.int(0))
	b.dispatch()
}

// site returns the instruction's object.InlineCache.
func (b *builder) site() word {
	site := b.instr(instrCache)
	b.need(ir.Ne, site, b.int(0))
	return site
}

// sawTarget needs the feedback.Cache at an offset in the instruction's inline cache to have the
// object.Target of proto and via, or to be megamorphic, and counts the call. A count may be lost
// to another goroutine.
func (b *builder) sawTarget(cache int64, proto, via word) {
	site, done := b.site(), b.newLabel()
	again, v := b.loop(b.load(site, targetFirst.plus(cache)))
	c := v[0]
	b.when(ir.Ne, c, b.int(0), func() {
		b.when(ir.Eq, b.load(c, caseProto), proto, func() {
			b.when(ir.Eq, b.load(c, caseVia), via, func() {
				total := b.load(site, targetTotal.plus(cache))
				b.when(ir.Below, total, b.int(feedback.MaxCount), func() {
					b.store(site, targetTotal.plus(cache), b.plus(total, 1))
					b.store(c, caseCount, b.plus(b.load(c, caseCount), 1))
				})
				b.jump(done)
			})
		})
		b.jump(again, b.load(c, caseNext))
	})
	b.need(ir.Ne, b.load(site, targetMegamorphic.plus(cache)), b.int(0))
	b.bind(done)
}

func (b *builder) direct() word { return num(b, object.NoShape) }

// sawCallee is sawTarget for a call instruction. Once that is busy, one callee goes uncounted.
func (b *builder) sawCallee(proto word) {
	b.rarely(ir.Ne, proto, b.instr(instrWord), func() {
		site, done := b.site(), b.newLabel()
		b.when(ir.Ne, b.load(site, targetMegamorphic.plus(siteTargets)), b.int(0), func() {
			b.jumpIf(ir.Ne, b.instr(instrWord), b.int(0), done) // there is no more to learn
		})
		b.sawTarget(siteTargets, proto, b.direct())
		b.jumpIf(ir.Ne, b.instr(instrWord), b.int(0), done)
		b.jumpIf(ir.Below, b.load(site, targetTotal.plus(siteTargets)), b.get(stateBusyCalls), done)
		b.store(b.pc(), instrWord, proto)
		b.bind(done)
	})
}

// callee returns the place of R[A], the function in it, and the proto of that.
func (b *builder) callee() (r place, fn, proto word) {
	r = b.reg(instrA)
	b.rarely(ir.Ne, b.read(r).tag, num(b, object.TagFunction), func() { b.goTo(callObject) })
	fn = b.read(r).bits
	proto = b.load(fn, closureProto)
	b.sawCallee(proto)
	return r, fn, proto
}

// callByKind goes on with a Call or a TailCall that takes more than a new frame.
func (b *builder) callByKind(proto word) {
	b.when(ir.Ne, b.load(proto, protoIsBuiltin), b.int(0), func() {
		b.emit(ir.Dispatch, ir.Void, 0, b.plus(b.load(proto, builtinIntrinsic), int64(firstIntrinsic)))
	})
	b.goTo(callOther)
}

// needStack needs room for a frame of size bytes, and returns the PinFrame that it would have.
func (b *builder) needStack(size word) word {
	frame := b.sub(b.frame(), size)
	b.need(ir.AboveEq, b.plus(frame, frameBias), b.get(ctxStackLimit))
	return frame
}

// push makes the running frame the one that needStack returned, and takes the step of its call.
func (b *builder) push(frame, fn, sizeAndCount, tail word) {
	b.setPin(ir.PinFrame, frame, b.int(0))
	b.step()
	b.store(b.frame(), frameReturn, b.get(stubReturn))
	b.store(b.frame(), frameClosure, fn)
	b.store(b.frame(), frameSizeAndCount, sizeAndCount)
	b.store(b.frame(), frameTailAndState, tail)
}

func (b *builder) callInstr() {
	r, fn, proto := b.callee()
	other := b.newLabel()
	b.jumpIf(ir.Ne, b.load(proto, protoEntry), b.get(stubEnter), other)
	b.jumpIf(ir.Eq, b.load(proto, protoIsPlain), b.int(0), other)
	b.jumpIf(ir.AnyBits, b.instr(instrD), b.int(bytecode.OpenArgs), other)
	b.needFuel()
	size := b.load(proto, protoFrameSize)
	frame := b.needStack(size)
	b.savePC()
	args := b.flat(nth(r, 1))
	b.push(frame, fn, size, b.int(0))
	b.copyPadded(registers(b.frame()), args, b.bytesOf(b.load(proto, protoParams)), b.bytesOf(b.instr(instrB)))
	b.resume(b.load(proto, protoStart))

	b.bind(other)
	b.callByKind(proto)
}

// gather puts the n values at p in the transfer area, before the open values if the instruction has
// OpenArgs, and returns how many that makes. It is the last thing that may fail.
func (b *builder) gather(p place, n word) word {
	to, done := b.transfer(), b.newLabel()
	bytes := b.bytesOf(n)
	b.when(ir.NoBits, b.instr(instrD), b.int(bytecode.OpenArgs), func() {
		b.need(ir.BelowEq, n, b.int(maxValues))
		b.jump(done, n)
	})
	open := b.get(stateOpen)
	total := b.add(n, open)
	b.need(ir.BelowEq, total, b.int(maxValues))
	b.when(ir.Ne, n, b.int(0), func() { b.moveUp(to, b.bytesOf(open), bytes) })
	total = b.bind(done, total)[0]
	b.copyValues(to, p, bytes)
	return total
}

// moveUp moves the given bytes of values at p up by distance, last to first.
func (b *builder) moveUp(p place, bytes, distance word) {
	b.when(ir.Ne, bytes, b.int(0), func() {
		to := b.flat(b.indexed(p, distance))
		again, end := b.loop(bytes)
		i := b.plus(end[0], -abi.ValueSize)
		b.write(b.indexed(to, i), b.read(b.indexed(p, i)))
		b.jumpIf(ir.Ne, i, b.int(0), again, i)
	})
}

// callOther goes on with a Call or a TailCall of a Lua function.
func (b *builder) callOther() {
	r := b.reg(instrA)
	b.callLua(b.read(r).bits, b.gather(nth(r, 1), b.instr(instrB)))
}

// callObject goes on with a Call or a TailCall of a table whose __call is a Lua function.
func (b *builder) callObject() {
	r := b.reg(instrA)
	meta := b.load(b.expect(r, object.TagTable), tableMeta)
	b.need(ir.Ne, meta, b.int(0))
	fn := b.expect(b.metamethod(meta, object.EventCall), object.TagFunction)
	proto := b.load(fn, closureProto)
	b.need(ir.Eq, b.load(proto, protoIsBuiltin), b.int(0))
	b.sawTarget(siteTargets, proto, b.load(meta, tableShape))
	b.callLua(fn, b.gather(r, b.plus(b.instr(instrB), 1)))
}

func (b *builder) callLua(fn, n word) {
	done := b.newLabel()
	b.when(ir.Eq, b.instr(instrOp), num(b, bytecode.TailCall), func() {
		b.popFrame()
		b.jump(done, b.or(n, b.int(abi.TailCall)))
	})
	b.savePC()
	b.callPrepared(fn, b.bind(done, n)[0])
}

func (b *builder) popFrame() { b.setPin(ir.PinFrame, b.frame(), b.load(b.frame(), frameSize)) }

// callBuiltin has Go run the builtin of a Call or a TailCall. Even the second keeps its frame.
func (b *builder) callBuiltin() {
	r := b.reg(instrA)
	fn := b.read(r).bits
	builtin := b.load(fn, closureProto)
	b.when(ir.Ne, b.or(b.load(builtin, builtinIntrinsic), b.load(builtin, builtinLeaf)), b.int(0), func() { b.sawArguments(b.arguments()) })
	n := b.gather(nth(r, 1), b.instr(instrB))
	b.savePC()
	b.leave(b.get(stubCall), fn, n)
}

// call ends the handler with the call of fn, whose n arguments are in the transfer area.
func (b *builder) call(fn, n word) {
	b.savePC()
	b.set(ctxCallee, fn)
	b.set(ctxCount, n)
	b.goTo(callPrepared)
}

// callMetamethod ends the handler with a call, whose results receive will take.
func (b *builder) callMetamethod(handler value, args ...value) {
	b.need(ir.Eq, handler.tag, num(b, object.TagFunction))
	b.sawTarget(siteTargets, b.load(handler.bits, closureProto), b.direct())
	to := b.transfer()
	for i, arg := range args {
		b.write(nth(to, int64(i)), arg)
	}
	b.call(handler.bits, num(b, len(args)))
}

// callPrepared calls fn from the frame at PinFrame, which after a tail call may be of any tier.
func (b *builder) callPrepared(fn, count word) {
	entry := b.acquire(b.load(fn, closureProto), protoEntry)
	b.when(ir.Eq, entry, b.get(stubEnter), func() { b.enter(fn, count, func() {}) })
	b.rarely(ir.Eq, entry, b.get(stubCall), func() { b.leave(entry, fn, count) })
	b.rarely(ir.Eq, b.get(stateGenerated), b.int(0), func() { b.leave(b.get(stubCall), fn, count) })
	b.enterNative()
	b.when(ir.Eq, b.load(b.frame(), frameReturn), b.get(stubReturn), func() {
		// A real call is made, so that the CPU predicts its return.
		b.set(ctxTarget, entry)
		b.leave(b.get(stubCallOut), fn, count)
	})
	b.leave(entry, fn, count)
}

// enter makes the frame of the Lua function fn, with the arguments in the transfer area, and runs it.
func (b *builder) enter(fn, count word, commit func()) {
	b.failingTo(func() { b.leave(b.get(stubCall), fn, count) }, func() {
		b.needFuel()
		proto, n := b.load(fn, closureProto), b.mask(count, math.MaxUint32)
		params, size, tail := b.load(proto, protoParams), b.load(proto, protoFrameSize), b.shr(count, 32)
		pushed := b.newLabel()
		b.when(ir.Ne, b.load(proto, protoIsPlain), b.int(0), func() {
			frame := b.needStack(size)
			commit()
			b.push(frame, fn, size, tail)
			b.jump(pushed)
		})
		b.need(ir.BelowEq, n, b.int(maxValues))
		length := b.load(proto, protoInstrs.length())
		b.rarely(ir.Above, length, b.int(object.LongFunction), func() { b.spendCycles(b.op(ir.Mul, length, b.int(instrCycles))) })
		extra := b.choose(ir.Eq, b.load(proto, protoIsVararg), b.int(0), b.int(0), b.max(b.sub(n, params), b.int(0)))
		whole := b.add(size, b.bytesOf(extra))
		frame := b.needStack(whole)
		commit()
		b.push(frame, fn, b.or(whole, b.shl(extra, 32)), tail)
		b.copyValues(place{b.frame(), size, frameBias - object.FrameFooter}, b.indexed(b.transfer(), b.bytesOf(params)), b.bytesOf(extra))

		b.bind(pushed)
		b.copyPadded(registers(b.frame()), b.transfer(), b.bytesOf(params), b.bytesOf(n))
		b.resume(b.load(proto, protoStart))
	})
}

// enterNative and leaveNative count the steps of optimized code, as their namesakes in package vm do.
func (b *builder) enterNative() {
	b.set(stateNative, b.int(1))
	b.set(stateNativeSince, b.sub(b.get(stateIssued), b.fuel()))
}

func (b *builder) leaveNative() {
	b.when(ir.Ne, b.get(stateNative), b.int(0), func() {
		b.set(stateNative, b.int(0))
		steps := b.sub(b.sub(b.get(stateIssued), b.fuel()), b.get(stateNativeSince))
		b.set(stateNativeSteps, b.add(steps, b.get(stateNativeSteps)))
	})
}

// needUnobserved needs the State to be one in which Go does not have to see a change of tier.
func (b *builder) needUnobserved() {
	b.need(ir.Ne, b.get(stateGenerated), b.int(0))
	b.need(ir.Eq, b.or(b.load(b.get(ctxThread), threadHookMask), b.get(ctxTraceMask)), b.int(0))
}

func (b *builder) enterEntry() {
	fn, count := b.op(ir.Callee), b.op(ir.CountWord)
	b.failingTo(func() { b.leave(b.get(stubCall), fn, count) }, func() {
		b.setPin(ir.PinTable, b.get(stubHandlers), b.int(0))
		b.needUnobserved()
		b.enter(fn, count, b.leaveNative)
	})
}

func (b *builder) receiveEntry() {
	n := b.op(ir.CountWord)
	b.failingTo(func() { b.deliver(n) }, func() {
		b.setPin(ir.PinTable, b.get(stubHandlers), b.int(0))
		b.when(ir.Eq, b.load(b.frame(), framePC), b.int(0), func() { b.need(ir.Eq, b.load(b.frame(), frameClosure), b.global(globalPcall)) })
		b.needUnobserved()
		b.leaveNative()
		b.receive(n)
	})
}

// deliver has Go give n results to the frame at PinFrame.
func (b *builder) deliver(n word) { b.leave(b.get(stubDeliver), b.int(0), n) }

func (b *builder) returnInstr() {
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
	b.when(ir.Eq, b.load(b.frame(), frameReturn), b.get(stubReturn), func() {
		b.set(ctxCount, n)
		b.goTo(receive)
	})
	b.rarely(ir.Le, b.fuel(), b.get(ctxFuelFloor), func() { b.deliver(n) }) // an exact step is near
	b.rarely(ir.Eq, b.get(stateGenerated), b.int(0), func() { b.deliver(n) })
	b.enterNative()
	b.emit(ir.Return, ir.Void, 0, n)
}

// receive gives the n values in the transfer area to the frame at PinFrame, which is not optimized.
func (b *builder) receive(n word) {
	b.failingTo(func() { b.deliver(n) }, func() {
		pc := b.load(b.frame(), framePC)
		b.rarely(ir.Eq, pc, b.int(0), func() { b.receiveProtected(n) })
		b.setPin(ir.PinPC, pc, b.int(0))
		results, op := b.transfer(), b.instr(instrOp)
		first := b.read(at(b.choose(ir.Eq, n, b.int(0), b.absent(), results.base)))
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
		// The rest have called a metamethod.
		op = b.min(op, b.int(63))
		b.when(ir.BitSet, b.int(opsOf(bytecode.TableSet)), op, b.next)
		b.when(ir.BitSet, b.int(opsOf(bytecode.Comparison)), op, func() { b.concludeBy(ir.Above, first.tag, num(b, object.TagFalse)) })
		b.need(ir.BitSet, b.int(opsOf(bytecode.TableGet)|opsOf(bytecode.Arithmetic)), op)
		b.loaded(first)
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

func (b *builder) varArg() {
	n := b.load(b.frame(), frameCount)
	b.sawCount(b.pc(), n)
	bytes := b.bytesOf(n)
	from := place{b.frame(), b.sub(b.load(b.frame(), frameSize), bytes), frameBias - object.FrameFooter}
	b.when(ir.AnyBits, b.instr(instrD), b.int(bytecode.OpenResults), func() {
		b.need(ir.BelowEq, n, b.int(maxValues))
		b.set(stateOpen, n)
		b.copyValues(b.transfer(), from, bytes)
		b.next()
	})
	b.copyPadded(b.reg(instrA), from, b.bytesOf(b.instr(instrC)), bytes)
	b.next()
}
