package object

import (
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Which integer keys are in the array part decides the order of a traversal, so
// it must depend only on what the script did. Capacities that come from feedback
// stay below minSparseCheck, and nothing else here looks at a capacity.
const minSparseCheck = 1024

func (t *Table) arrayCap() int {
	if t.isInline(t.Array) {
		return int(t.InlineArray)
	}
	return int(heap.At[buffer](t.Array-bufferData).words) / 2
}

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
		t.Array = sp.newValues(n, t.Array, int(t.Len))
	} else {
		array, words := sp.newValues(n, 0, 0), int(t.Len)*ValueSize/8
		heap.Move(heap.Slice[uint64](array, words), heap.Slice[uint64](t.Array, words), sp.Poison)
		t.Array = array
	}
	t.resetAppendLimit()
}

// prepareLength readies t for its array part to have n values.
func (sp *Space) prepareLength(t *Table, n int) {
	if n > t.arrayCap() {
		sp.resizeArray(t, max(4, 1<<bits.Len(uint(n-1))))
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
		*t.Item(int(i - 1)) = v
	case i != n+1 || v.IsNil():
		sp.setHashed(t, Int(i), v)
	case t.Len < t.AppendLimit:
		sp.LogItems(t, int(n), 1)
		*t.Item(int(n)) = v
		t.Len++
	case n >= minSparseCheck && int(n) == t.arrayCap() && sp.hashIfSparse(t):
		sp.setHashed(t, Int(i), v)
	default:
		sp.extendArray(t, int(i))
		*t.Item(int(n)) = v
	}
}

// trim drops the holes at the end of the array part.
func (t *Table) trim() {
	for t.Len > 0 && t.Item(int(t.Len)-1).IsNil() {
		t.Len--
	}
}

// extendArray makes the array part n long, or longer if keys of the hash part
// continue it, with the values that the hash part has. It allocates before it changes
// anything, so running out of memory leaves Len a border.
func (sp *Space) extendArray(t *Table, n int) {
	mixed := t.Hash != 0 && t.hash().IntKeys > 0
	for mixed && !t.hashed(Int(int64(n)+1)).IsNil() {
		n++
	}
	sp.prepareLength(t, n)
	sp.LogItems(t, int(t.Len), n-int(t.Len))
	for i := int(t.Len); i < n; i++ {
		*t.Item(i) = Nil
	}
	if mixed {
		sp.unhash(t, int64(t.Len)+1, int64(n))
	}
	t.Len = uint32(n)
	t.resetAppendLimit()
}

// unhash moves the keys from first to last out of the hash part, to their items.
func (sp *Space) unhash(t *Table, first, last int64) {
	move := func(e *Entry) {
		sp.logEntry(t, e)
		*t.Item(int(e.Key - 1)) = e.Value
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

// hashIfSparse moves an array part that is mostly holes, as a queue's comes to be,
// to the hash part.
func (sp *Space) hashIfSparse(t *Table) bool {
	items, used := t.Items(), 0
	for i := range items {
		if !items[i].IsNil() {
			if used++; used > len(items)/8 {
				return false
			}
		}
	}
	prefix := 0
	for !items[prefix].IsNil() {
		prefix++
	}
	sp.Barrier(&t.Header)
	sp.rehash(t, used)
	array := sp.newValues(prefix, t.Array, prefix)
	for i := prefix; i < len(items); i++ {
		if !items[i].IsNil() {
			t.insert(Int(int64(i)+1), items[i])
			t.hash().IntKeys++
		}
	}
	t.hash().IntLimit = 2 * t.hash().IntKeys
	t.Array, t.Len, t.AppendLimit = array, uint32(prefix), 0
	return true
}

// arrayIfDense extends the array part over the integer keys of the hash part, as
// far as it stays more than half full.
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
	for class := range 27 {
		if used += count[class]; count[class] > 0 && used > int(last[class])/2 {
			n = int(last[class])
		}
	}
	if n > 0 && int(t.Len) <= 64*total {
		sp.extendArray(t, n)
	}
	h := t.hash()
	h.IntLimit = max(minIntLimit, 2*h.IntKeys, uint32((len(sp.Shapes.At(t.Shape).Fields)+len(entries))/4))
	t.resetAppendLimit()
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
	if end > int(t.Len) {
		sp.extendArray(t, end)
	}
	sp.prepareLength(t, 0)
	copy(t.Items()[first-1:], values)
	t.trim()
}
