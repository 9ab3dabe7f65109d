package object

import (
	"unsafe"
	"weak"
)

// A Go value is a key of a weak table for as long as the script or the host can
// reach it. After
//
//	hp[world.units[3]] = 5
//
// the script has no view of the unit, but it can get one again, and must then find
// the entry. Only Go's collector knows whether the host still has the unit. So a key
// that marking has not reached is put to sleep: it stays in its tables and in the
// registry, and the root of its memory trades its Go pointer for a weak one. Whoever
// comes upon it wakes it first, which is the registry and the traversal of a table. If
// Go has freed the memory by then, the key is skipped, and the next major collection
// drops it.

// A sleeper is an entry of a weak table whose key is about to sleep.
type sleeper struct {
	table      *Table
	key, value Value
}

// rootOf returns the object that holds the Go pointer to the memory of the view u. That
// of a Cell is the root of the map or interface that it is a copy from.
func rootOf(u *Userdata) *Userdata {
	for u.Owner != u.Address() {
		u = u.OwnerOf()
	}
	return u
}

// viewIn returns the view that v is or stands for, or nil.
func viewIn(v Value) *Userdata {
	if v = Forwarded(v); ClassOf(v) != nil && v.Userdata().Owner != 0 {
		return v.Userdata()
	}
	return nil
}

// hostMayHave reports whether the memory of a root may be reachable in Go.
func (sp *Space) hostMayHave(root *Userdata) bool {
	if root.Small&(Copied|IsCell|Returned) != 0 || root.Go == 0 {
		return false
	}
	switch p := sp.GoValue(root.Go).(type) {
	case unsafe.Pointer:
		return p != nil
	case weak.Pointer[byte]:
		return p.Value() != nil
	}
	return false
}

// markHostKeys follows converge. It marks the views in weak tables that are part of
// something that is marked, and the values of the keys that the host may have. It
// returns those keys, unmarked, so that tables with weak values still let go of them:
// nothing would wake a value that is read from there.
func (sp *Space) markHostKeys() (sleepers []sleeper) {
	if sp.views.made == 0 {
		return nil
	}
	keepPart := func(v Value) bool {
		u := viewIn(v)
		if u != nil && sp.isDead(uintptr(v.Bits)) && !sp.isDead(rootOf(u).Address()) && rootOf(u).Small&Asleep == 0 && u.Key != 0 {
			sp.Mark(v)
			return true
		}
		return false
	}
	// What a value leads to may be the root of other keys, or another weak table.
	for again := true; again; {
		again, sleepers = false, sleepers[:0]
		before := sp.marked
		for _, w := range sp.weak {
			if w.mode&weakValues != 0 {
				for _, v := range w.table.Items() {
					keepPart(v)
				}
				for i := range sp.Shapes.At(w.table.Shape).Fields {
					keepPart(*w.table.Slot(i))
				}
			}
			for _, e := range w.table.entries() {
				if w.mode&weakValues != 0 {
					keepPart(e.Value)
				}
				key := e.key()
				if w.mode&weakKeys == 0 || e.Value.IsNil() || !e.hasObjectKey() || !sp.isDead(uintptr(key.Bits)) || viewIn(key) == nil || keepPart(key) {
					continue
				}
				if root := rootOf(viewIn(key)); !sp.hostMayHave(root) {
					continue
				} else if sp.views.snapshotting { // a snapshot is never written, so it could not be woken
					sp.Mark(key)
				} else if w.mode == weakKeys {
					sleepers = append(sleepers, sleeper{w.table, key, e.Value})
					sp.markValueOf(key, e.Value)
				} else {
					sleepers = append(sleepers, sleeper{table: w.table, key: key})
				}
			}
		}
		if sp.marked != before {
			sp.converge()
			again = true
		}
	}
	return sleepers
}

// markValueOf marks v, the value of key. A record that has its own key as a field must
// not keep that awake, so only its other contents are marked for now. If anything else
// leads to the record, that marks it whole.
func (sp *Space) markValueOf(key, v Value) {
	// Another view of the value could fetch the record without waking this one.
	if key.Tag != TagUserdata || sp.views.sharesID(key.Userdata()) {
		sp.Mark(v)
		return
	} else if v == key {
		return
	}
	if v.Tag != TagTable || !sp.isDead(uintptr(v.Bits)) || v.Table().Span() > 0 || sp.modeOf(v.Table()) != 0 {
		sp.Mark(v)
		return
	}
	t := v.Table()
	sp.markAddr(t.Meta)
	for i := range sp.Shapes.At(t.Shape).Fields {
		if field := *t.Slot(i); field != key {
			sp.Mark(field)
		}
	}
}

// putToSleep keeps the keys that markHostKeys has returned, and lets go of their memory.
func (sp *Space) putToSleep(sleepers []sleeper) {
	for _, s := range sleepers {
		s.table.Flags |= HasSleepers
		for u, last := viewIn(s.key), false; !last && sp.isDead(u.Address()); u, last = u.OwnerOf(), u.Owner == u.Address() {
			// These lead to other Go memory, which could lead back to this.
			u.Small, u.Kept, u.User = u.Small|Asleep, 0, Nil
			if u.Go == 0 {
				continue
			} else if p, awake := sp.GoValue(u.Go).(unsafe.Pointer); awake {
				sp.goValues.slots[u.Go-1].value = weak.Make((*byte)(p))
			}
		}
	}
	for _, s := range sleepers {
		sp.Mark(s.key)
		sp.Mark(s.value)
	}
	if len(sleepers) > 0 {
		sp.converge()
	}
}

// wake readies u for use, and reports false if Go has freed its memory.
func (sp *Space) wake(u *Userdata) bool {
	if u.Small&Asleep == 0 {
		return true
	}
	isRoot := u.Owner == u.Address()
	if !isRoot && !sp.wake(u.OwnerOf()) {
		return false
	}
	if u.Go != 0 {
		if w, asleep := sp.GoValue(u.Go).(weak.Pointer[byte]); asleep {
			p := w.Value()
			if p == nil && isRoot {
				return false
			}
			sp.goValues.slots[u.Go-1].value = unsafe.Pointer(p)
		}
	}
	u.Small &^= Asleep
	return true
}

// wakeKey is wake for a key that a traversal is about to yield.
func (sp *Space) wakeKey(key Value) bool {
	u := viewIn(key)
	return u == nil || sp.wake(u)
}
