package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An operator whose left operand is a table calls its metamethod by one shared handler. The operands
// wait in the transfer area, where the call wants them, and the event in Context.Args.

// byMetamethod ends the handler of an operator with that call.
func (b *builder) byMetamethod(e object.Event, x, y value) {
	b.need(ir.Eq, x.tag, num(b, object.TagTable))
	args := b.transfer()
	b.write(args, x)
	b.write(nth(args, 1), y)
	b.set(ctxArgs, num(b, e))
	b.goTo(callOperator)
}

func (b *builder) callOperator() {
	meta := b.load(b.read(b.transfer()).bits, tableMeta)
	b.rarely(ir.NoBits, b.instr(instrSeen), num(b, feedback.WithMeta), func() {
		b.saw(feedback.SharedMeta)
		b.need(ir.Eq, b.load(b.expect(nth(b.transfer(), 1), object.TagTable), tableMeta), meta)
	})
	b.need(ir.Ne, meta, b.int(0))
	shape := b.load(meta, tableShape)
	slot := b.loadAt(place{b.shapeOf(shape), b.get(ctxArgs), 0}, shapeEvents) // plus 1
	b.need(ir.Ne, slot, b.int(0))
	fn := b.expect(nth(b.slot(meta, b.bytesOf(slot)), -1), object.TagFunction)

	// The path to a metamethod is the index of the operand, here 0, and its metatable's shape.
	site, recorded := b.site(), b.newLabel()
	again, path := b.loop(b.load(site, sitePaths))
	b.when(ir.Ne, path[0], b.int(0), func() {
		b.jumpIf(ir.Eq, b.load(path[0], pathShapes.part(0, 4)), b.shl(shape, 16), recorded)
		b.jump(again, b.load(path[0], pathNext))
	})
	b.need(ir.Ne, b.load(site, sitePathsMegamorphic), b.int(0))
	b.bind(recorded)
	b.sawTarget(siteTargets, b.load(fn, closureProto), b.direct())
	b.call(fn, b.int(2))
}
