// Package pack reads the formats of string.pack, string.unpack and string.packsize, and
// encodes and decodes their fields. Native sizes, alignment and byte order are those of
// 64-bit little-endian Linux, on every platform.
package pack

import (
	"errors"
	"fmt"
	"math"
)

const (
	maxIntSize  = 16
	nativeAlign = 8
	maxSize     = math.MaxInt32
)

// An ArgError is the reason in Lua's "bad argument #n to 'f' (reason)". The format is at
// fault if it comes from Next or Size, the value if from an Append method, and the data if
// from a Read method. Any other error of this package is raised as it is.
type ArgError string

func (e ArgError) Error() string { return string(e) }

const (
	errAlignOption ArgError = "invalid next option for option 'X'"
	errAlignPower  ArgError = "format asks for alignment not power of 2"
	errVariable    ArgError = "variable-length format"
	errTooLarge    ArgError = "format result too large"
	errOverflow    ArgError = "integer overflow"
	errUnsigned    ArgError = "unsigned overflow"
	errLongString  ArgError = "string longer than given size"
	errLongLength  ArgError = "string length does not fit in given size"
	errZeros       ArgError = "string contains zeros"
	errShortData   ArgError = "data string too short"
	errUnfinished  ArgError = "unfinished string for format 'z'"
)

// A Kind says which Lua value a field holds.
type Kind uint8

const (
	Padding Kind = iota // none: x, X, a space, or a change of settings
	Integer
	Float
	String
)

// A Field is one option of a format, placed at an offset.
type Field struct {
	Kind Kind
	Pad  int // bytes before the field, to align it
	Size int // bytes of the field; for s and z, those besides the string's own

	option    byte
	signed    bool
	bigEndian bool
}

// A Reader yields the fields of a format in order.
type Reader struct {
	rest      string
	bigEndian bool
	maxAlign  int
	maxSize   int
	field     Field
}

// NewReader returns a Reader of format, which ends at its first zero byte.
func NewReader(format string) Reader {
	for i := range len(format) { // formats are too short to repay a search
		if format[i] == 0 {
			format = format[:i]
			break
		}
	}
	return Reader{rest: format, maxAlign: 1, maxSize: maxSize}
}

// AllowAnySize lifts the limit on sizes, as Lua 5.5 does.
func (r *Reader) AllowAnySize() { r.maxSize = math.MaxInt }

// More reports whether Next has a field to return.
func (r *Reader) More() bool { return r.rest != "" }

// Next returns the next field, which is valid until the next call. The offset is the length
// packed so far, or the position in the data.
func (r *Reader) Next(offset int) (*Field, error) {
	f := &r.field
	if err := r.option(f); err != nil || f.option == 'c' {
		return f, err
	}
	align := f.Size
	if f.option == 'X' {
		if !r.More() {
			return f, errAlignOption
		}
		var model Field
		if err := r.option(&model); err != nil {
			return f, err
		}
		if model.Size == 0 || model.option == 'c' || model.option == 'z' {
			return f, errAlignOption
		}
		align = model.Size
	}
	if align = min(align, r.maxAlign); align > 1 {
		if align&(align-1) != 0 {
			return f, errAlignPower
		}
		f.Pad = -offset & (align - 1)
	}
	return f, nil
}

func (r *Reader) option(f *Field) (err error) {
	c := r.rest[0]
	r.rest = r.rest[1:]
	f.Kind, f.Pad, f.Size, f.option, f.signed, f.bigEndian = Padding, 0, 0, c, c >= 'a', r.bigEndian
	switch c {
	case 'b', 'B':
		f.Kind, f.Size = Integer, 1
	case 'h', 'H':
		f.Kind, f.Size = Integer, 2
	case 'l', 'L', 'j', 'J', 'T':
		f.Kind, f.Size = Integer, 8
	case 'i', 'I':
		f.Kind = Integer
		f.Size, err = r.intSize(4)
	case 'f':
		f.Kind, f.Size = Float, 4
	case 'd', 'n':
		f.Kind, f.Size = Float, 8
	case 's':
		f.Kind, f.signed = String, false
		f.Size, err = r.intSize(8)
	case 'z':
		f.Kind, f.Size = String, 1
	case 'c':
		if f.Kind, f.Size = String, r.number(-1); f.Size < 0 {
			err = errors.New("missing size for format option 'c'")
		}
	case 'x':
		f.Size = 1
	case 'X', ' ':
	case '<', '>', '=':
		r.bigEndian = c == '>'
	case '!':
		r.maxAlign, err = r.intSize(nativeAlign)
	default:
		err = errors.New("invalid format option '" + string([]byte{c}) + "'")
	}
	return err
}

// number reads as many digits as surely fit a size. Further ones are left, as invalid options.
func (r *Reader) number(absent int) int {
	n, i := 0, 0
	for ; i < len(r.rest) && '0' <= r.rest[i] && r.rest[i] <= '9' && n <= (r.maxSize-9)/10; i++ {
		n = n*10 + int(r.rest[i]-'0')
	}
	if i == 0 {
		return absent
	}
	r.rest = r.rest[i:]
	return n
}

func (r *Reader) intSize(absent int) (int, error) {
	n := r.number(absent)
	if n < 1 || n > maxIntSize {
		return 0, fmt.Errorf("integral size (%d) out of limits [1,%d]", n, maxIntSize)
	}
	return n, nil
}

// Size is string.packsize.
func (r *Reader) Size() (int, error) {
	total := 0
	for r.More() {
		f, err := r.Next(total)
		switch {
		case err != nil:
			return 0, err
		case f.option == 's' || f.option == 'z':
			return 0, errVariable
		case f.Pad+f.Size > r.maxSize-total:
			return 0, errTooLarge
		}
		total += f.Pad + f.Size
	}
	return total, nil
}
