package object

import (
	"maps"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A big table is scanned a page at a time, so that the script can run in between.
//
// The barrier knows no index, so one write has the whole table scanned again, and
// the last such scan cannot be interrupted. What makes a scan slow is the cache
// miss on each object's mark. So a scan leaves a shadow of the addresses that it
// has marked, and later ones only read the table and its shadow side by side.
//
// An address in a shadow is that of a marked object until the epoch ends, whatever
// happens to the table. Nothing has to keep the two in step.
type bigTables struct {
	scans   []tableScan
	shadows map[uintptr]*shadow // by table
	era     uint64              // counts epochs, and does not wrap around
	// closing is set while reading a shadow does not count as work.
	closing bool
}

const (
	// minBigTable is the number of keys and values from which a table is big.
	minBigTable = 8 * pageValues
	pageValues  = 1024
	// pageWork is the work of a page in which nothing has changed.
	pageWork = pageValues * ValueSize / 4
)

// A tableScan is a scan that has done the first items and entries of a table.
// Whatever moves them has passed the barrier, and so asked for another scan.
type tableScan struct {
	table          *Table
	shadow         *shadow
	items, entries int
}

type shadow struct {
	era            uint64 // of the last scan
	items, entries []shadowPage
}

type shadowPage struct {
	era    uint64
	marked *[pageValues]uint64 // nil until the page has had an object
}

// blankPage stands in for a page that has had no object. It is never written.
var blankPage [pageValues]uint64

func (sp *Space) beginScan(t *Table) {
	s := sp.shadows[heap.AddressOf(t)]
	if s == nil {
		if sp.shadows == nil {
			sp.shadows = map[uintptr]*shadow{}
		}
		s = new(shadow)
		sp.shadows[heap.AddressOf(t)] = s
	}
	s.era = sp.era
	sp.scans = append(sp.scans, tableScan{table: t, shadow: s})
}

// scanPage continues the latest scan.
func (sp *Space) scanPage() {
	scan := &sp.scans[len(sp.scans)-1]
	if items := scan.table.Items(); scan.items < len(items) {
		items = items[scan.items:]
		sp.scanItems(items[:min(len(items), pageValues)], sp.page(&scan.shadow.items, scan.items/pageValues))
		scan.items += pageValues
	} else if entries := scan.table.entries(); scan.entries < len(entries) {
		entries = entries[scan.entries:]
		sp.scanEntries(scan.table, scan.entries, entries[:min(len(entries), pageValues/2)], sp.page(&scan.shadow.entries, 2*scan.entries/pageValues))
		scan.entries += pageValues / 2
	} else {
		sp.scans = sp.scans[:len(sp.scans)-1]
	}
	if !sp.closing {
		sp.work += pageWork
	}
}

// page returns page i of a shadow, without what earlier epochs left in it.
func (sp *Space) page(pages *[]shadowPage, i int) *shadowPage {
	if i == len(*pages) {
		*pages = append(*pages, shadowPage{})
	}
	p := &(*pages)[i]
	if p.era != sp.era && p.marked != nil {
		clear(p.marked[:])
	}
	p.era = sp.era
	return p
}

func (p *shadowPage) known() *[pageValues]uint64 {
	if p.marked == nil {
		return &blankPage
	}
	return p.marked
}

// markAt marks the object v, which is value i of a page, and returns p.known().
func (sp *Space) markAt(p *shadowPage, i int, v Value) *[pageValues]uint64 {
	if p.marked == nil && !sp.Heap.Tight {
		p.marked = new([pageValues]uint64)
	}
	if p.marked != nil {
		p.marked[i] = v.Bits
	}
	sp.work += 2 * ValueSize
	if heap.At[heap.Header](uintptr(v.Bits)).Mark != sp.epoch {
		sp.mark(uintptr(v.Bits))
	}
	return p.known()
}

func (sp *Space) scanItems(items []Value, p *shadowPage) {
	known := p.known()
	for i := range items {
		if v := &items[i]; v.Bits != known[i] && v.IsObject() {
			known = sp.markAt(p, i, *v)
		}
	}
}

// scanEntries scans entries, which are those of t from first on.
func (sp *Space) scanEntries(t *Table, first int, entries []Entry, p *shadowPage) {
	known := p.known()
	for i := range entries {
		e := &entries[i]
		if e.Value.IsNil() {
			if e.Key != known[2*i] && sp.dropKey(t, first+i, e) {
				known = sp.markAt(p, 2*i, e.key())
			}
			continue
		}
		if e.Key != known[2*i] && e.key().IsObject() {
			known = sp.markAt(p, 2*i, e.key())
		}
		if e.Value.Bits != known[2*i+1] && e.Value.IsObject() {
			known = sp.markAt(p, 2*i+1, e.Value)
		}
	}
}

// bytes returns the size of s.
func (s *shadow) bytes() (total int64) {
	for _, pages := range [...][]shadowPage{s.items, s.entries} {
		total += heap.ListBytes(pages)
		for _, p := range pages {
			if p.marked != nil {
				total += 8 * pageValues
			}
		}
	}
	return total
}

// dropShadows frees the shadows that a major collection has had no use for.
func (sp *Space) dropShadows() {
	maps.DeleteFunc(sp.shadows, func(_ uintptr, s *shadow) bool { return s.era != sp.era })
}
