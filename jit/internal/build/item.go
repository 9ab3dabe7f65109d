package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the array part of a table, whose layout is in object/table_items.go.
//
// An access in a loop that has met only arrays of one type of number speculates on the
// table's ItemTag. It then touches no tags, and peeling takes the guard out of the loop:
//
//	a[i] = a[i] * 2.0            guard that a is all floats     the peeled iteration
//	                      loop:  f1 = load64 array, i<<3
//	                             store64 (fmul f1, 2.0), array, i<<3
//
// Any other store has to keep the ItemTag right. A store of a float can only end an array of
// integers, so what is known of the two kinds of array is kept in two alias classes.
//
// The first append to an empty array sets its ItemTag, but needs no new version: nothing is known
// of the ItemTag of an array that may be empty, and what can empty one starts a version.

// summaryFor returns the ItemTag of a table, as a load that asks whether it is the given type of number.
func summaryFor(tag object.Tag) member {
	if tag == object.TagInt {
		return member{tableItemTag.offset, tableItemTag.size, intArrays}
	}
	return member{tableItemTag.offset, tableItemTag.size, floatArrays}
}

func (b *builder) arrayLen(t val) *ir.Value {
	if o := b.asVirtual(t); o != nil {
		return b.int(int64(len(o.items())))
	}
	return b.load(b.word(t), tableLen)
}

// An itemPlace is the addresses of one item.
type itemPlace struct {
	array    *ir.Value
	variable *ir.Value // the key is this, or 0 if it is nil, plus constant
	constant int64
}

func (b *builder) placeIn(array, key *ir.Value) itemPlace {
	const near = 1 << 10
	if n, ok := b.constant(key); ok && uint64(n) < near*near {
		return itemPlace{array, nil, n}
	} else if key.Op == ir.Add && key.Args[1].Op == ir.Const && uint64(key.Args[1].Aux+near) < 2*near {
		return itemPlace{array, key.Args[0], key.Args[1].Aux}
	}
	return itemPlace{array, key, 0}
}

func (b *builder) placeOf(t, key *ir.Value) itemPlace { return b.placeIn(b.load(t, tableArray), key) }

// payloadAt and tagAt return the operands of a load or a store.

func (b *builder) payloadAt(p itemPlace) (base, index *ir.Value, m member) {
	if p.variable != nil {
		index = b.opConst(ir.Shl, p.variable, 3)
	}
	return p.array, index, itemPayload.plus((p.constant - 1) * object.PayloadSize)
}

func (b *builder) tagAt(p itemPlace) (base, index *ir.Value, m member) {
	if p.variable != nil {
		index = b.op(ir.Neg, p.variable)
	}
	return p.array, index, itemTag.plus(1 - p.constant)
}

// knownItemTag returns the type of number that all items of t are known to have, if there is one.
func (b *builder) knownItemTag(t *ir.Value) (object.Tag, bool) {
	if b.isAll(t, object.TagInt) {
		return object.TagInt, true
	}
	return object.TagFloat, b.isAll(t, object.TagFloat)
}

// isAll reports whether every item of t is known to have the tag.
func (b *builder) isAll(t *ir.Value, tag object.Tag) bool {
	v := b.lookup(b.loadKey(t, nil, summaryFor(tag)))
	return v != nil && b.resolve(v) == b.tagConst(tag)
}

// usualItemTag returns the type of number that all items of the instruction's arrays are
// thought to have, if there is one. Outside a loop a test of that would save nothing.
func (b *builder) usualItemTag() (object.Tag, bool) {
	tag, one := only(b.seenTags())
	op := b.lua().code().Op
	return tag, one && tag.Set()&numberTags != 0 && b.current != nil && op != bytecode.Call && op != bytecode.TailCall &&
		!b.saw(feedback.MixedItems) && !b.hasFailed(feedback.ItemType)
}

// speculateOnItems guards that t, which is not empty, has its usualItemTag.
func (b *builder) speculateOnItems(t val) {
	if tag, ok := b.usualItemTag(); ok && !b.dead() && b.asVirtual(t) == nil {
		if _, known := b.knownItemTag(b.word(t)); !known {
			b.guard(ir.Eq, b.load(b.word(t), summaryFor(tag)), b.tagConst(tag), feedback.ItemType)
		}
	}
}

