package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An intrinsic does the usual cases of a builtin in place of its call, for the same one step. It
// takes only inputs that are too small for the builtin to charge for. If a need fails, the builtin runs.

func intrinsicHandlers() []handler {
	return []handler{
		forIntrinsic(vm.IntrinsicType, "type", (*builder).typeName),
		forIntrinsic(vm.IntrinsicAssert, "assert", (*builder).assert),
		forIntrinsic(vm.IntrinsicSelect, "select", (*builder).selectArgs),
		forIntrinsic(vm.IntrinsicIpairs, "ipairs", func(b *builder, args arguments) {
			b.returns(b.typed(object.TagFunction, b.global(globalNextItem)), b.arg(args, 0), b.typed(object.TagInt, b.int(0)))
		}),
		forIntrinsic(vm.IntrinsicIpairs51, "ipairs 5.1", func(b *builder, args arguments) {
			t := b.typed(object.TagTable, b.typedArg(args, 0, object.TagTable))
			b.returns(b.typed(object.TagFunction, b.global(globalNextItem)), t, b.typed(object.TagInt, b.int(0)))
		}),
		forIntrinsic(vm.IntrinsicPairs, "pairs", func(b *builder, args arguments) {
			t := b.plainTable(args, object.EventPairs)
			b.returns(b.typed(object.TagFunction, b.global(globalNextPair)), b.typed(object.TagTable, t), b.nilValue())
		}),
		forIntrinsic(vm.IntrinsicPairs55, "pairs 5.5", func(b *builder, args arguments) {
			t := b.plainTable(args, object.EventPairs)
			b.returns(b.typed(object.TagFunction, b.global(globalNextPair)), b.typed(object.TagTable, t), b.nilValue(), b.nilValue())
		}),
		forIntrinsic(vm.IntrinsicNext, "next", (*builder).nextPair),
		forIntrinsic(vm.IntrinsicNextItem, "ipairs.next", (*builder).itemAfter),
		forIntrinsic(vm.IntrinsicSetMetatable, "setmetatable", (*builder).setMetatable),
		forIntrinsic(vm.IntrinsicGetMetatable, "getmetatable", (*builder).getMetatable),
		forIntrinsic(vm.IntrinsicRawGet, "rawget", func(b *builder, args arguments) {
			t, key := b.plainTable(args), b.arg(args, 1)
			b.needPlainKey(key.tag)
			b.returns(b.rawGet(t, key))
		}),
		forIntrinsic(vm.IntrinsicToString, "tostring", (*builder).toString),
		forIntrinsic(vm.IntrinsicToNumber, "tonumber", func(b *builder, args arguments) {
			b.need(ir.Eq, args.n, b.int(1))
			b.returns(b.numberArg(args, 0))
		}),
		{firstIntrinsic + handlerID(vm.IntrinsicPcall), "pcall", (*builder).pcall},
		forIntrinsic(vm.IntrinsicError, "error", (*builder).throw),
		// The function that it calls is feedback, which only the slow path records.
		{firstIntrinsic + handlerID(vm.IntrinsicXpcall), "xpcall", (*builder).giveUp},

		forIntrinsic(vm.IntrinsicTableInsert, "table.insert", (*builder).tableInsert),
		forIntrinsic(vm.IntrinsicTableRemove, "table.remove", (*builder).tableRemove),
		forIntrinsic(vm.IntrinsicTableUnpack, "table.unpack", (*builder).tableUnpack),

		forIntrinsic(vm.IntrinsicStringByte, "string.byte", (*builder).stringByte),
		forIntrinsic(vm.IntrinsicStringSub, "string.sub", (*builder).stringSub),
		forIntrinsic(vm.IntrinsicStringFind, "string.find", (*builder).stringFind),
		forIntrinsic(vm.IntrinsicStringMatch, "string.match", (*builder).stringMatch),
		forIntrinsic(vm.IntrinsicStringGsub, "string.gsub", (*builder).stringGsub),
		forIntrinsic(vm.IntrinsicStringChar, "string.char", func(b *builder, args arguments) {
			b.need(ir.Eq, args.n, b.int(1))
			c := b.intArg(args, 0)
			b.need(ir.Below, c, b.int(256))
			b.returns(b.char(c))
		}),
		forIntrinsic(vm.IntrinsicStringLen, "string.len", func(b *builder, args arguments) {
			b.returns(b.typed(object.TagInt, b.load(b.typedArg(args, 0, object.TagString), stringLen)))
		}),

		forIntrinsic(vm.IntrinsicMathFloor, "math.floor", func(b *builder, args arguments) { b.round(args, ir.FFloor) }),
		forIntrinsic(vm.IntrinsicMathCeil, "math.ceil", func(b *builder, args arguments) { b.round(args, ir.FCeil) }),
		forIntrinsic(vm.IntrinsicMathMin, "math.min", func(b *builder, args arguments) { b.extreme(args, false) }),
		forIntrinsic(vm.IntrinsicMathMax, "math.max", func(b *builder, args arguments) { b.extreme(args, true) }),
		forIntrinsic(vm.IntrinsicMathAbs, "math.abs", (*builder).abs),
		forIntrinsic(vm.IntrinsicMathSqrt, "math.sqrt", func(b *builder, args arguments) {
			b.returns(b.floatValue(b.op(ir.FSqrt, b.asFloat(b.numberArg(args, 0)))))
		}),
	}
}

