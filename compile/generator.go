package compile

import (
	"sync"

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
	tree    *syntax.Function
	pos     syntax.Pos // for an error
	unpaid  int        // bytes that the arena's meter has yet to hear of
	lists   store

	code      buffer[bytecode.Instr]
	lines     buffer[int32]
	constants constantPool
	templates buffer[bytecode.Template]
	protos    buffer[*bytecode.Proto]
	variables buffer[bytecode.Variable]
	operands  buffer[bytecode.OperandName]
	keyLines  buffer[bytecode.KeyLine]
	upvalues  buffer[bytecode.Upvalue]

	top, frameSize reg
	depth          uint8
	active         []int // the variables in scope, as indexes
	closers        []reg // those of them that are to be closed
	labels         []label
	loop           loop
	spine          []*syntax.Expr // scratch for prefix
}

// generators has those that are free, for the sake of their buffers.
var generators = sync.Pool{New: func() any { return new(generator) }}

func newGenerator(src bytecode.Source, plenty reg) *generator {
	g := generators.Get().(*generator)
	g.source, g.version, g.plenty, g.lists.source = src.Name, src.Version, plenty, src.Text
	return g
}

// recycle frees g, which then keeps nothing of its chunk alive.
func (g *generator) recycle() {
	g.reset()
	g.source, g.arena, g.tree, g.unpaid, g.lists = "", nil, nil, 0, store{}
	generators.Put(g)
}

// reset drops what is left of a function, which may have stopped halfway.
func (g *generator) reset() {
	g.code.clear()
	g.lines.clear()
	g.constants.list.clear()
	g.templates.clear()
	g.protos.clear()
	g.variables.clear()
	g.operands.clear()
	g.keyLines.clear()
	g.upvalues.clear()
	g.constants.slots, g.labels = nil, nil
	g.depth, g.active, g.closers, g.loop, g.spine = 0, g.active[:0], g.closers[:0], loop{}, g.spine[:0]
}

func (g *generator) function(tree *syntax.Function) *bytecode.Proto {
	g.tree, g.top, g.frameSize, g.labels = tree, 0, 0, make([]label, tree.Labels)

	params := g.arrivingVariables(tree.Params)
	if tree.VarArgs != nil {
		g.declareVarArgs()
	}
	body := g.openScope()
	g.statements(tree.Body, body)
	g.closeFrom(0, 0, tree.EndLine)
	g.emit(bytecode.Return, 0, 0, 0, 0, tree.EndLine)
	g.closeScope(body)
	g.endVariables(scope{})

	return g.proto(tree, params)
}

// proto empties the buffers into the result.
func (g *generator) proto(tree *syntax.Function, params reg) *bytecode.Proto {
	s := &g.lists
	for _, c := range tree.Upvalues {
		g.upvalues.add(bytecode.Upvalue{Name: s.hold(c.Var.Name), InParent: c.InParent, Index: c.Index})
	}
	const padding = 8
	s.expected = g.code.bytes() + g.lines.bytes() + g.constants.list.bytes() + g.variables.bytes() + g.operands.bytes() +
		g.keyLines.bytes() + g.upvalues.bytes() + padding
	if tree.Line != 0 {
		s.expected += 4 * len(s.source) // for the functions to come
	}
	p := &bytecode.Proto{
		Source: g.source, Version: g.version, LineDefined: tree.Line,
		Params: uint8(params), IsVararg: tree.IsVararg, Registers: uint8(g.frameSize),
		Code: g.code.take(s), Lines: g.lines.take(s), Constants: g.constants.take(s), Upvalues: g.upvalues.take(s),
		Templates: g.templates.take(nil), Protos: g.protos.take(nil),
		Variables: g.variables.take(s), Operands: g.operands.take(s), KeyLines: g.keyLines.take(s),
	}
	g.finish(p.Code, p.Lines)
	if tree.Line != 0 {
		p.LastLineDefined = tree.EndLine
	}
	g.charge(p.Size())
	return p
}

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

// chargeBatch is how many bytes the meter hears of at once.
const chargeBatch = 4 << 10

func (g *generator) charge(bytes int) {
	if g.unpaid += bytes; g.unpaid >= chargeBatch {
		g.pay()
	}
}

func (g *generator) pay() {
	g.arena.Charge(g.unpaid)
	g.unpaid = 0
}

func (g *generator) emit(op bytecode.Op, a, b, c reg, d, line int32) {
	if g.unpaid += instrBytes; g.unpaid >= chargeBatch {
		g.pay()
	}
	if len(g.code.last) == cap(g.code.last) {
		g.code.grow()
		g.lines.grow()
	}
	g.code.last = append(g.code.last, bytecode.Instr{Op: op, A: uint8(a), B: uint8(b), C: uint8(c), D: d})
	g.lines.last = append(g.lines.last, line)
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
			g.failRegisters()
		}
		g.frameSize = top
	}
	g.top = top
}

func (g *generator) failRegisters() {
	if g.is55() {
		g.failLimit55("registers")
	}
	panic(&syntax.Overflow{Pos: g.pos, Message: "function or expression needs too many registers"})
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
	number, added := g.constants.index(k)
	if added {
		g.constants.list.top().Text = g.lists.hold(k.Text)
	}
	return number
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
	if e.Kind == syntax.Local && r == reg(e.Var.Reg) || g.readsVarArg(e) {
		return
	}
	kind, name := e.Name()
	if g.is51() {
		kind, name = name51(kind, name)
	}
	if kind != 0 {
		g.nameAs(r, kind, name)
	}
}

func (g *generator) nameAs(r reg, kind bytecode.NameKind, name string) {
	g.operands.add(bytecode.OperandName{PC: bytecode.PC(g.pc()), Reg: uint8(r), Kind: kind, Name: g.lists.hold(name)})
	// The two operands of an operator may come in either order.
	if n := g.operands.len(); n > 1 {
		if a, b := g.operands.at(n-2), g.operands.top(); a.PC == b.PC && a.Reg > b.Reg {
			*a, *b = *b, *a
		}
	}
}
