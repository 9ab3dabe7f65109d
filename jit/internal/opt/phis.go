package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// removePhis removes each phi that can have only one value, alone or in a cycle of
// phis, and each that repeats another of its block.
//
//	v1 = phi v0, v2     in a loop header
//	v2 = phi v1, v0     in the loop: both are v0
func removePhis(u *unit) {
	search := cycleSearch{unit: u, seenFrom: arena.Table[*ir.Value](&u.scratch, u.f.NumValues())}
	var distinct []*ir.Value
	for _, b := range u.f.Blocks {
		distinct = distinct[:0]
		for _, phi := range b.Phis() {
			u.resolveAll(phi.Args)
			if w := soleArgument(phi); w != phi {
				u.replace(phi, w)
			} else if search.keepsEntryValue(phi) {
				u.replace(phi, phi.Args[0])
			} else if i := slices.IndexFunc(distinct, func(w *ir.Value) bool { return samePhi(w, phi) }); i >= 0 {
				u.replace(phi, distinct[i])
			} else {
				distinct = append(distinct, phi)
			}
		}
	}
	u.applyReplacements()
}

// soleArgument returns the only argument of phi other than itself, or else phi.
func soleArgument(phi *ir.Value) *ir.Value {
	sole := phi
	for _, arg := range phi.Args {
		if sole == phi {
			sole = arg
		} else if arg != sole && arg != phi {
			return phi
		}
	}
	return sole
}

func samePhi(a, b *ir.Value) bool {
	for i, arg := range a.Args {
		if arg != b.Args[i] && (arg != a || b.Args[i] != b) {
			return false
		}
	}
	return true
}

type cycleSearch struct {
	*unit
	seenFrom []*ir.Value // by ID, the header phi whose search last passed a value
}

// keepsEntryValue reports whether phi heads a loop in which only its first argument
// ever flows into it.
func (s *cycleSearch) keepsEntryValue(phi *ir.Value) bool {
	loop := s.flow.LoopOf(phi.Block)
	return loop != nil && loop.Header == phi.Block && s.onlyEntryValue(phi, phi, loop)
}

func (s *cycleSearch) onlyEntryValue(v, head *ir.Value, loop *ir.Loop) bool {
	// A phi that this search has passed already can bring in nothing new.
	if v == head.Args[0] || s.seenFrom[v.ID] == head {
		return true
	}
	if v.Op != ir.Phi || !loop.Contains(s.flow.LoopOf(v.Block)) {
		return false
	}
	s.seenFrom[v.ID] = head
	for _, arg := range v.Args {
		if !s.onlyEntryValue(s.resolve(arg), head, loop) {
			return false
		}
	}
	return true
}
