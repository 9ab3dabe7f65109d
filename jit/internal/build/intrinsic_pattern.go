package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// minSearchFrequency is how often a search must run, for each run of what is being compiled,
// to repay its code.
const minSearchFrequency = 1.0 / 16

// searchPays reports whether the current instruction runs often enough to have its search compiled.
func (b *builder) searchPays() bool {
	return !b.st.cold && (b.Engine.MaxThreshold == 0 || b.frequency() >= minSearchFrequency)
}

// boundSource returns the one pattern that the current instruction has searched for, or nil.
func (b *builder) boundSource() *object.String {
	if bound := b.lua().cache().Pattern.Load(); bound != nil && !bound.Varies.Load() && !b.hasFailed(feedback.Shape) {
		return bound.Source
	}
	return nil
}

// A sought is a pattern that can be compiled, with the source that a call is known or expected to give.
type sought struct {
	*pattern.Pattern
	source *object.String
}

// soughtIn returns what a call looks for with the argument v, whose text means the pattern that
// meaning gives. The Pattern is nil if that is unknown or cannot be compiled.
func (b *builder) soughtIn(v val, meaning func(text string) string) sought {
	source := b.constantString(b.refine(v))
	if source == nil {
		source = b.boundSource()
	}
	if source == nil || source.Len > pattern.FreeSource || b.lua51() && pattern.From51(source.Text()) != source.Text() {
		return sought{source: source}
	}
	return sought{compilablePattern(meaning(source.Text())), source}
}

func asWritten(text string) string { return text }

// checkSource checks that the string v is the source of p.
func (b *builder) checkSource(p sought, v val) {
	if b.dead() || b.constantString(v) != nil {
		return
	}
	b.equalStrings(b.literal(p.source.Value()), v, func(cond ir.Cond, x, y *ir.Value) { b.check(cond.Negate(), x, y, feedback.Shape) }, func() {})
}

// patternArg returns what the second argument stands for, and checks that it does. It returns nil
// for a pattern that is unknown, or not worth compiling here.
func (b *builder) patternArg(args []val, meaning func(text string) string) *pattern.Pattern {
	p := b.soughtIn(args[1], meaning)
	if p.Pattern == nil || !b.searchPays() {
		return nil
	}
	b.checkSource(p, b.stringArg(args, 1))
	return p.Pattern
}

// filterPays reports whether the current instruction has had a search fail.
func (b *builder) filterPays() bool { return !b.st.cold && b.seenTags().Has(object.TagNil) }

func (b *builder) canMatch(args []val) bool {
	return b.filterPays() || b.searchPays() && b.soughtIn(args[1], asWritten).Pattern != nil
}

// isPlainFind reports whether the fourth argument of string.find is known to be true.
func (b *builder) isPlainFind(args []val) bool {
	return len(args) > 3 && b.tags(args[3])&falseTags == 0
}

const falseTags = 1<<object.TagNil | 1<<object.TagFalse

func asFindReads(text string) string {
	if pattern.IsPlain(text) {
		return pattern.Quote(text)
	}
	return text
}

// findsText reports whether string.find is to be built for any short text, and not for one pattern.
func (b *builder) findsText(args []val) bool {
	if b.constantString(b.refine(args[1])) != nil && b.isPlainFind(args) {
		return false
	}
	return len(args) > 3 && b.tags(args[3])&^falseTags != 0 || b.soughtIn(args[1], asFindReads).source == nil
}

func (b *builder) findMeaning(args []val) func(text string) string {
	if b.isPlainFind(args) {
		return pattern.Quote
	}
	return asFindReads
}

func (b *builder) canFind(args []val) bool {
	return len(args) <= 3 && b.filterPays() || b.searchPays() && (b.findsText(args) || b.soughtIn(args[1], b.findMeaning(args)).Pattern != nil)
}

