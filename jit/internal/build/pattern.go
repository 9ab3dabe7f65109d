package build

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file compiles a constant pattern into the code that calls it. A pattern is a straight list of
// items, so each becomes code once. A choice becomes a loop around all the rest, and a failure
// jumps to the innermost such loop. For "^(.-)%s*$":
//
//	       start = pos
//	lazy:  while pos < end and s[pos] is no space: pos++      the rest would fail at once
//	       stop = next = pos
//	       while next < end and s[next] is a space: next++
//	       if next == end: found, with the capture from start to stop
//	       if pos == end: not found
//	       pos++; goto lazy
//
// The library charges no steps for a search of less than pattern.FreeWork units. The code here makes
// every attempt that a pattern.Matcher does, and counts at least as much for it. It leaves a search
// to the library once its count gets to a budget that is at most FreeWork. So steps are the same
// in every tier, and no search runs long where Go cannot preempt it.
//
// The count takes in every byte that is passed. So the code can take the subject to end a budget's
// length from where it starts: a search that comes to that false end is over its budget.

const (
	// These bound the patterns that are compiled.
	maxPatternItems, maxPatternLiteral = 24, 32
	// shortBudget is for a site whose searches often go to the library, which starts them again.
	shortBudget = 96
)

// A search builds the code of one search of a subject.
type search struct {
	b       *builder
	subject val
	// storage has the bytes of the subject, and end is the offset at which the code takes them to end.
	storage, length, end *ir.Value
	budget               int64
	// failed is where a failure goes, with the work so far.
	failed, overBudget *join
	captures           [][2]*ir.Value
}

// A cursor is a position in the subject, and the work that it has taken to get there.
type cursor struct{ pos, work *ir.Value }

// compilablePattern returns the pattern src, or nil if that is left to the library.
func compilablePattern(src string) *pattern.Pattern {
	if len(src) > pattern.FreeSource {
		return nil
	}
	p := pattern.Compile(src)
	items, safe := p.Items()
	if !safe || len(items) > maxPatternItems || slices.ContainsFunc(items, func(it pattern.Item) bool {
		return it.Op == pattern.Backref || len(it.Text) > maxPatternLiteral
	}) {
		return nil
	}
	return p
}

// newSearch starts a search of the string subject, from an offset that is at most its length.
func (b *builder) newSearch(subject val, from *ir.Value, budget int64) *search {
	if b.saw(feedback.Unusual) {
		b.stopSpeculating(feedback.Domain)
	}
	if b.hasFailed(feedback.Domain) {
		budget = min(budget, shortBudget)
	}
	s := &search{b: b, subject: subject, storage: b.anyStringStorage(subject), length: b.stringLen(subject), budget: budget}
	far := b.add(from, budget)
	s.end, s.overBudget = b.choose(ir.Lt, s.length, far, s.length, far), b.newJoin()
	return s
}

// run looks for p, as pattern.Matcher.Find does. notEnd may be nil. It builds found with the
// offsets of a match, and then missing. Both must end their paths.
func (s *search) run(p *pattern.Pattern, from, notEnd *ir.Value, found func(start, end *ir.Value), missing func()) {
	b := s.b
	items, _ := p.Items()
	s.captures = make([][2]*ir.Value, p.Captures())
	s.failed = b.newJoin()
	matched, refused, c := b.newJoin(), b.newJoin(), cursor{from, b.int(0)}
	var starts *localLoop
	if !p.Anchored() {
		starts = b.beginLocalLoop(c.pos, c.work)
		c = s.pass(p.Skipped(), cursor{starts.vars[0], starts.vars[1]})
	}
	s.match(items, s.attempt(items, c), func(end cursor) {
		if notEnd != nil {
			b.when(ir.Eq, end.pos, notEnd, cold, func() { refused.arrive(c.pos, end.work) })
		}
		matched.arrive(end.pos, end.work)
	})
	last := cursor{c.pos, s.failed.meet(1)[0]}
	if run := p.Leading(); run != nil && consumers(items) > 1 {
		last = s.pass(run, last)
	}
	refused.arrive(last.pos, last.work)
	v := refused.meet(2)
	if starts != nil {
		b.when(ir.Lt, v[0], s.end, hot, func() { s.retry(starts, b.add(v[0], 1), v[1]) })
	}
	s.finish(v[1], missing)
	v = matched.meet(2)
	s.finish(v[1], func() { found(c.pos, v[0]) })
	s.leaveRest()
}

