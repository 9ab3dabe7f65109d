package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

const (
	intKeys = feedback.ArrayKey | feedback.AppendKey | feedback.ZeroKey | feedback.SparseKey
	// Keys of these types are hashed and compared by their payloads. Views are not.
	wordKeyTags = object.AnyTag &^ (1<<object.TagNil | numberTags | 1<<object.TagString | 1<<object.TagUserdata)
)

// switchKey builds an indexing for each kind of key that it has seen. A whole float
// becomes an integer. The functions must end their paths.
func (b *builder) switchKey(key val, ints func(i *ir.Value), strings, others func(key val)) {
	var seen object.TagSet
	for tag, kinds := range [...]feedback.Seen{object.TagInt: intKeys, object.TagFloat: feedback.FloatKey, object.TagString: feedback.StringKey} {
		if b.saw(kinds) {
			seen |= object.Tag(tag).Set()
		}
	}
	if b.saw(feedback.OtherKey) {
		cond, x, y := b.inSet(key.tag, wordKeyTags)
		b.when(cond, x, y, hot, func() { others(b.materialize(key)) })
	}
	b.switchTag(key, seen, numberTags|object.TagString.Set(), func(key val, tag object.Tag) {
		if tag == object.TagString {
			strings(key)
			return
		}
		if tag == object.TagFloat && b.hasFailed(feedback.Domain) {
			x := b.floatOf(key)
			b.when(ir.FLt, b.op(ir.FFloor, x), x, hot, func() { others(b.typed(tag, b.word(key))) })
		}
		if i := b.wholeKey(key); !b.dead() {
			ints(i)
		}
	})
}

// wholeKey is exactInt for a key. It takes only a float that is an integer in every version of Lua.
func (b *builder) wholeKey(key val) *ir.Value {
	if b.is(key, object.TagInt) {
		return key.bits
	}
	i := b.op(ir.FloatToInt, b.floatOf(key))
	cond, x, y := b.isWithin(i, number.SafeBound-1)
	b.check(cond, x, y, feedback.Domain)
	b.check(ir.FEq, b.op(ir.IntToFloat, i), b.floatOf(key), feedback.Domain)
	return i
}

// onlyArray reports whether the key i is thought to be in the array part.
func (b *builder) onlyArray(i *ir.Value) bool {
	return !b.saw(feedback.AppendKey) && !b.anyInt() && !b.mayBeZero(i)
}

// anyInt reports whether the instruction must be ready for any integer key.
func (b *builder) anyInt() bool {
	return b.saw(feedback.SparseKey) || b.hasFailed(feedback.Bounds)
}

// mayBeZero reports whether the key i deserves a path for 0. That key is in the hash part, which
// keeps its place in a traversal, but its hash is a constant. A loop that counts up from 0
// is done with it after the peeled iteration.
func (b *builder) mayBeZero(i *ir.Value) bool {
	p := b.placeIn(nil, i)
	least, isCounter := b.least[p.variable]
	return b.saw(feedback.ZeroKey) && !(isCounter && least+p.constant > 0)
}

// stepAsideForZero is for a key that is not in the array part, which is rare if it can only be 0.
func (b *builder) stepAsideForZero(i *ir.Value) {
	if _, known := b.constant(i); !known && b.current != nil && b.current.isInnermost && b.saw(feedback.ArrayKey) && !b.saw(feedback.AppendKey) {
		b.stepAside()
	}
}

