package object

import (
	"iter"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An array part keeps its payloads and its tags apart, so an item takes nine bytes, and the
// numbers of an array lie side by side as those of a Go slice do. The payloads go up from
// Table.Array and the tags down, which lets one pointer find both. For {10, 2.5, "x"}:
//
//	                                Array
//	[header] string float int [capacity]| 10 | 2.5 | "x"
//	           -7    -6   -5     -4       0     8    16
//
// Only a buffer has the header and the capacity. Items that are in the table's own object leave
// the four bytes unused.
//
// The tags are always right, so code that reads them works on any array. Table.ItemTag is a
// summary with which a loop can do without them. A store of another tag only clears that.

const (
	// PayloadSize is the distance between two payloads.
	PayloadSize = 8
	// ItemSize is what an item takes, with its tag.
	ItemSize = PayloadSize + 1
	// CapacityOffset and FirstTagOffset are relative to Table.Array.
	CapacityOffset = -4
	FirstTagOffset = CapacityOffset - 1
	// TagPadding rounds a number of items up to their TagBytes.
	TagPadding = 7 - CapacityOffset

	// MaxItems is the most items that an array part can have room for.
	MaxItems = (heap.MaxObject - 32) / ItemSize
)

// Mixed is the ItemTag that says nothing. No array is all nil, so the two cannot be confused.
const Mixed = TagNil

// Summary returns the ItemTag of an array whose items all have the tag t.
func (t Tag) Summary() Tag {
	if t == TagInt || t == TagFloat {
		return t
	}
	return Mixed
}

// TagBytes returns the size of the whole words below Table.Array that n items use.
func TagBytes(n int) uintptr { return uintptr(n+TagPadding) &^ 7 }

// InlineItemBytes returns what room for n items adds to a table's own object, and how
// much of that is below Table.Array.
func InlineItemBytes(n int) (size, below uintptr) {
	if n == 0 {
		return 0, 0
	}
	return TagBytes(n) + uintptr(n)*PayloadSize, TagBytes(n)
}

func itemBufferSize(n int) uintptr { return bufferData + TagBytes(n) + uintptr(n)*PayloadSize }

func tagAt(array uintptr, i int) *uint8 { return heap.At[uint8](array - uintptr(i-FirstTagOffset)) }

func payloadAt(array uintptr, i int) *uint64 { return heap.At[uint64](array + uintptr(i)*PayloadSize) }

func capacityAt(array uintptr) *uint32 { return heap.At[uint32](array - -CapacityOffset) }

// itemWords returns the memory that holds the first n items of an array, tags and payloads.
func itemWords(array uintptr, n int) []uint64 {
	size, below := InlineItemBytes(n)
	return heap.Slice[uint64](array-below, int(size/8))
}

// allocItems returns the Array of a buffer with room for n items. Its capacity must be set
// after any copy of itemWords.
func (sp *Space) allocItems(n int) uintptr {
	n = min(n, heap.MaxObject)
	return sp.newBuffer(itemBufferSize(n)) + bufferData + TagBytes(n)
}

// newItems returns an Array with room for n items, of which the first keep are copied from old.
func (sp *Space) newItems(n int, old uintptr, keep int) uintptr {
	array := sp.allocItems(n)
	copy(itemWords(array, keep), itemWords(old, keep))
	*capacityAt(array) = uint32(n)
	return array
}

func (t *Table) arrayCap() int {
	if t.isInline(t.Array) {
		return int((heap.AddressOf(t) + t.size() - t.Array) / PayloadSize)
	}
	return int(*capacityAt(t.Array))
}

// itemBuffer returns the object that holds the items of t, which are not inline.
func (t *Table) itemBuffer() uintptr {
	return t.Array - TagBytes(int(*capacityAt(t.Array))) - bufferData
}

// Item returns the value of the key i+1, which is in the array part.
func (t *Table) Item(i int) Value { return Value{*payloadAt(t.Array, i), Tag(*tagAt(t.Array, i))} }

// SetItem stores at the key i+1, which is in the array part. It must come after the barrier,
// and the last item must not stay nil.
func (t *Table) SetItem(i int, v Value) {
	if Tag(t.ItemTag) != v.Tag {
		t.ItemTag = uint8(Mixed)
	}
	*payloadAt(t.Array, i), *tagAt(t.Array, i) = v.Bits, uint8(v.Tag)
}

// Push appends v to an array part that has room. It must come after the barrier.
func (t *Table) Push(v Value) {
	if t.Len == 0 {
		t.ItemTag = uint8(v.Tag.Summary())
	}
	t.SetItem(int(t.Len), v)
	t.Len++
}

// Items yields the array part, with indexes from 0. It keeps to the length at its start, unless
// the array shrinks.
func (t *Table) Items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		for i, n := 0, int(t.Len); i < min(n, int(t.Len)) && yield(i, t.Item(i)); i++ {
		}
	}
}

// Payloads returns the Bits of the items. Writing to it takes a barrier, and leaves the tags as they are.
func (t *Table) Payloads() []uint64 { return heap.Slice[uint64](t.Array, int(t.Len)) }

// tags returns the tags of n items from the index first, last first.
func (t *Table) tags(first, n int) []uint8 {
	return heap.Slice[uint8](t.Array-uintptr(first+n-1-FirstTagOffset), n)
}

// CommonTag returns the tag that all of n items from the index first have, or Mixed. n is not 0.
func (t *Table) CommonTag(first, n int) Tag {
	if Tag(t.ItemTag) != Mixed {
		return Tag(t.ItemTag)
	}
	tags := t.tags(first, n)
	for _, tag := range tags {
		if tag != tags[0] {
			return Mixed
		}
	}
	return Tag(tags[0])
}

// Summarize finds the ItemTag of t, after its items have been set one by one. It must come after the barrier.
func (t *Table) Summarize() {
	if t.Len > 0 {
		t.ItemTag = uint8(t.CommonTag(0, int(t.Len)).Summary())
	}
}

// CopyItems copies n items of from, starting at the index first, to those of t at target. The two
// ranges are in the array parts, and may overlap. It is like SetItem otherwise.
func (t *Table) CopyItems(target int, from *Table, first, n int) {
	if n == 0 {
		return
	}
	copy(t.Payloads()[target:][:n], from.Payloads()[first:])
	if Tag(t.ItemTag) == Mixed || Tag(t.ItemTag) != from.CommonTag(first, n) {
		t.ItemTag = uint8(Mixed)
		copy(t.tags(target, n), from.tags(first, n))
	}
}

// mayHoldObjects reports false only if no item of t is a reference.
func (t *Table) mayHoldObjects() bool { return Tag(t.ItemTag) == Mixed }
