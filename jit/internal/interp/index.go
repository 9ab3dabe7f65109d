package interp

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The handlers of accesses with a computed key do the commonest keys themselves. They pass any other
// to a shared handler, in Context.Args.

func indexHandlers() []handler {
	computed := func(b *builder) value { return b.operand(instrC) }
	constant := func(b *builder) value { return b.typed(object.TagInt, b.signedD()) }
	return []handler{
		forOp(bytecode.GetIndex, func(b *builder) { b.getIndex(computed(b)) }),
		forOp(bytecode.GetInt, func(b *builder) { b.getIndex(constant(b)) }),
		forOp(bytecode.SetIndex, func(b *builder) { b.setIndex(computed(b)) }),
		forOp(bytecode.SetInt, func(b *builder) { b.setIndex(constant(b)) }),
		forOp(bytecode.Len, (*builder).length),
		{getComputed, "get computed", (*builder).getComputed},
		{setComputed, "set computed", (*builder).setComputed},
		{getInherited, "get inherited", (*builder).getInherited},
	}
}

// passKey has the handler h go on with a table and a key.
func (b *builder) passKey(h handlerID, t word, key value) {
	b.set(ctxArgs.nth(2), t)
	b.write(place{base: b.state(), offset: ctxArgs.offset}, key)
	b.goTo(h)
}

func (b *builder) passedKey() (t word, key value) {
	return b.get(ctxArgs.nth(2)), b.read(place{base: b.state(), offset: ctxArgs.offset})
}

// whenInt builds body for a key that is an integer.
func (b *builder) whenInt(key value, body func()) {
	if key.tag.IsConst() {
		body()
	} else {
		b.when(ir.Eq, key.tag, num(b, object.TagInt), body)
	}
}

func (b *builder) getIndex(key value) {
	t := b.expect(b.reg(instrB), object.TagTable)
	b.whenInt(key, func() {
		i := b.plus(key.bits, -1)
		length, missing := b.load(t, tableLen), b.newLabel()
		b.when(ir.Below, i, length, func() {
			b.saw(feedback.ArrayKey)
			b.sawItems(t)
			v := b.item(t, i)
			b.when(ir.Ne, v.tag, num(b, object.TagNil), func() { b.loaded(v) })
			b.jump(missing)
		})
		b.when(ir.Eq, i, length, func() {
			b.saw(feedback.AppendKey)
			b.jump(missing)
		})
		b.sawAll(b.hashedIntKey(key.bits))
		key, part := b.typed(object.TagInt, key.bits), b.load(t, tableHash)
		b.jumpIf(ir.Eq, part, b.int(0), missing)
		b.searchHashedWord(part, key.bits, b.wordHash(key), func(p place) {
			b.loadedUnlessNil(p)
			b.jump(missing)
		})
		b.bind(missing)
		b.missingKey(t, key)
	})
	if !key.tag.IsConst() {
		b.when(ir.Eq, key.tag, num(b, object.TagString), func() { b.getString(t, key.bits) })
	}
	b.passKey(getComputed, t, key)
}

// hashedIntKey returns the feedback for an integer that is neither in the array part nor just past it.
func (b *builder) hashedIntKey(i word) word {
	return b.choose(ir.Eq, i, b.int(0), num(b, feedback.ZeroKey), num(b, feedback.SparseKey))
}

func (b *builder) getString(t, key word) {
	found, missing := b.newLabel(), b.newLabel()
	part := b.load(t, tableHash)
	b.when(ir.Ne, part, b.int(0), func() {
		b.saw(feedback.StringKey | feedback.HashedKey)
		// A table that has outgrown its slots has most of its keys here.
		b.searchHashedString(part, key, b.hashOf(key), func(p place) { b.jump(found, b.address(p)) })
		b.jumpIf(ir.Eq, b.load(t, tableShape), num(b, object.EmptyShape|object.Hashed), missing)
		b.searchShape(t, key, b.load(key, stringHash), func(_, offset word) { b.jump(found, b.address(b.slot(t, offset))) })
		b.jump(missing)
	})
	b.saw(feedback.StringKey | feedback.SlotKey)
	b.ownField(t, b.load(t, tableShape), b.cacheKey(key, object.Computed), func() word { return key }, found, missing)
	b.loadedUnlessNil(at(b.bind(found)[0]))
	b.bind(missing)
	b.missingKey(t, b.typed(object.TagString, key))
}

