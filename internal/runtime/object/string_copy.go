package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// Most strings are a few bytes long, and a call of memmove takes longer than copying those. Every
// string has a word to spare after its bytes, so short ones are copied in whole words instead.

// maxWordCopy is the length up to which that is quicker.
const maxWordCopy = 32

// copyText copies n bytes between strings, and may write up to 8 bytes more.
func copyText(to, from, n uintptr) {
	*heap.At[[8]byte](to) = *heap.At[[8]byte](from)
	for i := uintptr(8); i < n; i += 8 {
		*heap.At[[8]byte](to + i) = *heap.At[[8]byte](from + i)
	}
}

// Head returns the first eight bytes of s, padded with zeros.
func (s *String) Head() uint64 { return s.word(0) }

// Padded is Bytes with the word that follows them.
func (s *String) Padded() []byte { return heap.Slice[byte](s.holder()+StringData, int(s.Len)+8) }

// Substring returns a copy of the bytes of s from the offset start up to end.
func (sp *Space) Substring(s *String, start, end int) Value {
	n := end - start
	if n < 2 || n > maxWordCopy {
		return sp.NewString(s.Text()[start:end])
	}
	addr := sp.Heap.Alloc(StringSize(n))
	copyText(addr+StringData, s.holder()+StringData+uintptr(start), uintptr(n))
	return initString(addr, n).Value()
}

// A Filler is where the next bytes go in a string from AllocString.
type Filler uintptr

// Filler returns the start of s. Its user must add exactly s.Len bytes, and then call End.
func (s *String) Filler() Filler { return Filler(heap.AddressOf(s) + StringData) }

// Add copies s, and returns the place after it.
func (f Filler) Add(s *String) Filler {
	if n := uintptr(s.Len); n <= maxWordCopy {
		copyText(uintptr(f), heap.AddressOf(s)+StringData, n)
	} else {
		copy(heap.Slice[byte](uintptr(f), int(n)), s.Text())
	}
	return f + Filler(s.Len)
}

// End restores the padding.
func (f Filler) End() { *heap.At[[8]byte](uintptr(f)) = [8]byte{} }
