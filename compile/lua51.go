package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

func (g *generator) is51() bool { return g.version == bytecode.Lua51 }

// argTable pushes the table arg of Lua 5.1, as if it were {n = select("#", ...), ...}.
func (g *generator) argTable() {
	r := g.reserve(1)
	g.emit(bytecode.ArgCount, r, 0, 0, 0, nextLine)
	g.templates.add(bytecode.Template{Keys: []int32{g.stringConstant("n")}})
	g.emit(bytecode.NewTable, r, r, 1, int32(g.templates.len()-1), nextLine)
	g.emit(bytecode.VarArg, 0, 0, 0, bytecode.OpenResults, nextLine)
	g.emit(bytecode.SetListOpen, r, 0, 0, 1, nextLine)
}

// pushValues pushes the n values of the declaration s.
func (g *generator) pushValues(s *syntax.Stmt, n reg) {
	switch e := s.Values; {
	case e != nil && e.Kind == syntax.VarArg && e.Bits == syntax.AsTable:
		g.argTable()
	case e == nil && g.is51() && g.pc() == 0: // reference Lua needs no instruction here
		g.pushExactly(nil, n, nextLine)
	default:
		g.pushExactly(e, n, s.Line)
	}
}

var numericNames51, genericNames51 = [...]string{"(for index)", "(for limit)", "(for step)"},
	[...]string{"(for generator)", "(for state)", "(for control)"}

// stateName returns the name of hidden variable i of a loop, where Lua 5.1 has the given ones.
func (g *generator) stateName(names51 *[3]string, i int) string {
	if g.is51() && i < len(names51) {
		return names51[i]
	}
	return loopStateName
}

// name51 revises the name of an operand. The kind is 0 if it has none in Lua 5.1.
func name51(kind bytecode.NameKind, name string) (bytecode.NameKind, string) {
	if kind == bytecode.ConstantName {
		return 0, ""
	} else if name == syntax.IntegerIndex {
		return kind, "?"
	}
	return kind, name
}
