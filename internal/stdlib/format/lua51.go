package format

import (
	"errors"
	"strings"
)

// Parse51 is Parse for Lua 5.1, which has fewer conversions, and lets any have any modifiers.
// An item that has an Err is Invalid.
func Parse51(src string) *Format { return parseWith(src, (*Item).parse51) }

func (it *Item) parse51(src string) string {
	invalid := func(why string) string {
		it.Kind, it.Err = Invalid, errors.New(why)
		return ""
	}
	rest := strings.TrimLeft(src, flagBytes)
	if len(src)-len(rest) > len(flagBytes) {
		return invalid("invalid format (repeated flags)")
	}
	for _, flag := range []byte(src[:len(src)-len(rest)]) {
		it.flags |= 1 << strings.IndexByte(flagBytes, flag)
	}
	if it.width, rest = twoDigits(rest); strings.HasPrefix(rest, ".") {
		it.precision, rest = twoDigits(rest[1:])
	}
	if it.Modified = len(rest) < len(src); rest == "" || rest[0] == 0 {
		return invalid("invalid option '%' to 'format'")
	}
	switch it.verb = rest[0]; {
	case '0' <= it.verb && it.verb <= '9':
		return invalid("invalid format (width or precision too long)")
	case strings.IndexByte("cdiouxX", it.verb) >= 0:
		it.Kind = Integer
	case strings.IndexByte("eEfgG", it.verb) >= 0:
		it.Kind = Float
	case it.verb == 's':
		it.Kind = String
	case it.verb == 'q':
		it.Kind = Literal
	default:
		return invalid("invalid option '%" + rest[:1] + "' to 'format'")
	}
	return rest[1:]
}

// IsUnsigned reports whether an item of kind Integer shows no sign.
func (it *Item) IsUnsigned() bool { return it.verb != 'c' && it.verb != 'd' && it.verb != 'i' }

// AppendString51 is AppendString for Lua 5.1, which hands all but a long string to C. There it ends at a NUL.
func (it *Item) AppendString51(dst []byte, s string) []byte {
	if it.precision >= 0 || len(s) < 100 {
		s, _, _ = strings.Cut(s, "\x00")
	}
	return it.AppendString(dst, s)
}

// AppendQuoted51 is AppendQuoted for Lua 5.1, which leaves most control characters as they are.
func AppendQuoted51(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(s) {
		switch c {
		case '"', '\\', '\n':
			dst = append(dst, '\\', c)
		case '\r':
			dst = append(dst, `\r`...)
		case 0:
			dst = append(dst, `\000`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