// stringArg returns argument i as an allocated string.
func (b *builder) stringArg(args []val, i int) val {
	if object.TagSet(b.lua().cache().ArgTags[i].Load())&^object.TagString.Set() != 0 {
		b.stopSpeculating(feedback.OperandType)
	}
	if v := b.expect(args[i], object.TagString); !b.dead() {
		return b.materialize(v)
	}
	return b.literal(object.Empty.Value())
}

// searchStart returns the offset that the third argument of a search stands for. It may be past the end.
func (b *builder) searchStart(args []val, subject val) *ir.Value {
	zero := b.int(0)
	if len(args) < 3 || b.is(args[2], object.TagNil) {
		return zero
	}
	j := b.newJoin()
	if b.sawArg(2, object.TagNil) {
		b.when(ir.Eq, args[2].tag, b.tagConst(object.TagNil), hot, func() { j.arrive(zero) })
	}
	pos := b.intArg(args, 2)
	b.when(ir.Le, pos, zero, cold, func() {
		back := b.op(ir.Add, b.stringLen(subject), pos)
		j.arrive(b.choose(ir.Eq, pos, zero, zero, b.choose(ir.Lt, back, zero, zero, back)))
	})
	j.arrive(b.add(pos, -1))
	return j.meet(1)[0]
}

// searchedArg returns the subject of string.find or string.match, and where in it the search starts.
func (b *builder) searchedArg(args []val) (subject val, from *ir.Value) {
	subject = b.stringArg(args, 0)
	if from = b.searchStart(args, subject); from != b.int(0) && b.lua51() {
		from = b.choose(ir.Gt, from, b.stringLen(subject), b.stringLen(subject), from)
	} else if from != b.int(0) {
		b.when(ir.Gt, from, b.stringLen(subject), cold, b.noMatch)
	}
	return subject, from
}

func (b *builder) noMatch() { b.result(b.nilVal()) }

// searchFor builds string.find or string.match. results gives the values of a match.
func (b *builder) searchFor(args []val, meaning func(text string) string, results func(s *search, p *pattern.Pattern, start, end *ir.Value) []val) {
	p := b.patternArg(args, meaning)
	switch subject, from := b.searchedArg(args); {
	case b.dead():
	case p != nil:
		s := b.newSearch(subject, from, pattern.FreeWork)
		s.run(p, from, nil, func(start, end *ir.Value) { b.result(results(s, p, start, end)...) }, b.noMatch)
	case len(args) > 3:
		b.takeGeneric()
	default:
		b.filter(args, subject, from, b.noMatch)
	}
}

func (b *builder) stringMatch(args []val) { b.searchFor(args, asWritten, (*search).values) }

func (b *builder) stringFind(args []val) {
	if b.findsText(args) && (len(args) > 3 || b.searchPays()) {
		b.findText(args)
		return
	}
	b.searchFor(args, b.findMeaning(args), func(s *search, p *pattern.Pattern, start, end *ir.Value) []val {
		return s.withCaptures(p, b.intVal(b.add(start, 1)), b.intVal(end))
	})
}

// findText is string.find for text that is not constant. It takes up to a word of it if the
// search is known to be plain, and otherwise one byte that is not special.
func (b *builder) findText(args []val) {
	text := b.stringArg(args, 1)
	subject, from := b.searchedArg(args)
	if b.dead() {
		return
	}
	n, head := b.stringLen(text), b.load(text.bits, stringWord)
	if b.isPlainFind(args) {
		b.when(ir.AboveEq, b.add(n, -1), b.int(8), hot, b.takeGeneric)
	} else {
		b.when(ir.Ne, n, b.int(1), hot, func() {
			if len(args) <= 3 && b.filterPays() {
				b.filter(args, subject, from, b.noMatch)
			}
			b.takeGeneric()
		})
		cond, x, y := b.inByteSet(pattern.Specials(), head)
		b.when(cond, x, y, hot, b.takeGeneric)
	}
	if b.dead() {
		return
	}
	s := b.newSearch(subject, from, pattern.FreeWork)
	mask, last := b.op(ir.Shr, b.int(-1), b.opConst(ir.Mul, n, -8)), b.op(ir.Sub, s.end, n)
	l := b.beginLocalLoop(from)
	pos := l.vars[0]
	// The library counts every byte that it passes, and a few more.
	work := func() *ir.Value { return b.add(b.op(ir.Sub, pos, from), 16) }
	found := b.newJoin()
	b.when(ir.Le, pos, last, hot, func() {
		b.when(ir.Ne, b.op(ir.And, b.loadAt(s.storage, pos, stringWord), mask), head, hot, func() { l.repeat(b.add(pos, 1)) })
		found.arrive()
	})
	s.finish(work(), b.noMatch)
	found.meet(0)
	s.finish(work(), func() { b.result(b.intVal(b.add(pos, 1)), b.intVal(b.op(ir.Add, pos, n))) })
	s.leaveRest()
}

