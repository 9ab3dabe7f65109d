package number

import (
	"bytes"
	"math"
	"strconv"
)

// Parse converts s as tonumber does. Spaces may surround the numeral, and it may
// have a sign. A hexadecimal integer wraps around; a decimal one that does not
// fit becomes a float.
func Parse(s string) (Number, bool) {
	if n, ok := parseShort(s); ok {
		return n, true
	}
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	i, base, marker := skipSign(s, 0), uint64(10), byte('e')
	if len(s) > i+1 && s[i] == '0' && s[i+1]|0x20 == 'x' {
		i, base, marker = i+2, 16, 'p'
	}

	first := i
	var n uint64
	fits := true
	for ; i < len(s) && digit(s[i]) < base; i++ {
		fits = fits && n <= math.MaxInt64/10
		n = n*base + digit(s[i])
	}
	digits := i - first
	if i == len(s) && digits > 0 {
		negative := s[0] == '-'
		if base == 16 || fits && (n < 1<<63 || negative && n == 1<<63) {
			if negative {
				n = -n
			}
			return Number{Int: int64(n)}, true
		}
	}

	if i < len(s) && s[i] == '.' {
		end := skipDigits(s, i+1, base)
		digits += end - (i + 1)
		i = end
	}
	switch {
	case digits == 0:
		return Number{}, false
	case i < len(s):
		start := skipSign(s, i+1)
		if s[i]|0x20 != marker || start == len(s) || skipDigits(s, start, 10) != len(s) {
			return Number{}, false
		}
	case base == 16:
		s += "p0" // strconv insists on an exponent
	}
	// The syntax is right, and out of range gives the infinity that Lua wants.
	f, _ := strconv.ParseFloat(s, 64)
	return Number{IsFloat: true, Float: f}, true
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// digit returns the value of a hexadecimal digit, and 16 for any other byte.
func digit(c byte) uint64 {
	switch {
	case '0' <= c && c <= '9':
		return uint64(c - '0')
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return uint64(c | 0x20 - 'a' + 10)
	}
	return 16
}

func skipSign(s string, i int) int {
	if i < len(s) && (s[i] == '-' || s[i] == '+') {
		i++
	}
	return i
}

func skipDigits(s string, i int, base uint64) int {
	for i < len(s) && digit(s[i]) < base {
		i++
	}
	return i
}

// AppendFloat appends f as tostring writes it: "%.14g", with ".0" after what
// would look like an integer.
func AppendFloat(dst []byte, f float64) []byte {
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f < 1e14 && float64(int64(f)) == f:
		return append(AppendInt(dst, int64(f)), ".0"...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case f > math.MaxFloat64:
		return append(dst, "inf"...)
	}
	if short, ok := AppendShort(dst, f, 14); ok {
		return short
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'g', 14, 64)
	if text := dst[start:]; bytes.IndexByte(text, '.') < 0 && bytes.IndexByte(text, 'e') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}