// finish builds body for a search that has ended, if it has done so within its budget.
func (s *search) finish(work *ir.Value, body func()) {
	b := s.b
	b.whenAbove(work, shortBudget-1, func() {
		b.when(ir.AboveEq, work, b.int(s.budget), cold, func() { s.overBudget.arrive() })
		ctx := b.f.Context()
		b.store(ctx, ctxWork, b.op(ir.Add, b.load(ctx, ctxWork), b.opConst(ir.Mul, work, vm.WorkPerMatchUnit)))
		b.flushWork()
	})
	if !b.dead() {
		body()
	}
}

// leaveRest has the library do the searches that are over their budget.
func (s *search) leaveRest() {
	s.overBudget.meet(0)
	s.b.failCheck(feedback.Domain)
}

// retry goes round a loop of choices.
func (s *search) retry(l *localLoop, pos, work *ir.Value) {
	s.b.when(ir.AboveEq, work, s.b.int(s.budget), cold, func() { s.overBudget.arrive() })
	l.repeat(pos, work)
}

// attempt counts the work of going through items once, but for the bytes that repetitions take.
func (s *search) attempt(items []pattern.Item, c cursor) cursor {
	units := 2
	for i := range items {
		units += 2 + len(items[i].Text)
	}
	return cursor{c.pos, s.b.add(c.work, int64(units))}
}

// consumers returns how many of items are more than a parenthesis.
func consumers(items []pattern.Item) (n int) {
	for i := range items {
		if op := items[i].Op; op != pattern.Open && op != pattern.Close {
			n++
		}
	}
	return n
}

// width returns the bytes that it takes, if that is fixed.
func width(it *pattern.Item) (n int64, fixed bool) {
	switch it.Op {
	case pattern.Byte, pattern.OneOf:
		return 1, true
	case pattern.Literal:
		return int64(len(it.Text)), true
	}
	return 0, it.Op == pattern.Open || it.Op == pattern.Close
}

func (s *search) failIf(cond ir.Cond, x, y *ir.Value, c cursor) {
	s.b.when(cond, x, y, hot, func() { s.failed.arrive(c.work) })
}

// match builds items from c on, and then matched, which must end its path.
func (s *search) match(items []pattern.Item, c cursor, matched func(end cursor)) {
	b, checked := s.b, false
	for i := range items {
		it := &items[i]
		n, fixed := width(it)
		if !fixed {
			checked = false
		} else if n > 0 && !checked {
			// One test of the length serves all the items of fixed width in a row.
			s.failIf(ir.Gt, b.add(c.pos, fixedWidth(items[i:])), s.end, c)
			checked = true
		}
		switch it.Op {
		case pattern.Byte, pattern.OneOf:
			cond, x, y := b.inByteSet(&it.Set, s.byteAt(c.pos))
			s.failIf(cond.Negate(), x, y, c)
		case pattern.Literal:
			s.literal(it.Text, c)
		case pattern.Open:
			s.captures[it.A][0] = c.pos
		case pattern.Close:
			s.captures[it.A][1] = c.pos
		case pattern.Maybe:
			c.pos = s.passOne(&it.Set, c.pos)
		case pattern.Span:
			c = s.longest(it, c)
		case pattern.Balance:
			c = s.balance(it, c)
		case pattern.Frontier:
			s.frontier(&it.Set, c)
		case pattern.End:
			s.failIf(ir.Ne, c.pos, s.end, c)
		case pattern.Lazy:
			s.lazy(it, items[i+1:], c, matched)
			return
		default:
			s.greedy(it, items[i+1:], c, matched)
			return
		}
		c.pos = b.add(c.pos, n)
	}
	matched(c)
}

