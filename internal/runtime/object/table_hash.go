package object

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A HashPart is followed by Mask+1 buckets and then by its entries, in order
// of insertion. Buckets and links are offsets from the HashPart, with 0 for none.
// A removed key keeps its entry, with a nil value, until the entries run out, or dropConsumed takes it.
type HashPart struct {
	buffer
	Mask uint32
	// First, Free and End are the offsets of the first entry, of the first unused
	// one, and of the end.
	First, Free, End uint32
	// IntKeys is at least the number of entries with positive integer keys, removed
	// or not. When it reaches IntLimit, the keys are counted and considered for the array part.
	IntKeys, IntLimit uint32
	// LiteralEnd is the offset from which only Go may add the entry of a Literal key, as it
	// has to keep fixedLiterals: the number of keys, with those in slots, up to the last such
	// one that is fixed. See table_order.go.
	LiteralEnd, fixedLiterals uint32
}

// An Entry is a pair of a HashPart.
type Entry struct {
	Key   uint64
	Hash  uint32 // with the key's tag in its low bits
	Next  uint32
	Value Value
}

const (
	HashBuckets = unsafe.Sizeof(HashPart{})
	EntrySize   = unsafe.Sizeof(Entry{})
	minIntLimit = 8
	minHashRoom = 4 // counting slots
	// maxChurnRoom bounds the entries that are left free just to put off the next rehash.
	maxChurnRoom = 2048
)

// WordHashFactor spreads the payloads of keys other than strings.
const WordHashFactor = 0x9e3779b97f4a7c15

// Integers that differ only in their last HashRunBits get neighbouring buckets, and
// so share a line of the CPU's cache.
const HashRunBits = 4

func hashOf(key Value) uint32 {
	if key.Tag == TagString {
		return key.Str().Hash()
	}
	if ClassOf(key) != nil {
		key.Bits = uint64(key.Userdata().identity())
	}
	// The high half reaches few bits of the bucket by itself, and keys could cancel
	// it out if it were folded in without a secret.
	x := key.Bits>>HashRunBits ^ HashSeed ^ key.Bits>>32*HashFactor>>32
	return uint32(x*WordHashFactor>>32+key.Bits)<<HashTagBits | uint32(key.Tag)
}

func (e *Entry) key() Value { return Value{e.Key, Tag(e.Hash % (1 << HashTagBits))} }

func (e *Entry) hasObjectKey() bool { return e.key().IsObject() && e.key().Tag != TagDead }

// erase leaves e without a key. One that is to be in the array part must keep no
// entry, or a traversal that clears it there would go on from the entry.
func (e *Entry) erase() { *e = Entry{Hash: uint32(TagDead), Next: e.Next} }

func (t *Table) hash() *HashPart { return heap.At[HashPart](t.Hash) }

func (t *Table) entries() []Entry {
	if t.Hash == 0 {
		return nil
	}
	h := t.hash()
	return heap.Slice[Entry](t.Hash+uintptr(h.First), int(h.Free-h.First)/int(EntrySize))
}

func (t *Table) entryAt(offset uint32) *Entry { return heap.At[Entry](t.Hash + uintptr(offset)) }

func (t *Table) bucket(hash uint32) *uint32 {
	return heap.At[uint32](t.Hash + HashBuckets + 4*uintptr(hash>>HashTagBits&t.hash().Mask))
}

// find returns the entry for a normalized key, or nil.
func (t *Table) find(key Value) *Entry {
	if t.Hash == 0 {
		return nil
	}
	hash := hashOf(key)
	for offset := *t.bucket(hash); offset != 0; {
		e := heap.At[Entry](t.Hash + uintptr(offset))
		if e.Hash == hash && (e.Key == key.Bits || key.Tag == TagString && e.key().Str().Equal(key.Str()) ||
			key.Tag == TagUserdata && sameView(e.key().Userdata(), key.Userdata())) {
			return e
		}
		offset = e.Next
	}
	return nil
}

func (t *Table) hashed(key Value) Value {
	if e := t.find(key); e != nil {
		return e.Value
	}
	return Value{}
}

func (t *Table) hashedString(key *String) Value {
	if t.Hash == 0 {
		return Value{}
	}
	return t.hashed(key.Value())
}

// entryIndex returns the position of key among the entries, removed or not, or -1.
func (t *Table) entryIndex(key Value) int {
	e := t.find(key)
	if e == nil {
		e = t.findTombstone(key)
	}
	if e == nil {
		return -1
	}
	return t.indexOf(e)
}

func (t *Table) indexOf(e *Entry) int {
	return int((heap.AddressOf(e) - t.Hash - uintptr(t.hash().First)) / EntrySize)
}

// setHashed stores a pair that does not belong in the other parts.
func (sp *Space) setHashed(t *Table, key, v Value) {
	e := t.find(key)
	if e != nil && !e.Value.IsNil() || v.IsNil() {
		if e != nil {
			sp.logEntry(t, e)
			e.Value = v
		}
		return
	}
	if e == nil && key.Tag == TagString && key.Str().IsAppendString() {
		key = sp.NewString(key.Str().Text())
	}
	if e != nil {
		sp.logEntry(t, e)
		e.Value = v
	} else if e = t.findTombstone(key); e != nil {
		// The key gets its place back, as it would have without the collection.
		sp.logEntry(t, e)
		e.Key, e.Hash, e.Value = key.Bits, hashOf(key), v
	} else {
		if key.Tag == TagInt && t.Hash != 0 {
			sp.dropConsumed(t, key.Int())
		}
		if t.Hash == 0 || t.hash().Free == t.hash().End {
			sp.makeRoom(t)
		}
		if t.Flags&(Scanned|InSnapshot) != 0 {
			sp.logNewEntry(t, hashOf(key))
		}
		t.insert(key, v)
	}
	if key.Tag == TagInt && key.Int() > 0 {
		h := t.hash()
		h.IntKeys++
		t.AppendLimit = 0
		if h.IntKeys >= h.IntLimit {
			sp.arrayIfDense(t)
		}
	}
}

