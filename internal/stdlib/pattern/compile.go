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
	"strings"
)

// MaxCaptures is the most captures that a pattern may have.
const MaxCaptures = 32

// maxDepth bounds the choices and captures that are open at once. Scripts can observe the
// figure, through "pattern too complex", so it is reference Lua's.
const maxDepth = 200

// BytesPerSourceByte bounds what Compile allocates for each byte of a long pattern.
const BytesPerSourceByte = 80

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

type op uint8

const (
	opByte     op = iota // the byte a
	opLiteral            // the bytes of text
	opSet                // one byte of set
	opOptional           // set?
	opGreedy             // set* or set+, giving bytes back until the rest matches
	opLazy               // set-, taking bytes until the rest matches
	opMaybe              // set?, where leaving the byte cannot help the rest
	opSpan               // a repetition where only the longest run can let the rest match
	opOpen               // capture a starts here
	opClose              // capture a ends here
	opBackref            // the text of capture a
	opBalance            // %b with the delimiters a and b
	opFrontier           // %f with set
	opEnd                // the end of the subject
	opFault              // raises Pattern.fault
)

// A scan is the quickest way to find the end of a run of a set's bytes.
type scan uint8

const (
	scanSet    scan = iota // test each byte
	scanAll                // every byte is in the set
	scanAllBut             // every byte but one is in the set
)

type item struct {
	op     op
	a, b   byte // a repetition with scanAllBut has the missing byte in a
	min    uint8
	scan   scan
	set    set
	text   string
	follow *set // opGreedy and opLazy: the rest fails at once on any other byte
}

// A Pattern is a compiled pattern. It is immutable, so goroutines may share it.
type Pattern struct {
	items    []item
	fault    error
	anchored bool

	captures   int
	positions  uint32 // bit i: capture i is "()"
	unfinished uint32 // bit i: capture i is never closed

	// What the search for a starting point knows.
	prefix  string // every match starts with this
	skip    item   // a run of skip.set holds no start
	leading *item  // if a match fails within a run of this item, it fails in all the rest of the run
}

// Anchored reports whether the pattern starts with '^'.
func (p *Pattern) Anchored() bool { return p.anchored }

// Captures returns the number of captures in the pattern.
func (p *Pattern) Captures() int { return p.captures }

// IsPlain reports whether string.find takes src as plain text. Such text may still
// be a malformed pattern, as ")" is.
func IsPlain(src string) bool {
	for i := range len(src) {
		switch src[i] {
		case '^', '$', '*', '+', '?', '.', '(', '[', '%', '-':
			return false
		}
	}
	return true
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
	p := &Pattern{}
	src, p.anchored = strings.CutPrefix(src, "^")
	c := compiler{Pattern: p}
	p.items = make([]item, 0, mostItems(src))
	for src != "" && p.fault == nil {
		src = src[c.item(src):]
	}
	c.endLiteral()
	p.analyze(c.nesting >= maxDepth)
	return p
}

// mostItems bounds the items of src: plain bytes join up, and every other item has a special byte.
func mostItems(src string) int {
	special := 0
	for i := range len(src) {
		if src[i] == ')' || !IsPlain(src[i:i+1]) {
			special++
		}
	}
	return min(len(src), 2*special+1)
}

type compiler struct {
	*Pattern
	literal []byte // plain bytes that are not in items yet
	open    []byte // captures that are not closed yet
	nesting int    // items that count towards maxDepth
}

func (c *compiler) endLiteral() {
	if len(c.literal) == 1 {
		c.items = append(c.items, item{op: opByte, a: c.literal[0], set: single(c.literal[0])})
	} else if len(c.literal) > 1 {
		c.items = append(c.items, item{op: opLiteral, text: string(c.literal), set: single(c.literal[0])})
	}
	c.literal = c.literal[:0]
}

func (c *compiler) emit(it item) {
	c.endLiteral()
	c.items = append(c.items, it)
}

func (c *compiler) fail(err error) int {
	c.emit(item{op: opFault})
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
			c.emit(item{op: opEnd})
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
	return 1 + c.repeat(single(src[0]), src[1:])
}

func (c *compiler) openCapture(position bool) int {
	if c.captures == MaxCaptures {
		return c.fail(errManyCaptures)
	}
	n := byte(c.captures)
	c.captures++
	c.nesting++
	c.emit(item{op: opOpen, a: n})
	if position {
		c.positions |= 1 << n
		return 2
	}
	c.unfinished |= 1 << n
	c.open = append(c.open, n)
	return 1
}

func (c *compiler) closeCapture() int {
	if len(c.open) == 0 {
		return c.fail(errStrayClose)
	}
	n := c.open[len(c.open)-1]
	c.open = c.open[:len(c.open)-1]
	c.unfinished &^= 1 << n
	c.nesting++
	c.emit(item{op: opClose, a: n})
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
		c.emit(item{op: opBalance, a: src[2], b: src[3], set: single(src[2])})
		return 4
	case letter == 'f':
		if !strings.HasPrefix(src[2:], "[") {
			return c.fail(errFrontierSet)
		}
		s, n := bracket(src[2:])
		if n == 0 {
			return c.fail(errOpenSet)
		}
		c.emit(item{op: opFrontier, set: s})
		return 2 + n
	case '0' <= letter && letter <= '9':
		n := int(letter - '0')
		if n == 0 || n > c.captures || c.unfinished&(1<<(n-1)) != 0 {
			return c.fail(fmt.Errorf("invalid capture index %%%d", n))
		}
		if c.positions&(1<<(n-1)) != 0 {
			c.emit(item{op: opSet}) // a position equals no text, and the empty set matches none
		} else {
			c.emit(item{op: opBackref, a: byte(n - 1)})
		}
		return 2
	}
	return 2 + c.repeat(escaped(src[1]), src[2:])
}

// repeat compiles s with the quantifier that rest may start with, and returns that one's length.
func (c *compiler) repeat(s set, rest string) int {
	it := item{op: opSet, set: s}
	if rest != "" {
		switch rest[0] {
		case '?':
			it.op = opOptional
		case '*':
			it.op = opGreedy
		case '+':
			it.op, it.min = opGreedy, 1
		case '-':
			it.op = opLazy
		}
	}
	if it.op != opSet {
		it.chooseScan()
		c.nesting++
		c.emit(it)
		return 1
	}
	if b, ok := s.only(); ok {
		c.literal = append(c.literal, b)
	} else {
		c.emit(it)
	}
	return 0
}

func (it *item) chooseScan() {
	if it.set == anyByte {
		it.scan = scanAll
	} else if b, ok := it.set.not().only(); ok {
		it.scan, it.a = scanAllBut, b
	}
}
