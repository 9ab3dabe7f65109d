package lang

import (
	"github.com/tycho-lua/tycho/internal/syntax"
)

// newExpr returns a node for the current token.
func (p *parser) newExpr(kind syntax.ExprKind) *syntax.Expr {
	return p.arena.NewExpr(kind, syntax.Pos(p.start), p.line)
}

// use sets e.Use to the line of the token just taken, and returns e. An enclosed
// field has been read by then.
func (p *parser) use(e *syntax.Expr) *syntax.Expr {
	for last := e; !last.Enclosed || !isIndexing(last); last = last.Right {
		if last.Use = p.lastLine; last.Enclosed || last.Kind != syntax.And && last.Kind != syntax.Or {
			break
		}
	}
	return e
}

func isIndexing(e *syntax.Expr) bool { return e.Kind == syntax.Field || e.Kind == syntax.Index }

// readNow keeps later tokens from moving the line on which e is read, if it is a field.
func readNow(e *syntax.Expr) *syntax.Expr {
	e.Enclosed = e.Enclosed || isIndexing(e)
	return e
}

// An itemList is a list of expressions that is packed as it grows.
type itemList struct {
	first, last *syntax.Expr
	kept        *syntax.Expr // the last of those that are never packed, or nil
	start       syntax.Mark  // the nodes after it belong to the others
}

func (l *itemList) add(e *syntax.Expr) {
	if l.first == nil {
		l.first = e
	} else {
		l.last.Next = e
	}
	l.last = e
}

// packItems packs list if it fills a window. Another item must follow.
func (p *parser) packItems(list *itemList) {
	if !p.arena.Full(list.start) {
		return
	}
	head := &list.first
	if list.kept != nil {
		head = &list.kept.Next
	}
	*head = p.arena.PackItems(*head, list.start)
	list.last = *head
}

// packLeft returns e, or if its nodes after start fill a window, a node that stands for
// it as the Left of another.
func (p *parser) packLeft(e *syntax.Expr, start syntax.Mark) *syntax.Expr {
	if p.arena.Full(start) {
		return p.arena.PackLeft(e, start)
	}
	return e
}

// exprList parses a list, of which the first keep expressions are never packed.
func (p *parser) exprList(keep int) (first, last *syntax.Expr) {
	list := itemList{start: p.arena.Mark()}
	for list.add(p.expr()); p.accept(','); list.add(p.expr()) {
		if p.use(list.last); keep > 0 {
			keep, list.kept, list.start = keep-1, list.last, p.arena.Mark()
		}
		p.packItems(&list)
	}
	return list.first, list.last
}

// A binaryOperator takes the operand before it if left exceeds the power that
// binds that operand from the other side, and binds the one after it with right.
type binaryOperator struct {
	kind        syntax.ExprKind
	left, right uint8
}

const unaryPower = 11

var binaryOperators = [numTokens]binaryOperator{
	tokOr:     {syntax.Or, 1, 1},
	tokAnd:    {syntax.And, 2, 2},
	tokEq:     {syntax.Equal, 3, 3},
	tokNe:     {syntax.NotEqual, 3, 3},
	'<':       {syntax.Less, 3, 3},
	tokLe:     {syntax.LessEq, 3, 3},
	'>':       {syntax.Greater, 3, 3},
	tokGe:     {syntax.GreaterEq, 3, 3},
	'|':       {syntax.BOr, 4, 4},
	'~':       {syntax.BXor, 5, 5},
	'&':       {syntax.BAnd, 6, 6},
	tokShl:    {syntax.Shl, 7, 7},
	tokShr:    {syntax.Shr, 7, 7},
	tokConcat: {syntax.Concat, 8, 7},
	'+':       {syntax.Add, 9, 9},
	'-':       {syntax.Sub, 9, 9},
	'*':       {syntax.Mul, 10, 10},
	'/':       {syntax.Div, 10, 10},
	tokIDiv:   {syntax.IDiv, 10, 10},
	'%':       {syntax.Mod, 10, 10},
	'^':       {syntax.Pow, 12, 11},
}

