package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The files view*.go read and write Go values directly. internal/runtime/object/view.go has the rules.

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
	// viewIsReadable is the same for checkReadable.
	viewIsReadable = at(unsafe.Offsetof(object.Userdata{}.Aux), 8, changedByCalls)

	ownerKind      = at(unsafe.Offsetof(object.Userdata{}.Small), 1, changedByCalls)
	arraySlice     = at(unsafe.Offsetof(object.Userdata{}.User), 8, changedByCalls)
	classIsTable   = at(unsafe.Offsetof(object.Class{}.IsTable), 1, immutable)
	classByAddress = at(unsafe.Offsetof(object.Class{}.ByAddress), 1, immutable)

	ctxViewSlots     = at(unsafe.Offsetof(vm.State{}.Space)+object.ViewSlotsOffset, 8, untracked)
	slotKey          = at(unsafe.Offsetof(object.ViewSlot{}.Key), 8, untracked)
	slotView         = at(unsafe.Offsetof(object.ViewSlot{}.View), 8, untracked)
	ctxBorrowed      = at(unsafe.Offsetof(abi.Context{}.Borrowed)+unsafe.Offsetof(abi.Borrowed{}.Addrs), 8, untracked)
	ctxBorrowedCount = at(unsafe.Offsetof(abi.Context{}.Borrowed)+unsafe.Offsetof(abi.Borrowed{}.Count), 1, untracked)
	ctxSliceHoles    = at(unsafe.Offsetof(vm.State{}.SliceHoles), 1, changedByCalls)

	ctxTwinned         = at(unsafe.Offsetof(vm.State{}.Twinned), 1, changedByCalls)
	ctxPointsIntoCells = at(unsafe.Offsetof(vm.State{}.PointsIntoCells), 1, changedByCalls)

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

// checkCurrent checks that a store to the memory of p needs nothing else, as
// object.WriteBound does.
func (b *builder) checkCurrent(p view) { b.checkOwner(p, viewIsCurrent, object.IsArray|object.IsCell) }

// checkReadable checks that the memory of p is not in an array that its slice has left.
func (b *builder) checkReadable(p view) { b.checkOwner(p, viewIsReadable, object.IsArray) }

// checkOwner checks that the Owner of p, if it is of one of the kinds, is a current Array.
func (b *builder) checkOwner(p view, checked member, kinds int64) {
	// Only a call can make it stale, so an allocated view needs one check between two.
	if b.asVirtual(p.val) == nil {
		if b.lookup(b.loadKey(b.word(p.val), nil, checked)) != nil {
			return
		}
		defer func() { b.assume(b.word(p.val), nil, checked, b.int(1)) }()
	}
	done := b.newJoin()
	b.whenBorrowed(p, func() {
		// Its Owner is not known. A Cell matters only if it has a home, and few States point to those.
		if kinds&object.IsCell != 0 {
			b.check(ir.Eq, b.load(b.f.Context(), ctxPointsIntoCells), b.int(0), feedback.Domain)
		}
		done.arrive()
	})
	owner := b.ownerOf(p)
	kind := b.load(owner, ownerKind)
	b.when(ir.AnyBits, kind, b.int(kinds), hot, func() {
		b.check(ir.Eq, b.opConst(ir.And, kind, kinds&object.IsCell), b.int(0), feedback.Domain)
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

// scalarAt returns the member for a scalar at addr, and the base that it is relative to.
func scalarAt(addr *ir.Value, k object.Scalar) (base *ir.Value, m member) {
	return relative(addr, member{class: goScalars, size: k.Size()})
}

// relative returns the base and the member by which to load m at addr, with no addition.
func relative(addr *ir.Value, m member) (*ir.Value, member) {
	if addr.Op == ir.Add && addr.Args[1].Op == ir.Const && uint64(addr.Args[1].Aux) < 1<<20 {
		return addr.Args[0], m.plus(addr.Args[1].Aux)
	}
	return addr, m
}

func (b *builder) signExtend(x *ir.Value, size uintptr) *ir.Value {
	unused := 64 - 8*int64(size)
	return b.opConst(ir.Sar, b.opConst(ir.Shl, x, unused), unused)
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

// locate builds inside with the place of p[key] and its address, or outside for an
// index beyond a sequence. It builds entry for a map, and other keys take the generic path.
func (b *builder) locate(p view, key val, inside func(place *object.Place, addr *ir.Value, key val), outside, entry func()) {
	if name := b.constantString(key); name != nil && p.class.Find(name) >= 0 && (!p.class.ColonOnly || b.st.frame.code().Op == bytecode.Self) {
		m := &p.class.Members[p.class.Find(name)]
		inside(&m.Place, b.add(p.addr, int64(m.Offset)), key)
		return
	}
	if p.class.Map != nil {
		entry()
		return
	}
	if b.is(key, object.TagFloat) && p.class.Sequence != object.NoSequence {
		key = b.intVal(b.exactInt(key))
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
		inside(&p.class.Item, b.op(ir.Add, data, b.opConst(ir.Mul, position, int64(p.class.ItemSize))), key)
	})
	if b.check(ir.Eq, b.load(b.f.Context(), ctxSliceHoles), b.int(0), feedback.Domain); !b.dead() {
		outside()
	}
}

// equalViews builds a jump on x == y for two userdata. Without a metamethod of the host's,
// two structs are equal only if they are one.
func (b *builder) equalViews(x, y val) {
	if x.object == 0 && y.object == 0 {
		b.exitIf(ir.Eq, x.bits, y.bits, b.way(true))
	}
	identify := func(v val) (class, addr *ir.Value) {
		if o := b.asVirtual(v); o != nil {
			if o.kind != stackmap.VirtualView || !o.class.ByAddress {
				b.takeGeneric()
				return b.int(0), b.int(0)
			}
			return address(b, o.class), o.vals[stackmap.ViewAddr].bits
		}
		class = b.load(b.word(v), viewClass)
		b.when(ir.Eq, class, b.int(0), cold, b.takeGeneric)
		b.when(ir.Eq, b.load(class, classByAddress), b.int(0), cold, b.takeGeneric)
		b.when(ir.AnyBits, b.load(b.word(v), ownerKind), b.int(object.Copied), cold, b.takeGeneric)
		return class, b.load(b.word(v), viewAddr)
	}
	xClass, xAddr := identify(x)
	yClass, yAddr := identify(y)
	b.when(ir.Eq, xAddr, yAddr, hot, func() {
		b.when(ir.Ne, xClass, yClass, cold, b.takeGeneric) // two modes, or a struct and its first field
		b.outcome(true)
	})
	b.result(b.literal(object.False)) // in place of the call of __eq
}
