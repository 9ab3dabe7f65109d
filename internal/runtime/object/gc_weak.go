package object

import "strings"

type weakMode uint8

const (
	weakKeys weakMode = 1 << iota
	weakValues
)

type weakTable struct {
	table *Table
	mode  weakMode
}

// maxIdleMinors is the measure of minor collections after which a major one runs
// although the heap has not grown, so that old objects are finalized too.
const maxIdleMinors = 64

type weakTables struct {
	weak       []weakTable // met in this collection
	hasWeak    bool
	idleMinors int64
	// Cleared is set when a collection removes something from a weak table.
	Cleared bool
	// HoldsWeak makes collections keep what is in weak tables or has a finalizer.
	HoldsWeak bool
	hostValues
}

// maxMode is the length of the longest __mode that reference Lua reads.
const maxMode = 40

func (sp *Space) modeOf(t *Table) (mode weakMode) {
	if v := sp.Handler(t.Meta, EventMode); v.Tag == TagString && v.Str().Len <= maxMode && (!sp.HoldsWeak || v.Str() == PrivateWeakKeys) {
		if strings.Contains(v.Str().Text(), "k") {
			mode |= weakKeys
		}
		if strings.Contains(v.Str().Text(), "v") {
			mode |= weakValues
		}
		sp.hasWeak = true
	}
	return mode
}

// gone reports whether v is an object that a weak table lets go of. Strings and
// views that are ByValue are values, so it marks them instead.
func (sp *Space) gone(v Value) bool {
	if v.Tag == TagUserdata && v.Userdata().Small&ByValue != 0 && sp.isDead(uintptr(v.Bits)) {
		sp.mark(uintptr(v.Bits))
		sp.gray = sp.gray[:len(sp.gray)-1] // the caller may not drain, and it refers only to its Go value
		sp.scan(uintptr(v.Bits))
	} else if v.Tag == TagString {
		sp.Mark(v)
	}
	return v.Tag > TagString && sp.isDead(uintptr(v.Bits))
}

// scanWeak marks what a weak table holds strongly, as far as is known yet.
func (sp *Space) scanWeak(t *Table, mode weakMode) {
	if mode&weakValues == 0 {
		sp.markValues(t.Slots, len(sp.Shapes.At(t.Shape).Fields))
		sp.markItems(t, 0, int(t.Len))
	}
	// Lua 5.1 has no ephemerons: a value stays, and keeps its key if it refers to that.
	entries, strong := t.entries(), sp.Lua51 && sp.Handler(t.Meta, EventMode) != PrivateWeakKeys.Value()
	for i := range entries {
		switch e := &entries[i]; {
		case e.Value.IsNil():
			sp.dropKey(t, i, e)
		case mode == weakValues:
			sp.Mark(e.key())
		case !e.Value.IsObject() && e.key().Tag == TagTable: // nothing to mark, so spare the key's cache miss
		case mode == weakKeys && (!sp.gone(e.key()) || strong):
			sp.Mark(e.Value)
		}
	}
}

// clearWeak removes dead values from weak tables, and if keys is set dead keys.
// Values go before objects are resurrected for their finalizers, and keys after.
// It returns how many of the entries that it looked at are now empty.
func (sp *Space) clearWeak(keys bool) (empty int64) {
	for _, w := range sp.weak {
		t := w.table
		if w.mode&weakValues != 0 {
			sp.clearValues(t)
		} else if !keys {
			continue
		}
		entries := t.entries()
		for i := range entries {
			e := &entries[i]
			if !e.Value.IsNil() && (w.mode&weakValues != 0 && sp.goneValue(e.Value) || keys && w.mode&weakKeys != 0 && sp.gone(e.key())) {
				e.Value, sp.Cleared = Nil, true
				sp.dropKey(t, i, e)
			}
			if e.Value.IsNil() {
				empty++
			}
		}
	}
	return empty
}

func (sp *Space) clearValues(t *Table) {
	for i, f := range sp.Shapes.At(t.Shape).Fields {
		if sp.goneValue(*t.Slot(i)) {
			sp.UpdateGuard(f, Nil)
			*t.Slot(i), sp.Cleared = Nil, true
		}
	}
	for i, v := range t.Items() {
		if sp.goneValue(v) {
			t.SetItem(i, Nil)
			sp.Cleared = true
		}
	}
	if t.Len > 0 && t.Item(int(t.Len)-1).IsNil() {
		sp.prepareLength(t, 0)
		t.trim()
	}
}
