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
	if sp.hasCoroutines && !u.inCoroutines.Load() {
		u.inCoroutines.Store(true)
	}
	sp.Charge(size)
	sp.noteFamily(u.Quota)
	sp.pins[u.id] = pin{unit: u, size: size}
	sp.youngPins = append(sp.youngPins, u.id)
}

// Start pins u, whose main function is about to be made. Unless a script has loaded or
// required u, it becomes the State's Program.
//
// The host bounds the size of one Program, but only the script decides how many earlier ones
// stay alive. So all count as memory of the State, except the first, the last, and those of
// a snapshot.
func (sp *Space) Start(u *Unit) {
	if !u.Adopted { // or else Adopt has pinned it
		sp.Pin(u, 0)
	}
	if u.Main.Hidden || u.IsModule {
		return
	}
	if sp.Quota = u.Quota; u.Adopted {
		return
	}
	sp.setProgram(u.Transitions())
	if sp.firstProgram == 0 {
		sp.firstProgram = u.id
	} else if last := sp.lastProgram; last != u.id && last != sp.firstProgram {
		sp.chargePin(last)
	}
	sp.lastProgram = u.id
}

// chargePin makes a Unit count, if it is pinned free of charge.
func (sp *Space) chargePin(id UnitID) {
	p, pinned := sp.pins[id]
	if !pinned || p.size != 0 || p.mark == heap.Permanent {
		return
	}
	p.size = p.unit.Size
	sp.pins[id] = p
	// If it is marked, the next collection will not count it again.
	if p.mark == sp.epoch && sp.phase == markingMajor {
		sp.marked += p.size
	} else if p.mark == sp.epoch {
		sp.live += p.size
		sp.AddPressure(p.size)
		p.size = 0
	}
	sp.Charge(p.size)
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
			sp.Megamorphic.forget()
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
	sp.sweepShapes(full)
}

// IsFirstProgram and IsLastProgram report whether u is the one that the State started first, or last.
func (sp *Space) IsFirstProgram(u *Unit) bool { return u.id == sp.firstProgram }
func (sp *Space) IsLastProgram(u *Unit) bool  { return u.id == sp.lastProgram }