// item returns t[i], which must be in the array part.
func (b *builder) item(t val, i *ir.Value) val {
	if n, ok := b.constant(i); ok && b.asVirtual(t) != nil && !b.dead() {
		if items := b.asVirtual(t).items(); uint64(n-1) < uint64(len(items)) {
			return b.refine(items[n-1])
		}
		return b.nilVal() // the check of the bounds, which knew less, never lets code get here
	}
	p := b.placeOf(b.word(t), i)
	if tag, known := b.knownItemTag(b.word(t)); known {
		return b.refine(b.typed(tag, b.loadAt(b.payloadAt(p))))
	}
	tag := b.loadAt(b.tagAt(p))
	return b.refine(b.dynamic(tag, b.loadAt(b.payloadAt(p)), object.AnyTag))
}

// prefetchNext is for a loop over the objects in t, which has come to the item at position. If an iteration is too
// long for the CPU to see past, the next one would start by waiting for its object.
func (b *builder) prefetchNext(t val, position *ir.Value, step int64) {
	if l := b.current; l == nil || !l.isHeavy || b.dead() || t.object != 0 || b.seenTags()&^(1<<object.TagTable|1<<object.TagThread|1<<object.TagNil) != 0 {
		return
	}
	if b.current.resumes {
		j := b.newJoin()
		b.when(ir.Above, b.arrayLen(t), b.int(cachedCoroutines), hot, func() {
			b.routine(lookAheadRoutine, t.bits, position, b.int(step))
			j.arrive()
		})
		j.arrive()
		j.meet(0)
		return
	}
	next := b.add(position, step)
	next = b.choose(ir.Below, next, b.arrayLen(t), next, position)
	b.effect(ir.Prefetch, ir.Void, 0, b.loadAt(b.load(t.bits, tableArray), b.opConst(ir.Shl, next, 3), word))
}

// freshItem is item for code that keeps no versions of memory.
func (b *builder) freshItem(t, i *ir.Value) val {
	p := b.placeIn(b.load(t, fresh(tableArray)), i)
	load := func(base, index *ir.Value, m member) *ir.Value { return b.loadAt(base, index, fresh(m)) }
	tag := load(b.tagAt(p))
	return b.dynamic(tag, load(b.payloadAt(p)), object.AnyTag)
}

func (b *builder) storePayload(p itemPlace, v val) {
	base, index, m := b.payloadAt(p)
	b.storeAt(base, index, m, v.bits)
}

func (b *builder) storeTag(p itemPlace, v val) {
	base, index, m := b.tagAt(p)
	b.storeAt(base, index, m, b.resolve(v.tag))
}

// setItem stores v at t[i], which is in the array part.
func (b *builder) setItem(t, i *ir.Value, v val) {
	b.tableBarrier(t, b.tags(v), vm.HelperLogItem, i)
	p := b.placeOf(t, i)
	b.replaceItem(t, p)
	if l := b.current; l != nil && l.tentative && i != l.firstCounter && b.tags(v)&^numberTags == 0 {
		base, index, m := b.payloadAt(p)
		b.noteStore(cell{base, index, m, false})
		if _, known := b.knownItemTag(t); !known {
			base, index, m = b.tagAt(p)
			b.noteStore(cell{base, index, m, true})
		}
	}
	if tag, known := only(b.tags(v)); known && b.isAll(t, tag) {
		b.storePayload(p, v)
		return
	}
	// A boolean or nil over another needs only its tag, and the tags take a ninth of the cache that the items do.
	// A loop that stores to each item in turn is better left to a kernel.
	const onlyTag = 1<<object.TagNil | 1<<object.TagFalse | 1<<object.TagTrue
	stored := b.newJoin()
	if l := b.current; b.tags(v)&^onlyTag == 0 && l != nil && l.isInnermost && (l.counter == nil || p.variable != l.counter) {
		b.when(ir.BelowEq, b.loadAt(b.tagAt(p)), b.tagConst(object.TagTrue), hot, func() {
			b.storeTag(p, v)
			stored.arrive()
		})
	}
	// A value that replaces one of its own type changes neither the tag nor the summary.
	if old := b.lookup(b.loadKey(b.tagAt(p))); old == nil || b.resolve(old) != b.resolve(v.tag) {
		b.summarize(t, v)
		b.storeTag(p, v)
	}
	b.storePayload(p, v)
	stored.arrive()
	stored.meet(0)
}

