package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An entry of a Go map is found in one of two ways. Most maps in a host's records are small, and
// the code compares the key with each of their few slots, which gives the address of the value
// to read or write. For a larger one, a helper has Go do the work.

// Stores by a helper replace values, and never add or remove a key.
var (
	goMapLen    = at(object.MapLenOffset, 8, changedByCalls)
	goMapGroup  = at(object.MapGroupOffset, 8, changedByCalls)
	goMapTables = at(object.MapTablesOffset, 8, changedByCalls)
)

// mapKey checks that key suits the map p, as object.MapType.KeyOf does, and returns the words of
// its object.MapKey.
func (b *builder) mapKey(p view, key val) (word, length *ir.Value) {
	k := p.class.Map.Key
	if k == object.NoScalar {
		word, length = b.textOf(b.expect(key, object.TagString))
		b.check(ir.BelowEq, length, b.int(object.LongString), feedback.Domain)
		return word, length
	}
	return b.fitInt(b.expect(key, object.TagInt).bits, k), b.int(0)
}

// searchSmallMap builds found with the address of the value at key, or absent, if the map p is
// small. It goes on if p is not.
func (b *builder) searchSmallMap(p view, key val, keyWord, keyLen *ir.Value, found func(addr *ir.Value), absent func()) {
	if !object.KnowsSmallMaps || b.dead() || b.st.cold {
		return
	}
	t, zero := p.class.Map, b.int(0)
	large, missing, hit := b.newJoin(), b.newJoin(), b.newJoin()
	b.when(ir.Eq, p.addr, zero, cold, func() { large.arrive() })
	b.when(ir.Ne, b.load(p.addr, goMapTables), zero, hot, func() { large.arrive() })
	group := b.load(p.addr, goMapGroup)
	b.when(ir.Eq, group, zero, cold, func() { large.arrive() })
	// full has the bit of each control byte that is in use, and loses a byte with each slot.
	free := uint64(object.SlotIsFree * 0x0101010101010101)
	c, next := b.beginLocalLoop(b.opConst(ir.And, b.op(ir.Not, b.load(group, goPointer)), int64(free)), b.add(group, object.SmallMapSlots)), b.newJoin()
	full, slot := c.vars[0], c.vars[1]
	differIf := func(cond ir.Cond, x, y *ir.Value) { b.when(cond, x, y, hot, func() { next.arrive() }) }
	differIf(ir.NoBits, full, b.int(object.SlotIsFree))
	if t.Key != object.NoScalar {
		differIf(ir.Ne, b.load(slot, at(0, t.Key.Size(), changedByCalls)), keyWord)
	} else if k := b.constantString(key); k != nil && k.Len <= maxUnrolledString {
		b.compareConstant(b.load(slot, goPointer), b.load(slot, goLen), k, differIf)
	} else {
		differIf(ir.Ne, b.load(slot, goLen), keyLen)
		b.compareBytes(b.load(slot, goPointer), keyWord, keyLen, differIf)
	}
	hit.arrive(slot)
	next.meet(0)
	rest := b.opConst(ir.Shr, full, 8)
	b.when(ir.Eq, rest, zero, hot, func() { missing.arrive() })
	c.repeat(rest, b.add(slot, int64(t.SlotSize)))

	if slot := hit.meet(1)[0]; !b.dead() {
		found(b.add(slot, int64(t.ValueOffset)))
	}
	if missing.meet(0); !b.dead() {
		absent()
	}
	large.meet(0)
}

// readEntry builds then with what the map p has at key.
func (b *builder) readEntry(p view, key val, then func(v val)) {
	keyWord, keyLen := b.mapKey(p, key)
	present, absent := b.newJoin(), b.newJoin()
	b.searchSmallMap(p, key, keyWord, keyLen, func(addr *ir.Value) { present.arrive(addr) }, func() { absent.arrive() })
	copied := b.helper(vm.HelperLoadEntry, address(b, p.class), p.addr, keyWord, keyLen)
	b.when(ir.Eq, copied, b.int(0), hot, func() { absent.arrive() })
	present.arrive(copied)
	if addr := present.meet(1)[0]; !b.dead() {
		// The copy is in Context.Args, so it is read at once.
		words := [2]*ir.Value{b.load(addr, at(0, min(p.class.Item.Size(), 8), untracked))}
		if p.class.Item.Size() > 8 {
			words[1] = b.load(addr, word.plus(8))
		}
		b.readHeld(&p.class.Item, func(m member) *ir.Value { return words[m.offset/8] }, b.holderOf(p), then)
	}
	if absent.meet(0); !b.dead() {
		then(b.nilVal())
	}
}

// writeEntry ends the instruction with p[key] = v, where v is not nil.
func (b *builder) writeEntry(p view, key, v val) {
	keyWord, keyLen := b.mapKey(p, key)
	b.searchSmallMap(p, key, keyWord, keyLen, func(addr *ir.Value) { b.storePlace(&p.class.Item, addr, v) }, func() {
		b.markCold()
		b.takeGeneric()
	})
	if !b.dead() {
		b.storeByGo(&p.class.Item, v, vm.HelperReplaceEntry, address(b, p.class), p.addr, b.word(key), key.tag)
	}
}