// missingKey ends the load of a key that t itself has no value for.
func (b *builder) missingKey(t word, key value) {
	b.saw(feedback.Absent)
	b.when(ir.Eq, b.load(t, tableMeta), b.int(0), func() { b.loaded(b.nilValue()) })
	b.passKey(getInherited, t, key)
}

// switchKey needs the feedback for a key that is no string, and builds the body for its kind. Each
// must end its path.
func (b *builder) switchKey(t word, key value, integer func(i word), other func(key value)) {
	whole, rest := b.newLabel(), b.newLabel()
	b.when(ir.Eq, key.tag, num(b, object.TagInt), func() { b.jump(whole, key.bits) })
	b.jumpIf(ir.Ne, key.tag, num(b, object.TagFloat), rest)
	b.saw(feedback.FloatKey)
	i := b.bind(whole, b.wholeNumber(b.float(key.bits)))[0]
	position, length := b.plus(i, -1), b.load(t, tableLen)
	beyond := b.choose(ir.Eq, position, length, num(b, feedback.AppendKey), b.hashedIntKey(i))
	b.sawAll(b.choose(ir.Below, position, length, num(b, feedback.ArrayKey), beyond))
	integer(i)

	b.bind(rest)
	b.need(ir.Ne, key.tag, num(b, object.TagUserdata))
	b.saw(feedback.OtherKey)
	other(key)
}

func (b *builder) getComputed() {
	t, key := b.passedKey()
	missing, hashed := b.newLabel(), b.newLabel()
	b.switchKey(t, key, func(i word) {
		position := b.plus(i, -1)
		b.when(ir.Below, position, b.load(t, tableLen), func() {
			b.sawItems(t)
			v := b.item(t, position)
			b.jumpIf(ir.Eq, v.tag, num(b, object.TagNil), missing)
			b.loaded(v)
		})
		b.jump(hashed, i, num(b, object.TagInt))
	}, func(key value) { b.jump(hashed, key.bits, key.tag) })
	k := b.bind(hashed)
	b.loadedUnlessNil(at(b.findWord(t, value{k[0], k[1]})))
	b.bind(missing)
	b.missingKey(b.passedKey())
}

// getInherited goes on from a table that lacks the key and has a metatable.
func (b *builder) getInherited() {
	t, key := b.passedKey()
	b.saw(feedback.WithMeta)
	handler := b.read(b.metamethod(b.load(t, tableMeta), object.EventIndex))
	b.when(ir.Eq, handler.tag, num(b, object.TagNil), func() { b.loaded(b.nilValue()) })
	b.when(ir.Ne, handler.tag, num(b, object.TagTable), func() { b.callMetamethod(handler, b.typed(object.TagTable, t), key) })

	b.saw(feedback.Inherited)
	b.needPlainKey(key.tag)
	done := b.newLabel()
	again, link := b.loop(handler.bits, b.int(maxLinks-1))
	found := b.rawGet(link[0], key)
	b.when(ir.Ne, found.tag, num(b, object.TagNil), func() { b.loaded(found) })
	meta := b.load(link[0], tableMeta)
	b.jumpIf(ir.Eq, meta, b.int(0), done)
	next := b.metamethod(meta, object.EventIndex)
	b.jumpIf(ir.Eq, b.read(next).tag, num(b, object.TagNil), done)
	left := b.plus(link[1], -1)
	b.need(ir.Ne, left, b.int(0))
	b.jump(again, b.expect(next, object.TagTable), left)
	b.bind(done)
	b.loaded(b.nilValue())
}

