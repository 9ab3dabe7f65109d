package build

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file reads and writes Go values directly. internal/runtime/object/view.go has the rules.

var (
	// Go code may move the value, or make the view the script's own copy.
	viewClass = at(unsafe.Offsetof(object.Userdata{}.Class), 8, changedByCalls)
	viewAddr  = at(unsafe.Offsetof(object.Userdata{}.Addr), 8, changedByCalls)
	// Materializing any view may give this one another owner, and nothing would then
	// keep the one that was loaded before alive.
	viewOwner = at(unsafe.Offsetof(object.Userdata{}.Owner), 8, untracked)
	// The collector drops what a slice of pointers keeps, but not the Array of any other.
	viewArray       = at(unsafe.Offsetof(object.Userdata{}.Companion), 8, changedByCalls)
	viewCachedItems = at(unsafe.Offsetof(object.Userdata{}.Companion), 8, untracked)

	// viewIsCurrent is never loaded. It is the key under which checkCurrent is remembered.
	viewIsCurrent = at(unsafe.Offsetof(object.Userdata{}.Key), 8, changedByCalls)

	ownerKind    = at(unsafe.Offsetof(object.Userdata{}.Small), 1, changedByCalls)
	arraySlice   = at(unsafe.Offsetof(object.Userdata{}.User), 8, changedByCalls)
	classIsTable = at(unsafe.Offsetof(object.Class{}.IsTable), 1, immutable)

	ctxViewSlots  = at(unsafe.Offsetof(vm.State{}.Space)+object.ViewSlotsOffset, 8, untracked)
	slotKey       = at(unsafe.Offsetof(object.ViewSlot{}.Key), 8, untracked)
	slotView      = at(unsafe.Offsetof(object.ViewSlot{}.View), 8, untracked)
	ctxSliceHoles = at(unsafe.Offsetof(vm.State{}.SliceHoles), 1, changedByCalls)

	// Only Go code changes these.
	goPointer = at(0, 8, changedByCalls)
	goLen     = at(unsafe.Offsetof(object.SliceHeader{}.Len), 8, changedByCalls)
)

func ctxView(i int) member { return at(unsafe.Offsetof(abi.Context{}.View)+8*uintptr(i), 8, untracked) }

// A view is a value that has been checked to be of a class.
type view struct {
	val
	class *object.Class
	addr  *ir.Value
}

// whenView builds body for each class that the instruction has seen v have. body
// must end its path. What is left is no view, or takes the generic path.
func (b *builder) whenView(v val, body func(p view)) {
	cache := &b.lua().cache().Classes
	cases := cache.Cases()
	if len(cases) == 0 {
		if b.saw(feedback.Unusual) {
			b.stopSpeculating(feedback.OperandType, feedback.Metatable)
		}
		return
	}
	if cache.Megamorphic() {
		b.stopSpeculating(feedback.Shape)
	}
	b.when(ir.Eq, v.tag, b.tagConst(object.TagUserdata), hot, func() {
		v := b.refine(v)
		if b.asCopy(v) != nil {
			v = b.materialize(v)
		}
		if o := b.asVirtual(v); o != nil {
			body(view{v, o.class, o.vals[stackmap.ViewAddr].bits})
			return
		}
		class := b.load(v.bits, viewClass)
		for i, c := range cases {
			matched := func() { body(view{v, c.Value, b.load(v.bits, viewAddr)}) }
			if i < len(cases)-1 {
				b.when(ir.Eq, class, address(b, c.Value), hot, matched)
			} else if b.check(ir.Eq, class, address(b, c.Value), feedback.Shape); !b.dead() {
				matched()
			}
		}
	})
}

// ownerOf returns what keeps the memory of p alive.
func (b *builder) ownerOf(p view) *ir.Value {
	if o := b.asVirtual(p.val); o != nil {
		return o.vals[stackmap.ViewOwner].bits
	}
	return b.load(b.word(p.val), viewOwner)
}

// materializeView is materialize for a view. It cannot branch, so it asks Go.
func (b *builder) materializeView(o *virtual) val { return b.setMaterialized(o, b.viewByHelper(o)) }

