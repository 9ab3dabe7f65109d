package ir

import (
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
)

// A Flow holds the dominators and loops of a Func. It is valid until an edge changes.
type Flow struct {
	// Loops is in the order of the headers, so a loop comes before those inside it.
	Loops []*Loop

	tree   domTree
	loopOf []*Loop
}

// A Loop is the blocks of Func.Blocks from Header to Last. Header.Preds[0] is its
// only way in and has no other successor; the other predecessors are back edges.
type Loop struct {
	Header, Last *Block
	Parent       *Loop
	Depth        int // 1 for an outermost loop
}

// Contains reports whether inner is l or is nested in l. Inner may be nil.
func (l *Loop) Contains(inner *Loop) bool {
	for inner != nil && inner.Depth > l.Depth {
		inner = inner.Parent
	}
	return inner == l
}

// Idom returns the immediate dominator of b, or nil for the entry.
func (fl *Flow) Idom(b *Block) *Block { return fl.tree.nodes[b.ID].idom }

// Dominates reports in constant time whether every path to b passes a. A block
// dominates itself.
func (fl *Flow) Dominates(a, b *Block) bool { return fl.tree.dominates(a, b) }

// LoopOf returns the innermost loop that holds b, or nil.
func (fl *Flow) LoopOf(b *Block) *Loop { return fl.loopOf[b.ID] }

// Analyze brings the graph of f into the form that passes and back ends rely on:
//
//   - Every block is reachable.
//   - No edge goes from a block with two successors to one with several predecessors.
//   - A loop has one entry edge, as Loop says.
//   - A block is Cold if all its predecessors are, back edges aside.
//   - In f.Blocks only back edges go backward, each loop is contiguous, and a Branch
//     is followed by its first successor unless that leaves the loop.
//
// It panics if f is irreducible, which Verify reports as an error.
func Analyze(f *Func) *Flow {
	fl := &Flow{tree: dominators(f)}
	if from, to := fl.tree.irreducibleEdge(); from != nil {
		panic(fmt.Sprintf("%s: the edge from %v to %v makes the graph irreducible", f.Name, from, to))
	}
	if len(fl.tree.order) < len(f.Blocks) {
		dropUnreachable(f, &fl.tree)
	}
	before := f.NumBlocks()
	for _, b := range fl.tree.order {
		if len(b.Preds) > 1 {
			unifyLoopEntries(f, b, &fl.tree)
		}
	}
	splitCriticalEdges(f)
	if f.NumBlocks() != before {
		fl.tree = dominators(f)
	}
	fl.findLoops(f)
	fl.schedule(f)
	return fl
}

// Phis returns the phis of b, as a prefix of b.Values.
func (b *Block) Phis() []*Value {
	n := 0
	for n < len(b.Values) && b.Values[n].Op == Phi {
		n++
	}
	return b.Values[:n]
}

// RemovePred removes the i'th predecessor of b with its phi arguments. It leaves
// that block's Succs to the caller.
func (b *Block) RemovePred(i int) {
	b.Preds = slices.Delete(b.Preds, i, i+1)
	for _, phi := range b.Phis() {
		phi.Args = slices.Delete(phi.Args, i, i+1)
	}
}

func dropUnreachable(f *Func, t *domTree) {
	f.Blocks = append(f.Blocks[:0], t.order...)
	for _, b := range f.Blocks {
		for i := len(b.Preds) - 1; i >= 0; i-- {
			if !t.reaches(b.Preds[i]) {
				b.RemovePred(i)
			}
		}
	}
}

// unifyLoopEntries makes Preds[0] the only entry of b, if b is a loop header.
func unifyLoopEntries(f *Func, b *Block, t *domTree) {
	entries, last := 0, 0
	for i, p := range b.Preds {
		if !t.dominates(b, p) {
			entries, last = entries+1, i
		}
	}
	if entries == len(b.Preds) {
		return
	}
	if entries > 1 {
		mergeLoopEntries(f, b, t)
		last = len(b.Preds) - 1
	}
	b.Preds[0], b.Preds[last] = b.Preds[last], b.Preds[0]
	for _, phi := range b.Phis() {
		phi.Args[0], phi.Args[last] = phi.Args[last], phi.Args[0]
	}
}

