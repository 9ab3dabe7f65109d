package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has the control flow within one instruction. It is written as straight-line
// Go, with a closure for each side branch:
//
//	b.when(ir.Eq, x.tag, intTag, hot, func() { b.produce(...) }) // the integer case
//	b.check(ir.Eq, x.tag, floatTag, feedback.OperandType)        // all that is left must be floats
//	b.produce(...)                                               // the float case
//
// A path ends when it goes on to another instruction (produce, next, jump), arrives at
// a join, takes the generic path or deoptimizes. The builder is then in dead code:
// calls still return values, but emit nothing. A condition that is already known emits
// no branch, so any check may end the path. Test b.dead() before using a result for
// more than emitting, such as indexing a Go slice.
//
// There are two ways to demand a condition. A guard deoptimizes. A check is a guard
// until it has failed at this instruction, and in later compilations a branch to the
// generic path. Prefer check: a guard that is a speculation needs its own test of
// hasFailed, or the function is recompiled with the same guard again and again.

// A likelihood says whether a path is expected to run.
type likelihood bool

const (
	hot  likelihood = false
	cold likelihood = true
)

// when builds body for the case that cond holds of x and y, and goes on with the
// case that it does not. body must end its path.
func (b *builder) when(cond ir.Cond, x, y *ir.Value, h likelihood, body func()) {
	if b.dead() {
		return
	}
	if holds, known := b.holds(cond, x, y); known {
		if holds {
			// body takes the whole path. What follows it is dead code, which still needs the
			// registers and objects as they were before body.
			before := b.fork(nil)
			body()
			b.st = before
		}
		return
	}
	from := b.st.block
	b.effect(ir.Branch, ir.Void, 0, b.resolve(x), b.resolve(y)).Cond = cond
	// Each side gets a new block, so that what it learns is tied to a block that only it
	// reaches.
	yes, no := b.fork(b.newBlock(from)), b.st
	no.block = b.newBlock(from)
	from.Link(yes.block)
	from.Link(no.block)
	b.st = yes
	if h == cold {
		b.markCold()
	}
	b.learn(cond, x, y)
	body()
	b.st = no
	b.learn(cond.Negate(), x, y)
}

func (b *builder) markCold() {
	if !b.dead() {
		b.st.cold, b.st.block.Cold = true, true
	}
}

// A join is where the paths of a diamond meet. They may differ in memory, but
// not in registers or virtual objects.
type join struct {
	b      *builder
	edges  []*abstractState
	values [][]*ir.Value
	dead   *abstractState

	// These are room for the usual few.
	fewEdges  [3]*abstractState
	fewValues [3][]*ir.Value
}

func (b *builder) newJoin() *join {
	j := b.joins.New()
	j.b, j.dead, j.edges, j.values = b, b.fork(nil), j.fewEdges[:0], j.fewValues[:0]
	return j
}

// arrive ends the current path at j.
func (j *join) arrive(values ...*ir.Value) {
	if !j.b.dead() {
		j.edges, j.values = append(j.edges, j.b.detach()), append(j.values, append(j.b.f.NewList(len(values))[:0], values...))
	}
}

// meet continues after j, with the values that the paths brought.
func (j *join) meet(arity int) []*ir.Value {
	b, result := j.b, j.b.f.NewList(arity)
	switch len(j.edges) {
	case 0:
		b.st = j.dead
		for i := range result {
			result[i] = b.int(0)
		}
		return result
	case 1:
		b.st = j.edges[0]
		return j.values[0]
	}
	b.joinEdges(j.edges)
	args := make([]*ir.Value, len(j.edges))
	for i := range result {
		for e := range args {
			args[e] = j.values[e][i]
		}
		result[i] = b.phi(args)
	}
	return result
}

