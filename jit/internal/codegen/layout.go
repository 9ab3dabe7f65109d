package codegen

import (
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
)

// A generator lays a function out: its hot blocks in the order of the allocation,
// then its cold blocks, then its slow paths. A block that would be only a jump is
// left out, and jumps to it go where it would.
type generator struct {
	emitter    Emitter
	flow       *ir.Flow
	alloc      *regalloc.Allocation
	layout     []blockLayout // by block ID
	slow       []slowPath
	safepoints []Safepoint // Offset holds a Label until the code is finished
}

type blockLayout struct {
	target *ir.Block // the block itself, or the one that stands in for it
	label  Label
	align  bool
}

type slowPath struct {
	in           *regalloc.Instr
	entry, again Label
}

func (g *generator) function(f *ir.Func) {
	g.threadJumps(f)
	order := arena.Table[*ir.Block](&f.Scratch, len(f.Blocks))[:0]
	// Every block gets its label before any is emitted, as jumps go forward too. The entry
	// comes first even if it is cold.
	for _, cold := range [...]bool{false, true} {
		for i, b := range f.Blocks {
			if p := &g.layout[b.ID]; p.target == b && (b.Cold && i > 0) == cold {
				p.label = g.emitter.NewLabel()
				order = append(order, b)
			}
		}
	}
	if !f.Kind.IsHandler() { // its loops are too short to repay padding
		g.markInnerLoops(f)
	}
	g.safepoints = arena.Table[Safepoint](&f.Scratch, g.alloc.Safepoints)[:0]
	g.slow = arena.Table[slowPath](&f.Scratch, 2*g.alloc.Safepoints)[:0]

	g.emitter.Prologue()
	for i, b := range order {
		var next *ir.Block
		if i+1 < len(order) {
			next = order[i+1]
		}
		g.block(b, next)
	}
	// A guard's slow path never comes back. The others rejoin the code that they left.
	for _, s := range g.slow {
		g.emitter.Bind(s.entry)
		g.emitter.SlowPath(s.in)
		if s.in.Value.State != nil {
			g.safepoint(s.in)
		}
		if s.in.Value.Op != ir.Guard {
			g.emitter.Jump(s.again)
		}
	}
}

// threadJumps finds the target of each block. Headers of loops are always kept,
// so every chain of jumps ends.
func (g *generator) threadJumps(f *ir.Func) {
	g.layout = arena.Table[blockLayout](&f.Scratch, f.NumBlocks())
	for _, b := range f.Blocks {
		g.layout[b.ID].target = b
	}
	// Going backward, the target of a forward jump is already resolved.
	for i := len(f.Blocks) - 1; i > 0; i-- {
		b := f.Blocks[i]
		code := g.alloc.Code(b)
		if loop := g.flow.LoopOf(b); loop != nil && loop.Header == b {
			continue
		}
		if b.Terminator().Op == ir.Jump && len(code.Entry)+len(code.Body)+len(code.Exit) == 0 {
			g.layout[b.ID].target = g.layout[b.Succs[0].ID].target
		}
	}
}

func (g *generator) markInnerLoops(f *ir.Func) {
	for _, b := range f.Blocks {
		if loop := g.flow.LoopOf(b); loop != nil && loop.Header == b && !b.Cold && !b.Brief {
			g.layout[b.ID].align = true
			if loop.Parent != nil {
				g.layout[loop.Parent.Header.ID].align = false
			}
		}
	}
}

// block emits b, given the block that will follow it.
func (g *generator) block(b, next *ir.Block) {
	if g.layout[b.ID].align {
		g.emitter.AlignLoop()
	}
	g.emitter.Bind(g.layout[b.ID].label)
	code := g.alloc.Code(b)
	// A poll right before the back edge is fused with it: one conditional jump then both
	// tests the fuel and closes the loop. Moves after the poll would rule that out.
	var poll *regalloc.Instr
	if n := len(code.Body); b.Terminator().Op == ir.Jump && len(code.Exit) == 0 && n > 0 && !code.Body[n-1].IsMove && code.Body[n-1].Value.Op == ir.Poll {
		poll = &code.Body[n-1]
	}
	for _, part := range [...][]regalloc.Instr{code.Entry, code.Body, code.Exit} {
		for i := range part {
			if &part[i] != poll {
				g.instr(&part[i], next)
			}
		}
	}
	if b.Terminator().Op != ir.Jump {
		return
	}
	to := g.layout[b.Succs[0].ID].target
	if poll != nil {
		g.emitter.LoopBack(poll, g.layout[to.ID].label)
		g.emitter.SlowPath(poll)
		g.safepoint(poll)
	}
	g.jump(to, next)
}

func (g *generator) instr(in *regalloc.Instr, next *ir.Block) {
	e := g.emitter
	if in.IsMove {
		e.Move(in.Dst, in.Args[0])
		return
	}
	switch v := in.Value; v.Op {
	case ir.Branch:
		g.branch(in, next)
	case ir.Guard:
		s := slowPath{in: in, entry: e.NewLabel()}
		e.Branch(in, v.Cond.Negate(), s.entry)
		g.slow = append(g.slow, s)
	case ir.Poll, ir.Alloc, ir.Barrier, ir.Cycles:
		s := slowPath{in: in, entry: e.NewLabel(), again: e.NewLabel()}
		e.FastPath(in, s.entry)
		e.Bind(s.again)
		g.slow = append(g.slow, s)
	case ir.Deopt:
		e.SlowPath(in)
		g.safepoint(in)
	// The safepoint is the return address, so it comes before the result is moved.
	case ir.Call, ir.Switch:
		e.Value(in)
		g.safepoint(in)
		if in.Dst.Kind != regalloc.None {
			e.CallResult(in.Dst.Reg)
		}
	default:
		e.Value(in)
	}
}

// branch falls through to a successor if it can. Otherwise the conditional jump
// goes to the likelier one, which then costs a single jump.
func (g *generator) branch(in *regalloc.Instr, next *ir.Block) {
	b, cond := in.Value.Block, in.Value.Cond
	taken, other := g.layout[b.Succs[0].ID].target, g.layout[b.Succs[1].ID].target
	if taken == next || other != next && g.weight(other) > g.weight(taken) {
		taken, other, cond = other, taken, cond.Negate()
	}
	g.emitter.Branch(in, cond, g.layout[taken.ID].label)
	g.jump(other, next)
}

// weight ranks blocks by how often they should run.
func (g *generator) weight(b *ir.Block) int {
	if b.Cold {
		return 0
	}
	if loop := g.flow.LoopOf(b); loop != nil {
		return 2 + loop.Depth
	}
	return 1
}

func (g *generator) jump(to, next *ir.Block) {
	if to != next {
		g.emitter.Jump(g.layout[to.ID].label)
	}
}

// safepoint records that the code so far ends at the return address of in.
func (g *generator) safepoint(in *regalloc.Instr) {
	l := g.emitter.NewLabel()
	g.emitter.Bind(l)
	g.safepoints = append(g.safepoints, Safepoint{Offset: int(l), Value: in.Value, Registers: in.LiveRegisters})
}
