package compile

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A label is the state of a syntax.Label.
type label struct {
	placed bool
	pc     int32
	gotos  jumpList
}

// A loop is what a break needs to know of the innermost loop.
type loop struct {
	closers int // how many are still open at its exit
	exits   jumpList
}

func (g *generator) block(b syntax.Block) {
	s := g.openScope()
	g.statements(b, s)
	g.closeFrom(s.closers, 0, b.EndLine)
	g.closeScope(s)
}

// statements compiles b, whose variables are those that start after own.
func (g *generator) statements(b syntax.Block, own scope) {
	for s := b.First; s != nil; s = s.Next {
		top := g.top
		switch s.Kind {
		case syntax.CallStmt:
			g.values(s.Values, 0)
		case syntax.Assign:
			g.assign(s)
			g.top = top
		case syntax.Define:
			g.define(s)
		case syntax.Declare, syntax.LocalFunction:
			if s.Vars.Recursive {
				g.recursiveFunction(s)
			} else {
				g.declare(s)
			}
		case syntax.Do:
			g.block(s.Body)
		case syntax.If:
			var done jumpList
			g.arms(s.Body.First, &done)
			g.land(done)
		case syntax.While:
			g.while(s)
		case syntax.Repeat:
			g.repeat(s)
		case syntax.NumericFor:
			g.numericFor(s)
		case syntax.GenericFor:
			g.genericFor(s)
		case syntax.Return:
			g.returnStatement(s)
			g.top = top
		case syntax.Break:
			g.closeFrom(g.loop.closers, 0, s.Line)
			g.jump(&g.loop.exits, s.Line)
		case syntax.Goto:
			g.closeFrom(s.Label.Closers, 0, s.Line)
			if l := &g.labels[s.Label.ID]; l.placed {
				g.emit(bytecode.Loop, 0, 0, 0, l.pc, s.Line)
			} else {
				g.jump(&l.gotos, s.Line)
			}
		case syntax.LabelStmt:
			if s.Label.AtEnd {
				// A goto may have skipped the declarations.
				g.closeFrom(own.closers, 0, b.EndLine)
				g.endVariables(own)
			}
			l := &g.labels[s.Label.ID]
			g.land(l.gotos)
			l.placed, l.pc = true, g.pc()
		case syntax.PackedStmts:
			for run := range g.arena.StmtRuns(s) {
				g.statements(syntax.Block{First: run, EndLine: b.EndLine}, own)
			}
		}
	}
}

// arms compiles a list of the arms of an if statement. They leave it through done.
func (g *generator) arms(list *syntax.Stmt, done *jumpList) {
	for s := list; s != nil; s = s.Next {
		if s.Kind == syntax.PackedStmts {
			for run := range g.arena.StmtRuns(s) {
				g.arms(run, done)
			}
		} else if s.Values == nil {
			g.block(s.Body)
		} else if target := g.onlyJumps(s); target != nil {
			g.branch(s.Values, true, target)
		} else {
			var skip jumpList
			g.branch(s.Values, false, &skip)
			g.block(s.Body)
			if s.HasElse {
				g.jump(done, s.Body.EndLine)
			}
			g.land(skip)
		}
	}
}

// onlyJumps returns the list that the condition of s can join if its body is just
// a forward jump. A goto on a line of its own stays, for the sake of line hooks.
func (g *generator) onlyJumps(s *syntax.Stmt) *jumpList {
	switch j := s.Body.First; {
	case j == nil || j.Next != nil:
	case j.Kind == syntax.Break && g.loop.closers == len(g.closers) && (g.version == bytecode.Lua54 || j.Line == s.Values.Use):
		return &g.loop.exits
	case j.Kind == syntax.Goto && j.Label.Closers == len(g.closers) && j.Line == s.Values.Use:
		if l := &g.labels[j.Label.ID]; !l.placed {
			return &l.gotos
		}
	}
	return nil
}

// openLoop returns the enclosing loop, for closeLoop.
func (g *generator) openLoop() (outer loop) {
	outer, g.loop = g.loop, loop{closers: len(g.closers)}
	return outer
}

