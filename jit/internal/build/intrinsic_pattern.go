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

// constantPattern returns the pattern that v is, if that is known and can be compiled.
func (b *builder) constantPattern(v val) *pattern.Pattern {
	if k := b.constantString(b.refine(v)); k != nil {
		return compilablePattern(k.Text())
	}
	return nil
}

func (b *builder) canMatch(args []val) bool {
	return b.searchPays() && b.constantPattern(args[1]) != nil
}

// isPlainFind reports whether the fourth argument of string.find is known to be true.
func (b *builder) isPlainFind(args []val) bool {
	return len(args) > 3 && b.tags(args[3])&(object.TagNil.Set()|object.TagFalse.Set()) == 0
}

// findPattern returns what string.find looks for, if that is known and can be compiled.
func (b *builder) findPattern(args []val) *pattern.Pattern {
	k := b.constantString(b.refine(args[1]))
	switch {
	case k == nil || k.Len > pattern.FreeSource:
		return nil
	case b.isPlainFind(args) || pattern.IsPlain(k.Text()):
		return compilablePattern(pattern.Quote(k.Text()))
	case len(args) > 3 && b.tags(args[3]) > object.TagNil.Set()|object.TagFalse.Set():
		return nil
	}
	return compilablePattern(k.Text())
}

func (b *builder) canFind(args []val) bool {
	return b.searchPays() && (b.constantString(b.refine(args[1])) == nil || b.findPattern(args) != nil)
}

// stringArg returns argument i as an allocated string.
func (b *builder) stringArg(args []val, i int) val {
	if object.TagSet(b.lua().cache().ArgTags[i].Load())&^object.TagString.Set() != 0 {
		b.stopSpeculating(feedback.OperandType)
	}
	return b.materialize(b.expect(args[i], object.TagString))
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

// startSearch begins string.find or string.match. It returns nil if no path is left.
func (b *builder) startSearch(args []val) (s *search, from *ir.Value) {
	subject := b.stringArg(args, 0)
	if from = b.searchStart(args, subject); from != b.int(0) {
		b.when(ir.Gt, from, b.stringLen(subject), cold, b.noMatch)
	}
	if b.dead() {
		return nil, nil
	}
	return b.newSearch(subject, from, pattern.FreeWork), from
}

func (b *builder) noMatch() { b.result(b.nilVal()) }

func (b *builder) stringMatch(args []val) {
	p := b.constantPattern(args[1])
	if s, from := b.startSearch(args); s != nil {
		s.run(p, from, nil, func(start, end *ir.Value) { b.result(s.values(p, start, end)...) }, b.noMatch)
	}
}

func (b *builder) stringFind(args []val) {
	p := b.findPattern(args)
	if p == nil {
		b.findText(args)
	} else if s, from := b.startSearch(args); s != nil {
		s.run(p, from, nil, func(start, end *ir.Value) {
			b.result(s.withCaptures(p, b.intVal(b.add(start, 1)), b.intVal(end))...)
		}, b.noMatch)
	}
}

// findText is string.find for text that is not constant. It takes up to a word of it if the
// search is known to be plain, and otherwise one byte that is not special.
func (b *builder) findText(args []val) {
	text := b.stringArg(args, 1)
	if b.dead() {
		return
	}
	n, head := b.stringLen(text), b.load(text.bits, stringWord)
	if b.isPlainFind(args) {
		b.when(ir.AboveEq, b.add(n, -1), b.int(8), hot, b.takeGeneric)
	} else {
		b.when(ir.Ne, n, b.int(1), hot, b.takeGeneric)
		cond, x, y := b.inByteSet(pattern.Specials(), head)
		b.when(cond, x, y, hot, b.takeGeneric)
	}
	s, from := b.startSearch(args)
	if s == nil {
		return
	}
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
	return k != nil && k.Len == 0 && (p.Anchored() || len(items) > 0 && items[len(items)-1].Op == pattern.End)
}

func (b *builder) canGsub(args []val) bool {
	p := b.constantPattern(args[1])
	return b.searchPays() && p != nil && (b.trims(p, args[2]) || !b.saw(feedback.Unusual))
}

// stringGsub does the substitutions that trim, and those that find nothing to replace, as most
// that escape text do.
func (b *builder) stringGsub(args []val) {
	p, subject := b.constantPattern(args[1]), b.stringArg(args, 0)
	trims, zero := b.trims(p, args[2]), b.int(0)
	b.checkTags(args[2], object.TagString.Set()|object.TagTable.Set()|object.TagFunction.Set(), feedback.OperandType)
	if b.dead() {
		return
	}
	unchanged := func() { b.result(subject, b.intVal(zero)) }
	if !trims {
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
// if a match ended there.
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

// loopPattern returns the pattern in the head of the current generic for, as in
// "for w in s:gmatch('%a+')". It is only a guess at what the iterator looks for.
func (b *builder) loopPattern() (*object.String, *pattern.Pattern) {
	const before = 3 // LoadK, Call and ForInPrep
	f := b.lua()
	if f.code().Op != bytecode.ForIn || f.pc < before {
		return nil, nil
	}
	load := &f.proto.Instrs[f.pc-before]
	var src val
	switch {
	case load.A != f.code().A+2:
		return nil, nil
	case load.Op == bytecode.LoadK:
		src = b.literal(load.Constant())
	case load.Op == bytecode.GetUpval && f.proto.Source.Upvalues[load.B].Immutable:
		src = b.defined(b.nilVal(), b.upvalueDefinition(f.proto, load.B))
	default:
		return nil, nil
	}
	k := b.constantString(src)
	if k == nil {
		return nil, nil
	}
	return k, compilablePattern(pattern.LiteralCaret(k.Text()))
}

func (b *builder) canNextMatch([]val) bool {
	_, p := b.loopPattern()
	return p != nil && b.searchPays()
}

func (b *builder) nextMatch(fn val, _ list) {
	src, p := b.loopPattern()
	closure := b.word(fn)
	box := func(i int) *ir.Value { return b.load(closure, closureBox(i, untracked)) }
	upvalue := func(i int, tag object.Tag) val {
		v := b.loadValue(box(i), nil, boxValue, untracked)
		b.check(ir.Eq, v.tag, b.tagConst(tag), feedback.CallTarget)
		return b.typed(tag, v.bits)
	}
	subject := upvalue(gmatchSubject, object.TagString)
	b.check(ir.Eq, upvalue(gmatchPattern, object.TagString).bits, b.literal(src.Value()).bits, feedback.CallTarget)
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
		b.store(holder, word.plus(boxValue), b.add(b.op(ir.Add, end, end), 1))
		b.result(s.values(p, start, end)...)
	}, func() { b.result() })
}
