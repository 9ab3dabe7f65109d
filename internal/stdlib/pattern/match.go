package pattern

import "strings"

// HookInterval is about how many units of work pass between calls of Matcher.Hook.
// A unit is one item tried or one byte examined.
const HookInterval = 4096

// The library charges no steps for a search that takes less than FreeWork units, so machine code
// need not count as a Matcher does. Nor does it charge for compiling up to FreeSource bytes.
const FreeWork, FreeSource = 512, 256

// Results of matching that are no position in the subject.
const (
	failed  = -1
	aborted = -2 // Matcher.err has the cause
)

// A Matcher holds the result of one match, and may be reused for any number of them without
// allocating. The zero Matcher is ready for use by one goroutine. It keeps no reference to the
// subject, and nothing from one search affects the next but the count of work.
type Matcher struct {
	// Hook, if not nil, is told of the work done since it or TakeWork was last called.
	// An error from it ends the search, which returns that error. It must not use the Matcher.
	Hook func(units int) error

	// Start and End delimit the last match, as subject[Start:End].
	Start, End int

	work     int
	err      error
	pattern  *Pattern
	captures [MaxCaptures]struct{ start, end int }
}

// TakeWork returns the units of work that Hook has not been told of, and forgets them.
// Work depends only on the arguments of the searches.
func (m *Matcher) TakeWork() int {
	units := m.work
	m.work = 0
	return units
}

// spend counts work, and reports whether the search may go on.
func (m *Matcher) spend(units int) bool {
	m.work += units
	return m.work < HookInterval || m.callHook()
}

func (m *Matcher) callHook() bool {
	if m.Hook == nil {
		return true
	}
	m.err = m.Hook(m.TakeWork())
	return m.err == nil
}

// Find looks for the first match of p that starts at or after the offset from, which must be within
// 0..len(s). An anchored pattern is tried only at from. A match that ends at the offset notEnd is
// passed over: gmatch and gsub give the end of their last match, and others -1.
// An error is the Hook's, or has the message that Lua raises.
func (m *Matcher) Find(p *Pattern, s string, from, notEnd int) (bool, error) {
	for pos := from; pos <= len(s); pos++ {
		if uint(pos) < uint(len(s)) && p.skipped.Has(s[pos]) {
			if p.anchored {
				break
			}
			if p.prefix != "" {
				pos = m.index(s, p.prefix, pos)
			} else {
				pos = m.span(&p.skipped, p.skipScan, s, pos+1)
			}
			if pos < 0 {
				return m.stop(pos)
			}
		}
		if m.pattern != p {
			m.pattern = p
		}
		end := m.match(p.items, s, pos, maxDepth)
		if end >= 0 && end != notEnd {
			m.Start, m.End = pos, end
			return true, nil
		}
		if end == aborted || p.anchored {
			return m.stop(end)
		}
		if end == failed && p.leading != nil {
			if pos = m.span(p.leading, p.leadingScan, s, pos); pos < 0 {
				return m.stop(pos)
			}
		}
	}
	return false, nil
}

func (m *Matcher) stop(result int) (bool, error) {
	if result == aborted {
		return false, m.err
	}
	return false, nil
}

var noCaptures Pattern

// FindPlain is Find for plain text.
func (m *Matcher) FindPlain(text, s string, from int) (bool, error) {
	if m.pattern != &noCaptures {
		m.pattern = &noCaptures
	}
	head := text[:min(len(text), maxPrefix)]
	tail := text[len(head):]
	for pos := from; len(text) <= len(s)-pos; pos++ {
		if pos = m.index(s[:len(s)-len(tail)], head, pos); pos < 0 {
			return m.stop(pos)
		}
		end := pos + len(head)
		if tail != "" {
			end = m.equal(s, tail, end)
		}
		if end == aborted {
			return m.stop(end)
		}
		if end >= 0 {
			m.Start, m.End = pos, end
			return true, nil
		}
	}
	return false, nil
}

// match returns where items stop matching s, starting from pos. It recurses only for a choice.
// Captures need no undoing, as every successful path sets all of them.
func (m *Matcher) match(items []Item, s string, pos, depth int) int {
	if !m.spend(1) {
		return aborted
	}
	for i := range items {
		it := &items[i]
		m.work++
		switch it.Op {
		case Byte:
			if uint(pos) >= uint(len(s)) || s[pos] != it.A {
				return failed
			}
			pos++
			continue
		case OneOf:
			if uint(pos) >= uint(len(s)) || !it.Set.Has(s[pos]) {
				return failed
			}
			pos++
			continue
		case Maybe:
			if uint(pos) < uint(len(s)) && it.Set.Has(s[pos]) {
				pos++
			}
			continue
		case Open:
			m.captures[it.A%MaxCaptures].start = pos
			depth--
		case Close:
			m.captures[it.A%MaxCaptures].end = pos
			depth--
		case Span:
			if uint(pos) < uint(len(s)) && it.Set.Has(s[pos]) {
				pos = m.span(&it.Set, it.scan, s, pos+1)
			} else if it.Min > 0 {
				return failed
			}
		case Optional, Greedy, Lazy:
			if uint(pos) >= uint(len(s)) || !it.Set.Has(s[pos]) {
				if it.Min > 0 {
					return failed
				}
				continue
			}
			if depth == 1 {
				return m.abort(errTooComplex)
			}
			switch rest := items[i+1:]; it.Op {
			case Greedy:
				return m.greedy(it, rest, s, pos, depth-1)
			case Lazy:
				return m.lazy(it, rest, s, pos, depth-1)
			default:
				if end := m.match(rest, s, pos+1, depth-1); end != failed {
					return end
				}
			}
		case Literal:
			pos = m.equal(s, it.Text, pos)
		case Backref:
			c := m.captures[it.A]
			pos = m.equal(s, s[c.start:c.end], pos)
		case Balance:
			pos = m.balance(s, pos, it.A, it.B)
		case Frontier:
			if it.Set.Has(byteOrZero(s, pos-1)) || !it.Set.Has(byteOrZero(s, pos)) {
				return failed
			}
		case End:
			if pos != len(s) {
				return failed
			}
		case Fault:
			return m.abort(m.pattern.fault)
		}
		if pos < 0 {
			return pos
		}
		if depth == 0 {
			return m.abort(errTooComplex)
		}
	}
	return pos
}

