package lang

import (
	"fmt"
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// This file has what Lua 5.5 adds: declarations of globals, and names for "...". As in a
// default build of reference Lua, "global" is no reserved word where it cannot start one.

func (l *lexer) is55() bool { return l.version == bytecode.Lua55 }

// anyName is the name of "global *".
const anyName = "*"

// A global is a declaration that is in scope. It only says what a name means, so there is no
// limit on their number, and they are found by a map and not among the bindings.
type global struct {
	name     string
	pos      syntax.Pos
	readOnly bool
	bindings int // how many there were, all of which it may shadow
	outer    int // what globalScope.byName had before
}

type globalScope struct {
	list   []global
	byName map[string]int // the innermost one's index, plus one
}

func (s *globalScope) find(name string) *global {
	if i := s.byName[name]; i != 0 {
		return &s.list[i-1]
	}
	return nil
}

// cut ends all but the first n declarations.
func (s *globalScope) cut(n int) {
	for _, g := range slices.Backward(s.list[n:]) {
		s.byName[g.name] = g.outer
	}
	s.list = s.list[:n]
}

func (p *parser) declareGlobal(g global) {
	const globalBytes = 160
	p.arena.Charge(globalBytes)
	s := &p.globals
	if s.byName == nil {
		s.byName = map[string]int{}
	}
	g.bindings, g.outer = len(p.bindings), s.byName[g.name]
	s.list = append(s.list, g)
	s.byName[g.name] = len(s.list)
}

// namedGlobal returns the declaration of name, if there is one that no local shadows.
func (p *parser) namedGlobal(name string) *global {
	if g := p.globals.find(name); g != nil && p.findBinding(name) < g.bindings {
		return g
	}
	return nil
}

// resolveDeclared is the work of variable in the scope of some declaration of globals.
func (p *parser) resolveDeclared(e *syntax.Expr, name string) {
	g := p.namedGlobal(name)
	if g == nil {
		if p.resolve(e, name) {
			return
		} else if g = p.globals.find(anyName); g == nil {
			p.failMeaning(fmt.Sprintf("variable '%s' not declared", name))
		}
	}
	if p.makeGlobal(e, name); g.readOnly {
		e.Bits = syntax.ReadOnly
	}
}

// failMeaning reports a fault that is not one of syntax. Lua 5.5 places it at the token just taken.
func (p *parser) failMeaning(message string) {
	if !p.is55() {
		p.fail(message)
	}
	last := p.lexer
	last.line, last.start, last.pos = p.lastLine, max(p.lastEnd-1, 0), p.lastEnd
	for isWord := func(c int) bool { return isLetter(c) || isDigit(c) }; last.start > 0 && isWord(p.at(last.start)) && isWord(p.at(last.start-1)); {
		last.start--
	}
	last.fail(message)
}

// atGlobal reports whether the name that starts a statement starts a declaration.
func (p *parser) atGlobal() bool {
	if p.text != "global" {
		return false
	}
	next := p.peek()
	return next == tokName || next == tokFunction || next == '<' || next == '*'
}

func (p *parser) globalStatement(list *stmtList, line int32) {
	if p.next(); p.accept(tokFunction) {
		p.globalFunction(p.add(list, syntax.Define), line)
		return
	}
	readOnly := p.globalAttribute(false)
	if pos := syntax.Pos(p.start); p.accept('*') {
		p.declareGlobal(global{name: anyName, pos: pos, readOnly: readOnly})
		return
	}
	var names []global
	for more := true; more; more = p.accept(',') {
		g := global{pos: syntax.Pos(p.start), name: p.expectName()}
		g.readOnly = p.globalAttribute(readOnly)
		p.arena.Charge(constantBytes)
		names = append(names, g)
	}
	if p.accept('=') {
		s, nesting := p.add(list, syntax.Define), p.nesting
		var targets itemList
		for _, g := range names {
			p.nest() // as for an assignment
			targets.add(p.globalTarget(g, p.line))
		}
		s.Targets = targets.first
		s.Values, _ = p.exprList(len(names))
		s.Line, p.nesting = p.lastLine, nesting
	}
	for _, g := range names {
		p.declareGlobal(g)
	}
}

func (p *parser) globalFunction(s *syntax.Stmt, line int32) {
	g := global{pos: syntax.Pos(p.start), name: p.expectName()}
	p.declareGlobal(g)
	s.Line, s.Targets = line, p.globalTarget(g, line)
	s.Values = p.functionBody(p.line, false)
}

// globalTarget returns the global for a Define, which checks it on the given line.
func (p *parser) globalTarget(g global, line int32) *syntax.Expr {
	e := p.arena.NewExpr(syntax.Field, g.pos, line)
	p.makeGlobal(e, g.name)
	e.Use, e.Left.Use = line, line
	return e
}

// globalAttribute parses any attribute, and reports whether the global is then read-only.
func (p *parser) globalAttribute(readOnly bool) bool {
	attribute := p.attribute(syntax.Plain)
	if attribute == syntax.Close {
		p.failMeaning("global variables cannot be to-be-closed")
	}
	return readOnly || attribute == syntax.Const
}

// declareVarArgs parses what may follow "..." in a list of parameters.
func (p *parser) declareVarArgs() {
	name := bytecode.UnnamedVarArgs
	if p.token == tokName {
		name = p.expectName()
	}
	v := p.declare(&variableList{}, name)
	v.Attribute, p.fn.tree.VarArgs = syntax.Const, v
}

// isVarArgs reports whether e is the bare name of the function's own vararg table.
func (p *parser) isVarArgs(e *syntax.Expr) bool {
	return e.Kind == syntax.Local && e.Var == p.fn.tree.VarArgs && !e.Enclosed
}

// checkLocals applies the limit on variables, which Lua 5.5 does as they come into scope.
func (p *parser) checkLocals() {
	if p.fn.locals > maxLocals {
		p.failLimit(p.fn, "local variables", maxLocals)
	} else if len(p.bindings) > math.MaxInt16 && p.is55() { // constants do not count as locals there
		p.failLimit(p.fn, "local variables", math.MaxInt16)
	}
}

// skippedBy returns the name of the first declaration of the current block that comes after pos, or "".
func (p *parser) skippedBy(pos syntax.Pos) (name string) {
	first, scope := syntax.Pos(math.MaxInt32), &p.fn.scope
	for _, b := range p.bindings[scope.bindings:] {
		if b.variable.Pos > pos {
			first, name = b.variable.Pos, b.variable.Name
			break
		}
	}
	globals := p.globals.list[scope.globals:]
	if i, _ := slices.BinarySearchFunc(globals, pos, func(g global, pos syntax.Pos) int { return int(g.pos - pos) }); i < len(globals) && globals[i].pos < first {
		return globals[i].name
	}
	return name
}

// Hint is for the engine. If err, the fault in src, comes of reading Lua 5.5 as 5.4, it adds
// to the message that this is so, and the remedy.
func Hint(src bytecode.Source, err error, remedy string) {
	fault, ok := err.(*Error)
	if !ok || src.Version != bytecode.Lua54 || Parse(src, nil) == nil {
		return
	}
	if src.Version = bytecode.Lua55; Parse(src, nil) == nil {
		fault.Message += " (this is valid Lua 5.5; " + remedy + ")"
	}
}