// summarize keeps the ItemTag of t right for a store of v, after which t is not empty.
func (b *builder) summarize(t *ir.Value, v val) {
	// Once an ItemTag allows a tag it always will, as all that it can become is Mixed.
	allows := func(tag *ir.Value) key { return key{op: ir.Store8, x: t, y: tag, memory: b.version(filledArrays)} }
	tag, mixed := b.resolve(v.tag), b.tagConst(object.Mixed)
	if b.tags(v)&numberTags == 0 {
		tag = mixed
	}
	if b.dead() || b.lookup(allows(tag)) != nil || b.lookup(allows(mixed)) != nil {
		return
	}
	j, summary := b.newJoin(), b.load(t, tableItemTag)
	mix := func() {
		b.store(t, tableItemTag, mixed)
		j.arrive()
	}
	if tag.IsConst() { // the tags of numbers have no bit in common
		b.when(ir.AnyBits, summary, b.int(int64(object.TagInt|object.TagFloat)&^tag.Aux), cold, mix)
	} else {
		b.when(ir.Ne, summary, mixed, hot, func() {
			b.when(ir.Ne, summary, tag, cold, mix)
			j.arrive()
		})
	}
	j.arrive()
	j.meet(0)
	for _, number := range [...]object.Tag{object.TagInt, object.TagFloat} {
		if !b.is(v, number) {
			b.clobber(summaryFor(number).class.set())
		}
	}
	b.remember(allows(tag), t)
}

// startSummary gives t, if it is empty, the ItemTag for a first item v.
func (b *builder) startSummary(t, length *ir.Value, v val) {
	if b.tags(v)&numberTags == 0 {
		return
	}
	j := b.newJoin()
	b.when(ir.Eq, length, b.int(0), cold, func() {
		b.store(t, tableItemTag, b.choose(ir.BelowEq, b.add(v.tag, -int64(object.TagInt)), b.int(1), v.tag, b.tagConst(object.Mixed)))
		j.arrive()
	})
	j.arrive()
	j.meet(0)
}

// push appends v, which is not nil, to t, where it gets the key i, and calls done. Where that takes
// more than room and a store it calls slow instead.
func (b *builder) push(t val, i *ir.Value, v val, done, slow func()) {
	if b.dead() {
		return
	}
	length, roomy := b.arrayLen(t), b.newJoin()
	tag, isUsual := b.usualItemTag()
	isUsual = isUsual && b.is(v, tag)
	// slow could change any table, and a loop would have to load all that it knows again.
	onlyGrows := (isUsual || b.inInnermostLoop()) && !b.saw(feedback.SparseKey) && !b.hasFailed(feedback.ItemType)
	b.when(ir.AboveEq, length, b.load(t.bits, tableLimit), cold, func() {
		b.when(ir.Eq, b.routine(growRoutine, t.bits), b.int(0), cold, func() {
			if !onlyGrows {
				slow()
				return
			}
			b.guard(ir.Ne, b.helper(vm.HelperGrowItems, t.bits), b.int(0), feedback.ItemType)
			roomy.arrive()
		})
		roomy.arrive()
	})
	roomy.arrive()
	roomy.meet(0)
	b.clobber(arrayStorage.set())

	b.tableBarrier(t.bits, b.tags(v), vm.HelperLogItem, i)
	if own, known := only(b.tags(v)); known && b.isAll(t.bits, own) {
		// It stays so.
	} else if isUsual {
		j := b.newJoin()
		b.when(ir.Ne, b.load(t.bits, tableItemTag), v.tag, cold, func() {
			b.guard(ir.Eq, length, b.int(0), feedback.ItemType)
			b.store(t.bits, tableItemTag, v.tag)
			j.arrive()
		})
		j.arrive()
		j.meet(0)
		b.assume(t.bits, nil, summaryFor(tag), b.tagConst(tag))
	} else {
		b.startSummary(t.bits, length, v)
		b.summarize(t.bits, v)
	}
	p := b.placeOf(t.bits, i)
	b.storeTag(p, v)
	b.storePayload(p, v)
	b.store(t.bits, tableLen, i)
	done()
}

// pop drops the last item of t, which has one, in the manner of push.
func (b *builder) pop(t val, done, slow func()) {
	shorter, rest, simple := b.add(b.arrayLen(t), -1), b.newJoin(), b.newJoin()
	b.when(ir.AnyBits, b.load(t.bits, objectFlags), b.int(object.LengthGuarded), cold, func() { rest.arrive() })
	b.when(ir.Eq, shorter, b.int(0), hot, func() { simple.arrive() })
	b.when(ir.Eq, b.item(t, shorter).tag, b.tagConst(object.TagNil), cold, func() { rest.arrive() })
	simple.arrive()
	simple.meet(0)
	b.tableBarrier(t.bits, 0, vm.HelperLogTable)
	b.store(t.bits, tableLen, shorter)
	b.clobber(itemSummaries | rows.set())
	done()
	if rest.meet(0); !b.dead() {
		slow()
	}
}