func (p *parser) expr() *syntax.Expr { return p.operators(0) }

// operators parses an expression whose operators bind more tightly than power.
func (p *parser) operators(power uint8) *syntax.Expr {
	p.nest()
	start, from := p.arena.Mark(), p.start
	e := p.operand()
	for op := binaryOperators[p.token]; op.left > power; op = binaryOperators[p.token] {
		if p.is51() && syntax.BAnd <= op.kind && op.kind <= syntax.BXor {
			break
		}
		p.noteSpan(e, from)
		if op.kind == syntax.And || op.kind == syntax.Or {
			e = p.logical(e, op, start)
			continue
		}
		pos, line := syntax.Pos(p.start), p.line
		p.next()
		left := p.packLeft(p.use(e), start)
		e = p.arena.NewExpr(op.kind, pos, line)
		e.Left = left
		e.Right = p.operators(op.right)
		if p.use(e).IsComparison() {
			e.Line = e.Use
		}
		if p.is51() {
			fold51(e)
		} else {
			foldBinary(e)
		}
	}
	p.noteSpan(e, from)
	p.nesting--
	return e
}

// noteSpan records that e runs from an offset to the end of the token just taken.
func (p *parser) noteSpan(e *syntax.Expr, from int) {
	if p.spans != nil {
		p.spans[e] = syntax.Span{From: syntax.Pos(from), To: syntax.Pos(p.lastEnd)}
	}
}

// logical parses "and" or "or" and its right operand. A run of one operator
// becomes one node. The nodes of left are those after start.
func (p *parser) logical(left *syntax.Expr, op binaryOperator, start syntax.Mark) *syntax.Expr {
	p.next()
	p.use(left)
	if left.IsConstant() && left.IsTruthy() == (op.kind == syntax.And) {
		p.arena.Release(start)
		right := p.operators(op.right)
		right.Enclosed = true
		return right
	}
	e := left
	if left.Kind != op.kind {
		e = p.newExpr(op.kind)
		e.Pos, e.Left, e.Right = left.Pos, left, left
	}
	if p.arena.Full(start) {
		// Packing frees e too.
		saved := *e
		saved.Left = p.arena.PackItems(e.Left, start)
		saved.Right = saved.Left
		e = p.arena.CopyExpr(saved)
	}
	right := readNow(p.operators(op.right))
	e.Right.Next = right
	e.Right, e.Enclosed = right, false
	return p.use(e)
}

func (p *parser) operand() *syntax.Expr {
	var e *syntax.Expr
	switch p.token {
	case tokNumber:
		e = p.newExpr(syntax.Int)
		setNumber(e, p.number)
	case tokString:
		e = p.newExpr(syntax.String)
		e.Text = p.text
	case tokNil:
		e = p.newExpr(syntax.Nil)
	case tokTrue:
		e = p.newExpr(syntax.True)
	case tokFalse:
		e = p.newExpr(syntax.False)
	case tokDots:
		if !p.fn.tree.IsVararg {
			p.failNear("cannot use '...' outside a vararg function")
		}
		e, p.fn.usesDots = p.newExpr(syntax.VarArg), true
	case '-':
		return p.unary(syntax.Negate)
	case '~':
		if p.is51() {
			p.failNear("unexpected symbol")
		}
		return p.unary(syntax.BNot)
	case tokNot:
		return p.unary(syntax.Not)
	case '#':
		return p.unary(syntax.Len)
	case '{':
		return p.table()
	case tokFunction:
		p.next()
		return p.functionBody(p.line, false)
	default:
		return p.suffixedExpr()
	}
	p.next()
	return p.use(e)
}

func (p *parser) unary(kind syntax.ExprKind) *syntax.Expr {
	e := p.newExpr(kind)
	p.next()
	e.Left = p.operators(unaryPower)
	if p.use(e); p.is51() {
		fold51(e)
	} else {
		foldUnary(e)
	}
	return e
}

