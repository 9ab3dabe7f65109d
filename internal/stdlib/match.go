package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/memo"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

// A State has one Matcher. That is enough for callbacks that match too, as gsub is
// done with a match before it calls one.

const matchUnitsPerStep = 16

var (
	patterns memo.Cache[pattern.Pattern]
	// gmatchPatterns has those that start with a caret, which to gmatch is no anchor.
	gmatchPatterns memo.Cache[pattern.Pattern]
)

// compiled returns what build makes of src, at memoryPerByte for each byte of it.
// The charge is the same whether or not the cache has it.
func compiled[T any](s *vm.State, cache *memo.Cache[T], src *object.String, memoryPerByte int64, build func(string) *T) *T {
	if src.Len <= memo.MaxKey {
		return cache.Get(src.Text(), src.Hash()>>object.HashTagBits, build)
	}
	s.Spend(int64(src.Len / lookupsPerStep))
	size := int64(src.Len) * memoryPerByte
	s.Reserve(min(size, heap.MaxObject+1))
	// It stays while callbacks run, so it has to count as theirs do.
	s.Root(s.NewUserdata(nil, size).Value())
	return build(src.Text())
}

func patternOf(s *vm.State, src Value) *pattern.Pattern {
	return compiled(s, &patterns, src.Str(), pattern.BytesPerSourceByte, pattern.Compile)
}

// settle charges for the work that m has done, and raises err if it is not nil.
func settle(s *vm.State, m *pattern.Matcher, err error) {
	s.Spend(int64(m.TakeWork() / matchUnitsPerStep))
	if err != nil {
		s.Errorf("%s", err)
	}
}

// capture returns value i of m's last match in subject.
func capture(s *vm.State, m *pattern.Matcher, subject Value, i int) Value {
	c, err := m.Capture(i)
	if err != nil {
		settle(s, m, err)
	}
	if c.Position {
		return object.Int(int64(c.Start) + 1)
	}
	return substring(s, subject, c.Start, c.End)
}

// captures puts the values of m's last match in the transfer area from the place
// first on, and returns how many are there in all.
func captures(s *vm.State, m *pattern.Matcher, subject Value, first int) int {
	if m.End-m.Start > heap.MaxSmall {
		// Captures can overlap, and until they are returned the limit takes them for garbage.
		total := 0
		for i := range m.Values() {
			if c, err := m.Capture(i); err == nil && !c.Position {
				total += c.End - c.Start
			}
		}
		s.Reserve(int64(total))
	}
	results := s.Results(first + m.Values())
	for i := range results[first:] {
		results[first+i] = capture(s, m, subject, i)
	}
	return len(results)
}

// searchArgs returns the first three arguments of find, match and gmatch.
func searchArgs(s *vm.State) (subject, src string, from int) {
	subject, src = s.CheckString(1), s.CheckString(2)
	return subject, src, startOffset(s.OptInt(3, 1), len(subject))
}

func stringFind(s *vm.State) vm.Results {
	subject, src, from := searchArgs(s)
	if from > len(subject) {
		return s.Return1(object.Nil)
	}
	m := &workspaceOf(s).matcher
	var found, hasCaptures bool
	var err error
	s.Spend(int64(len(src) / scannedPerStep))
	if s.Arg(4).Truthy() || pattern.IsPlain(src) {
		found, err = m.FindPlain(src, subject, from)
	} else {
		p := patternOf(s, s.Arg(2))
		found, err = m.Find(p, subject, from, -1)
		hasCaptures = p.Captures() > 0
	}
	if settle(s, m, err); !found {
		return s.Return1(object.Nil)
	}
	n := s.Return(object.Int(int64(m.Start)+1), object.Int(int64(m.End)))
	if hasCaptures {
		return vm.Results(captures(s, m, s.Arg(1), int(n)))
	}
	return n
}

func stringMatch(s *vm.State) vm.Results {
	subject, _, from := searchArgs(s)
	if from > len(subject) {
		return s.Return1(object.Nil)
	}
	m := &workspaceOf(s).matcher
	found, err := m.Find(patternOf(s, s.Arg(2)), subject, from, -1)
	if settle(s, m, err); !found {
		return s.Return1(object.Nil)
	}
	return vm.Results(captures(s, m, s.Arg(1), 0))
}

