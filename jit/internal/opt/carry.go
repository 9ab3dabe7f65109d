package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// carryStores keeps in a register the element that one iteration stores and the next loads. Such a loop runs as fast
// as that value gets round, and a trip through memory takes longer than most arithmetic:
//
//	loop: x = a[i-1]               x0 = a[first-1]
//	      y = x * c          loop: x = phi x0, y
//	      a[i] = y                 y = x * c
//	                               a[i] = y
func carryStores(u *unit) {
	for _, l := range u.longLoops() {
		store := l.onlyElementStore()
		if store == nil {
			continue
		}
		base, counter := addressOf(store)
		if l.defines(base) || counter == nil || counter.Op != ir.Phi || counter.Block != l.Header {
			continue
		}
		previous, step := splitOffset(counter.Args[1])
		if previous != counter || step == 0 {
			continue
		}
		for _, b := range l.blocks {
			for _, v := range slices.Clone(b.Values) {
				if v.Op == ir.Load64 && v.Region == ir.Elements && slices.Equal(v.Args, store.Args[1:]) && v.Scale == store.Scale &&
					v.Scale == ir.MaxScale && v.Aux+step<<v.Scale == store.Aux && v.Type == store.Args[0].Type {
					l.carry(v, store)
				}
			}
		}
	}
	u.applyReplacements()
}

// onlyElementStore returns the store of a word that every iteration makes, if nothing else in the loop can change an element.
func (l *longLoop) onlyElementStore() (store *ir.Value) {
	for _, b := range l.blocks {
		for _, v := range b.Values {
			switch {
			case !v.Op.Has(ir.Writes), v.Op == ir.Charge, v.Op == ir.Poll, v.Op == ir.Barrier, v.Region == ir.Tags, v.Region == ir.Lengths:
			case store == nil && v.Op == ir.Store64 && v.Region == ir.Elements && l.u.flow.LoopOf(b) == l.Loop && l.u.flow.Dominates(b, l.latch):
				store = v
			default:
				return nil
			}
		}
	}
	return store
}

// carry replaces load with what store stored an iteration before.
func (l *longLoop) carry(load, store *ir.Value) {
	f, entry := l.u.f, l.Header.Preds[0]
	first := f.NewValue(ir.Load64, load.Type, load.Aux, load.Args[0], load.Args[1].Args[0])
	first.Scale, first.Region = load.Scale, load.Region
	// The check of its bounds is in the loop, so the first load is safe only where the peeled iteration has been.
	if !l.u.isTouched(first, entry) {
		return
	}
	if e := elementOf(first); e.index == nil {
		first.Args, first.Aux, first.Scale = first.Args[:1], e.offset, 0
	}
	appendBeforeTerminator(entry, first)
	phi := f.NewValue(ir.Phi, load.Type, 0, first, store.Args[0])
	phi.Block, l.Header.Values = l.Header, slices.Insert(l.Header.Values, 0, phi)
	l.u.replace(load, phi)
}

// isTouched reports whether b or one of its nearest dominators stores to the element that load reads.
func (u *unit) isTouched(load *ir.Value, b *ir.Block) bool {
	const nearest = 32
	want := elementOf(load)
	for i := 0; i < nearest && b != nil; i, b = i+1, u.flow.Idom(b) {
		if slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Op == ir.Store64 && v.Region == ir.Elements && elementOf(v) == want }) {
			return true
		}
	}
	return false
}

// An element is an address with all its constants in the offset.
type element struct {
	base, index *ir.Value
	scale       uint8
	offset      int64
}

func elementOf(access *ir.Value) element {
	base, index := addressOf(access)
	if index == nil {
		return element{base: base, offset: access.Aux}
	} else if index.IsConst() {
		return element{base: base, offset: access.Aux + index.Aux<<access.Scale}
	}
	index, n := splitOffset(index)
	return element{base, index, access.Scale, access.Aux + n<<access.Scale}
}
