package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A switch makes the frame that its builtin would have, changes stacks, and returns its arguments to
// the frame that waits on the other. That may be optimized. If it is a builtin's, receiveBuiltin ends
// that. So a coroutine starts, yields and finishes without Go, as in vm/coroutine.go.

// The intrinsics that switch.
const firstSwitch, lastSwitch = vm.IntrinsicCoroutineResume, vm.IntrinsicCoroutineYield

func coroutineHandlers() []handler {
	list := []handler{{switchPrepared, "switch prepared", func(b *builder) { b.switchPrepared(b.get(ctxCallee), b.get(ctxCount)) }}}
	for i, name := range []string{"coroutine.resume", "coroutine.wrapped", "coroutine.yield"} {
		list = append(list, handler{firstIntrinsic + handlerID(firstSwitch) + handlerID(i), name, func(b *builder) {
			r := b.reg(instrA)
			b.set(ctxCallee, b.read(r).bits)
			b.set(ctxCount, b.gather(nth(r, 1), b.instr(instrB)))
			b.savePC()
			b.goTo(switchPrepared)
		}})
	}
	return list
}

// wrapped returns the coroutine of a function that coroutine.wrap has made.
func (b *builder) wrapped(fn word) word {
	return b.read(inBox(b.load(fn, pointer.plus(int64(object.ClosureBoxes))))).bits
}

// switchPrepared calls fn, one of the builtins that switch, with n arguments in the transfer area.
func (b *builder) switchPrepared(fn, n word) {
	b.failingTo(func() { b.leave(b.get(stubCall), fn, n) }, func() {
		b.need(ir.Gt, b.fuel(), b.int(0))
		b.need(ir.Below, n, b.int(maxValues))
		id, current := b.load(b.load(fn, closureProto), builtinIntrinsic), b.get(ctxThread)
		size := b.plus(b.bytesOf(n), object.FrameHeader+object.FrameFooter)
		frame := b.needStack(size)
		push := func() {
			b.push(frame, fn, b.or(size, b.shl(n, 32)), b.int(0))
			b.store(b.frame(), framePC, b.int(0))
			b.copyValues(registers(b.frame()), b.transfer(), b.bytesOf(n))
		}
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineYield), func() {
			b.need(ir.Eq, b.load(current, threadNonYieldable), b.int(0))
			parent := b.needParent(current)
			push()
			b.leaveThread(current, parent, object.Suspended, n)
		})
		found := b.newLabel()
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineWrapped), func() { b.jump(found, b.wrapped(fn)) })
		b.need(ir.Ne, n, b.int(0))
		co := b.bind(found, b.expect(b.transfer(), object.TagThread))[0]
		depth := b.load(current, threadDepth)
		b.need(ir.Eq, b.load(co, threadStatus), num(b, object.Suspended))
		b.need(ir.Below, depth, b.int(vm.MaxResumeDepth))
		b.needSwitchable(current, co)
		b.store(co, threadStatus, num(b, object.Active))
		b.store(co, threadParent, current)
		b.store(co, threadDepth, b.plus(depth, 1))
		push()
		passed := b.newLabel()
		b.when(ir.Eq, id, num(b, vm.IntrinsicCoroutineResume), func() {
			rest := b.plus(n, -1)
			b.copyValues(b.transfer(), nth(b.transfer(), 1), b.bytesOf(rest))
			b.jump(passed, rest)
		})
		b.switchThreads(current, co, b.bind(passed, n)[0])
	})
}

// needSwitchable leaves to Go the barriers, which a thread needs once after each collection, and hooks.
func (b *builder) needSwitchable(from, to word) {
	b.need(ir.NoBits, b.or(b.load(from, objectFlags), b.load(to, objectFlags)), b.int(needsBarrier))
	b.need(ir.Eq, b.load(to, threadHookMask), b.int(0))
}

// needParent returns the thread that has resumed the running one.
func (b *builder) needParent(current word) word {
	parent := b.load(current, threadParent)
	b.need(ir.Ne, parent, b.int(0))
	b.needSwitchable(current, parent)
	return parent
}

func (b *builder) leaveThread(current, parent word, status object.Status, n word) {
	b.store(current, threadStatus, num(b, status))
	b.store(current, threadParent, b.int(0))
	b.switchThreads(current, parent, n)
}

func (b *builder) switchThreads(from, to, n word) {
	b.store(from, threadSP, b.plus(b.frame(), frameBias))
	b.set(ctxThread, to)
	b.set(ctxStackLimit, b.load(to, threadLimit))
	b.setPin(ir.PinFrame, b.load(to, threadSP), b.int(-frameBias))
	b.returnTo(n)
}

// startOrFinish gives n values to the first frame of a coroutine.
func (b *builder) startOrFinish(n word) {
	b.when(ir.Eq, b.load(b.frame(), frameState), b.int(0), func() {
		b.set(ctxCallee, b.expect(registers(b.frame()), object.TagFunction))
		b.store(b.frame(), frameState, b.int(1))
		b.goTo(callPrepared)
	})
	current := b.get(ctxThread)
	parent := b.needParent(current)
	b.popFrame()
	b.leaveThread(current, parent, object.Finished, n)
}
