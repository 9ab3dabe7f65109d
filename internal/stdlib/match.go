package stdlib

import (
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

// A State has one Matcher. That is enough for callbacks that match too, as gsub is
// done with a match before it calls one.

const matchUnitsPerStep = 16

// settle charges for the work that m has done, and raises err if it is not nil.
func settle(s *vm.State, m *pattern.Matcher, err error) {
	if units := m.TakeWork(); units >= 4*matchUnitsPerStep || err != nil {
		chargeMatching(s, units, err)
	}
}

func chargeMatching(s *vm.State, units int, err error) {
	if units >= pattern.FreeWork/3 {
		s.NoteLongSearch()
	}
	if units < pattern.FreeWork {
		s.AddWork(units * vm.WorkPerMatchUnit)
	} else {
		s.Spend(int64(units / matchUnitsPerStep))
	}
	if err != nil {
		s.Errorf("%s", worded(s, err.Error(), patternFault51(err.Error())))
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
		if c, err := m.Capture(i); err == nil && !c.Position && c.End-c.Start < min(bytesPerStep, int(subject.Str().Len)) {
			results[first+i] = s.Substring(subject.Str(), c.Start, c.End)
		} else {
			results[first+i] = capture(s, m, subject, i)
		}
	}
	return len(results)
}

// twoStrings returns the arguments, of which it has checked and converted the first two.
func twoStrings(s *vm.State) []Value {
	args := s.Args()
	if len(args) < 2 || args[0].Tag != object.TagString || args[1].Tag != object.TagString {
		s.CheckString(1)
		s.CheckString(2)
	}
	return args
}

// searchArgs returns the first three arguments of find, match and gmatch.
func searchArgs(s *vm.State) (subject, src *object.String, from int) {
	args := s.Args()
	if len(args) < 2 || args[0].Tag != object.TagString || args[1].Tag != object.TagString {
		args = twoStrings(s)
	}
	subject, src = args[0].Str(), args[1].Str()
	switch {
	case len(args) == 2:
	case args[2].Tag == object.TagInt:
		from = startOffset(args[2].Int(), int(subject.Len))
	default:
		from = startOffset(s.OptInt(3, 1), int(subject.Len))
	}
	return subject, src, from
}

func stringFind(s *vm.State) vm.Results {
	subject, src, from := searchArgs(s)
	if from > int(subject.Len) {
		if from = int(subject.Len); !s.Lua51 {
			return s.Return1(object.Nil)
		}
	}
	w := workspaceOf(s)
	m := &w.matcher
	var found, hasCaptures bool
	var err error
	if src.Len > pattern.FreeSource {
		s.Spend(int64(src.Len / scannedPerStep))
	}
	if text, asked := src.Text(), s.Arg(4).Truthy(); asked || pattern.IsPlain(text) || s.Lua51 && pattern.IsPlain(untilNUL(text)) {
		if in := s.CallSite(); in != nil && !asked {
			bindPattern(s, in, src)
		}
		found, err = m.FindPlain(text, subject.Text(), from)
	} else {
		p := w.patternOf(s, src)
		found, err = m.Find(p, subject.Text(), from, -1)
		hasCaptures = p.Captures() > 0
	}
	if settle(s, m, err); !found {
		return s.Return1(object.Nil)
	}
	n := s.Return2(object.Int(int64(m.Start)+1), object.Int(int64(m.End)))
	if hasCaptures {
		return vm.Results(captures(s, m, subject.Value(), int(n)))
	}
	return n
}

func stringMatch(s *vm.State) vm.Results {
	subject, src, from := searchArgs(s)
	if from > int(subject.Len) {
		if from = int(subject.Len); !s.Lua51 {
			return s.Return1(object.Nil)
		}
	}
	w := workspaceOf(s)
	m := &w.matcher
	found, err := m.Find(w.patternOf(s, src), subject.Text(), from, -1)
	if settle(s, m, err); !found {
		return s.Return1(object.Nil)
	}
	return vm.Results(captures(s, m, subject.Value(), 0))
}

var gmatch = vm.Define(&vm.Builtin{Name: "string.gmatch", Run: stringGmatch, Intrinsic: vm.IntrinsicStringGmatch, Iterator: nextMatch})

func stringGmatch(s *vm.State) vm.Results {
	if s.Lua51 && s.NumArgs() > 2 {
		s.Args()[2] = object.Nil // it always starts at the first byte
	}
	subject, src, from := searchArgs(s)
	place := object.Int(int64(min(from, int(subject.Len)+1)) << 1)
	return s.Return1(s.Bind(nextMatch, subject.Value(), src.Value(), place).Value())
}

// barredEnd returns where the match after that from start to end may not end, or -1. Lua 5.1 lets
// an empty match follow one that is not.
func barredEnd(s *vm.State, start, end int) int {
	if s.Lua51 && start < end {
		return -1
	}
	return end
}

// nextMatch is bound to a subject, a pattern and its place: twice the offset to
// search from, plus 1 if the next may not end there.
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
	w := workspaceOf(s)
	m := &w.matcher
	found, err := m.Find(w.gmatchPatternOf(s, src.Str()), subject.Str().Text(), from, notEnd)
	if settle(s, m, err); !found {
		return 0
	}
	next := int64(m.End) << 1
	if barredEnd(s, m.Start, m.End) >= 0 {
		next++
	}
	s.Store(place, object.Int(next))
	return vm.Results(captures(s, m, subject, 0))
}).WithIntrinsic(vm.IntrinsicNextMatch)