// fixedWidth returns the bytes that items take, up to the first whose width varies.
func fixedWidth(items []pattern.Item) (total int64) {
	for i := range items {
		n, fixed := width(&items[i])
		if !fixed {
			break
		}
		total += n
	}
	return total
}

func (s *search) byteAt(pos *ir.Value) *ir.Value { return s.b.loadAt(s.storage, pos, stringByte) }

// literal compares a word at a time, as there is one to spare after the subject.
func (s *search) literal(text string, c cursor) {
	b := s.b
	for offset := 0; offset < len(text); offset += 8 {
		var padded [8]byte
		n := copy(padded[:], text[offset:])
		size := 1 << bits.Len(uint(n-1))
		have := b.loadAt(s.storage, c.pos, at(object.StringData+uintptr(offset), uintptr(size), immutable))
		if n < size {
			have = b.opConst(ir.And, have, 1<<(8*n)-1)
		}
		s.failIf(ir.Ne, have, b.int(int64(binary.LittleEndian.Uint64(padded[:]))), c)
	}
}

// pass returns the end of the run of set's bytes from c.
func (s *search) pass(set *pattern.Set, c cursor) cursor {
	b, end := s.b, s.end
	switch set.Len() {
	case 0:
		return c
	case 256:
	default:
		done, l := b.newJoin(), b.beginLocalLoop(c.pos)
		end = l.vars[0]
		b.when(ir.Lt, end, s.end, hot, func() {
			cond, x, y := b.inByteSet(set, s.byteAt(end))
			b.when(cond, x, y, hot, func() { l.repeat(b.add(end, 1)) })
			done.arrive()
		})
		done.arrive()
		done.meet(0)
	}
	return cursor{end, b.op(ir.Add, c.work, b.op(ir.Sub, end, c.pos))}
}

// passOne returns the position after the byte at pos if that is in set, and otherwise pos.
func (s *search) passOne(set *pattern.Set, pos *ir.Value) *ir.Value {
	b := s.b
	j := b.newJoin()
	b.when(ir.Lt, pos, s.end, hot, func() {
		cond, x, y := b.inByteSet(set, s.byteAt(pos))
		j.arrive(b.choose(cond, x, y, b.add(pos, 1), pos))
	})
	j.arrive(pos)
	return j.meet(1)[0]
}

// longest takes all the bytes that the repetition it can.
func (s *search) longest(it *pattern.Item, c cursor) cursor {
	if it.Op == pattern.Optional {
		return cursor{s.passOne(&it.Set, c.pos), c.work}
	}
	end := s.pass(&it.Set, c)
	if it.Min > 0 {
		s.failIf(ir.Eq, end.pos, c.pos, c)
	}
	return end
}

// choice builds rest from c, and goes on where that fails, with the work so far.
func (s *search) choice(rest []pattern.Item, c cursor, matched func(end cursor)) cursor {
	outer := s.failed
	s.failed = s.b.newJoin()
	s.match(rest, s.attempt(rest, c), matched)
	c.work, s.failed = s.failed.meet(1)[0], outer
	return c
}

func (s *search) greedy(it *pattern.Item, rest []pattern.Item, c cursor, matched func(end cursor)) {
	b := s.b
	shortest := b.add(c.pos, int64(it.Min))
	c = s.longest(it, c)
	l := b.beginLocalLoop(c.pos, c.work)
	c = cursor{l.vars[0], l.vars[1]}
	if it.Op == pattern.Greedy && it.Passed.Len() > 0 {
		try := b.newJoin()
		b.when(ir.Le, c.pos, shortest, hot, func() { try.arrive() })
		b.when(ir.Eq, c.pos, s.end, hot, func() { try.arrive() })
		cond, x, y := b.inByteSet(&it.Passed, s.byteAt(c.pos))
		b.when(cond, x, y, hot, func() { l.repeat(b.add(c.pos, -1), b.add(c.work, 1)) })
		try.arrive()
		try.meet(0)
	}
	c = s.choice(rest, c, matched)
	s.failIf(ir.Le, c.pos, shortest, c)
	s.retry(l, b.add(c.pos, -1), c.work)
}