// rawInt builds body with t[i].
func (b *builder) rawInt(t val, i *ir.Value, body func(v val)) {
	position, length := b.add(i, -1), b.arrayLen(t)
	if _, fixed := b.constant(i); !fixed {
		t = b.materialize(t)
	}
	if inside, known := b.holds(ir.Below, position, length); b.onlyArray(i) && (inside || !known) {
		b.guard(ir.Below, position, length, feedback.Bounds)
	}
	b.when(ir.Below, position, length, hot, func() {
		b.speculateOnItems(t)
		if l := b.current; l != nil && i == l.counter {
			b.prefetchNext(t, position, l.step)
		}
		body(b.item(t, i))
	})
	if !b.dead() && b.asVirtual(t) == nil && b.mayBeZero(i) && !b.anyInt() {
		b.stepAsideForZero(i)
		b.when(ir.Eq, i, b.int(0), likelihood(b.saw(feedback.ArrayKey)), func() {
			body(b.valueAt(b.findWord(b.word(t), b.intVal(b.int(0)))))
		})
	}
	switch {
	case b.dead():
	case b.asVirtual(t) != nil:
		body(b.nilVal())
	case !b.anyInt() && !b.saw(feedback.AppendKey):
		b.failCheck(feedback.Bounds)
	case !b.anyInt():
		b.guard(ir.Eq, position, length, feedback.Bounds)
		body(b.nilVal())
	default:
		body(b.valueAt(b.findWord(b.word(t), b.intVal(i))))
	}
}

// expectViewIfUsual guards that t is a view if the instruction has met those and no table. With a
// branch instead, a loop would check the view anew in each iteration.
func (b *builder) expectViewIfUsual(t val) val {
	const anyKey = intKeys | feedback.FloatKey | feedback.StringKey | feedback.OtherKey
	if b.lua().cache().Classes.Size() > 0 && !b.saw(anyKey) && b.tags(t).Has(object.TagUserdata) && !b.hasFailed(feedback.OperandType) {
		return b.expect(t, object.TagUserdata)
	}
	return t
}

// splitsNumbers reports whether to branch at once on the type of the item v. That also shows that it is not nil.
func (b *builder) splitsNumbers(v val) bool {
	return b.current != nil && b.current.isInnermost && b.seenTags() == numberTags && b.tags(v)&numberTags == numberTags && !b.hasFailed(feedback.ResultType)
}

func (b *builder) getIndex(t, key val) {
	if row, ok := b.knownRow(t, key); ok {
		b.produce(row)
		return
	}
	t = b.expectViewIfUsual(t)
	b.whenView(t, func(p view) { b.readView(p, key, func(v val) { b.produce(b.specialize(v)) }) })
	t = b.expect(t, object.TagTable)
	b.whenTextHasSlot(t, key, func(v val) { b.produce(b.specialize(v)) })
	key = b.copiedText(key)
	if b.saw(feedback.Inherited) || b.lua().cache().Targets.Size() > 0 {
		t = b.materialize(t)
		b.switchLookup(key, func(get lookup) { b.indexThrough(t, key, get) })
		return
	}
	got := func(v val) {
		if v = b.specialize(v); !b.tags(v).Has(object.TagNil) || b.dead() {
			b.produce(v)
			return
		}
		withMeta := b.saw(feedback.WithMeta) || b.hasFailed(feedback.Metatable)
		if !b.saw(feedback.Absent) && b.tags(v) != object.TagNil.Set() {
			b.check(ir.Ne, v.tag, b.tagConst(object.TagNil), feedback.Metatable)
		} else if withMeta {
			b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), hot, func() { b.produce(v) })
			b.checkNoMetamethod(t, object.EventIndex, true)
		} else if b.lua().cache().Failures.Reasons().Has(feedback.Metatable) {
			b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), hot, func() { b.produce(v) })
			b.checkNoMetamethod(t, object.EventIndex, false)
		} else {
			b.checkNoMetamethod(t, object.EventIndex, false)
		}
		b.produce(v)
	}
	b.switchKey(key,
		func(i *ir.Value) {
			b.rawInt(t, i, func(v val) {
				if b.splitsNumbers(v) {
					likelier := b.likelierNumber()
					b.when(ir.Ne, v.tag, b.tagConst(likelier), cold, func() {
						b.stepAside()
						b.guard(ir.Eq, v.tag, b.tagConst(object.TagInt+object.TagFloat-likelier), feedback.ResultType)
						b.produce(v)
					})
				}
				v = b.specialize(v)
				b.rememberRow(t, i, v)
				got(v)
			})
		},
		func(key val) { got(b.rawString(t, key)) },
		func(key val) { got(b.valueAt(b.findWord(b.word(t), key))) })
}

