package pattern

// analyze removes choices that cannot matter, and plans the search for a starting point.
//
// It walks backwards, knowing two things about the rest of the pattern: the bytes on which it can
// do anything but fail, and whether it can fail at all. In "%d+/" the rest fails on every digit, so
// giving digits back is useless. In "%a+%d?" the rest cannot fail, so nothing is ever given back.
// A fault counts as a success here, as it also ends the search.
//
// A deep pattern may be "too complex", depending on which choices are tried, so all of them stay.
func (p *Pattern) analyze() {
	if p.deep {
		for i := range p.items {
			if it := &p.items[i]; it.Op == Lazy {
				it.scan = scanSet // of a Passed that is empty
			}
		}
		return
	}
	first, certain, backrefs := anyByte, true, false
	for i := len(p.items) - 1; i >= 0; i-- {
		it := &p.items[i]
		switch it.Op {
		case Byte, Literal, OneOf, Balance:
			first, certain = it.Set, false
		case Frontier:
			first, certain = first.and(it.Set), false
		case End:
			first, certain = Set{}, false
		case Backref:
			first, certain, backrefs = anyByte, false, true
		case Optional, Greedy, Lazy:
			forced := first.and(it.Set) == Set{} || certain && it.Op != Lazy
			switch {
			case forced && it.Op == Optional:
				it.Op = Maybe
			case forced:
				it.Op = Span
			case it.Op == Lazy:
				it.Passed = first.not().and(it.Set)
				it.scan = it.Passed.scan()
			default:
				it.Passed = first.not()
			}
			if it.Min > 0 {
				first, certain = it.Set, false
			} else {
				first = first.or(it.Set)
			}
		}
	}
	if p.skipped = first.not(); !p.anchored {
		p.planSearch(backrefs)
	}
}

func (p *Pattern) planSearch(backrefs bool) {
	p.skipScan = p.skipped.scan()
	for i := range p.items {
		switch it := &p.items[i]; it.Op {
		case Open, Close:
			continue
		case Literal:
			p.prefix = it.Text[:min(len(it.Text), maxPrefix)]
		case Greedy, Lazy, Span:
			// A later start within the run offers the rest only positions that it has refused,
			// and without back references the rest cannot tell where the match began.
			if !backrefs {
				p.leading, p.leadingScan = &it.Set, it.Set.scan()
			}
		}
		return
	}
}

// maxPrefix keeps the search for a prefix linear, whatever the subject.
const maxPrefix = 32
