package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A loop is built in one pass, so its header must describe every iteration before the
// body has been seen. The header is optimistic: it gives phis only to the registers
// that the bytecode assigns, keeps the types that they have on entry, and keeps virtual
// objects virtual. The back edge is then compared with it. Each difference is noted in
// the loopHints, and the function is built again with a weaker header.
//
// An innermost loop is peeled: its first iteration is built on its own, ahead of it.
//
//	local sum = 0                       guard that x is a float     the peeled iteration
//	for _ = 1, n do                     f1 = fadd 0.0, x
//	  sum = sum + x              loop:  f2 = phi f1, f3             sum is a float by now
//	end                                 f3 = fadd f2, x             no guard: the first dominates
//
// That hoists guards and loads safely, because they stay where the first iteration would
// run them. The peeled iteration also shows which memory the body writes, so loads of
// the rest stay known in the loop. hoist.go adds those that only some iterations make.

// A loopTable has the loops of a function as ranges of instructions that nest.
type loopTable struct {
	end     []bytecode.PC // for each header, and -1 elsewhere
	hasLoop bool
	runs    []float32 // its Frequencies, once they are needed
	targets []bool    // the instructions that something jumps to
}

func (j *compilation) loopsOf(p *object.Proto) *loopTable {
	if t := j.loops[p]; t != nil {
		return t
	}
	t := &loopTable{end: make([]bytecode.PC, len(p.Instrs)), targets: make([]bool, len(p.Instrs))}
	for pc, in := range p.Source.Code {
		t.end[pc] = -1
		if target, jumps := in.Target(); jumps {
			t.targets[target] = true
		}
		if in.Op.IsBackEdge() {
			t.end[in.D], t.hasLoop = bytecode.PC(pc), true
		}
	}
	// With goto, loops can overlap. The earlier one then takes in the later.
	for header := len(t.end) - 1; header >= 0; header-- {
		for pc := bytecode.PC(header + 1); pc <= t.end[header]; pc = max(pc, t.end[pc]) + 1 {
			t.end[header] = max(t.end[header], t.end[pc])
		}
	}
	j.loops[p] = t
	return t
}

// loopHints is what earlier attempts found out about one loop.
type loopHints struct {
	unpeeled       bool
	carriesNothing bool // see carry.go
	written        aliasSet
	places         map[stableID]placeHint // by the path to a register or a field
}

type placeHint struct {
	escapes bool          // the object in it must be allocated before the loop
	varies  bool          // it needs a phi
	tags    object.TagSet // that it can have besides those on entry
	anyFunc bool          // its proto changes
}

// A loopBuild is a loop that is being walked.
type loopBuild struct {
	header    bytecode.PC
	tentative bool // it is peeled only in the hope of a gain
	limit     int  // the number of values at which that hope ends
	hints     *loopHints
	// isInnermost is set for the part that follows a peeled iteration.
	isInnermost bool
	firstValue  ir.ID // the first that was made for the loop, its peeled iteration included
	// counter is that of a numeric for whose step is 1 or -1, and otherwise nil.
	counter *ir.Value
	step    int64
	// firstCounter is that of a numeric for in its peeled iteration.
	firstCounter *ir.Value
	// isHeavy is set if an iteration is long: it makes a call, or is too large to peel.
	isHeavy    bool
	resumes    bool   // it has a call that leads to a resume of a coroutine
	storesZero bool   // it has a store at the key 0
	cells      []cell // see carry.go
	back       []*abstractState
}

// inInnermostLoop reports whether a peeled loop is being built, or its first iteration.
func (b *builder) inInnermostLoop() bool {
	return b.current != nil && (b.current.tentative || b.current.isInnermost)
}

// unpeel starts the build again, with the loop not peeled.
func (l *loopBuild) unpeel() {
	l.hints.unpeeled = true
	panic(bailout{})
}

const (
	maxPeeledInstrs = 200
	maxPeeledValues = 1200
)

// peeledSize estimates the bytecodes that p has from first to last, with the
// functions that may be inlined there. With a loop among them that is not unrolled, they are too many.
func (b *builder) peeledSize(p *object.Proto, first, last bytecode.PC, depth int) int {
	size := 0
	for pc := first; pc <= last && size <= maxPeeledInstrs; pc++ {
		if end := b.loopsOf(p).end[pc]; end >= 0 {
			unrolled, ok := b.unrolledSize(p, pc, end, b.declaredTrips(p, pc, end), depth)
			if !ok {
				return maxPeeledInstrs + 1
			}
			size, pc = size+unrolled, end
			continue
		}
		size++
		site := p.Instrs[pc].CacheIfAny()
		if site == nil || site.Targets.Megamorphic() || depth == maxInlineDepth/2 {
			continue
		}
		for _, c := range append(site.Targets.Cases(), site.Protected.Cases()...) {
			if callee := c.Value.Proto; !callee.IsBuiltin && len(callee.Instrs) <= largeFunction && size <= maxPeeledInstrs {
				size += b.peeledSize(callee, 0, bytecode.PC(len(callee.Instrs)-1), depth+1)
			}
		}
	}
	return size
}

