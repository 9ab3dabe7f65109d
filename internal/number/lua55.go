package number

import (
	"bytes"
	"math"
	"strconv"
)

// Append55 is AppendFloat for Lua 5.5: "%.15g", or "%.17g" if that would read back as another number.
func Append55(dst []byte, f float64) []byte {
	if size := math.Abs(f); size < 1e14 && float64(int64(f)) == f || !(size <= math.MaxFloat64) {
		return AppendFloat(dst, f)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'g', 15, 64)
	if back, _ := strconv.ParseFloat(string(dst[start:]), 64); back != f {
		dst = strconv.AppendFloat(dst[:start], f, 'g', 17, 64)
	}
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// NeedsDigits reports whether the 14 digits of AppendFloat would read back as another number.
func NeedsDigits(f float64) bool {
	var room [32]byte
	digits, _, _ := bytes.Cut(strconv.AppendFloat(room[:0], math.Abs(f), 'e', -1, 64), []byte("e"))
	return len(digits) > 14+len(".")
}

// Differs55 reports whether Append55 and AppendFloat may write f differently.
func Differs55(f float64) bool {
	size := math.Abs(f)
	return 1e14 <= size && size < 1e15 || 0 < size && size < 0x1p-1022 || NeedsDigits(f)
}
