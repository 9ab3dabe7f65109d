package build

import (
	"cmp"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A field access follows the paths that the interpreter recorded. A path is the shapes
// of the tables that one lookup went through: the receiver, its metatable, the __index
// table, that table's metatable, and so on. For obj:method() with the method in a
// class:
//
//	guard the shape of obj            it has no "method"
//	guard the shape of its metatable  which gives the slot of __index
//	guard the shape of that table     which gives the slot of "method"
//	load the slot                     the field guard gives its type and prototype
//
// Paths with a common start share its guards, and branch where they part. A megamorphic
// site probes the megamorphic cache instead, and so does the rest of a path that was too long.
//
// The code that is emitted must agree with follow, in package vm, at each link of the
// chain. A case that it does not handle takes the generic path, which calls that.

// paths is the rest of each recorded object.Path that leads here.
type paths [][]object.ShapeID

// recordedPaths returns the paths of the instruction, most frequent first, and
// whether they are all that it has taken.
func (b *builder) recordedPaths() (ps paths, complete bool) {
	cache := &b.lua().cache().Paths
	cases := cache.Cases()
	slices.SortStableFunc(cases, func(x, y feedback.Case[object.Path]) int { return cmp.Compare(y.Count, x.Count) })
	for _, c := range cases {
		ps = append(ps, c.Value.Shapes[:c.Value.Len])
	}
	return ps, !cache.Megamorphic() && !b.hasFailed(feedback.Shape) && !b.hasFailed(feedback.Metatable)
}

// firsts returns the shapes with which ps go on.
func (ps paths) firsts() (ids []object.ShapeID) {
	for _, p := range ps {
		if len(p) > 0 && !slices.Contains(ids, p[0]) {
			ids = append(ids, p[0])
		}
	}
	return ids
}

// through returns the rest of those that go on with id.
func (ps paths) through(id object.ShapeID) (rest paths) {
	for _, p := range ps {
		if len(p) > 0 && p[0] == id {
			rest = append(rest, p[1:])
		}
	}
	return rest
}

func (ps paths) someEnd() bool {
	return slices.ContainsFunc(ps, func(p []object.ShapeID) bool { return len(p) == 0 })
}

// found ends a GetGlobal, GetField or Self with the result v.
func (b *builder) found(v val) {
	if v = b.specialize(v); b.dead() {
		return
	}
	if in := b.st.frame.code(); in.Op == bytecode.Self {
		b.setReg(in.A+1, b.reg(in.B))
	}
	b.produce(v)
}

// globalField checks that the table of globals t has the field in which the
// instruction has been finding key, and returns it. Tables of globals keep growing,
// so their recorded shapes are soon out of date.
func (b *builder) globalField(t val, key *object.String) *object.Field {
	f, shapes := b.lua(), b.Engine.Shapes
	id, cached := f.proto.CachedShape(f.instr())
	if !f.code().Op.IsGlobalAccess() || cached == nil || b.dead() ||
		b.saw(feedback.WithMeta|feedback.Unusual) || b.hasFailed(feedback.Metatable) || b.asVirtual(t) != nil {
		return nil
	}
	b.keep(cached)
	field := cached.Find(key)
	if known, ok := b.knownShape(t); ok && shapes.At(known).Find(key) == field {
		return field
	}
	if f.cache().Failures.Reasons().Has(feedback.Shape) || b.hasFailed(feedback.Shape) {
		shape := b.shapeAt(b.word(t))
		b.check(ir.Above, b.load(shape, shapeFieldsLen), b.int(int64(field.Slot)), feedback.Metatable)
		b.check(ir.Eq, b.load(b.load(shape, shapeFields), constantWord.plus(8*int64(field.Slot))), address(b, field), feedback.Metatable)
		return field
	}
	latestID, latest := f.proto.Unit.Quota.Globals()
	if latest != nil && latest.Find(key) == field && (len(latest.Fields) > len(cached.Fields) || latestID == id|object.Hashed) {
		b.keep(latest)
		id = latestID
	}
	b.guard(ir.Eq, b.shapeOf(t), b.int(int64(id)), feedback.Shape)
	return field
}

func (b *builder) getField(v val, key *object.String) {
	ps, complete := b.recordedPaths()
	b.whenCopyHas(v, key, b.found)
	b.whenView(v, func(p view) { b.readView(p, b.literal(key.Value()), b.found) })
	if onStrings := ps.through(object.NoShape); len(onStrings) > 0 {
		b.when(ir.Eq, v.tag, b.tagConst(object.TagString), hot, func() {
			meta := b.typed(object.TagTable, b.load(b.f.Context(), ctxStringMeta))
			b.inherit(b.refine(v), meta, key, onStrings)
		})
	}
	if v = b.expect(v, object.TagTable); b.dead() {
		return
	}
	if f := b.globalField(v, key); f != nil {
		result := b.specialize(b.slot(v, f))
		b.check(ir.Ne, result.tag, b.tagConst(object.TagNil), feedback.Metatable)
		b.found(result)
	} else if _, known := b.knownShape(v); complete || known {
		b.lookupByPaths(v, key, ps)
	} else {
		b.lookupAnyShape(v, key, 0)
	}
}

// alikeFor returns whether two shapes lead an access to key the same way. Shapes
// that lack it do so only if absent is set.
func (b *builder) alikeFor(key *object.String, ps paths, absent bool) func(x, y object.ShapeID) bool {
	return func(x, y object.ShapeID) bool {
		f := b.Engine.Shapes.At(x).Find(key)
		return f == b.Engine.Shapes.At(y).Find(key) && (f != nil || absent && x&object.Hashed == y&object.Hashed) &&
			slices.EqualFunc(ps.through(x), ps.through(y), slices.Equal)
	}
}

// lookupByPaths builds t[key] along the recorded paths.
func (b *builder) lookupByPaths(t val, key *object.String, ps paths) {
	shapes := slices.DeleteFunc(ps.firsts(), func(id object.ShapeID) bool { return id == object.NoShape })
	b.switchShapes(t, shapes, feedback.Shape, b.alikeFor(key, ps, true), func(id object.ShapeID) {
		v, rest, nilTag := b.rawField(t, id, key), ps.through(id), b.tagConst(object.TagNil)
		switch {
		// The shape is known here, but the site never recorded it.
		case len(rest) == 0:
			b.lookupPast(t, v, key, 0)
		// Every lookup found the key in this table. A nil in the slot would go on to __index.
		case len(rest.firsts()) == 0:
			v = b.specialize(v)
			b.check(ir.Ne, v.tag, nilTag, feedback.Metatable)
			b.found(v)
		case rest.someEnd() && len(rest) == 2 && slices.Equal(rest.firsts(), []object.ShapeID{object.NoShape}) && !b.hasFailed(feedback.Metatable):
			// Without a metatable it does not matter whether the value is nil.
			b.checkNoMetamethod(t, object.EventIndex, false)
			b.found(v)
		default:
			b.when(ir.Ne, v.tag, nilTag, likelihood(!rest.someEnd()), func() { b.found(v) })
			b.inherit(t, b.metaOf(t), key, rest)
		}
	})
}

// inherit builds the lookup of a key that v does not have itself.
func (b *builder) inherit(v, meta val, key *object.String, ps paths) {
	if b.dead() {
		return
	}
	b.switchMeta(meta, ps.firsts(), func(meta val, id object.ShapeID) {
		handler := b.nilVal()
		if id != object.NoShape {
			handler = b.rawField(meta, id, object.EventIndex.Key())
		}
		rest := ps.through(id)
		var seen object.TagSet
		if len(rest.firsts()) > 0 {
			seen = object.TagTable.Set()
		}
		if rest.someEnd() {
			seen |= object.TagNil.Set() | object.TagFunction.Set()
		}
		b.followIndex(v, handler, key, seen, func(t val) {
			// A class is mostly its own __index. Then what is known of it carries over, and the CPU
			// need not wait for the field to go on.
			next := rest.firsts()
			if len(next) == 1 && next[0] == id && t.object == 0 && meta.object == 0 && !b.hasFailed(feedback.OtherClass) {
				b.guard(ir.Eq, t.bits, meta.bits, feedback.OtherClass)
				t = meta
			}
			if len(next) > 0 && !slices.Contains(next, object.NoShape) {
				b.lookupByPaths(t, key, rest)
			} else {
				b.lookupAnyShape(t, key, 1)
			}
		})
	})
}

// followIndex goes on with the __index of v, for the tags of it that were seen.
func (b *builder) followIndex(v, handler val, key *object.String, seen object.TagSet, inTable func(t val)) {
	if len(b.lua().cache().Targets.Cases()) == 0 {
		seen &^= object.TagFunction.Set()
	}
	const handled = 1<<object.TagNil | 1<<object.TagTable | 1<<object.TagFunction
	b.switchTag(handler, seen, handled, func(handler val, tag object.Tag) {
		switch {
		case tag == object.TagTable:
			inTable(handler)
		case tag == object.TagFunction:
			b.callMetamethod(handler, v, b.literal(key.Value()))
		case b.is(v, object.TagTable):
			b.found(handler)
		default:
			b.takeGeneric()
		}
	})
}

// maxKnownDepth is how many tables of a chain are looked at one by one, without feedback,
// for as long as their shapes are known. Virtual tables may form a cycle.
const maxKnownDepth = 4

// lookupAnyShape builds t[key] for tables of any shape. depth counts those passed.
func (b *builder) lookupAnyShape(t val, key *object.String, depth int) {
	if _, known := b.knownShape(t); known && depth < maxKnownDepth || !b.saw(feedback.WithMeta|feedback.Absent) {
		b.lookupPast(t, b.rawAnyShape(t, key), key, depth)
		return
	}
	literal := b.literal(key.Value())
	b.chargeKeySearch(literal.bits)
	b.followChain(b.word(t), chain{
		has:    func(t *ir.Value, found func(v val)) { b.whenHasLiteral(t, literal.bits, found) },
		result: func(v val) { b.found(v) },
		other: func(t *ir.Value, handler val) {
			b.whenIndexFunction(t, handler, literal)
			b.failCheck(feedback.Metatable)
		},
	})
}

// lookupPast goes on from v, the raw value of t[key].
func (b *builder) lookupPast(t, v val, key *object.String, depth int) {
	nilTag := b.tagConst(object.TagNil)
	if !b.saw(feedback.WithMeta|feedback.Absent) && b.tags(v) != object.TagNil.Set() {
		b.check(ir.Ne, v.tag, nilTag, feedback.Metatable)
	}
	b.when(ir.Ne, v.tag, nilTag, hot, func() { b.found(v) })
	if b.dead() {
		return
	}
	meta := b.metaOf(t)
	b.when(ir.Eq, b.metaAddress(meta), b.int(0), likelihood(!b.saw(feedback.Absent)), func() { b.found(b.nilVal()) })
	if !b.saw(feedback.WithMeta | feedback.Absent) {
		b.markCold()
		b.takeGeneric()
		return
	}
	seen := object.TagFunction.Set()
	if b.saw(feedback.WithMeta) {
		seen |= object.TagTable.Set()
	}
	if b.saw(feedback.Absent) {
		seen |= object.TagNil.Set()
	}
	handler := b.metamethod(b.asTable(meta), object.EventIndex)
	if depth > 0 {
		// One inlined __index function is enough.
		b.when(ir.Eq, handler.tag, b.tagConst(object.TagFunction), cold, b.takeGeneric)
	}
	b.followIndex(t, handler, key, seen, func(t val) { b.lookupAnyShape(t, key, depth+1) })
}

func (b *builder) setField(t val, key *object.String, v val) {
	ps, complete := b.recordedPaths()
	b.whenView(t, func(p view) { b.writeView(p, b.literal(key.Value()), v) })
	if t = b.expect(t, object.TagTable); b.dead() {
		return
	}
	v = b.expectStored(v)
	if f := b.globalField(t, key); f != nil {
		b.check(ir.Ne, b.slot(t, f).tag, b.tagConst(object.TagNil), feedback.Metatable)
		b.setSlot(t, f, v)
		return
	}
	if _, known := b.knownShape(t); !complete && !known {
		literal := b.literal(key.Value())
		if b.lua().cache().Targets.Size() > 0 {
			t = b.materialize(t)
			b.whenNewIndex(t, literal, v)
		}
		b.setString(t, literal, v, vm.HelperSetLiteral)
		return
	}
	b.switchShapes(t, ps.firsts(), feedback.Shape, b.alikeFor(key, ps, false), func(id object.ShapeID) {
		shape, rest := b.Engine.Shapes.At(id), ps.through(id)
		f := shape.Find(key)
		if f == nil && id&object.Hashed != 0 {
			t, v := b.materialize(t), b.materialize(v)
			b.setHashed(t, b.literal(key.Value()), v, b.findConstant(t.bits, key), b.int(int64(key.Hash())), vm.HelperSetLiteral)
			return
		}
		if f != nil && len(rest) > 0 && len(rest.firsts()) == 0 {
			b.check(ir.Ne, b.slot(t, f).tag, b.tagConst(object.TagNil), feedback.Metatable)
		}
		if f != nil {
			b.when(ir.Ne, b.slot(t, f).tag, b.tagConst(object.TagNil), hot, func() { b.setSlot(t, f, v) })
		}
		b.withoutNewIndex(t, key, v, rest, func() {
			if f != nil {
				b.setSlot(t, f, v)
			} else {
				b.addSlot(t, shape, key, v)
			}
		})
	})
}

// expectStored checks that v has the one type that the instruction has stored.
func (b *builder) expectStored(v val) val {
	if tag, ok := only(b.seenTags()); ok && b.tags(v).Has(tag) && !b.hasFailed(feedback.OperandType) {
		return b.expect(v, tag)
	}
	return v
}

// withoutNewIndex builds store for the case that t has no __newindex, and the call
// of that if it is a function.
func (b *builder) withoutNewIndex(t val, key *object.String, v val, ps paths, store func()) {
	if b.dead() {
		return
	}
	if len(b.lua().cache().Targets.Cases()) == 0 && (len(ps.firsts()) != 1 || b.hasFailed(feedback.Metatable)) {
		if b.checkNoMetamethod(t, object.EventNewIndex, true); !b.dead() {
			store()
		}
		return
	}
	b.switchMeta(b.metaOf(t), ps.firsts(), func(meta val, id object.ShapeID) {
		handler := b.nilVal()
		if id != object.NoShape {
			handler = b.rawField(meta, id, object.EventNewIndex.Key())
		}
		b.when(ir.Eq, handler.tag, b.tagConst(object.TagNil), hot, store)
		if !b.dead() {
			b.callMetamethod(handler, t, b.literal(key.Value()), v)
		}
	})
}

// setSlot ends the instruction by storing v in the field f of t.
func (b *builder) setSlot(t val, f *object.Field, v val) {
	if v = b.checkFieldGuard(f, v); b.dead() {
		return
	}
	if o := b.asVirtual(t); o != nil {
		b.setVirtual(o, 1+int(f.Slot), v)
	} else {
		if _, single := only(b.fieldGuard(f).Tags); single {
			b.slot(t, f) // so that the tag is known to be there already
		}
		v = b.materialize(v)
		b.tableBarrier(b.word(t), b.tags(v), vm.HelperLogTable)
		b.storeValue(b.load(b.word(t), tableSlots), int64(f.Slot)*abi.ValueSize, fieldClass(f.Key), v)
	}
	b.next()
}

// addSlot ends the instruction by giving t, which has shape, the new key.
func (b *builder) addSlot(t val, shape *object.Shape, key *object.String, v val) {
	b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), likelihood(!b.seenTags().Has(object.TagNil)), b.next)
	next := b.lua().proto.Unit.Transitions().Find(shape, key)
	if next == nil {
		b.setByHelper(vm.HelperSetLiteral, t, b.literal(key.Value()), v)
		return
	}
	b.keep(next)
	f := next.Last()
	if v = b.checkFieldGuard(f, v); b.dead() {
		return
	}
	if o := b.asVirtual(t); o != nil && len(next.Fields) <= maxVirtualValues {
		o = o.with(slices.Insert(slices.Clone(o.vals), 1+int(f.Slot), b.refine(v)))
		o.shape = next
		b.update(o)
		b.next()
		return
	}
	v = b.materialize(v)
	table, roomy := b.word(t), b.newJoin()
	b.when(ir.Eq, b.load(table, tableSlotCap), b.int(int64(f.Slot)), cold, func() {
		b.guard(ir.Ne, b.helper(vm.HelperGrowSlots, table), b.int(0), feedback.General)
		b.clobber(slotStorage.set())
		roomy.arrive()
	})
	roomy.arrive()
	roomy.meet(0)
	// The slots are loaded only now, as growing may have moved them. The collector must hear
	// of the new shape, whatever v is.
	b.tableBarrier(table, object.AnyTag, vm.HelperLogTable)
	b.initValue(b.load(table, tableSlots), nil, int64(f.Slot)*abi.ValueSize, fieldClass(key), v)
	b.store(table, tableShape, b.int(int64(next.ID)))
	b.next()
}
