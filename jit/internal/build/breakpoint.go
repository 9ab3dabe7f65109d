package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Only the interpreter stops at breakpoints, but machine code serves all States. So a
// function that has had a breakpoint in any of them tests whether this one has one there:
// on entry, and after each call, during which a breakpoint may have been set. A loop
// without calls keeps the test outside, as Go ends it at the poll that sees a change.

// breakpointBit returns the BreakpointBit of p. If that is 0, the code lasts only until p gets one.
func (b *builder) breakpointBit(p *object.Proto) uint64 {
	bit, code := p.BreakpointBit.Load(), b.graph.code
	if bit == 0 && !slices.Contains(code.WithoutBreakpoints, p) {
		code.WithoutBreakpoints = append(code.WithoutBreakpoints, p)
	}
	return bit
}

// breakpointBits returns the bits of f and of the inlined frames that it returns to.
func (f *activation) breakpointBits() (bits uint64) {
	for ; f != nil; f = f.caller {
		bits |= f.breakpointBit
	}
	return bits
}

func (b *builder) checkBreakpoints(bits uint64) {
	if bits != 0 && !b.dead() {
		b.guard(ir.Eq, b.opConst(ir.And, b.load(b.f.Context(), ctxBreakpoints), int64(bits)), b.int(0), feedback.Debugger)
	}
}
