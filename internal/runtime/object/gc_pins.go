package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// A pin keeps a Unit from Go's collector.
type pin struct {
	unit *Unit
	size int64
	mark heap.Mark
}

// Pin keeps u until a collection finds no use of it, and counts size bytes for it.
func (sp *Space) Pin(u *Unit, size int64) {
	if _, pinned := sp.pins[u.id]; pinned {
		return
	}
	if sp.pins == nil {
		sp.pins = make(map[UnitID]pin)
	}
	sp.Charge(size)
	sp.pins[u.id] = pin{unit: u, size: size}
	sp.youngPins = append(sp.youngPins, u.id)
}

// MarkUnit keeps u pinned.
func (sp *Space) MarkUnit(u *Unit) { sp.markUnit(u.id) }

func (sp *Space) markUnit(id UnitID) {
	if id == sp.lastUnit {
		return
	}
	sp.lastUnit = id
	if p, pinned := sp.pins[id]; pinned && p.mark != sp.epoch && p.mark != heap.Permanent {
		p.mark = sp.epoch
		sp.pins[id] = p
		sp.marked += p.size
	}
}

func (sp *Space) sweepPins(full bool) {
	sweep := func(id UnitID) {
		if mark := sp.pins[id].mark; mark != sp.epoch && mark != heap.Permanent {
			delete(sp.pins, id)
		}
	}
	if full {
		for id := range sp.pins {
			sweep(id)
		}
	}
	for _, id := range sp.youngPins {
		sweep(id)
	}
	sp.youngPins = sp.youngPins[:0]
}