// arguments is the n values at an address.
type arguments struct {
	first place
	n     word
}

// spareValues is where the transfer area has room for a second list.
const spareValues = vm.MinTransfer - maxValues

// arguments returns those of a Call or a TailCall. It leaves the open values as they are.
func (b *builder) arguments() arguments {
	listed, n, done := b.address(nth(b.reg(instrA), 1)), b.instr(instrB), b.newLabel()
	b.rarely(ir.AnyBits, b.instr(instrD), b.int(bytecode.OpenArgs), func() {
		open := b.get(stateOpen)
		total, to := b.add(n, open), b.address(nth(b.transfer(), spareValues))
		b.need(ir.BelowEq, total, b.int(maxValues))
		b.copyValues(at(to), at(listed), b.bytesOf(n))
		b.copyValues(place{to, b.bytesOf(n), 0}, b.transfer(), b.bytesOf(open))
		b.jump(done, to, total)
	})
	v := b.bind(done, listed, n)
	return arguments{at(v[0]), v[1]}
}

// sawArguments needs the feedback that the optimizer chooses the form of an intrinsic by.
func (b *builder) sawArguments(args arguments) {
	site, done := b.site(), b.newLabel()
	for i := range len(object.InlineCache{}.ArgTags) {
		b.jumpIf(ir.BelowEq, args.n, num(b, i), done)
		v := b.read(nth(args.first, int64(i)))
		if b.need(ir.BitSet, b.load(site, siteArgTags.nth(i)), v.tag); i == 0 {
			b.rarely(ir.NoBits, b.instr(instrSeen), num(b, feedback.WithMeta), func() {
				b.when(ir.Eq, v.tag, num(b, object.TagTable), func() { b.need(ir.Eq, b.load(v.bits, tableMeta), b.int(0)) })
			})
		}
	}
	b.bind(done)
}

func (b *builder) intrinsic(body func(b *builder, args arguments)) {
	b.need(ir.Gt, b.fuel(), b.int(0))
	args := b.arguments()
	b.failingTo(func() { b.goTo(callBuiltin) }, func() { body(b, args) })
}

// arg returns argument i, counting from 0, which there must be. It needs its tag to be in the
// feedback, as each of these does.
func (b *builder) arg(args arguments, i int) value {
	b.need(ir.Above, args.n, num(b, i))
	v := b.read(nth(args.first, int64(i)))
	b.need(ir.BitSet, b.load(b.site(), siteArgTags.nth(i)), v.tag)
	return v
}

