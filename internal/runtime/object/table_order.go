package object

import "math/bits"

// Whether a key gets a slot depends on what other States have done, so the order of a
// traversal must not. Keys are in order of insertion either way. But a removed key keeps its
// slot, while a rehash drops its entry, and it then comes back at the end. Two rules hide that:
//
//   - A key that mayTakeSlot is fixed: its entry outlasts every rehash.
//   - A hash part has room for a power of two of keys, counting those in slots. So the other
//     keys are dropped at the same moments, however many slots there are.

// fixedEntries returns how many entries at the start of t's hash part stand in for slots.
func (t *Table) fixedEntries(slots int) int {
	if t.Hash == 0 {
		return 0
	}
	entries, n := t.entries(), max(int(t.hash().fixedLiterals)-slots, 0)
	for n < len(entries) && slots+n < maxComputedSlots && entries[n].hasShortKey() {
		n++
	}
	return n
}

// shortKey is set in the fingerprint of a string that a shape can have.
const shortKey = 1

func (e *Entry) hasShortKey() bool {
	key := e.key()
	return key.Tag == TagString && key.Str().Len <= maxShapeKeyLen || key.Tag == TagDead && key.Bits&shortKey != 0
}

// setHashedLiteral is setHashed for a Literal key. Past maxComputedSlots only such keys are
// fixed, which their entries do not show, and so the hash part records it.
func (sp *Space) setHashedLiteral(t *Table, key *String, v Value) {
	slots := len(sp.Shapes.At(t.Shape).Fields)
	n := slots + len(t.entries())
	fixed := n >= maxComputedSlots && mayTakeSlot(n, key, Literal) && slots+t.fixedEntries(slots) == n
	if sp.setHashed(t, key.Value(), v); fixed && slots+len(t.entries()) > n {
		t.hash().fixedLiterals = uint32(n + 1)
	}
}

// entriesNeeded returns the capacity that t's hash part gets in a rehash for extra more keys.
func (t *Table) entriesNeeded(slots, fixed, extra int) int {
	rest, live := t.entries()[fixed:], 0
	for i := range rest {
		if !rest[i].Value.IsNil() {
			live++
		}
	}
	keys := slots + fixed + live
	if live < len(rest) { // keys come and go, as in a queue
		keys += max(keys/4, min(live, maxChurnRoom), 4)
	}
	return max(minHashRoom, 1<<bits.Len(uint(keys+extra-1))) - slots
}
