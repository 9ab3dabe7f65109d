package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// inRegister reports whether e is a variable that instructions can use in place.
// No call can assign to one, so it does not matter when it is read.
func inRegister(e *syntax.Expr) bool { return e.Kind == syntax.Local && !e.Var.Captured }

// isBareUpvalue reports whether e is an upvalue without parentheses, which would
// have it read at once. Lua 5.1 reads all at once but the environment.
func (g *generator) isBareUpvalue(e *syntax.Expr) bool {
	return e.Kind == syntax.Upvalue && !e.Enclosed && (!g.is51() || e.Bits == 0)
}

func isSmallInt(e *syntax.Expr) bool {
	return e.Kind == syntax.Int && int64(e.Bits) == int64(int32(e.Bits))
}

// push evaluates e into a new register.
func (g *generator) push(e *syntax.Expr) reg {
	r := g.top
	g.into(e, r)
	g.setTop(r + 1)
	return r
}

// operand returns a register that holds e: its own, or a new one.
func (g *generator) operand(e *syntax.Expr) reg {
	if inRegister(e) {
		return reg(e.Var.Reg)
	}
	return g.push(e)
}

// lateOperand is operand for a constant or variable that is loaded just before
// the instruction that uses it, which is on the given line.
func (g *generator) lateOperand(e *syntax.Expr, line int32) reg {
	r := g.operand(e)
	if !inRegister(e) {
		*g.lines.top() = line
	}
	return r
}

// into evaluates e into dst, and leaves top as it was. dst is either top, or a
// variable, which e may use: it is written only when the value is final.
func (g *generator) into(e *syntax.Expr, dst reg) {
	top := g.top
	g.pos = e.Pos
	switch e.Kind {
	case syntax.Nil:
		g.emit(bytecode.LoadNil, dst, 1, 0, 0, e.Use)
	case syntax.False, syntax.True, syntax.Int, syntax.Float, syntax.String:
		g.emit(bytecode.LoadK, dst, 0, 0, g.literal(e), e.Use)
	case syntax.Local:
		if e.Var.Captured {
			g.emit(bytecode.GetBox, dst, reg(e.Var.Reg), bit(!e.Var.Assigned), 0, e.Use)
		} else {
			g.move(dst, reg(e.Var.Reg), e.Use)
		}
	case syntax.Upvalue:
		g.emit(bytecode.GetUpval, dst, reg(e.Bits), 0, 0, e.Use)
	case syntax.VarArg:
		if g.tree.IsTable {
			g.move(dst, g.unpackVarArgs(e, 1), e.Line)
		} else {
			g.emit(bytecode.VarArg, dst, 0, 1, 0, e.Line)
		}
	case syntax.Closure:
		g.closure(e, dst)
	case syntax.Table:
		g.table(e, dst)
	case syntax.And, syntax.Or:
		g.logical(e, dst)
	case syntax.Concat:
		g.concat(e, dst)
	case syntax.Negate, syntax.BNot, syntax.Not, syntax.Len:
		g.unary(e, dst)
	case syntax.PackedOperand:
		for run := range g.arena.Runs(e) {
			g.into(run, dst)
		}
	default:
		g.prefix(e)
		g.link(e, dst)
	}
	g.top = top
}

// prefix pushes the value of e.Left if that is a link, as link, compare and call
// expect. It loops, so a chain of any length takes no more stack than one link.
func (g *generator) prefix(e *syntax.Expr) {
	bottom, r := len(g.spine), g.top
	for e = e.Left; e != nil && e.IsLink(); e = e.Left {
		g.spine = append(g.spine, e)
	}
	for n := len(g.spine); n > bottom; n-- {
		e, g.spine = g.spine[n-1], g.spine[:n-1]
		g.link(e, r)
		g.setTop(r + 1)
	}
}

// left returns a register that holds e.Left, given that prefix has run.
func (g *generator) left(e *syntax.Expr) reg {
	if e.Left.IsLink() {
		return g.top - 1
	}
	return g.operand(e.Left)
}

