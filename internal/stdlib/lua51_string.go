package stdlib

import (
	"bytes"
	"math"
	"strings"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/format"
	"github.com/tycho-lua/tycho/internal/stdlib/memo"
)

// The functions that match patterns are shared. A State of Lua 5.1 compiles them through
// pattern.From51, into caches of their own.

var string51 = stringLibrary.revised("pack packsize unpack",
	function("string.format", stringFormat),
	constant("gfind", gmatch.Value()),
	function("string.rep", func(s *vm.State) vm.Results {
		if s.NumArgs() > 2 {
			s.Args()[2] = object.Nil // there is no separator
		}
		return stringRep(s)
	}),
)

var formats51 memo.Cache[format.Format]

func (b *buffer) addConversion51(item *format.Item, arg int) {
	s := b.s
	if arg > s.NumArgs() {
		s.ArgError(arg, "no value")
	}
	b.need(format.MaxItem)
	switch item.Kind {
	case format.Integer:
		f, start := s.CheckFloat(arg), len(b.bytes)
		n := number.Truncate(f)
		if f >= 0x1p63 && item.IsUnsigned() {
			n = number.Truncate(f-0x1p63) ^ math.MinInt64
		}
		b.bytes = item.AppendInt(b.bytes, n)
		if end := bytes.IndexByte(b.bytes[start:], 0); end >= 0 { // of "%c", which C takes for the end
			b.bytes = b.bytes[:start+end]
		}
	case format.Float:
		b.bytes = item.AppendFloat(b.bytes, s.Shown(s.CheckFloat(arg)))
	case format.String:
		text := s.CheckString(arg)
		spendBytes(s, len(text))
		b.need(len(text) + format.MaxItem)
		b.bytes = item.AppendString51(b.bytes, text)
	case format.Literal:
		text := s.CheckString(arg)
		s.Spend(int64(len(text) / (scannedPerStep / 2)))
		b.need(2*len(text) + 2*strings.Count(text, "\x00") + 2)
		b.bytes = format.AppendQuoted51(b.bytes, text)
	default:
		s.Errorf("%s", item.Err)
	}
}

// patternFault51 returns the words of Lua 5.1 for a fault in a pattern.
func patternFault51(text string) string {
	switch {
	case strings.HasPrefix(text, "invalid capture index"):
		return "invalid capture index"
	case strings.Contains(text, "'%b'"):
		return "unbalanced pattern"
	}
	return text
}
