package ir

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
)

// A domTree is the dominator tree of the blocks that the entry reaches.
type domTree struct {
	order []*Block // a reverse postorder
	nodes []domNode
}

type domNode struct {
	idom *Block
	rank int32 // 1 + the index in order, or 0 if unreachable
	// The block dominates those whose first is in [first, first+size).
	first, size int32
}

// dominators iterates to a fixed point over a reverse postorder, which for a
// reducible graph takes one round and one more to confirm it. It leaves f alone.
func dominators(f *Func) domTree {
	t := domTree{order: arena.Table[*Block](&f.Scratch, len(f.Blocks))[:0], nodes: arena.Table[domNode](&f.Scratch, f.NumBlocks())}
	t.visit(f.Blocks[0])
	slices.Reverse(t.order)
	for i, b := range t.order {
		t.nodes[b.ID].rank = int32(i + 1)
	}
	for changed := true; changed; {
		changed = false
		for _, b := range t.order[1:] {
			var idom *Block
			for _, p := range b.Preds {
				if n := &t.nodes[p.ID]; n.idom != nil || n.rank == 1 {
					idom = t.commonDominator(idom, p)
				}
			}
			if n := &t.nodes[b.ID]; n.idom != idom {
				n.idom, changed = idom, true
			}
		}
	}
	t.number()
	return t
}

func (t *domTree) visit(b *Block) {
	t.nodes[b.ID].size = 1
	for _, s := range slices.Backward(b.Succs) {
		if t.nodes[s.ID].size == 0 {
			t.visit(s)
		}
	}
	t.order = append(t.order, b)
}

func (t *domTree) commonDominator(a, b *Block) *Block {
	if a == nil {
		return b
	}
	for a != b {
		if t.nodes[a.ID].rank > t.nodes[b.ID].rank {
			a = t.nodes[a.ID].idom
		} else {
			b = t.nodes[b.ID].idom
		}
	}
	return a
}

// number lays the tree out in preorder. A block's first is at first its offset
// from its parent's.
func (t *domTree) number() {
	for _, b := range slices.Backward(t.order[1:]) {
		n := &t.nodes[b.ID]
		parent := &t.nodes[n.idom.ID]
		n.first = parent.size
		parent.size += n.size
	}
	for _, b := range t.order[1:] {
		n := &t.nodes[b.ID]
		n.first += t.nodes[n.idom.ID].first
	}
}

func (t *domTree) reaches(b *Block) bool { return t.nodes[b.ID].rank != 0 }

func (t *domTree) dominates(a, b *Block) bool {
	n := &t.nodes[a.ID]
	return uint32(t.nodes[b.ID].first-n.first) < uint32(n.size)
}

// irreducibleEdge returns an edge that closes a cycle without going to a dominator.
func (t *domTree) irreducibleEdge() (from, to *Block) {
	for _, b := range t.order {
		for _, s := range b.Succs {
			if t.nodes[s.ID].rank <= t.nodes[b.ID].rank && !t.dominates(s, b) {
				return b, s
			}
		}
	}
	return nil, nil
}
