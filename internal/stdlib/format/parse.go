// Package format implements the conversions of string.format, with the output of the GNU C library.
//
// Parsing never fails, as Lua reports a bad conversion only when it gets there. For each [Item]
// of a [Format], the caller:
//
//  1. appends Text, and is done if Kind is End;
//  2. raises "bad argument (no value)" if the arguments have run out;
//  3. raises Err if Kind is Invalid;
//  4. converts the argument as Kind says, raising its own errors;
//  5. for a String that has modifiers, raises "bad argument (string contains zeros)" if it does;
//  6. raises Err if it is not nil;
//  7. calls the Append function for Kind.
package format

import (
	"errors"
	"strings"
	"unsafe"
)

// MaxItem bounds the bytes that one conversion appends, other than those of a string argument.
const MaxItem = 420

// BytesPerSourceByte bounds what Parse allocates for each byte of a long format.
const BytesPerSourceByte = 48

// A Kind says which argument a conversion takes.
type Kind uint8

const (
	End     Kind = iota // none: the item is the text after the last conversion
	Invalid             // any
	Integer             // c d i o u x X: AppendInt
	Float               // a A e E f g G: AppendFloat
	String              // s: AppendString of the argument's tostring
	Pointer             // p: AppendPointer
	Literal             // q: AppendQuoted, AppendIntLiteral or AppendFloatLiteral
)

type flags uint8

// The flags are in the order of flagBytes.
const (
	flagLeft flags = 1 << iota
	flagPlus
	flagSpace
	flagAlt
	flagZero

	flagBytes = "-+ #0"
)

// An Item is a conversion and the plain text before it.
type Item struct {
	Text     string
	Err      error
	Kind     Kind
	Modified bool // there are flags, a width or a precision

	verb      byte
	flags     flags
	width     int8
	precision int8 // -1 if absent
}

// IsPlain reports whether the conversion is just a '%' and verb.
func (it *Item) IsPlain(verb byte) bool { return it.verb == verb && !it.Modified }

// A Format is a parsed format string. It is immutable, so goroutines may share it.
// Its last item is an End or has an Err.
type Format struct{ Items []Item }

// Size returns about the bytes of memory that f refers to.
func (f *Format) Size() int {
	size := cap(f.Items) * int(unsafe.Sizeof(Item{}))
	for i := range f.Items {
		size += len(f.Items[i].Text)
	}
	return size
}

// Parse parses src. The result does not refer to src's memory.
func Parse(src string) *Format { return parseWith(src, (*Item).parse) }

func parseWith(src string, conversion func(it *Item, src string) (rest string)) *Format {
	items := make([]Item, 0, min(strings.Count(src, "%"), (len(src)+1)/2)+1)
	var text strings.Builder // of all items
	text.Grow(len(src))
	for start := 0; ; {
		plain, rest, found := strings.Cut(src, "%")
		text.WriteString(plain)
		if !found {
			return &Format{append(items, Item{Text: text.String()[start:]})}
		}
		if strings.HasPrefix(rest, "%") {
			text.WriteByte('%')
			src = rest[1:]
			continue
		}
		items = append(items, Item{Text: text.String()[start:], precision: -1})
		it := &items[len(items)-1]
		if start, src = text.Len(), conversion(it, rest); it.Err != nil {
			return &Format{items}
		}
	}
}

const maxModifiers = 20

// parse reads the conversion that follows a '%', and returns the rest of src.
func (it *Item) parse(src string) string {
	rest := strings.TrimLeft(src, flagBytes+".123456789")
	modifiers := src[:len(src)-len(rest)]
	if len(modifiers) > maxModifiers {
		it.Kind, it.Err = Invalid, errors.New("invalid format (too long)")
		return ""
	}
	if rest != "" && rest[0] != 0 {
		it.verb, rest = rest[0], rest[1:]
	}
	spec := src[:len(src)-len(rest)]
	it.Modified = modifiers != ""

	allowed, takesPrecision := "-", true
	switch it.verb {
	case 'c':
		it.Kind, takesPrecision = Integer, false
	case 'd', 'i':
		it.Kind, allowed = Integer, "-+ 0"
	case 'u':
		it.Kind, allowed = Integer, "-0"
	case 'o', 'x', 'X':
		it.Kind, allowed = Integer, "-#0"
	case 'a', 'A', 'e', 'E', 'f', 'g', 'G':
		it.Kind, allowed = Float, flagBytes
	case 's':
		it.Kind = String
	case 'p':
		it.Kind, takesPrecision = Pointer, false
	case 'q':
		it.Kind = Literal
		if it.Modified {
			it.Kind, it.Err = Invalid, errors.New("specifier '%q' cannot have modifiers")
		}
		return rest
	default:
		it.Kind, it.Err = Invalid, errors.New("invalid conversion '%"+spec+"' to 'format'")
		return rest
	}
	if !it.parseModifiers(modifiers, allowed, takesPrecision) {
		it.Err = errors.New("invalid conversion specification: '%" + spec + "'")
		if it.verb == 'c' || it.verb == 'a' || it.verb == 'A' {
			it.Kind = Invalid // for these, Lua faults the conversion before the argument
		}
	}
	return rest
}

func (it *Item) parseModifiers(s, allowed string, takesPrecision bool) bool {
	for ; s != "" && strings.IndexByte(allowed, s[0]) >= 0; s = s[1:] {
		it.flags |= 1 << strings.IndexByte(flagBytes, s[0])
	}
	if strings.HasPrefix(s, "0") {
		return false
	}
	it.width, s = twoDigits(s)
	if takesPrecision && strings.HasPrefix(s, ".") {
		it.precision, s = twoDigits(s[1:])
	}
	return s == ""
}

func twoDigits(s string) (n int8, rest string) {
	for i := 0; i < 2 && s != "" && '0' <= s[0] && s[0] <= '9'; i++ {
		n, s = n*10+int8(s[0]-'0'), s[1:]
	}
	return n, s
}
