package lang

import (
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
)

// A lexer splits a source into tokens. It reports a fault by panicking with an
// *Error. A copy of a lexer reads on independently.
type lexer struct {
	name, src string
	pos       int   // of the next byte
	line      int32 // of pos
	version   bytecode.Version

	token  token
	start  int           // of token
	text   string        // the value of a name or a string
	number number.Number // the value of a numeral

	lastLine int32 // of the token before
	lastEnd  int   // of that token

	scratch []byte // for decoding a string
}

func newLexer(src bytecode.Source) lexer {
	return lexer{name: src.Name, src: src.Text, line: 1, version: src.Version}
}

func (l *lexer) at(i int) int {
	if i < len(l.src) {
		return int(l.src[i])
	}
	return endOfText
}

// newline passes one line end: LF, CR, or the two in either order.
func (l *lexer) newline() {
	l.pos++
	if c := l.at(l.pos); isNewline(c) && c != int(l.src[l.pos-1]) {
		l.pos++
	}
	l.line++
}

// next reads the next token.
func (l *lexer) next() {
	l.lastLine, l.lastEnd = l.line, l.pos
	src, pos := l.src, l.pos
	if pos < len(src) && src[pos] == ' ' {
		pos++
	}
	for ; pos < len(src); pos = l.pos {
		l.start, l.pos = pos, pos
		switch c := src[pos]; classes[c] {
		case letter:
			head := eightBytes(src, pos)
			n := wordBytes(head)
			for more := n; more == 8; n += more {
				more = wordBytes(eightBytes(src, pos+n))
			}
			head &= 1<<(8*uint(n)) - 1
			l.pos, l.token, l.text = pos+n, tokName, src[pos:pos+n]
			if k := &keywords[keywordSlot(head)]; k.head == head && n <= 8 && (k.token != tokGoto || !l.is51()) {
				l.token = k.token
			}
		case single:
			l.pos, l.token = pos+1, token(c)
		case lineEnd:
			if l.newline(); l.pos == len(src) || classes[src[l.pos]] != blank {
				continue
			}
			fallthrough
		case blank:
			l.pos = skipRepeats(src, l.pos)
			continue
		case digit:
			l.numeral()
		case dot:
			if isDigit(l.at(pos + 1)) {
				l.numeral()
			} else {
				l.symbol(int(c))
			}
		case dash:
			if l.at(pos+1) == '-' {
				l.comment()
				continue
			}
			l.pos, l.token = pos+1, '-'
		case quote:
			l.shortString()
		case bracket:
			l.bracket()
		case operator:
			l.symbol(int(c))
		}
		return
	}
	l.start, l.pos, l.token = pos, pos, tokEOF
}

func (l *lexer) symbol(c int) {
	l.pos++
	if l.is51() && (c == '/' || c == '<' || c == '>') && l.at(l.pos) == c {
		l.token = token(c)
		return
	}
	switch c<<8 | l.at(l.pos) {
	case '/'<<8 | '/':
		l.token = tokIDiv
	case '='<<8 | '=':
		l.token = tokEq
	case '>'<<8 | '=':
		l.token = tokGe
	case '<'<<8 | '=':
		l.token = tokLe
	case '~'<<8 | '=':
		l.token = tokNe
	case '<'<<8 | '<':
		l.token = tokShl
	case '>'<<8 | '>':
		l.token = tokShr
	case ':'<<8 | ':':
		l.token = tokColons
	case '.'<<8 | '.':
		l.token = tokConcat
		if l.at(l.pos+1) == '.' {
			l.token = tokDots
			l.pos++
		}
	default:
		l.token = token(c)
		return
	}
	l.pos++
}

