package lang

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

type stmtList struct{ first, last *syntax.Stmt }

func (p *parser) add(list *stmtList, kind syntax.StmtKind) *syntax.Stmt {
	s := p.arena.NewStmt(kind)
	if list.first == nil {
		list.first = s
	} else {
		list.last.Next = s
	}
	list.last = s
	return s
}

// packStmts packs list if its nodes, which are those after start, fill a window.
func (p *parser) packStmts(list *stmtList, start syntax.Mark) {
	if p.arena.Full(start) {
		list.first = p.arena.PackStmts(list.first, start)
		list.last = list.first
	}
}

func (p *parser) atBlockEnd() bool {
	return p.token == tokEnd || p.token == tokElse || p.token == tokElseif || p.token == tokUntil || p.token == tokEOF
}

// statements parses a block in the current scope.
func (p *parser) statements() syntax.Block {
	var list stmtList
	start := p.arena.Mark()
	for last := false; !last && !p.atBlockEnd(); {
		first := p.token
		if p.statement(&list); p.is51() {
			last = p.endsBlock51(first)
		} else {
			last = first == tokReturn
		}
		p.packStmts(&list, start)
	}
	return syntax.Block{First: list.first, EndLine: p.lastLine}
}

func (p *parser) block() syntax.Block {
	outer := p.openScope()
	b := p.statements()
	p.closeScope(outer)
	return b
}

func (p *parser) loopBody() syntax.Block {
	p.fn.loops++
	b := p.block()
	p.fn.loops--
	return b
}

// statement parses one statement, and adds to list what it amounts to.
func (p *parser) statement(list *stmtList) {
	p.nest()
	line, pos := p.line, syntax.Pos(p.start)
	switch {
	case p.is51() && p.statement51(list):
	case p.token == tokName && p.is55() && p.atGlobal():
		p.globalStatement(list, line)
	case p.token == tokName:
		p.exprStatement(p.add(list, syntax.Assign))
	case p.accept(tokLocal):
		if p.accept(tokFunction) {
			p.localFunction(p.add(list, syntax.LocalFunction))
		} else {
			p.declaration(list)
		}
	case p.token == tokIf:
		p.ifStatement(p.add(list, syntax.If), line)
	case p.accept(tokReturn):
		s := p.add(list, syntax.Return)
		if !p.atBlockEnd() && p.token != ';' {
			s.Values, _ = p.exprList(0)
		}
		s.Line = p.lastLine
		p.accept(';')
	case p.accept(tokFor):
		p.forStatement(p.add(list, syntax.NumericFor), line)
	case p.accept(tokFunction):
		p.functionStatement(p.add(list, syntax.Assign), line)
	case p.accept(tokWhile):
		s := p.add(list, syntax.While)
		s.Values = p.expr()
		p.expect(tokDo)
		s.Body = p.loopBody()
		p.expectClosing(tokEnd, tokWhile, line)
	case p.accept(tokDo):
		p.add(list, syntax.Do).Body = p.block()
		p.expectClosing(tokEnd, tokDo, line)
	case p.accept(tokRepeat):
		p.repeatStatement(p.add(list, syntax.Repeat), line)
	case p.token == tokBreak && p.fn.loops == 0 && p.is55():
		p.failNear("break outside loop")
	case p.accept(tokBreak):
		s := p.add(list, syntax.Break)
		s.Line = line
		if p.fn.loops == 0 && p.fn.strayBreak.line == 0 {
			p.fn.strayBreak = pendingGoto{pos: pos, line: line}
		}
	case p.accept(tokGoto):
		s := p.add(list, syntax.Goto)
		s.Line = p.line
		p.findLabel(s, p.expectName(), pos)
	case p.accept(tokColons):
		p.labelStatement(list, line)
	case p.accept(';'):
	default:
		p.exprStatement(p.add(list, syntax.Assign))
	}
	p.nesting--
}

func (p *parser) exprStatement(s *syntax.Stmt) {
	e := p.suffixedExpr()
	isAssignment := p.token == '=' || p.token == ','
	if p.is51() {
		isAssignment = !e.IsCall() || e.Enclosed
	}
	if !isAssignment {
		if !e.IsCall() || e.Enclosed {
			p.failNear("syntax error")
		}
		s.Kind, s.Values = syntax.CallStmt, e
		return
	}
	nesting := p.nesting
	s.Targets = e
	for p.markAssigned(e); p.accept(','); p.markAssigned(e) {
		e.Next = p.suffixedExpr()
		e = e.Next
		p.nest() // each target counts as a level, which bounds their number
	}
	p.expect('=')
	s.Values, _ = p.exprList(p.nesting - nesting + 1) // the compiler pairs them with the targets
	s.Line, p.nesting = p.lastLine, nesting
}

func (p *parser) functionStatement(s *syntax.Stmt, line int32) {
	start := p.arena.Mark()
	s.Line, s.Targets = line, p.variable()
	isMethod := false
	for !isMethod && (p.token == '.' || p.token == ':') {
		isMethod = p.token == ':'
		s.Targets = p.field(p.packLeft(s.Targets, start))
	}
	if p.is55() { // which finds a fault here before any in the body
		p.markAssigned(s.Targets)
	}
	s.Values = p.functionBody(line, isMethod)
	p.markAssigned(s.Targets)
}