// both returns registers that hold e.Left and e.Right, for an instruction on the
// given line. Reference Lua reads a local, or an upvalue that is indexed, only
// after the right operand, which may have assigned to it.
func (g *generator) both(e *syntax.Expr, line int32) (left, right reg) {
	if x := e.Left; x.Kind == syntax.Local || x.IsNumber() || g.isBareUpvalue(x) && e.Kind == syntax.Index {
		right = g.operand(e.Right)
		return g.lateOperand(x, line), right
	}
	left = g.left(e)
	return left, g.operand(e.Right)
}

// link evaluates the link e into dst, given that prefix has run.
func (g *generator) link(e *syntax.Expr, dst reg) {
	switch {
	case e.Kind == syntax.PackedChain:
		// As a Left, it is evaluated into top. Each run finds the value of the last there.
		for run := range g.arena.Runs(e) {
			g.top = dst
			g.prefix(run)
			g.link(run, dst)
		}
	case e.Kind == syntax.Held:
	case g.readsVarArg(e):
		g.readVarArg(e, dst)
	case e.Kind == syntax.Field && e.Left.Kind == syntax.Upvalue:
		g.emit(bytecode.GetGlobal, dst, reg(e.Left.Bits), 0, g.stringConstant(e.Text), e.Use)
	case e.Kind == syntax.Field:
		g.emitOn(bytecode.GetField, dst, g.left(e), e.Left, 0, g.stringConstant(e.Text), e.Use)
	case e.Kind == syntax.Index && isSmallInt(e.Right):
		g.emitOn(bytecode.GetInt, dst, g.left(e), e.Left, 0, int32(e.Right.Bits), e.Use)
	case e.Kind == syntax.Index:
		table, key := g.both(e, e.Use)
		g.emitOn(bytecode.GetIndex, dst, table, e.Left, key, 0, e.Use)
	case e.IsCall():
		g.move(dst, g.call(e, bytecode.Call, 1), e.Use)
	case e.IsComparison():
		var outcomes exits
		g.compare(e, true, &outcomes.isTrue)
		g.loadBool(dst, false, e.Use)
		g.landExits(outcomes, dst, e.Use)
	default:
		g.arithmetic(e, dst)
	}
}

// emitOn emits an instruction whose operand B holds the value of e.
func (g *generator) emitOn(op bytecode.Op, a, b reg, e *syntax.Expr, c reg, d, line int32) {
	g.name(b, e)
	g.emit(op, a, b, c, d, line)
}

// operators has the instructions for each unary or arithmetic operator. One that
// commutes may also have its literal on the left.
var operators = [...]struct {
	onRegisters, onLiteral bytecode.Op
	commutes               bool
}{
	syntax.Negate: {onRegisters: bytecode.Unm},
	syntax.BNot:   {onRegisters: bytecode.BNot},
	syntax.Not:    {onRegisters: bytecode.Not},
	syntax.Len:    {onRegisters: bytecode.Len},

	syntax.Add:  {bytecode.Add, bytecode.AddK, true},
	syntax.Sub:  {bytecode.Sub, bytecode.SubK, false},
	syntax.Mul:  {bytecode.Mul, bytecode.MulK, true},
	syntax.Mod:  {bytecode.Mod, bytecode.ModK, false},
	syntax.Pow:  {bytecode.Pow, bytecode.PowK, false},
	syntax.Div:  {bytecode.Div, bytecode.DivK, false},
	syntax.IDiv: {bytecode.IDiv, bytecode.IDivK, false},
	syntax.BAnd: {bytecode.BAnd, bytecode.BAndK, true},
	syntax.BOr:  {bytecode.BOr, bytecode.BOrK, true},
	syntax.BXor: {bytecode.BXor, bytecode.BXorK, true},
	syntax.Shl:  {bytecode.Shl, bytecode.ShlK, false},
	syntax.Shr:  {bytecode.Shr, bytecode.ShrK, false},
}