// numeral takes all that could belong to a number, so that "3..2" and "1x" are
// errors and not two tokens.
func (l *lexer) numeral() {
	const exactDigits = 15 // even as a float
	n, end := int64(0), l.pos
	for ; isDigit(l.at(end)); end++ {
		n = n*10 + int64(l.src[end]-'0')
	}
	if c := l.at(end); end-l.pos <= exactDigits && c != '.' && !isLetter(c) {
		l.pos, l.token, l.number = end, tokNumber, number.Number{Int: n}
		return
	}

	if l.is51() {
		l.numeral51()
		return
	} else if l.src[l.pos] == '.' {
		l.pos++
	}
	marker := int('e')
	if l.src[l.pos] == '0' && l.at(l.pos+1)|0x20 == 'x' {
		marker = 'p'
		l.pos += 2
	}
	for c := l.at(l.pos); c|0x20 == marker || c == '.' || hexValue(c) >= 0; c = l.at(l.pos) {
		l.pos++
		if sign := l.at(l.pos); c|0x20 == marker && (sign == '+' || sign == '-') {
			l.pos++
		}
	}
	if isLetter(l.at(l.pos)) {
		l.pos++
	}
	var ok bool
	if l.number, ok = number.Parse(l.src[l.start:l.pos]); !ok {
		l.failIn("malformed number", l.src[l.start:l.pos])
	}
	l.token = tokNumber
}

func (l *lexer) comment() {
	l.pos += 2
	if l.at(l.pos) == '[' {
		if level := l.equalSigns(l.pos + 1); l.at(l.pos+1+level) == '[' {
			l.longText(level, "comment")
			return
		}
	}
	for ; ; l.pos++ {
		if l.pos = skipPlain(l.src, l.pos, 0, 0); l.pos == len(l.src) || isNewline(int(l.src[l.pos])) {
			return
		}
	}
}

// equalSigns counts the '=' that start at i.
func (l *lexer) equalSigns(i int) (n int) {
	for l.at(i+n) == '=' {
		n++
	}
	return n
}

