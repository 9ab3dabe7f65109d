package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A reg is a register, wide enough to count past the last one.
type reg int

// A generator emits the code of one function at a time, and keeps its buffers
// for the next.
//
// Registers form a stack: variables in order of declaration, then temporaries,
// up to top. All from top on are free.
type generator struct {
	source  string
	version bytecode.Version
	plenty  reg // constructors hold items back only in registers below this
	arena   *syntax.Arena
	pos     syntax.Pos      // for an error
	meter   func(bytes int) // or nil

	code      buffer[bytecode.Instr]
	lines     buffer[int32]
	constants constantPool
	templates buffer[bytecode.Template]
	protos    buffer[*bytecode.Proto]
	variables buffer[bytecode.Variable]
	operands  buffer[bytecode.OperandName]
	keyLines  buffer[bytecode.KeyLine]

	top, frameSize reg
	depth          uint8
	active         []int // the variables in scope, as indexes
	closers        []reg // those of them that are to be closed
	labels         []label
	loop           loop
	spine          []*syntax.Expr // scratch for prefix
}

func newGenerator(src bytecode.Source, plenty reg) *generator {
	// One allocation has the buffers that a chunk of a line or two needs.
	small := new(struct {
		generator
		code      [16]bytecode.Instr
		lines     [16]int32
		constants [6]bytecode.Constant
		operands  [4]bytecode.OperandName
		spine     [4]*syntax.Expr
	})
	g := &small.generator
	g.source, g.version, g.plenty, g.meter = src.Name, src.Version, plenty, src.Meter
	g.code.last, g.lines.last, g.constants.list.last = small.code[:0], small.lines[:0], small.constants[:0]
	g.operands.last, g.spine = small.operands[:0], small.spine[:0]
	return g
}

// reset drops what is left of a function that stopped halfway.
func (g *generator) reset() {
	*g = *newGenerator(bytecode.Source{Name: g.source, Version: g.version, Meter: g.meter}, g.plenty)
}

func (g *generator) function(tree *syntax.Function) *bytecode.Proto {
	g.top, g.frameSize, g.labels = 0, 0, make([]label, tree.Labels)

	params := g.arrivingVariables(tree.Params)
	body := g.openScope()
	g.statements(tree.Body, body)
	g.closeFrom(0, 0, tree.EndLine)
	g.emit(bytecode.Return, 0, 0, 0, 0, tree.EndLine)
	g.closeScope(body)
	g.endVariables(scope{})

	p := &bytecode.Proto{
		Source: g.source, Version: g.version, LineDefined: tree.Line,
		Params: uint8(params), IsVararg: tree.IsVararg, Registers: uint8(g.frameSize),
		Code: g.code.take(), Lines: g.lines.take(), Constants: g.constants.take(),
		Templates: g.templates.take(), Protos: g.protos.take(),
		Variables: g.variables.take(), Operands: g.operands.take(), KeyLines: g.keyLines.take(),
	}
	g.finish(p.Code, p.Lines)
	if tree.Line != 0 {
		p.LastLineDefined = tree.EndLine
	}
	if len(tree.Upvalues) > 0 {
		p.Upvalues = make([]bytecode.Upvalue, len(tree.Upvalues))
	}
	for i, c := range tree.Upvalues {
		p.Upvalues[i] = bytecode.Upvalue{Name: c.Var.Name, InParent: c.InParent, Index: c.Index}
	}
	g.charge(p.Size())
	return p
}

// clone copies s. Unlike slices.Clone, it keeps no hold on the buffer of an empty s.
func clone[T any](s []T) []T { return append([]T(nil), s...) }

func (g *generator) closure(e *syntax.Expr, dst reg) {
	f := e.Func
	if f.Code == nil {
		panic(f.Overflow)
	}
	// Only now do this function's variables have registers, and all their assignments.
	for i, c := range f.Upvalues {
		if u := &f.Code.Upvalues[i]; c.InParent {
			u.Index, u.Immutable = c.Var.Reg, !c.Var.Assigned
		}
	}
	g.protos.add(f.Code)
	g.emit(bytecode.Closure, dst, 0, 0, int32(g.protos.len()-1), e.Func.EndLine)
}

// nextLine stands for the line of the following instruction, so that an
// instruction that reference Lua lacks causes no line event of its own.
const nextLine = 0