// commonTag returns the ItemTag for a new array of items.
func (b *builder) commonTag(items []val) object.Tag {
	var set object.TagSet
	for _, v := range items {
		set |= b.tags(v)
	}
	if tag, ok := only(set); ok {
		return tag.Summary()
	}
	return object.Mixed
}

// fillItems stores the items of a new array.
func (b *builder) fillItems(array *ir.Value, items []val) {
	// The tags that are constants go four to a store. There is room for that, as tags come in whole words.
	const group = 4
	for first := 0; first < len(items); first += group {
		var tags int64
		for i, v := range items[first:min(first+group, len(items))] {
			if tag, ok := b.constant(v.tag); ok {
				tags |= tag << (8 * (group - 1 - i))
			}
		}
		b.init(array, member{itemTag.offset - int64(first+group-1), group, untracked}, b.int(tags))
	}
	for i, v := range items {
		v = b.materialize(v)
		p := itemPlace{array, nil, int64(i + 1)}
		_, _, payload := b.payloadAt(p)
		b.init(array, payload, v.bits)
		if _, _, m := b.tagAt(p); b.resolve(items[i].tag).IsConst() {
			b.assume(array, nil, m, b.resolve(v.tag))
		} else {
			b.init(array, m, v.tag)
		}
	}
}

// maxGrownItems bounds the array parts that machine code allocates, which must be small objects.
const maxGrownItems = 256

// buildGrow is object.Space.GrowItems for a small table that needs no barrier.
func (b *builder) buildGrow() {
	t, zero := b.arg(0), b.int(0)
	refused := b.newJoin()
	refuseIf := func(cond ir.Cond, x, y *ir.Value) { b.when(cond, x, y, cold, func() { refused.arrive() }) }
	refuseIf(ir.AnyBits, b.load(t, objectFlags), b.int(object.Scanned|object.InSnapshot|object.LengthGuarded))
	part, plain := b.load(t, tableHash), b.newJoin()
	b.when(ir.Ne, part, zero, hot, func() {
		refuseIf(ir.Ne, b.load(part, hashIntKeys), zero)
		plain.arrive()
	})
	plain.arrive()
	plain.meet(0)
	length := b.load(t, tableLen)
	refuseIf(ir.Ne, length, b.load(t, tableLimit))
	refuseIf(ir.AboveEq, length, b.int(maxGrownItems))

	doubling := b.beginLocalLoop(b.int(4))
	room := doubling.vars[0]
	b.when(ir.BelowEq, room, length, hot, func() { doubling.repeat(b.op(ir.Add, room, room)) })
	tagBytes := func(n *ir.Value) *ir.Value { return b.opConst(ir.And, b.add(n, object.TagPadding), ^7) }
	const header = 8
	buffer := b.load(b.f.Context(), ctxFreeNext)
	array := b.add(b.op(ir.Add, buffer, tagBytes(room)), header)
	end := b.op(ir.Add, array, b.opConst(ir.Shl, room, 3))
	refuseIf(ir.Above, end, b.load(b.f.Context(), ctxFreeEnd))
	b.store(b.f.Context(), ctxFreeNext, end)
	b.store(buffer, objectHeader, b.opConst(ir.Or, b.opConst(ir.Shl, b.op(ir.Sub, end, buffer), 32-3), int64(object.TagBuffer))) // with its words

	copied := b.newJoin()
	b.when(ir.Eq, length, zero, hot, func() { copied.arrive() })
	old, last := b.load(t, tableArray), b.opConst(ir.Shl, length, 3)
	words := b.beginLocalLoop(b.op(ir.Neg, tagBytes(length)))
	b.storeAt(array, words.vars[0], word, b.loadAt(old, words.vars[0], word))
	next := b.add(words.vars[0], 8)
	b.when(ir.Lt, next, last, hot, func() { words.repeat(next) })
	copied.arrive()
	copied.meet(0)
	b.store(array, itemCapacity, room)
	b.store(t, tableArray, array)
	b.store(t, tableLimit, room)
	b.routineReturn(b.int(1))
	refused.meet(0)
	b.routineReturn(zero)
}
