package interp

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Call targets are the one kind of feedback that handlers add to, by counting.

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

// sawCallee is sawTarget for a call instruction, and returns the proto of fn. Once the instruction
// is busy, one callee goes uncounted.
func (b *builder) sawCallee(fn word) word {
	usual, done := b.instr(instrWord), b.newLabel()
	b.rarely(ir.Ne, usual, b.load(fn, closureProto), func() {
		proto, site := b.load(fn, closureProto), b.site()
		b.when(ir.Ne, b.load(site, targetMegamorphic.plus(siteTargets)), b.int(0), func() {
			b.jumpIf(ir.Ne, usual, b.int(0), done, proto) // there is no more to learn
		})
		b.sawTarget(siteTargets, proto, b.direct())
		b.jumpIf(ir.Ne, usual, b.int(0), done, proto)
		b.jumpIf(ir.Below, b.load(site, targetTotal.plus(siteTargets)), b.get(stateBusyCalls), done, proto)
		b.store(b.pc(), instrWord, proto)
		b.jump(done, proto)
	})
	// With the instruction's copy of the address, the CPU can go on into the callee while it
	// still waits for the closure.
	return b.bind(done, usual)[0]
}