func (p *parser) suffixedExpr() *syntax.Expr {
	var e *syntax.Expr
	start := p.arena.Mark()
	switch line := p.line; {
	case p.token == tokName:
		e = p.variable()
	case p.accept('('):
		e = p.expr()
		p.expectClosing(')', '(', line)
		p.use(e).Enclosed = true
	default:
		p.failNear("unexpected symbol")
	}
	for {
		switch p.token {
		case '.':
			e = p.field(p.packLeft(e, start))
		case '[':
			e = p.index(p.packLeft(e, start))
		case ':':
			p.next()
			name := p.expectName()
			line := p.lastLine
			e = p.call(syntax.MethodCall, p.packLeft(p.use(e), start))
			e.Text, e.Bits = name, uint64(line)
		case '(', '{', tokString:
			e = p.call(syntax.Call, p.packLeft(e, start))
		default:
			return e
		}
	}
}

// field parses '.' or ':' and a name.
func (p *parser) field(table *syntax.Expr) *syntax.Expr {
	e := p.newExpr(syntax.Field)
	p.next()
	if e.Left, e.Text = table, p.expectName(); p.isVarArgs(table) {
		p.fn.tableUses--
	}
	return p.use(e)
}

func (p *parser) index(table *syntax.Expr) *syntax.Expr {
	e := p.newExpr(syntax.Index)
	p.next()
	if e.Left, e.Right = table, p.expr(); p.isVarArgs(table) {
		p.fn.tableUses--
	}
	p.expect(']')
	if e.Right.Kind == syntax.String {
		e.Kind, e.Text, e.Right = syntax.Field, e.Right.Text, nil
	}
	return p.use(e)
}

// call parses the arguments of a call.
func (p *parser) call(kind syntax.ExprKind, callee *syntax.Expr) *syntax.Expr {
	e := p.newExpr(kind)
	e.Left = callee
	switch {
	case p.token == '{' || p.token == tokString:
		e.Right = p.operand()
	case p.token == '(' && p.line != p.lastLine && p.is51():
		p.failNear("ambiguous syntax (function call x new statement)")
	case !p.accept('('):
		p.failNear("function arguments expected")
	case !p.accept(')'):
		var last *syntax.Expr
		e.Right, last = p.exprList(0)
		p.expectClosing(')', '(', e.Line)
		p.use(last)
	}
	return p.use(e)
}

func (p *parser) table() *syntax.Expr {
	e := p.newExpr(syntax.Table)
	p.next()
	var counts syntax.Counts
	items := itemList{start: p.arena.Mark()}
	for p.token != '}' {
		p.packItems(&items)
		start := p.line
		item := p.tableItem()
		item.Start = start
		items.add(item)
		switch {
		case item.IsNamed():
			counts.Named++
		case item.Kind == syntax.Pair:
			counts.Computed = true
		default:
			counts.Positional++
		}
		if !p.accept(',') && !p.accept(';') {
			break
		}
		p.use(item)
	}
	p.expectClosing('}', '{', e.Line)
	if items.last != nil && p.use(items.last).IsOpen() {
		counts.Positional--
	}
	e.Right = items.first
	e.SetCounts(counts)
	return p.use(e)
}

func (p *parser) tableItem() *syntax.Expr {
	var key *syntax.Expr
	switch {
	case p.accept('['):
		key = readNow(p.expr())
		p.expect(']')
	case p.token == tokName && p.beforeAssign():
		key = p.newExpr(syntax.String)
		key.Text = p.expectName()
	default:
		return p.expr()
	}
	pair := p.newExpr(syntax.Pair)
	p.expect('=')
	pair.Left = p.use(key)
	pair.Right = p.expr()
	pair.Line = p.lastLine
	return pair
}

// beforeAssign reports whether the token after the current one is '='.
func (p *parser) beforeAssign() bool {
	next := p.pos
	if p.at(next) == ' ' {
		next++
	}
	switch p.at(next) {
	case '=':
		return p.at(next+1) != '='
	case ',', '}', '.', '(':
		return false
	}
	return p.peek() == '='
}

// peek returns the token after the current one.
func (p *parser) peek() token {
	ahead := p.lexer
	ahead.next()
	return ahead.token
}
