// Package pattern compiles and matches Lua patterns.
//
// A pattern has no alternation, so it compiles to a straight list of items, and which capture
// each parenthesis belongs to is known beforehand. Compiling never fails: Lua reports a malformed
// pattern only if matching gets as far as the fault, so the fault becomes the last item.
//
// The library's functions map onto a [Matcher] like this:
//
//	find    m.FindPlain if asked for or IsPlain(src), else m.Find(Compile(src), s, init, -1)
//	match   m.Find(Compile(src), s, init, -1)
//	gmatch  p := Compile(LiteralCaret(src)); m.Find(p, s, pos, last); pos, last = m.End, m.End
//	gsub    as gmatch, without LiteralCaret, and at most once if p.Anchored()
package pattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// MaxCaptures is the most captures that a pattern may have.
const MaxCaptures = 32

// maxDepth bounds the choices and captures that are open at once. Scripts can observe the
// figure, through "pattern too complex", so it is reference Lua's.
const maxDepth = 200

// BytesPerSourceByte bounds what Compile allocates for each byte of a long pattern.
const BytesPerSourceByte = 104

var (
	errEndsWithEscape = errors.New("malformed pattern (ends with '%')")
	errOpenSet        = errors.New("malformed pattern (missing ']')")
	errBalanceArgs    = errors.New("malformed pattern (missing arguments to '%b')")
	errFrontierSet    = errors.New("missing '[' after '%f' in pattern")
	errStrayClose     = errors.New("invalid pattern capture")
	errManyCaptures   = errors.New("too many captures")
	errUnfinished     = errors.New("unfinished capture")
	errTooComplex     = errors.New("pattern too complex")
	errBadReplacement = errors.New("invalid use of '%' in replacement string")
)

// An Op is what an Item matches.
type Op uint8

const (
	Byte     Op = iota // the byte A
	Literal            // the bytes of Text
	OneOf              // one byte of Set
	Optional           // Set?
	Greedy             // Set* or Set+, giving bytes back until the rest matches
	Lazy               // Set-, taking bytes until the rest matches
	Maybe              // Set?, where leaving the byte cannot help the rest
	Span               // a repetition where only the longest run can let the rest match
	Open               // capture A starts here
	Close              // capture A ends here
	Backref            // the text of capture A
	Balance            // %b with the delimiters A and B
	Frontier           // %f with Set
	End                // the end of the subject
	Fault              // raises Pattern.fault
)

// An Item is one part of a pattern.
type Item struct {
	Op   Op
	A, B byte
	Min  uint8 // the bytes that a repetition needs
	scan scan  // of Passed for Lazy, and otherwise of Set
	Set  Set
	// Passed has the bytes at which Greedy and Lazy need not try the rest, as that would fail at
	// once. For Lazy it has only bytes of Set.
	Passed Set
	Text   string
}

// A Pattern is a compiled pattern. Goroutines may share it, as only Compile changes it.
type Pattern struct {
	items    []Item
	anchored bool
	deep     bool // it may be "too complex"

	skipScan, leadingScan scan
	captures              int
	positions             uint32 // bit i: capture i is "()"
	unfinished            uint32 // bit i: capture i is never closed

	// What the search for a starting point knows.
	skipped Set    // no match starts at one of these bytes
	prefix  string // every match starts with this
	leading *Set   // if a match fails within a run of these bytes, it fails in all the rest of the run

	fault error
	text  []byte // of the Literal items
}

// Items returns the items of p, for a compiler to machine code. It reports false if
// matching p can raise an error.
func (p *Pattern) Items() ([]Item, bool) {
	return p.items, p.fault == nil && p.unfinished == 0 && !p.deep
}

// Skipped returns the bytes at which no match starts.
func (p *Pattern) Skipped() *Set { return &p.skipped }

// Leading returns nil, or bytes such that a match which fails within a run of them fails
// in all the rest of the run, and at the byte after it.
func (p *Pattern) Leading() *Set { return p.leading }

