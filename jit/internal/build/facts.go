package build

import (
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// The builder numbers values as it emits them, and remembers what guards and branches
// have proved. Both are kept as facts. A fact belongs to the block in which it was
// made, and holds wherever that block dominates.
//
//	b0: branch eq v1, int -> b1 b2
//	b1: (fact: v1 is int)        a guard that v1 is int emits nothing here
//	b2: (fact: v1 is not int)
//	b3: <- b1 b2                 neither b1 nor b2 dominates b3, so neither fact holds
//
// Facts are never removed or copied, which makes a branch cheap. A lookup goes through
// the newest facts for its key and takes the first whose block dominates the current
// one. That needs the dominator tree while the graph is still growing. It can be had
// because a block is made only when all forward edges to it are known, and a back edge
// changes no dominator.

// numbering holds what has been computed and learnt so far. Each fact is made in a
// block and holds wherever that block dominates.
type numbering struct {
	nodes    []node            // by block
	numbered [numBuckets]*fact // by the hash of their keys
	about    []*fact           // by value
	facts    arena.Arena[fact]
}

// A node is a block's place in the dominator tree. skip is an ancestor chosen so
// that any other is a logarithmic number of hops away.
type node struct {
	parent, skip ir.ID
	depth        int32
}

// A key is an operation with its operands, or a comparison.
type key struct {
	x, y   *ir.Value
	aux    int64
	memory ir.Version
	op     ir.Op
	cond   ir.Cond
}

// A fact gives the result for a key. About a value, it gives either the constant
// that it is or, if it is a tag, the tags that it can be.
type fact struct {
	key   key
	block ir.ID
	tags  object.TagSet
	used  bool // a lookup has found it
	value *ir.Value
	next  *fact
}

func (b *builder) newBlock(dominator *ir.Block) *ir.Block {
	n := node{}
	if dominator != nil {
		p := b.nodes[dominator.ID]
		n = node{parent: dominator.ID, skip: dominator.ID, depth: p.depth + 1}
		// Where the parent's two hops are equally long, jump over both. The lengths are then
		// of the form 2^k - 1, and few of them add up to any distance.
		if s := b.nodes[p.skip]; p.depth-s.depth == s.depth-b.nodes[s.skip].depth {
			n.skip = s.skip
		}
	}
	b.nodes = append(b.nodes, n)
	return b.f.NewBlock()
}

func (b *builder) ancestor(block ir.ID, depth int32) ir.ID {
	for n := &b.nodes[block]; n.depth > depth; n = &b.nodes[block] {
		if block = n.parent; b.nodes[n.skip].depth >= depth {
			block = n.skip
		}
	}
	return block
}

func (b *builder) commonDominator(x, y ir.ID) ir.ID {
	depth := min(b.nodes[x].depth, b.nodes[y].depth)
	for x, y = b.ancestor(x, depth), b.ancestor(y, depth); x != y; {
		x, y = b.nodes[x].parent, b.nodes[y].parent
	}
	return x
}

// maxFacts bounds a search, which many sibling branches would make quadratic.
const maxFacts = 48

func (b *builder) holdsHere(f *fact) bool {
	return b.ancestor(b.st.block.ID, b.nodes[f.block].depth) == f.block
}

const numBuckets = 2048

func (k *key) bucket() uint64 {
	h := uint64(k.aux)<<24 + uint64(k.memory)<<40 + uint64(k.op)<<56
	if k.x != nil {
		h += uint64(k.x.ID)
	}
	if k.y != nil {
		h += uint64(k.y.ID) << 14
	}
	return h * 0x9e3779b97f4a7c15 >> 32 % numBuckets
}

func (b *builder) find(k key) *fact {
	for i, f := 0, b.numbered[k.bucket()]; f != nil && i < maxFacts && !b.dead(); i, f = i+1, f.next {
		if f.key == k && b.holdsHere(f) {
			return f
		}
	}
	return nil
}

func (b *builder) lookup(k key) *ir.Value {
	f := b.find(k)
	if f == nil {
		return nil
	}
	f.used = true
	return f.value
}

func (b *builder) remember(k key, v *ir.Value) {
	if !b.dead() {
		f, list := b.facts.New(), &b.numbered[k.bucket()]
		f.key, f.block, f.value, f.next = k, b.st.block.ID, v, *list
		*list = f
	}
}

// factAbout returns the latest fact about v that holds here.
func (b *builder) factAbout(v *ir.Value) *fact {
	if int(v.ID) >= len(b.about) || b.dead() {
		return nil
	}
	for f := b.about[v.ID]; f != nil; f = f.next {
		if b.holdsHere(f) {
			return f
		}
	}
	return nil
}

func (b *builder) note(v, constant *ir.Value, tags object.TagSet) {
	if b.dead() || v.IsConst() {
		return
	}
	if int(v.ID) >= len(b.about) {
		b.about = append(b.about, make([]*fact, int(v.ID)/2+256+int(v.ID)-len(b.about))...)
	}
	f := b.facts.New()
	f.block, f.value, f.tags, f.next = b.st.block.ID, constant, tags, b.about[v.ID]
	b.about[v.ID] = f
}

// resolve returns the constant that v is known to be here, or else v.
func (b *builder) resolve(v *ir.Value) *ir.Value {
	if f := b.factAbout(v); f != nil && f.value != nil {
		return f.value
	}
	return v
}

// know records that v is n from here on.
func (b *builder) know(v *ir.Value, n int64) { b.note(v, b.int(n), 0) }

// possible returns the values that v can have if it is known to be a tag, else 0.
func (b *builder) possible(v *ir.Value) object.TagSet {
	if f := b.factAbout(v); f != nil && f.value == nil {
		return f.tags
	} else if f != nil {
		v = f.value
	}
	if v.Op == ir.Const && uint64(v.Aux) < uint64(object.NumTags) {
		return object.Tag(v.Aux).Set()
	}
	return 0
}

// narrow records that the tag v is one of set from here on.
func (b *builder) narrow(v *ir.Value, set object.TagSet) {
	old := b.possible(v)
	if old != 0 {
		set &= old
	}
	if tag, ok := only(set); ok && set != old {
		b.know(v, int64(tag))
	} else if set != old && set != 0 {
		b.note(v, nil, set)
	}
}

// only returns the tag of a set of one.
func only(set object.TagSet) (object.Tag, bool) {
	return object.Tag(bits.TrailingZeros16(uint16(set))), bits.OnesCount16(uint16(set)) == 1
}

// satisfying returns the tags of which cond holds with the constant n.
func satisfying(cond ir.Cond, n int64) (set object.TagSet, ok bool) {
	if uint64(n) >= uint64(object.NumTags) {
		return 0, false
	}
	// The low bit of a Cond negates it. As a set, tag - 1 is all the tags below n.
	switch tag := object.Tag(n).Set(); cond &^ 1 {
	case ir.Eq:
		set = tag
	case ir.Below:
		set = tag - 1
	case ir.BelowEq:
		set = 2*tag - 1
	default:
		return 0, false
	}
	if cond&1 != 0 {
		set = object.AnyTag &^ set
	}
	return set, true
}

// holds reports whether cond holds of x and y here, if that is known.
func (b *builder) holds(cond ir.Cond, x, y *ir.Value) (holds, known bool) {
	x, y = b.resolve(x), b.resolve(y)
	// Try constants, then the tags that x can have, and last the comparisons that were
	// made before. One fact serves a condition and its negation.
	if holds, known = opt.Holds(cond, x, y); known {
		return holds, true
	}
	if set, ok := satisfying(cond, y.Aux); ok && y.Op == ir.Const {
		if can := b.possible(x); can != 0 && (can&set == 0 || can&set == can) {
			return can&set != 0, true
		}
	}
	if v := b.lookup(key{op: ir.Test, cond: cond &^ 1, x: x, y: y}); v != nil {
		return v.Aux == int64(cond&1), true
	}
	return false, false
}

// learn records that cond holds of x and y from here on.
func (b *builder) learn(cond ir.Cond, x, y *ir.Value) {
	x, y = b.resolve(x), b.resolve(y)
	if set, ok := satisfying(cond, y.Aux); y.Op == ir.Const && cond == ir.Eq {
		b.know(x, y.Aux)
	} else if ok && y.Op == ir.Const && b.possible(x) != 0 {
		b.narrow(x, set)
	} else {
		b.remember(key{op: ir.Test, cond: cond &^ 1, x: x, y: y}, b.int(int64(cond&1)))
	}
}
