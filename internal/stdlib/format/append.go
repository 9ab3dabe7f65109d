package format

import (
	"math"
	"strconv"

	"github.com/tycho-lua/tycho/internal/number"
)

// AppendInt appends n, for an item of kind Integer.
func (it *Item) AppendInt(dst []byte, n int64) []byte {
	start := len(dst)
	magnitude, base := uint64(n), 10
	switch it.verb {
	case 'c':
		return it.pad(append(dst, byte(n)), start)
	case 'd', 'i':
		if it.flags&^flagLeft == 0 && it.precision < 0 {
			return it.pad(number.AppendInt(dst, n), start)
		}
		if dst = it.appendSign(dst, n < 0); n < 0 {
			magnitude = -magnitude
		}
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; it.flags&flagAlt != 0 && n != 0 {
			dst = append(dst, "0x"...)
		}
	}
	digits := len(dst)
	if n != 0 || it.precision != 0 {
		dst = strconv.AppendUint(dst, magnitude, base)
	}
	dst = insert(dst, digits, '0', int(it.precision)-(len(dst)-digits))
	if base == 8 && it.flags&flagAlt != 0 && (len(dst) == digits || dst[digits] != '0') {
		dst = insert(dst, digits, '0', 1)
	}
	if it.verb == 'X' {
		upper(dst[start:])
	}
	if it.precision >= 0 {
		return it.pad(dst, start)
	}
	return it.padNumber(dst, start, digits)
}

// AppendString appends s, for an item of kind String.
func (it *Item) AppendString(dst []byte, s string) []byte {
	if it.precision >= 0 && len(s) > int(it.precision) {
		s = s[:it.precision]
	}
	return it.pad(append(dst, s...), len(dst))
}

// AppendPointer appends address, for an item of kind Pointer. A value that is no object has address 0.
func (it *Item) AppendPointer(dst []byte, address uint64) []byte {
	if address == 0 {
		return it.AppendString(dst, "(null)")
	}
	return it.pad(strconv.AppendUint(append(dst, "0x"...), address, 16), len(dst))
}

// AppendQuoted appends s as %q does. That takes at most 4*len(s)+2 bytes.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\' || c == '\n':
			dst = append(dst, '\\', c)
		case c >= ' ' && c != 0x7f:
			dst = append(dst, c)
		case i+1 < len(s) && '0' <= s[i+1] && s[i+1] <= '9':
			dst = append(dst, '\\', '0'+c/100, '0'+c/10%10, '0'+c%10)
		default:
			dst = strconv.AppendUint(append(dst, '\\'), uint64(c), 10)
		}
	}
	return append(dst, '"')
}

// AppendIntLiteral appends n as %q does.
func AppendIntLiteral(dst []byte, n int64) []byte {
	if n == math.MinInt64 {
		return append(dst, "0x8000000000000000"...) // in decimal it would read back as a float
	}
	return number.AppendInt(dst, n)
}

// AppendFloatLiteral appends f as %q does.
func AppendFloatLiteral(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "(0/0)"...)
	case math.IsInf(f, 1):
		return append(dst, "1e9999"...)
	case math.IsInf(f, -1):
		return append(dst, "-1e9999"...)
	}
	hex := Item{verb: 'a', precision: -1}
	return hex.AppendFloat(dst, f)
}

func (it *Item) appendSign(dst []byte, negative bool) []byte {
	switch {
	case negative:
		return append(dst, '-')
	case it.flags&flagPlus != 0:
		return append(dst, '+')
	case it.flags&flagSpace != 0:
		return append(dst, ' ')
	}
	return dst
}

// pad widens dst[start:] with spaces.
func (it *Item) pad(dst []byte, start int) []byte {
	if len(dst)-start >= int(it.width) {
		return dst
	}
	return it.widen(dst, start)
}

func (it *Item) widen(dst []byte, start int) []byte {
	at := start
	if it.flags&flagLeft != 0 {
		at = len(dst)
	}
	return insert(dst, at, ' ', int(it.width)-(len(dst)-start))
}

// padNumber is pad, but honours the flag '0' by putting zeros at the offset digits.
func (it *Item) padNumber(dst []byte, start, digits int) []byte {
	if it.flags&(flagZero|flagLeft) == flagZero {
		return insert(dst, digits, '0', int(it.width)-(len(dst)-start))
	}
	return it.pad(dst, start)
}

// insert puts n copies of c at dst[at], if n is positive.
func insert(dst []byte, at int, c byte, n int) []byte {
	if n <= 0 {
		return dst
	}
	for range n {
		dst = append(dst, c)
	}
	copy(dst[at+n:], dst[at:])
	for i := range n {
		dst[at+i] = c
	}
	return dst
}

func upper(b []byte) {
	for i, c := range b {
		if 'a' <= c && c <= 'z' {
			b[i] = c - 'a' + 'A'
		}
	}
}
