package object

import (
	"errors"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A save keeps which AppendStrings share a buffer, and the room in that. The one decides how much
// memory they take, and the other how many steps the next concatenation does.

// A SavedBuffer is the buffer of some AppendStrings.
type SavedBuffer struct {
	// Used is the length of the longest string that it has had, which may have gone.
	Used, Capacity int
	// Filled is how many of its bytes have been saved or restored so far.
	Filled int
	addr   uintptr
}

// SavedBuffer returns that of the AppendString s. Two are equal if they are the same.
func (s *String) SavedBuffer() SavedBuffer {
	buf := heap.At[appendBuffer](s.holder())
	return SavedBuffer{Used: int(buf.used), Capacity: int(buf.usable()), addr: s.holder()}
}

// ErrAppendString is the fault of an AppendString that no concatenation could have made.
var ErrAppendString = errors.New("a string does not fit its buffer")

// RestoreAppendString returns the first n bytes of b, once rest has been added to those that it has.
// No collection may run between two calls for one buffer.
func (sp *Space) RestoreAppendString(b *SavedBuffer, n int, rest string) (*String, error) {
	if n <= LongString || n > b.Used || b.Used > b.Capacity || b.Capacity > MaxStringLen || len(rest) != max(n-b.Filled, 0) {
		return nil, ErrAppendString
	}
	if b.addr == 0 {
		b.addr = sp.newAppendBuffer(b.Capacity)
	}
	b.Filled += copy(heap.Slice[byte](b.addr+StringData, b.Capacity)[b.Filled:], rest)
	buf := heap.At[appendBuffer](b.addr)
	s := sp.newAppendString(buf, n)
	buf.used = uint32(b.Used)
	return s, nil
}