var gmatch = vm.NewBuiltin("string.gmatch", func(s *vm.State) vm.Results {
	subject, _, from := searchArgs(s)
	place := object.Int(int64(min(from, len(subject)+1)) << 1)
	return s.Return1(s.Bind(nextMatch, s.Arg(1), s.Arg(2), place).Value())
})

// nextMatch is bound to a subject, a pattern and its place: twice the offset to
// search from, plus 1 if a match ended there.
var nextMatch = vm.NewBuiltin("string.gmatch.next", func(s *vm.State) vm.Results {
	c := s.Callee()
	subject, src, place := c.Box(0).Value, c.Box(1).Value, c.Box(2)
	if subject.Tag != object.TagString || src.Tag != object.TagString || place.Value.Bits>>1 > uint64(subject.Str().Len) {
		return 0 // it starts past the end, or the debug library has been at it
	}
	from, notEnd := int(place.Value.Bits>>1), -1
	if place.Value.Bits&1 != 0 {
		notEnd = from
	}
	var p *pattern.Pattern
	if strings.HasPrefix(src.Str().Text(), "^") {
		p = compiled(s, &gmatchPatterns, src.Str(), pattern.BytesPerSourceByte, compileUnanchored)
	} else {
		p = patternOf(s, src)
	}
	m := &workspaceOf(s).matcher
	found, err := m.Find(p, subject.Str().Text(), from, notEnd)
	if settle(s, m, err); !found {
		return 0
	}
	s.Store(place, object.Int(int64(m.End)<<1|1))
	return vm.Results(captures(s, m, subject, 0))
})

func compileUnanchored(src string) *pattern.Pattern {
	return pattern.Compile(pattern.LiteralCaret(src))
}

func stringGsub(s *vm.State) vm.Results {
	text, _ := s.CheckString(1), s.CheckString(2)
	most := s.OptInt(4, int64(len(text))+1)
	if repl := s.Arg(3); repl.IsNumber() {
		s.CheckString(3)
	} else if repl.Tag < object.TagString || vm.TypeOf(repl) > object.TagFunction {
		s.TypeError(3, "string/function/table")
	}
	subject, repl := s.Arg(1), s.Arg(3)
	p, m := patternOf(s, s.Arg(2)), &workspaceOf(s).matcher
	if p.Anchored() {
		most = min(most, 1)
	}
	literal := false
	if repl.Tag == object.TagString {
		spendBytes(s, int(repl.Str().Len))
		literal = !strings.Contains(repl.Str().Text(), "%")
	} else {
		// A callback can clear the arguments through the debug library.
		s.Root(subject)
		s.Root(repl)
	}

	b := newBuffer(s)
	count, copied, changed := 0, 0, false
	for from, notEnd := 0, -1; int64(count) < most; count++ {
		if vm.TypeOf(repl) == object.TagTable {
			s.Poll() // the keys that were looked up are garbage
		}
		found, err := m.Find(p, text, from, notEnd)
		if err != nil {
			settle(s, m, err)
		} else if !found {
			break
		}
		tick(s, count, lookupsPerStep)
		start := m.Start
		from, notEnd = m.End, m.End
		v := repl
		if repl.Tag != object.TagString {
			if v = lookUpReplacement(s, m, subject, repl); !v.Truthy() {
				continue
			}
		}
		b.add(text[copied:start])
		copied, changed = from, true
		if repl.Tag == object.TagString && !literal {
			b.addReplacement(m, text, repl.Str().Text())
		} else if !b.addText(v) {
			s.Errorf("invalid replacement value (a %s)", v.Tag.TypeName())
		}
	}
	settle(s, m, nil)
	if changed {
		b.add(text[copied:])
		subject = b.finish()
	} else {
		b.release()
	}
	return s.Return(subject, object.Int(int64(count)))
}

// lookUpReplacement returns what a table or a function has for m's last match.
func lookUpReplacement(s *vm.State, m *pattern.Matcher, subject, repl Value) Value {
	settle(s, m, nil)
	if vm.TypeOf(repl) == object.TagTable {
		return s.Index(repl, capture(s, m, subject, 0))
	}
	return vm.First(s.CallPrepared(repl, captures(s, m, subject, 0)))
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
