package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has partial escape analysis. A constructor emits nothing: it adds a virtual
// object to the abstractState, and loads and stores work on that. The object is
// materialized, which means allocated and filled, when something needs its address: a
// call, a return, a store into an allocated object. Each path decides for itself.
//
//	local box = {size = 2}        virtual object 1 = {size: 2}
//	if keep then return box end   on this path: alloc, stores, return
//	return box.size * n           on this one: mul 2, n
//
// A register names a virtual object by its id. Materializing replaces the object's
// entry with one that holds the address, so all references on that path see the same
// allocation. If a guard fails while the object is virtual, the frame state has its
// contents and package deopt allocates it. merge.go and loop.go keep objects virtual
// across control flow.

// A virtual is the contents of a table, closure, box, view or Go string that is not allocated. It
// is immutable, as states and frame states share it: a store makes a new one with the
// same id.
type virtual struct {
	id    stackmap.ObjectID
	kind  stackmap.ObjectKind
	shape *object.Shape
	proto *object.Proto
	class *object.Class
	vals  []val // as kind says
	// The room that a table is allocated with, if it needs no more.
	roomItems, roomFields int
	// lengthGuarded is set once a field guard relies on the length of a table.
	lengthGuarded bool
	// returned is set for the view of a slice that a Go function has returned. The registry may
	// not find that again, so once it is materialized it stays so.
	returned bool

	env *ir.Env
}

// maxVirtualValues bounds the slots, and the items, of a virtual table.
const maxVirtualValues = 64

func (o *virtual) slots() []val { return o.vals[1 : 1+len(o.shape.Fields)] }
func (o *virtual) items() []val { return o.vals[1+len(o.shape.Fields):] }

// sameForm reports whether o and other could be one virtual but for their values.
func (o *virtual) sameForm(other *virtual) bool {
	return o.kind == other.kind && o.shape == other.shape && o.proto == other.proto && o.class == other.class &&
		o.lengthGuarded == other.lengthGuarded && o.returned == other.returned && len(o.vals) == len(other.vals)
}

// with returns o with other values.
func (o *virtual) with(vals []val) *virtual {
	changed := *o
	changed.vals, changed.env = vals, nil
	return &changed
}

func (st *abstractState) find(id stackmap.ObjectID) int {
	for i := len(st.objects) - 1; i >= 0; i-- {
		if st.objects[i].id == id {
			return i
		}
	}
	return -1
}

func (b *builder) virtualOf(id stackmap.ObjectID) *virtual { return b.st.objects[b.st.find(id)] }

// asVirtual returns the virtual that v is, or nil if v is allocated.
func (b *builder) asVirtual(v val) *virtual {
	if v = b.refine(v); v.object != 0 {
		return b.virtualOf(v.object)
	}
	return nil
}

func (b *builder) update(o *virtual) {
	objects := slices.Clone(b.st.objects)
	objects[b.st.find(o.id)] = o
	b.st.objects = objects
}

func (b *builder) setVirtual(o *virtual, i int, v val) {
	vals := slices.Clone(o.vals)
	vals[i] = b.refine(v)
	b.update(o.with(vals))
}

func (b *builder) refTo(o *virtual) val {
	tag := [...]object.Tag{
		stackmap.VirtualTable: object.TagTable, stackmap.VirtualClosure: object.TagFunction,
		stackmap.VirtualBox: object.TagBox, stackmap.VirtualView: object.TagUserdata,
		stackmap.VirtualCopy: object.TagUserdata, stackmap.VirtualText: object.TagString, stackmap.VirtualOrphan: object.TagUserdata,
	}[o.kind]
	return val{tag: b.tagConst(tag), object: o.id, proto: o.proto}
}

func (b *builder) newVirtual(o *virtual) val {
	b.objects++
	o.id = b.objects
	b.st.objects = append(slices.Clip(b.st.objects), o)
	if !b.enabled("escape") {
		return b.materialize(b.refTo(o))
	}
	return b.refTo(o)
}

