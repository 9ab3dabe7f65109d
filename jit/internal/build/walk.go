package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The walk visits a function's instructions once, in order of pc. Nothing is carried
// from one instruction to the next except through edges: an instruction ends each of
// its paths by parking the path's abstractState in the pending list of the instruction
// that comes next. All jumps but back edges go forward, so when the walk gets to an
// instruction, all edges to it are there to be merged. Loops are left to loop.go.
//
//	0 JumpIf r0, 2     parks one abstract state at 1 and one at 2
//	1 LoadK  r1 7      has one edge; parks its abstract state at 2
//	2 Add    r2 r1 r1  has two edges; merges them, with a phi for r1
//
// An instruction with no edges is not built. That is how pruning works: if feedback
// says that the jump at 0 was always taken, it becomes a guard, nothing is parked at 1,
// and 2 needs no merge.

// walk builds the instructions of f from first to last that have edges to them.
func (b *builder) walk(f *activation, first, last bytecode.PC) {
	for pc := first; pc <= last; pc++ {
		end := f.loops.end[pc]
		// buildLoop walks the body by calling walk again, which must not start the same loop
		// anew.
		if n := len(f.building); end >= 0 && (n == 0 || f.building[n-1].header != pc) {
			b.buildLoop(f, pc, end)
			pc = end
		} else if edges := f.pending[pc]; len(edges) > 0 {
			f.pending[pc] = nil
			b.enter(f, pc, edges)
		}
	}
}

// maxCopies bounds the edges for which an instruction is built separately.
const maxCopies = 6

// enter builds the instruction at pc. A return, and a test whose outcome an edge
// decides, are built for each edge, which keeps what each knows.
func (b *builder) enter(f *activation, pc bytecode.PC, edges []*abstractState) {
	if b.f.NumValues() > maxValues {
		panic(bailout{ErrTooLarge})
	}
	if l := b.current; l != nil && l.tentative && b.f.NumValues() > l.limit {
		l.unpeel()
	}
	if in := f.proto.Source.Code[pc]; len(edges) > 1 {
		// A merge forgets what is true of only one edge. In "if a and b then", say, the edge
		// on which a is false already knows where the next test goes.
		copies := len(edges) <= maxCopies
		edges = slices.DeleteFunc(edges, func(e *abstractState) bool {
			b.st = e
			decided := false
			if in.Op == bytecode.JumpIf {
				_, decided = b.holds(ir.Above, e.regs[in.A].tag, b.tagConst(object.TagFalse))
			}
			if decided = decided || in.Op == bytecode.Jump || in.Op == bytecode.Return && copies; decided {
				b.instruction(f, pc)
			}
			return decided
		})
	}
	for _, edges := range b.split(f, pc, edges) {
		if len(edges) > 0 {
			b.merge(edges, f.proto.Liveness().Before(pc))
			b.instruction(f, pc)
		}
	}
}

// readFeedback makes the instruction at pc the one being built.
func (b *builder) readFeedback(f *activation, pc bytecode.PC) {
	f.pc = pc
	// The age is read first: feedback that arrives later then counts as untried.
	f.age = f.instr().Age()
	f.seen, f.failed, f.genericIsHot = feedback.Seen(f.instr().Seen.Load()), 0, false
	if site := f.instr().CacheIfAny(); site != nil && site.Failures.Reasons() != 0 {
		f.failed = site.Failures.FailedAt(f.age)
	}
	if b.deopts >= noPruningAfter {
		f.failed |= 1 << feedback.Unreached
	}
	if b.deopts >= noSpeculationAfter {
		f.failed = 1<<feedback.Invalidated - 1
	}
	b.st.env, b.st.after = nil, false
}

func (b *builder) instruction(f *activation, pc bytecode.PC) {
	b.readFeedback(f, pc)
	b.pruneVirtuals()
	in := f.code()
	b.copyTextOperands(f, in)
	// An inlined function has an entry too, so this also covers its breakpoints.
	if pc == 0 {
		b.checkBreakpoints(f.breakpointBit)
	}
	if b.checkFuelBefore(f, in); canDeopt(in.Op) {
		b.stress()
	}
	// The specialized form comes first. Its checks collect the paths that it cannot
	// handle. None of those has had an effect yet, so they can share one generic path,
	// which starts the instruction over.
	b.translate(f, in)
	if slow := f.genericPaths; len(slow) > 0 {
		f.genericPaths = nil
		b.merge(slow, f.proto.Liveness().Before(pc))
		b.generic(f, in)
	}
}