func (b *builder) setIndex(key value) {
	t := b.expect(b.reg(instrB), object.TagTable)
	b.barrier(t)
	v, other := b.operand(instrA), b.newLabel()
	b.sawTag(v.tag)
	b.whenInt(key, func() {
		b.jumpIf(ir.Eq, v.tag, num(b, object.TagNil), other)
		i, length := b.plus(key.bits, -1), b.load(t, tableLen)
		b.when(ir.Below, i, length, func() {
			b.saw(feedback.ArrayKey)
			// An array that is all of this type has no holes, and its tags stay as they are.
			b.when(ir.Eq, b.load(t, tableItemTag), v.tag, func() {
				b.storeAt(b.payloadPlace(b.load(t, tableArray), i), itemPayload, v.bits)
				b.next()
			})
			b.jumpIf(ir.Eq, b.tagOfItem(t, i), num(b, object.TagNil), other)
			b.sawItems(t)
			b.store(t, tableItemTag, num(b, object.Mixed))
			b.writeItem(t, i, v)
			b.next()
		})
		b.jumpIf(ir.Ne, i, length, other)
		b.jumpIf(ir.AboveEq, i, b.load(t, tableLimit), other)
		b.jumpIf(ir.Ne, b.load(t, tableMeta), b.int(0), other)
		b.saw(feedback.AppendKey | feedback.Absent)
		b.when(ir.Ne, i, b.int(0), func() { b.sawItems(t) })
		b.pushItem(t, i, v)
		b.next()
	})
	b.bind(other)
	b.passKey(setComputed, t, key)
}

// sawNewKey is for a store under a key that has no value in t. That must not be up to __newindex.
func (b *builder) sawNewKey(t word) {
	b.saw(feedback.Absent)
	meta := b.load(t, tableMeta)
	b.when(ir.Ne, meta, b.int(0), func() {
		b.saw(feedback.WithMeta)
		b.need(b.isNil(b.read(b.metamethod(meta, object.EventNewIndex)).tag))
	})
}

func (b *builder) setComputed() {
	t, key := b.passedKey()
	stored := func() value { return b.operand(instrA) }
	// A store that takes no more than a write ends here, with an address.
	existing, hashed := b.newLabel(), b.newLabel()
	b.when(ir.Eq, key.tag, num(b, object.TagString), func() { b.setString(t, key.bits, existing) })
	b.switchKey(t, key, func(i word) {
		position, length := b.plus(i, -1), b.load(t, tableLen)
		b.when(ir.Below, position, length, func() {
			b.when(ir.Eq, i, length, func() {
				b.when(ir.Eq, stored().tag, num(b, object.TagNil), func() {
					b.pop(t, length)
					b.next()
				})
			})
			b.when(ir.Eq, b.tagOfItem(t, position), num(b, object.TagNil), func() { b.sawNewKey(t) })
			b.sawItems(t)
			b.setItem(t, position, stored())
			b.next()
		})
		b.jumpIf(ir.Ne, position, length, hashed, i, num(b, object.TagInt))
		b.sawNewKey(t)
		b.when(ir.Ne, stored().tag, num(b, object.TagNil), func() { b.append(t, length, stored) })
		b.next()
	}, func(key value) {
		b.need(ir.Ne, key.tag, num(b, object.TagNil))
		b.jump(hashed, key.bits, key.tag)
	})
	k := b.bind(hashed)
	b.setHashedWord(t, value{k[0], k[1]}, existing)

	to := at(b.bind(existing)[0])
	b.when(ir.Eq, b.read(to).tag, num(b, object.TagNil), func() { b.sawNewKey(t) })
	b.write(to, stored())
	b.next()
}