// LongDrop is a number of entries that machine code, which Go cannot preempt, is not to drop. It leaves
// them all to Go if it finds the key of such a run that far back, as dropConsumed could not go on from the middle.
const LongDrop = 4096

// dropConsumed comes before the integer key is added. It drops the last entries, as far as those are
// the removed keys key-1, key-2 and so on. So a queue that its consumer keeps up with stays in the
// same few entries, and never needs a rehash. Machine code does the same.
func (sp *Space) dropConsumed(t *Table, key int64) {
	for h := t.hash(); key > 1 && h.Free > h.First; key-- {
		last := h.Free - uint32(EntrySize)
		e := t.entryAt(last)
		if e.key() != Int(key-1) || !e.Value.IsNil() {
			return
		}
		sp.logEntry(t, e)
		if t.Flags&(Scanned|InSnapshot) != 0 {
			sp.logNewEntry(t, e.Hash) // for its bucket
		}
		link := t.bucket(e.Hash)
		for *link != last { // only a key that was a foreign tombstone can come before the last entry
			before := t.entryAt(*link)
			sp.logEntry(t, before)
			link = &before.Next
		}
		*link, h.Free = e.Next, last
		if h.IntKeys--; h.Flags&HasForeignTombstones != 0 {
			h.End -= uint32(EntrySize)
		}
	}
}

func (t *Table) insert(key, v Value) { t.link(key.Bits, hashOf(key), v) }

func (t *Table) link(key uint64, hash uint32, v Value) {
	h, bucket := t.hash(), t.bucket(hash)
	e := heap.At[Entry](t.Hash + uintptr(h.Free))
	e.Key, e.Hash, e.Next, e.Value = key, hash, *bucket, v
	*bucket = h.Free
	h.Free += uint32(EntrySize)
}

// ExpectKeys gives the new table t a hash part for n keys, if they are more than a shape can have.
func (sp *Space) ExpectKeys(t *Table, n int) {
	if n > math.MaxUint8 {
		sp.rehash(t, n)
	}
}

// rehash drops the removed keys that are not fixed, and makes room for extra more.
func (sp *Space) rehash(t *Table, extra int) {
	sp.logRehash(t)
	old, slots := t.entries(), len(sp.Shapes.At(t.Shape).Fields)
	fixed := t.fixedEntries(slots)
	n := t.entriesNeeded(slots, fixed, extra)
	outgrown := t.Hash != 0 && uintptr(t.hash().capacityEnd()-t.hash().First) != uintptr(n)*EntrySize
	foreign := t.Hash != 0 && t.hash().Flags&HasForeignTombstones != 0
	if t.Hash == 0 || outgrown {
		sp.newHashPart(t, n, slots)
	}
	t.hash().Free = t.hash().First
	clear(heap.Slice[uint32](t.Hash+HashBuckets, int(t.hash().Mask)+1))
	for i := range old {
		if e := &old[i]; i < fixed || !e.Value.IsNil() {
			t.link(e.Key, e.Hash, e.Value)
		}
	}
	if foreign {
		t.holdEnd(extra)
	}
	if outgrown && len(old) > 0 && t.Mark != heap.Permanent { // a Reset would go back to the old entries
		sp.Heap.Abandon(heap.Slice[uint64](heap.AddressOf(&old[0]), len(old)*int(EntrySize/8)), sp.Poison)
	}
}

// FirstHashPart returns what a rehash gives a table that has neither slots nor a hash part,
// for machine code to copy: the words before the entries, and the size with them.
func FirstHashPart() (head []uint64, size uintptr) {
	const n = minHashRoom
	var part struct {
		_ [0]uint64
		HashPart
		buckets [n]uint32
	}
	first := unsafe.Sizeof(part)
	size = first + n*EntrySize
	part.buffer = buffer{heap.Header{Kind: uint8(TagBuffer)}, uint32(size / 8)}
	part.layOut(n, n, 0)
	part.Free = part.First
	return unsafe.Slice((*uint64)(unsafe.Pointer(&part)), first/8), size
}

func (h *HashPart) layOut(buckets, entries, slots int) {
	first := HashBuckets + 4*uintptr(buckets)
	h.Mask, h.First, h.End = uint32(buckets-1), uint32(first), uint32(first+uintptr(entries)*EntrySize)
	h.LiteralEnd = uint32(first + uintptr(max(maxComputedSlots-slots, 0))*EntrySize)
	h.IntKeys, h.IntLimit, h.fixedLiterals = 0, minIntLimit, 0
}

// newHashPart gives t room for n entries, with the counts of its old hash part. The caller must set
// Free and clear the buckets.
func (sp *Space) newHashPart(t *Table, n, slots int) {
	buckets := max(2, 1<<bits.Len(uint(n-1)))
	addr := sp.newBuffer(HashBuckets + 4*uintptr(buckets) + uintptr(n)*EntrySize)
	h := heap.At[HashPart](addr)
	if h.layOut(buckets, n, slots); t.Hash != 0 {
		h.IntKeys, h.IntLimit, h.fixedLiterals = t.hash().IntKeys, t.hash().IntLimit, t.hash().fixedLiterals
	}
	t.Hash = addr
	t.Shape |= Hashed
}