// finish fills in nextLine, and takes each branch to a Jump straight to its target.
func (g *generator) finish(code []bytecode.Instr, lines []int32) {
	// Going backward, the next line and the Jump at the target are final already, so one
	// pass resolves whole chains.
	for pc := len(code) - 1; pc >= 0; pc-- {
		if lines[pc] == nextLine {
			lines[pc] = lines[pc+1]
		}
		in := &code[pc]
		branches := in.Op == bytecode.Jump || in.Op == bytecode.JumpIf || in.Op.Kind() == bytecode.Comparison
		if branches && code[in.D].Op == bytecode.Jump {
			in.D = code[in.D].D
		}
		if len(code) > bytecode.MaxJump {
			if to, ok := in.Target(); ok && max(int(to)-pc, pc-int(to)) > bytecode.MaxJump {
				panic(&syntax.Overflow{Pos: g.pos, Message: "control structure too long"})
			}
		}
	}
}

func (g *generator) pc() int32 { return int32(g.code.len()) }

// lastLine returns the line of the last instruction.
func (g *generator) lastLine() int32 { return *g.lines.top() }

// keyLine notes the line on which an item of the last instruction starts.
func (g *generator) keyLine(item int, line int32) {
	if line != g.lastLine() {
		g.keyLines.add(bytecode.KeyLine{PC: bytecode.PC(g.pc() - 1), Item: int32(item), Line: line})
	}
}

// instrBytes is about what an instruction takes of the generator's buffers as they grow,
// with its line, a name and a constant.
const instrBytes = 96

func (g *generator) charge(bytes int) {
	if g.meter != nil {
		g.meter(bytes)
	}
}

func (g *generator) emit(op bytecode.Op, a, b, c reg, d, line int32) {
	g.charge(instrBytes)
	g.code.add(bytecode.Instr{Op: op, A: uint8(a), B: uint8(b), C: uint8(c), D: d})
	g.lines.add(line)
}

func (g *generator) move(dst, src reg, line int32) {
	if dst != src {
		g.emit(bytecode.Move, dst, src, 0, 0, line)
	}
}

func bit(b bool) reg {
	if b {
		return 1
	}
	return 0
}

// setTop frees or takes registers so that top is the first free one.
func (g *generator) setTop(top reg) {
	if top > g.frameSize {
		if top > bytecode.MaxRegisters {
			panic(&syntax.Overflow{Pos: g.pos, Message: "function or expression needs too many registers"})
		}
		g.frameSize = top
	}
	g.top = top
}

// reserve takes n registers, and returns the first.
func (g *generator) reserve(n reg) reg {
	g.setTop(g.top + n)
	return g.top - n
}

// A jumpList is a set of jumps whose target is not known yet. It holds the PC of
// the latest plus one, and each jump's D holds the rest of the list.
type jumpList int32

func (g *generator) emitJump(list *jumpList, op bytecode.Op, a, b, c reg, line int32) {
	g.emit(op, a, b, c, int32(*list), line)
	*list = jumpList(g.pc())
}

func (g *generator) jump(list *jumpList, line int32) {
	g.emitJump(list, bytecode.Jump, 0, 0, 0, line)
}

// land makes the jumps go to the next instruction.
func (g *generator) land(list jumpList) {
	for list != 0 {
		in := g.code.at(int(list - 1))
		list, in.D = jumpList(in.D), g.pc()
	}
}

func (g *generator) constant(k bytecode.Constant) int32 {
	// A short name can stand for a long string, which each use has to hash and each
	// function's dump has to hold.
	if len(k.Text) > longText {
		g.charge(len(k.Text))
	}
	return g.constants.index(k)
}

const longText = 64

func (g *generator) stringConstant(s string) int32 {
	return g.constant(bytecode.Constant{Kind: bytecode.StringConstant, Text: s})
}

var constantKinds = [...]bytecode.ConstantKind{
	syntax.Nil: bytecode.NilConstant, syntax.False: bytecode.FalseConstant, syntax.True: bytecode.TrueConstant,
	syntax.Int: bytecode.IntConstant, syntax.Float: bytecode.FloatConstant, syntax.String: bytecode.StringConstant,
}

func (g *generator) literal(e *syntax.Expr) int32 {
	return g.constant(bytecode.Constant{Kind: constantKinds[e.Kind], Bits: e.Bits, Text: e.Text})
}

// name records that the next instruction finds the value of e in r.
func (g *generator) name(r reg, e *syntax.Expr) {
	if e.Kind == syntax.Local && r == reg(e.Var.Reg) {
		return
	}
	if kind, name := e.Name(); kind != 0 {
		g.nameAs(r, kind, name)
	}
}

func (g *generator) nameAs(r reg, kind bytecode.NameKind, name string) {
	g.operands.add(bytecode.OperandName{PC: bytecode.PC(g.pc()), Reg: uint8(r), Kind: kind, Name: name})
	// The two operands of an operator may come in either order.
	if n := g.operands.len(); n > 1 {
		if a, b := g.operands.at(n-2), g.operands.top(); a.PC == b.PC && a.Reg > b.Reg {
			*a, *b = *b, *a
		}
	}
}
