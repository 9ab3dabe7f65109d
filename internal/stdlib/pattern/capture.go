package pattern

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Capture is the text subject[Start:End], or if Position is set the Lua integer Start+1.
type Capture struct {
	Start, End int
	Position   bool
}

// Values returns how many values the last match gives to match, gmatch and a gsub function:
// one for each capture, or the whole match if there is none.
func (m *Matcher) Values() int { return max(m.pattern.captures, 1) }

// Capture returns value i of the last match, counting from 0 up to Values.
// It fails if the pattern never closes that capture.
func (m *Matcher) Capture(i int) (Capture, error) {
	p := m.pattern
	if p.captures == 0 {
		return Capture{Start: m.Start, End: m.End}, nil
	}
	if p.unfinished>>uint(i)&1 != 0 {
		return Capture{}, errUnfinished
	}
	c := &m.captures[i]
	if p.IsPosition(i) {
		return Capture{c.start, c.start, true}, nil
	}
	return Capture{Start: c.start, End: c.end}, nil
}

// ErrTooLong reports that a replacement would pass the caller's limit.
var ErrTooLong = errors.New("resulting string too large")

// AppendReplacement appends gsub's replacement string repl, with %0 to %9 taken from the last
// match in s. It returns ErrTooLong rather than let dst grow past limit bytes.
// Each piece counts as work, since a long repl may expand to nothing.
func (m *Matcher) AppendReplacement(dst []byte, s, repl string, limit int) ([]byte, error) {
	for repl != "" {
		var piece string
		switch {
		case repl[0] != '%':
			n := strings.IndexByte(repl, '%')
			if n < 0 {
				n = len(repl)
			}
			piece, repl = repl[:n], repl[n:]
		case len(repl) == 1:
			return dst, errBadReplacement
		default:
			var err error
			if piece, err = m.escapedPiece(s, repl[1]); err != nil {
				return dst, err
			}
			repl = repl[2:]
		}
		if len(piece) > limit-len(dst) {
			return dst, ErrTooLong
		}
		if !m.spend(1 + len(piece)) {
			return dst, m.err
		}
		dst = append(dst, piece...)
	}
	return dst, nil
}

func (m *Matcher) escapedPiece(s string, c byte) (string, error) {
	switch {
	case c == '%':
		return "%", nil
	case c == '0':
		return s[m.Start:m.End], nil
	case c < '1' || c > '9':
		return "", errBadReplacement
	case int(c-'0') > m.Values():
		return "", fmt.Errorf("invalid capture index %%%c", c)
	}
	capture, err := m.Capture(int(c - '1'))
	if capture.Position {
		return strconv.Itoa(capture.Start + 1), nil
	}
	return s[capture.Start:capture.End], err
}