func (g *generator) closeLoop(outer loop) {
	g.land(g.loop.exits)
	g.loop = outer
}

func (g *generator) while(s *syntax.Stmt) {
	outer, start := g.openLoop(), g.pc()
	g.branch(s.Values, false, &g.loop.exits)
	g.block(s.Body)
	g.emit(bytecode.Loop, 0, 0, 0, start, s.Body.EndLine)
	g.closeLoop(outer)
}

func (g *generator) repeat(s *syntax.Stmt) {
	outer, start := g.openLoop(), g.pc()
	body := g.openScope()
	g.statements(s.Body, body)
	var done jumpList
	g.branch(s.Values, true, &done)
	g.closeFrom(body.closers, 0, s.Line)
	g.emit(bytecode.Loop, 0, 0, 0, start, s.Line)
	g.land(done)
	g.closeFrom(body.closers, 0, s.Line)
	g.closeScope(body)
	g.closeLoop(outer)
}

const loopStateName = "(for state)"

func (g *generator) numericFor(s *syntax.Stmt) {
	state, base := g.openScope(), g.top
	for e := s.Values; e != nil; e = e.Next {
		g.push(e)
	}
	outer := g.openLoop()
	g.emitJump(&g.loop.exits, bytecode.ForPrep, base, bit(g.is51()), 0, s.Line)
	start := g.pc()
	for i := range reg(3) {
		g.startVariable(g.stateName(&numericNames51, int(i)), g.stateKind(bytecode.LoopState, int(i), 0), base+i)
	}
	g.forBody(s)
	g.emit(bytecode.ForLoop, base, 0, 0, start, s.StepLine)
	g.closeLoop(outer)
	g.closeScope(state)
}

func (g *generator) genericFor(s *syntax.Stmt) {
	state, base := g.openScope(), g.top
	g.pushExactly(s.Values, 4, nextLine)
	g.reserve(1)
	g.emit(bytecode.ForInPrep, base, 0, 0, 0, s.Line)
	for i, kind := range [...]bytecode.VariableKind{
		bytecode.LoopState, bytecode.LoopState, bytecode.LoopState, bytecode.LoopClosing, bytecode.LoopCursor,
	} {
		g.startVariable(g.stateName(&genericNames51, i), g.stateKind(kind, i, 2), base+reg(i))
	}
	outer, start := g.openLoop(), g.pc()
	g.emitJump(&g.loop.exits, bytecode.ForIn, base, 0, 0, s.StepLine)
	results := g.forBody(s)
	g.code.at(int(start)).C = uint8(results)
	g.emit(bytecode.Loop, 0, 0, 0, start, s.Body.EndLine)
	g.closeLoop(outer)
	g.closeFrom(state.closers, 0, s.EndLine)
	g.closeScope(state)
}

// forBody compiles one iteration, and returns the number of loop variables.
func (g *generator) forBody(s *syntax.Stmt) reg {
	iteration := g.mark()
	n := g.arrivingVariables(s.Vars)
	body := g.mark()
	g.statements(s.Body, body)
	g.closeFrom(body.closers, 0, s.Body.EndLine)
	g.endVariables(iteration)
	return n
}

func (g *generator) returnStatement(s *syntax.Stmt) {
	var base, n reg
	var flags int32
	switch e := s.Values; {
	case e == nil:
	case e.Next == nil && !e.IsOpen():
		base, n = g.operand(e), 1
	case e.Next == nil && e.IsCall() && (len(g.closers) == 0 || g.is51()):
		g.prefix(e)
		g.call(e, bytecode.TailCall, 0)
		return
	default:
		base = g.top
		if n, flags = g.pushAll(e); n == 0 {
			base = 0
		} else if n > maxReturns55 && g.is55() {
			g.failLimit55("returns")
		}
	}
	g.closeFrom(0, flags, s.Line)
	g.emit(bytecode.Return, base, n, 0, flags, s.Line)
}
