package opt

import (
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// removeDeadCode keeps the values that have an effect and those that they need,
// as arguments or in their frame states. Cycles of unused phis go too.
func removeDeadCode(u *unit) {
	l := liveness{unit: u, live: arena.Table[bool](&u.scratch, u.f.NumValues()), liveEnvs: arena.Table[bool](&u.scratch, len(u.envs))}
	for _, b := range u.f.Blocks {
		for _, v := range b.Values {
			if v.Op.Has(ir.Writes | ir.Deopts | ir.RunsCode | ir.Terminates) {
				l.live[v.ID] = true
				l.markAll(v.Args)
				if v.State != nil {
					l.markState(v)
				}
			}
		}
	}
	for _, b := range u.f.Blocks {
		kept := b.Values[:0]
		for _, v := range b.Values {
			if l.live[v.ID] {
				kept = append(kept, v)
			}
		}
		b.Values = kept
	}
}

type liveness struct {
	*unit
	live, liveEnvs []bool
}

func (l *liveness) markAll(values []*ir.Value) {
	for _, v := range values {
		if !l.live[v.ID] {
			l.live[v.ID] = true
			l.markAll(v.Args)
		}
	}
}

func (l *liveness) markState(v *ir.Value) {
	for i := l.firstEnv[v.ID]; l.envLists[i] >= 0; i++ {
		for e := l.envLists[i]; e >= 0 && !l.liveEnvs[e]; e = l.envs[e].parent {
			l.liveEnvs[e] = true
			l.markAll(l.envs[e].Values)
		}
	}
}
