package compile

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// branch jumps to list if the truth of e is when, and otherwise falls through.
func (g *generator) branch(e *syntax.Expr, when bool, list *jumpList) {
	top, line := g.top, e.Use
	for e.Kind == syntax.Not {
		e, when = e.Left, !when
	}
	switch {
	case e.IsConstant():
		if e.IsTruthy() == when {
			g.jump(list, line)
		}
	case e.Kind == syntax.And || e.Kind == syntax.Or:
		// The truth that ends the evaluation early.
		early := e.Kind == syntax.Or
		var skip jumpList
		for x := range g.arena.Items(e.Left) {
			if early == when || x.Next == nil {
				g.branch(x, when, list)
			} else {
				g.branch(x, early, &skip)
			}
		}
		g.land(skip)
	case e.IsComparison():
		g.prefix(e)
		g.compare(e, when, list)
	default:
		g.emitJump(list, bytecode.JumpIf, g.operand(e), 0, bit(when), line)
	}
	g.top = top
}

// A comparison gives the ops for one operator.
type comparison struct {
	registers             bytecode.Op
	swapped               bool // registers takes the right operand first
	constRight, constLeft bytecode.Op
}

var comparisons = [...]comparison{
	syntax.Equal:     {bytecode.JumpEq, false, bytecode.JumpEqK, bytecode.JumpEqK},
	syntax.NotEqual:  {bytecode.JumpEq, false, bytecode.JumpEqK, bytecode.JumpEqK},
	syntax.Less:      {bytecode.JumpLt, false, bytecode.JumpLtK, bytecode.JumpGtK},
	syntax.LessEq:    {bytecode.JumpLe, false, bytecode.JumpLeK, bytecode.JumpGeK},
	syntax.Greater:   {bytecode.JumpLt, true, bytecode.JumpGtK, bytecode.JumpLtK},
	syntax.GreaterEq: {bytecode.JumpLe, true, bytecode.JumpGeK, bytecode.JumpLeK},
}

// compare is branch for a comparison, given that prefix has run.
func (g *generator) compare(e *syntax.Expr, when bool, list *jumpList) {
	ops, c := comparisons[e.Kind], bit(when != (e.Kind == syntax.NotEqual))
	if k, ok := g.comparand(e.Right, ops); ok {
		g.emitJump(list, ops.constRight, g.left(e), k, c, e.Line)
	} else if k, ok := g.comparand(e.Left, ops); ok {
		g.emitJump(list, ops.constLeft, g.operand(e.Right), k, c, e.Line)
	} else {
		a, b := g.both(e, e.Line)
		if ops.swapped {
			a, b = b, a
		}
		g.emitJump(list, ops.registers, a, b, c, e.Line)
	}
}

// comparand returns the B field for e, if it is a constant that ops can take.
func (g *generator) comparand(e *syntax.Expr, ops comparison) (reg, bool) {
	if e.IsNumber() || e.IsConstant() && ops.registers == bytecode.JumpEq {
		k := g.literal(e)
		return reg(k), k <= math.MaxUint8
	}
	return 0, false
}

// exits are the jumps that leave an expression early: with its value stored, or
// with a boolean still to be stored.
type exits struct{ stored, isTrue, isFalse jumpList }

func (g *generator) loadBool(dst reg, b bool, line int32) {
	kind := bytecode.FalseConstant
	if b {
		kind = bytecode.TrueConstant
	}
	g.emit(bytecode.LoadK, dst, 0, 0, g.constant(bytecode.Constant{Kind: kind}), line)
}

// landExits ends an expression whose value is in dst where control falls through.
func (g *generator) landExits(x exits, dst reg, line int32) {
	for i, list := range [...]jumpList{x.isFalse, x.isTrue} {
		if list != 0 {
			g.jump(&x.stored, line)
			g.land(list)
			g.loadBool(dst, i == 1, line)
		}
	}
	g.land(x.stored)
}

// logical evaluates "and" or "or" for its value.
func (g *generator) logical(e *syntax.Expr, dst reg) {
	var x exits
	for operand := range g.arena.Items(e.Left) {
		if operand != e.Right {
			g.exitWith(operand, e.Kind == syntax.Or, dst, &x)
		}
	}
	g.into(e.Right, dst)
	g.landExits(x, dst, e.Use)
}

// exitWith leaves through x with e as the value if its truth is when. Otherwise
// it falls through, and dst, if a variable, is unchanged.
func (g *generator) exitWith(e *syntax.Expr, when bool, dst reg, x *exits) {
	top := g.top
	var skip jumpList
	switch {
	case e.IsConstant():
		if e.IsTruthy() == when {
			g.into(e, dst)
			g.jump(&x.stored, e.Use)
		}
	case e.Kind == syntax.And || e.Kind == syntax.Or:
		early := e.Kind == syntax.Or
		for operand := range g.arena.Items(e.Left) {
			if early == when || operand.Next == nil {
				g.exitWith(operand, when, dst, x)
			} else {
				g.branch(operand, early, &skip)
			}
		}
	case e.IsComparison() || e.Kind == syntax.Not:
		if when {
			g.branch(e, true, &x.isTrue)
		} else {
			g.branch(e, false, &x.isFalse)
		}
	case dst == top || inRegister(e) && reg(e.Var.Reg) == dst:
		g.into(e, dst)
		g.emitJump(&x.stored, bytecode.JumpIf, dst, 0, bit(when), e.Use)
	default:
		r := g.operand(e)
		g.emitJump(&skip, bytecode.JumpIf, r, 0, bit(!when), e.Use)
		g.move(dst, r, e.Use)
		g.jump(&x.stored, e.Use)
	}
	g.land(skip)
	g.top = top
}
