package build

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file keeps copies of small Go structs in SSA values. object/view_copy.go has what they
// are once allocated. With Vec a struct of two floats, nothing is allocated for
//
//	e.pos = e.pos:Add(e.vel:Scale(dt))
//
//	e.pos, e.vel   virtual views, whose parts are loaded when they are passed
//	Scale, Add     leaves, each of which yields a virtual copy of two floats
//	e.pos = ...    two stores, once no view of the old value is found to be out
//
// A script cannot write to a copy, so a virtual one never changes. A Go function can, through
// a pointer, but gets that only by the generic path, which materializes the copy.

var ctxViewsMade = at(unsafe.Offsetof(vm.State{}.Space)+object.ViewsMadeOffset, 8, untracked)

// newCopy returns a virtual copy whose parts are words. zone keeps the Location of a time.
func (b *builder) newCopy(l *object.CopyLayout, zone val, words []*ir.Value) val {
	vals := []val{stackmap.CopyClass: b.intVal(address(b, l.Class)), stackmap.CopyZone: zone}
	for i, part := range l.Parts {
		if part.Reg.IsFloat() && part.Size == 8 { // so that it stays in a float register round a loop
			vals = append(vals, b.floatVal(words[i]))
		} else {
			vals = append(vals, b.intVal(words[i]))
		}
	}
	return b.newVirtual(&virtual{kind: stackmap.VirtualCopy, class: l.Class, vals: vals})
}

func partsOf(o *virtual) (words []*ir.Value) {
	for _, v := range o.vals[stackmap.FirstCopyPart:] {
		words = append(words, v.bits)
	}
	return words
}

// partAt returns the member for a part of the value at addr, and the base that it is relative to.
func partAt(addr *ir.Value, part goabi.Part) (*ir.Value, member) {
	base, m := scalarAt(addr, object.GoInt64)
	m.size = uintptr(part.Size)
	return base, m.plus(int64(part.Offset))
}

func (b *builder) loadParts(parts []goabi.Part, addr *ir.Value) (words []*ir.Value) {
	for _, part := range parts {
		base, m := partAt(addr, part)
		if part.IsPointer {
			m.class = untracked // helpers store pointers, and do not all say so
		}
		words = append(words, b.load(base, m))
	}
	return words
}

// loadCopy is object.Space.CopyOf.
func (b *builder) loadCopy(l *object.CopyLayout, addr *ir.Value) val {
	words, zone := b.loadParts(l.Parts, addr), b.nilVal()
	if i := slices.IndexFunc(l.Parts, func(part goabi.Part) bool { return part.IsPointer }); i >= 0 {
		j, location := b.newValueJoin(), words[i]
		other := b.choose(ir.Eq, location, address(b, object.LocalZone), b.int(0), location)
		b.when(ir.Ne, other, b.int(0), cold, func() {
			j.arrive(b.typed(object.TagUserdata, b.helper(vm.HelperKeepZone, location)))
		})
		j.arrive(zone)
		zone = j.meet()
	}
	return b.newCopy(l, zone, words)
}

// materializeCopy is materialize for a copy. It does what object.Space.NewCopy does.
func (b *builder) materializeCopy(o *virtual) val {
	const size = object.EmbeddedOffset + object.MaxEmbedded
	l := o.class.Copy
	u := b.effect(ir.Alloc, ir.Word, 0, b.int(int64(size)))
	made := b.add(b.load(b.f.Context(), ctxViewsMade), 1)
	b.store(b.f.Context(), ctxViewsMade, made)
	value := b.add(u, int64(object.EmbeddedOffset))
	words := map[uintptr]*ir.Value{
		0: b.int(int64(object.TagUserdata) | int64(l.Flags)<<24),

		unsafe.Offsetof(object.Userdata{}.Class):     o.vals[stackmap.CopyClass].bits,
		unsafe.Offsetof(object.Userdata{}.Addr):      value,
		unsafe.Offsetof(object.Userdata{}.Owner):     u,
		unsafe.Offsetof(object.Userdata{}.Companion): o.vals[stackmap.CopyZone].bits,
		unsafe.Offsetof(object.Userdata{}.ID):        b.add(b.op(ir.Add, made, made), 1),
	}
	for offset := uintptr(0); offset < size; offset += 8 {
		b.init(u, at(offset, 8, untracked), cmp.Or(words[offset], b.int(0)))
	}
	for i, word := range partsOf(o) {
		base, m := partAt(value, l.Parts[i])
		b.init(base, m, word)
	}
	b.assume(u, nil, viewClass, address(b, o.class))
	b.assume(u, nil, viewAddr, value)
	return b.setMaterialized(o, u)
}

// asCopy returns the virtual copy that v is, or nil.
func (b *builder) asCopy(v val) *virtual {
	if o := b.asVirtual(v); o != nil && o.kind == stackmap.VirtualCopy && !b.dead() {
		return o
	}
	return nil
}

// whenClass is whenView for a body that needs no address, and so leaves a copy virtual.
func (b *builder) whenClass(v val, body func(c *object.Class)) {
	if o := b.asCopy(v); o != nil {
		body(o.class)
		return
	}
	b.whenView(v, func(p view) { body(p.class) })
}