// canDeopt reports whether forced deoptimization is tried before op.
func canDeopt(op bytecode.Op) bool {
	switch op {
	case bytecode.Move, bytecode.LoadNil, bytecode.LoadK, bytecode.NewBox, bytecode.GetBox, bytecode.SetBox, bytecode.Jump, bytecode.Not:
		return false
	}
	return true
}

// stress adds a deopt point that a State's countdown can make fail.
func (b *builder) stress() {
	if b.Engine.Stress.Deopt != nil {
		left := b.add(b.load(b.f.Context(), ctxCountdown), -1)
		b.store(b.f.Context(), ctxCountdown, left)
		b.guard(ir.Ne, left, b.int(0), feedback.Stress)
	}
}

// jump ends the current path at the instruction target of the current frame.
func (b *builder) jump(target bytecode.PC) {
	if b.dead() {
		return
	}
	f := b.st.frame
	b.st.after = false
	// Open values that nothing will use must not stay alive, or differ at a merge.
	if !f.proto.Source.Code[target].UsesOpen() {
		b.st.open = list{}
	}
	// Only code for a single loop has an outside. The interpreter resumes at the target,
	// so the frame state must be made for that pc.
	if target < f.first || target > f.last {
		from := f.pc
		f.pc, b.st.env = target, nil
		b.deopt(feedback.LoopExit)
		f.pc = from
		return
	}
	f.pending[target] = append(f.pending[target], b.detach())
}

// next ends the current path at the next instruction.
func (b *builder) next() {
	if !b.dead() {
		b.jump(b.st.frame.pc + 1)
	}
}

// produce ends an instruction whose result is v.
func (b *builder) produce(v val) {
	if !b.dead() {
		b.setReg(b.st.frame.code().A, v)
		b.next()
	}
}

// follow ends a conditional jump by one of its ways, unless that has never been taken.
func (b *builder) follow(way feedback.Seen) {
	if b.dead() {
		return
	}
	f := b.st.frame
	if !b.saw(way) {
		// After a metamethod has run, the interpreter cannot execute the jump again, so a way
		// that was never taken is built after all.
		if b.markCold(); !b.st.after && !b.hasFailed(feedback.Unreached) {
			b.deopt(feedback.Unreached)
			return
		}
	}
	if way == feedback.Taken {
		b.jump(bytecode.PC(f.code().D))
	} else {
		b.next()
	}
}

// way returns where a conditional jump goes if its condition is as given.
func (b *builder) way(condition bool) feedback.Seen {
	if condition == (b.lua().code().C != 0) {
		return feedback.Taken
	}
	return feedback.NotTaken
}

// outcome ends a conditional jump whose condition is known.
func (b *builder) outcome(condition bool) { b.follow(b.way(condition)) }

// exitIf takes a way of a conditional jump if cond holds of x and y.
func (b *builder) exitIf(cond ir.Cond, x, y *ir.Value, way feedback.Seen) {
	if !b.saw(way) && !b.st.after && !b.hasFailed(feedback.Unreached) {
		b.guard(cond.Negate(), x, y, feedback.Unreached)
		return
	}
	b.when(cond, x, y, hot, func() { b.follow(way) })
}

// decide ends a conditional jump whose condition is that cond holds of x and y.
func (b *builder) decide(cond ir.Cond, x, y *ir.Value) {
	if b.dead() {
		return
	}
	// The way that falls through comes first, as the layout of blocks follows it.
	first, second := feedback.NotTaken, feedback.Taken
	if b.way(true) != first {
		cond = cond.Negate()
	}
	// A way that was never taken must come first, as only that one can be a guard.
	if !b.saw(second) {
		first, second, cond = second, first, cond.Negate()
	}
	b.exitIf(cond, x, y, first)
	b.follow(second)
}
