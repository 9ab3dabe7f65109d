package lang

import (
	"fmt"
	"sync"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// maxNesting bounds the parser's recursion, and with it the compiler's.
const maxNesting = 200

// A parser builds a tree by recursive descent. It resolves names as it goes, so
// that it meets faults of all kinds in the order of the source.
type parser struct {
	lexer
	nesting int
	arena   syntax.Arena
	done    func(*syntax.Arena, *syntax.Function) // or nil
	spans   syntax.Spans                          // or nil
	whole   bool                                  // no function is freed

	fn       *function
	main     function
	globals  globalScope
	bindings []binding
	buckets  [256]int32 // by nameHash: the innermost binding's index, plus one
}

// parsers has those that are free. Most of what a small chunk would allocate is in them.
var parsers = sync.Pool{New: func() any { return new(parser) }}

// recycle frees p, whose tree is no longer in use.
func (p *parser) recycle() {
	p.unbind(0)
	for f := &p.main; f != nil && f.tree != nil; f = f.inner {
		*f = function{inner: f.inner, captures: f.captures}
	}
	p.arena.Clear()
	p.globals = globalScope{}
	p.lexer, p.nesting, p.done, p.fn = lexer{}, 0, nil, nil
	parsers.Put(p)
}

// About how much memory the parser takes, outside its Arena, until the enclosing
// function ends.
const upvalueBytes, labelBytes, constantBytes = 32, 160, 80

func (p *parser) accept(t token) bool {
	if p.token != t {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(t token) {
	if p.token != t {
		p.failNear(p.spell(t) + " expected")
	}
	p.next()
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
		p.failNesting()
	}
}

func (p *parser) failNesting() {
	if p.is51() {
		p.fail("chunk has too many syntax levels")
	}
	p.fail(fmt.Sprintf("C stack overflow (more than %d syntax levels)", maxNesting))
}

func (p *parser) chunk(src bytecode.Source) {
	env := p.arena.NewVariable(p.envName(), 0)
	p.bind(env)
	tree := p.openFunction(0)
	tree.IsVararg = len(src.Params) == 0
	tree.Upvalues = append(tree.Upvalues, syntax.Capture{Var: env, InParent: true})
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
			if e.Func.IsVararg = true; p.is55() {
				p.declareVarArgs()
			}
		default:
			p.failNear("<name> or '...' expected")
		}
	}
	if e.Func.Params = p.bindAll(params); e.Func.VarArgs != nil {
		p.bind(e.Func.VarArgs)
	}
	p.checkLocals()
	p.expect(')')
	if p.is51() {
		e.Func.Body = p.body51()
	} else {
		e.Func.Body = p.statements()
	}
	e.Func.EndLine = p.line
	p.expectClosing(tokEnd, tokFunction, line)
	p.closeFunction()
	return p.use(e)
}