// setString stores R[A] under a computed string. A key that has its place goes on to existing.
func (b *builder) setString(t, key word, existing *label) {
	part, search := b.load(t, tableHash), b.newLabel()
	b.when(ir.Eq, part, b.int(0), func() {
		b.saw(feedback.StringKey | feedback.SlotKey)
		shape, miss := b.load(t, tableShape), b.coldLabel()
		entry := b.probe(b.cacheKey(key, object.Computed), shape, miss)
		b.when(ir.Eq, b.load(entry, cachedNext), num(b, object.KeyPresent), func() {
			offset := b.load(entry, cachedOffset)
			b.admit(b.operand(instrA), b.load(entry, cachedUnguarded), func() word { return b.fieldAt(shape, offset) })
			b.jump(existing, b.address(b.slot(t, offset)))
		})
		b.sawNewKey(t)
		b.addSlot(t, entry, b.operand(instrA))
		b.bind(miss)
		b.jump(search, b.hashOf(key))
	})
	b.saw(feedback.StringKey | feedback.HashedKey)
	hash := b.hashOf(key)
	b.searchHashedString(part, key, hash, func(p place) { b.jump(existing, b.address(p)) })

	hash = b.bind(search, hash)[0]
	b.searchShape(t, key, hash, func(field, offset word) {
		b.admit(b.operand(instrA), b.acquire(field, fieldUnguarded), func() word { return field })
		b.jump(existing, b.address(b.slot(t, offset)))
	})
	b.sawNewKey(t)
	b.when(ir.Eq, b.operand(instrA).tag, num(b, object.TagNil), b.next)
	b.need(ir.Ne, part, b.int(0))
	b.write(b.insert(part, key, hash, func() {}), b.operand(instrA))
	b.next()
}

// setHashedWord is setString for any other key that belongs in the hash part.
func (b *builder) setHashedWord(t word, key value, existing *label) {
	part := b.load(t, tableHash)
	removing := func() {
		b.sawNewKey(t)
		b.when(ir.Eq, b.operand(instrA).tag, num(b, object.TagNil), b.next)
	}
	b.rarely(ir.Eq, part, b.int(0), func() {
		removing()
		b.startHashPart(t)
		b.dispatch()
	})
	// Positive integers are counted, to find out when they should be in the array part.
	count := func() {
		b.when(ir.Eq, key.tag, num(b, object.TagInt), func() {
			b.when(ir.Gt, key.bits, b.int(0), func() {
				n := b.plus(b.load(part, hashIntKeys), 1)
				b.need(ir.Below, n, b.load(part, hashIntLimit))
				b.store(part, hashIntKeys, n)
				b.store(t, tableLimit, b.int(0))
			})
		})
	}
	hash := b.wordHash(key)
	b.searchHashedWord(part, key.bits, hash, func(p place) {
		b.jumpIf(ir.Ne, b.read(p).tag, num(b, object.TagNil), existing, b.address(p))
		removing()
		count()
		b.write(p, b.operand(instrA))
		b.next()
	})
	removing()
	b.when(ir.Eq, key.tag, num(b, object.TagInt), func() { b.dropConsumed(part, key.bits) })
	b.write(b.insert(part, key.bits, hash, count), b.operand(instrA))
	b.next()
}

func (b *builder) length() {
	v := b.operand(instrB)
	b.when(ir.Eq, v.tag, num(b, object.TagTable), func() {
		b.sawTag(num(b, object.TagTable))
		meta := b.load(v.bits, tableMeta)
		b.rarely(ir.Ne, meta, b.int(0), func() {
			b.saw(feedback.Absent)
			b.need(b.isNil(b.read(b.metamethod(meta, object.EventLen)).tag))
		})
		b.result(b.typed(object.TagInt, b.load(v.bits, tableLen)))
	})
	b.need(ir.Eq, v.tag, num(b, object.TagString))
	b.sawTag(num(b, object.TagString))
	b.result(b.typed(object.TagInt, b.load(v.bits, stringLen)))
}
