package object

import (
	"bytes"
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Which integer keys are in the array part decides the order of a traversal, so
// it must depend only on what the script did. Capacities that come from feedback
// are at most MaxHintedRoom, and nothing else here looks at a capacity.
const (
	minSparseCheck = 1024
	// MaxHintedRoom is the most room for items that a table may get ahead of need.
	MaxHintedRoom = minSparseCheck
	// maxItemsPerKey bounds the length of an array part that is extended for the keys of the hash part.
	maxItemsPerKey = 64
)

// RoomFor returns the capacity of an array part that has grown to n items.
func RoomFor(n int) int { return max(4, 1<<bits.Len(uint(n-1))) }

func (t *Table) resetAppendLimit() {
	t.AppendLimit = 0
	if t.Flags&LengthGuarded == 0 && (t.Hash == 0 || t.hash().IntKeys == 0) {
		t.AppendLimit = uint32(t.arrayCap())
	}
}

func (sp *Space) resizeArray(t *Table, n int) {
	if t.Flags&InSnapshot != 0 {
		sp.spendCredit(t, int(t.Len)) // collections will scan all of the copy
	}
	if t.Mark == heap.Permanent || t.isInline(t.Array) { // a Reset would go back to the old values
		t.Array = sp.newItems(n, t.Array, int(t.Len))
	} else {
		array := sp.allocItems(n)
		sp.Heap.Move(itemWords(array, int(t.Len)), itemWords(t.Array, int(t.Len)), sp.Poison)
		t.Array, *capacityAt(array) = array, uint32(n)
	}
	t.resetAppendLimit()
}

// prepareLength readies t for its array part to have n values.
func (sp *Space) prepareLength(t *Table, n int) {
	if n > t.arrayCap() {
		sp.resizeArray(t, RoomFor(n))
	}
	if t.Flags&LengthGuarded != 0 {
		sp.unguardLength(t)
	}
}

// SetInt does t[i] = v, raw.
func (sp *Space) SetInt(t *Table, i int64, v Value) {
	sp.TableBarrier(t)
	n := int64(t.Len)
	switch {
	case i == n && i > 0 && v.IsNil():
		sp.prepareLength(t, 0)
		t.Len--
		t.trim()
	case uint64(i-1) < uint64(n):
		sp.LogItems(t, int(i-1), 1)
		t.SetItem(int(i-1), v)
	case i != n+1 || v.IsNil():
		sp.setHashed(t, Int(i), v)
	case t.Len < t.AppendLimit:
		sp.LogItems(t, int(n), 1)
		t.Push(v)
	case n >= minSparseCheck && int(n) == t.arrayCap() && sp.hashIfSparse(t):
		sp.setHashed(t, Int(i), v)
	default:
		sp.extendArray(t, int(i), v)
	}
}

// GrowItems makes room to Push an item onto t, and reports false if an append has more to do than that.
// It changes nothing but where the items are.
func (sp *Space) GrowItems(t *Table) bool {
	if t.Flags&LengthGuarded != 0 || t.Hash != 0 && t.hash().IntKeys > 0 {
		return false
	}
	if t.Len >= minSparseCheck {
		if _, sparse := t.isSparse(); sparse {
			return false
		}
	}
	sp.TableBarrier(t)
	sp.prepareLength(t, int(t.Len)+1)
	t.resetAppendLimit()
	return true
}

// trim drops the holes at the end of the array part.
func (t *Table) trim() {
	for t.Len > 0 && t.Item(int(t.Len)-1).IsNil() {
		t.Len--
	}
}

// extendArray makes the array part n long, or longer if keys of the hash part
// continue it. The new items are next, and then the values that the hash part has. It allocates
// before it changes anything, so running out of memory leaves Len a border.
func (sp *Space) extendArray(t *Table, n int, next Value) {
	mixed := t.Hash != 0 && t.hash().IntKeys > 0
	for mixed && !t.hashed(Int(int64(n)+1)).IsNil() {
		n++
	}
	sp.prepareLength(t, n)
	sp.LogItems(t, int(t.Len), n-int(t.Len))
	first, tag := int(t.Len), Tag(t.ItemTag)
	clear(t.tags(first, n-first))
	t.Len, t.ItemTag = uint32(n), uint8(Mixed)
	clear(t.Payloads()[first:])
	if mixed {
		sp.unhash(t, int64(first)+1, int64(n))
	}
	if !next.IsNil() {
		t.SetItem(first, next)
	}
	if added := t.CommonTag(first, n-first); first == 0 || added == tag {
		t.ItemTag = uint8(added.Summary())
	}
	t.resetAppendLimit()
}

// unhash moves the keys from first to last out of the hash part, to their items.
func (sp *Space) unhash(t *Table, first, last int64) {
	move := func(e *Entry) {
		sp.logEntry(t, e)
		t.SetItem(int(e.Key-1), e.Value)
		e.erase()
		t.hash().IntKeys--
	}
	// To look a key up costs about as much as to pass eight entries.
	if entries := t.entries(); last-first > int64(len(entries)/8) {
		for i := range entries {
			if e := &entries[i]; e.key().Tag == TagInt && first <= int64(e.Key) && int64(e.Key) <= last {
				move(e)
			}
		}
		return
	}
	for i := first; i <= last; i++ {
		if e := t.find(Int(i)); e != nil {
			move(e)
		}
	}
}

// isSparse reports whether t's array part is mostly holes, and if so how many values it has.
func (t *Table) isSparse() (used int, sparse bool) {
	if Tag(t.ItemTag) != Mixed {
		return 0, false
	}
	used = int(t.Len) - bytes.Count(t.tags(0, int(t.Len)), []byte{byte(TagNil)})
	return used, used <= int(t.Len)/8
}

// hashIfSparse moves an array part that is mostly holes, as a queue's comes to be,
// to the hash part.
func (sp *Space) hashIfSparse(t *Table) bool {
	n := int(t.Len)
	used, sparse := t.isSparse()
	if !sparse {
		return false
	}
	prefix := 0
	for !t.Item(prefix).IsNil() {
		prefix++
	}
	sp.Barrier(&t.Header)
	array := sp.newItems(prefix, t.Array, prefix) // first, as the rehash changes t and either may be refused
	sp.rehash(t, used)
	for i := prefix; i < n; i++ {
		if v := t.Item(i); !v.IsNil() {
			t.insert(Int(int64(i)+1), v)
			t.hash().IntKeys++
		}
	}
	if t.hash().Flags&HasForeignTombstones != 0 {
		t.holdEnd(0)
	}
	t.hash().IntLimit = 2 * t.hash().IntKeys
	t.Array, t.Len, t.AppendLimit = array, uint32(prefix), 0
	return true
}

// arrayIfDense extends the array part over the integer keys of the hash part, as
// far as it stays more than half full. The odd keys alone are not enough, as reference Lua gives those a length of 1.
func (sp *Space) arrayIfDense(t *Table) {
	var count [33]int   // of keys, by their bit length less one
	var last [33]uint64 // the largest of them
	total := 0
	entries := t.entries()
	for i := range entries {
		switch e := &entries[i]; {
		case e.key().Tag != TagInt || int64(e.Key) <= 0:
		case e.Value.IsNil():
			sp.logEntry(t, e)
			e.erase() // IntKeys is about to leave it out
		default:
			class := min(bits.Len64(e.Key-1), 32)
			count[class]++
			last[class] = max(last[class], e.Key)
			total++
		}
	}
	t.hash().IntKeys = uint32(total)
	used, n := int(t.Len), 0
	// No array that is more than half full goes past twice the number of values.
	for class := range min(bits.Len(uint(used+total))+2, 27) {
		if used += count[class]; count[class] > 0 && 2*used > int(last[class])+1 {
			n = int(last[class])
		}
	}
	slots := len(sp.Shapes.At(t.Shape).Fields) // which count as entries: see table_order.go
	if n > 0 && int(t.Len) <= maxItemsPerKey*total {
		sp.extendArray(t, n, Nil)
		// Erased entries would lengthen every search, and put off the next count.
		if moved := total - int(t.hash().IntKeys); moved >= minSparseCheck && moved > (slots+len(entries))/2 {
			sp.rehash(t, 0)
		}
	}
	h := t.hash()
	h.IntLimit = max(minIntLimit, 2*h.IntKeys, uint32((slots+len(t.entries()))/4))
	t.resetAppendLimit()
}

// LateAllocation is 0 unless a store at key may allocate after it has taken effect, for arrayIfDense. It
// then bounds all that the store allocates. A store that is refused so late is not finished by a repeat.
func (t *Table) LateAllocation(key Value) int64 {
	if key = Normalize(key); t.Hash == 0 || key.Tag != TagInt || key.Int() <= int64(t.Len)+1 {
		return 0
	}
	h := t.hash()
	keys := int(h.IntKeys) + 1
	if keys < int(h.IntLimit) || int(t.Len) > maxItemsPerKey*keys {
		return 0
	}
	// The array part is half full but for a last run of keys. The hash part may double, and then be made anew.
	return int64(itemBufferSize(RoomFor(3*(int(t.Len)+keys)))) + 4*int64(h.capacityEnd())
}

// SetList stores the positional items of a constructor, from the key first on.
// Holes among them stay in the array part.
func (sp *Space) SetList(t *Table, first int, values []Value) {
	for len(values) > 0 && values[len(values)-1].IsNil() && (t.Hash == 0 || t.hash().IntKeys == 0) && first+len(values)-1 > int(t.Len) {
		values = values[:len(values)-1]
	}
	if len(values) == 0 {
		return
	}
	sp.Barrier(&t.Header)
	end := first - 1 + len(values)
	if end > t.arrayCap() && first == 1 {
		sp.resizeArray(t, max(end, int(t.Len)))
	}
	if first == int(t.Len)+1 && end <= int(t.AppendLimit) { // so the last value is not nil
		for _, v := range values {
			t.Push(v)
		}
		return
	}
	tag, onlyAppends := Tag(t.ItemTag), first == int(t.Len)+1
	if end > int(t.Len) {
		sp.extendArray(t, end, Nil)
	}
	sp.prepareLength(t, 0)
	for i, v := range values {
		t.SetItem(first-1+i, v)
	}
	if onlyAppends && end == int(t.Len) {
		if added := t.CommonTag(first-1, len(values)); first == 1 || added == tag {
			t.ItemTag = uint8(added.Summary())
		}
	}
	t.trim()
}
