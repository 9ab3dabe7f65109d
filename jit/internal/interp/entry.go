package interp

import (
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Optimized code comes in by the two handlers here: with a call, and with a return.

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
		b.when(ir.Eq, b.load(b.frame(), framePC), b.int(0), func() { b.waitingBuiltin() })
		b.needUnobserved()
		b.leaveNative()
		b.receive(n)
	})
}
