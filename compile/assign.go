package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A place is the target of an assignment, with the registers of its table and key.
type place struct {
	target     *syntax.Expr
	table, key reg
}

// deferred stands in a place for a variable or constant that is read only by the
// store. So "t[i] = f()" sees what f does to t and i, as in reference Lua.
const deferred reg = -1

// assign evaluates tables and keys, then values, and stores from right to left.
func (g *generator) assign(s *syntax.Stmt) {
	places := make([]place, 0, 4)
	last := s.Values // the value that pairs with the last target, if one does
	for t := s.Targets; t != nil; t = t.Next {
		places = append(places, g.place(t))
		if t.Next != nil && last != nil {
			last = last.Next
		}
	}
	base := g.top
	if last != nil && last.Next == nil {
		for e := s.Values; e != last; e = e.Next {
			g.push(e)
		}
		top, p := g.top, places[len(places)-1]
		if inRegister(p.target) {
			g.into(last, reg(p.target.Var.Reg))
		} else {
			g.store(p, g.operand(last), s.Line)
		}
		g.top, places = top, places[:len(places)-1]
	} else {
		g.pushExactly(s.Values, reg(len(places)), s.Line)
	}
	for i := len(places) - 1; i >= 0; i-- {
		g.store(places[i], base+reg(i), s.Line)
		g.top = base + reg(i)
	}
}

func (g *generator) place(t *syntax.Expr) place {
	p := place{t, deferred, deferred}
	switch {
	case t.Kind == syntax.Field:
		if !g.isBareUpvalue(t.Left) || assignedIn(t.Next, t.Left) {
			p.table = g.placeOperand(t.Left, t.Next)
		}
	case t.Kind == syntax.Index && g.isBareUpvalue(t.Left):
		p.key = g.placeOperand(t.Right, t.Next)
		p.table = g.push(t.Left)
	case t.Kind == syntax.Index:
		p.table = g.placeOperand(t.Left, t.Next)
		p.key = g.placeOperand(t.Right, t.Next)
	}
	return p
}

// placeOperand evaluates a table or key, unless it can be deferred past the
// stores to the later targets.
func (g *generator) placeOperand(e, later *syntax.Expr) reg {
	if e.IsConstant() || e.Kind == syntax.Local && !assignedIn(later, e) {
		return deferred
	}
	return g.push(e)
}

func assignedIn(targets, variable *syntax.Expr) bool {
	for t := targets; t != nil; t = t.Next {
		if t.Var == variable.Var {
			return true
		}
	}
	return false
}

func (g *generator) store(p place, value reg, line int32) {
	switch t := p.target; {
	case inRegister(t):
		g.move(reg(t.Var.Reg), value, line)
	case t.Kind == syntax.Local:
		g.emit(bytecode.SetBox, value, reg(t.Var.Reg), 0, 0, line)
	case t.Kind == syntax.Upvalue:
		g.emit(bytecode.SetUpval, value, reg(t.Bits), 0, 0, line)
	case p.table == deferred && t.Left.Kind == syntax.Upvalue:
		g.emit(bytecode.SetGlobal, value, reg(t.Left.Bits), 0, g.stringConstant(t.Text), line)
		g.keyLine(0, t.Line)
	default:
		if p.table == deferred {
			p.table = g.lateOperand(t.Left, line)
		}
		op, key, d := bytecode.SetField, reg(0), int32(0)
		if t.Kind == syntax.Field {
			d = g.stringConstant(t.Text)
		} else {
			op, key, d = g.storeKey(t.Right, p.key, line)
		}
		g.name(p.table, t.Left)
		g.emit(op, value, p.table, key, d, line)
		g.keyLine(0, t.Line)
	}
}

// storeKey returns the op and the C and D fields that store under key, which is
// in r or deferred.
func (g *generator) storeKey(key *syntax.Expr, r reg, line int32) (bytecode.Op, reg, int32) {
	switch {
	case key.Kind == syntax.String:
		return bytecode.SetField, 0, g.literal(key)
	case isSmallInt(key):
		return bytecode.SetInt, 0, int32(key.Bits)
	case r == deferred:
		r = g.lateOperand(key, line)
	}
	return bytecode.SetIndex, r, 0
}
