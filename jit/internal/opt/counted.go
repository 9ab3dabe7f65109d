package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// stripMineLoops takes the steps and the bounds checks out of the body of a loop that counts by
// one. It runs in strips, each as long as it can be with no poll or check failing:
//
//	loop: guard i-1 < len          strip: guard i-1 < len
//	      sum += a[i]                     n = min(limit-i, len-i, fuel)
//	      if i == limit: exit             charge n; end = i+n
//	      i++                      loop:  sum += a[i]
//	      poll 1                          if i++ != end: jump loop
//	      jump loop                       if end == limit: exit
//	                                      poll 1
//	                                      jump strip
//
// So a poll finds the fuel spent at the very step at which it would have. Any other way out of the
// loop gives back the steps of the iterations that it has skipped.
//
// A check moves only if every iteration makes it before any exit, so the guard at the top of a strip
// fails only for an iteration that was about to. It blames the same instruction.
func stripMineLoops(u *unit) {
	for _, l := range u.longLoops() {
		if c := (countedLoop{longLoop: l}); c.recognize() {
			c.stripMine()
		}
	}
	for _, b := range u.f.Blocks {
		b.Values = slices.DeleteFunc(b.Values, isMark)
	}
	u.flow = nil
	u.analyze() // for the order of the blocks
	u.indexEnvs()
	u.applyReplacements()
	removeDeadCode(u)
}

type countedLoop struct {
	*longLoop
	test           *ir.Block // which goes on to the latch unless the counter has reached the limit
	counter, limit *ir.Value
	step           int64 // 1 or -1
	mostSteps      int64 // that an iteration takes

	strip writer
	outer map[*ir.Value]*ir.Value // the values of the loop in the first iteration of a strip
	state *ir.FrameState          // at the start of a strip
}

func (c *countedLoop) recognize() bool {
	if len(c.latch.Preds) != 1 {
		return false
	}
	c.test = c.latch.Preds[0]
	branch := c.test.Terminator()
	if branch.Op != ir.Branch || c.test.Succs[0] != c.latch || c.has(c.test.Succs[1]) || c.u.flow.LoopOf(c.test) != c.Loop {
		return false
	}
	c.counter, c.limit = branch.Args[0], branch.Args[1]
	c.step = map[ir.Cond]int64{ir.Lt: 1, ir.Gt: -1}[branch.Cond]
	if c.step == 0 || c.counter.Op != ir.Phi || c.counter.Block != c.Header || c.defines(c.limit) {
		return false
	}
	if next := c.counter.Args[1]; next.Op != ir.Add || next.Args[0] != c.counter || next.Args[1] != c.u.f.Const(c.step) {
		return false
	}
	for env := range c.mark.State.Envs {
		if slices.ContainsFunc(env.Values, func(v *ir.Value) bool { return c.defines(v) && v.Op != ir.Phi }) {
			return false
		}
	}
	c.mostSteps = c.poll.Aux
	for _, b := range c.blocks {
		for _, v := range b.Values {
			switch {
			case v == c.mark || v == c.poll || v.Op == ir.Jump:
			case b == c.latch && !v.Op.Has(ir.Pure):
				return false
			case v.Op == ir.Charge && c.u.flow.LoopOf(b) == c.Loop:
				c.mostSteps += v.Aux
			// Go must see the true count of steps, and be able to ask for a safepoint.
			case v.Op.Has(ir.RunsCode|ir.Leaf) && v.Op != ir.Routine && v.Op != ir.Barrier, v.Op == ir.Charge, v.Op == ir.Poll, v.Op == ir.Fuel:
				return false
			}
		}
	}
	return true
}

// slope returns by how much v changes for each 1 that the counter goes up, if it is a sum of that and of invariants.
func (c *countedLoop) slope(v *ir.Value, depth int) (int64, bool) {
	switch {
	case v == c.counter:
		return 1, true
	case !c.defines(v):
		return 0, true
	case depth == 0 || v.Op != ir.Add && v.Op != ir.Sub:
		return 0, false
	}
	x, xOK := c.slope(v.Args[0], depth-1)
	y, yOK := c.slope(v.Args[1], depth-1)
	if v.Op == ir.Sub {
		y = -y
	}
	return x + y, xOK && yOK
}

