package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/format"
)

func stringFormat(s *vm.State) vm.Results {
	if s.Arg(1).Tag != object.TagString {
		s.CheckString(1)
	}
	cache, parse := &formats, format.Parse
	if s.Lua51 {
		cache, parse = &formats51, format.Parse51
	}
	items := formatOf(s, s.Arg(1).Str(), cache, parse).Items
	b := newBuffer(s)
	for i := range items {
		tick(s, i, 2*lookupsPerStep)
		item := &items[i]
		if item.Text != "" {
			b.add(item.Text)
		}
		switch v := s.Arg(i + 2); {
		case item.Kind == format.End:
		case v.Tag == object.TagInt && item.IsPlain('d'):
			b.need(format.MaxItem)
			b.bytes = number.AppendInt(b.bytes, v.Int())
		case s.Lua51:
			b.addConversion51(item, i+2)
		case v.Tag == object.TagString && item.IsPlain('s') && s.Handler(s.Ctx.StringMeta, object.EventToString).IsNil():
			b.add(v.Str().Text())
		default:
			b.addConversion(item, i+2)
		}
	}
	return s.Return1(b.finish())
}

// addConversion appends the builtin's argument arg as item says.
func (b *buffer) addConversion(item *format.Item, arg int) {
	s := b.s
	if arg > s.NumArgs() {
		s.ArgError(arg, "no value")
	}
	// A fault in the argument comes before one in the conversion.
	checkItem := func() {
		if item.Err != nil {
			s.Errorf("%s", item.Err)
		}
	}
	b.need(format.MaxItem)
	switch v := s.Arg(arg); item.Kind {
	case format.Integer:
		n := s.CheckInt(arg)
		checkItem()
		b.bytes = item.AppendInt(b.bytes, n)
	case format.Float:
		f := s.CheckFloat(arg)
		checkItem()
		b.bytes = item.AppendFloat(b.bytes, s.Shown(f))
	case format.String:
		text := ToString(s, v).Str().Text()
		spendBytes(s, len(text))
		if item.Modified && strings.IndexByte(text, 0) >= 0 {
			s.ArgError(arg, "string contains zeros")
		}
		checkItem()
		b.need(len(text) + format.MaxItem)
		b.bytes = item.AppendString(b.bytes, text)
	case format.Pointer:
		checkItem()
		b.bytes = item.AppendPointer(b.bytes, Address(s, v))
	default:
		checkItem()
		b.addLiteral(v, arg)
	}
}

// addLiteral appends v as %q does. b has room for a number.
func (b *buffer) addLiteral(v Value, arg int) {
	switch v.Tag {
	case object.TagString:
		text := v.Str().Text()
		size := len(text) + 2
		for i, c := range []byte(text) {
			tick(b.s, i, scannedPerStep/2)
			if c < ' ' || c == '"' || c == '\\' || c == 127 {
				size += 3
			}
		}
		b.need(size)
		b.bytes = format.AppendQuoted(b.bytes, text)
	case object.TagInt:
		b.bytes = format.AppendIntLiteral(b.bytes, v.Int())
	case object.TagFloat:
		b.bytes = format.AppendFloatLiteral(b.bytes, v.Float())
	case object.TagNil, object.TagFalse, object.TagTrue:
		b.add(ToString(b.s, v).Str().Text())
	default:
		b.s.ArgError(arg, "value has no literal form")
	}
}
