package lang

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// maxNesting bounds the parser's recursion, and with it the compiler's.
const maxNesting = 200

// A parser builds a tree by recursive descent. It resolves names as it goes, so
// that it meets faults of all kinds in the order of the source.
type parser struct {
	lexer
	lastLine int32 // of the token before the current one
	lastEnd  int   // of that token
	nesting  int
	meter    func(bytes int)
	arena    *syntax.Arena
	done     func(*syntax.Arena, *syntax.Function) // or nil
	spans    syntax.Spans                          // or nil
	whole    bool                                  // no function is freed

	fn       *function
	bindings []binding
	buckets  [256]int32 // by nameHash: the innermost binding's index, plus one
}

func newParser(src bytecode.Source, done func(*syntax.Arena, *syntax.Function)) *parser {
	p := &parser{lexer: newLexer(src), meter: src.Meter, done: done}
	if p.meter == nil {
		p.meter = func(int) {}
	}
	p.arena = syntax.NewArena(src.Text, p.meter)
	if src.Window > 0 {
		p.arena.Window = src.Window
	}
	return p
}

// About how much memory the parser takes, outside its Arena, until the enclosing
// function ends.
const functionBytes, upvalueBytes, labelBytes, constantBytes = 112, 32, 160, 80

func (p *parser) next() {
	p.lastLine, p.lastEnd = p.line, p.pos
	p.scan()
}

func (p *parser) accept(t token) bool {
	if p.token != t {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(t token) {
	if !p.accept(t) {
		p.failNear(t.String() + " expected")
	}
}

// expectClosing takes the token that matches an opening one on the given line.
func (p *parser) expectClosing(closing, opening token, line int32) {
	if p.token != closing && line != p.line {
		p.failNear(fmt.Sprintf("%s expected (to close %s at line %d)", closing, opening, line))
	}
	p.expect(closing)
}

func (p *parser) expectName() string {
	name := p.text
	p.expect(tokName)
	return name
}

func (p *parser) nest() {
	if p.nesting++; p.nesting > maxNesting {
		p.fail(fmt.Sprintf("C stack overflow (more than %d syntax levels)", maxNesting))
	}
}

func (p *parser) chunk(src bytecode.Source) {
	env := p.arena.NewVariable()
	env.Name = envName
	p.bind(env)
	tree := p.openFunction(0)
	tree.IsVararg = len(src.Params) == 0
	tree.Upvalues = []syntax.Capture{{Var: env, InParent: true}}
	var params variableList
	for _, name := range src.Params {
		p.declare(&params, name)
	}
	tree.Params = p.bindAll(params)
	if p.next(); src.Expression {
		tree.Body = p.returnedExpr()
	} else {
		tree.Body = p.statements()
	}
	tree.EndLine = p.lastLine
	if p.token != tokEOF {
		p.expect(tokEOF)
	}
	p.closeFunction()
}

// returnedExpr parses an expression as a block that returns it.
func (p *parser) returnedExpr() syntax.Block {
	var list stmtList
	s := p.add(&list, syntax.Return)
	s.Values = p.expr()
	s.Line = p.lastLine
	p.accept(';')
	return syntax.Block{First: s, EndLine: p.lastLine}
}

// functionBody parses from the parameter list to "end".
func (p *parser) functionBody(line int32, isMethod bool) *syntax.Expr {
	e := p.newExpr(syntax.Closure)
	e.Func = p.openFunction(line)
	p.expect('(')
	var params variableList
	if isMethod {
		p.declare(&params, "self")
	}
	for more := p.token != ')'; more; more = !e.Func.IsVararg && p.accept(',') {
		switch {
		case p.token == tokName:
			p.declare(&params, p.expectName())
		case p.accept(tokDots):
			e.Func.IsVararg = true
		default:
			p.failNear("<name> or '...' expected")
		}
	}
	e.Func.Params = p.bindAll(params)
	p.expect(')')
	e.Func.Body = p.statements()
	e.Func.EndLine = p.line
	p.expectClosing(tokEnd, tokFunction, line)
	p.closeFunction()
	return p.use(e)
}