// direction returns what each iteration adds to v if that is 1 or -1, and else 0.
func (c *countedLoop) direction(v *ir.Value) int64 {
	if slope, ok := c.slope(v, lookahead); ok && slope*slope == 1 {
		return slope * c.step
	}
	return 0
}

// first returns what v, which has a slope, is at the start of a strip.
func (c *countedLoop) first(v *ir.Value) *ir.Value {
	if !c.defines(v) {
		return v
	}
	if c.outer[v] == nil {
		c.outer[v] = c.strip.copyOf(v, c.first)
	}
	return c.outer[v]
}

// A span is the checks against one length of positions that differ by constants. If the two at its ends
// pass, so do those between.
type span struct{ lowest, highest *ir.Value }

// splitOffset returns v as a value plus a small constant.
func splitOffset(v *ir.Value) (*ir.Value, int64) {
	if v.Op == ir.Add && v.Args[1].IsConst() && v.Args[1].Aux == int64(int16(v.Args[1].Aux)) {
		return v.Args[0], v.Args[1].Aux
	}
	return v, 0
}

// takeChecks removes the bounds checks that can move, and returns them.
func (c *countedLoop) takeChecks() (spans []span) {
	add := func(guard *ir.Value) {
		base, offset := splitOffset(guard.Args[0])
		for i := range spans {
			s, length := &spans[i], guard.Args[1]
			lowBase, low := splitOffset(s.lowest.Args[0])
			// No length is near 2^64, but only one that is loaded as 32 bits is known not to be.
			if _, high := splitOffset(s.highest.Args[0]); lowBase == base && s.lowest.Args[1] == length && length.Op == ir.Load32 {
				if offset < low {
					s.lowest = guard
				} else if offset > high {
					s.highest = guard
				}
				return
			}
		}
		spans = append(spans, span{guard, guard})
	}
	moving := c.checksOfEveryPath()
	for _, guard := range moving {
		add(guard)
	}
	for _, b := range c.blocks {
		b.Values = slices.DeleteFunc(b.Values, func(v *ir.Value) bool { return hasCheck(moving, v) })
	}
	return spans
}

// checksOfEveryPath returns one guard for each check on the counter that an iteration makes before any
// exit, whichever way it goes. Paths that are built apart for mixed numbers each have their own copy.
func (c *countedLoop) checksOfEveryPath() []*ir.Value {
	made := map[*ir.Block][]*ir.Value{} // by the end of each block
	mayHaveLeft := false
	for _, b := range c.blocks {
		var checks []*ir.Value
		if b != c.Header {
			checks = slices.Clone(made[b.Preds[0]])
			for _, p := range b.Preds[1:] {
				if other, forward := made[p]; forward {
					checks = slices.DeleteFunc(checks, func(v *ir.Value) bool { return !hasCheck(other, v) })
				}
			}
		}
		for _, v := range b.Values {
			if !mayHaveLeft && isBoundsCheck(v) && c.u.flow.LoopOf(b) == c.Loop &&
				!c.defines(v.Args[1]) && c.direction(v.Args[0]) != 0 && !hasCheck(checks, v) {
				checks = append(checks, v)
			}
		}
		made[b] = checks
		mayHaveLeft = mayHaveLeft || slices.ContainsFunc(b.Succs, func(s *ir.Block) bool { return !c.has(s) && !isFailure(s) })
	}
	return made[c.test]
}

func isBoundsCheck(v *ir.Value) bool {
	return v.Op == ir.Guard && v.Cond == ir.Below && v.State.Map.Reason == feedback.Bounds
}