// whenCopyHas builds then with v[key], if v is a virtual copy with such a method or scalar.
func (b *builder) whenCopyHas(v val, key *object.String, then func(v val)) {
	o := b.asCopy(v)
	if o == nil || o.class.Find(key) < 0 {
		return
	}
	switch m := &o.class.Members[o.class.Find(key)]; m.Form {
	case object.Constant:
		then(b.literal(m.Value))
	case object.Plain:
		word := partsOf(o)[slices.IndexFunc(o.class.Copy.Parts, func(part goabi.Part) bool { return uintptr(part.Offset) == m.Offset })]
		if m.Scalar == object.GoUint64 {
			b.check(ir.Ge, word, b.int(0), feedback.Domain)
		}
		then(b.fromScalar(m.Scalar, word))
	}
}

// whenStoresCopy ends the instruction with p[key] = v, if the struct at addr takes a copy and v is one.
func (b *builder) whenStoresCopy(p view, key val, place *object.Place, addr *ir.Value, v val) {
	if !place.Writable || place.Form != object.Inline {
		return
	}
	l := place.Class.Copy
	if o := b.asVirtual(v); o != nil {
		if o.kind == stackmap.VirtualCopy && o.class == l.Class {
			b.overwrite(p, key, l, addr, partsOf(o))
		} else if words := b.partsFromTable(l, o); words != nil {
			b.overwrite(p, key, l, addr, words)
		}
		return
	}
	b.when(ir.Eq, v.tag, b.tagConst(object.TagUserdata), hot, func() {
		// The store of a view that is no copy has to be remembered, so that it can follow its value.
		b.when(ir.Ne, b.load(v.bits, viewClass), address(b, l.Class), hot, b.takeGeneric)
		b.when(ir.NoBits, b.load(v.bits, ownerKind), b.int(object.Copied), hot, b.takeGeneric)
		b.overwrite(p, key, l, addr, b.loadParts(l.Parts, b.load(v.bits, viewAddr)))
	})
}

// overwrite ends the instruction by storing words in p[key], a struct at addr. The views of the
// old value must keep that: see bind/move.go.
func (b *builder) overwrite(p view, key val, l *object.CopyLayout, addr *ir.Value, words []*ir.Value) {
	if b.dead() {
		return
	} else if p.class.Sequence == object.GoSlice {
		b.arrayOf(p, key) // the views of its items may have to follow it to another array first
	} else {
		b.checkCurrent(p)
	}
	if b.dead() {
		return
	}
	// Go cannot find the views that are virtual, until the generic path has exposed them.
	f := b.st.frame
	for _, o := range b.reachable(b.liveRegs(f.proto.Liveness().Across(f.pc)), f.varArgs) {
		if o.kind == stackmap.VirtualView && o.class.Identity == l.Class.Identity && !areApart(o.vals[stackmap.ViewAddr].bits, addr) {
			b.when(ir.Eq, o.vals[stackmap.ViewAddr].bits, addr, cold, b.takeGeneric)
		}
	}
	b.evictViews(l.Class, addr)
	b.clobber(goScalars.set())
	for i, word := range words {
		base, m := partAt(addr, l.Parts[i])
		b.init(base, m, word)
	}
	b.st.steps++ // the interpreter calls __newindex
	b.next()
}

// areApart reports whether two addresses are different fields of one struct.
func areApart(x, y *ir.Value) bool {
	xBase, xField := scalarAt(x, object.GoInt64)
	yBase, yField := scalarAt(y, object.GoInt64)
	return xBase == yBase && xField != yField
}

// evictViews has Go move what is registered for the value of class c at addr, if anything is.
func (b *builder) evictViews(c *object.Class, addr *ir.Value) {
	if b.dead() {
		return
	}
	done := b.newJoin()
	slots, size := b.load(b.f.Context(), ctxViewSlots), b.load(b.f.Context(), ctxViewSlots.plus(8))
	b.when(ir.Eq, size, b.int(0), cold, func() { done.arrive() })
	factor := uint64(object.WordHashFactor)
	probe := b.beginLocalLoop(b.opConst(ir.Shr, b.opConst(ir.Mul, addr, int64(factor)), 32))
	slot := b.op(ir.Add, slots, b.opConst(ir.Shl, b.op(ir.And, probe.vars[0], b.add(size, -1)), 4))
	u, next := b.load(slot, slotView), b.newJoin()
	b.when(ir.Eq, u, b.int(0), hot, func() { done.arrive() })
	b.when(ir.Ne, b.load(slot, slotKey), addr, hot, func() { next.arrive() })
	class := b.load(u, member{viewClass.offset, viewClass.size, untracked})
	b.when(ir.Ne, b.load(class, classIdentity), b.int(int64(c.Identity)), hot, func() { next.arrive() })
	b.markCold()
	ok := b.helper(vm.HelperEvictViews, address(b, c), addr)
	b.clobber(changedByCalls.set())
	b.check(ir.Ne, ok, b.int(0), feedback.Domain)
	done.arrive()
	next.meet(0)
	probe.repeat(b.add(probe.vars[0], 1))
	done.meet(0)
}