// MatchesEmpty reports whether a match may have no bytes.
func (p *Pattern) MatchesEmpty() bool {
	return !slices.ContainsFunc(p.items, func(it Item) bool { return it.Op <= OneOf || it.Op == Balance || it.Min > 0 })
}

// IsPosition reports whether capture i is "()".
func (p *Pattern) IsPosition(i int) bool { return p.positions>>uint(i)&1 != 0 }

// Size returns the bytes of memory that p refers to.
func (p *Pattern) Size() int { return cap(p.items)*int(unsafe.Sizeof(Item{})) + cap(p.text) }

// Anchored reports whether the pattern starts with '^'.
func (p *Pattern) Anchored() bool { return p.anchored }

// Captures returns the number of captures in the pattern.
func (p *Pattern) Captures() int { return p.captures }

// What a byte means outside a set.
const (
	special    = 1 << iota // it keeps a pattern from being plain text
	closing                // it is special too, but only in a pattern that is not plain
	quantifier             // it repeats what comes before
)

var meaning = [256]uint8{'^': special, '$': special, '.': special, '(': special, '[': special, '%': special, ')': closing,
	'*': special | quantifier, '+': special | quantifier, '?': special | quantifier, '-': special | quantifier}

// IsPlain reports whether string.find takes src as plain text. Such text may still
// be a malformed pattern, as ")" is.
func IsPlain(src string) bool {
	for i := range len(src) {
		if meaning[src[i]]&special != 0 {
			return false
		}
	}
	return true
}

// Specials returns the bytes that IsPlain looks for.
func Specials() *Set {
	s := new(Set)
	for c, m := range meaning {
		if m&special != 0 {
			s.add(byte(c))
		}
	}
	return s
}

// Quote returns the pattern that matches just text.
func Quote(text string) string {
	var src []byte
	for _, c := range []byte(text) {
		if meaning[c] != 0 {
			src = append(src, '%')
		}
		src = append(src, c)
	}
	return string(src)
}

// LiteralCaret returns the pattern that string.gmatch means by src, where '^' is no anchor.
func LiteralCaret(src string) string {
	if strings.HasPrefix(src, "^") {
		return "%" + src
	}
	return src
}

// Compile compiles src. The result does not refer to src's memory.
func Compile(src string) *Pattern {
	p := new(Pattern)
	p.Compile(src)
	return p
}

// Compile makes p the pattern src. It allocates only if p has never been as long.
func (p *Pattern) Compile(src string) {
	p.parse(src)
	p.analyze()
}

func (p *Pattern) parse(src string) {
	*p = Pattern{items: p.items[:0], text: p.text[:0]}
	src, p.anchored = strings.CutPrefix(src, "^")
	if cap(p.items) < len(src) {
		p.items = slices.Grow(p.items, mostItems(src))
	}
	p.text = slices.Grow(p.text, len(src)) // items point into it, so it must not move
	c := compiler{Pattern: p}
	for src != "" && p.fault == nil {
		src = src[c.item(src):]
	}
	c.endLiteral()
	p.deep = c.nesting >= maxDepth
}

// mostItems bounds the items of src: plain bytes join up, and every other item has a special byte.
func mostItems(src string) int {
	others := 0
	for i := range len(src) {
		if meaning[src[i]] != 0 {
			others++
		}
	}
	return min(len(src), 2*others+1)
}

type compiler struct {
	*Pattern
	literal int               // where in text the bytes start that are in no item yet
	open    [MaxCaptures]byte // captures that are not closed yet
	opened  int
	nesting int // items that count towards maxDepth
}

func (c *compiler) endLiteral() {
	text := c.text[c.literal:]
	if c.literal = len(c.text); len(text) == 0 {
		return
	}
	it := c.emit(Byte, text[0])
	if it.Set.add(text[0]); len(text) > 1 {
		it.Op, it.Text = Literal, unsafe.String(&text[0], len(text))
	}
}

