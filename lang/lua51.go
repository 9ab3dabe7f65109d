package lang

import (
	"fmt"
	"math"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// This file has what Lua 5.1 reads differently. It also takes goto and labels, as gopher-lua
// and LuaJIT do. No valid program of 5.1 has "::", or a name after a statement's "goto".

// maxUpvalues51 leaves out the environment. sourceSize51 is the room for a chunk's name in a syntax error.
const maxUpvalues51, sourceSize51 = 60, 80

func (l *lexer) is51() bool { return l.version == bytecode.Lua51 }

// numeral51 takes digits and points, the sign of an exponent, and then the rest of the word.
func (l *lexer) numeral51() {
	for isDigit(l.at(l.pos)) || l.at(l.pos) == '.' {
		l.pos++
	}
	if sign := l.at(l.pos + 1); l.at(l.pos)|0x20 == 'e' && (sign == '+' || sign == '-') {
		l.pos += 2
	}
	for isDigit(l.at(l.pos)) || isLetter(l.at(l.pos)) {
		l.pos++
	}
	var ok bool
	if l.number, ok = number.Parse51(l.src[l.start:l.pos]); !ok {
		l.failIn("malformed number", l.src[l.start:l.pos])
	}
	l.token = tokNumber
}

// escape51 is escape for Lua 5.1, in which any byte that has no other meaning stands for itself.
func (l *lexer) escape51(decoded []byte) []byte {
	l.pos++
	switch c := l.at(l.pos); {
	case c == endOfText:
		return decoded
	case isNewline(c):
		l.newline()
		return append(decoded, '\n')
	case isDigit(c):
		n := 0
		for end := l.pos + 3; l.pos < end && isDigit(l.at(l.pos)); l.pos++ {
			n = n*10 + l.at(l.pos) - '0'
		}
		if n > 255 {
			l.failIn("escape sequence too large", string(decoded))
		}
		return append(decoded, byte(n))
	}
	c := l.src[l.pos]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		c = "\a\b\f\n\r\t\v"[i]
	}
	l.pos++
	return append(decoded, c)
}

// checkNesting51 refuses "[[" in the long text that has been read from start on, on firstLine.
func (l *lexer) checkNesting51(start int, firstLine int32) {
	at := strings.Index(l.src[start:l.pos], "[[")
	if at < 0 {
		return
	}
	for l.pos, l.line = start, firstLine; l.pos < start+at; {
		if isNewline(l.at(l.pos)) {
			l.newline()
		} else {
			l.pos++
		}
	}
	l.failIn("nesting of [[...]] is deprecated", "[")
}

// spell returns t as messages show it.
func (l *lexer) spell(t token) string {
	switch {
	case !l.is51():
		return t.String()
	case t >= tokEOF:
		return "'" + t.String() + "'"
	case t < ' ' || t == 0x7f:
		return fmt.Sprintf("'char(%d)'", int(t))
	case t < tokAnd:
		return "'" + string([]byte{byte(t)}) + "'"
	}
	return t.String()
}

func (l *lexer) shortSource() string {
	if l.is51() {
		return bytecode.ShortSource51(l.name, sourceSize51)
	}
	return bytecode.ShortSource(l.name)
}

// envName returns the name of the variable that has the globals.
func (p *parser) envName() string {
	if p.is51() {
		return bytecode.Env51
	}
	return envName
}

// statement51 parses a statement if it is one that differs, and reports whether it has.
func (p *parser) statement51(list *stmtList) bool {
	line, pos := p.line, syntax.Pos(p.start)
	switch {
	case p.token == ';':
		p.failNear("unexpected symbol")
	case p.accept(tokBreak):
		if p.add(list, syntax.Break).Line = line; p.fn.loops == 0 {
			p.failNear("no loop to break")
		}
		return true
	case p.token == tokName && p.text == "goto" && p.peek() == tokName:
		p.next()
		s := p.add(list, syntax.Goto)
		s.Line = p.line
		p.findLabel(s, p.expectName(), pos)
		return true
	}
	return false
}

// endsBlock51 takes the semicolon that may follow a statement which started with first. It
// reports whether that had to be the last of its block.
func (p *parser) endsBlock51(first token) bool {
	if first != tokReturn {
		p.accept(';')
	}
	return first == tokReturn || first == tokBreak && p.token != tokColons
}

// body51 parses the statements of a function. It has the environment whether it uses that or not.
// If it is vararg it also has the variable arg, which is a table of the arguments unless it uses "...".
func (p *parser) body51() syntax.Block {
	p.capture(p.fn, &p.bindings[0])
	if !p.fn.tree.IsVararg {
		return p.statements()
	}
	var vars variableList
	p.declare(&vars, "arg")
	p.bindAll(vars)
	start := p.start
	body := p.statements()
	s := p.add(&stmtList{}, syntax.Declare)
	s.Vars, s.Next, body.First = vars.first, body.First, s
	if !p.fn.usesDots && strings.Contains(p.src[start:p.start], "arg") {
		s.Values = p.newExpr(syntax.VarArg)
		s.Values.Bits = syntax.AsTable
	}
	return body
}

func (p *parser) failLimit51(f *function, what string, limit int) {
	if f.tree.Line == 0 {
		p.fail(fmt.Sprintf("main function has more than %d %s", limit, what))
	}
	p.fail(fmt.Sprintf("function at line %d has more than %d %s", f.tree.Line, limit, what))
}

// fold51 is foldBinary and foldUnary for Lua 5.1. It also moves e to the line on which it ends,
// where reference Lua has its instruction.
func fold51(e *syntax.Expr) {
	e.Line = e.Use
	x, y := e.Left, e.Right
	switch {
	case e.Kind == syntax.Not:
		foldUnary(e)
		return
	case e.Kind == syntax.Negate && x.IsNumber():
		setFloat(e, -floatValue(x))
		y = x
	case e.Kind < syntax.Add || e.Kind > syntax.Div || !x.IsNumber() || !y.IsNumber():
		return
	case e.Kind == syntax.Mod:
		setFloat(e, number.Mod51(floatValue(x), floatValue(y)))
	default:
		foldFloats(e, floatValue(x), floatValue(y))
	}
	if e.Kind == syntax.Float && x.Kind == syntax.Int && y.Kind == syntax.Int {
		setNumber(e, number.Narrowed(math.Float64frombits(e.Bits)))
	}
}
