package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// needsBarrier is the flags of an object whose writes someone must hear of.
const needsBarrier = object.Scanned | object.InSnapshot | object.Recorded

// barrier must come before a write to obj, and like a need before any side effect: if the object
// has one of the flags, the instruction starts again without it, or goes to the slow path.
func (b *builder) barrier(obj word) {
	b.rarely(ir.AnyBits, b.load(obj, objectFlags), b.int(needsBarrier), func() {
		b.set(ctxArgs, obj)
		b.goTo(remember)
	})
}

// smallTable bounds each part of a table for which the collector does not care where a write goes.
const smallTable = 1024

// remember is object.Space.Barrier for the usual object, which is small and in no snapshot.
func (b *builder) remember() {
	obj := b.get(ctxArgs)
	b.needNoFlags(obj, needsBarrier&^object.Scanned)
	b.when(ir.Eq, b.load(obj, objectKind), num(b, object.TagTable), func() {
		b.need(ir.Below, b.load(obj, tableLen), b.int(smallTable))
		part := b.load(obj, tableHash)
		b.when(ir.Ne, part, b.int(0), func() { b.need(ir.Below, b.load(part, hashMask), b.int(smallTable)) })
	})
	n := b.get(stateRemembered.length())
	b.need(ir.Below, n, b.get(stateRemembered.capacity()))
	b.storeAt(place{b.get(stateRemembered), b.shl(n, 3), 0}, pointer, obj)
	b.set(stateRemembered.length(), b.plus(n, 1))
	b.store(obj, objectFlags, b.mask(b.load(obj, objectFlags), ^object.Scanned))
	b.dispatch()
}
