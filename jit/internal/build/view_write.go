package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file mirrors object.Space.WriteBound and Assign. Machine code has no write barrier
// for Go's collector, so a helper stores whatever has a Go pointer in it.

// writeView ends the instruction with p[key] = v.
func (b *builder) writeView(p view, key, v val) {
	index, mask := p.class.TypeBit.Place()
	twinned := b.opConst(ir.And, b.load(b.f.Context(), ctxTwinned.plus(int64(index))), int64(mask))
	if b.check(ir.Eq, twinned, b.int(0), feedback.Domain); b.dead() {
		return
	}
	b.locate(p, key, func(place *object.Place, addr *ir.Value, key val) {
		if b.whenStoresCopy(p, key, place, addr, v); b.dead() || !b.canStore(place, v, place == &p.class.Item) {
			return
		}
		if p.class.Sequence != object.GoSlice {
			b.checkCurrent(p)
		}
		b.storePlace(place, addr, v)
	}, b.takeGeneric, func() {
		if b.canStore(&p.class.Item, v, true) {
			b.writeEntry(p, key, v)
		}
	})
}

// canStore leaves to the generic path what is no simple store to place, and reports whether any
// is left. nilRemoves is set if a nil would change the length of what has the place.
func (b *builder) canStore(place *object.Place, v val, nilRemoves bool) bool {
	switch {
	case !place.Writable || place.Form == object.Inline || b.asVirtual(v) != nil && !b.is(v, object.TagUserdata):
		b.takeGeneric()
	case nilRemoves && b.seenTags().Has(object.TagNil):
		b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), hot, b.takeGeneric)
	case nilRemoves:
		b.check(ir.Ne, v.tag, b.tagConst(object.TagNil), feedback.OperandType)
	}
	return !b.dead()
}

// storePlace ends the instruction by storing v at addr.
func (b *builder) storePlace(place *object.Place, addr *ir.Value, v val) {
	if place.Form == object.Plain {
		b.storeScalar(addr, place.Scalar, v)
		return
	}
	if k := b.constantString(v); k != nil && place.Form == object.Text && !b.dead() {
		texts := b.lua().proto.Unit.GoTexts()
		if copied := texts.CopyOf(k); copied != nil {
			b.storeGoText(place, addr, texts, copied)
			return
		}
	}
	b.storeByGo(place, v, vm.HelperAssign, address(b, place), addr)
}

// storeGoText ends the instruction by storing s, one of texts, at addr. Over
// another of those, that takes no write barrier.
func (b *builder) storeGoText(place *object.Place, addr *ir.Value, texts *object.GoTexts, s *object.String) {
	text, stored := b.literal(s.Value()), b.newJoin()
	b.copyLiveTexts()
	old := b.op(ir.Sub, b.load(relative(addr, goPointer)), address(b, &texts.Memory[0]))
	b.when(ir.AboveEq, old, b.int(8*int64(len(texts.Memory))), hot, func() {
		b.helper(vm.HelperAssign, address(b, place), addr, text.bits, text.tag)
		stored.arrive()
	})
	data, length := b.textOf(text)
	b.store(addr, word, data)
	b.store(addr, word.plus(goLen.offset), length)
	stored.arrive()
	stored.meet(0)
	b.clobber(changedByCalls.set())
	b.result() // in place of the call of __newindex
}

// storeByGo ends the instruction by a helper that takes args and then v, and stores that in place.
func (b *builder) storeByGo(place *object.Place, v val, helper abi.Helper, args ...*ir.Value) {
	if b.dead() {
		return
	}
	v = b.allocated(v)
	isValue := place.Form == object.Plain || place.Form == object.Atomic
	if place.Form == object.Text {
		b.copyLiveTexts()
	} else if !isValue {
		b.keepBorrowed()
	}
	stored := b.helper(helper, append(args, b.word(v), v.tag)...)
	b.clobber(changedByCalls.set() | goScalars.set())
	b.when(ir.Eq, stored, b.int(0), cold, b.takeGeneric)
	if isValue {
		b.next()
	} else {
		b.result() // in place of the call of __newindex
	}
}

// partsFromTable returns the parts of a struct for the virtual o, if that is a plain table of its
// fields, as in e.pos = {x = 1, y = 2}. It is storeFlat of package bind.
func (b *builder) partsFromTable(l *object.CopyLayout, o *virtual) []*ir.Value {
	if o.kind != stackmap.VirtualTable || !b.is(o.vals[0], object.TagNil) || len(o.items()) > 0 {
		return nil
	}
	words := slices.Repeat([]*ir.Value{b.int(0)}, len(l.Parts))
	for i, f := range o.shape.Fields {
		n := l.Class.Find(f.Key)
		if n < 0 || l.Class.Members[n].Form != object.Plain {
			return nil
		}
		m := &l.Class.Members[n]
		words[slices.IndexFunc(l.Parts, func(part goabi.Part) bool { return uintptr(part.Offset) == m.Offset })] = b.toScalar(m.Scalar, b.refine(o.slots()[i]))
	}
	return words
}

// storeScalar ends the instruction by storing v at addr, as object.Scalar.Store does.
func (b *builder) storeScalar(addr *ir.Value, k object.Scalar, v val) {
	base, m := scalarAt(addr, k)
	store := func(x *ir.Value) {
		b.store(base, m, x)
		b.next()
	}
	if k == object.GoBool {
		b.checkTags(v, object.TagTrue.Set()|object.TagFalse.Set(), feedback.OperandType)
		store(b.add(v.tag, -int64(object.TagFalse)))
		return
	}
	b.switchTag(v, b.seenTags(), numberTags, func(v val, _ object.Tag) {
		if k == object.GoFloat64 {
			store(b.exactFloat(v))
			return
		} else if k == object.GoFloat32 {
			store(b.toSingle(b.exactFloat(v)))
			return
		}
		store(b.fitInt(b.exactInt(v), k))
	})
}

// fitInt checks that the integer type k holds x, and returns x as a load of that type would give it.
func (b *builder) fitInt(x *ir.Value, k object.Scalar) *ir.Value {
	switch low := int64(1)<<(8*k.Size()) - 1; k {
	case object.GoInt8, object.GoInt16, object.GoInt32:
		b.check(ir.Eq, b.signExtend(x, k.Size()), x, feedback.Domain)
		return b.opConst(ir.And, x, low)
	case object.GoUint8, object.GoUint16, object.GoUint32:
		b.check(ir.BelowEq, x, b.int(low), feedback.Domain)
	case object.GoUint64:
		b.check(ir.Ge, x, b.int(0), feedback.Domain)
	}
	return x
}