// materialize returns v allocated. Allocation cannot fail or collect, so it needs
// no frame state and may be done anywhere.
func (b *builder) materialize(v val) val {
	if v = b.refine(v); v.object == 0 {
		return v
	}
	o := b.virtualOf(v.object)
	switch o.kind {
	case stackmap.VirtualView:
		return b.materializeView(o)
	case stackmap.VirtualCopy:
		return b.materializeCopy(o)
	case stackmap.VirtualOrphan:
		return b.materializeOrphan(o)
	case stackmap.VirtualText:
		return b.materializeText(o)
	}
	size, header := boxSize, int64(object.TagBox)
	var items, fields int64
	switch o.kind {
	case stackmap.VirtualTable:
		items, fields = int64(max(o.roomItems, len(o.items()))), int64(max(o.roomFields, len(o.slots())))
		itemBytes, _ := object.InlineItemBytes(int(items))
		inline := fields*abi.ValueSize + int64(itemBytes)
		size = int64(object.TableSize) + inline
		// The first word of a table is its header, its shape, the room for its slots and the
		// summary of its items. Those follow it in the same allocation.
		header = int64(object.TagTable) | inline/8<<24 | int64(o.shape.ID)<<32 | fields<<48 | int64(b.commonTag(o.items()))<<56
		if o.lengthGuarded {
			header |= object.LengthGuarded << (8 * abi.FlagsOffset)
		}
	case stackmap.VirtualClosure:
		size, header = int64(object.ClosureBoxes)+8*int64(len(o.vals)), int64(object.TagFunction)|int64(len(o.vals))<<24
	}
	addr := b.effect(ir.Alloc, ir.Word, 0, b.int(size))
	result := val{tag: v.tag, bits: addr, proto: o.proto}
	// Record the address before filling. That materializes the objects that this one
	// refers to, and one of them may refer back to it.
	b.update(&virtual{id: o.id, kind: stackmap.Materialized, vals: []val{result}})
	b.init(addr, objectHeader, b.int(header))
	// A new object has no barrier flag set.
	b.passedBarrier(addr)
	switch o.kind {
	case stackmap.VirtualTable:
		b.fillTable(addr, o, items, fields)
	case stackmap.VirtualClosure:
		b.init(addr, closureProto, b.pin(o.proto))
		for i, box := range o.vals {
			b.init(addr, closureBox(i, b.closureClass(o.proto)), b.word(box))
		}
	default:
		b.initValue(addr, nil, boxValue, untracked, b.materialize(o.vals[0]))
	}
	return result
}

func (b *builder) fillTable(addr *ir.Value, o *virtual, items, fields int64) {
	_, below := object.InlineItemBytes(int(items))
	slots, array := int64(object.TableSize), int64(object.TableSize+below)+fields*abi.ValueSize
	slotsAddr, arrayAddr := b.add(addr, slots), b.add(addr, array)
	b.init(addr, tableMeta, b.word(o.vals[0]))
	b.init(addr, tableSlots, slotsAddr)
	b.init(addr, tableArray, arrayAddr)
	if o.lengthGuarded {
		items = 0
	}
	// One store sets the length and the limit for appends. A limit of 0 sends appends to
	// Go, which then widens the field guard on the length.
	b.init(addr, word.plus(tableLen.offset), b.int(int64(len(o.items()))|items<<32))
	b.init(addr, tableHash, b.int(0))
	// These were stored as parts of whole words, which a later load would not match.
	b.assume(addr, nil, tableShape, b.int(int64(o.shape.ID)))
	b.assume(addr, nil, tableSlotCap, b.int(fields))
	b.assume(addr, nil, tableLen, b.int(int64(len(o.items()))))
	for i, v := range o.slots() {
		b.initValue(slotsAddr, nil, int64(i)*abi.ValueSize, fieldClass(o.shape.Fields[i].Key), b.materialize(v))
	}
	b.fillItems(arrayAddr, o.items())
}

// reachable returns the objects that the frames and the given values refer to.
func (b *builder) reachable(roots ...[]val) []*virtual {
	var found []*virtual
	var visit func(id stackmap.ObjectID)
	visit = func(id stackmap.ObjectID) {
		if id == 0 || slices.ContainsFunc(found, func(o *virtual) bool { return o.id == id }) {
			return
		}
		o := b.virtualOf(id)
		found = append(found, o)
		for _, v := range o.vals {
			visit(v.object)
		}
	}
	for _, id := range b.st.frame.outerObjects {
		visit(id)
	}
	for _, vals := range roots {
		for _, v := range vals {
			visit(v.object)
		}
	}
	return found
}

// maxVirtuals bounds the objects of a state, as each frame state lists them.
const maxVirtuals = 48

// pruneVirtuals drops dead registers and the objects that only they refer to, and
// allocates the rest if they are still too many.
func (b *builder) pruneVirtuals() {
	if len(b.st.objects) < maxVirtuals {
		return
	}
	f := b.st.frame
	b.st.regs, b.st.ownsRegs = b.liveRegs(f.proto.Liveness().Before(f.pc)), true
	b.st.objects = b.reachable(b.st.regs, b.st.open.vals)
	// Frame states do not list an object once the registers hold its address.
	for r, v := range b.st.regs {
		if len(b.st.objects) >= maxVirtuals/2 && v.object != 0 {
			b.st.regs[r] = b.materialize(v)
		}
	}
}
