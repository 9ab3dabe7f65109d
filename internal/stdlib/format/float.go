package format

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/tycho-lua/tycho/internal/number"
)

const (
	fractionBits = 52
	exponentBias = 1023
)

// AppendFloat appends f, for an item of kind Float.
func (it *Item) AppendFloat(dst []byte, f float64) []byte {
	start := len(dst)
	dst = it.appendSign(dst, math.Signbit(f))
	f = math.Abs(f)
	digits, alt := len(dst), it.flags&flagAlt != 0
	switch {
	case math.IsNaN(f):
		dst = it.pad(append(dst, "nan"...), start)
	case math.IsInf(f, 0):
		dst = it.pad(append(dst, "inf"...), start)
	case it.verb == 'a' || it.verb == 'A':
		dst = it.padNumber(appendHex(dst, f, int(it.precision), alt), start, digits+len("0x"))
	default:
		dst = it.padNumber(it.appendDecimal(dst, f, alt), start, digits)
	}
	if it.verb < 'a' {
		upper(dst[start:])
	}
	return dst
}

func (it *Item) appendDecimal(dst []byte, f float64, alt bool) []byte {
	start, precision := len(dst), int(it.precision)
	if precision < 0 {
		precision = 6
	}
	switch it.verb {
	case 'f':
		dst = appendFixed(dst, f, precision)
	case 'e', 'E':
		dst = strconv.AppendFloat(dst, f, 'e', precision, 64)
	default:
		precision = max(precision, 1)
		if !alt {
			if short, ok := number.AppendShort(dst, f, precision); ok {
				return short
			}
			return strconv.AppendFloat(dst, f, 'g', precision, 64)
		}
		// strconv's 'g' drops the trailing zeros that '#' keeps, so choose the notation here.
		dst = strconv.AppendFloat(dst, f, 'e', precision-1, 64)
		exponent, _ := strconv.Atoi(string(dst[bytes.LastIndexByte(dst, 'e')+1:]))
		if -4 <= exponent && exponent < precision {
			dst = appendFixed(dst[:start], f, precision-1-exponent)
		}
	}
	if alt && bytes.IndexByte(dst[start:], '.') < 0 {
		mantissa, _, _ := bytes.Cut(dst[start:], []byte("e"))
		dst = insert(dst, start+len(mantissa), '.', 1)
	}
	return dst
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// appendFixed is %f for a finite f that is not negative. Everyday values split exactly into
// 64 bits each side of the binary point, so one wide multiplication gives their decimals.
func appendFixed(dst []byte, f float64, precision int) []byte {
	exponent := int(math.Float64bits(f)>>fractionBits) - exponentBias
	if precision >= len(powersOfTen) || f != 0 && (exponent < fractionBits-64 || exponent > fractionBits) {
		return strconv.AppendFloat(dst, f, 'f', precision, 64)
	}
	var whole, fraction uint64
	if f != 0 {
		mantissa := math.Float64bits(f)&(1<<fractionBits-1) | 1<<fractionBits
		point := uint(fractionBits - exponent)
		whole, fraction = mantissa>>point, mantissa<<(64-point)
	}
	scale := powersOfTen[precision]
	decimals, remainder := bits.Mul64(fraction, scale)
	odd := (whole*scale+decimals)&1 != 0
	if remainder > 1<<63 || remainder == 1<<63 && odd {
		if decimals++; decimals == scale {
			whole, decimals = whole+1, 0
		}
	}
	dst = number.AppendInt(dst, int64(whole))
	if precision == 0 {
		return dst
	}
	// Adding scale supplies the leading zeros, and a digit to overwrite with the point.
	point := len(dst)
	dst = number.AppendInt(dst, int64(scale+decimals))
	dst[point] = '.'
	return dst
}

// appendHex is %a for a finite f that is not negative. Unlike strconv, glibc does not normalize:
// a subnormal starts with 0, and rounding up may leave a 2 before the point.
func appendHex(dst []byte, f float64, precision int, alt bool) []byte {
	const nibbles = fractionBits / 4
	mantissa := math.Float64bits(f) & (1<<fractionBits - 1)
	exponent := int(math.Float64bits(f) >> fractionBits)
	if exponent != 0 {
		mantissa, exponent = mantissa|1<<fractionBits, exponent-exponentBias
	} else if f != 0 {
		exponent = 1 - exponentBias
	}
	if precision < 0 {
		precision = max(nibbles-bits.TrailingZeros64(mantissa)/4, 0)
	} else if precision < nibbles {
		dropped := 4 * (nibbles - precision)
		mantissa += 1<<(dropped-1) - 1 + mantissa>>dropped&1 // to nearest, ties to even
	}
	dst = append(dst, '0', 'x', '0'+byte(mantissa>>fractionBits))
	if precision > 0 || alt {
		dst = append(dst, '.')
	}
	for range precision {
		dst = append(dst, "0123456789abcdef"[mantissa>>(fractionBits-4)&15])
		mantissa <<= 4
	}
	if dst = append(dst, 'p'); exponent >= 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}