// bracket reads '[' or a long string.
func (l *lexer) bracket() {
	switch level := l.equalSigns(l.pos + 1); {
	case l.at(l.pos+1+level) == '[':
		l.token, l.text = tokString, l.longText(level, "string")
		if strings.IndexByte(l.text, '\r') >= 0 {
			l.text = lineEnds.Replace(l.text)
		}
	case level == 0:
		l.token = '['
		l.pos++
	default:
		l.failIn("invalid long string delimiter", l.src[l.pos:l.pos+1+level])
	}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n")

// longText passes a pair of long brackets, and returns what stands between them
// without a leading line end.
func (l *lexer) longText(level int, what string) string {
	firstLine := l.line
	l.pos += level + 2
	if isNewline(l.at(l.pos)) {
		l.newline()
	}
	for start, line := l.pos, l.line; ; {
		l.pos = skipPlain(l.src, l.pos, ']', 0)
		switch c := l.at(l.pos); {
		case c == ']' && l.equalSigns(l.pos+1) == level && l.at(l.pos+1+level) == ']':
			if l.is51() && level == 0 {
				l.checkNesting51(start, line)
			}
			text := l.src[start:l.pos]
			l.pos += level + 2
			return text
		case isNewline(c):
			l.newline()
		case c == endOfText:
			if l.token = tokEOF; l.is51() {
				l.failNear("unfinished long " + what)
			}
			l.failNear(fmt.Sprintf("unfinished long %s (starting at line %d)", what, firstLine))
		default:
			l.pos++
		}
	}
}

func (l *lexer) shortString() {
	closing := l.src[l.pos]
	// The string so far, with its opening quote, is decoded plus src[plain:pos].
	decoded := l.scratch[:0]
	plain := l.pos
	for l.pos++; ; {
		l.pos = skipPlain(l.src, l.pos, closing, '\\')
		switch c := l.at(l.pos); {
		case c == int(closing):
			l.token, l.text = tokString, l.src[l.start+1:l.pos]
			if len(decoded) > 0 {
				l.scratch = append(decoded, l.src[plain:l.pos]...)
				l.text = string(l.scratch[1:])
			}
			l.pos++
			return
		case c == '\\':
			decoded = l.escape(append(decoded, l.src[plain:l.pos]...))
			plain = l.pos
		case isNewline(c):
			l.failIn("unfinished string", string(decoded)+l.src[plain:l.pos])
		case c == endOfText:
			l.token = tokEOF
			l.failNear("unfinished string")
		default:
			l.pos++
		}
	}
}

// escape passes the escape sequence at pos, and appends its value to decoded.
func (l *lexer) escape(decoded []byte) []byte {
	if l.is51() {
		return l.escape51(decoded)
	}
	start := l.pos
	require := func(ok bool, message string) {
		if !ok {
			l.failIn(message, string(decoded)+l.src[start:min(l.pos+1, len(l.src))])
		}
	}
	nextHex := func() int {
		l.pos++
		n := hexValue(l.at(l.pos))
		require(n >= 0, "hexadecimal digit expected")
		return n
	}
	l.pos++
	switch c := l.at(l.pos); {
	case c == endOfText:
		return decoded
	case isNewline(c):
		l.newline()
		return append(decoded, '\n')
	case c == 'z':
		for l.pos++; isSpace(l.at(l.pos)); {
			if isNewline(l.at(l.pos)) {
				l.newline()
			} else {
				l.pos++
			}
		}
		return decoded
	case isDigit(c):
		n := 0
		for ; l.pos <= start+3 && isDigit(l.at(l.pos)); l.pos++ {
			n = n*10 + l.at(l.pos) - '0'
		}
		require(n <= 255, "decimal escape too large")
		return append(decoded, byte(n))
	case c == 'x':
		decoded = append(decoded, byte(nextHex()<<4|nextHex()))
	case c == 'u':
		l.pos++
		require(l.at(l.pos) == '{', "missing '{'")
		n := nextHex()
		for l.pos++; hexValue(l.at(l.pos)) >= 0; l.pos++ {
			require(n < 1<<27, "UTF-8 value too large")
			n = n<<4 | hexValue(l.at(l.pos))
		}
		require(l.at(l.pos) == '}', "missing '}'")
		decoded = appendUTF8(decoded, n)
	default:
		i := strings.IndexByte(`abfnrtv\"'`, byte(c))
		require(i >= 0, "invalid escape sequence")
		decoded = append(decoded, "\a\b\f\n\r\t\v\\\"'"[i])
	}
	l.pos++
	return decoded
}

// appendUTF8 encodes any 31-bit value, which package utf8 refuses to.
func appendUTF8(dst []byte, n int) []byte {
	if n < 0x80 {
		return append(dst, byte(n))
	}
	trailing := 1
	for n>>(5*trailing+6) != 0 {
		trailing++
	}
	dst = append(dst, byte(0xff<<(7-trailing)|n>>(6*trailing)))
	for trailing--; trailing >= 0; trailing-- {
		dst = append(dst, byte(0x80|n>>(6*trailing)&0x3f))
	}
	return dst
}

// errorHere returns an error at the current token, or at its end if it spans lines.
func (l *lexer) errorHere(message string) *Error {
	lineStart := strings.LastIndexAny(l.src[:l.pos], "\r\n") + 1
	at := l.start
	if at < lineStart {
		at = l.pos
	}
	return &Error{Source: l.shortSource(), Line: int(l.line), Column: at - lineStart + 1, Message: message}
}

// errorNear returns an error that quotes the current token.
func (l *lexer) errorNear(message string) *Error {
	switch l.token {
	case 0: // reference Lua takes a NUL byte for no token at all
	case tokName, tokNumber:
		message += near(l.src[l.start:l.pos])
	case tokString:
		delimiter := 1
		if l.src[l.start] == '[' {
			delimiter = l.equalSigns(l.start+1) + 2
		}
		message += near(l.src[l.start:l.start+delimiter] + l.text + l.src[l.pos-delimiter:l.pos])
	default:
		message += " near " + l.spell(l.token)
	}
	err := l.errorHere(message)
	err.Incomplete = l.token == tokEOF
	return err
}

func near(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return " near '" + text + "'"
}

func (l *lexer) fail(message string)     { panic(l.errorHere(message)) }
func (l *lexer) failNear(message string) { panic(l.errorNear(message)) }

// failIn reports a fault inside a token, of which text has been read.
func (l *lexer) failIn(message, text string) { l.fail(message + near(text)) }