// joinEdges links edges to a new block, and makes its abstract state from theirs as far as
// memory and steps go. The rest is that of the first edge.
func (b *builder) joinEdges(edges []*abstractState) {
	// Steps are charged lazily. The new block can owe only one number, so it takes the
	// least, and each edge pays its excess before the jump.
	dominator, steps, allCold := edges[0].block.ID, edges[0].steps, true
	for _, e := range edges {
		dominator, steps, allCold = b.commonDominator(dominator, e.block.ID), min(steps, e.steps), allCold && e.cold
	}
	cells := b.knownCells(edges)
	block := b.newBlock(b.f.Blocks[dominator])
	var worst unpolled
	allAside := !slices.ContainsFunc(edges, func(e *abstractState) bool { return !e.aside })
	for _, b.st = range edges {
		b.charge(steps)
		worst = worst.join(b.st.unpolled)
		b.goTo(block)
	}
	b.st = edges[0]
	b.st = b.fork(block)
	b.st.cold, b.st.aside, b.st.env, b.st.unpolled = allCold, allAside, nil, worst
	// Memory that any edge wrote gets a new version, so no earlier load of it matches.
	var differs aliasSet
	for _, e := range edges[1:] {
		differs |= changed(b.st, e)
	}
	b.clobber(differs)
	for _, c := range cells {
		b.assume(c.base, c.index, c.member, b.phi(c.values))
	}
}

func (b *builder) goTo(block *ir.Block) {
	b.effect(ir.Jump, ir.Void, 0)
	b.st.block.Link(block)
}

func (b *builder) phi(args []*ir.Value) *ir.Value {
	for _, arg := range args {
		if arg != args[0] {
			return b.effect(ir.Phi, args[0].Type, 0, args...)
		}
	}
	return args[0]
}

// A valueJoin is a join whose paths each bring one Lua value that is allocated.
type valueJoin struct {
	*join
	vals []val
}

func (b *builder) newValueJoin() *valueJoin { return &valueJoin{join: b.newJoin()} }

func (j *valueJoin) arrive(v val) {
	if !j.b.dead() {
		j.vals = append(j.vals, v)
		j.join.arrive()
	}
}

func (j *valueJoin) meet() val {
	if len(j.edges) == 0 {
		j.join.meet(0)
		return j.b.nilVal()
	}
	// Conversions go on the edges, so they must be emitted before meet ends those.
	inputs := j.b.prepare(j.edges, j.vals)
	j.join.meet(0)
	return j.b.unify(inputs)
}

// A localLoop is a loop within one instruction. It may write only untracked memory.
type localLoop struct {
	b      *builder
	header *ir.Block
	vars   []*ir.Value
}

// beginLocalLoop starts a loop whose variables have the given first values.
func (b *builder) beginLocalLoop(first ...*ir.Value) *localLoop {
	c := &localLoop{b: b}
	if !b.dead() {
		c.header = b.newBlock(b.st.block)
		b.goTo(c.header)
		b.st.block = c.header
	}
	for _, v := range first {
		c.vars = append(c.vars, b.effect(ir.Phi, v.Type, 0, v))
	}
	return c
}

// beginBriefLoop is beginLocalLoop for one that seldom goes round more than a few times.
func (b *builder) beginBriefLoop(first ...*ir.Value) *localLoop {
	c := b.beginLocalLoop(first...)
	if c.header != nil {
		c.header.Brief = true
	}
	return c
}

// repeat ends the current path by going round with the given values.
func (c *localLoop) repeat(next ...*ir.Value) {
	if c.b.dead() {
		return
	}
	for i, v := range next {
		c.vars[i].Args = append(c.vars[i].Args, v)
	}
	c.b.goTo(c.header)
	c.b.detach()
}

// check goes on only if cond holds of x and y. Otherwise it deoptimizes or, if this
// speculation has failed before, takes the generic path. Both start the instruction
// over, so checks must come before it has any effect.
func (b *builder) check(cond ir.Cond, x, y *ir.Value, reason feedback.Reason) {
	if b.hasFailed(reason) {
		b.when(cond.Negate(), x, y, likelihood(!b.lua().genericIsHot), b.takeGeneric)
	} else {
		b.guard(cond, x, y, reason)
	}
}

// failCheck is a check that always fails.
func (b *builder) failCheck(reason feedback.Reason) {
	if b.hasFailed(reason) {
		b.takeGeneric()
	} else {
		b.markCold()
		b.deopt(reason)
	}
}

func (b *builder) hasFailed(reason feedback.Reason) bool { return b.lua().failed.Has(reason) }

// takeGeneric ends the current path at the generic path of the instruction.
func (b *builder) takeGeneric() {
	if !b.dead() {
		f := b.st.frame
		f.genericPaths = append(f.genericPaths, b.detach())
	}
}

