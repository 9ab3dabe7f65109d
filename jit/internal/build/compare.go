package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// order builds a jump on x < y or x <= y.
func (b *builder) order(e object.Event, x, y val) {
	ints, floats := ir.Lt, ir.FLt
	if e == object.EventLe {
		ints, floats = ir.Le, ir.FLe
	}
	if b.saw(feedback.Strings) {
		b.when(ir.Eq, x.tag, b.tagConst(object.TagString), hot, func() {
			b.decide(ints, b.compareStrings(b.refine(x), b.expect(y, object.TagString)), b.int(0))
		})
	}
	b.switchOperands(e, x, y, func(x, y val) { b.decide(b.numberTest(ints, floats, x, y)) })
}

// numberTest returns the comparison of two numbers whose tags are known.
func (b *builder) numberTest(ints, floats ir.Cond, x, y val) (ir.Cond, *ir.Value, *ir.Value) {
	if b.is(x, object.TagInt) && b.is(y, object.TagInt) {
		return ints, x.bits, y.bits
	}
	return floats, b.exactFloat(x), b.exactFloat(y)
}

// exactFloat checks that a number of known tag is small enough for a float to hold
// it exactly, and returns that.
func (b *builder) exactFloat(v val) *ir.Value {
	if b.is(v, object.TagInt) {
		b.check(ir.BelowEq, b.add(v.bits, 1<<53), b.int(1<<54), feedback.Domain)
	}
	return b.toFloat(v)
}

// equal builds a jump on x == y.
func (b *builder) equal(x, y val) {
	if _, known := only(b.tags(y)); known && !(b.is(x, object.TagTable) && b.is(y, object.TagTable)) && b.constantString(x) == nil {
		b.equalTo(y, x, false)
		return
	}
	b.switchTag(x, b.seenTags(), object.AnyTag, func(x val, _ object.Tag) { b.equalTo(x, y, true) })
}

// equalTo is equal for a known with a known tag, which is on the left or the right.
func (b *builder) equalTo(known, other val, onLeft bool) {
	tag, _ := only(b.tags(known))
	unequal := b.way(false)
	if name := b.constantString(known); name != nil && other.nameOf != nil {
		var set object.TagSet
		for t := range object.NumTags {
			if t.TypeName() == name.Text() {
				set |= t.Set()
			}
		}
		b.decide(b.inSet(other.nameOf, set))
		return
	}
	if numberTags&tag.Set() != 0 {
		opposite := object.TagInt + object.TagFloat - tag
		if b.seenTags().Has(opposite) || b.is(other, opposite) {
			b.when(ir.Eq, other.tag, b.tagConst(opposite), hot, func() { b.decide(b.numberTest(ir.Eq, ir.FEq, known, b.refine(other))) })
		}
		if b.seenTags()&^numberTags == 0 && b.tags(other).Has(tag) {
			other = b.expect(other, tag)
		}
		b.check(ir.Ne, other.tag, b.tagConst(opposite), feedback.OperandType)
	}
	if tag <= object.TagTrue {
		b.decide(ir.Eq, other.tag, known.tag)
		return
	}
	if b.seenTags() == tag.Set() && b.tags(other).Has(tag) {
		b.expect(other, tag)
	}
	// A view equals a table that forwards to it, and whatever its class's Equals says.
	if tag == object.TagUserdata {
		b.checkTags(other, object.AnyTag&^object.EqualsTags, feedback.OperandType)
	} else if object.EqualsTags.Has(tag) {
		b.check(ir.Ne, other.tag, b.tagConst(object.TagUserdata), feedback.OperandType)
	}
	b.exitIf(ir.Ne, other.tag, known.tag, unequal)
	if other = b.refine(other); b.dead() {
		return
	}
	switch tag {
	case object.TagFloat:
		b.decide(ir.FEq, b.floatOf(other), b.floatOf(known))
	case object.TagString:
		b.equalStrings(known, other, func(cond ir.Cond, x, y *ir.Value) { b.exitIf(cond, x, y, unequal) }, func() { b.outcome(true) })
	case object.TagTable, object.TagUserdata:
		if !onLeft {
			known, other = other, known
		}
		b.equalObjects(known, other, tag)
	default:
		b.decide(b.identical(other, known))
	}
}

// identical returns the comparison of the payloads of two values of one tag.
func (b *builder) identical(x, y val) (ir.Cond, *ir.Value, *ir.Value) {
	if x.object != 0 || y.object != 0 {
		return ir.Eq, b.int(int64(x.object)), b.int(int64(y.object))
	}
	return ir.Eq, x.bits, y.bits
}

func (b *builder) equalObjects(x, y val, tag object.Tag) {
	if tag == object.TagUserdata {
		b.equalViews(x, y)
		return
	}
	cond, left, right := b.identical(x, y)
	b.exitIf(cond, left, right, b.way(true))
	shapes := b.metaShapes()
	if b.saw(feedback.Unusual) {
		b.stopSpeculating(feedback.Metatable)
	}
	switch {
	case b.dead():
	case len(shapes) > 0:
		b.checkSharedMeta(object.EventEq, x, y)
		b.withMetamethod(x, shapes, object.EventEq, func(handler val) { b.callMetamethod(handler, x, y) })
	default:
		b.checkNoMetamethod(x, object.EventEq, b.saw(feedback.Absent))
		b.checkNoMetamethod(y, object.EventEq, b.saw(feedback.Absent))
		b.outcome(false)
	}
}
