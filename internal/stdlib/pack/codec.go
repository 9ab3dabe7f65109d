package pack

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// The Append methods add a field of their kind to dst, alignment included. That takes at most
// Pad+Size bytes besides a string's own; Size can be 2 GB, so check it against any limit first.

// AppendPadding appends a field that holds no value.
func (f *Field) AppendPadding(dst []byte) []byte { return zeros(dst, f.Pad+f.Size) }

// AppendInt appends n, if it fits.
func (f *Field) AppendInt(dst []byte, n int64) ([]byte, error) {
	if spare := 64 - 8*f.Size; spare > 0 {
		if f.signed && n<<spare>>spare != n {
			return dst, errOverflow
		}
		if !f.signed && uint64(n)>>(8*f.Size) != 0 {
			return dst, errUnsigned
		}
	}
	return f.appendBits(dst, uint64(n), f.signed && n < 0), nil
}

// AppendFloat appends x, rounded to the field's precision.
func (f *Field) AppendFloat(dst []byte, x float64) []byte {
	if f.Size == 4 {
		return f.appendBits(dst, uint64(math.Float32bits(float32(x))), false)
	}
	return f.appendBits(dst, math.Float64bits(x), false)
}

// AppendString appends s, if the field can hold it.
func (f *Field) AppendString(dst []byte, s string) ([]byte, error) {
	switch f.option {
	case 'c':
		if len(s) > f.Size {
			return dst, errLongString
		}
		return zeros(append(dst, s...), f.Size-len(s)), nil
	case 'z':
		if strings.IndexByte(s, 0) >= 0 {
			return dst, errZeros
		}
		return append(append(dst, s...), 0), nil
	}
	if uint64(len(s))>>(8*f.Size) != 0 {
		return dst, errLongLength
	}
	return append(f.appendBits(dst, uint64(len(s)), false), s...), nil
}

func zeros(dst []byte, n int) []byte { return append(dst, make([]byte, n)...) }

// place returns where the field keeps its byte of significance i.
func (f *Field) place(i int) int {
	if f.bigEndian {
		return f.Size - 1 - i
	}
	return i
}

func (f *Field) appendBits(dst []byte, bits uint64, negative bool) []byte {
	if f.Pad == 0 && f.Size <= 8 && cap(dst)-len(dst) >= 8 {
		if f.bigEndian {
			return binary.BigEndian.AppendUint64(dst, bits<<(64-8*f.Size))[:len(dst)+f.Size]
		}
		return binary.LittleEndian.AppendUint64(dst, bits)[:len(dst)+f.Size]
	}
	dst = zeros(dst, f.Pad+f.Size)
	field := dst[len(dst)-f.Size:]
	for i := range field {
		field[f.place(i)] = byte(bits)
		if bits >>= 8; negative {
			bits |= 0xff << 56
		}
	}
	return dst
}

// The Read methods decode a field of their kind at the offset pos of data, which must be
// the one given to Next, and return the offset after the field.

// ReadPadding passes over a field that holds no value.
func (f *Field) ReadPadding(data string, pos int) (next int, err error) {
	if f.Pad+f.Size > len(data)-pos {
		return pos, errShortData
	}
	return pos + f.Pad + f.Size, nil
}

// ReadInt fails if a field of more than 8 bytes holds more than a Lua integer does.
func (f *Field) ReadInt(data string, pos int) (n int64, next int, err error) {
	if next, err = f.ReadPadding(data, pos); err != nil {
		return 0, pos, err
	}
	field := data[next-f.Size : next]
	switch {
	case f.Size == 8 && !f.bigEndian:
		return int64(binary.LittleEndian.Uint64([]byte(field))), next, nil
	case f.bigEndian:
		for _, c := range []byte(field) {
			n = n<<8 | int64(c)
		}
	default:
		for i := len(field) - 1; i >= 0; i-- {
			n = n<<8 | int64(field[i])
		}
	}
	var extension byte
	if f.signed {
		spare := max(64-8*f.Size, 0)
		n = n << spare >> spare
		extension = byte(n >> 63)
	}
	for i := 8; i < f.Size; i++ {
		if field[f.place(i)] != extension {
			return 0, pos, fmt.Errorf("%d-byte integer does not fit into Lua Integer", f.Size)
		}
	}
	return n, next, nil
}

// ReadFloat widens a 4-byte field exactly.
func (f *Field) ReadFloat(data string, pos int) (x float64, next int, err error) {
	bits, next, err := f.ReadInt(data, pos)
	if f.Size == 4 {
		return float64(math.Float32frombits(uint32(bits))), next, err
	}
	return math.Float64frombits(uint64(bits)), next, err
}

// ReadString returns a substring of data.
func (f *Field) ReadString(data string, pos int) (s string, next int, err error) {
	switch f.option {
	case 'c':
		next, err = f.ReadPadding(data, pos)
		return data[pos:next], next, err
	case 'z':
		s, _, found := strings.Cut(data[pos:], "\x00")
		if !found {
			return "", pos, errUnfinished
		}
		return s, pos + len(s) + 1, nil
	}
	length, start, err := f.ReadInt(data, pos)
	if err != nil {
		return "", pos, err
	}
	if uint64(length) > uint64(len(data)-start) {
		return "", pos, errShortData
	}
	next = start + int(length)
	return data[start:next], next, nil
}
