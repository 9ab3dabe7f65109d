package pattern

import (
	"math"
	"math/bits"
)

// A Set has one bit for each byte value.
type Set [4]uint64

// Has reports whether c is in s.
func (s *Set) Has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *Set) add(c byte) { s[c>>6] |= 1 << (c & 63) }

func (s *Set) addRange(lo, hi byte) {
	for word := lo >> 6; lo <= hi && word <= hi>>6; word++ {
		first, last := max(lo, word<<6)&63, min(hi, word<<6|63)&63
		s[word] |= math.MaxUint64 << first & (math.MaxUint64 >> (63 - last))
	}
}

func (s Set) or(t Set) Set  { return Set{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]} }
func (s Set) and(t Set) Set { return Set{s[0] & t[0], s[1] & t[1], s[2] & t[2], s[3] & t[3]} }
func (s Set) not() Set      { return Set{^s[0], ^s[1], ^s[2], ^s[3]} }

// Len returns the number of bytes in s.
func (s *Set) Len() int {
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) + bits.OnesCount64(s[2]) + bits.OnesCount64(s[3])
}

// only returns the member of a set that has exactly one.
func (s Set) only() (c byte, ok bool) {
	n := 0
	for i, w := range s {
		if w != 0 {
			n += bits.OnesCount64(w)
			c = byte(i*64 + bits.TrailingZeros64(w))
		}
	}
	return c, n == 1
}

// A scan is the quickest way to find the end of a run of a set's bytes. One that is not
// negative is the only byte that the set lacks.
type scan int16

const (
	scanSet scan = -1 // test each byte
	scanAll scan = -2 // every byte is in the set
)

func (s *Set) scan() scan {
	switch s.Len() {
	case 256:
		return scanAll
	case 255:
		c, _ := s.not().only()
		return scan(c)
	}
	return scanSet
}

var anyByte = Set{}.not()

func single(c byte) (s Set) {
	s.add(c)
	return s
}

// classes holds what %a to %z match in the C locale; a letter that is no class has the empty set.
var classes = func() (table [26]Set) {
	// Each class is a list of inclusive ranges.
	for letter, ranges := range map[byte]string{
		'a': "azAZ", 'c': "\x00\x1f\x7f\x7f", 'd': "09", 'g': "!~", 'l': "az", 'p': "!/:@[`{~",
		's': "\t\r  ", 'u': "AZ", 'w': "azAZ09", 'x': "09afAF", 'z': "\x00\x00",
	} {
		for i := 0; i < len(ranges); i += 2 {
			table[letter-'a'].addRange(ranges[i], ranges[i+1])
		}
	}
	return table
}()

// escaped returns what '%' followed by c matches.
func escaped(c byte) Set {
	switch {
	case 'a' <= c && c <= 'z' && classes[c-'a'] != Set{}:
		return classes[c-'a']
	case 'A' <= c && c <= 'Z' && classes[c-'A'] != Set{}:
		return classes[c-'A'].not()
	}
	return single(c)
}

// bracket reads the [set] that src starts with and returns its length, or 0 if it is not closed.
func bracket(src string) (s Set, n int) {
	first := 1
	if first < len(src) && src[first] == '^' {
		first++
	}
	// The end is found before ranges are read, so "[a-%]]" is the range from 'a' to '%', then ']'.
	end := first
	for ; end < len(src) && (end == first || src[end] != ']'); end++ {
		if src[end] == '%' {
			end++
		}
	}
	if end >= len(src) {
		return s, 0
	}
	for i := first; i < end; i++ {
		switch {
		case src[i] == '%':
			i++
			s = s.or(escaped(src[i]))
		case i+2 < end && src[i+1] == '-':
			s.addRange(src[i], src[i+2])
			i += 2
		default:
			s.add(src[i])
		}
	}
	if first == 2 {
		s = s.not()
	}
	return s, end + 1
}
