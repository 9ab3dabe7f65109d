package build

import (
	"math/bits"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the raw operations on the string keys and metatables of tables.

func (b *builder) shapeOf(t val) *ir.Value {
	if o := b.asVirtual(t); o != nil {
		return b.int(int64(o.shape.ID))
	}
	return b.load(b.word(t), tableShape)
}

// keep makes s live as long as the chunk that is being compiled. A shape that the feedback
// has needs no such help, unless the code gives it to tables: those may outlast the State's
// pin on an inlined function.
func (b *builder) keep(s *object.Shape) { b.Engine.Shapes.Keep(b.proto.Unit, s) }

// knownShape returns the shape of t, if that is known here.
func (b *builder) knownShape(t val) (object.ShapeID, bool) {
	if o := b.asVirtual(t); o != nil {
		return o.shape.ID, true
	}
	if v := b.lookup(b.loadKey(b.word(t), nil, tableShape)); v != nil {
		id, ok := b.constant(v)
		return object.ShapeID(id), ok
	}
	return 0, false
}

// switchShape builds body for each of shapes that t may have, or for the shape that
// it is known to have, and checks that it has no other.
func (b *builder) switchShape(t val, shapes []object.ShapeID, reason feedback.Reason, body func(object.ShapeID)) {
	b.switchShapes(t, shapes, reason, func(_, _ object.ShapeID) bool { return false }, body)
}

// switchShapes is switchShape, but builds body only for one of each group of shapes
// that are alike. The objects of related classes mostly have a field in one slot.
func (b *builder) switchShapes(t val, shapes []object.ShapeID, reason feedback.Reason, alike func(x, y object.ShapeID) bool, body func(object.ShapeID)) {
	if b.dead() {
		return
	}
	if id, known := b.knownShape(t); known {
		body(id)
		return
	}
	shape := b.shapeOf(t)
	among := key{op: ir.Select, x: shape} // its fact is an index in shapeSets
	certain := false
	var can []object.ShapeID
	// An earlier access narrowed the shape to a group. If this one handles all of that
	// group, it needs no check.
	if i := b.lookup(among); i != nil {
		can = b.shapeSets[i.Aux]
		shapes = slices.DeleteFunc(slices.Clone(shapes), func(id object.ShapeID) bool { return !slices.Contains(can, id) })
		certain = len(shapes) == len(can)
	}
	if len(shapes) == 0 {
		b.failCheck(reason)
	}
	for len(shapes) > 0 && !b.dead() {
		var group, rest []object.ShapeID
		for _, id := range shapes {
			if id == shapes[0] || alike(id, shapes[0]) {
				group = append(group, id)
			} else {
				rest = append(rest, id)
			}
		}
		enter := func() {
			if len(group) == 1 {
				b.know(shape, int64(group[0]))
			} else {
				b.remember(among, b.int(int64(len(b.shapeSets))))
				b.shapeSets = append(b.shapeSets, group)
			}
			body(group[0])
		}
		if shapes = rest; len(rest) > 0 {
			cond, x, y := b.oneOf(shape, group, can)
			b.when(cond, x, y, hot, enter)
			continue
		}
		if !certain {
			cond, x, y := b.oneOf(shape, group, can)
			b.check(cond, x, y, reason)
		}
		if !b.dead() {
			enter()
		}
	}
}

// oneOf returns a comparison that holds if shape is in group. It does not branch, as
// which of them it is tends to be unpredictable. Unless can is nil, shape is known to be in that.
func (b *builder) oneOf(shape *ir.Value, group, can []object.ShapeID) (ir.Cond, *ir.Value, *ir.Value) {
	if len(group) == 1 {
		return ir.Eq, shape, b.int(int64(group[0]))
	}
	// A larger group is a set of bits. A shift counts modulo 64, which does no harm if that tells
	// apart all the shapes that there can be. Otherwise all that are out of range get the last bit.
	bitsOf := func(ids []object.ShapeID, first object.ShapeID) (set uint64) {
		for _, id := range ids {
			set |= 1 << ((id - first) % 64)
		}
		return set
	}
	switch first := slices.Min(group); {
	case can != nil && bits.OnesCount64(bitsOf(can, 0)) == len(can):
		return ir.AnyBits, b.op(ir.Shr, b.int(int64(bitsOf(group, 0))), shape), b.int(1)
	case len(group) > 3 && slices.Max(group)-first < 63:
		index := b.add(shape, -int64(first))
		return ir.AnyBits, b.op(ir.Shr, b.int(int64(bitsOf(group, first))), b.choose(ir.Below, index, b.int(63), index, b.int(63))), b.int(1)
	}
	match := b.int(int64(group[0]))
	for _, id := range group[1:] {
		match = b.choose(ir.Eq, shape, b.int(int64(id)), shape, match)
	}
	return ir.Eq, shape, match
}

// metaOf returns the metatable of t. It is not a Lua value yet: its payload may be 0.
func (b *builder) metaOf(t val) val {
	if o := b.asVirtual(t); o != nil {
		return b.refine(o.vals[0])
	}
	return b.typed(object.TagTable, b.load(b.word(t), tableMeta))
}

// metaAddress returns a word that is 0 exactly if meta is no table.
func (b *builder) metaAddress(meta val) *ir.Value {
	if meta.object != 0 {
		return b.int(1)
	}
	return meta.bits
}

func (b *builder) asTable(meta val) val {
	meta.tag = b.tagConst(object.TagTable)
	return meta
}

// switchMeta is switchShape for a metatable that may be missing, as NoShape.
func (b *builder) switchMeta(meta val, shapes []object.ShapeID, body func(meta val, id object.ShapeID)) {
	present := slices.DeleteFunc(slices.Clone(shapes), func(id object.ShapeID) bool { return id == object.NoShape })
	addr, zero := b.metaAddress(meta), b.int(0)
	missing, known := b.holds(ir.Eq, addr, zero)
	switch {
	case known && missing || !known && len(present) > 0 && len(present) < len(shapes):
		b.when(ir.Eq, addr, zero, hot, func() { body(meta, object.NoShape) })
	case !known && len(present) == 0:
		if b.check(ir.Eq, addr, zero, feedback.Metatable); !b.dead() {
			body(meta, object.NoShape)
		}
		return
	default:
		b.check(ir.Ne, addr, zero, feedback.Metatable)
	}
	b.switchShape(b.asTable(meta), present, feedback.Metatable, func(id object.ShapeID) { body(b.asTable(meta), id) })
}

// fewShapes is how many shapes of a metatable are worth a branch each.
const fewShapes = 3

// metaShapes returns the shapes of the metatables in which an operator of one operand, or a
// comparison for equality, has found its metamethod.
func (b *builder) metaShapes() (ids []object.ShapeID) {
	for _, c := range b.lua().cache().Paths.Cases() {
		ids = append(ids, c.Value.Shapes[1])
	}
	return ids
}

// withMetamethod builds body with the metamethod e of the table t, whose metatable has
// had one of shapes. With more than a few, or after one was new, it may have any.
func (b *builder) withMetamethod(t val, shapes []object.ShapeID, e object.Event, body func(handler val)) {
	if len(shapes) > fewShapes || b.hasFailed(feedback.Metatable) {
		meta := b.metaOf(t)
		b.check(ir.Ne, b.metaAddress(meta), b.int(0), feedback.Metatable)
		if handler := b.metamethod(b.asTable(meta), e); !b.dead() {
			body(handler)
		}
		return
	}
	b.switchMeta(b.metaOf(t), shapes, func(meta val, id object.ShapeID) {
		if id == object.NoShape {
			b.failCheck(feedback.Metatable)
		} else if handler := b.rawField(meta, id, e.Key()); !b.dead() {
			body(handler)
		}
	})
}

// checkNoMetamethod checks that the table t has no metamethod e. Unless it has been seen
// with a metatable, the speculation is that it has none at all.
func (b *builder) checkNoMetamethod(t val, e object.Event, withMeta bool) {
	if b.dead() {
		return
	}
	meta, zero := b.metaOf(t), b.int(0)
	if _, known := b.holds(ir.Eq, b.metaAddress(meta), zero); !known && !withMeta && !b.hasFailed(feedback.Metatable) {
		b.guard(ir.Eq, b.metaAddress(meta), zero, feedback.Metatable)
		return
	}
	j := b.newJoin()
	b.when(ir.Ne, b.metaAddress(meta), zero, hot, func() {
		b.check(ir.Eq, b.metamethod(b.asTable(meta), e).tag, zero, feedback.Metatable)
		j.arrive()
	})
	j.arrive()
	j.meet(0)
}

// fieldGuard returns the guard of f, the same throughout a compilation.
func (b *builder) fieldGuard(f *object.Field) object.FieldGuard {
	// Another goroutine may widen the guard at any time. The code is built on one reading,
	// and installing it fails if that is out of date by then.
	guard, ok := b.guards[f]
	if !ok {
		guard = b.Engine.Shapes.Guards.Read(f)
		b.guards[f] = guard
	}
	return guard
}

// dependOn records that the code is wrong once an aspect of f's guard widens, and
// reports whether it may depend on such things.
func (b *builder) dependOn(f *object.Field, aspect object.Aspect) bool {
	if b.deopts >= noFieldGuardsAfter || b.dead() || !b.enabled("fieldguards") {
		return false
	}
	if a := (object.Assumption{Field: f, Aspect: aspect, Guard: b.fieldGuard(f)}); !slices.Contains(b.graph.Assumptions, a) {
		b.graph.Assumptions = append(b.graph.Assumptions, a)
	}
	return true
}

// slot returns the field f of t, with what its guard promises.
func (b *builder) slot(t val, f *object.Field) val {
	if o := b.asVirtual(t); o != nil {
		return b.refine(o.slots()[f.Slot])
	}
	v := b.loadValue(b.load(b.word(t), tableSlots), nil, int64(f.Slot)*abi.ValueSize, fieldClass(f.Key))
	guard := b.fieldGuard(f)
	if can := b.tags(v); can&^guard.Tags != 0 && can&guard.Tags != 0 && !guard.Tags.Has(object.TagNil) && b.dependOn(f, object.AspectTags) {
		b.narrow(v.tag, guard.Tags)
	}
	if v = b.refine(v); b.is(v, object.TagFunction) && guard.Proto != nil && b.dependOn(f, object.AspectProto) {
		v.proto = guard.Proto
		b.pin(v.proto)
	}
	if b.is(v, object.TagTable) && guard.Length != 0 && b.dependOn(f, object.AspectLength) {
		b.assume(v.bits, nil, tableLen, b.int(int64(guard.Length)))
	}
	return v
}

// rawField returns t[key] for a table with the shape id.
func (b *builder) rawField(t val, id object.ShapeID, key *object.String) val {
	if f := b.Engine.Shapes.At(id).Find(key); f != nil {
		return b.slot(t, f)
	} else if id&object.Hashed == 0 {
		return b.nilVal()
	}
	return b.valueAt(b.findConstant(b.word(t), key))
}

// findConstant returns the address of t[key] in the hash part, or absent.
func (b *builder) findConstant(t *ir.Value, key *object.String) *ir.Value {
	j := b.newJoin()
	b.searchHash(t, b.int(int64(key.Hash())), func(entry *ir.Value) {
		other := b.newJoin()
		b.equalStrings(b.literal(key.Value()), b.typed(object.TagString, b.load(entry, entryKey)),
			func(cond ir.Cond, x, y *ir.Value) { b.when(cond, x, y, cold, func() { other.arrive() }) },
			func() { j.arrive(b.add(entry, entryValue)) })
		other.meet(0)
	})
	j.arrive(b.absent())
	return j.meet(1)[0]
}

// absent stands in for the place of a key that a table does not have.
var absent object.Value

func (b *builder) absent() *ir.Value { return address(b, &absent) }

func (b *builder) valueAt(addr *ir.Value) val { return b.loadValue(addr, nil, 0, untracked) }

// findString returns the address of t[key], or absent. The Field is the routine's
// second result, or 0 for a key that is not in a slot.
func (b *builder) findString(t, key *ir.Value) *ir.Value {
	b.chargeKeySearch(key)
	return b.findUncached(t, key, object.Computed)
}

// rawAnyShape returns t[key] for a table of any shape.
func (b *builder) rawAnyShape(t val, key *object.String) val {
	if b.dead() {
		return b.nilVal()
	}
	if id, known := b.knownShape(t); known {
		return b.rawField(t, id, key)
	}
	table, k, j := b.word(t), address(b, key), b.newJoin()
	b.whenSlotKnown(table, k, object.Literal, func(addr *ir.Value) { j.arrive(addr) }, func() { j.arrive(b.absent()) })
	b.chargeKeySearch(k)
	j.arrive(b.findUncached(table, k, object.Literal))
	return b.valueAt(j.meet(1)[0])
}

// metamethod returns the field e of the table meta, of any shape.
func (b *builder) metamethod(meta val, e object.Event) val {
	if b.dead() {
		return b.nilVal()
	}
	if id, known := b.knownShape(meta); known {
		return b.rawField(meta, id, e.Key())
	}
	return b.handlerIn(b.word(meta), e)
}

// checkFieldGuard checks that storing v does not break the guard of f, and returns v.
func (b *builder) checkFieldGuard(f *object.Field, v val) val {
	guard := b.fieldGuard(f)
	// Unguarded has the tags that may be stored with no further check. For a function or a
	// table the guard may also record a prototype or a length, which v must match.
	if b.tags(v)&^guard.Unguarded == 0 || b.dead() {
		return v
	}
	tag, known := only(b.tags(v) & guard.Tags)
	if !known {
		b.checkTags(v, guard.Unguarded, feedback.FieldStore)
		return v
	}
	b.check(ir.Eq, v.tag, b.tagConst(tag), feedback.FieldStore)
	switch v = b.refine(v); {
	case guard.Unguarded.Has(tag) || b.dead():
	case tag == object.TagFunction && guard.Proto != nil:
		b.check(ir.Eq, b.protoOf(v), b.pin(guard.Proto), feedback.FieldStore)
	case tag == object.TagTable && v.object != 0 && len(b.asVirtual(v).items()) == int(guard.Length):
		o := b.asVirtual(v).with(b.asVirtual(v).vals)
		o.lengthGuarded = true
		b.update(o)
	case tag == object.TagTable:
		// Flag the table and send its appends to Go, so that a change of its length widens
		// the guard.
		v = b.materialize(v)
		b.check(ir.Eq, b.load(v.bits, tableLen), b.int(int64(guard.Length)), feedback.FieldStore)
		b.store(v.bits, objectFlags, b.opConst(ir.Or, b.load(v.bits, objectFlags), object.LengthGuarded))
		b.store(v.bits, tableLimit, b.int(0))
	default:
		b.failCheck(feedback.FieldStore)
	}
	return v
}
