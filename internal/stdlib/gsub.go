package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

func stringGsub(s *vm.State) vm.Results {
	args := twoStrings(s)
	subject := args[0].Str()
	most := int64(subject.Len) + 1
	if len(args) > 3 {
		most = s.OptInt(4, most)
	}
	if repl := s.Arg(3); repl.IsNumber() {
		s.CheckString(3)
	} else if repl.Tag < object.TagString || vm.TypeOf(repl) > object.TagFunction {
		if s.Lua51 {
			s.ArgError(3, "string/function/table expected")
		}
		s.TypeError(3, "string/function/table")
	}
	w := workspaceOf(s)
	p, m := w.patternOf(s, args[1].Str()), &w.matcher
	if most <= 0 {
		return s.Return2(args[0], object.Int(0))
	}
	// Most subjects have nothing to replace.
	if found, err := m.Find(p, subject.Text(), 0, -1); !found {
		settle(s, m, err)
		return s.Return2(args[0], object.Int(0))
	}
	if p.Anchored() {
		most = 1
	}
	// A callback may compile other patterns.
	borrowed := p == w.pattern
	if borrowed {
		w.pattern = nil
	}
	result, count := substitute(s, m, p, args[0], args[2], most)
	if borrowed {
		w.pattern = p
	}
	return s.Return2(result, object.Int(count))
}

// substitute replaces m's last match of p, and those after it, up to most of them.
func substitute(s *vm.State, m *pattern.Matcher, p *pattern.Pattern, subject, repl Value, most int64) (result Value, count int64) {
	expands := false
	if repl.Tag == object.TagString {
		spendBytes(s, int(repl.Str().Len))
		expands = strings.IndexByte(repl.Str().Text(), '%') >= 0
		if expands && s.Lua51 && !pattern.IsPortableReplacement(repl.Str().Text()) {
			s.Reserve(int64(repl.Str().Len))
			repl = s.Root(s.NewString(pattern.Replacement51(repl.Str().Text())))
		}
	} else {
		// A callback can clear the arguments through the debug library.
		s.Root(subject)
		s.Root(repl)
		holdCompiled(s, p.Size())
	}
	b, text := newBuffer(s), subject.Str().Text()
	copied, changed := 0, false
	for found := true; found; {
		tick(s, int(count), lookupsPerStep)
		start, end, v := m.Start, m.End, repl
		if repl.Tag != object.TagString {
			v = lookUpReplacement(s, m, subject, repl)
		}
		if v.Truthy() {
			b.add(text[copied:start])
			copied, changed = end, true
			if expands {
				b.addReplacement(m, text, repl.Str().Text())
			} else if !b.addText(v) {
				s.Errorf("invalid replacement value (a %s)", v.Tag.TypeName())
			}
		}
		if count++; count == most {
			break
		}
		if repl.Tag != object.TagString && repl.Tag != object.TagFunction {
			s.Poll() // the keys that were looked up are garbage
		}
		var err error
		if found, err = m.Find(p, text, end, barredEnd(s, start, end)); err != nil {
			settle(s, m, err)
		}
	}
	settle(s, m, nil)
	if !changed {
		b.release()
		return subject, count
	}
	b.add(text[copied:])
	return b.finish(), count
}

// lookUpReplacement returns what a table or a function has for m's last match.
func lookUpReplacement(s *vm.State, m *pattern.Matcher, subject, repl Value) Value {
	settle(s, m, nil)
	if repl.Tag == object.TagFunction {
		return vm.First(s.CallPrepared(repl, captures(s, m, subject, 0)))
	}
	key := capture(s, m, subject, 0)
	if repl.Tag == object.TagTable && repl.Table().Meta == 0 && key.Tag == object.TagString && key.Str().Len <= object.LongString {
		return s.GetString(repl.Table(), key.Str())
	}
	return s.Index(repl, key)
}

// addReplacement appends repl with the captures of m's last match in it.
func (b *buffer) addReplacement(m *pattern.Matcher, subject, repl string) {
	// The room does not follow b's capacity, so that the work charged is always the same.
	for room := len(repl) + 2*(m.End-m.Start) + 64; ; room *= 2 {
		b.need(room)
		bytes, err := m.AppendReplacement(b.bytes, subject, repl, len(b.bytes)+room)
		if err == nil {
			b.bytes = bytes
			return
		} else if err != pattern.ErrTooLong {
			settle(b.s, m, err)
		}
	}
}
