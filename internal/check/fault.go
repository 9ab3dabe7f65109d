package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// A Fault is what is wrong at one place of a chunk.
type Fault struct {
	Pos     syntax.Pos
	Message string
}

// maxFaults bounds the work of a check, as each fault may search for a suggestion.
const maxFaults = 1000

// wouldReport notes that there is a fault here, and reports whether it is worth a message.
func (c *checker) wouldReport() bool {
	c.suspicious = c.suspicious || c.muted == 0
	return c.muted == 0 && c.reporting && len(c.faults)-c.guardFaults <= maxFaults
}

func (c *checker) faultf(pos syntax.Pos, format string, args ...any) {
	if c.wouldReport() {
		c.faults = append(c.faults, Fault{pos, fmt.Sprintf(format, args...)})
	}
}

// keptFaults returns the faults that have not been withdrawn.
func (c *checker) keptFaults() []Fault {
	faults := slices.DeleteFunc(c.faults, func(f Fault) bool { return f.Message == "" })
	if len(faults) > maxFaults {
		faults = faults[:maxFaults+1]
		faults[maxFaults].Message = "too many faults; the rest are not listed"
	}
	return faults
}

// Join returns an error that joins an *api.Error for each fault of src, in the order of
// the source, or nil if there are none.
func Join(src bytecode.Source, faults []Fault) error {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Pos, b.Pos) })
	var errs []error
	lines := lineScanner{text: src.Text, line: 1}
	for _, f := range slices.Compact(faults) {
		lines.advance(func() bool { return lines.at < int(f.Pos) })
		errs = append(errs, withExcerpt(src.Text, int(f.Pos), &lang.Error{
			Source: bytecode.ShortSource(src.Name), Line: lines.line, Column: int(f.Pos) - lines.start + 1, Message: f.Message,
		}))
	}
	return errors.Join(errs...)
}

// SyntaxError returns e, a fault in text, in the form that Join gives.
func SyntaxError(text string, e *lang.Error) error {
	lines := lineScanner{text: text, line: 1}
	lines.advance(func() bool { return lines.line < e.Line })
	return errors.Join(withExcerpt(text, min(lines.start+e.Column-1, len(text)), e))
}

// A lineScanner counts lines as the lexer does.
type lineScanner struct {
	text            string
	at, line, start int
}

func (l *lineScanner) advance(more func() bool) {
	for l.at < len(l.text) && more() {
		c := l.text[l.at]
		if l.at++; c != '\n' && c != '\r' {
			continue
		}
		if l.at < len(l.text) && l.text[l.at] == '\n'+'\r'-c {
			l.at++
		}
		l.line, l.start = l.line+1, l.at
	}
}

// An excerpt has at most this many bytes on each side of its caret.
const reach = 80

// withExcerpt returns e with the text around pos, and a caret under that.
func withExcerpt(text string, pos int, e *lang.Error) error {
	before, after := text[max(pos-reach, 0):pos], text[pos:min(pos+reach, len(text))]
	if i := strings.LastIndexAny(before, "\r\n"); i >= 0 {
		before = before[i+1:]
	} else if e.Column-1 > len(before) {
		for before != "" && !utf8.RuneStart(before[0]) {
			before = before[1:]
		}
		before = "..." + before
	}
	if i := strings.IndexAny(after, "\r\n"); i >= 0 {
		after = after[:i]
	} else if end := pos + len(after); end < len(text) && text[end] != '\r' && text[end] != '\n' {
		for end > pos && !utf8.RuneStart(text[end]) {
			end--
		}
		after = text[pos:end] + "..."
	}
	before, after = strings.Map(printable, before), strings.Map(printable, after)
	var indent strings.Builder
	for _, r := range before {
		if r == '\t' { // however wide a tab is, it is as wide on both lines
			indent.WriteByte('\t')
		} else {
			indent.WriteString("  "[:width(r)])
		}
	}
	message := fmt.Sprintf("%s:%d:%d: %s\n  %s%s\n  %s^", e.Source, e.Line, e.Column, e.Message, before, after, &indent)
	return &api.Error{Message: message, Source: e.Source, Line: e.Line, Cause: e}
}

// printable keeps a script's text from steering the terminal that shows it.
func printable(r rune) rune {
	if r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
		return utf8.RuneError
	}
	return r
}

// width returns how many cells a terminal gives r. It knows the common cases.
func width(r rune) int {
	switch {
	case r < 0x300:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case 0xff61 <= r && r <= 0xffdf: // halfwidth forms
		return 1
	case unicode.In(r, unicode.Han, unicode.Hangul), 0x3000 <= r && r <= 0x33ff, 0xff01 <= r && r <= 0xff60, 0x1f300 <= r && r <= 0x1faff:
		return 2
	}
	return 1
}

// skipSpace returns the offset of the first byte from pos on that is no white space.
func skipSpace(text string, pos int) int {
	for pos < len(text) && (text[pos] == ' ' || '\t' <= text[pos] && text[pos] <= '\r') {
		pos++
	}
	return pos
}