// buildLoop builds the loop from header to end.
//
// A loop with a jump into its middle is always peeled. The jump then enters the peeled
// copy, which leaves the loop proper with one entry, as the IR demands.
func (b *builder) buildLoop(f *activation, header, end bytecode.PC) {
	entersMiddle := slices.ContainsFunc(f.pending[header+1:end+1], func(edges []*abstractState) bool { return len(edges) > 0 })
	if !entersMiddle && len(f.pending[header]) == 0 {
		return
	}
	if !entersMiddle && b.unroll(f, header, end) {
		return
	}
	outer, outerID, firstValue := b.current, f.copyID, ir.ID(b.f.NumValues())
	// Inlining has put a loop inside one that was taken for innermost. Peeling both would
	// build this one four times.
	if outer != nil && outer.tentative {
		outer.unpeel()
	}
	id := outerID.with(uint64(header))
	if b.hints[id] == nil {
		b.hints[id] = &loopHints{places: map[stableID]placeHint{},
			unpeeled: b.peeledSize(f.proto, header+1, end, 0) > maxPeeledInstrs || b.noInlining || !b.enabled("peel")}
	}
	hints := b.hints[id]
	pass := func(l *loopBuild, copy uint64) {
		l.firstValue = firstValue
		b.current, f.building, f.copyID = l, append(f.building, l), id.with(copy)
		b.walk(f, header, end)
		b.current, f.building, f.copyID = outer, f.building[:len(f.building)-1], outerID
	}

	// Without a peeled iteration to look at, assume that the body writes anything.
	written := allMemory
	var stored []cell
	if peel := !hints.unpeeled && slices.ContainsFunc(f.pending[header], func(e *abstractState) bool { return !e.cold }); peel || entersMiddle {
		var before abstractState
		if !entersMiddle {
			b.merge(f.pending[header], f.proto.Liveness().Before(header))
			before = *b.fork(nil)
			f.pending[header] = []*abstractState{b.st}
		}
		l, values := &loopBuild{header: header, tentative: !entersMiddle, hints: hints, limit: b.f.NumValues() + maxPeeledValues}, b.f.NumValues()
		if in := f.proto.Source.Code[end]; in.Op == bytecode.ForLoop && !entersMiddle {
			l.firstCounter = b.st.regs[in.A+3].bits
		}
		pass(l, 1)
		// No path gets to a second iteration, so there is no loop.
		if len(l.back) == 0 {
			return
		}
		if !entersMiddle {
			// The poll on the back edge may collect, which raises barrier flags again.
			written = scannedFlags.set()
			b.peeled += b.f.NumValues() - values
			for _, e := range l.back {
				written |= changed(&before, e)
			}
			if start, ok := firstCounter(f.proto, header, end); ok && start == 0 && l.storesZero {
				// That went to the hash part, and the later stores are likely to go to an array.
				written = written&^(shapes.set()|slotStorage.set()|rows.set()|itemSummaries) | itemPayloads.set()
			}
			written, stored = written|hints.written, l.cells
		}
		f.pending[header] = l.back
	}

	live := f.proto.Liveness().Before(header)
	b.merge(f.pending[header], live)
	b.checkFuelAtLoop(f, header)
	if !hints.unpeeled {
		b.hoistLookups(f, header, end, written)
	}
	h := b.openHeader(f, header, end, hints, written, stored)
	b.guessLeast(f, header, end, !hints.unpeeled)
	if !hints.unpeeled {
		b.markIfLong(f, header, end)
	}
	l := &loopBuild{header: header, hints: hints, isInnermost: !hints.unpeeled, isHeavy: written&changedByCalls.set() != 0}
	l.resumes = l.isHeavy && new(resumeSearch).finds(f.proto, header, end, 0)
	l.cells = h.assumeCarried()
	b.findCounter(l, f, end)
	f.pending[header] = []*abstractState{b.detach()}
	if pass(l, 2); len(l.back) > 0 {
		b.merge(l.back, live)
		h.close(f)
	}
}

// markIfLong is for the header of an innermost loop. If that has been seen to go round many times, it
// leaves a mark for the passes that make each iteration cheaper, and the start of the loop dearer.
func (b *builder) markIfLong(f *activation, header, end bytecode.PC) {
	if b.dead() || !b.enabled("counted") {
		return
	}
	// Those passes blame the back edge if they find a counter too large.
	if b.readFeedback(f, end); b.saw(feedback.LongLoop) && !b.hasFailed(feedback.Domain) {
		f.pc = header
		state := b.frameState(feedback.Collector)
		state.Map.SpeculatedAt.PC = end
		b.effect(ir.Poll, ir.Void, 0).State = state
	}
}

// jumpBack ends the current path by a back edge to target.
func (b *builder) jumpBack(target bytecode.PC) {
	if b.dead() {
		return
	}
	f := b.st.frame
	b.st.steps++
	// The target is the header of a loop around the one that is being compiled alone.
	if target < f.first {
		b.jump(target)
		return
	}
	l := f.building[slices.IndexFunc(f.building, func(l *loopBuild) bool { return l.header == target })]
	b.st.open, b.st.after = list{}, false
	l.back = append(l.back, b.detach())
}
