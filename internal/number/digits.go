package number

import (
	"math/bits"
	"slices"
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// exactDigits is how many decimal digits survive being read as a float and written again.
const exactDigits = 15

var digitPairs = func() (pairs [100][2]byte) {
	for n := range byte(100) {
		pairs[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return pairs
}()

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// IntLen returns the length of the text of n.
func IntLen(n int64) int {
	u := magnitude(n) | 1
	digits := bits.Len64(u) * 77 >> 8 // 77/256 is just below log10(2)
	if u >= powersOfTen[digits] {
		digits++
	}
	return digits + int(uint64(n)>>63)
}

// PutInt writes the text of n in dst, whose length is IntLen(n).
func PutInt(dst []byte, n int64) {
	dst[0] = '-'
	u, i := magnitude(n), len(dst)
	for ; u >= 10; u /= 100 {
		i -= 2
		*(*[2]byte)(dst[i:]) = digitPairs[u%100]
		if u < 100 {
			return
		}
	}
	dst[i-1] = '0' + byte(u)
}

// AppendInt appends the text of n. Unlike strconv, it writes the digits in place.
func AppendInt(dst []byte, n int64) []byte {
	start, length := len(dst), IntLen(n)
	dst = slices.Grow(dst, length)[:start+length]
	PutInt(dst[start:], n)
	return dst
}

// AppendShort appends f, which is not negative, as "%g" does with the given precision, if f is whole
// or as short as a price. Such a float is the nearest to its decimal, which is then what it rounds to.
func AppendShort(dst []byte, f float64, precision int) (_ []byte, ok bool) {
	limit := float64(powersOfTen[min(precision, exactDigits)])
	if f < limit && float64(int64(f)) == f {
		return AppendInt(dst, int64(f)), true
	}
	const scale = 10_000 // any smaller fraction takes an exponent
	scaled := mulAdd(f, scale, 0.5)
	if precision > exactDigits || !(scaled < limit) || float64(int64(scaled))/scale != f {
		return dst, false
	}
	n := int64(scaled)
	dst = append(AppendInt(dst, n/scale), '.')
	for rest := n % scale; rest != 0; rest = rest * 10 % scale {
		dst = append(dst, '0'+byte(rest*10/scale))
	}
	return dst, true
}

// parseShort converts a decimal numeral without spaces or an exponent, and with so few digits that
// they and their power of ten are exact as floats. One division then rounds correctly.
func parseShort(s string) (_ Number, ok bool) {
	if s == "" || len(s) > exactDigits {
		return Number{}, false
	}
	first, point := skipSign(s, 0), -1
	var n int64
	for i := first; i < len(s); i++ {
		if d := s[i] - '0'; d < 10 {
			n = n*10 + int64(d)
		} else if s[i] == '.' && point < 0 {
			point = i
		} else {
			return Number{}, false
		}
	}
	if point < 0 {
		if s[0] == '-' {
			n = -n
		}
		return Number{Int: n}, len(s) > first
	}
	f := float64(n) / float64(powersOfTen[len(s)-1-point])
	if s[0] == '-' {
		f = -f
	}
	return Number{IsFloat: true, Float: f}, len(s) > first+1
}
