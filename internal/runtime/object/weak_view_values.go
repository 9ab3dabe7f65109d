package object

// A Go value stays in a table with weak values for as long as the host can reach it. After
//
//	byName[unit.name] = unit
//
// the script may have no other view of the unit. It cannot sleep as a key does, since nothing would
// wake it when it is read. So collections keep it, and now and then the owner asks for a probe: a
// collection in which such values do sleep, and then one of Go's. No script runs before each is
// awake again, or out of its tables.

// hostValueWeight stands for the memory of a Go value that does not count as the State's.
const hostValueWeight = 1 << 10

type hostValues struct {
	// HostValues is about the bytes of the weak values that only the host may have.
	HostValues int64
	// doubted has those values during a probe, and is nil at other times. doubtedIn has their tables.
	doubted   map[Value]bool
	doubtedIn map[*Table]bool
}

// keepHostValue is for v, a weak value of t.
func (sp *Space) keepHostValue(t *Table, v Value) {
	u := viewIn(v)
	if u == nil || u.Key == 0 || !sp.isDead(uintptr(v.Bits)) || !sp.hostMayHave(baseOf(u)) {
		return
	} else if sp.doubted != nil {
		sp.doubted[v], sp.doubtedIn[t] = true, true
		sp.markBeyondChain(u)
		return
	}
	sp.HostValues += sp.weightOf(u)
	sp.Mark(v)
}

func (sp *Space) weightOf(u *Userdata) int64 {
	return hostValueWeight + sp.goValues.slots[baseOf(u).Go-1].size
}

// goneValue is gone for a weak value.
func (sp *Space) goneValue(v Value) bool { return sp.gone(v) && (sp.doubted == nil || !sp.doubted[v]) }

// Probe removes the weak values that the host has dropped. collect must run a whole major
// collection, and await Go's collector. Either may panic.
func (sp *Space) Probe(collect, await func()) {
	sp.doubted, sp.doubtedIn = map[Value]bool{}, map[*Table]bool{}
	defer sp.endProbe()
	if collect(); len(sp.doubted) > 0 {
		await()
	}
}

func (sp *Space) endProbe() {
	doubted, tables := sp.doubted, sp.doubtedIn
	sp.doubted, sp.doubtedIn = nil, nil
	for v := range doubted {
		if sp.Wake(viewIn(v)) {
			sp.HostValues += sp.weightOf(viewIn(v))
			delete(doubted, v)
		}
	}
	for t := range tables {
		for key, v, c := sp.Next(t, 0); len(doubted) > 0 && !key.IsNil(); key, v, c = sp.Next(t, c) {
			if doubted[v] {
				sp.Set(t, key, Nil)
				sp.Cleared = true
			}
		}
	}
}
