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
	return b.newVirtual(&virtual{kind: stackmap.VirtualCopy, class: l.Class, vals: b.copyVals(l.Class, zone, words)})
}

func (b *builder) copyVals(c *object.Class, zone val, words []*ir.Value) []val {
	vals := []val{stackmap.CopyClass: b.intVal(address(b, c)), stackmap.CopyZone: zone}
	for i, part := range c.Copy.Parts {
		if part.Reg.IsFloat() && part.Size == 8 { // so that it stays in a float register round a loop
			vals = append(vals, b.floatVal(words[i]))
		} else {
			vals = append(vals, b.intVal(words[i]))
		}
	}
	return vals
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

// asCopy returns the virtual copy or orphan that v is, or nil.
func (b *builder) asCopy(v val) *virtual {
	if o := b.asVirtual(v); o != nil && (o.kind == stackmap.VirtualCopy || o.kind == stackmap.VirtualOrphan) && !b.dead() {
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
		word := b.currentParts(o)[slices.IndexFunc(o.class.Copy.Parts, func(part goabi.Part) bool { return uintptr(part.Offset) == m.Offset })]
		if m.Scalar == object.GoUint64 {
			b.check(ir.Ge, word, b.int(0), feedback.Domain)
		}
		if m.Scalar == object.GoInt64 || m.Scalar == object.GoUint64 {
			b.checkSafe(word)
		}
		then(b.fromScalar(m.Scalar, word))
	}
}
