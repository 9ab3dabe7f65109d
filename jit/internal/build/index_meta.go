package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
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

// maxIndexDepth is how many tables of a chain a computed key is looked up in.
const maxIndexDepth = 3

// indexThrough builds t[key]. depth counts the tables passed.
func (b *builder) indexThrough(t, key val, get lookup, depth int) {
	v := get(t)
	b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), hot, func() { b.produce(b.specialize(v)) })
	if b.dead() {
		return
	}
	meta := b.metaOf(t)
	b.when(ir.Eq, meta.bits, b.int(0), hot, func() { b.produce(b.specialize(b.nilVal())) })
	if depth+1 == maxIndexDepth {
		b.takeGeneric()
		return
	}
	handler := b.rawAnyShape(meta, object.EventIndex.Key())
	if b.saw(feedback.Inherited) {
		b.when(ir.Eq, handler.tag, b.tagConst(object.TagTable), hot, func() { b.indexThrough(b.refine(handler), key, get, depth+1) })
	}
	if depth == 0 && b.lua().cache().Targets.Size() > 0 {
		b.when(ir.Eq, handler.tag, b.tagConst(object.TagFunction), hot, func() { b.callMetamethod(handler, t, key) })
	}
	b.when(ir.Ne, handler.tag, b.tagConst(object.TagNil), cold, b.takeGeneric)
	b.produce(b.specialize(b.nilVal()))
}

// whenNewIndex builds the call of the __newindex function of t, if that is what
// t[key] = v comes to, and else goes on. t and key are allocated.
func (b *builder) whenNewIndex(t, key, v val) {
	if b.dead() {
		return
	}
	meta, raw := b.metaOf(t), b.newJoin()
	b.when(ir.Eq, meta.bits, b.int(0), hot, func() { raw.arrive() })
	handler := b.rawAnyShape(meta, object.EventNewIndex.Key())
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
