package lang

import "fmt"

// A token is a kind of word. One below 256 is that byte standing alone.
type token uint16

const (
	tokAnd token = 256 + iota
	tokBreak
	tokDo
	tokElse
	tokElseif
	tokEnd
	tokFalse
	tokFor
	tokFunction
	tokGoto
	tokIf
	tokIn
	tokLocal
	tokNil
	tokNot
	tokOr
	tokRepeat
	tokReturn
	tokThen
	tokTrue
	tokUntil
	tokWhile
	tokIDiv
	tokConcat
	tokDots
	tokEq
	tokGe
	tokLe
	tokNe
	tokShl
	tokShr
	tokColons
	tokEOF
	tokNumber
	tokName
	tokString
	numTokens
)

var spellings = [numTokens - tokAnd]string{
	"and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if",
	"in", "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
	"//", "..", "...", "==", ">=", "<=", "~=", "<<", ">>", "::",
	"<eof>", "<number>", "<name>", "<string>",
}

// String returns t as messages show it.
func (t token) String() string {
	switch {
	case t >= tokEOF:
		return spellings[t-tokAnd]
	case t >= tokAnd:
		return "'" + spellings[t-tokAnd] + "'"
	case ' ' <= t && t <= '~':
		return "'" + string(rune(t)) + "'"
	}
	return fmt.Sprintf(`'<\%d>'`, int(t))
}

// keywordSlot is a hash of the eight bytes that start a word, padded with zeros. It differs
// for all reserved words.
func keywordSlot(head uint64) uint64 { return head * 0xd037cdff7c240d49 >> 58 }

type keyword struct {
	head  uint64
	token token
}

var keywords = func() (bySlot [64]keyword) {
	for t := tokAnd; t <= tokWhile; t++ {
		head := eightBytes(spellings[t-tokAnd], 0)
		bySlot[keywordSlot(head)] = keyword{head, t}
	}
	return bySlot
}()

// A class is what a byte may start.
type class uint8

const (
	single   class = iota // a token that is that byte
	operator              // a token of one byte or more
	blank                 // white space within a line
	lineEnd
	letter
	digit
	dot
	dash
	quote
	bracket
)

var classes = func() (of [256]class) {
	for c := range of {
		switch {
		case isNewline(c):
			of[c] = lineEnd
		case isSpace(c):
			of[c] = blank
		case isLetter(c):
			of[c] = letter
		case isDigit(c):
			of[c] = digit
		}
	}
	for _, c := range "/=<>~:" {
		of[c] = operator
	}
	of['.'], of['-'], of['"'], of['\''], of['['] = dot, dash, quote, quote, bracket
	return of
}()

// endOfText is what the lexer reads past the last byte.
const endOfText = -1

func isDigit(c int) bool   { return '0' <= c && c <= '9' }
func isLetter(c int) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
func isNewline(c int) bool { return c == '\n' || c == '\r' }
func isSpace(c int) bool   { return c == ' ' || '\t' <= c && c <= '\r' }

// hexValue returns the value of a hexadecimal digit, or -1.
func hexValue(c int) int {
	switch {
	case isDigit(c):
		return c - '0'
	case 'a' <= c|0x20 && c|0x20 <= 'f':
		return c | 0x20 - 'a' + 10
	}
	return -1
}
