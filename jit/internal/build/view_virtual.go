package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Reading a struct, a pointer or a map from a view emits no allocation, but makes a virtual
// view. With world a real view, world.focus.pos.x is two loads, and leaves these:
//
//	           address           owner   base
//	focus      v1 = load world   world   itself
//	pos        v1 + 16           world   focus
//
// Both are borrowed, as object.VirtualView explains: Go's collector knows nothing of v1, and
// the target lives only because world still points to it. So ALL Go code that may overwrite a Go
// pointer needs one of two things. A call that may run scripts is put between exposeViews and
// hideViews. Any other comes after keepBorrowed, and starts with vm.State.holdBorrowed.

// newView returns a virtual view of memory that owner keeps by a Go pointer of its own.
func (b *builder) newView(c *object.Class, addr, owner *ir.Value) val {
	return b.newViewIn(c, addr, owner, b.int(0), b.int(0), b.int(0))
}

// borrowView returns a virtual view of the target of a Go pointer, which holder keeps. index
// is that of the pointer if holder is a sequence of them, and else 0.
func (b *builder) borrowView(c *object.Class, target, holder, index *ir.Value) val {
	return b.newViewIn(c, target, holder, address(b, c), target, index)
}

// innerView returns a virtual view of a value that is in the memory of p.
func (b *builder) innerView(c *object.Class, addr *ir.Value, p view) val {
	o := b.asVirtual(p.val)
	if o == nil {
		return b.newView(c, addr, b.ownerOf(p))
	}
	return b.newViewIn(c, addr, b.holderOf(p), o.vals[stackmap.ViewBaseClass].bits, o.vals[stackmap.ViewBaseAddr].bits, b.int(0))
}

func (b *builder) newViewIn(c *object.Class, addr, owner, baseClass, baseAddr, index *ir.Value) val {
	return b.newVirtual(&virtual{kind: stackmap.VirtualView, class: c, vals: []val{
		stackmap.ViewClass: b.intVal(address(b, c)), stackmap.ViewAddr: b.intVal(addr), stackmap.ViewOwner: b.typed(object.TagUserdata, owner),
		stackmap.ViewBaseClass: b.intVal(baseClass), stackmap.ViewBaseAddr: b.intVal(baseAddr), stackmap.ViewIndex: b.intVal(index),
		stackmap.ViewMade: b.nilVal(),
	}})
}

// holderOf returns an object from which Go's collector can reach the memory of p.
func (b *builder) holderOf(p view) *ir.Value {
	if o := b.asVirtual(p.val); o != nil {
		return o.vals[stackmap.ViewOwner].bits
	}
	return b.word(p.val)
}

// whenBorrowed builds body for the case that p is borrowed.
func (b *builder) whenBorrowed(p view, body func()) {
	if o := b.asVirtual(p.val); o != nil {
		b.when(ir.Ne, o.vals[stackmap.ViewBaseClass].bits, b.int(0), hot, body)
	}
}

// ownerOf returns the Owner of p, which must not be borrowed.
func (b *builder) ownerOf(p view) *ir.Value {
	if o := b.asVirtual(p.val); o != nil {
		return o.vals[stackmap.ViewOwner].bits
	}
	return b.load(b.word(p.val), viewOwner)
}

// diamond runs build, whose paths all meet again, where the caller may hold on to the
// abstract state. Materializing happens on the edges of a merge, for one.
func (b *builder) diamond(build func() *ir.Value) *ir.Value {
	st := b.st
	v := build()
	*st, b.st = *b.st, st
	return v
}

// materializeView is materialize for a view.
func (b *builder) materializeView(o *virtual) val {
	return b.setMaterialized(o, b.diamond(func() *ir.Value { return b.findView(o) }))
}

func (b *builder) setMaterialized(o *virtual, addr *ir.Value) val {
	result := val{tag: b.refTo(o).tag, bits: addr}
	b.update(&virtual{id: o.id, kind: stackmap.Materialized, vals: []val{result}})
	return result
}

// findView returns the State's one view for the virtual o, which stays virtual. It leaves
// to Go all but a plain hit, and in cold code even that.
func (b *builder) findView(o *virtual) *ir.Value {
	found, made := b.newJoin(), o.vals[stackmap.ViewMade].bits
	b.when(ir.Ne, made, b.int(0), hot, func() { found.arrive(made) })
	if !b.dead() && !b.st.cold {
		b.whenRegistered(o, func(u *ir.Value) { found.arrive(u) })
		b.markCold()
	}
	for i, v := range o.vals[:stackmap.ViewMade] {
		b.store(b.f.Context(), ctxView(i), v.bits)
	}
	b.effect(ir.Helper, ir.Void, int64(vm.HelperView))
	found.arrive(b.load(b.f.Context(), ctxView(0)))
	return found.meet(1)[0]
}

// fresh returns m for a load that is never shared.
func fresh(m member) member { return member{m.offset, m.size, untracked} }