func (m *Matcher) abort(err error) int {
	m.err = err
	return aborted
}

func byteOrZero(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func (m *Matcher) greedy(it *Item, rest []Item, s string, pos, depth int) int {
	at := m.span(&it.Set, it.scan, s, pos+1)
	if at < 0 {
		return at
	}
	for shortest := pos + int(it.Min); at >= shortest; at-- {
		start, stop := at, max(shortest, at-HookInterval)
		for at > stop && uint(at) < uint(len(s)) && it.Passed.Has(s[at]) {
			at--
		}
		m.work += start - at
		if end := m.match(rest, s, at, depth); end != failed {
			return end
		}
	}
	return failed
}

func (m *Matcher) lazy(it *Item, rest []Item, s string, pos, depth int) int {
	for ; ; pos++ {
		if pos = m.span(&it.Passed, it.scan, s, pos); pos < 0 {
			return pos
		}
		if end := m.match(rest, s, pos, depth); end != failed || pos == len(s) || !it.Set.Has(s[pos]) {
			return end
		}
	}
}

// shortRun is the length up to which testing each byte is quicker than setting up a search.
const shortRun = 12

// span returns the end of the run of set's bytes from pos.
func (m *Matcher) span(set *Set, how scan, s string, pos int) int {
	if how == scanAll {
		return len(s)
	}
	end := pos + shortRun
	if how == scanSet {
		end = pos + HookInterval
	}
	for start, near := pos, s[:min(end, len(s))]; ; pos++ {
		if uint(pos) >= uint(len(near)) || !set.Has(near[pos]) {
			if m.work += pos - start; pos < end && m.work < HookInterval {
				return pos
			}
			return m.longSpan(set, how, s, pos)
		}
	}
}

// longSpan goes on with a span. Like the other scans it goes a stretch at a time, so that a
// huge subject does not delay the hook.
func (m *Matcher) longSpan(set *Set, how scan, s string, pos int) int {
	for {
		stretch := s[pos:]
		if len(stretch) > HookInterval {
			stretch = stretch[:HookInterval]
		}
		n := 0
		if how == scanSet {
			for n < len(stretch) && set.Has(stretch[n]) {
				n++
			}
		} else if n = strings.IndexByte(stretch, byte(how)); n < 0 {
			n = len(stretch)
		}
		if !m.spend(n) {
			return aborted
		}
		if pos += n; n < HookInterval {
			return pos
		}
	}
}

// index returns where the short text next occurs in s.
func (m *Matcher) index(s, text string, pos int) int {
	if last := len(s) - len(text); last-pos <= shortRun && text != "" {
		for ; pos <= last; pos++ {
			if m.work++; s[pos] == text[0] && (len(text) == 1 || s[pos+1] == text[1] && s[pos:pos+len(text)] == text) {
				return pos
			}
		}
	}
	for ; len(text) <= len(s)-pos; pos += HookInterval {
		stretch := s[pos:]
		stretch = stretch[:min(len(stretch), HookInterval+len(text))]
		if n := strings.Index(stretch, text); n >= 0 {
			if !m.spend(n + 1) {
				return aborted
			}
			return pos + n
		}
		if !m.spend(len(stretch)) {
			return aborted
		}
	}
	return failed
}

// equal returns the end of text if s has it at pos.
func (m *Matcher) equal(s, text string, pos int) int {
	if len(text) > len(s)-pos {
		return failed
	}
	for text != "" {
		// Short stretches keep the charge for an early mismatch small.
		n := min(len(text), 64)
		if !m.spend(n) {
			return aborted
		}
		if s[pos:pos+n] != text[:n] {
			return failed
		}
		pos, text = pos+n, text[n:]
	}
	return pos
}

func (m *Matcher) balance(s string, pos int, open, close byte) int {
	if pos >= len(s) || s[pos] != open {
		return failed
	}
	level := 1
	for pos++; pos < len(s); pos++ {
		if !m.spend(1) {
			return aborted
		}
		if c := s[pos]; c == close {
			if level--; level == 0 {
				return pos + 1
			}
		} else if c == open {
			level++
		}
	}
	return failed
}