// values returns what string.match does for a match.
func (s *search) values(p *pattern.Pattern, start, end *ir.Value) []val {
	if p.Captures() == 0 && s.b.wantsResult(0) {
		return []val{s.substring(start, end)}
	}
	return s.withCaptures(p)
}

// withCaptures returns results with those of the captures that the instruction takes.
func (s *search) withCaptures(p *pattern.Pattern, results ...val) []val {
	for i, c := range s.captures {
		switch {
		case !s.b.wantsResult(len(results)):
		case p.IsPosition(i):
			results = append(results, s.b.intVal(s.b.add(c[0], 1)))
		default:
			results = append(results, s.substring(c[0], c[1]))
		}
	}
	return results
}

// wantsResult reports whether the current call may take result i, counting from 0.
func (b *builder) wantsResult(i int) bool {
	in := b.lua().code()
	return in.Op == bytecode.TailCall || in.Op == bytecode.Call && in.D&bytecode.OpenResults != 0 || i < int(in.C)
}

// substring returns a part of the subject that is at most object.LongString long.
func (s *search) substring(start, end *ir.Value) val {
	b := s.b
	n, j := b.op(ir.Sub, end, start), b.newJoin()
	b.when(ir.Eq, n, s.length, hot, func() { j.arrive(s.subject.bits) })
	b.when(ir.BelowEq, n, b.int(1), hot, func() {
		j.arrive(b.choose(ir.Eq, n, b.int(0), b.literal(object.Empty.Value()).bits, b.char(s.byteAt(start)).bits))
	})
	j.arrive(b.newString(n, func(to *ir.Value) {
		b.copyBytes(to, b.add(b.op(ir.Add, s.storage, start), int64(object.StringData)), n)
	}).bits)
	return b.typed(object.TagString, j.meet(1)[0])
}

// trims reports whether string.gsub can only cut a piece off one end of its subject.
func (b *builder) trims(p *pattern.Pattern, repl val) bool {
	items, _ := p.Items()
	k := b.constantString(b.refine(repl))
	if b.lua51() && !p.Anchored() && p.MatchesEmpty() && b.wantsResult(1) {
		return false // the count may include an empty match at the end
	}
	return k != nil && k.Len == 0 && (p.Anchored() || len(items) > 0 && items[len(items)-1].Op == pattern.End)
}

func (b *builder) canGsub([]val) bool { return !b.st.cold }

