package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A scope records the generator's stacks at the start of a block.
type scope struct {
	top             reg
	active, closers int
}

func (g *generator) mark() scope { return scope{g.top, len(g.active), len(g.closers)} }

func (g *generator) openScope() scope {
	g.depth++
	return g.mark()
}

// closeScope ends a block. The code that closes its variables is the caller's business.
func (g *generator) closeScope(s scope) {
	g.endVariables(s)
	g.depth--
}

// endVariables ends the scope of the variables that started after s.
func (g *generator) endVariables(s scope) {
	for _, i := range g.active[s.active:] {
		g.variables.at(i).End = bytecode.PC(g.pc())
	}
	g.top, g.active, g.closers = s.top, g.active[:s.active], g.closers[:s.closers]
}

// startVariable starts the scope of a variable at the next instruction.
func (g *generator) startVariable(name string, kind bytecode.VariableKind, r reg) {
	v := bytecode.Variable{Name: g.lists.hold(name), Kind: kind, Reg: uint8(r), Depth: g.depth, Start: bytecode.PC(g.pc())}
	g.active = append(g.active, g.variables.len())
	g.variables.add(v)
	if v.Closes() {
		g.closers = append(g.closers, r)
	}
}

// closeFrom closes all but the outermost n closers, innermost first.
func (g *generator) closeFrom(n int, flags, line int32) {
	for i := len(g.closers) - 1; i >= n; i-- {
		g.emit(bytecode.Close, g.closers[i], bit(g.is55()), 0, flags, line)
	}
}

// arrivingVariables declares parameters or loop variables, whose values arrive
// in the registers from top on. It returns their number.
func (g *generator) arrivingVariables(vars *syntax.Variable) (n reg) {
	for v := vars; v != nil; v, n = v.Next, n+1 {
		g.pos = v.Pos
		v.Reg = uint8(g.reserve(1))
		g.startVariable(v.Name, bytecode.Local, reg(v.Reg))
	}
	for v := vars; v != nil; v = v.Next {
		if v.Captured {
			g.emit(bytecode.NewBox, reg(v.Reg), reg(v.Reg), 0, 0, nextLine)
		}
	}
	return n
}

func (g *generator) declare(s *syntax.Stmt) {
	base, n := g.top, reg(0)
	var closing *syntax.Variable
	for v := s.Vars; v != nil; v, n = v.Next, n+1 {
		g.pos, v.Reg = v.Pos, uint8(base+n)
		if v.Attribute == syntax.Close {
			closing = v
		}
	}
	g.pushValues(s, n)
	if closing != nil {
		g.move(g.reserve(1), reg(closing.Reg), s.Line)
	}
	for v := s.Vars; v != nil; v = v.Next {
		if v.Captured {
			g.emit(bytecode.NewBox, reg(v.Reg), reg(v.Reg), 0, 0, g.lastLine())
		}
	}
	for v := s.Vars; v != nil; v = v.Next {
		g.startVariable(v.Name, bytecode.Local, reg(v.Reg))
	}
	if closing != nil {
		g.emit(bytecode.Tbc, base+n, 0, 0, g.stringConstant(closing.Name), s.Line)
		g.startVariable(closing.Name, bytecode.Closing, base+n)
	}
}

// recursiveFunction declares a local function that needs its own box.
func (g *generator) recursiveFunction(s *syntax.Stmt) {
	g.pos = s.Vars.Pos
	r := g.reserve(1)
	s.Vars.Reg = uint8(r)
	g.emit(bytecode.LoadNil, r, 1, 0, 0, s.Line)
	g.emit(bytecode.NewBox, r, r, 0, 0, s.Line)
	g.emit(bytecode.SetBox, g.push(s.Values), r, 1, 0, s.Line)
	g.top = r + 1
	g.startVariable(s.Vars.Name, bytecode.Local, r)
}