func (b *builder) setMaterialized(o *virtual, u *ir.Value) val {
	result := b.typed(object.TagUserdata, u)
	b.update(&virtual{id: o.id, kind: stackmap.Materialized, vals: []val{result}})
	return result
}

func (b *builder) viewByHelper(o *virtual) *ir.Value {
	for i, field := range [...]int{stackmap.ViewClass, stackmap.ViewAddr, stackmap.ViewOwner} {
		b.store(b.f.Context(), ctxView(i), o.vals[field].bits)
	}
	b.effect(ir.Helper, ir.Void, int64(vm.HelperView))
	return b.load(b.f.Context(), ctxView(0))
}

// findView returns the State's one view for the virtual o, which stays virtual. It probes
// the registry as object.Space.View does, and leaves to that all but a plain hit.
func (b *builder) findView(o *virtual) *ir.Value {
	addr, found, missed := o.vals[stackmap.ViewAddr].bits, b.newJoin(), b.newJoin()
	miss := func() { missed.arrive() }
	fresh := func(m member) member { return member{m.offset, m.size, untracked} }
	slots, size := b.load(b.f.Context(), ctxViewSlots), b.load(b.f.Context(), ctxViewSlots.plus(8))
	b.when(ir.Eq, size, b.int(0), cold, miss)
	factor := uint64(object.WordHashFactor)
	probe := b.beginLocalLoop(b.opConst(ir.Shr, b.opConst(ir.Mul, addr, int64(factor)), 32))
	slot := b.op(ir.Add, slots, b.opConst(ir.Shl, b.op(ir.And, probe.vars[0], b.add(size, -1)), 4))
	u, next := b.load(slot, slotView), b.newJoin()
	b.when(ir.Eq, u, b.int(0), cold, miss)
	b.when(ir.Ne, b.load(slot, slotKey), addr, hot, func() { next.arrive() })
	b.when(ir.Ne, b.load(u, fresh(viewClass)), o.vals[stackmap.ViewClass].bits, hot, func() { next.arrive() })
	b.when(ir.AnyBits, b.load(u, fresh(ownerKind)), b.int(object.Asleep), cold, miss)
	b.when(ir.Ne, b.load(u, viewOwner), o.vals[stackmap.ViewOwner].bits, cold, miss)
	found.arrive(u)
	next.meet(0)
	probe.repeat(b.add(probe.vars[0], 1))
	if missed.meet(0); !b.dead() {
		found.arrive(b.viewByHelper(o))
	}
	return found.meet(1)[0]
}

// allocated is materialize for a value that Go or a callee is about to get, where code may
// branch. A view stays virtual on this side.
func (b *builder) allocated(v val) val {
	if o := b.asVirtual(v); o != nil && o.kind == stackmap.VirtualView && !b.dead() {
		return b.typed(object.TagUserdata, b.findView(o))
	}
	return b.materialize(v)
}

// exposeViews materializes the virtual views that are live across the call about to
// be made, so that Go finds them if it moves their values. It returns what they were.
func (b *builder) exposeViews() (exposed []*virtual) {
	f := b.st.frame
	if !slices.ContainsFunc(b.st.objects, func(o *virtual) bool { return o.kind == stackmap.VirtualView }) {
		return nil
	}
	var regs []val
	if !f.proto.IsBuiltin {
		regs = b.liveRegs(f.proto.Liveness().Across(f.pc))
	}
	for _, o := range b.reachable(regs, f.varArgs) {
		if o.kind == stackmap.VirtualView {
			b.setMaterialized(o, b.findView(o))
			exposed = append(exposed, o)
		}
	}
	b.st.env = nil
	return exposed
}

// hideViews makes the views virtual again after the call, at wherever their values
// are now. Otherwise a rare call in a loop would have the usual path materialize them
// too, where the two paths merge. Identity is safe, as materializing finds the same view.
func (b *builder) hideViews(exposed []*virtual) {
	for _, o := range exposed {
		if !o.class.Unstable {
			u, vals := b.word(b.refTo(o)), slices.Clone(o.vals)
			vals[stackmap.ViewAddr] = b.intVal(b.load(u, viewAddr))
			vals[stackmap.ViewOwner] = b.typed(object.TagUserdata, b.load(u, viewOwner))
			b.update(o.with(vals))
			b.st.env = nil
		}
	}
}

