package stdlib

import (
	"encoding/binary"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var stringLibrary = newLibrary("string",
	function("string.byte", stringByte).withIntrinsic(vm.IntrinsicStringByte),
	function("string.char", stringChar).withIntrinsic(vm.IntrinsicStringChar),
	function("string.dump", stringDump),
	function("string.find", stringFind).withIntrinsic(vm.IntrinsicStringFind),
	function("string.format", stringFormat).withIntrinsic(vm.IntrinsicStringFormat),
	builtin(gmatch),
	function("string.gsub", stringGsub).withIntrinsic(vm.IntrinsicStringGsub),
	function("string.len", func(s *vm.State) vm.Results { return returnInt(s, len(s.CheckString(1))) }).withIntrinsic(vm.IntrinsicStringLen),
	function("string.lower", func(s *vm.State) vm.Results { return flipCase(s, 'A') }),
	function("string.match", stringMatch).withIntrinsic(vm.IntrinsicStringMatch),
	function("string.pack", stringPack),
	function("string.packsize", stringPackSize),
	function("string.rep", stringRep),
	function("string.reverse", stringReverse),
	function("string.sub", stringSub).withIntrinsic(vm.IntrinsicStringSub),
	function("string.unpack", stringUnpack),
	function("string.upper", func(s *vm.State) vm.Results { return flipCase(s, 'a') }),
)

// stringMeta is the metatable of strings. openString fills in __index.
var stringMeta = newLibrary("",
	stringArith(object.EventAdd), stringArith(object.EventSub), stringArith(object.EventMul),
	stringArith(object.EventMod), stringArith(object.EventPow), stringArith(object.EventDiv),
	stringArith(object.EventIDiv), stringArith(object.EventUnm),
)

func openString(s *vm.State) {
	meta := stringMeta.newTable(s, 1)
	s.SetString(meta, object.EventIndex.Key(), stringLibrary.open(s, 0).Value(), object.Literal)
	s.SetMetatable(object.Empty.Value(), meta)
}

// stringArith returns the metamethod that lets strings stand for numbers in e.
func stringArith(e object.Event) member {
	return function("string."+e.Key().Text(), func(s *vm.State) vm.Results {
		a, b := s.Arg(1), s.Arg(2)
		if e == object.EventUnm && s.NumArgs() == 1 {
			b = a
		}
		if x, ok := spelledNumber(s, a); ok {
			if y, ok := spelledNumber(s, b); ok {
				return s.Return1(s.Arith(e, x, y))
			}
		}
		handler := s.Metamethod(b, e)
		if b.Tag == object.TagString || handler.IsNil() {
			s.Errorf("attempt to %s a '%s' with a '%s'", e, a.Tag.TypeName(), b.Tag.TypeName())
		}
		return s.Return1(vm.First(s.Call(handler, a, b)))
	})
}

// spelledNumber is v.ToNumber, charged for.
func spelledNumber(s *vm.State, v Value) (Value, bool) {
	if v.Tag == object.TagString {
		s.Spend(int64(v.Str().Len / scannedPerStep))
	}
	return s.NumberOf(v)
}

// startOffset returns the offset for a Lua position at which a range starts. It may
// be past the end.
func startOffset(pos int64, length int) int {
	if pos < 0 {
		return int(max(int64(length)+pos, 0))
	}
	return int(max(pos-1, 0))
}

// endOffset returns the offset just after a Lua position at which a range ends.
func endOffset(pos int64, length int) int {
	if pos < 0 {
		return int(max(int64(length)+pos+1, 0))
	}
	return int(min(pos, int64(length)))
}

// substring returns a range of the string v, which is v itself if that is all of it.
func substring(s *vm.State, v Value, start, end int) Value {
	if end-start == int(v.Str().Len) {
		return v
	}
	spendBytes(s, end-start)
	return s.Substring(v.Str(), start, end)
}

func stringSub(s *vm.State) vm.Results {
	length := len(s.CheckString(1))
	start, end := startOffset(s.CheckInt(2), length), endOffset(s.OptInt(3, -1), length)
	if start >= end {
		return s.Return1(object.Empty.Value())
	}
	return s.Return1(substring(s, s.Arg(1), start, end))
}

func stringByte(s *vm.State) vm.Results {
	text, pos := s.CheckString(1), s.OptInt(2, 1)
	start, end := startOffset(pos, len(text)), endOffset(s.OptInt(3, pos), len(text))
	if start >= end {
		return 0
	}
	n := end - start
	if n > maxResults {
		s.Errorf("stack overflow (string slice too long)")
	}
	s.Spend(int64(n / itemsPerStep))
	results := s.Results(n)
	for i := range results {
		results[i] = object.Int(int64(text[start+i]))
	}
	return vm.Results(n)
}

func stringChar(s *vm.State) vm.Results {
	b := newBuffer(s)
	b.need(s.NumArgs())
	b.bytes = b.bytes[:s.NumArgs()]
	for i, v := range s.Args() {
		tick(s, i, itemsPerStep)
		c := v.Int()
		if v.Tag != object.TagInt {
			c = s.CheckInt(i + 1)
		}
		if uint64(c) > 255 {
			s.ArgError(i+1, "%s", worded(s, "value out of range", "invalid value"))
		}
		b.bytes[i] = byte(c)
	}
	return s.Return1(b.finish())
}

// flipCase changes the case of the 26 letters from a on.
func flipCase(s *vm.State, a byte) vm.Results {
	text := s.CheckString(1)
	result := s.AllocString(len(text))
	// Both strings are padded, so this goes a word at a time. Adding to seven bits of a byte
	// carries into the eighth if it is at least some letter.
	const ones = 0x0101010101010101
	toFirst, pastLast := ones*uint64(0x80-a), ones*uint64(0x80-a-26)
	from, to := s.Arg(1).Str().Padded(), result.Padded()
	for i := 0; i < len(text); i += 8 {
		if i+8 <= len(text) {
			tick(s, i/8, scannedPerStep/8)
		}
		word := binary.LittleEndian.Uint64(from[i:])
		low := word & (ones * 0x7f)
		letters := (low + toFirst) &^ (low + pastLast) &^ word & (ones * 0x80)
		binary.LittleEndian.PutUint64(to[i:], word^letters>>2)
	}
	clear(to[len(text):][:8]) // what follows an append string is no padding
	return s.Return1(result.Value())
}

func stringReverse(s *vm.State) vm.Results {
	text := s.CheckString(1)
	result := s.AllocString(len(text))
	to := result.Bytes()
	for i := range to {
		tick(s, i, scannedPerStep)
		to[i] = text[len(text)-1-i]
	}
	return s.Return1(result.Value())
}

// shortRepeat is the length up to which string.rep adds one copy at a time.
const shortRepeat = 24

func stringRep(s *vm.State) vm.Results {
	text, n, separator := s.CheckString(1), s.CheckInt(2), s.OptString(3, "")
	period := int64(len(text) + len(separator))
	if n <= 0 || period == 0 {
		return s.Return1(object.Empty.Value())
	}
	if period > object.MaxStringLen/n {
		s.Errorf("resulting string too large")
	}
	result := s.AllocString(int(period*n) - len(separator))
	if result.Len <= shortRepeat {
		f := result.Filler().Add(s.Arg(1).Str())
		for range n - 1 {
			if separator != "" {
				f = f.Add(s.Arg(3).Str())
			}
			f = f.Add(s.Arg(1).Str())
		}
		f.End()
		return s.Return1(result.Value())
	}
	to := result.Bytes()
	filled := copy(to, text)
	filled += copy(to[filled:], separator)
	spendBytes(s, filled)
	// The piece that is copied doubles for as long as it stays in the cache.
	for piece := filled; filled < len(to); {
		copied := copy(to[filled:], to[:piece])
		spendBytes(s, copied)
		if filled += copied; piece < 32<<10 {
			piece = filled
		}
	}
	return s.Return1(result.Value())
}
