package object

import (
	"iter"
	"unsafe"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Go value is a key of a weak table for as long as the script or the host can
// reach it. After
//
//	hp[world.units[3]] = 5
//
// the script has no view of the unit, but it can get one again, and must then find
// the entry. Only Go's collector knows whether the host still has the unit. So a key
// that marking has not reached is put to sleep: it stays in its tables and in the
// registry, and the base of its memory trades its Go pointer for a weak one. Whoever
// comes upon it wakes it first, which is the registry and the traversal of a table. If
// Go has freed the memory by then, the key is skipped, and the next major collection
// drops it.

// A sleeper is an entry of a weak table whose key is about to sleep, or without a table a weak value.
type sleeper struct {
	table      *Table
	key, value Value
}

// parentOf returns what u is a part of, or u if that is nothing. A Cell is a part of the map
// or interface that it is a copy from. An Array is a part of its slice until that is found
// to have left it, so that its items can follow when the host appends.
func parentOf(u *Userdata) *Userdata {
	if u.Small&IsArray != 0 && u.User.Userdata().Companion == u.Address() {
		return u.User.Userdata()
	}
	return u.OwnerOf()
}

// Chain yields u and all that it is a part of.
func Chain(u *Userdata) iter.Seq[*Userdata] {
	return func(yield func(*Userdata) bool) {
		for yield(u) && parentOf(u) != u {
			u = parentOf(u)
		}
	}
}

// baseOf returns the object that holds the Go pointer by which the memory of the view u is reached.
func baseOf(u *Userdata) *Userdata {
	for parentOf(u) != u {
		u = parentOf(u)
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

// hostMayHave reports whether the memory of a base may be reachable in Go.
func (sp *Space) hostMayHave(base *Userdata) bool {
	if base.Small&(Copied|IsCell|Returned) != 0 || base.Go == 0 {
		return false
	}
	switch p := sp.GoValue(base.Go).(type) {
	case unsafe.Pointer:
		return p != nil
	case weak.Pointer[byte]:
		return p.Value() != nil
	}
	return false
}

// markHostKeys follows converge. It marks the views in weak tables that are part of
// something that is marked, and the values of the keys that the host may have. It
// returns those keys, unmarked. weak_view_values.go has the weak values that the host may have.
func (sp *Space) markHostKeys() (sleepers []sleeper) {
	if sp.phase == markingMajor {
		sp.HostValues = 0
	}
	if sp.views.made == 0 {
		return nil
	}
	keepPart := func(v Value) bool {
		u := viewIn(v)
		if u != nil && sp.isDead(uintptr(v.Bits)) && !sp.isDead(baseOf(u).Address()) && baseOf(u).Small&Asleep == 0 && u.Key != 0 {
			sp.Mark(v)
			return true
		}
		return false
	}
	keepValue := func(t *Table, v Value) {
		if !keepPart(v) {
			sp.keepHostValue(t, v)
		}
	}
	// A record that is a weak key itself can be reached without its own key.
	records := map[Value]bool{}
	// What a value leads to may be the base of other keys, or another weak table.
	for again := true; again; {
		again, sleepers = false, sleepers[:0]
		before := sp.marked
		for _, w := range sp.weak {
			if w.mode&weakValues != 0 {
				for _, v := range w.table.Items() {
					keepValue(w.table, v)
				}
				for i := range sp.Shapes.At(w.table.Shape).Fields {
					keepValue(w.table, *w.table.Slot(i))
				}
			}
			for _, e := range w.table.entries() {
				if w.mode&weakValues != 0 {
					keepValue(w.table, e.Value)
				}
				key := e.key()
				if w.mode&weakKeys != 0 && key.Tag == TagTable && records[key] && !e.Value.IsNil() {
					sp.Mark(key)
				}
				if w.mode&weakKeys == 0 || e.Value.IsNil() || !e.hasObjectKey() || !sp.isDead(uintptr(key.Bits)) || viewIn(key) == nil || keepPart(key) {
					continue
				}
				if base := baseOf(viewIn(key)); !sp.hostMayHave(base) {
					continue
				} else if sp.views.snapshotting { // a snapshot is never written, so it could not be woken
					sp.Mark(key)
					continue
				}
				sp.markBeyondChain(viewIn(key))
				if w.mode != weakKeys {
					sleepers = append(sleepers, sleeper{table: w.table, key: key})
					continue
				}
				sleepers = append(sleepers, sleeper{w.table, key, e.Value})
				if sp.markValueOf(key, e.Value) && !records[e.Value] {
					records[e.Value], again = true, true
				}
			}
		}
		if sp.marked != before {
			sp.converge()
			again = true
		}
	}
	for v := range sp.doubted {
		sleepers = append(sleepers, sleeper{key: v})
	}
	return sleepers
}

// markValueOf marks v, the value of key. A record that has its own key as a field must
// not keep that awake, so only its other contents are marked for now. If anything else
// leads to the record, that marks it whole. It reports whether v is such a record.
func (sp *Space) markValueOf(key, v Value) (isRecord bool) {
	// Another view of the value could fetch the record without waking this one.
	if key.Tag != TagUserdata || sp.views.sharesID(key.Userdata()) {
		sp.Mark(v)
		return false
	} else if v == key {
		return false
	}
	if v.Tag != TagTable || !sp.isDead(uintptr(v.Bits)) || v.Table().Span() > 0 || sp.modeOf(v.Table()) != 0 ||
		v.header().Flags&(finalizable|Forwards) != 0 {
		sp.Mark(v)
		return false
	}
	t := v.Table()
	sp.markAddr(t.Meta)
	for i := range sp.Shapes.At(t.Shape).Fields {
		if field := *t.Slot(i); field != key {
			sp.Mark(field)
		}
	}
	return true
}

// markBeyondChain marks what the chain of u refers to and cannot let go of: the slice that
// an Array was left by, and what the script has put in the metatables of forwarding tables.
// Marked later, those could lead to a key that sleeps.
func (sp *Space) markBeyondChain(u *Userdata) {
	for u := range Chain(u) {
		if u.Small&IsArray != 0 && parentOf(u) == u {
			sp.Mark(u.User)
		}
		if !u.ID.isTable() {
			continue
		}
		meta := heap.At[Table](uintptr(u.ID)).Metatable()
		for _, v, c := sp.Next(meta, 0); !v.IsNil(); _, v, c = sp.Next(meta, c) {
			if v != meta.GetInt(1) {
				sp.Mark(v)
			}
		}
	}
}

// putToSleep keeps the keys that markHostKeys has returned, and lets go of their memory. They
// stay awake if more weak tables have come to light since, as those may have them too.
func (sp *Space) putToSleep(sleepers []sleeper, stayAwake bool) {
	for _, s := range sleepers {
		if stayAwake {
			break
		}
		if s.table != nil {
			s.table.Flags |= HasSleepers
		}
		for u := range Chain(viewIn(s.key)) {
			if sp.isDead(u.Address()) {
				sp.sleep(u)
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

func (sp *Space) sleep(u *Userdata) {
	isArray := u.Small&IsArray != 0
	if u.Small |= Asleep; !isArray {
		// These lead to other Go memory, which could lead back to this.
		if u.User = Nil; u.Companion != 0 && (Tag(heap.At[heap.Header](u.Companion).Kind) != TagUserdata || heap.At[Userdata](u.Companion).Small&IsArray == 0) {
			u.Companion = 0
		}
	}
	// Nothing else keeps a copy, or the old items of a slice that the host has moved.
	if u.Go != 0 && u.Small&Copied == 0 && (!isArray || parentOf(u) == u) {
		if p, awake := sp.GoValue(u.Go).(unsafe.Pointer); awake {
			sp.goValues.slots[u.Go-1].value = weak.Make((*byte)(p))
		}
	}
}

// Wake readies u for use, and reports false if Go has freed its memory.
func (sp *Space) Wake(u *Userdata) bool {
	if u.Small&Asleep == 0 {
		return true
	}
	isBase := parentOf(u) == u
	if !isBase && !sp.Wake(parentOf(u)) {
		return false
	}
	if u.Go != 0 {
		if w, asleep := sp.GoValue(u.Go).(weak.Pointer[byte]); asleep {
			p := w.Value()
			if p == nil && isBase {
				return false
			}
			sp.goValues.slots[u.Go-1].value = unsafe.Pointer(p)
		}
	}
	u.Small &^= Asleep
	return true
}

// wakeKey is Wake for a key that a traversal is about to yield.
func (sp *Space) wakeKey(key Value) bool {
	u := viewIn(key)
	return u == nil || sp.Wake(u)
}

// MemoryOf returns the Go pointer of the Owner o, which is no Cell, without waking it. That is nil if
// Go has freed the memory.
func (sp *Space) MemoryOf(o *Userdata) unsafe.Pointer {
	if w, asleep := sp.GoValue(o.Go).(weak.Pointer[byte]); asleep {
		return unsafe.Pointer(w.Value())
	}
	return sp.GoValue(o.Go).(unsafe.Pointer)
}

// NewSleepingOwner returns a base of the class c that sleeps, for the memory of the Owner o.
func (sp *Space) NewSleepingOwner(c *Class, o *Userdata) *Userdata {
	u := sp.NewView(c, sp.MemoryOf(o), 0, 0)
	sp.sleep(u)
	return u
}