// checkCurrent checks that a store to the memory of p needs nothing else, as
// object.WriteBound does.
func (b *builder) checkCurrent(p view) {
	// Only a call can make it stale, so an allocated view needs one check between two.
	if b.asVirtual(p.val) == nil {
		if b.lookup(b.loadKey(p.bits, nil, viewIsCurrent)) != nil {
			return
		}
		defer func() { b.assume(p.bits, nil, viewIsCurrent, b.int(1)) }()
	}
	owner, done := b.ownerOf(p), b.newJoin()
	kind := b.load(owner, ownerKind)
	b.when(ir.AnyBits, kind, b.int(object.IsArray|object.IsCell), hot, func() {
		b.check(ir.Eq, b.opConst(ir.And, kind, object.IsCell), b.int(0), feedback.Domain)
		slice := b.load(owner, arraySlice)
		b.check(ir.Eq, b.load(b.load(slice, viewAddr), goPointer), b.load(owner, viewAddr), feedback.Domain)
		done.arrive()
	})
	done.arrive()
	done.meet(0)
}

// typeTag returns the tag by which the type function names v.
func (b *builder) typeTag(v val) *ir.Value {
	if o := b.asVirtual(v); o != nil && o.class != nil && o.class.IsTable {
		return b.tagConst(object.TagTable)
	} else if o != nil || !b.tags(v).Has(object.TagUserdata) {
		return v.tag
	}
	if !object.TagSet(b.lua().cache().ArgTags[0].Load()).Has(object.TagUserdata) {
		b.check(ir.Ne, v.tag, b.tagConst(object.TagUserdata), feedback.OperandType)
		return v.tag
	}
	j := b.newJoin()
	b.when(ir.Eq, v.tag, b.tagConst(object.TagUserdata), hot, func() {
		class := b.load(v.bits, viewClass)
		b.when(ir.Eq, class, b.int(0), cold, func() { j.arrive(v.tag) })
		j.arrive(b.choose(ir.Ne, b.load(class, classIsTable), b.int(0), b.tagConst(object.TagTable), b.tagConst(object.TagUserdata)))
	})
	j.arrive(v.tag)
	return j.meet(1)[0]
}

// checkFlags checks that the table t has none of the flags.
func (b *builder) checkFlags(t val, flags int64) {
	if !b.dead() && b.asVirtual(t) == nil {
		b.check(ir.Eq, b.opConst(ir.And, b.load(b.word(t), objectFlags), flags), b.int(0), feedback.Metatable)
	}
}

// goItems returns where the items of p are, and how many.
func (b *builder) goItems(p view) (data, n *ir.Value) {
	if p.class.Sequence == object.GoSlice {
		return b.load(p.addr, goPointer), b.load(p.addr, goLen)
	}
	return p.addr, b.int(p.class.Len)
}

// locate builds inside with the place of p[key] and its address, or outside for an
// index beyond a sequence. Other keys take the generic path.
func (b *builder) locate(p view, key val, inside func(place *object.Place, addr *ir.Value), outside func()) {
	if name := b.constantString(key); name != nil && p.class.Find(name) >= 0 && (!p.class.ColonOnly || b.st.frame.code().Op == bytecode.Self) {
		m := &p.class.Members[p.class.Find(name)]
		inside(&m.Place, b.add(p.addr, int64(m.Offset)))
		return
	}
	if p.class.Sequence == object.NoSequence || !b.tags(key).Has(object.TagInt) {
		b.takeGeneric()
		return
	}
	position := b.add(b.expect(key, object.TagInt).bits, -1)
	data, n := b.goItems(p)
	if !b.hasFailed(feedback.Bounds) && b.lua().code().Op != bytecode.ForIn {
		b.guard(ir.Below, position, n, feedback.Bounds)
	}
	b.when(ir.Below, position, n, hot, func() {
		inside(&p.class.Item, b.op(ir.Add, data, b.opConst(ir.Mul, position, int64(p.class.ItemSize))))
	})
	if b.check(ir.Eq, b.load(b.f.Context(), ctxSliceHoles), b.int(0), feedback.Domain); !b.dead() {
		outside()
	}
}

