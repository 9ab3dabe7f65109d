// Package lang checks the syntax of Lua source, and reports faults in the
// words of reference Lua.
//
// Hosts have [Check], [Version] and [Error]. The functions that are for the engine take
// internal types, and may change.
package lang

import (
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// An Error is a fault in the source of a chunk.
type Error struct {
	Source  string // the name of the chunk, as messages show it
	Line    int    // from 1
	Column  int    // in bytes, from 1
	Message string // such as "'=' expected near 'x'"

	// Incomplete says that the source ended too early, so more input may mend it.
	Incomplete bool
}

// Error returns the text that reference Lua gives, which has no column.
func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s", e.Source, e.Line, e.Message)
}

// Check returns the first fault in src, the contents of the file called name, as
// an [*Error]. It finds all that compiling does, except an expression that needs
// more registers than a function has. It takes name and text as Engine.Compile does,
// and is safe for concurrent use. The source is Lua 5.4; [Version.Check] takes the others.
func Check(name string, src []byte) error { return Lua54.Check(name, src) }

// Parse is for the engine. It gives the tree of each function to done, if that is not
// nil, as the function ends: inner ones first, and the chunk last. A tree lasts until done
// returns, and shares src's text. The error is an [*Error].
func Parse(src bytecode.Source, done func(*syntax.Arena, *syntax.Function)) error {
	p := parsers.Get().(*parser)
	p.done = done
	err := p.parse(src)
	p.recycle()
	return err
}

// ParseSpans is for the engine. It is [Parse] that also fills in spans.
func ParseSpans(src bytecode.Source, spans syntax.Spans, done func(*syntax.Arena, *syntax.Function)) error {
	return (&parser{spans: spans, done: done}).parse(src)
}

// ParseWhole is for the engine. It returns the tree of the chunk, in which every inner
// function still has its Params and its Body, so that a reader can go from the outside in.
// Those bodies are packed. The error is an [*Error].
func ParseWhole(src bytecode.Source) (arena *syntax.Arena, chunk *syntax.Function, err error) {
	p := &parser{whole: true, done: func(_ *syntax.Arena, f *syntax.Function) { chunk = f }}
	if err := p.parse(src); err != nil {
		return nil, nil, err
	}
	return &p.arena, chunk, nil
}

func (p *parser) parse(src bytecode.Source) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	p.lexer = newLexer(src)
	if p.arena.Start(src.Text, src.Meter); src.Window > 0 {
		p.arena.Window = src.Window
	}
	if isUTF16(src.Text) {
		p.fail("source is encoded in UTF-16 (save it as UTF-8)")
	}
	if len(src.Text) > bytecode.MaxSource {
		p.fail(fmt.Sprintf("source is too large (limit is %d MiB)", bytecode.MaxSource>>20))
	}
	p.chunk(src)
	return nil
}

// ErrorAt is for the engine. It returns an [*Error] near the token at pos of a chunk
// that Parse accepted.
func ErrorAt(src bytecode.Source, pos syntax.Pos, message string) error {
	l := newLexer(src)
	for l.next(); l.token != tokEOF && l.start < int(pos); {
		l.next()
	}
	return l.errorNear(message)
}

// isUTF16 reports whether text starts with UTF-16's byte order mark, or with two
// ASCII characters in that encoding. No valid chunk does either.
func isUTF16(text string) bool {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return true
	}
	return len(text) >= 4 &&
		(text[0] != 0 && text[1] == 0 && text[2] != 0 && text[3] == 0 ||
			text[0] == 0 && text[1] != 0 && text[2] == 0 && text[3] != 0)
}
