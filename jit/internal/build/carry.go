package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A number that each iteration leaves in a field or a captured variable goes round the loop in a
// register too. The next iteration then neither waits for memory nor tests a tag:
//
//	for i = 1, n do                     f1 = the peeled iteration's sum
//	  self.sum = self.sum + x    loop:  f2 = phi f1, f3
//	end                                 f3 = fadd f2, x
//	                                    store64 f3
//
// The stores all stay, so nothing else needs to know.

const maxCarried = 3 // by one loop, as each takes a register

// A cell is a field or a box.
type cell struct {
	base   *ir.Value
	offset int64
	class  aliasClass
}

// A carriedCell is one that a header takes to hold phi.
type carriedCell struct {
	cell
	tag   object.Tag
	phi   *ir.Value
	hints *loopHints
	// used is false until something comes to this cell. The loop never does if each iteration has another
	// object, but the code after its exits still may.
	used bool
	// lost is set if the back edge does not know what the cell holds, so that phi is wrong.
	lost bool
}

// checkCarried starts the build again if something may have relied on a wrong phi.
func (b *builder) checkCarried(c *carriedCell) {
	if c.used && c.lost {
		c.hints.carriesNothing, b.again = true, true
	}
}

// touch notes an access to c.
func (b *builder) touch(c cell, stores bool) {
	c.base = b.resolve(c.base)
	if l := b.current; stores && l != nil && l.tentative && !slices.Contains(l.stored, c) {
		l.stored = append(l.stored, c)
	}
	for _, carried := range b.carried {
		if carried.cell == c {
			carried.used = true
			b.checkCarried(carried)
		}
	}
}

// numberIn returns what c is known to hold, if that is a number of known type.
func (b *builder) numberIn(c cell) (object.Tag, *ir.Value) {
	bitsMember, tagMember := valueMembers(c.offset, c.class)
	v := val{tag: b.lookup(b.loadKey(c.base, nil, tagMember)), bits: b.lookup(b.loadKey(c.base, nil, bitsMember))}
	switch {
	case v.tag == nil || v.bits == nil:
	case b.is(v, object.TagInt):
		return object.TagInt, v.bits
	case b.is(v, object.TagFloat):
		return object.TagFloat, b.floatOf(v)
	}
	return object.TagNil, nil
}

// chooseCarried comes before the header of a loop whose peeled iteration has stored to the given cells.
func (b *builder) chooseCarried(stored []cell, hints *loopHints) (carried []*carriedCell) {
	for _, c := range stored {
		c.base = b.resolve(c.base) // as the header's facts will name it
		if tag, first := b.numberIn(c); first != nil && len(carried) < maxCarried {
			carried = append(carried, &carriedCell{cell: c, tag: tag, hints: hints, phi: b.f.NewValue(ir.Phi, first.Type, 0, first)})
		}
	}
	return carried
}

// assumeCarried comes after the header's phis.
func (h *header) assumeCarried() {
	b := h.b
	for _, c := range h.carried {
		bits, tag := valueMembers(c.offset, c.class)
		b.assume(c.base, nil, bits, c.phi)
		b.assume(c.base, nil, tag, b.tagConst(c.tag))
	}
	b.carried = append(b.carried, h.carried...)
}

// connectCarried is for the back edge.
func (h *header) connectCarried() {
	for _, c := range h.carried {
		tag, next := h.b.numberIn(c.cell)
		if tag != c.tag {
			next, c.lost = c.phi, true
			h.b.checkCarried(c)
		}
		c.phi.Args = append(c.phi.Args, next)
	}
}