func (s *search) lazy(it *pattern.Item, rest []pattern.Item, c cursor, matched func(end cursor)) {
	b := s.b
	l := b.beginLocalLoop(c.pos, c.work)
	c = s.choice(rest, s.pass(&it.Passed, cursor{l.vars[0], l.vars[1]}), matched)
	s.failIf(ir.Ge, c.pos, s.end, c)
	cond, x, y := b.inByteSet(&it.Set, s.byteAt(c.pos))
	s.failIf(cond.Negate(), x, y, c)
	s.retry(l, b.add(c.pos, 1), c.work)
}

func (s *search) balance(it *pattern.Item, c cursor) cursor {
	b := s.b
	s.failIf(ir.Ge, c.pos, s.end, c)
	s.failIf(ir.Ne, s.byteAt(c.pos), b.int(int64(it.A)), c)
	l := b.beginLocalLoop(b.add(c.pos, 1), b.int(1), b.add(c.work, 1))
	here, level := cursor{l.vars[0], l.vars[2]}, l.vars[1]
	s.failIf(ir.Ge, here.pos, s.end, here)
	char, next := s.byteAt(here.pos), cursor{b.add(here.pos, 1), b.add(here.work, 1)}
	level = b.choose(ir.Eq, char, b.int(int64(it.B)), b.add(level, -1), b.choose(ir.Eq, char, b.int(int64(it.A)), b.add(level, 1), level))
	b.when(ir.Ne, level, b.int(0), hot, func() { l.repeat(next.pos, level, next.work) })
	return next
}

func (s *search) frontier(set *pattern.Set, c cursor) {
	b := s.b
	// Both loads are within the string's object: its header comes before the bytes, and a word after.
	before := b.choose(ir.Eq, c.pos, b.int(0), b.int(0), b.loadAt(s.storage, c.pos, stringByte.plus(-1)))
	cond, x, y := b.inByteSet(set, before)
	s.failIf(cond, x, y, c)
	cond, x, y = b.inByteSet(set, b.choose(ir.Lt, c.pos, s.end, s.byteAt(c.pos), b.int(0)))
	s.failIf(cond.Negate(), x, y, c)
}

// inByteSet returns a comparison that holds if the byte c is in set.
func (b *builder) inByteSet(set *pattern.Set, c *ir.Value) (ir.Cond, *ir.Value, *ir.Value) {
	var table [256]byte
	var edges []int64 // the bytes that are in set if the one before is not, or the other way round
	for i := range table {
		if set.Has(byte(i)) {
			table[i] = 1
		}
		if i > 0 && table[i] != table[i-1] {
			edges = append(edges, int64(i))
		}
	}
	// A set that is one range, or all but one, takes no table.
	within := func(cond ir.Cond, x, y *ir.Value) (ir.Cond, *ir.Value, *ir.Value) {
		if table[0] != 0 {
			cond = cond.Negate()
		}
		return cond, x, y
	}
	switch {
	case len(edges) == 0:
		return within(ir.Ne, b.int(0), b.int(0))
	case len(edges) == 1:
		return within(ir.Ge, c, b.int(edges[0]))
	case len(edges) == 2 && edges[1] == edges[0]+1:
		return within(ir.Eq, c, b.int(edges[0]))
	case len(edges) == 2:
		return within(ir.Below, b.add(c, -edges[0]), b.int(edges[1]-edges[0]))
	}
	pinned := &b.graph.code.Pinned.ByteSets
	i := slices.IndexFunc(*pinned, func(other *[256]byte) bool { return *other == table })
	if i < 0 {
		i, *pinned = len(*pinned), append(*pinned, new(table))
	}
	return ir.Ne, b.loadAt(address(b, (*pinned)[i]), c, constantByte), b.int(0)
}
