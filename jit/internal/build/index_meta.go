package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the accesses with a computed key that go on to __index or __newindex.

// A lookup returns the raw value of one key in any allocated table.
type lookup func(t val) val

// switchLookup builds body for each kind of key that the instruction has seen.
func (b *builder) switchLookup(key val, body func(get lookup)) {
	b.switchKey(key,
		func(i *ir.Value) { body(func(t val) val { return b.rawAnyInt(t, i) }) },
		func(key val) { body(func(t val) val { return b.rawString(t, key) }) },
		func(key val) { body(func(t val) val { return b.valueAt(b.findWord(t.bits, key)) }) })
}

// rawAnyInt returns t[i], in whichever part that is.
func (b *builder) rawAnyInt(t val, i *ir.Value) val {
	j := b.newValueJoin()
	b.when(ir.Below, b.add(i, -1), b.arrayLen(t), hot, func() { j.arrive(b.item(t, i)) })
	j.arrive(b.valueAt(b.findWord(t.bits, b.intVal(i))))
	return j.meet()
}

// indexThrough builds t[key] for the allocated table t.
func (b *builder) indexThrough(t, key val, get lookup) {
	b.followChain(t.bits, chain{
		has: func(t *ir.Value, found func(v val)) {
			v := get(b.typed(object.TagTable, t))
			b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), hot, func() { found(v) })
		},
		result: func(v val) { b.produce(b.specialize(v)) },
		other: func(t *ir.Value, handler val) {
			b.whenIndexFunction(t, handler, key)
			b.markCold()
			b.takeGeneric()
		},
	})
}

// whenIndexFunction builds the call of handler, the __index of t, if that is a function and the
// instruction has called one.
func (b *builder) whenIndexFunction(t *ir.Value, handler, key val) {
	if b.lua().cache().Targets.Size() > 0 {
		b.when(ir.Eq, handler.tag, b.tagConst(object.TagFunction), hot, func() {
			b.callMetamethod(handler, b.typed(object.TagTable, t), key)
		})
	}
}

// whenNewIndex builds the call of the __newindex function of t, if that is what
// t[key] = v comes to, and else goes on. t and key are allocated.
func (b *builder) whenNewIndex(t, key, v val) {
	if b.dead() {
		return
	}
	meta, raw := b.metaOf(t), b.newJoin()
	b.when(ir.Eq, meta.bits, b.int(0), hot, func() { raw.arrive() })
	handler := b.metamethod(meta, object.EventNewIndex)
	b.when(ir.Ne, handler.tag, b.tagConst(object.TagFunction), hot, func() { raw.arrive() })
	if !b.dead() {
		b.switchLookup(key, func(get lookup) {
			b.when(ir.Ne, get(t).tag, b.tagConst(object.TagNil), hot, func() { raw.arrive() })
			if !b.dead() {
				b.callMetamethod(handler, t, key, v)
			}
		})
	}
	raw.meet(0)
}