func (b *builder) setIndex(t, key, v val) {
	t = b.expectViewIfUsual(t)
	b.whenView(t, func(p view) { b.writeView(p, key, v) })
	t, v = b.expect(t, object.TagTable), b.expectStored(v)
	if b.lua().cache().Targets.Size() > 0 {
		t, key = b.materialize(t), b.materialize(key)
		b.whenNewIndex(t, key, v)
	}
	b.switchKey(key,
		func(i *ir.Value) { b.setInt(t, i, v) },
		func(key val) { b.setString(t, key, v, vm.HelperSet) },
		func(key val) { b.setWord(t, key, v) })
}

// checkRawStore checks that a store over a value with the tag old takes no __newindex.
func (b *builder) checkRawStore(t val, old func() *ir.Value) {
	failed := b.lua().cache().Failures.Reasons().Has(feedback.Metatable) || b.hasFailed(feedback.Metatable)
	if !failed && !b.saw(feedback.WithMeta) {
		b.checkNoMetamethod(t, object.EventNewIndex, false)
		return
	}
	j := b.newJoin()
	b.when(ir.Ne, old(), b.tagConst(object.TagNil), hot, func() { j.arrive() })
	b.checkNoMetamethod(t, object.EventNewIndex, true)
	j.arrive()
	j.meet(0)
}

// setVirtualItem stores into a virtual table if the key and the value allow, and
// reports whether it did.
func (b *builder) setVirtualItem(t val, i *ir.Value, v val) bool {
	o := b.asVirtual(t)
	n, fixed := b.constant(i)
	if o == nil || !fixed || b.tags(v).Has(object.TagNil) || n < 1 || n > int64(min(len(o.items())+1, maxVirtualValues)) {
		return false
	}
	vals := slices.Clone(o.vals)
	if int(n) > len(o.items()) {
		if o.lengthGuarded {
			return false
		}
		vals = append(vals, val{})
	}
	vals[len(o.shape.Fields)+int(n)] = b.refine(v)
	b.update(o.with(vals))
	return true
}

func (b *builder) setInt(t val, i *ir.Value, v val) {
	nilTag := b.tagConst(object.TagNil)
	if !b.seenTags().Has(object.TagNil) && b.tags(v) != object.TagNil.Set() {
		b.check(ir.Ne, v.tag, nilTag, feedback.OperandType)
	}
	if tag, ok := b.usualItemTag(); ok && b.tags(v).Has(tag) {
		b.guard(ir.Eq, v.tag, b.tagConst(tag), feedback.ItemType)
		v = b.refine(v)
	}
	if o := b.asVirtual(t); o != nil && b.is(o.vals[0], object.TagNil) && b.setVirtualItem(t, i, v) {
		b.next()
		return
	}
	t, v = b.materialize(t), b.materialize(v)
	position, length := b.add(i, -1), b.arrayLen(t)
	if b.onlyArray(i) {
		b.guard(ir.Below, position, length, feedback.Bounds)
	}
	inArray := func() {
		if b.tags(v) == b.seenTags() {
			b.speculateOnItems(t)
		}
		if _, known := b.knownItemTag(t.bits); !known { // else it has no holes
			b.checkRawStore(t, func() *ir.Value { return b.item(t, i).tag })
			b.keepRows(t, i, v)
		}
		b.when(ir.Eq, v.tag, nilTag, hot, func() {
			b.when(ir.Eq, i, length, hot, func() { b.pop(t, b.next, func() { b.setByHelper(vm.HelperSet, t, b.intVal(i), v) }) })
			b.setItem(t.bits, i, b.nilVal())
			b.next()
		})
		b.setItem(t.bits, i, v)
		b.next()
	}
	// An array that has just been filled is likely to be written again. Only an innermost loop is worth compiling anew for that.
	if b.saw(feedback.ArrayKey) || b.onlyArray(i) || b.anyInt() || b.current != nil && !b.inInnermostLoop() && i == b.current.counter {
		b.when(ir.Below, position, length, hot, inArray)
	}
	if !b.anyInt() {
		if b.mayBeZero(i) {
			b.stepAsideForZero(i)
			b.when(ir.Eq, i, b.int(0), likelihood(b.saw(feedback.ArrayKey|feedback.AppendKey)), func() { b.setZero(t, v) })
		}
		if !b.saw(feedback.AppendKey) {
			b.failCheck(feedback.Bounds)
		}
		b.guard(ir.Eq, position, length, feedback.Bounds)
	}
	b.when(ir.Eq, position, length, hot, func() {
		b.checkNoMetamethod(t, object.EventNewIndex, b.saw(feedback.WithMeta))
		b.when(ir.Eq, v.tag, nilTag, hot, b.next)
		b.push(t, i, v, b.next, func() { b.setByHelper(vm.HelperSet, t, b.intVal(i), v) })
	})
	if !b.dead() {
		b.setWord(t, b.intVal(i), v)
	}
}