// hasCheck reports whether v is a bounds check that tests what one of checks does.
func hasCheck(checks []*ir.Value, v *ir.Value) bool {
	if !isBoundsCheck(v) {
		return false
	}
	base, offset := splitOffset(v.Args[0])
	return slices.ContainsFunc(checks, func(check *ir.Value) bool {
		b, o := splitOffset(check.Args[0])
		return b == base && o == offset && check.Args[1] == v.Args[1]
	})
}

// isFailure reports whether b is only the end of a speculation, as a guard would be.
func isFailure(b *ir.Block) bool {
	last := b.Terminator()
	return last.Op == ir.Deopt && last.State.Map.Reason.IsSpeculation()
}

// copyState returns the frame state of the mark, for the start of a strip.
func (c *countedLoop) copyState() *ir.FrameState {
	f, old := c.u.f, c.mark.State
	values := func(e *ir.Env) []*ir.Value {
		list := f.NewList(len(e.Values))
		for i, v := range e.Values {
			list[i] = c.first(v)
		}
		return list
	}
	// The callers' frames have nothing that the loop changes. A copy of any other Env can share its part
	// of the stack map, which is filled in for one safepoint at a time.
	frame := *old.Frame
	frame.Values = values(old.Frame)
	state := f.NewFrameState(&frame, *old.Map)
	for _, e := range old.Others {
		other := *e
		other.Values = values(e)
		state.Others = append(state.Others, &other)
	}
	return state
}

// guard emits one at the start of a strip, whose failure counts as that of the speculation in blame.
func (c *countedLoop) guard(cond ir.Cond, x, y *ir.Value, blame *stackmap.FrameState, reason feedback.Reason) {
	layout := *c.state.Map
	layout.Reason, layout.Age, layout.SpeculatedAt = reason, blame.Age, blame.SpeculatedAt
	g := c.strip.emit(ir.Guard, ir.Void, 0, x, y)
	g.Cond, g.State = cond, c.u.f.NewFrameState(c.state.Frame, layout)
	g.State.Others = c.state.Others
}

// backEdges returns how many more iterations a strip has after its first.
func (c *countedLoop) backEdges(spans []span) *ir.Value {
	w := &c.strip
	low, high := c.first(c.counter), c.limit
	if c.step < 0 {
		low, high = high, low
	}
	n := w.least(w.choose(ir.Lt, low, high, w.op(ir.Sub, high, low), w.int(0)), w.affordable(c.mostSteps))
	for _, s := range spans {
		length := s.lowest.Args[1]
		for _, check := range slices.Compact([]*ir.Value{s.lowest, s.highest}) {
			c.guard(ir.Below, c.first(check.Args[0]), length, check.State.Map, feedback.Bounds)
		}
		if c.direction(s.lowest.Args[0]) > 0 {
			n = w.least(n, w.plus(w.op(ir.Sub, length, c.first(s.highest.Args[0])), -1))
		} else {
			n = w.least(n, c.first(s.lowest.Args[0]))
		}
	}
	return n
}

func (c *countedLoop) stripMine() {
	f, w, inner, next := c.u.f, &c.strip, c.Header, c.counter.Args[1]
	spans, conversions := c.takeChecks(), c.conversions()
	w.f = f
	w.block, c.outer = c.wrap()
	c.state = c.copyState()
	n := c.backEdges(spans)
	firstFloats := c.startFloats(conversions)
	w.emit(ir.Charge, ir.Void, 0, w.times(n, c.poll.Aux))
	end := w.op(ir.Add, c.first(c.counter), w.times(n, c.step))
	stop := w.plus(end, c.step)
	w.jump(inner)

	// The latch's values move ahead of the test, as both back edges need them.
	finished, exit := c.test.Terminator(), c.test.Succs[1]
	c.test.Values, c.test.Succs = c.test.Values[:len(c.test.Values)-1], nil
	pure := len(c.latch.Values) - 2
	for _, v := range c.latch.Values[:pure] {
		c.test.Append(v)
	}
	c.latch.Values = c.latch.Values[pure:]
	for _, phi := range inner.Phis() {
		phi.Args = []*ir.Value{c.outer[phi], c.outer[phi].Args[1]}
	}
	tail := writer{f, c.test}
	c.countFloats(&tail, conversions, firstFloats)
	stripEnd := tail.branch(ir.Ne, next, stop)
	tail.jump(inner)
	finished.Args[0] = end
	stripEnd.Append(finished)
	stripEnd.Succs = []*ir.Block{c.latch, exit}
	c.latch.Preds[0], exit.Preds[slices.Index(exit.Preds, c.test)] = stripEnd, stripEnd

	for _, b := range c.blocks {
		if b != c.latch && b != c.test {
			for _, s := range b.Succs {
				if !c.has(s) {
					c.refund(s, end)
				}
			}
		}
	}
	for _, b := range c.blocks {
		c.splitAtGuards(b, end)
	}
}