// scalarAt returns the member for a scalar at addr, and the base that it is relative to.
func scalarAt(addr *ir.Value, k object.Scalar) (base *ir.Value, m member) {
	m = member{class: goScalars, size: [...]uintptr{
		object.GoBool: 1, object.GoInt8: 1, object.GoInt16: 2, object.GoInt32: 4, object.GoInt64: 8,
		object.GoUint8: 1, object.GoUint16: 2, object.GoUint32: 4, object.GoUint64: 8, object.GoFloat32: 4, object.GoFloat64: 8}[k]}
	if addr.Op == ir.Add && addr.Args[1].Op == ir.Const && uint64(addr.Args[1].Aux) < 1<<20 {
		return addr.Args[0], m.plus(addr.Args[1].Aux)
	}
	return addr, m
}

func (b *builder) signExtend(x *ir.Value, size uintptr) *ir.Value {
	unused := 64 - 8*int64(size)
	return b.opConst(ir.Sar, b.opConst(ir.Shl, x, unused), unused)
}

// readView builds then with p[key].
func (b *builder) readView(p view, key val, then func(v val)) {
	byHelper := func() {
		ok := b.helper(vm.HelperReadBound, b.allocated(p.val).bits, b.word(key), key.tag)
		v := b.dynamic(b.arg(2), b.arg(1), object.AnyTag)
		b.clobber(changedByCalls.set())
		b.when(ir.Eq, ok, b.int(0), cold, b.takeGeneric)
		then(v)
	}
	b.locate(p, key, func(place *object.Place, addr *ir.Value) {
		isItem := place == &p.class.Item
		switch {
		case place.Form == object.Constant:
			then(b.literal(place.Value))
		case place.Form == object.Plain && place.Scalar != object.GoFloat32:
			then(b.loadScalar(addr, place.Scalar))
		case place.Form == object.Atomic:
			then(b.loadCopy(place.Class.Copy, addr))
		case place.Form == object.Text:
			length := b.load(addr, goLen)
			b.check(ir.BelowEq, length, b.int(object.LongString), feedback.Domain)
			then(b.typed(object.TagString, b.helper(vm.HelperText, b.load(addr, goPointer), length)))
		case place.Form == object.Inline:
			var owner *ir.Value
			if isItem && p.class.Sequence == object.GoSlice {
				owner = b.arrayOf(p, key)
			} else {
				owner = b.ownerOf(p)
			}
			then(b.newVirtual(&virtual{kind: stackmap.VirtualView, class: place.Class, vals: []val{
				stackmap.ViewClass: b.intVal(address(b, place.Class)), stackmap.ViewAddr: b.intVal(addr),
				stackmap.ViewOwner: b.typed(object.TagUserdata, owner),
			}}))
		case place.Form == object.Pointer && isItem && p.object == 0:
			b.whenKept(p, key.bits, b.load(addr, goPointer), then)
			b.markCold()
			byHelper()
		case place.Form == object.Indirect:
			b.takeGeneric()
		default:
			byHelper()
		}
	}, func() { then(b.nilVal()) })
}

// arrayOf returns the owner for the item key of the slice p.
func (b *builder) arrayOf(p view, key val) *ir.Value {
	u := b.allocated(p.val).bits
	data, _ := b.goItems(p)
	array := b.load(u, viewArray)
	if !b.hasFailed(feedback.Domain) && p.object == 0 {
		b.guard(ir.Ne, array, b.int(0), feedback.Domain)
		b.guard(ir.Eq, b.load(array, viewAddr), data, feedback.Domain)
	} else {
		j := b.newJoin()
		b.when(ir.Eq, array, b.int(0), cold, func() {
			b.helper(vm.HelperReadBound, u, key.bits, b.tagConst(object.TagInt))
			b.clobber(changedByCalls.set())
			j.arrive(b.load(u, viewArray))
		})
		// The host has replaced the array, and the views of its items may have to follow.
		b.when(ir.Ne, b.load(array, viewAddr), data, cold, b.takeGeneric)
		j.arrive(array)
		array = j.meet(1)[0]
	}
	if !b.dead() {
		// Until the next call it is as current as a base, which spares each store its check.
		b.assume(array, nil, ownerKind, b.int(0))
	}
	return array
}

