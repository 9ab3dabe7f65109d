package stackmap

import (
	"encoding/binary"
	"math/bits"
)

// Numbers are written in the exponential Golomb code of some order k, low bit first. With
// m = n + 2^k, that is a zero for each bit that m has beyond k+1, a one, and m without its
// top bit. So the numbers below 2^k take k+1 bits, and each doubling takes two more.

type bitWriter struct {
	bytes   []byte
	pending uint64
	held    int // the number of bits in pending, less than 8 between calls
}

func (w *bitWriter) bits(value uint64, n int) {
	w.pending |= value << w.held
	for w.held += n; w.held >= 8; w.held -= 8 {
		w.bytes = append(w.bytes, byte(w.pending))
		w.pending >>= 8
	}
}

func (w *bitWriter) number(n uint32, order int) {
	m := uint64(n) + 1<<order
	top := bits.Len64(m) - 1
	w.bits(1<<(top-order), top-order+1)
	w.bits(m&^(1<<top), top)
}

// align pads to a whole byte.
func (w *bitWriter) align() { w.bits(0, -w.held&7) }

// readAhead is the number of bytes that must follow the last one that a bitReader needs.
const readAhead = 8

type bitReader struct {
	bytes []byte
	at    int // in bits
}

// peek returns at least the next 57 bits.
func (r *bitReader) peek() uint64 { return binary.LittleEndian.Uint64(r.bytes[r.at>>3:]) >> (r.at & 7) }

func (r *bitReader) number(order int) uint32 {
	zeros := bits.TrailingZeros64(r.peek())
	r.at += zeros + 1
	top := zeros + order
	m := r.peek()&(1<<top-1) | 1<<top
	r.at += top
	return uint32(m - 1<<order)
}
