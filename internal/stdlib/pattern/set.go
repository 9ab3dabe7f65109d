package pattern

import "math/bits"

// A set has one bit for each byte value.
type set [4]uint64

func (s *set) has(c byte) bool { return s[c>>6]&(1<<(c&63)) != 0 }

func (s *set) addRange(lo, hi byte) {
	for c := int(lo); c <= int(hi); c++ {
		s[c>>6] |= 1 << (c & 63)
	}
}

func (s set) or(t set) set  { return set{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]} }
func (s set) and(t set) set { return set{s[0] & t[0], s[1] & t[1], s[2] & t[2], s[3] & t[3]} }
func (s set) not() set      { return set{^s[0], ^s[1], ^s[2], ^s[3]} }

// only returns the member of a set that has exactly one.
func (s set) only() (c byte, ok bool) {
	n := 0
	for i, w := range s {
		if w != 0 {
			n += bits.OnesCount64(w)
			c = byte(i*64 + bits.TrailingZeros64(w))
		}
	}
	return c, n == 1
}

var anyByte = set{}.not()

func single(c byte) (s set) {
	s.addRange(c, c)
	return s
}

// classes holds what %a to %z match in the C locale; a letter that is no class has the empty set.
var classes = func() (table [26]set) {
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
func escaped(c byte) set {
	switch {
	case 'a' <= c && c <= 'z' && classes[c-'a'] != set{}:
		return classes[c-'a']
	case 'A' <= c && c <= 'Z' && classes[c-'A'] != set{}:
		return classes[c-'A'].not()
	}
	return single(c)
}

// bracket reads the [set] that src starts with and returns its length, or 0 if it is not closed.
func bracket(src string) (s set, n int) {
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
			s.addRange(src[i], src[i])
		}
	}
	if first == 2 {
		s = s.not()
	}
	return s, end + 1
}