func (b *builder) typedArg(args arguments, i int, tag object.Tag) word {
	b.need(ir.Above, args.n, num(b, i))
	b.need(ir.AnyBits, b.load(b.site(), siteArgTags.nth(i)), num(b, tag.Set()))
	return b.expect(nth(args.first, int64(i)), tag)
}

func (b *builder) numberArg(args arguments, i int) value {
	v := b.arg(args, i)
	b.need(ir.BelowEq, b.numberKind(v.tag), b.int(1))
	return v
}

func (b *builder) intArg(args arguments, i int) word {
	v, done := b.arg(args, i), b.newLabel()
	b.rarely(ir.Ne, v.tag, num(b, object.TagInt), func() {
		b.need(ir.Eq, v.tag, num(b, object.TagFloat))
		b.jump(done, b.wholeNumber(b.float(v.bits)))
	})
	return b.bind(done, v.bits)[0]
}

// optionalInt is intArg for an argument that may be left out.
func (b *builder) optionalInt(args arguments, i int, otherwise word) word {
	done := b.newLabel()
	b.when(ir.Above, args.n, num(b, i), func() { b.jump(done, b.intArg(args, i)) })
	return b.bind(done, otherwise)[0]
}

// plainTable returns the first argument, as a table that stands for no view and has none of the metamethods.
func (b *builder) plainTable(args arguments, events ...object.Event) word {
	t := b.typedArg(args, 0, object.TagTable)
	meta := b.load(t, tableMeta)
	b.rarely(ir.Ne, meta, b.int(0), func() {
		b.saw(feedback.WithMeta)
		b.needNoFlags(t, object.Forwards)
		for _, e := range events {
			b.need(b.isNil(b.read(b.metamethod(meta, e)).tag))
		}
	})
	return t
}

// returns ends an intrinsic with its results.
func (b *builder) returns(results ...value) {
	b.step()
	// The usual call has seen such results, and wants no more than there are.
	other := b.newLabel()
	tag, wanted := num(b, object.TagNil), b.instr(instrC)
	if len(results) > 0 {
		tag = results[0].tag
	}
	b.jumpIf(ir.BitClear, b.instr(instrSeenTags), tag, other)
	b.rarely(ir.Ne, b.instr(instrAux), num(b, len(results)+1), func() {
		b.jumpIf(ir.Ne, b.instr(instrAux), num(b, feedback.ManyCounts), other)
	})
	b.jumpIf(ir.Ne, wanted, num(b, len(results)), other)
	if len(results) == 0 {
		b.jumpIf(ir.AnyBits, b.instr(instrD), b.int(bytecode.OpenResults), other)
		b.jumpIf(ir.Ne, b.instr(instrOp), num(b, bytecode.Call), other)
	}
	to := b.reg(instrA)
	for i, v := range results {
		b.write(nth(to, int64(i)), v)
	}
	b.next()

	b.bind(other)
	to = b.transfer()
	for i, v := range results {
		b.write(nth(to, int64(i)), v)
	}
	b.returnsPrepared(num(b, len(results)))
}

// returnsPrepared ends an intrinsic that has taken its step, and has n results in the transfer area.
func (b *builder) returnsPrepared(n word) {
	b.savePC()
	b.set(ctxCount, n)
	b.goTo(receive)
}

// returnsList ends an intrinsic with the n values at p, which may be later ones of the transfer area.
func (b *builder) returnsList(p place, n word) {
	b.need(ir.Below, n, b.int(maxValues))
	b.step()
	b.copyValues(b.transfer(), p, b.bytesOf(n))
	b.returnsPrepared(n)
}

func (b *builder) typeName(args arguments) {
	tag := b.arg(args, 0).tag
	b.need(ir.Ne, tag, num(b, object.TagUserdata)) // a view may pass for a table
	b.returns(b.typed(object.TagString, b.loadAt(place{b.f.Pin(ir.PinTable), b.shl(tag, 3), 0}, globalTypeNames)))
}

func (b *builder) assert(args arguments) {
	b.need(ir.Above, b.arg(args, 0).tag, num(b, object.TagFalse))
	b.returnsList(args.first, args.n)
}