// mergeLoopEntries leads the entry edges of header through a new block, which
// becomes its last predecessor.
func mergeLoopEntries(f *Func, header *Block, t *domTree) {
	merge, phis := f.NewBlock(), header.Phis()
	for _, phi := range phis {
		merge.Append(f.NewValue(Phi, phi.Type, 0))
	}
	for i := 0; i < len(header.Preds); {
		p := header.Preds[i]
		if t.dominates(header, p) {
			i++
			continue
		}
		p.Succs[slices.Index(p.Succs, header)] = merge
		merge.Preds = append(merge.Preds, p)
		for j, phi := range phis {
			merge.Values[j].Args = append(merge.Values[j].Args, phi.Args[i])
		}
		header.RemovePred(i)
	}
	for j, phi := range phis {
		phi.Args = append(phi.Args, merge.Values[j])
	}
	merge.Append(f.NewValue(Jump, Void, 0))
	merge.Link(header)
}

func splitCriticalEdges(f *Func) {
	for _, b := range f.Blocks {
		if len(b.Succs) < 2 {
			continue
		}
		for i, s := range b.Succs {
			if len(s.Preds) < 2 {
				continue
			}
			edge, ends := f.NewBlock(), []*Block{b, s}
			edge.Preds, edge.Succs, edge.Cold = ends[:1:1], ends[1:], s.Cold
			edge.Append(f.NewValue(Jump, Void, 0))
			b.Succs[i], s.Preds[slices.Index(s.Preds, b)] = edge, edge
		}
	}
}

// findLoops walks back from the back edges of each header, inner loops first.
func (fl *Flow) findLoops(f *Func) {
	fl.loopOf = arena.Table[*Loop](&f.Scratch, len(fl.tree.nodes))
	var work []*Block
	for _, header := range slices.Backward(fl.tree.order) {
		if len(header.Preds) < 2 || !fl.Dominates(header, header.Preds[1]) {
			continue
		}
		loop := &arena.Table[Loop](&f.Scratch, 1)[0]
		loop.Header, fl.loopOf[header.ID] = header, loop
		for work = append(work, header.Preds[1:]...); len(work) > 0; {
			b := work[len(work)-1]
			work = work[:len(work)-1]
			inner := fl.loopOf[b.ID]
			if inner == nil {
				fl.loopOf[b.ID] = loop
				work = append(work, b.Preds...)
				continue
			}
			for inner.Parent != nil {
				inner = inner.Parent
			}
			if inner != loop {
				inner.Parent = loop
				work = append(work, inner.Header.Preds[0])
			}
		}
	}
	for _, b := range fl.tree.order {
		if loop := fl.loopOf[b.ID]; loop != nil && loop.Header == b {
			loop.Depth = 1 + loop.Parent.depth()
		}
	}
}

func (l *Loop) depth() int {
	if l == nil {
		return 0
	}
	return l.Depth
}

// schedule sorts the blocks topologically. A block whose predecessors are placed
// waits on the stack for its loop depth, and a loop's stack is emptied before any
// block outside it is taken.
func (fl *Flow) schedule(f *Func) {
	placedPreds := arena.Table[int32](&f.Scratch, f.NumBlocks())
	ready := [][]*Block{{f.Blocks[0]}}
	f.Blocks = f.Blocks[:0]
	var open *Loop
	for {
		stack := &ready[open.depth()]
		if len(*stack) == 0 {
			if open == nil {
				return
			}
			open.Last = f.Blocks[len(f.Blocks)-1]
			open = open.Parent
			continue
		}
		b := (*stack)[len(*stack)-1]
		*stack = (*stack)[:len(*stack)-1]
		f.Blocks = append(f.Blocks, b)
		forward := b.Preds
		if loop := fl.loopOf[b.ID]; loop != open {
			open, forward = loop, b.Preds[:1]
			fl.Loops = append(fl.Loops, loop)
			if loop.Depth == len(ready) {
				ready = append(ready, nil)
			}
		}
		if len(forward) > 0 && !slices.ContainsFunc(forward, func(p *Block) bool { return !p.Cold }) {
			b.Cold = true
		}
		for _, s := range slices.Backward(b.Succs) {
			loop := fl.loopOf[s.ID]
			if loop != nil && loop.Header == s {
				if s.Preds[0] == b {
					ready[loop.Depth-1] = append(ready[loop.Depth-1], s)
				}
			} else if placedPreds[s.ID]++; int(placedPreds[s.ID]) == len(s.Preds) {
				ready[loop.depth()] = append(ready[loop.depth()], s)
			}
		}
	}
}
