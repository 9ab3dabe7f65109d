package compile

import (
	"fmt"
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

func (g *generator) is55() bool { return g.version == bytecode.Lua55 }

// declareVarArgs starts the variable that follows the parameters of a vararg function.
func (g *generator) declareVarArgs() {
	v, r := g.tree.VarArgs, g.top
	if v.Reg = uint8(r); !g.tree.IsTable {
		g.pushExactly(nil, 1, nextLine)
		g.startVariable(v.Name, bytecode.NoVarArgTable, r)
		return
	}
	if g.argTable(); v.Captured {
		g.emit(bytecode.NewBox, r, r, 0, 0, nextLine)
	}
	g.startVariable(v.Name, bytecode.Local, r)
}

// readsVarArg reports whether e indexes a vararg table that is never made.
func (g *generator) readsVarArg(e *syntax.Expr) bool {
	return g.tree.VarArgs != nil && !g.tree.IsTable && (e.Kind == syntax.Field || e.Kind == syntax.Index) && e.Left.Var == g.tree.VarArgs
}

func (g *generator) readVarArg(e *syntax.Expr, dst reg) {
	switch {
	case e.Kind == syntax.Index:
		g.emit(bytecode.GetVarArg, dst, g.operand(e.Right), 0, 0, e.Use)
	case e.Text == "n":
		g.emit(bytecode.ArgCount, dst, 0, 0, 0, e.Use)
	default:
		g.emit(bytecode.LoadNil, dst, 1, 0, 0, e.Use)
	}
}

// unpackVarArgs is values for the "..." of a function that has a vararg table, which it may have
// changed. That is rare, and as a call it needs nothing of any tier. It returns the first register.
func (g *generator) unpackVarArgs(e *syntax.Expr, n reg) reg {
	base := g.reserve(1)
	g.emit(bytecode.LoadUnpacker, base, 0, 0, 0, e.Line)
	g.push(&syntax.Expr{Kind: syntax.Local, Var: g.tree.VarArgs, Pos: e.Pos, Use: e.Line})
	most, flags := int64(n), int32(0)
	if n == open {
		most, n, flags = math.MaxInt32, 0, bytecode.OpenResults
	}
	g.push(&syntax.Expr{Kind: syntax.Int, Bits: uint64(most), Pos: e.Pos, Use: e.Line})
	g.emit(bytecode.Call, base, 2, n, flags, e.Line)
	g.setTop(base + n)
	return base
}

// define evaluates the values, and then checks and stores the globals from right to left.
func (g *generator) define(s *syntax.Stmt) {
	var targets []*syntax.Expr
	for t := s.Targets; t != nil; t = t.Next {
		targets = append(targets, t)
	}
	base := g.top
	g.pushExactly(s.Values, reg(len(targets)), s.Line)
	for i := len(targets) - 1; i >= 0; i-- {
		t := targets[i]
		g.emit(bytecode.Undefined, g.push(t), 0, 0, g.stringConstant(t.Text), t.Line)
		g.top--
		g.store(place{t, deferred, deferred}, base+reg(i), s.Line)
		g.top = base + reg(i)
	}
}

// stateKind returns the kind of hidden variable i of a loop, of which Lua 5.5 lacks the given one.
func (g *generator) stateKind(kind bytecode.VariableKind, i, lacking int) bytecode.VariableKind {
	if i == lacking && g.is55() {
		return bytecode.LoopHidden
	}
	return kind
}

// methodKind returns what messages call the method whose name is constant k. Lua 5.5 has an
// instruction for it only if that is a short string among the first.
func (g *generator) methodKind(name string, k int32) bytecode.NameKind {
	if g.is55() && (k > math.MaxUint8 || len(name) > 40) {
		return bytecode.FieldName
	}
	return bytecode.MethodName
}

// maxReturns55 bounds the expressions of a return statement.
const maxReturns55 = 254

// failLimit55 reports that the function has more than 255 of something.
func (g *generator) failLimit55(what string) {
	where := "main function"
	if g.tree.Line != 0 {
		where = fmt.Sprintf("function at line %d", g.tree.Line)
	}
	panic(&syntax.Overflow{Pos: g.pos, Message: fmt.Sprintf("too many %s (limit is 255) in %s", what, where)})
}
