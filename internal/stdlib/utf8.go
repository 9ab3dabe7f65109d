package stdlib

import (
	"math/bits"
	"unicode/utf8"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Lua's UTF-8 is the original one, of up to six bytes, so Go's package serves
// only for its constants.

const (
	maxCode        = 1<<31 - 1
	invalidUTF8    = "invalid UTF-8 code"
	decodedPerStep = 32
)

var charPattern = object.Static("[\x00-\x7F\xC2-\xFD][\x80-\xBF]*")

var utf8Library = newLibrary("utf8",
	function("utf8.char", utf8Char),
	constant("charpattern", charPattern.Value()),
	function("utf8.codepoint", utf8Codepoint),
	function("utf8.codes", utf8Codes),
	function("utf8.len", utf8Len),
	function("utf8.offset", utf8Offset),
)

// encodedLen returns the number of bytes that code takes.
func encodedLen(code uint32) int {
	if code < utf8.RuneSelf {
		return 1
	}
	return (bits.Len32(code) + 3) / 5 // n bytes hold 5n+1 bits
}

// continues reports whether text has a continuation byte at the offset i.
func continues(text string, i int) bool { return i < len(text) && !utf8.RuneStart(text[i]) }

// decode returns the code at the offset i and its size, which is 0 if it is
// invalid. Unless lax, only the codes of Unicode are valid.
func decode(text string, i int, lax bool) (code uint32, size int) {
	c := text[i]
	if c < utf8.RuneSelf {
		return uint32(c), 1
	}
	size = bits.LeadingZeros8(^c)
	if size < 2 || size > 6 {
		return 0, 0
	}
	code = uint32(c) & (0x7f >> size)
	for j := i + 1; j < i+size; j++ {
		if !continues(text, j) {
			return 0, 0
		}
		code = code<<6 | uint32(text[j]&0x3f)
	}
	if encodedLen(code) != size || !lax && !utf8.ValidRune(rune(code)) {
		return 0, 0
	}
	return code, size
}

// position turns a negative position into one from the start, or 0 if it is before that.
func position(pos int64, length int) int {
	if pos < 0 {
		return int(max(int64(length)+pos+1, 0))
	}
	return int(pos)
}

func utf8Char(s *vm.State) vm.Results {
	b := newBuffer(s)
	for i := range s.NumArgs() {
		tick(s, i, decodedPerStep)
		code := uint64(s.CheckInt(i + 1))
		if code > maxCode {
			s.ArgError(i+1, "value out of range")
		}
		rest := encodedLen(uint32(code)) - 1
		if rest == 0 {
			b.addByte(byte(code))
			continue
		}
		b.addByte(^byte(0x7f>>rest) | byte(code>>(6*rest)))
		for rest--; rest >= 0; rest-- {
			b.addByte(0x80 | byte(code>>(6*rest))&0x3f)
		}
	}
	return s.Return1(b.finish())
}

func utf8Codepoint(s *vm.State) vm.Results {
	text := s.CheckString(1)
	first := position(s.OptInt(2, 1), len(text))
	last, lax := position(s.OptInt(3, int64(first)), len(text)), s.Arg(4).Truthy()
	switch {
	case first < 1:
		s.ArgError(2, "out of bounds")
	case last > len(text):
		s.ArgError(3, "out of bounds")
	case last-first >= maxResults:
		s.Errorf("stack overflow (string slice too long)")
	}
	results, n := s.Results(max(last-first+1, 0)), 0
	for i := first - 1; i < last; n++ {
		tick(s, n, decodedPerStep)
		code, size := decode(text, i, lax)
		if size == 0 {
			s.Errorf(invalidUTF8)
		}
		results[n] = object.Int(int64(code))
		i += size
	}
	return vm.Results(n)
}

func utf8Len(s *vm.State) vm.Results {
	text := s.CheckString(1)
	first, last := position(s.OptInt(2, 1), len(text)), position(s.OptInt(3, -1), len(text))
	if first < 1 || first > len(text)+1 {
		s.ArgError(2, "initial position out of bounds")
	} else if last > len(text) {
		s.ArgError(3, "final position out of bounds")
	}
	n, lax := 0, s.Arg(4).Truthy()
	for i := first - 1; i < last; n++ {
		tick(s, n, decodedPerStep)
		_, size := decode(text, i, lax)
		if size == 0 {
			return s.Return(object.Nil, object.Int(int64(i)+1))
		}
		i += size
	}
	return returnInt(s, n)
}

func utf8Offset(s *vm.State) vm.Results {
	text, n := s.CheckString(1), s.CheckInt(2)
	from := int64(1)
	if n < 0 {
		from += int64(len(text))
	}
	i := position(s.OptInt(3, from), len(text)) - 1
	if i < 0 || i > len(text) {
		s.ArgError(3, "position out of bounds")
	}
	direction := -1
	switch {
	case n == 0 && i > 0 && continues(text, i):
		n = -1
	case n != 0 && continues(text, i):
		s.Errorf("initial position is a continuation byte")
	case n > 0:
		n, direction = n-1, 1
	}
	for moves := 0; n != 0; moves++ {
		tick(s, moves, scannedPerStep)
		if i += direction; i < 0 || i > len(text) {
			return s.Return1(object.Nil)
		}
		if i == 0 || !continues(text, i) {
			n -= int64(direction)
		}
	}
	return returnInt(s, i+1)
}

var (
	nextCode    = vm.NewBuiltin("utf8.codes.next", func(s *vm.State) vm.Results { return codeAfter(s, false) }).WithIntrinsic(vm.IntrinsicNextCode)
	nextLaxCode = vm.NewBuiltin("utf8.codes.nextlax", func(s *vm.State) vm.Results { return codeAfter(s, true) }).WithIntrinsic(vm.IntrinsicNextCode)
)

func utf8Codes(s *vm.State) vm.Results {
	if continues(s.CheckString(1), 0) {
		s.ArgError(1, invalidUTF8)
	}
	next := nextCode
	if s.Arg(2).Truthy() {
		next = nextLaxCode
	}
	return s.Return(next.Value(), s.Arg(1), object.Int(0))
}

func codeAfter(s *vm.State, lax bool) vm.Results {
	text, previous := s.CheckString(1), s.Arg(2).Int()
	if v := s.Arg(2); v.Tag != object.TagInt {
		var ok bool
		if previous, ok = s.ToInteger(v); !ok {
			previous = 0
		}
	}
	i := int(min(uint64(previous), uint64(len(text))))
	for skipped := 0; continues(text, i); skipped++ {
		tick(s, skipped, scannedPerStep)
		i++
	}
	if i == len(text) {
		return 0
	}
	code, size := decode(text, i, lax)
	if size == 0 || continues(text, i+size) {
		s.Errorf(invalidUTF8)
	}
	return s.Return2(object.Int(int64(i)+1), object.Int(int64(code)))
}