// whenKept builds then with the view that p keeps for its item i, if that stands for target.
func (b *builder) whenKept(p view, i, target *ir.Value, then func(v val)) {
	kept, other := b.load(p.bits, viewCachedItems), b.newJoin()
	miss := func() { other.arrive() }
	fresh := func(m member) member { return member{m.offset, m.size, untracked} }
	b.when(ir.Eq, kept, b.int(0), cold, miss)
	b.when(ir.Above, i, b.load(kept, fresh(tableLen)), cold, miss)
	v := b.loadValue(b.load(kept, fresh(tableArray)), b.opConst(ir.Shl, i, 4), -object.ValueSize, untracked)
	b.when(ir.Ne, v.tag, b.tagConst(object.TagUserdata), cold, miss)
	b.when(ir.Ne, b.load(v.bits, viewAddr), target, cold, miss)
	then(b.refine(v))
	other.meet(0)
}

func (b *builder) loadScalar(addr *ir.Value, k object.Scalar) val {
	base, m := scalarAt(addr, k)
	x := b.load(base, m)
	switch k {
	case object.GoBool:
		return b.boolean(ir.Ne, x, b.int(0))
	case object.GoFloat64:
		return b.floatVal(x)
	case object.GoInt8, object.GoInt16, object.GoInt32:
		x = b.signExtend(x, m.size)
	case object.GoUint64:
		b.check(ir.Ge, x, b.int(0), feedback.Domain)
	}
	return b.intVal(x)
}

// writeView ends the instruction with p[key] = v.
func (b *builder) writeView(p view, key, v val) {
	b.locate(p, key, func(place *object.Place, addr *ir.Value) {
		if b.whenStoresCopy(p, key, place, addr, v); b.dead() {
			return
		}
		k := place.Scalar
		if place.Form == object.Plain && place.Writable && p.class.Sequence != object.GoSlice {
			b.checkCurrent(p)
		}
		base, m := scalarAt(addr, k)
		store := func(x *ir.Value) {
			b.store(base, m, x)
			b.next()
		}
		switch {
		case place.Form != object.Plain || !place.Writable:
			b.takeGeneric()
		case k == object.GoFloat32:
			ok := b.helper(vm.HelperWriteBound, b.allocated(p.val).bits, b.word(key), key.tag, b.word(v), v.tag)
			b.clobber(goScalars.set())
			b.check(ir.Ne, ok, b.int(0), feedback.Domain)
			b.next()
		case k == object.GoBool:
			b.checkTags(v, object.TagTrue.Set()|object.TagFalse.Set(), feedback.OperandType)
			store(b.add(v.tag, -int64(object.TagFalse)))
		default:
			b.switchTag(v, b.seenTags(), numberTags, func(v val, _ object.Tag) {
				if k == object.GoFloat64 {
					store(b.exactFloat(v))
					return
				}
				x, low := b.exactInt(v), int64(1)<<(8*m.size)-1
				switch k {
				case object.GoInt8, object.GoInt16, object.GoInt32:
					b.check(ir.Eq, b.signExtend(x, m.size), x, feedback.Domain)
					x = b.opConst(ir.And, x, low) // as a load would give it
				case object.GoUint8, object.GoUint16, object.GoUint32:
					b.check(ir.BelowEq, x, b.int(low), feedback.Domain)
				case object.GoUint64:
					b.check(ir.Ge, x, b.int(0), feedback.Domain)
				}
				store(x)
			})
		}
	}, b.takeGeneric)
}

// nextGoItem builds a ForIn whose iterator is that of ipairs, over a view.
func (b *builder) nextGoItem(in bytecode.Instr, p view, control val) {
	i := b.intVal(b.add(b.expect(control, object.TagInt).bits, 1))
	b.readView(p, i, func(v val) {
		b.st.steps++
		b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), hot, func() { b.jump(bytecode.PC(in.D)) })
		b.iterate(in, b.take(list{vals: []val{i, v}}, int(in.C)), b.int(int64(object.NoCursor)))
	})
}
