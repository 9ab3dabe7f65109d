package interp

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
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
		forOp(bytecode.GetVarArg, (*builder).getVarArg),
		{callOther, "call other", (*builder).callOther},
		{callObject, "call object", (*builder).callObject},
		{callBuiltin, "call builtin", (*builder).callBuiltin},
		{callPrepared, "call prepared", func(b *builder) { b.callPrepared(b.get(ctxCallee), b.get(ctxCount)) }},
		{returnPrepared, "return prepared", func(b *builder) { b.returnPrepared(b.get(ctxCount)) }},
		{receiveBuiltin, "receive builtin", func(b *builder) { b.receiveBuiltin(b.get(ctxCount)) }},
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

// callee returns the place of R[A], the function in it, and the proto of that.
func (b *builder) callee() (r place, fn, proto word) {
	r = b.reg(instrA)
	b.rarely(ir.Ne, b.read(r).tag, num(b, object.TagFunction), func() { b.goTo(callObject) })
	fn = b.read(r).bits
	return r, fn, b.sawCallee(fn)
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
	other, interpreted := b.newLabel(), b.newLabel()
	entry := b.acquire(proto, protoEntry)
	b.rarely(ir.Ne, entry, b.get(stubEnter), func() {
		b.jumpIf(ir.Eq, entry, b.get(stubCall), other)   // it may not be linked yet
		b.jumpIf(ir.Le, b.fuel(), b.int(0), interpreted) // no call enters code on the approach to an exact step
		b.jump(other)
	})
	b.bind(interpreted)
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
	b.callLua(fn, b.or(b.gather(r, b.plus(b.instr(instrB), 1)), b.get(stateExtraArg)))
}

func (b *builder) callLua(fn, n word) {
	done := b.newLabel()
	b.when(ir.Eq, b.instr(instrOp), num(b, bytecode.TailCall), func() {
		flags := b.add(b.shl(b.load(b.frame(), frameReplaced), abi.ReplacedShift), b.int(1<<abi.ReplacedShift|abi.TailCall))
		b.popFrame()
		b.jump(done, b.or(n, flags))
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
	b.rarely(ir.Eq, entry, b.get(stubCall), func() {
		proto := b.load(fn, closureProto)
		b.when(ir.Ne, b.load(proto, protoIsBuiltin), b.int(0), func() {
			b.when(ir.BelowEq, b.plus(b.load(proto, builtinIntrinsic), -int64(firstSwitch)), num(b, lastSwitch-firstSwitch), func() {
				b.set(ctxCallee, fn)
				b.set(ctxCount, count)
				b.goTo(switchPrepared)
			})
		})
		b.leave(entry, fn, count)
	})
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

func (b *builder) getVarArg() {
	i, n := b.plus(b.expect(b.reg(instrB), object.TagInt), -1), b.load(b.frame(), frameCount)
	b.need(ir.Below, i, n)
	b.loaded(b.read(place{b.frame(), b.sub(b.load(b.frame(), frameSize), b.bytesOf(b.sub(n, i))), frameBias - object.FrameFooter}))
}