// stringGsub does the substitutions that trim, and those that find nothing to replace, as most
// that escape text do.
func (b *builder) stringGsub(args []val) {
	p, subject, zero := b.patternArg(args, asWritten), b.stringArg(args, 0), b.int(0)
	b.checkTags(args[2], object.TagString.Set()|object.TagTable.Set()|object.TagFunction.Set(), feedback.OperandType)
	if b.dead() {
		return
	}
	unchanged := func() { b.result(subject, b.intVal(zero)) }
	if p == nil || !b.trims(p, args[2]) && b.saw(feedback.Unusual) {
		b.filter(args, subject, zero, unchanged)
		return
	}
	if !b.trims(p, args[2]) {
		b.stopSpeculating(feedback.Domain)
		b.newSearch(subject, zero, shortBudget).run(p, zero, nil, func(_, _ *ir.Value) { b.takeGeneric() }, unchanged)
		return
	}
	// After a match at the end, the library tries there once more.
	s := b.newSearch(subject, zero, pattern.FreeWork/2)
	s.run(p, zero, nil, func(start, end *ir.Value) {
		if p.Anchored() {
			b.check(ir.BelowEq, s.length, b.int(object.LongString), feedback.Domain)
			start, end = end, s.length
		} else {
			start, end = zero, start
		}
		b.result(s.substring(start, end), b.intVal(b.int(1)))
	}, unchanged)
}

// The upvalues of the iterator of string.gmatch. Its place is twice the offset to search from, plus 1
// if the next match may not end there.
const (
	gmatchSubject = iota
	gmatchPattern
	gmatchPlace
	gmatchUpvalues
)

func (b *builder) stringGmatch(fn val, args list) {
	if len(args.vals) != 2 || !args.isFixed() {
		b.takeGeneric()
		return
	}
	values := [...]val{gmatchSubject: b.stringArg(args.vals, 0), gmatchPattern: b.stringArg(args.vals, 1), gmatchPlace: b.intVal(b.int(0))}
	if b.dead() {
		return
	}
	iterator := &vm.BuiltinOf(fn.proto).Iterator.Proto
	c := b.effect(ir.Alloc, ir.Word, 0, b.int(int64(object.ClosureBoxes)+8*gmatchUpvalues))
	b.init(c, objectHeader, b.int(int64(object.TagFunction)|gmatchUpvalues<<24))
	b.init(c, closureProto, address(b, iterator))
	for i, v := range values {
		b.init(c, closureBox(i, untracked), b.word(b.newVirtual(&virtual{kind: stackmap.VirtualBox, vals: []val{v}})))
	}
	b.result(val{tag: b.tagConst(object.TagFunction), bits: c, proto: iterator})
}

func (b *builder) canNextMatch([]val) bool {
	return b.searchPays() && b.soughtIn(b.nilVal(), pattern.LiteralCaret).Pattern != nil
}

func (b *builder) nextMatch(fn val, _ list) {
	sought := b.soughtIn(b.nilVal(), pattern.LiteralCaret)
	p := sought.Pattern
	if p == nil {
		b.takeGeneric()
		return
	}
	closure := b.word(fn)
	box := func(i int) *ir.Value { return b.load(closure, closureBox(i, untracked)) }
	upvalue := func(i int, tag object.Tag) val {
		v := b.loadValue(box(i), nil, boxValue, untracked)
		b.check(ir.Eq, v.tag, b.tagConst(tag), feedback.CallTarget)
		return b.typed(tag, v.bits)
	}
	subject := upvalue(gmatchSubject, object.TagString)
	b.checkSource(sought, upvalue(gmatchPattern, object.TagString))
	place := upvalue(gmatchPlace, object.TagInt).bits
	from := b.opConst(ir.Shr, place, 1)
	if b.check(ir.BelowEq, from, b.stringLen(subject), feedback.CallTarget); b.dead() {
		return
	}
	var notEnd *ir.Value
	if p.MatchesEmpty() {
		notEnd = b.choose(ir.AnyBits, place, b.int(1), from, b.int(-1))
	}
	s := b.newSearch(subject, from, pattern.FreeWork)
	s.run(p, from, notEnd, func(start, end *ir.Value) {
		holder := box(gmatchPlace)
		b.barrier(holder, object.TagInt.Set())
		barred := b.int(1)
		if b.lua51() {
			barred = b.choose(ir.Eq, start, end, barred, b.int(0))
		}
		b.store(holder, word.plus(boxValue), b.op(ir.Add, b.op(ir.Add, end, end), barred))
		b.result(s.values(p, start, end)...)
	}, func() { b.result() })
}