func (b *builder) selectArgs(args arguments) {
	which := b.arg(args, 0)
	b.when(ir.Eq, which.tag, num(b, object.TagString), func() {
		b.need(ir.Eq, b.load(which.bits, stringByte), b.int('#'))
		b.returns(b.typed(object.TagInt, b.plus(args.n, -1)))
	})
	b.need(ir.Eq, which.tag, num(b, object.TagInt))
	b.need(ir.Gt, which.bits, b.int(0))
	from := b.min(which.bits, args.n)
	b.returnsList(b.indexed(args.first, b.bytesOf(from)), b.sub(args.n, from))
}

// pcall makes the frame that the builtin would have, for errors to find, and calls its first argument.
func (b *builder) pcall() {
	b.need(ir.Gt, b.fuel(), b.int(0))
	args := b.arguments()
	b.need(ir.Below, b.plus(args.n, -1), b.int(maxValues))
	fn, bytes := b.expect(args.first, object.TagFunction), b.bytesOf(args.n)
	size := b.plus(bytes, object.FrameHeader+object.FrameFooter)
	frame := b.needStack(size)
	b.sawTarget(siteProtected, b.load(fn, closureProto), b.direct())
	b.savePC()
	b.push(frame, b.global(globalPcall), b.or(size, b.shl(args.n, 32)), b.int(0))
	b.store(b.frame(), framePC, b.int(0))
	b.copyValues(registers(b.frame()), args.first, bytes)
	b.copyValues(b.transfer(), nth(args.first, 1), b.plus(bytes, -abi.ValueSize))
	b.set(ctxCallee, fn)
	b.set(ctxCount, b.plus(args.n, -1))
	b.goTo(callPrepared)
}

// throw is error for a value that gets no position, if only a few interpreted frames with nothing
// to close lie between it and a pcall. An interpreted caller of that must have seen it catch.
func (b *builder) throw(args arguments) {
	const maxUnwound = 2 << 10 // bytes; after more, Go sees whether the stack should shrink
	err := b.arg(args, 0)
	b.need(ir.Ne, err.tag, num(b, object.TagNil))
	b.when(ir.Eq, args.n, b.int(1), func() { b.need(ir.Eq, err.tag, num(b, object.TagTable)) })
	b.when(ir.Ne, args.n, b.int(1), func() { b.need(ir.Eq, b.typedArg(args, 1, object.TagInt), b.int(0)) })
	b.need(ir.Eq, b.or(b.or(b.get(ctxDebugged), b.get(stateOverflowing)), b.load(b.get(ctxThread), threadOverflowed)), b.int(0))
	end := b.plus(b.frame(), maxUnwound)
	// A hidden builtin is the first frame of each stack, so the search ends in time.
	again, v := b.loop(b.plus(b.frame(), 0))
	frame := v[0]
	fn, outer := b.load(frame, frameClosure), b.add(frame, b.load(frame, frameSize))
	b.when(ir.Ne, b.load(frame, framePC), b.int(0), func() {
		b.need(ir.Eq, b.load(b.load(fn, closureProto), protoHasClosing), b.int(0))
		b.need(ir.Eq, b.load(outer, frameReturn), b.get(stubReturn))
		b.need(ir.Below, outer, end)
		b.jump(again, outer)
	})
	b.need(ir.Eq, fn, b.global(globalPcall))
	b.when(ir.Eq, b.load(outer, frameReturn), b.get(stubReturn), func() {
		call := b.load(outer, framePC)
		b.need(ir.Ne, call, b.int(0))
		b.need(ir.AnyBits, b.load(call, instrSeen), num(b, feedback.Catches))
	})
	b.step()
	b.write(b.transfer(), b.typed(object.TagFalse, b.int(0)))
	b.write(nth(b.transfer(), 1), err)
	b.setPin(ir.PinFrame, frame, b.int(0))
	b.set(ctxCount, b.int(2))
	b.goTo(returnPrepared)
}
