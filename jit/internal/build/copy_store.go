package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file stores copies of small structs in Go's memory. A view of the old value must keep that,
// and so becomes an orphan: see bind/move.go. After
//
//	local p = e.pos
//	e.pos = p + e.vel
//
// p is a virtual orphan, which has the old parts. If the registry had a view of e.pos, then Go has
// made a real orphan of it, which other code may write to, and p only stands for that.

// whenStoresCopy ends the instruction with p[key] = v, if the struct at addr takes a copy and v is one.
func (b *builder) whenStoresCopy(p view, key val, place *object.Place, addr *ir.Value, v val) {
	if !place.Writable || place.Form != object.Inline {
		return
	}
	l := place.Class.Copy
	if o := b.asVirtual(v); o != nil {
		if o.kind == stackmap.VirtualCopy && o.class == l.Class {
			b.overwrite(p, key, l, addr, partsOf(o))
		} else if o.kind == stackmap.VirtualView && (o.class == place.Class || o.class == l.Class) {
			b.storeView(p, key, place, addr, view{v, o.class, o.vals[stackmap.ViewAddr].bits})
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

// storeView ends the instruction by copying from, a virtual view, to p[key], a struct at addr.
func (b *builder) storeView(p view, key val, place *object.Place, addr *ir.Value, from view) {
	l := place.Class.Copy
	if b.checkCurrent(from); b.dead() {
		return
	} else if from.class == l.Class { // a read-only value stays where it is
		b.overwrite(p, key, l, addr, b.loadParts(l.Parts, from.addr))
		return
	}
	// The views of a writable one may have to follow the copy later, so Go links the two places.
	to := b.checkWritable(p, key)
	if b.dead() {
		return
	}
	if b.when(ir.Eq, from.addr, addr, cold, b.takeGeneric); b.dead() {
		return
	}
	for _, o := range b.liveAcross() {
		if !b.dead() && o.kind == stackmap.VirtualView && o.class.Identity == l.Class.Identity && !areApart(o.vals[stackmap.ViewAddr].bits, addr) {
			b.when(ir.Eq, o.vals[stackmap.ViewAddr].bits, addr, cold, b.takeGeneric)
		}
	}
	if b.dead() {
		return
	}
	for i, v := range b.asVirtual(from.val).vals[:stackmap.ViewMade] {
		b.store(b.f.Context(), ctxView(i), v.bits)
	}
	restore := b.knownOfViews(l.Class.Identity)
	linked := b.helper(vm.HelperLinkCopy, addr, to[0], to[1], to[2])
	b.clobber(changedByCalls.set())
	if b.when(ir.Eq, linked, b.int(0), cold, b.takeGeneric); !b.dead() {
		restore()
		b.storeParts(l, addr, b.loadParts(l.Parts, from.addr))
	}
}

// checkWritable checks that a store to the memory of p[key] needs nothing else. It returns the Owner,
// the BaseClass and the BaseAddr that a view of p[key] would have.
func (b *builder) checkWritable(p view, key val) (words [3]*ir.Value) {
	if b.dead() {
		return words
	} else if p.class.Sequence == object.GoSlice {
		return [...]*ir.Value{b.arrayOf(p, key), b.int(0), b.int(0)}
	} else if b.checkCurrent(p); b.dead() {
		return words
	} else if o := b.asVirtual(p.val); o != nil {
		return [...]*ir.Value{b.holderOf(p), o.vals[stackmap.ViewBaseClass].bits, o.vals[stackmap.ViewBaseAddr].bits}
	}
	return [...]*ir.Value{b.ownerOf(p), b.int(0), b.int(0)}
}

// overwrite ends the instruction by storing words in p[key], a struct at addr. The views of the
// old value must keep that: see bind/move.go.
func (b *builder) overwrite(p view, key val, l *object.CopyLayout, addr *ir.Value, words []*ir.Value) {
	if b.checkWritable(p, key); b.dead() {
		return
	}
	// Go cannot find the views that are virtual. One that is known to be of this place can become an
	// orphan here. For any other, the generic path has to expose it.
	var old *virtual
	for _, o := range b.liveAcross() {
		if o.kind != stackmap.VirtualView || o.class.Identity != l.Class.Identity {
			continue
		} else if at := o.vals[stackmap.ViewAddr].bits; at == addr && old == nil {
			old = o
		} else if !areApart(at, addr) {
			b.check(ir.Ne, at, addr, feedback.Domain)
		}
	}
	made := b.evictViews(l.Class, addr, old)
	if old != nil && !b.dead() {
		b.update(&virtual{id: old.id, kind: stackmap.VirtualOrphan, class: old.class, vals: b.copyVals(old.class, made, b.loadParts(l.Parts, addr))})
		b.st.env = nil
	}
	b.storeParts(l, addr, words)
}

func (b *builder) storeParts(l *object.CopyLayout, addr *ir.Value, words []*ir.Value) {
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

// evictViews has Go move what is registered for the value of class c at addr, if anything is. It
// then returns the view for old, if that is not nil, and in all other cases nil.
func (b *builder) evictViews(c *object.Class, addr *ir.Value, old *virtual) val {
	made := b.nilVal()
	if b.dead() {
		return made
	}
	done, restore := b.newValueJoin(), b.knownOfViews(c.Identity)
	slots, size := b.load(b.f.Context(), ctxViewSlots), b.load(b.f.Context(), ctxViewSlots.plus(8))
	b.when(ir.Eq, size, b.int(0), cold, func() { done.arrive(made) })
	factor := uint64(object.WordHashFactor)
	probe := b.beginLocalLoop(b.opConst(ir.Shr, b.opConst(ir.Mul, addr, int64(factor)), 32))
	slot := b.op(ir.Add, slots, b.opConst(ir.Shl, b.op(ir.And, probe.vars[0], b.add(size, -1)), 4))
	u, next := b.load(slot, slotView), b.newJoin()
	b.when(ir.Eq, u, b.int(0), hot, func() { done.arrive(made) })
	b.when(ir.Ne, b.load(slot, slotKey), addr, hot, func() { next.arrive() })
	class := b.load(u, member{viewClass.offset, viewClass.size, untracked})
	b.when(ir.Ne, b.load(class, classIdentity), b.int(int64(c.Identity)), hot, func() { next.arrive() })
	if b.markCold(); old != nil {
		made = b.typed(object.TagUserdata, b.findView(old))
	}
	ok := b.helper(vm.HelperEvictViews, address(b, c), addr)
	b.clobber(changedByCalls.set())
	b.check(ir.Ne, ok, b.int(0), feedback.Domain)
	done.arrive(made)
	next.meet(0)
	probe.repeat(b.add(probe.vars[0], 1))
	made = done.meet()
	restore()
	return made
}

// knownOfViews returns a function that assumes again what is known now of the classes and addresses
// of the views in registers, but for those whose type has the Identity moved.
func (b *builder) knownOfViews(moved uintptr) (restore func()) {
	type known struct{ view, class, addr *ir.Value }
	var views []known
	for _, v := range b.st.regs {
		if v.tag == nil || v.object != 0 || b.dead() || !b.is(v, object.TagUserdata) {
			continue
		}
		class, addr := b.lookup(b.loadKey(v.bits, nil, viewClass)), b.lookup(b.loadKey(v.bits, nil, viewAddr))
		if class == nil || addr == nil {
			continue
		}
		if c, ok := b.constant(class); ok && c != 0 && heap.At[object.Class](uintptr(c)).Identity != moved {
			views = append(views, known{v.bits, b.int(c), addr})
		}
	}
	return func() {
		for i := 0; i < len(views) && !b.dead(); i++ {
			b.assume(views[i].view, nil, viewClass, views[i].class)
			b.assume(views[i].view, nil, viewAddr, views[i].addr)
		}
	}
}

// materializeOrphan is materialize for an orphan.
func (b *builder) materializeOrphan(o *virtual) val {
	return b.setMaterialized(o, b.diamond(func() *ir.Value {
		j, made := b.newJoin(), o.vals[stackmap.OrphanMade].bits
		b.when(ir.Ne, made, b.int(0), cold, func() { j.arrive(made) })
		b.store(b.f.Context(), ctxView(0), address(b, o.class))
		b.effect(ir.Helper, ir.Void, int64(vm.HelperOrphan))
		u := b.load(b.f.Context(), ctxView(0))
		addr := b.load(u, fresh(viewAddr))
		for i, word := range partsOf(o) {
			base, m := partAt(addr, o.class.Copy.Parts[i])
			b.init(base, fresh(m), word)
		}
		j.arrive(u)
		return j.meet(1)[0]
	}))
}

// currentParts returns the parts of a virtual copy or orphan.
func (b *builder) currentParts(o *virtual) []*ir.Value {
	words := partsOf(o)
	if o.kind == stackmap.VirtualCopy {
		return words
	}
	j, made := b.newJoin(), o.vals[stackmap.OrphanMade].bits
	b.when(ir.Ne, made, b.int(0), cold, func() { j.arrive(b.loadParts(o.class.Copy.Parts, b.load(made, viewAddr))...) })
	for i, v := range o.vals[stackmap.FirstCopyPart:] {
		words[i] = b.word(v)
	}
	j.arrive(words...)
	return j.meet(len(words))
}
