package number

import (
	"math"
	"strconv"
	"strings"
)

// Lua 5.1 has one kind of number, the float. Loops and indexes would be slow that way, so
// a whole number may be held as an integer, provided that it is Safe and is not -0. No
// script can tell which it is: every operation gives what it would for the float.

// SafeBound is where floats start to skip whole numbers.
const SafeBound = 1 << 53

// Safe reports whether Lua 5.1 may hold i as an integer.
func Safe(i int64) bool { return -SafeBound < i && i < SafeBound }

// Narrowed returns f as an integer if Lua 5.1 may hold it as one.
func Narrowed(f float64) Number {
	if math.Abs(f) < SafeBound {
		if i := int64(f); math.Float64bits(float64(i)) == math.Float64bits(f) {
			return Number{Int: i}
		}
	}
	return Number{IsFloat: true, Float: f}
}

// Mod51 is the % of Lua 5.1, which rounds at each step of its definition.
func Mod51(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// Truncate converts an argument as Lua 5.1 does on amd64: it drops the fraction, and
// gives the least integer for NaN and for what is out of range.
func Truncate(f float64) int64 {
	if math.Abs(f) < 0x1p63 {
		return int64(f)
	}
	return math.MinInt64
}

// Parse51 is Parse for Lua 5.1, which takes what C's strtod does, up to any NUL. A
// numeral with a point or an exponent gives a float, so that a sum which starts at 0.0
// keeps one representation.
func Parse51(s string) (Number, bool) {
	s, _, _ = strings.Cut(s, "\x00")
	s = strings.Trim(s, " \t\n\v\f\r")
	word := s[skipSign(s, 0):]
	sign := 1.0
	if strings.HasPrefix(s, "-") {
		sign = -1
	}
	n, ok := Parse(s)
	switch {
	case !ok:
		f, ok := nonFinite(word)
		return Number{IsFloat: true, Float: math.Copysign(f, sign)}, ok
	case n.IsFloat:
		return n, true
	case len(word) > len("0xfffffffffffff") && word[1]|0x20 == 'x': // it may have wrapped around
		f, _ := strconv.ParseFloat(s+"p0", 64)
		return Narrowed(f), true
	}
	return Narrowed(math.Copysign(float64(n.Int), sign)), true
}

// nonFinite reads C's words for infinity and NaN.
func nonFinite(word string) (float64, bool) {
	if strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity") {
		return math.Inf(1), true
	} else if len(word) < 3 || !strings.EqualFold(word[:3], "nan") {
		return 0, false
	}
	const tagBytes = "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	tag, opened := strings.CutPrefix(word[3:], "(")
	return math.NaN(), len(word) == 3 || opened && strings.TrimLeft(tag, tagBytes) == ")"
}

// PlainBound is where "%.14g" starts to write a whole number with an exponent.
const PlainBound = 1e14

// Append51 appends f as Lua 5.1 writes it: "%.14g".
func Append51(dst []byte, f float64) []byte {
	dst = AppendFloat(dst, f)
	if n := len(dst) - len(".0"); string(dst[n:]) == ".0" {
		return dst[:n]
	}
	return dst
}

// ParseUnsigned is C's strtoul for the whole of s, which is how Lua 5.1 reads a number in a base. It
// saturates, and negates modulo 2^64.
func ParseUnsigned(s string, base uint64) (uint64, bool) {
	s = strings.Trim(s, " \t\n\v\f\r")
	digits := s[skipSign(s, 0):]
	if base == 16 && len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits = digits[2:]
	}
	// ParseUint stops at an overflow, so each digit is tried by itself.
	for i := range len(digits) {
		if _, err := strconv.ParseUint(digits[i:i+1], int(base), 8); err != nil {
			return 0, false
		}
	}
	n, err := strconv.ParseUint(digits, int(base), 64)
	if err == nil && s[0] == '-' {
		n = -n
	}
	return n, digits != ""
}