// whenRegistered builds then with the view for o, if there is one and Go has nothing to do to it.
func (b *builder) whenRegistered(o *virtual, then func(u *ir.Value)) {
	addr, owner, index := o.vals[stackmap.ViewAddr].bits, o.vals[stackmap.ViewOwner].bits, o.vals[stackmap.ViewIndex].bits
	found, missed := b.newJoin(), b.newJoin()
	miss := func() { missed.arrive() }
	b.when(ir.Ne, index, b.int(0), hot, func() {
		// An item that is not in the cache must get there, or each collection would take its view.
		kept := b.load(owner, viewCachedItems)
		b.when(ir.Eq, kept, b.int(0), cold, miss)
		b.when(ir.Above, index, b.load(kept, fresh(tableLen)), cold, miss)
		v := b.freshItem(kept, index)
		b.when(ir.Ne, v.tag, b.tagConst(object.TagUserdata), cold, miss)
		b.when(ir.Ne, b.load(v.bits, fresh(viewAddr)), addr, cold, miss)
		found.arrive(v.bits)
	})
	found.arrive(b.probeRegistry(addr, o.vals[stackmap.ViewClass].bits, miss))
	u := found.meet(1)[0]
	current := b.load(u, viewOwner)
	b.when(ir.Ne, o.vals[stackmap.ViewBaseClass].bits, b.int(0), hot, func() {
		b.when(ir.AnyBits, b.load(current, fresh(ownerKind)), b.int(object.IsArray), cold, miss) // it may be stale
		then(u)
	})
	b.when(ir.Ne, current, owner, cold, miss)
	then(u)
	missed.meet(0)
}

// probeRegistry is object.Space.FindView.
func (b *builder) probeRegistry(addr, class *ir.Value, miss func()) *ir.Value {
	slots, size := b.load(b.f.Context(), ctxViewSlots), b.load(b.f.Context(), ctxViewSlots.plus(8))
	b.when(ir.Eq, size, b.int(0), cold, miss)
	factor := uint64(object.WordHashFactor)
	probe, found := b.beginLocalLoop(b.opConst(ir.Shr, b.opConst(ir.Mul, addr, int64(factor)), 32)), b.newJoin()
	slot := b.op(ir.Add, slots, b.opConst(ir.Shl, b.op(ir.And, probe.vars[0], b.add(size, -1)), 4))
	u, next := b.load(slot, slotView), b.newJoin()
	b.when(ir.Eq, u, b.int(0), cold, miss)
	b.when(ir.Ne, b.load(slot, slotKey), addr, hot, func() { next.arrive() })
	b.when(ir.Ne, b.load(u, fresh(viewClass)), class, hot, func() { next.arrive() })
	b.when(ir.AnyBits, b.load(u, fresh(ownerKind)), b.int(object.Asleep), cold, miss)
	found.arrive(u)
	next.meet(0)
	probe.repeat(b.add(probe.vars[0], 1))
	return found.meet(1)[0]
}

// allocated is materialize for a value that Go or a callee is about to get. A view stays
// virtual on this side.
func (b *builder) allocated(v val) val {
	if o := b.asVirtual(v); o != nil && o.kind == stackmap.VirtualView && !o.returned && !b.dead() {
		return b.typed(object.TagUserdata, b.findView(o))
	}
	return b.materialize(v)
}

// liveAcross returns the virtual views and Go strings that are live after the instruction's call.
func (b *builder) liveAcross() []*virtual {
	isLuas := func(o *virtual) bool { return o.kind != stackmap.VirtualView && o.kind != stackmap.VirtualText }
	if !slices.ContainsFunc(b.st.objects, func(o *virtual) bool { return !isLuas(o) }) {
		return nil
	}
	f := b.st.frame
	var regs []val
	if !f.proto.IsBuiltin {
		regs = b.liveRegs(f.proto.Liveness().Across(f.pc))
	}
	return slices.DeleteFunc(b.reachable(regs, f.varArgs), isLuas)
}

// keepBorrowed has Go keep the borrowed views and the texts that are live after the instruction.
// It must come just before the runtime call, with no check in between.
func (b *builder) keepBorrowed() {
	if b.dead() {
		return
	}
	var addrs []*ir.Value
	for _, o := range b.liveAcross() {
		addr := o.vals[stackmap.TextData].bits
		if o.kind == stackmap.VirtualView {
			addr = o.vals[stackmap.ViewBaseAddr].bits
		}
		switch {
		case addr == b.int(0) || slices.Contains(addrs, addr):
		case len(addrs) < abi.MaxBorrowed:
			addrs = append(addrs, addr)
		default:
			b.materialize(b.refTo(o))
		}
	}
	for i, addr := range addrs {
		b.store(b.f.Context(), ctxBorrowed.plus(8*int64(i)), addr)
	}
	if len(addrs) > 0 {
		b.store(b.f.Context(), ctxBorrowedCount, b.int(int64(len(addrs))))
	}
}

// exposeViews materializes the virtual views that are live across the call about to
// be made, so that Go finds them if it moves their values. It returns what they were.
// It also copies the Go strings, which the call could drop.
func (b *builder) exposeViews() (exposed []*virtual) {
	for _, o := range b.liveAcross() {
		if b.materialize(b.refTo(o)); o.kind == stackmap.VirtualView {
			exposed = append(exposed, o)
		}
		b.st.env = nil
	}
	return exposed
}

// hideViews makes the views virtual again after the call, at wherever their values
// are now. Otherwise a rare call in a loop would have the usual path materialize them
// too, where the two paths merge.
func (b *builder) hideViews(exposed []*virtual) {
	for _, o := range exposed {
		if !o.class.Unstable && !o.returned {
			u, zero := b.word(b.refTo(o)), b.intVal(b.int(0))
			b.learn(ir.Ne, u, b.int(0))
			b.update(o.with([]val{
				stackmap.ViewClass: o.vals[stackmap.ViewClass], stackmap.ViewAddr: b.intVal(b.load(u, viewAddr)),
				stackmap.ViewOwner:     b.typed(object.TagUserdata, b.load(u, viewOwner)),
				stackmap.ViewBaseClass: zero, stackmap.ViewBaseAddr: zero, stackmap.ViewIndex: zero,
				stackmap.ViewMade: b.typed(object.TagUserdata, u),
			}))
			b.st.env = nil
		}
	}
}
