package object

import (
	"encoding/binary"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An AppendString is a string longer than LongString whose bytes start a buffer with
// room for more. Appending to the longest string of a buffer copies only what is new, so
// that s = s .. x in a loop takes linear time. Its Header.Small is 1.
//
// What follows its bytes is no padding, so machine code reads only single bytes,
// parts and the first word of it, and no table has one as a key.
type AppendString struct {
	String
	first  uint64 // where any string has its first word
	Buffer uintptr
}

// An appendBuffer has its bytes at StringData, and a word to spare after them.
type appendBuffer struct {
	buffer
	used, capacity uint32
}

// usable returns the capacity, without the room in a permanent buffer: a Reset would not undo its use.
func (b *appendBuffer) usable() uint32 {
	if b.Mark == heap.Permanent {
		return b.used
	}
	return b.capacity
}

// slackShare is the part of its length that a new buffer has room for.
const slackShare = 8

// IsAppendString reports whether s is an AppendString.
func (s *String) IsAppendString() bool { return s.Small != 0 }

// holder returns the object that has the bytes of s at StringData.
func (s *String) holder() uintptr {
	if s.IsAppendString() {
		return heap.At[AppendString](heap.AddressOf(s)).Buffer
	}
	return heap.AddressOf(s)
}

// lastWord returns the bytes after the whole words of s, padded with zeros.
func (s *String) lastWord() uint64 {
	if !s.IsAppendString() {
		return s.word(uintptr(s.Len &^ 7))
	}
	var word [8]byte
	copy(word[:], s.Text()[s.Len&^7:])
	return binary.NativeEndian.Uint64(word[:])
}

// Extend returns a string of n bytes that starts with head, for the caller to fill
// the rest of, and how many bytes of head it had to copy.
func (sp *Space) Extend(head *String, n int) (s *String, copied int) {
	if head.IsAppendString() {
		if buf := heap.At[appendBuffer](head.holder()); buf.used == head.Len && n <= int(buf.usable()) {
			return sp.newAppendString(buf, n), 0
		}
	}
	capacity := n + n/slackShare
	if head.Len <= LongString || n-int(head.Len) > n/slackShare || capacity > MaxStringLen {
		s = sp.AllocString(n)
		return s, copy(s.Bytes(), head.Text())
	}
	addr := sp.newAppendBuffer(capacity)
	copied = copy(heap.Slice[byte](addr+StringData, capacity), head.Text())
	return sp.newAppendString(heap.At[appendBuffer](addr), n), copied
}

func (sp *Space) newAppendBuffer(capacity int) uintptr {
	addr := initBuffer(sp.Heap.AllocAny(StringSize(capacity)), StringSize(capacity))
	heap.At[appendBuffer](addr).capacity = uint32(capacity)
	return addr
}

func (sp *Space) newAppendString(buf *appendBuffer, n int) *String {
	p, addr := heap.At[AppendString](sp.Heap.Alloc(unsafe.Sizeof(AppendString{}))), heap.AddressOf(buf)
	*p = AppendString{String{Header: heap.Header{Kind: uint8(TagString), Small: 1}, Len: uint32(n)}, *heap.At[uint64](addr + StringData), addr}
	buf.used = uint32(n)
	return &p.String
}
