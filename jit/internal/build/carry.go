package build

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// What each iteration leaves in a field, a captured variable or one item goes round the loop in a
// register too. The next iteration then neither waits for memory nor tests a tag:
//
//	for k = 1, n do                     f1 = the peeled iteration's sum
//	  c[j] = c[j] + a[k]         loop:  f2 = phi f1, f3
//	end                                 f3 = fadd f2, a[k]
//	                                    store64 f3
//
// The stores all stay, so nothing else needs to know. The peeled iteration shows which cells there are. If
// the loop stores to others, as when each iteration has another object, their phis are dead code.

const maxCells = 8 // of one loop

// A cell is where the payload or the tag of a value is. A tag is carried only as a constant.
type cell struct {
	base, index *ir.Value
	member
	isTag bool
}

// A carriedCell is one that a header takes to hold a value.
type carriedCell struct {
	cell
	value *ir.Value
	fact  *fact
}

// noteStore is for a store to c.
func (b *builder) noteStore(c cell) {
	c.base = b.resolve(c.base)
	if l := b.current; l != nil && l.tentative && !l.hints.carriesNothing && len(l.cells) < maxCells && !slices.Contains(l.cells, c) {
		l.cells = append(l.cells, c)
	}
}

// valueIn returns what c is known to hold, or nil.
func (b *builder) valueIn(c cell) *ir.Value {
	v := b.lookup(b.loadKey(c.base, c.index, c.member))
	if v == nil || c.isTag && !b.resolve(v).IsConst() {
		return nil
	}
	return b.resolve(v)
}

// A knownCell is what each of some edges has in a cell.
type knownCell struct {
	cell
	values []*ir.Value
}

// knownCells returns those cells of the current loop that all the edges know, as a store on one of them is about to make their merge forget.
func (b *builder) knownCells(edges []*abstractState) (known []knownCell) {
	if b.current == nil {
		return nil
	}
	for _, c := range b.current.cells {
		hasStored := func(e *abstractState) bool { return e.memory[c.class] != edges[0].memory[c.class] }
		isUnknown := func(e *abstractState) bool {
			b.st = e
			return b.find(b.loadKey(c.base, c.index, c.member)) == nil // which, unlike valueIn, is no use of a fact
		}
		if !slices.ContainsFunc(edges, hasStored) || slices.ContainsFunc(edges, isUnknown) {
			continue
		}
		values := b.f.NewList(len(edges))
		for i := range edges {
			b.st = edges[i]
			values[i] = b.valueIn(c)
		}
		if !slices.Contains(values, nil) && !(c.isTag && slices.ContainsFunc(values, func(v *ir.Value) bool { return v != values[0] })) {
			known = append(known, knownCell{c, values})
		}
	}
	return known
}

// chooseCarried comes before the header of a loop whose peeled iteration has stored to the given cells.
func (b *builder) chooseCarried(cells []cell) (carried []carriedCell) {
	for _, c := range cells {
		if v := b.valueIn(c); v != nil && c.isTag {
			carried = append(carried, carriedCell{cell: c, value: v})
		} else if v != nil {
			carried = append(carried, carriedCell{cell: c, value: b.f.NewValue(ir.Phi, ir.Word, 0, v)})
		}
	}
	return carried
}

// assumeCarried comes after the header's phis, and returns the cells.
func (h *header) assumeCarried() (cells []cell) {
	for i, c := range h.carried {
		k := h.b.loadKey(c.base, c.index, c.member)
		h.b.remember(k, c.value)
		h.carried[i].fact, cells = h.b.find(k), append(cells, c.cell)
	}
	return cells
}

// connectCarried is for the back edge.
func (h *header) connectCarried() {
	for _, c := range h.carried {
		next := h.b.valueIn(c.cell)
		if next == nil || c.isTag && next != c.value {
			next, h.b.lost = c.value, append(h.b.lost, lostCell{c.fact, h.hints})
		}
		if !c.isTag {
			c.value.Args = append(c.value.Args, next)
		}
	}
}

// A lostCell is a carried one that its back edge does not know, so that the header's fact is wrong.
type lostCell struct {
	fact  *fact
	hints *loopHints
}

// checkLostCells asks for another attempt if anything has relied on one. It comes last, as the code after a loop's exits may have.
func (b *builder) checkLostCells() {
	for _, c := range b.lost {
		if c.fact.used {
			c.hints.carriesNothing, b.again = true, true
		}
	}
}
