package opt

import (
	"math"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// applyRanges bounds each word by an interval, and removes the comparisons that the
// bounds decide. A value has the interval of its definition, narrowed in the blocks
// under each guard or branch on it. There is one sweep and no fixed point: the phi of
// a loop is bounded if it counts toward a loop test, or if what comes round the loop
// is bounded whatever the phi was, as a remainder is.
//
//	v1 = phi 1, v4          with v1 < n on the way to v4 = add v1, 1
//	v2 = rem v1, 7
//	v3 = select lt v2, 0, v9, v2     is v2
func applyRanges(u *unit) {
	n := u.f.NumValues()
	r := ranges{unit: u, flow: u.flow, latest: arena.Table[int32](&u.scratch, n), bounds: arena.Table[bound](&u.scratch, n+1)[:1]}
	u.nonNegative = arena.Table[bool](&u.lasting, n)
	u.rewrite(r.visit)
}

type ranges struct {
	*unit
	flow   *ir.Flow
	at     *ir.Block
	latest []int32 // by ID, an index in bounds, or 0 for a value not yet visited
	bounds []bound
}

// A bound holds of a value wherever block dominates.
type bound struct {
	interval
	block    *ir.Block
	previous int32 // the bound before it on the same value, or 0
}

// lookahead is how many operations deep a value that is not yet visited is examined.
const lookahead = 4

func (r *ranges) visit(v *ir.Value) *ir.Value {
	// On entering a block, learn from the branch that leads to it.
	if r.at != v.Block {
		r.at = v.Block
		if branch, cond := entryTest(r.at); branch != nil {
			r.assume(cond, branch.Args[0], branch.Args[1])
		}
	}
	if w := r.simplify(v); w != v {
		return w
	}
	if v.Op.Has(ir.Compares) && !v.Cond.IsFloat() {
		if holds, known := compareIntervals(r.of(v.Args[0]), r.of(v.Args[1])).decide(v.Cond); known {
			return r.decide(v, holds)
		}
		// Only now, or the guard would prove itself.
		if v.Op == ir.Guard {
			r.assume(v.Cond, v.Args[0], v.Args[1])
		}
	}
	if v.Type != ir.Word {
		return v
	}
	result := r.evaluate(v, lookahead)
	// A value with an effect must stay, even if its result is known.
	if result.isConst() && (v.Op == ir.Phi || v.Op.Has(ir.Pure|ir.ControlDependent)) {
		return r.f.Const(result.lo)
	}
	switch v.Op {
	case ir.Div, ir.Rem:
		a := r.of(v.Args[0])
		// Strength reduction has a shorter sequence for a dividend that is not negative.
		r.nonNegative[v.ID] = a.lo >= 0
		if v.Op == ir.Rem && a.lo >= 0 && a.hi < r.of(v.Args[1]).lo {
			return v.Args[0]
		}
	case ir.And:
		if mask := v.Args[1]; mask.IsConst() && r.of(v.Args[0]).possibleBits()&^mask.Aux == 0 {
			return v.Args[0]
		}
	}
	r.record(v, result)
	return v
}

func (r *ranges) record(v *ir.Value, i interval) {
	r.bounds = append(r.bounds, bound{i, r.at, r.latest[v.ID]})
	r.latest[v.ID] = int32(len(r.bounds) - 1)
}

// of bounds a visited value here.
func (r *ranges) of(v *ir.Value) interval { return r.in(r.at, v, 0) }

// in bounds v at the end of b, or of as much of it as was visited.
func (r *ranges) in(b *ir.Block, v *ir.Value, depth int) interval {
	if v = r.resolve(v); v.IsConst() {
		return exactly(v.Aux)
	}
	i := r.latest[v.ID]
	// The sweep has not got to v, which comes round a back edge. Bound it from its
	// definition.
	if i == 0 && depth > 0 {
		return r.evaluate(v, depth-1)
	}
	// The latest bound that applies takes in the earlier ones.
	for probes := 0; i != 0 && probes < maxProbes; probes++ {
		if r.flow.Dominates(r.bounds[i].block, b) {
			return r.bounds[i].interval
		}
		i = r.bounds[i].previous
	}
	return anyWord
}

func (r *ranges) assume(cond ir.Cond, a, b *ir.Value) {
	if !cond.IsFloat() {
		x, y := r.of(a), r.of(b)
		r.narrow(a, x, x.given(cond, y))
		r.narrow(b, y, y.given(swap(cond), x))
	}
}

// narrow also passes the news from x+c on to x, as from an index less one to the index.
func (r *ranges) narrow(v *ir.Value, before, after interval) {
	if after == before || v.IsConst() {
		return
	}
	r.record(v, after)
	if v.Op == ir.Add && v.Args[1].IsConst() {
		x := r.of(v.Args[0])
		r.narrow(v.Args[0], x, x.intersect(after.add(exactly(-v.Args[1].Aux))))
	}
}

// evaluate bounds v by its definition.
func (r *ranges) evaluate(v *ir.Value, depth int) interval {
	arg := func(i int) interval { return r.in(v.Block, v.Args[i], depth) }
	switch v.Op {
	case ir.Add, ir.Sub, ir.Mul, ir.Div, ir.Rem, ir.And, ir.Or, ir.Xor, ir.Shl, ir.Shr, ir.Sar:
		return arg(0).apply(v.Op, arg(1))
	case ir.Neg:
		return arg(0).neg()
	case ir.Test:
		return interval{0, 1}
	case ir.Select:
		return r.arm(v, v.Cond, v.Args[2], depth).union(r.arm(v, v.Cond.Negate(), v.Args[3], depth))
	case ir.Load8:
		return interval{0, math.MaxUint8}
	case ir.Load16:
		return interval{0, math.MaxUint16}
	case ir.Load32:
		return interval{0, math.MaxUint32}
	case ir.VarArgCount:
		return interval{0, math.MaxInt64}
	case ir.Phi:
		return r.evaluatePhi(v, depth)
	}
	return anyWord
}

// arm bounds the result v of a Select, which it has when cond holds.
func (r *ranges) arm(choice *ir.Value, cond ir.Cond, v *ir.Value, depth int) interval {
	result := r.in(choice.Block, v, depth)
	tested := choice.Args[0]
	if cond.IsFloat() || v != tested && (v.Op != ir.Add || v.Args[0] != tested) {
		return result
	}
	narrowed := r.in(choice.Block, tested, depth).given(cond, r.in(choice.Block, choice.Args[1], depth))
	if v != tested {
		narrowed = narrowed.add(r.in(choice.Block, v.Args[1], depth))
	}
	return result.intersect(narrowed)
}

func (r *ranges) evaluatePhi(phi *ir.Value, depth int) interval {
	b := phi.Block
	if len(phi.Args) == 0 || len(phi.Args) > 4 && b != r.at {
		return anyWord
	}
	result := r.in(b.Preds[0], phi.Args[0], depth)
	for i := 1; i < len(phi.Args) && result != anyWord; i++ {
		if next := r.resolve(phi.Args[i]); next.Op == ir.Add && r.resolve(next.Args[0]) == phi && b == r.at {
			result = result.union(r.counter(phi, next, b.Preds[i], min(depth, 1)))
		} else {
			result = result.union(r.in(b.Preds[i], next, depth))
		}
	}
	if result != anyWord && b == r.at && !r.countsOneWay(phi) {
		return anyWord
	}
	return result
}

// step returns what next adds to phi, if that is a constant.
func (r *ranges) step(phi, next *ir.Value) int64 {
	if next = r.resolve(next); next.Op == ir.Add && r.resolve(next.Args[0]) == phi {
		if c := r.resolve(next.Args[1]); c.IsConst() {
			return c.Aux
		}
	}
	return 0
}

// countsOneWay checks what counter takes for granted: that no back edge steps the other way.
func (r *ranges) countsOneWay(phi *ir.Value) bool {
	up, down := false, false
	for _, next := range phi.Args {
		step := r.step(phi, next)
		up, down = up || step > 0, down || step < 0
	}
	return !up || !down
}

// counter bounds next, which is phi plus a step and comes round the loop from latch,
// on the side that it moves toward. On the other side it gives the entry value of
// phi, as next does not pass what phi was unless it wraps.
func (r *ranges) counter(phi, next *ir.Value, latch *ir.Block, depth int) interval {
	step, entry := r.step(phi, next), r.in(phi.Block.Preds[0], phi.Args[0], 0)
	if step == 0 {
		return anyWord
	}
	before, after := anyWord, anyWord // what the loop's tests say of phi and of next
	for b := latch; b != phi.Block; b = r.flow.Idom(b) {
		branch, cond := entryTest(b)
		if branch == nil || cond.IsFloat() {
			continue
		}
		for i := range 2 {
			if tested := r.resolve(branch.Args[i]); tested == phi {
				before = before.given(cond, r.in(b, branch.Args[1-i], depth))
			} else if tested == next {
				after = after.given(cond, r.in(b, branch.Args[1-i], depth))
			}
			cond = swap(cond)
		}
	}
	if len(phi.Args) == 2 {
		before = before.intersect(after.union(entry))
	}
	if step > 0 && before.hi <= math.MaxInt64-step {
		return interval{entry.lo, max(entry.lo, min(before.hi+step, after.hi))}
	} else if step < 0 && before.lo >= math.MinInt64-step {
		return interval{min(entry.hi, max(before.lo+step, after.lo)), entry.hi}
	}
	return anyWord
}
