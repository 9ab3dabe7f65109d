package object

import (
	"strconv"
	"testing"
)

func TestMegamorphicCacheGrowsWithItsMisses(t *testing.T) {
	w, key := newWorld(), Static("x")
	before := w.Footprint()
	if w.Megamorphic.Adapt(); w.Footprint() != before {
		t.Error("a State that has not missed has a cache")
	}
	var tables []*Table
	for i := range 60 {
		table := w.NewTable(0, 0)
		for j := range i {
			w.SetName(table, "k"+strconv.Itoa(j), True)
		}
		w.SetName(table, "x", True)
		tables = append(tables, table)
	}
	before = w.Footprint()
	for range 2 {
		for _, table := range tables {
			w.Megamorphic.Adapt()
			w.CacheLiteral(table, key)
		}
	}
	for i, table := range tables {
		if e, ok := w.Megamorphic.Probe(table.Shape, key); !ok || e.Next != KeyPresent || int(e.Offset) != i*ValueSize {
			t.Errorf("slot %d: found %v, entry %+v", i, ok, *e)
		}
	}
	if w.Footprint() <= before {
		t.Error("the cache does not count")
	}
}

// An entry must not outlast the State's hold on its shape, whose ID may then be used again.
func TestMegamorphicCacheForgetsWithShapes(t *testing.T) {
	w, key := newWorld(), Static("x")
	cached := func() bool { _, ok := w.Megamorphic.Probe(w.root.Shape, key); return ok }
	w.CacheLiteral(w.root, key)
	if w.sweepPins(false); !cached() {
		t.Error("a minor collection that let go of nothing emptied the cache")
	}
	w.setProgram(new(Transitions))
	if w.sweepPins(false); cached() {
		t.Error("an entry outlasted a set of transitions")
	}
	w.CacheLiteral(w.root, key)
	if w.sweepPins(true); cached() {
		t.Error("an entry outlasted a major collection")
	}
}
