package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// Marking ends with a pause in which all that has been written is scanned. A big table does
// not fit in that, so the collector has to know where in it each write went.
//
// A write to a big table leaves its Scanned flag set, so that every later one takes the
// barrier too. The barrier logs the place, as it does for a large table of a snapshot, and
// the next round of marking scans only the places in the log:
//
//	units[7] = {}      logs the table itself, with its slots, and the item 7
//	units.new = {}     logs the entry that the key is about to get
//	(minor)            scans those, and no other of the table's million values
//
// Each such barrier is a runtime call. Once they have cost about as much as a scan would, the
// table is remembered whole and loses the flag, like a small one. So is a table whose entries
// move. A whole scan goes a page at a time, so that the script can run in between.
type bigTables struct {
	scans []tableScan
	// written has the places logged since the round began, and rescans those from before.
	written, rescans []places
	// writes is the cost of written, in barriers.
	writes int
}

const (
	// minBigTable is the number of keys and values from which a table is big.
	minBigTable = 16 * pageValues
	pageValues  = 512
	// rescanCost is the number of values that could be scanned in the time of one barrier.
	rescanCost = 8
)

// A tableScan is a scan that has done the first items and entries of a table.
// Whatever moves them has passed the barrier, and so asked for another scan.
type tableScan struct {
	table          *Table
	items, entries int
}

// places is some items or entries of a table. It always stands for the table's head too.
type places struct {
	table *Table
	indexRange
	inHash bool
}

// remembersPlaces reports whether a write to t, which is Scanned, is better logged by its
// place. An array of numbers is scanned too quickly for that.
func (t *Table) remembersPlaces() bool {
	return t.numValues() >= minBigTable && (t.Hash != 0 || t.Item(int(t.Len)-1).IsObject())
}

// rememberPlaces logs a write to t, which is Scanned, or else remembers all of t.
func (sp *Space) rememberPlaces(t *Table, r indexRange, inHash bool) {
	if sp.writes += 1 + (r.end-r.first)/rescanCost; sp.writes > t.numValues()/rescanCost {
		sp.barrier(&t.Header)
		return
	}
	if n := len(sp.written); n > 0 && sp.written[n-1].table == t {
		switch last := &sp.written[n-1]; {
		case r.first == r.end:
			return
		case last.first == last.end:
			last.indexRange, last.inHash = r, inHash
			return
		case last.inHash == inHash && last.first <= r.first && r.first <= last.end:
			last.end = max(last.end, r.end)
			return
		}
	}
	sp.written = append(sp.written, places{t, r, inHash})
}

// takeWritten hands the log to a round of marking.
func (sp *Space) takeWritten() {
	kept := sp.written[:0]
	for _, p := range sp.written {
		switch t := p.table; {
		case t.Mark != sp.epoch: // a major collection will get to it if it is alive
		case t.Flags&Scanned == 0: // it has been remembered whole since
		case t.Meta != 0 && sp.modeOf(t) != 0:
			t.Flags &^= Scanned
			sp.gray = heap.Push(sp.gray, heap.AddressOf(t))
		default:
			kept = append(kept, p)
		}
	}
	sp.rescans, sp.written = handOver(sp.rescans, kept)
	sp.writes = 0
}

// forgetScans drops all that is left to do for big tables.
func (b *bigTables) forgetScans() {
	b.scans, b.written, b.rescans, b.writes = b.scans[:0], b.written[:0], b.rescans[:0], 0
}

// rescanPlaces scans the latest of the logged places. The table may have shrunk since.
func (sp *Space) rescanPlaces() {
	p := sp.rescans[len(sp.rescans)-1]
	sp.rescans = sp.rescans[:len(sp.rescans)-1]
	sp.work += int64(TableSize)
	t := p.table
	sp.markParts(t)
	sp.scanSlots(t)
	if p.inHash {
		sp.scanEntryRange(t, p.first, min(p.end, len(t.entries())))
	} else {
		sp.scanItemRange(t, p.first, min(p.end, int(t.Len)))
	}
}

// scanPage continues the latest whole scan.
func (sp *Space) scanPage() {
	scan := &sp.scans[len(sp.scans)-1]
	switch t := scan.table; {
	case scan.items < int(t.Len):
		sp.scanItemRange(t, scan.items, min(scan.items+pageValues, int(t.Len)))
		scan.items += pageValues
	case scan.entries < len(t.entries()):
		sp.scanEntryRange(t, scan.entries, min(scan.entries+pageValues/2, len(t.entries())))
		scan.entries += pageValues / 2
	default:
		sp.scans = sp.scans[:len(sp.scans)-1]
	}
}