// setZero stores at the key 0. If that has always had a value, it is left to no helper, which could change any table.
func (b *builder) setZero(t, v val) {
	key := b.intVal(b.int(0))
	if b.current != nil {
		b.current.storesZero = true
	}
	if b.saw(feedback.Absent) {
		b.setWord(t, key, v)
		return
	}
	addr := b.findWord(t.bits, key)
	b.guard(ir.Ne, b.valueAt(addr).tag, b.tagConst(object.TagNil), feedback.Bounds)
	b.tableBarrier(t.bits, b.tags(v), vm.HelperLogKey, addr, b.wordHash(key))
	b.initValue(addr, nil, 0, untracked, v)
	b.clobber(rows.set())
	b.next()
}

// setWord stores at a key of the hash part that is not a string.
func (b *builder) setWord(t, key, v val) {
	t, v = b.materialize(t), b.materialize(v)
	b.setHashed(t, key, v, b.findWord(t.bits, key), b.wordHash(key), vm.HelperSet)
}

// setHashed stores v at addr, the place of key in the hash part, or else adds the key.
func (b *builder) setHashed(t, key, v val, addr, hash *ir.Value, helper abi.Helper) {
	old, nilTag := b.valueAt(addr).tag, b.tagConst(object.TagNil)
	b.checkRawStore(t, func() *ir.Value { return old })
	b.tableBarrier(t.bits, b.tags(v)|b.tags(key), vm.HelperLogKey, addr, hash)
	j := b.newJoin()
	b.when(ir.Eq, old, nilTag, likelihood(!b.saw(feedback.Absent)), func() {
		b.when(ir.Eq, v.tag, nilTag, hot, b.next)
		if helper == vm.HelperSetLiteral {
			b.whenPastLiteralEnd(t.bits, addr, func() { b.setByHelper(helper, t, key, v) })
		}
		inserted := b.routine(insertRoutine, t.bits, key.bits, hash, addr)
		b.clobber(shapes.set())
		b.when(ir.Eq, inserted, b.int(0), cold, func() { b.setByHelper(helper, t, key, v) })
		j.arrive(inserted)
	})
	j.arrive(addr)
	b.initValue(j.meet(1)[0], nil, 0, untracked, v)
	if b.tags(key).Has(object.TagInt) {
		b.clobber(rows.set())
	}
	b.next()
}

// setByHelper ends the instruction by having Go do a raw store.
func (b *builder) setByHelper(helper abi.Helper, t, key, v val) {
	if b.dead() {
		return
	}
	b.storeByHelper(helper, t, key, v)
	b.afterHelper(list{})
}

func (b *builder) storeByHelper(helper abi.Helper, t, key, v val) {
	args := []*ir.Value{b.word(t), b.word(key), key.tag, b.word(v), v.tag}
	if helper == vm.HelperSetLiteral {
		args = append(args, b.pin(b.lua().proto))
	}
	b.guard(ir.Ne, b.helper(helper, args...), b.int(0), feedback.General)
	if b.clobber(tableStructure); b.tags(key).Has(object.TagString) {
		b.clobber(allFields)
	}
}

// afterHelper ends an instruction that a helper has done, which may have widened a guard.
func (b *builder) afterHelper(results list) {
	if !b.dead() {
		b.commitToCall()
		b.checkInvalidated(results)
		b.finish(results)
	}
}
