package opt

import (
	"math/bits"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// numberValues replaces each value that repeats one that dominates it, and decides
// each comparison that dominating guards and branches imply. It folds as it goes,
// as either step gives the other more to do.
//
//	guard lt v0, v1
//	guard ne v1, v0     is removed
func numberValues(u *unit) {
	seen, flow := newTable(&u.scratch, u.f.NumValues()), u.flow
	var block *ir.Block
	u.rewrite(func(v *ir.Value) *ir.Value {
		// On entering a block, learn from the branch that leads to it.
		if block != v.Block {
			block = v.Block
			if branch, cond := entryTest(block); branch != nil {
				seen.learn(block, cond, branch)
			}
		}
		if w := u.simplify(v); w != v {
			return w
		}
		if v.Op.Has(ir.Compares) {
			if holds, known := seen.known(flow, v).decide(v.Cond); known {
				return u.decide(v, holds)
			}
			// Only now, or the guard would prove itself.
			if v.Op == ir.Guard {
				seen.learn(block, v.Cond, v)
			}
		}
		// A ControlDependent value or a load is safe to share though not to move: the one that
		// dominates has already run, behind its own checks.
		if v.Op.Has(ir.Pure|ir.ControlDependent) || v.Op.Has(ir.Reads) && v.Memory != ir.Volatile && v.Memory != ir.Acquire {
			return seen.share(flow, v)
		}
		return v
	})
}

// A table is a hash table of the values and comparisons seen so far. Nothing leaves
// it: an entry applies in the blocks that its own dominates.
type table struct {
	buckets []int32 // 1 + an index in entries, as is entry.next
	entries []entry
}

type entry struct {
	value *ir.Value
	block *ir.Block
	next  int32
	// excluded is 0 if value is there to be shared. Otherwise it is the outcomes
	// that the first two arguments of value cannot have.
	excluded outcomes
}

// maxProbes bounds a search, which many sibling branches with the same values
// would otherwise make quadratic.
const maxProbes = 64

func newTable(s *arena.Scratch, values int) *table {
	return &table{arena.Table[int32](s, 1<<bits.Len(uint(values))), arena.Table[entry](s, values)[:0]}
}

func (t *table) bucket(hash uint64) *int32 {
	return &t.buckets[hash*0x9e3779b97f4a7c15>>32&uint64(len(t.buckets)-1)]
}

func (t *table) add(bucket *int32, e entry) {
	e.next = *bucket
	t.entries = append(t.entries, e)
	*bucket = int32(len(t.entries))
}

// hashArgs does not depend on their order.
func hashArgs(args []*ir.Value) uint64 {
	var hash uint64
	for _, arg := range args {
		hash += uint64(arg.ID) * uint64(arg.ID+40503)
	}
	return hash
}

// share returns an equal value that dominates v, or else adds v and returns it.
func (t *table) share(flow *ir.Flow, v *ir.Value) *ir.Value {
	bucket := t.bucket(hashArgs(v.Args) + uint64(v.Op+1)*7919 + uint64(v.Aux)*104729 + uint64(v.Memory)<<20)
	for i, probes := *bucket, 0; i != 0 && probes < maxProbes; probes++ {
		e := &t.entries[i-1]
		if e.excluded == 0 && sameValue(e.value, v) && flow.Dominates(e.block, v.Block) {
			return e.value
		}
		i = e.next
	}
	t.add(bucket, entry{value: v, block: v.Block})
	return v
}

func sameValue(a, b *ir.Value) bool {
	if a.Op != b.Op || a.Aux != b.Aux || a.Type != b.Type || a.Cond != b.Cond || a.Memory != b.Memory {
		return false
	}
	return slices.Equal(a.Args, b.Args) || a.Op.Has(ir.Commutative) && a.Args[0] == b.Args[1] && a.Args[1] == b.Args[0]
}

// learn notes that from here on, and wherever b dominates, cond holds of the arguments of test.
func (t *table) learn(b *ir.Block, cond ir.Cond, test *ir.Value) {
	t.add(t.bucket(hashArgs(test.Args)), entry{value: test, block: b, excluded: outcomesOf[cond.Negate()]})
}

// known returns the outcomes that remain for the comparison v.
func (t *table) known(flow *ir.Flow, v *ir.Value) outcomes {
	a, b, left := v.Args[0], v.Args[1], family(v.Cond)
	for i, probes := *t.bucket(hashArgs(v.Args[:2])), 0; i != 0 && probes < maxProbes; probes++ {
		e := &t.entries[i-1]
		if i = e.next; e.excluded == 0 || !flow.Dominates(e.block, v.Block) {
			continue
		}
		if x, y := e.value.Args[0], e.value.Args[1]; x == a && y == b {
			left &^= e.excluded
		} else if x == b && y == a {
			left &^= e.excluded.swapped()
		}
	}
	return left
}