func (p *parser) localFunction(s *syntax.Stmt) {
	s.Vars = p.declare(&variableList{}, p.expectName())
	p.bind(s.Vars)
	p.checkLocals()
	s.Values = p.functionBody(p.line, false)
	s.Vars.Recursive, s.Line = s.Vars.Captured, p.lastLine
}

func (p *parser) declaration(list *stmtList) {
	var vars variableList
	closes, start, locals := false, p.arena.Mark(), p.fn.locals
	common := syntax.Plain
	if p.is55() {
		common = p.attribute(common)
	}
	for more := true; more; more = p.accept(',') {
		v := p.declare(&vars, p.expectName())
		if v.Attribute = p.attribute(common); v.Attribute == syntax.Close {
			if closes {
				p.failMeaning("multiple to-be-closed variables in local list")
			}
			closes = true
		}
	}
	var values *syntax.Expr
	if p.accept('=') {
		values, _ = p.exprList(p.fn.locals - locals)
	}
	p.bindAll(vars)
	if closes {
		p.fn.closers++
	}
	if vars.last.Attribute == syntax.Const {
		p.foldLastVariable(&vars.first, &values)
	}
	if p.checkLocals(); vars.first != nil {
		s := p.add(list, syntax.Declare)
		s.Vars, s.Values, s.Line = vars.first, values, p.lastLine
	} else {
		p.arena.Release(start)
	}
}

// foldLastVariable removes the last variable and the last value from their lists,
// if they pair up and the value is a constant.
func (p *parser) foldLastVariable(v **syntax.Variable, e **syntax.Expr) {
	for *e != nil && (*e).Next != nil && (*v).Next != nil {
		(*e).Enclosed = true // it may become the last
		v, e = &(*v).Next, &(*e).Next
	}
	if *e != nil && (*e).Next == nil && (*v).Next == nil && (*e).IsConstant() {
		p.arena.Charge(constantBytes)
		(*v).Value = &syntax.Expr{Kind: (*e).Kind, Bits: (*e).Bits, Text: (*e).Text} // it outlasts the node
		if *v, *e = nil, nil; p.is55() {
			p.fn.locals--
		}
	}
}

// attribute parses one, if it is there.
func (p *parser) attribute(otherwise syntax.Attribute) syntax.Attribute {
	if p.is51() || !p.accept('<') {
		return otherwise
	}
	name := p.expectName()
	p.expect('>')
	if name == "close" {
		return syntax.Close
	} else if name != "const" {
		p.failMeaning(fmt.Sprintf("unknown attribute '%s'", name))
	}
	return syntax.Const
}

func (p *parser) ifStatement(s *syntax.Stmt, line int32) {
	var arms stmtList
	start := p.arena.Mark()
	for more := true; more; p.packStmts(&arms, start) {
		arm, conditional := p.add(&arms, syntax.Arm), p.token != tokElse
		if p.next(); conditional {
			arm.Values = p.expr()
			if p.expect(tokThen); p.version == bytecode.Lua54 {
				p.use(arm.Values)
			}
		}
		arm.Body = p.block()
		more = conditional && (p.token == tokElseif || p.token == tokElse)
		arm.HasElse = more
	}
	s.Body.First = arms.first
	p.expectClosing(tokEnd, tokIf, line)
}

func (p *parser) repeatStatement(s *syntax.Stmt, line int32) {
	outer := p.openScope()
	p.fn.loops++
	s.Body = p.statements()
	p.fn.loops--
	p.expectClosing(tokUntil, tokRepeat, line)
	s.Values = p.expr()
	s.Line = p.lastLine
	p.closeScope(outer)
}

func (p *parser) forStatement(s *syntax.Stmt, line int32) {
	outer := p.openScope()
	var vars variableList
	switch name := p.expectName(); p.token {
	case '=':
		if p.countLocals(2); !p.is55() {
			p.countLocals(1)
		}
		p.declare(&vars, name)
		p.next()
		s.StepLine, s.Values = line, p.expr()
		p.expect(',')
		limit := p.expr()
		s.Values.Next = limit
		if p.accept(',') {
			limit.Next = p.expr()
		} else {
			limit.Next = p.use(p.newExpr(syntax.Int))
			limit.Next.Bits = 1
		}
	case ',', tokIn:
		if p.countLocals(3); p.version == bytecode.Lua54 {
			p.countLocals(1)
		}
		for p.declare(&vars, name); p.accept(','); {
			p.declare(&vars, p.expectName())
		}
		p.expect(tokIn)
		s.Kind, s.StepLine = syntax.GenericFor, p.line
		s.Values, _ = p.exprList(0)
		p.fn.closers++
	default:
		p.failNear("'=' or 'in' expected")
	}
	p.expect(tokDo)
	if s.Line, s.Vars = p.lastLine, p.bindAll(vars); p.is55() {
		s.Vars.Attribute = syntax.Const
		p.checkLocals()
	}
	s.Body = p.loopBody()
	p.expectClosing(tokEnd, tokFor, line)
	s.EndLine = p.lastLine
	p.closeScope(outer)
}

func (p *parser) labelStatement(list *stmtList, line int32) {
	name := p.expectName()
	p.expect(tokColons)
	label := &syntax.Label{Line: line}
	p.add(list, syntax.LabelStmt).Label = label
	for p.token == ';' || p.token == tokColons {
		if !p.accept(';') {
			p.statement(list)
		}
	}
	// The condition after "until" can still see the block's variables.
	label.AtEnd = p.atBlockEnd() && p.token != tokUntil
	p.defineLabel(name, label)
}