// refund gives back, at the start of b, the steps of the iterations after this one.
func (c *countedLoop) refund(b *ir.Block, end *ir.Value) {
	w, phis := writer{c.u.f, b}, len(b.Phis())
	rest := slices.Clone(b.Values[phis:])
	b.Values = b.Values[:phis]
	w.emit(ir.Charge, ir.Void, 0, w.times(w.op(ir.Sub, c.counter, end), c.step*c.poll.Aux))
	b.Values = append(b.Values, rest...)
}

// splitAtGuards turns each guard of b into a branch to a refund and a deoptimization.
func (c *countedLoop) splitAtGuards(b *ir.Block, end *ir.Value) {
	w, values, succs := writer{c.u.f, b}, b.Values, b.Succs
	b.Values, b.Succs = nil, nil
	for _, v := range values {
		if v.Op != ir.Guard {
			w.block.Append(v)
			continue
		}
		failed := writer{w.f, w.branch(v.Cond, v.Args[0], v.Args[1])}
		failed.block.Cold = true
		failed.emit(ir.Deopt, ir.Void, 0).State = v.State
		c.refund(failed.block, end)
	}
	w.block.Succs = succs
	for _, s := range succs {
		s.Preds[slices.Index(s.Preds, b)] = w.block
	}
}

// conversions returns those of the counter to a float that are better done by counting in floats too.
// That makes each iteration wait for an addition, so the loop must have such a wait already.
func (c *countedLoop) conversions() (found []*ir.Value) {
	const most = 2
	if !slices.ContainsFunc(c.Header.Phis(), func(phi *ir.Value) bool { return phi.Type == ir.Float }) {
		return nil
	}
	for _, b := range c.blocks {
		for _, v := range b.Values {
			if v.Op == ir.IntToFloat && len(found) < most && c.u.flow.Dominates(b, c.test) && c.direction(v.Args[0]) != 0 {
				found = append(found, v)
			}
		}
	}
	return found
}

// startFloats returns the conversions for the start of a strip. It guards that they are so small
// that adding 1 is exact for all of it.
func (c *countedLoop) startFloats(conversions []*ir.Value) (floats []*ir.Value) {
	const exact = 1 << 52
	for _, v := range conversions {
		x := c.first(v.Args[0])
		c.guard(ir.Below, c.strip.plus(x, exact), c.strip.int(2*exact), c.mark.State.Map, feedback.Domain)
		floats = append(floats, c.strip.op(ir.IntToFloat, x))
	}
	return floats
}

// countFloats replaces the conversions with phis, which w steps.
func (c *countedLoop) countFloats(w *writer, conversions, firsts []*ir.Value) {
	for i, v := range conversions {
		phi := w.f.NewValue(ir.Phi, ir.Float, 0, firsts[i], nil)
		phi.Args[1] = w.op(ir.FAdd, phi, w.op(ir.IntToFloat, w.int(c.direction(v.Args[0]))))
		phi.Block, c.Header.Values = c.Header, slices.Insert(c.Header.Values, 0, phi)
		c.u.replace(v, phi)
	}
}
