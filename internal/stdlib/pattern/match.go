package pattern

import "strings"

// HookInterval is about how many units of work pass between calls of Matcher.Hook.
// A unit is one item tried or one byte examined.
const HookInterval = 4096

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
	m.pattern = p
	for pos := from; pos <= len(s); pos++ {
		if !p.anchored {
			if p.prefix != "" {
				pos = m.index(s, p.prefix, pos)
			} else if pos < len(s) && p.skip.set.has(s[pos]) {
				pos = m.span(&p.skip, s, pos)
			}
			if pos < 0 {
				return m.stop(pos)
			}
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
			if pos = m.span(p.leading, s, pos); pos < 0 {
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
	m.pattern = &noCaptures
	head := text[:min(len(text), maxPrefix)]
	tail := text[len(head):]
	for pos := from; len(text) <= len(s)-pos; pos++ {
		if pos = m.index(s[:len(s)-len(tail)], head, pos); pos < 0 {
			return m.stop(pos)
		}
		end := m.equal(s, tail, pos+len(head))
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
func (m *Matcher) match(items []item, s string, pos, depth int) int {
	if !m.spend(1) {
		return aborted
	}
	for i := range items {
		it := &items[i]
		m.work++
		switch it.op {
		case opByte:
			if uint(pos) >= uint(len(s)) || s[pos] != it.a {
				return failed
			}
			pos++
			continue
		case opSet:
			if uint(pos) >= uint(len(s)) || !it.set.has(s[pos]) {
				return failed
			}
			pos++
			continue
		case opMaybe:
			if uint(pos) < uint(len(s)) && it.set.has(s[pos]) {
				pos++
			}
			continue
		case opOpen:
			m.captures[it.a%MaxCaptures].start = pos
			depth--
		case opClose:
			m.captures[it.a%MaxCaptures].end = pos
			depth--
		case opSpan:
			if uint(pos) < uint(len(s)) && it.set.has(s[pos]) {
				pos = m.span(it, s, pos+1)
			} else if it.min > 0 {
				return failed
			}
		case opOptional, opGreedy, opLazy:
			if uint(pos) >= uint(len(s)) || !it.set.has(s[pos]) {
				if it.min > 0 {
					return failed
				}
				continue
			}
			if depth == 1 {
				return m.abort(errTooComplex)
			}
			switch rest := items[i+1:]; it.op {
			case opGreedy:
				return m.greedy(it, rest, s, pos, depth-1)
			case opLazy:
				return m.lazy(it, rest, s, pos, depth-1)
			default:
				if end := m.match(rest, s, pos+1, depth-1); end != failed {
					return end
				}
			}
		case opLiteral:
			pos = m.equal(s, it.text, pos)
		case opBackref:
			c := m.captures[it.a]
			pos = m.equal(s, s[c.start:c.end], pos)
		case opBalance:
			pos = m.balance(s, pos, it.a, it.b)
		case opFrontier:
			if it.set.has(byteOrZero(s, pos-1)) || !it.set.has(byteOrZero(s, pos)) {
				return failed
			}
		case opEnd:
			if pos != len(s) {
				return failed
			}
		case opFault:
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

func (m *Matcher) greedy(it *item, rest []item, s string, pos, depth int) int {
	at := m.span(it, s, pos+1)
	if at < 0 {
		return at
	}
	for shortest := pos + int(it.min); at >= shortest; at-- {
		if at == len(s) || it.follow.has(s[at]) {
			if end := m.match(rest, s, at, depth); end != failed {
				return end
			}
		} else if !m.spend(1) {
			return aborted
		}
	}
	return failed
}

func (m *Matcher) lazy(it *item, rest []item, s string, pos, depth int) int {
	for ; pos < len(s); pos++ {
		c := s[pos]
		if it.follow.has(c) {
			if end := m.match(rest, s, pos, depth); end != failed {
				return end
			}
		} else if !m.spend(1) {
			return aborted
		}
		if !it.set.has(c) {
			return failed
		}
	}
	return m.match(rest, s, pos, depth)
}

// span returns the end of the run of it.set's bytes from pos. Like the other scans it goes
// a stretch at a time, so that a huge subject does not delay the hook.
func (m *Matcher) span(it *item, s string, pos int) int {
	if it.scan == scanAll {
		return len(s)
	}
	for {
		stretch := s[pos:]
		if len(stretch) > HookInterval {
			stretch = stretch[:HookInterval]
		}
		n := 0
		if it.scan == scanSet {
			for n < len(stretch) && it.set.has(stretch[n]) {
				n++
			}
		} else if n = strings.IndexByte(stretch, it.a); n < 0 {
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