// emit adds an item, for the caller to fill in the rest of.
func (c *compiler) emit(op Op, a byte) *Item {
	if c.literal < len(c.text) {
		c.endLiteral()
	}
	c.items = append(c.items, Item{})
	it := &c.items[len(c.items)-1]
	it.Op, it.A = op, a
	return it
}

func (c *compiler) fail(err error) int {
	c.emit(Fault, 0)
	c.fault = err
	return 0
}

// item compiles the item that src starts with, and returns its length.
func (c *compiler) item(src string) int {
	switch src[0] {
	case '(':
		return c.openCapture(strings.HasPrefix(src, "()"))
	case ')':
		return c.closeCapture()
	case '$':
		if len(src) == 1 {
			c.emit(End, 0)
			return 1
		}
	case '%':
		return c.escape(src)
	case '.':
		return 1 + c.repeat(anyByte, src[1:])
	case '[':
		s, n := bracket(src)
		if n == 0 {
			return c.fail(errOpenSet)
		}
		return n + c.repeat(s, src[n:])
	}
	return c.plain(src)
}

func (c *compiler) openCapture(position bool) int {
	if c.captures == MaxCaptures {
		return c.fail(errManyCaptures)
	}
	n := byte(c.captures)
	c.captures++
	c.nesting++
	c.emit(Open, n)
	if position {
		c.positions |= 1 << n
		return 2
	}
	c.unfinished |= 1 << n
	c.open[c.opened] = n
	c.opened++
	return 1
}

func (c *compiler) closeCapture() int {
	if c.opened == 0 {
		return c.fail(errStrayClose)
	}
	c.opened--
	n := c.open[c.opened]
	c.unfinished &^= 1 << n
	c.nesting++
	c.emit(Close, n)
	return 1
}

func (c *compiler) escape(src string) int {
	if len(src) == 1 {
		return c.fail(errEndsWithEscape)
	}
	switch letter := src[1]; {
	case letter == 'b':
		if len(src) < 4 {
			return c.fail(errBalanceArgs)
		}
		it := c.emit(Balance, src[2])
		it.B, it.Set = src[3], single(src[2])
		return 4
	case letter == 'f':
		if !strings.HasPrefix(src[2:], "[") {
			return c.fail(errFrontierSet)
		}
		s, n := bracket(src[2:])
		if n == 0 {
			return c.fail(errOpenSet)
		}
		c.emit(Frontier, 0).Set = s
		return 2 + n
	case '0' <= letter && letter <= '9':
		n := int(letter - '0')
		if n == 0 || n > c.captures || c.unfinished&(1<<(n-1)) != 0 {
			return c.fail(fmt.Errorf("invalid capture index %%%d", n))
		}
		if c.positions&(1<<(n-1)) != 0 {
			c.emit(OneOf, 0) // a position equals no text, and the empty set matches none
		} else {
			c.emit(Backref, byte(n-1))
		}
		return 2
	}
	return 2 + c.repeat(escaped(src[1]), src[2:])
}

// plain compiles the byte that src starts with, which means itself, and the like that follow.
func (c *compiler) plain(src string) int {
	n := 1
	for n < len(src) && meaning[src[n]] == 0 {
		n++
	}
	if n == len(src) || meaning[src[n]]&quantifier == 0 {
		c.text = append(c.text, src[:n]...)
		return n
	}
	c.text = append(c.text, src[:n-1]...)
	return n + c.repeat(single(src[n-1]), src[n:])
}

// repeat compiles s with the quantifier that rest may start with, and returns that one's length.
func (c *compiler) repeat(s Set, rest string) int {
	if rest == "" || meaning[rest[0]]&quantifier == 0 {
		if b, ok := s.only(); ok {
			c.text = append(c.text, b)
		} else {
			c.emit(OneOf, 0).Set = s
		}
		return 0
	}
	it := c.emit(Greedy, 0)
	switch rest[0] {
	case '?':
		it.Op = Optional
	case '+':
		it.Min = 1
	case '-':
		it.Op = Lazy
	}
	it.Set, it.scan = s, s.scan()
	c.nesting++
	return 1
}