// guard deoptimizes unless cond holds of x and y.
func (b *builder) guard(cond ir.Cond, x, y *ir.Value, reason feedback.Reason) {
	if holds, known := b.holds(cond, x, y); b.dead() || known && holds {
		return
	} else if known {
		b.deopt(reason)
		return
	}
	// The frame state is made before the condition is learned: it is used exactly when the
	// condition is false.
	state := b.frameState(reason)
	g := b.effect(ir.Guard, ir.Void, 0, b.resolve(x), b.resolve(y))
	g.Cond, g.State = cond, state
	b.learn(cond, x, y)
}

// deopt ends the current path by deoptimizing.
func (b *builder) deopt(reason feedback.Reason) {
	if b.dead() {
		return
	}
	if len(b.st.block.Values) == 0 {
		b.markCold()
	}
	state := b.frameState(reason)
	b.effect(ir.Deopt, ir.Void, 0).State = state
	b.detach()
}

// expect checks that v has the given tag, and returns it as such.
func (b *builder) expect(v val, tag object.Tag) val {
	b.check(ir.Eq, v.tag, b.tagConst(tag), feedback.OperandType)
	if v = b.refine(v); b.dead() {
		return b.typed(tag, b.int(0))
	}
	return v
}

// switchTag builds body for each tag of v that is among those seen, and checks that
// it has no other. If none that v can have was seen, as happens in an inlined
// function whose feedback is from other callers, it builds those that body handles.
func (b *builder) switchTag(v val, seen, handled object.TagSet, body func(v val, tag object.Tag)) {
	can := b.tags(v)
	set := can & seen & handled
	if _, known := only(can); known || set == 0 && can&^handled == 0 {
		set = can & handled
	}
	if set == 0 {
		b.failCheck(feedback.OperandType)
	}
	if set&numberTags == numberTags && b.likelierNumber() == object.TagFloat {
		set &^= object.TagFloat.Set()
		b.when(ir.Eq, v.tag, b.tagConst(object.TagFloat), hot, func() { body(b.refine(v), object.TagFloat) })
	}
	for tag := object.TagNil; set != 0 && !b.dead(); tag++ {
		if !set.Has(tag) {
			continue
		}
		// Every tag but the last gets a branch. The last gets the check, which also rejects
		// all tags that were not seen.
		if set &^= tag.Set(); set != 0 {
			b.when(ir.Eq, v.tag, b.tagConst(tag), hot, func() { body(b.refine(v), tag) })
		} else if v = b.expect(v, tag); !b.dead() {
			body(v, tag)
		}
	}
}

// likelierNumber is for an instruction that has met both types of number. One of them tends to be
// only a first value, such as an integer 0 or math.huge.
func (b *builder) likelierNumber() object.Tag {
	if op := b.lua().code().Op; op != bytecode.Call && op != bytecode.TailCall && b.saw(feedback.Infinite) {
		return object.TagInt
	}
	return object.TagFloat
}

// inSet returns a comparison that holds if the tag is in set.
func (b *builder) inSet(tag *ir.Value, set object.TagSet) (ir.Cond, *ir.Value, *ir.Value) {
	can := b.tags(val{tag: tag})
	if one, ok := only(can & set); ok {
		return ir.Eq, tag, b.tagConst(one)
	} else if one, ok := only(can &^ set); ok {
		return ir.Ne, tag, b.tagConst(one)
	} else if can&set == 0 || can&set == can {
		return ir.Eq, b.int(int64(can & set)), b.int(int64(can))
	}
	// Test the tag's bit in the set.
	return ir.AnyBits, b.op(ir.Shr, b.int(int64(set)), tag), b.int(1)
}

// checkTags checks that the tag of v is in set.
func (b *builder) checkTags(v val, set object.TagSet, reason feedback.Reason) {
	cond, x, y := b.inSet(v.tag, set)
	b.check(cond, x, y, reason)
	b.narrow(v.tag, set)
}

// specialize guards that a result has the one type that the instruction has given.
func (b *builder) specialize(v val) val {
	if tag, ok := only(b.seenTags()); ok && b.tags(v).Has(tag) && !b.hasFailed(feedback.ResultType) {
		b.guard(ir.Eq, v.tag, b.tagConst(tag), feedback.ResultType)
	}
	return b.refine(v)
}