func (g *generator) arithmetic(e *syntax.Expr, dst reg) {
	op := operators[e.Kind]
	op.onRegisters, op.onLiteral = op.onRegisters.For(g.version), op.onLiteral.For(g.version)
	switch {
	case e.Right.IsNumber():
		g.emitOn(op.onLiteral, dst, g.left(e), e.Left, 0, g.literal(e.Right), e.Line)
	case e.Left.IsNumber() && op.commutes:
		g.emitOn(op.onLiteral, dst, g.operand(e.Right), e.Right, 1, g.literal(e.Left), e.Line)
	default:
		left, right := g.both(e, e.Line)
		g.name(right, e.Right)
		g.emitOn(op.onRegisters, dst, left, e.Left, right, 0, e.Line)
	}
}

func (g *generator) unary(e *syntax.Expr, dst reg) {
	r := g.operand(e.Left)
	if e.Kind != syntax.Not {
		g.name(r, e.Left)
	}
	g.emit(operators[e.Kind].onRegisters.For(g.version), dst, r, 0, 0, e.Line)
}

func (g *generator) concat(e *syntax.Expr, dst reg) {
	base, last := g.top, e
	for g.push(last.Left); last.Right.Kind == syntax.Concat; g.push(last.Left) {
		last = last.Right
	}
	g.push(last.Right)
	r := base
	for ; e.Kind == syntax.Concat; e, r = e.Right, r+1 {
		g.name(r, e.Left)
	}
	g.name(r, e)
	g.emit(bytecode.Concat, dst, base, g.top-base, 0, last.Line)
}

// open, as a number of values, asks for all of them as the open values.
const open reg = -1

// call emits a Call or a TailCall for e, given that prefix has run. It returns
// the register of the first result, and sets top after the last.
func (g *generator) call(e *syntax.Expr, op bytecode.Op, results reg) reg {
	base := g.top - bit(e.Left.IsLink())
	var method int32
	if e.Kind == syntax.MethodCall {
		receiver := g.left(e)
		method = g.stringConstant(e.Text)
		g.emitOn(bytecode.Self, base, receiver, e.Left, 0, method, int32(e.Bits))
		g.setTop(base + 2)
	} else if !e.Left.IsLink() {
		g.push(e.Left)
	}
	_, flags := g.pushAll(e.Right)
	if op == bytecode.TailCall {
		g.closeFrom(0, flags, e.Line) // only in Lua 5.1, where no script can tell when a loop is closed
	} else if results == open {
		results, flags = 0, flags|bytecode.OpenResults
	}
	if e.Kind == syntax.MethodCall {
		g.nameAs(base, g.methodKind(e.Text, method), e.Text)
	} else {
		g.name(base, e.Left)
	}
	g.emit(op, base, g.top-base-1, results, flags, e.Line)
	g.setTop(base + results)
	return base
}

// values pushes n values of a call or of "...", or makes them open.
func (g *generator) values(e *syntax.Expr, n reg) {
	g.pos = e.Pos
	switch {
	case e.IsCall():
		g.prefix(e)
		g.call(e, bytecode.Call, n)
	case g.tree.IsTable:
		g.unpackVarArgs(e, n)
	case n == open:
		g.emit(bytecode.VarArg, 0, 0, 0, bytecode.OpenResults, e.Line)
	case n > 0:
		g.emit(bytecode.VarArg, g.reserve(n), 0, n, 0, e.Line)
	}
}

// pushAll evaluates a list. It returns how many values it pushed, and OpenArgs
// if open values follow them.
func (g *generator) pushAll(list *syntax.Expr) (n reg, flags int32) {
	for e := range g.arena.Items(list) {
		if e.Next == nil && e.IsOpen() {
			g.values(e, open)
			return n, bytecode.OpenArgs
		}
		g.push(e)
		n++
	}
	return n, 0
}

// pushExactly evaluates a list, and cuts it or pads it with nil to n values.
func (g *generator) pushExactly(list *syntax.Expr, n reg, line int32) {
	end := g.top + n
	for e := range g.arena.Items(list) {
		if e.Next == nil && e.IsOpen() {
			g.values(e, max(end-g.top, 0))
		} else {
			g.push(e)
		}
	}
	if g.top < end {
		g.emit(bytecode.LoadNil, g.top, end-g.top, 0, 0, line)
	}
	g.setTop(end)
}
