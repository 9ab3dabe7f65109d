// Package rule has what sets a rule apart from another chunk: its form, its helpers, and
// its explanation.
//
// A rule compiles to a main function whose one parameter is the input. So it needs no
// set-up, and can run in any State of a Pool that all the rules of a set share.
package rule

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// A Rule is a compiled rule. It is immutable, and belongs to no Engine.
type Rule struct {
	// Source gives the tree of Main to whoever parses it.
	Source bytecode.Source
	Main   *bytecode.Proto
	// Patterns has the constant patterns of its calls of matches.
	Patterns Patterns
}

// A Set is what the rules of one input have in common.
type Set struct {
	version bytecode.Version
	params  []string
	// replaced has the helpers whose names the host has given to globals of its own.
	replaced [NumHelpers]bool
}

// NewSet returns the Set whose rules call their input by the given name.
func NewSet(version bytecode.Version, input string, globals []string) (*Set, error) {
	if !isName(input, version) {
		return nil, fmt.Errorf("name of the input is %q, want a Lua name such as \"req\"", input)
	} else if slices.Contains(globals, input) {
		return nil, fmt.Errorf("name of the input is %q, which Config.Globals has too", input)
	}
	set := &Set{version: version, params: []string{input}}
	for h := range NumHelpers {
		set.replaced[h] = slices.Contains(globals, h.String())
	}
	return set, nil
}

func isName(text string, version bytecode.Version) bool {
	const letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return strings.Trim(text, letters) == "" && text != "_ENV" &&
		lang.Parse(bytecode.Source{Text: "local " + text, Version: version}, nil) == nil // that refuses keywords and digits
}

// A Fault is what is wrong at one place of a rule whose syntax is valid.
type Fault struct {
	Pos     syntax.Pos
	Message string
}

// Compile compiles an expression or a block. The error is a *lang.Error. A rule with faults
// must not run.
func (set *Set) Compile(name, text string) (*Rule, []Fault, error) {
	src := bytecode.File(name, nil)
	src.Version = set.version
	// Packing would only hide the tree from the search for constants.
	src.Text, src.Params, src.Expression, src.Window = Text(text), set.params, true, math.MaxInt
	main, err := compile.Chunk(src)
	if err != nil {
		asExpression := err
		src.Expression = false
		if main, err = compile.Chunk(src); err != nil {
			lang.Hint(src, err, bytecode.Remedy55)
			src.Expression = true
			lang.Hint(src, asExpression, bytecode.Remedy55)
			return nil, nil, withAdvice(src.Text, likelier(asExpression, err))
		}
	}
	r := &Rule{Source: src, Main: main}
	faults := set.buildConstants(r)
	if !slices.ContainsFunc(main.Code, givesResult) {
		faults = append(faults, Fault{Message: "rule has no result (write one expression, or a block that returns; to compare, write '==')"})
	}
	return r, faults, nil
}

// Text returns a rule without a byte order mark, or a first line that starts with "#!". Any
// other '#' is the length operator, with which an expression may start.
func Text(text string) string {
	if text = strings.TrimPrefix(text, "\xef\xbb\xbf"); strings.HasPrefix(text, "#!") {
		return bytecode.Source{Text: text}.AsFile().Text
	}
	return text
}

// likelier returns the error of the form that the author meant, which is taken to be the one
// that the parser could follow further.
func likelier(asExpression, asBlock error) *lang.Error {
	e, _ := errors.AsType[*lang.Error](asExpression)
	b, _ := errors.AsType[*lang.Error](asBlock)
	if e.Line > b.Line || e.Line == b.Line && e.Column >= b.Column {
		return e
	}
	return b
}

// foreignSyntax has what authors bring from other languages of rules, and what to write for it.
var foreignSyntax = [...]struct{ text, advice string }{
	{"!=", "'~='"}, {"&&", "'and'"}, {"||", "'or'"}, {"!", "'not'"}, {"===", "'=='"}, {"in ", "contains(list, x)"},
	{"?", "'a and b or c'"}, {"\u201c", "straight quotes"}, {"\u2018", "straight quotes"},
}

// withAdvice adds to e what to write, if the place in text that it is at has such syntax.
func withAdvice(text string, e *lang.Error) error {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\n\r", "\n", "\r", "\n").Replace(text), "\n")
	if e.Line < 1 || e.Line > len(lines) {
		return e
	}
	line := lines[e.Line-1]
	for _, f := range foreignSyntax {
		// The start of it may be an operator of Lua's, which the parser has passed.
		for at := max(e.Column-len(f.text), 0); at < min(e.Column, len(line)); at++ {
			if strings.HasPrefix(line[at:], f.text) && (at == e.Column-1 || f.text[0] == f.text[len(f.text)-1]) {
				e.Message += " (write " + f.advice + ")"
				return e
			}
		}
	}
	return e
}

// givesResult reports whether in returns a value.
func givesResult(in bytecode.Instr) bool {
	return in.Op == bytecode.TailCall || in.Op == bytecode.Return && (in.B > 0 || in.D&bytecode.OpenArgs != 0)
}

// Locate returns the line and the column of pos, as the lexer counts them.
func Locate(text string, pos syntax.Pos) (line, column int) {
	line, start := 1, 0
	for i := 0; i < int(pos); i++ {
		if c := text[i]; c == '\n' || c == '\r' {
			if i+1 < len(text) && text[i+1] == '\n'+'\r'-c {
				i++
			}
			line, start = line+1, i+1
		}
	}
	return line, int(pos) - start + 1
}
