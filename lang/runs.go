package lang

import (
	"encoding/binary"
	"math/bits"
)

// The lexer passes runs of bytes eight at a time. A loop over single bytes would be as quick,
// but for the branch that ends it, which the CPU cannot predict.

// ones and highs have the lowest and the highest bit of each byte.
const ones, highs = 0x0101010101010101, 0x8080808080808080

// eightBytes returns the bytes of s from i on, the first lowest, with zeros past its end.
func eightBytes(s string, i int) uint64 {
	if s = s[i:]; len(s) >= 8 {
		return binary.LittleEndian.Uint64([]byte(s[:8]))
	}
	var padded [8]byte
	copy(padded[:], s)
	return binary.LittleEndian.Uint64(padded[:])
}

// firstOf returns the index of the first byte of w that is not zero, or 8.
func firstOf(w uint64) int { return bits.TrailingZeros64(w) / 8 }

// within sets the highest bit of each byte of w that is from low to high. All are below 128.
func within(w uint64, low, high uint64) uint64 {
	return (w + (0x80-low)*ones) &^ (w + (0x7f-high)*ones)
}

// wordBytes returns how many letters, digits and underscores w starts with.
func wordBytes(w uint64) int {
	ascii := w &^ highs
	inWord := within(ascii|0x20*ones, 'a', 'z') | within(ascii, '0', '9') | within(ascii, '_', '_')
	return firstOf((w | ^inWord) & highs)
}

// skipRepeats returns the end of the run of the byte at i, which is not zero.
func skipRepeats(s string, i int) int {
	for all := uint64(s[i]) * ones; ; i += 8 {
		if w := eightBytes(s, i); w != all {
			return i + firstOf(w^all)
		}
	}
}

// skipPlain returns where, from i on, s ends or has a, b or a control character up to '\r'.
func skipPlain(s string, i int, a, b byte) int {
	for allA, allB := uint64(a)*ones, uint64(b)*ones; ; i += 8 {
		// A borrow spoils only the bytes after a match, and the first is all that counts.
		w := eightBytes(s, i)
		if found := ((w ^ allA - ones) | (w ^ allB - ones) | (w - ('\r'+1)*ones)) &^ w & highs; found != 0 {
			return i + firstOf(found)
		}
	}
}
